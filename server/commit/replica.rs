//! This replica's state, and the one way in which it changes.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use arc_swap::ArcSwap;
use mcpolicy_policy::audit::{Edit, Event};
use sqlx::PgConnection;
use tokio::time::timeout;

use super::{Committed, Outcome, derived, event, invariants, proposals};
use crate::audit::{self, webhooks};
use crate::change::{Actor, Change};
use crate::delivery::Served;
use crate::error::{Error, Result};
use crate::examinations;
use crate::runtime::clock::{MINUTE, Time};
use crate::store::database::Database;
use crate::store::{Catalog, tables};

/// How long reads go on without word from the database.
const GRACE: i64 = 15 * MINUTE;
/// How long a change waits for its turn, and then for the database. It outlasts a lock that a
/// frozen replica holds.
const PATIENCE: Duration = Duration::from_secs(45);

/// Boxed, so that the commit is compiled once and not for each use case.
type UseCase<'a> = Box<dyn FnOnce(&mut Change) -> Result<()> + 'a>;

pub struct Replica {
    database: Database,
    served: ArcSwap<Served>,
    /// When the database last showed the served state to be the newest.
    confirmed: AtomicI64,
    /// Keeps this replica's writers from each holding a connection while they wait for the row
    /// lock.
    writer: tokio::sync::Mutex<()>,
    public_url: Arc<str>,
}

impl Replica {
    pub async fn open(database: Database, public_url: &str) -> Result<Self> {
        let replica = Self::empty(database, public_url);
        replica.refresh().await?;
        replica.served()?;
        Ok(replica)
    }

    fn empty(database: Database, public_url: &str) -> Self {
        let public_url: Arc<str> = public_url.into();
        let served = ArcSwap::from_pointee(Served::new(Catalog::default(), public_url.clone()));
        Self {
            database,
            served,
            confirmed: AtomicI64::new(0),
            writer: Default::default(),
            public_url,
        }
    }

    /// The state to answer from, unless it may be out of date for too long.
    pub fn served(&self) -> Result<Arc<Served>> {
        if self.confirmed().plus(GRACE) < Time::now() {
            return Err(Error::unavailable(
                "the database has been away for more than 15 minutes",
            ));
        }
        let served = self.last_known();
        served.head.format.require_readable()?;
        Ok(served)
    }

    pub fn last_known(&self) -> Arc<Served> {
        self.served.load_full()
    }

    pub fn confirmed(&self) -> Time {
        Time(self.confirmed.load(Ordering::Acquire))
    }

    /// Serves a catalog that was read from the database at a time when `known` was being served.
    fn publish(&self, catalog: Catalog, known: &Arc<Served>, as_of: Time) -> Arc<Served> {
        let new = Arc::new(Served::new(catalog, self.public_url.clone()));
        let position = |served: &Served| (served.head.epoch, served.head.revision);
        self.served.rcu(|old| {
            // The database outranks what was known before it was asked, even if it has gone back.
            // Of two readings that overlap, the later revision wins.
            let is_newest = Arc::ptr_eq(old, known) || position(&new) > position(old);
            Arc::clone(if is_newest { &new } else { old })
        });
        self.confirmed.fetch_max(as_of.0, Ordering::Release);
        new
    }

    /// Takes in what other replicas have written.
    pub async fn refresh(&self) -> Result<()> {
        let (known, asked_at) = (self.last_known(), Time::now());
        let head = tables::head(&mut *self.database.pool.acquire().await?).await?;
        if head == known.head {
            self.confirmed.fetch_max(asked_at.0, Ordering::Release);
        } else {
            self.publish(
                tables::read(&self.database.pool, &known).await?,
                &known,
                asked_at,
            );
        }
        Ok(())
    }

    /// Runs a use case on the newest state and commits all that it did, with its audit event, or
    /// nothing. It returns once this replica serves the result.
    pub async fn change<T>(
        &self,
        actor: &Actor,
        use_case: impl FnOnce(&mut Change) -> Result<T>,
    ) -> Result<Outcome<Committed<T>>> {
        let mut value = None;
        let run = |change: &mut Change| use_case(change).map(|it| value = Some(it));
        let outcome = self.commit_in_turn(actor, Box::new(run)).await?;
        let value = value.ok_or_else(|| Error::internal("a use case did not run"))?;
        Ok(outcome.map(|done| Committed {
            value,
            served: done.served,
            summary: done.summary,
            notes: done.notes,
        }))
    }

    async fn commit_in_turn(
        &self,
        actor: &Actor,
        use_case: UseCase<'_>,
    ) -> Result<Outcome<Committed<()>>> {
        let turn = timeout(PATIENCE, self.writer.lock()).await;
        let _turn = turn.map_err(|_| {
            Error::unavailable("other changes are holding up the database; try again")
        })?;
        // A connection whose other end has vanished never fails, and would keep this turn for good.
        let committed = timeout(PATIENCE, self.commit(actor, use_case)).await;
        committed.map_err(|_| {
            Error::unavailable("the database did not answer; see whether the change was made")
        })?
    }

    /// For a change that the two-person rule never holds back, such as the service's own.
    pub async fn change_at_once<T>(
        &self,
        actor: &Actor,
        use_case: impl FnOnce(&mut Change) -> Result<T>,
    ) -> Result<Committed<T>> {
        match self.change(actor, use_case).await? {
            Outcome::Done(committed) => Ok(committed),
            Outcome::Proposed(proposed) => Err(Error::internal(proposed)),
        }
    }

    async fn commit(&self, actor: &Actor, use_case: UseCase<'_>) -> Result<Outcome<Committed<()>>> {
        let mut transaction = self.database.begin_exclusive().await?;
        tables::lock(&mut transaction).await?;
        let (known, locked_at) = (self.last_known(), Time::now());
        let before = tables::catch_up(&mut transaction, &known).await?;
        before.head.format.require_readable()?;
        // Whoever was disabled or demoted while this request waited gets no last change in.
        let actor = &actor.refreshed(&before)?;

        let mut change = Change::new(&before, actor);
        use_case(&mut change)?;
        examinations::effects::apply(&mut transaction, &mut change).await?;
        let mut outcome = Outcome::Done(());
        invariants::uphold(&mut change)?;
        if proposals::is_needed(&change) {
            let (proposal, proposed) = proposals::propose(&change)?;
            (change, outcome) = (proposal, Outcome::Proposed(proposed));
        }
        derived::note(&mut change);
        let notes = std::mem::take(&mut change.notes);
        let edits = change.edits()?;
        // The inventory is not among the records, so for a step there the event is all that is written.
        let is_in_inventory = change.action().is_some_and(|it| it.kind() == "inventory");
        if edits.is_empty() && !is_in_inventory {
            transaction.rollback().await?;
            let served = self.publish(before.clone(), &known, locked_at);
            return Ok(outcome.map(|value| Committed {
                value,
                served,
                summary: String::new(),
                notes,
            }));
        }
        let (after, event) = write(&mut transaction, change, &edits).await?;
        transaction.commit().await?;
        tracing::info!(
            revision = event.revision,
            actor = event.actor,
            action = event.action,
            "changed"
        );
        let served = self.publish(after, &known, locked_at);
        Ok(outcome.map(|value| Committed {
            value,
            served,
            summary: event.summary,
            notes,
        }))
    }
}

/// Makes one of the service's own changes inside a transaction that does more, such as a restore.
pub async fn change_within(
    connection: &mut PgConnection,
    actor: &Actor,
    use_case: impl FnOnce(&mut Change) -> Result<()>,
) -> Result<Vec<String>> {
    let before = tables::catch_up(connection, &Catalog::default()).await?;
    let mut change = Change::new(&before, actor);
    use_case(&mut change)?;
    examinations::effects::apply(connection, &mut change).await?;
    invariants::uphold(&mut change)?;
    derived::note(&mut change);
    let steps = change
        .steps()
        .iter()
        .map(|step| step.summary.clone())
        .collect();
    let edits = change.edits()?;
    write(connection, change, &edits).await?;
    Ok(steps)
}

async fn write(
    connection: &mut PgConnection,
    change: Change<'_>,
    edits: &[Edit],
) -> Result<(Catalog, Event)> {
    change.before.head.format.require_writable()?;
    let listeners = webhooks::listeners(&change);
    let (after, event) = event::seal(change, edits);
    tables::save(connection, &after.head, edits).await?;
    audit::append(connection, &event).await?;
    webhooks::enqueue(connection, listeners, event.revision).await?;
    Ok((after, event))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[actix_web::test]
    async fn reads_fail_once_the_database_has_been_silent_for_15_minutes_and_resume_with_it() {
        let replica = Replica::empty(Database::unconnected(Default::default()), "");
        replica.publish(
            Catalog::default(),
            &replica.last_known(),
            Time::now().plus(-16 * MINUTE),
        );
        assert_eq!(replica.served().err().unwrap().status, 503);
        replica.publish(
            Catalog::default(),
            &replica.last_known(),
            Time::now().plus(-14 * MINUTE),
        );
        assert!(replica.served().is_ok());
    }
}
