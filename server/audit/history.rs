//! What a team could run in the past, found by undoing the log's events from the present backwards.

use mcpolicy_policy::audit::Event;
use std::collections::BTreeMap;
use std::sync::Arc;

use mcpolicy_policy::allowlist::{Mode, Teams};
use serde::{Deserialize, Serialize};
use sqlx::PgPool;

use super::{Filter, Order, Pages};
use crate::catalogue::allowlists;
use crate::error::{Error, Result};
use crate::runtime::clock::{DAY, Time};
use crate::store::model::{GrantRecord, Terms};
use crate::store::{Catalog, POLICY_KINDS};

#[derive(Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct When {
    /// A time, or a date for that whole day in UTC.
    pub at: Option<String>,
    /// In place of `at`.
    pub revision: Option<i64>,
}

#[derive(Clone, Serialize, utoipa::ToSchema)]
pub struct Allowed {
    pub id: i64,
    pub alias: String,
    pub launch: String,
    pub current: bool,
    /// Who approved it, by the team that it was granted to.
    pub grants: BTreeMap<String, Arc<GrantRecord>>,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Past {
    pub revision: i64,
    /// Absent if the team did not exist. In monitor mode it could also run whatever was not blocked
    /// or revoked.
    pub mode: Option<Mode>,
    pub releases: Vec<Allowed>,
    /// For a date, what was allowed during that day but no longer at its end.
    pub ended: Vec<Allowed>,
    /// For a date, whether the team was in monitor mode at any time of that day.
    pub was_monitored: bool,
    /// For a date, each change to what the team could run on that day, oldest first.
    pub changes: Vec<Moment>,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Moment {
    pub revision: i64,
    pub at: String,
    pub actor: String,
    pub summary: String,
    pub reason: String,
}

impl Allowed {
    fn standing(&self) -> (i64, bool, Vec<Terms>) {
        let terms = self.grants.values().map(|grant| grant.terms.clone());
        (self.id, self.current, terms.collect())
    }
}

impl Past {
    fn is_like(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|it| it.releases.iter().map(Allowed::standing));
        self.mode == other.mode && ours.eq(theirs)
    }
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Comparison {
    pub from: i64,
    pub to: i64,
    /// The team's mode at each of the two.
    pub modes: Vec<Option<Mode>>,
    pub added: Vec<Allowed>,
    pub removed: Vec<Allowed>,
    /// Allowed at both, but current at only one or on other terms. As at `to`.
    pub changed: Vec<Allowed>,
}

/// Takes one team's policy back to a revision, and shows `visit` each event on the way with the
/// state before it. Other teams' is left in between.
async fn rewind(
    pool: &PgPool,
    catalog: &mut Catalog,
    team: &Teams,
    revision: i64,
    mut visit: impl FnMut(&Event, &Catalog),
) -> Result<()> {
    let subjects = team
        .with_org()
        .map(|team| format!("team:{}", team.escape_debug()))
        .collect();
    let filter = Filter {
        after: Some(revision),
        before: Some(catalog.head.revision + 1),
        subjects,
        ..Filter::default()
    };
    let mut pages = Pages {
        pool: pool.clone(),
        filter,
        order: Order::NewestFirst,
    };
    while let Some(events) = pages.next().await? {
        for event in events {
            let mut edits = event
                .changes
                .iter()
                .filter(|edit| POLICY_KINDS.contains(&edit.kind.as_str()))
                .peekable();
            let bears_on_policy = edits.peek().is_some();
            edits.try_for_each(|edit| {
                catalog.load(&edit.kind, &edit.key, Some(&edit.before.to_string()))
            })?;
            if bears_on_policy {
                visit(&event, catalog);
            }
        }
    }
    catalog.head.revision = revision;
    Ok(())
}

fn past(catalog: &Catalog, team: &Teams, time: Time) -> Past {
    let allowlist = allowlists::of(catalog, team, "", time).ok();
    let holders: Vec<_> = team.with_org().collect();
    let allowed = |(position, grant): (usize, &mcpolicy_policy::allowlist::Grant)| {
        let grants = catalog
            .releases
            .get(&grant.release.id)
            .into_iter()
            .flat_map(|record| record.grants.clone());
        Allowed {
            id: grant.release.id,
            alias: grant.release.alias.clone(),
            launch: grant.release.launch().line(),
            current: position == 0,
            grants: grants
                .filter(|(team, _)| holders.contains(&team.as_str()))
                .collect(),
        }
    };
    let servers = allowlist.iter().flat_map(|allowlist| allowlist.servers());
    let releases = servers
        .flat_map(|grants| grants.iter().enumerate())
        .map(allowed)
        .collect();
    let mode = allowlist.map(|allowlist| allowlist.mode);
    Past {
        revision: catalog.head.revision,
        mode,
        releases,
        ended: Vec::new(),
        was_monitored: mode == Some(Mode::Monitor),
        changes: Vec::new(),
    }
}

async fn revision_at(pool: &PgPool, present: &Catalog, time: Time) -> Result<i64> {
    let last = sqlx::query_scalar!(
        "SELECT revision FROM audit WHERE at <= $1 ORDER BY at DESC, revision DESC LIMIT 1",
        time.sql()
    );
    Ok(last
        .fetch_optional(pool)
        .await?
        .unwrap_or(0)
        .min(present.head.revision))
}

async fn at_revision(
    pool: &PgPool,
    catalog: &mut Catalog,
    team: &Teams,
    field: &str,
    revision: i64,
) -> Result<Past> {
    if !(1..=catalog.head.revision).contains(&revision) {
        return Err(Error::invalid(
            field,
            format!("give a revision from 1 to {}", catalog.head.revision),
        ));
    }
    rewind(pool, catalog, team, revision, |_, _| ()).await?;
    let event = super::event(pool, revision, super::Changes::Without).await?;
    Ok(past(catalog, team, event.at.parse().unwrap_or_default()))
}

pub async fn allowed(pool: &PgPool, present: &Catalog, team: &Teams, when: &When) -> Result<Past> {
    let mut catalog = present.clone();
    let found = match (&when.at, when.revision) {
        (Some(text), None) => during(pool, &mut catalog, team, text).await?,
        (None, revision) => {
            at_revision(
                pool,
                &mut catalog,
                team,
                "revision",
                revision.unwrap_or(present.head.revision),
            )
            .await?
        }
        _ => return Err(Error::invalid("at", "give either `at` or `revision`")),
    };
    if found.mode.is_none() && found.changes.is_empty() {
        return Err(Error::missing(format!("team `{team}` at that time")));
    }
    Ok(found)
}

async fn during(pool: &PgPool, catalog: &mut Catalog, team: &Teams, text: &str) -> Result<Past> {
    let start: Time = text.parse().map_err(|why| Error::invalid("at", why))?;
    if start > Time::now() {
        return Err(Error::invalid(
            "at",
            "this is in the future; give a date that has begun",
        ));
    }
    let is_whole_day = !text.contains(':');
    let end = if is_whole_day {
        start.plus(DAY - 1).min(Time::now())
    } else {
        start
    };
    let last = revision_at(pool, catalog, end).await?;
    rewind(pool, catalog, team, last, |_, _| ()).await?;
    let mut found = past(catalog, team, end);
    if !is_whole_day {
        return Ok(found);
    }
    // Each state is read as of the day's start, so that what expired during the day counts.
    let mut after = past(catalog, team, start);
    let mut earlier: BTreeMap<_, _> = after
        .releases
        .iter()
        .map(|it| (it.id, it.clone()))
        .collect();
    let first = revision_at(pool, catalog, start.plus(-1)).await?;
    let note = |event: &Event, catalog: &Catalog| {
        let before = past(catalog, team, start);
        if before.is_like(&after) {
            return;
        }
        found.was_monitored |= before.was_monitored;
        found.changes.push(Moment {
            revision: event.revision,
            at: event.at.clone(),
            actor: event.actor.clone(),
            summary: event.summary.clone(),
            reason: event.reason.clone(),
        });
        for allowed in &before.releases {
            earlier.entry(allowed.id).or_insert_with(|| allowed.clone());
        }
        after = before;
    };
    rewind(pool, catalog, team, first, note).await?;
    found.changes.reverse();
    for allowed in &found.releases {
        earlier.remove(&allowed.id);
    }
    found.ended = earlier.into_values().collect();
    Ok(found)
}

pub async fn compare(
    pool: &PgPool,
    present: &Catalog,
    team: &Teams,
    from: i64,
    to: Option<i64>,
) -> Result<Comparison> {
    let (mut catalog, to) = (present.clone(), to.unwrap_or(present.head.revision));
    let new = at_revision(pool, &mut catalog, team, "to", to).await?;
    let old = at_revision(pool, &mut catalog, team, "from", from).await?;
    if old.mode.or(new.mode).is_none() {
        return Err(Error::missing(format!("team `{team}` at either revision")));
    }
    let mut removed: BTreeMap<_, _> = old
        .releases
        .into_iter()
        .map(|allowed| (allowed.id, allowed))
        .collect();
    let (mut added, mut changed) = (Vec::new(), Vec::new());

    for allowed in new.releases {
        match removed.remove(&allowed.id) {
            None => added.push(allowed),
            Some(before) if before.standing() != allowed.standing() => changed.push(allowed),
            Some(_) => {}
        }
    }
    Ok(Comparison {
        from,
        to,
        modes: vec![old.mode, new.mode],
        added,
        removed: removed.into_values().collect(),
        changed,
    })
}
