//! The audit log: one event for each revision, each with the hash of the one before.

pub mod export;
pub mod history;
pub mod verify;
pub mod webhooks;

use crate::store::Record;
use crate::store::model::Team;
use mcpolicy_policy::allowlist::ORG;
use mcpolicy_policy::audit::Event;
use serde::Deserialize;
use sqlx::{PgConnection, PgPool, Postgres, QueryBuilder, Row};

use crate::error::{Error, Result};
use crate::runtime::clock::Time;

#[derive(Clone, Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// An actor's name, or its start, in any case: an email address also finds that person's
    /// tokens.
    pub actor: Option<String>,
    /// Such as `release.revoked`, or `release` for all of that kind.
    pub action: Option<String>,
    pub team: Option<String>,
    /// An alias.
    pub server: Option<String>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// Only events older than this revision.
    pub before: Option<i64>,
    /// Only events newer than this revision.
    pub after: Option<i64>,
    /// Only events with one of these subjects, if there are any.
    #[serde(skip)]
    pub subjects: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    NewestFirst,
    OldestFirst,
}

/// Whether to read the records before and after, which can be large.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Changes {
    With,
    Without,
}

pub async fn append(connection: &mut PgConnection, event: &Event) -> Result<()> {
    let Event {
        revision,
        at,
        actor,
        action,
        summary,
        reason,
        subjects,
        changes,
        previous,
        hash,
    } = event;
    let (at, changes) = (
        at.parse::<Time>().map_err(Error::internal)?.sql(),
        serde_json::to_string(changes)?,
    );
    sqlx::query!(
        "INSERT INTO audit VALUES ($1, $2, $3, $4, $5, $6, $7, $8::text::json, $9, $10)",
        revision,
        at,
        actor,
        action,
        summary,
        reason,
        subjects,
        changes,
        previous,
        hash,
    )
    .execute(connection)
    .await?;
    Ok(())
}

pub async fn page(
    pool: &PgPool,
    filter: &Filter,
    order: Order,
    changes: Changes,
    limit: usize,
) -> Result<Vec<Event>> {
    let Filter {
        actor,
        action,
        team,
        server,
        since,
        until,
        before,
        after,
        subjects,
    } = filter;
    if [actor, action, team, server]
        .into_iter()
        .flatten()
        .any(|text| text.contains('\0'))
    {
        return Err(Error::malformed("a filter holds a NUL; remove it"));
    }
    let mut query = QueryBuilder::<Postgres>::new(
        "SELECT revision, at, actor, action, summary, reason, subjects, previous, hash, ",
    );
    query
        .push(if changes == Changes::With {
            "changes::text"
        } else {
            "'[]'"
        })
        .push(" AS changes FROM audit WHERE true");
    for (column, start) in [("actor", actor), ("action", action)] {
        if let Some(start) = start {
            query
                .push(format_args!(" AND starts_with(lower({column}), lower("))
                .push_bind(start)
                .push("))");
        }
    }
    for subject in [("team", team), ("server", server)]
        .into_iter()
        .filter_map(|(kind, key)| Some(format!("{kind}:{}", key.as_ref()?.to_lowercase())))
    {
        query.push(" AND subjects @> ").push_bind(vec![subject]);
    }
    if !subjects.is_empty() {
        query.push(" AND subjects && ").push_bind(subjects);
    }
    for (condition, time) in [(" AND at >= ", since), (" AND at < ", until)] {
        if let Some(time) = time {
            query.push(condition).push_bind(time.sql());
        }
    }
    query
        .push(" AND revision > ")
        .push_bind(after.unwrap_or(0))
        .push(" AND revision < ")
        .push_bind(before.unwrap_or(i64::MAX));
    let direction = if order == Order::NewestFirst {
        "DESC"
    } else {
        "ASC"
    };
    query.push(format_args!(" ORDER BY revision {direction} LIMIT {limit}"));
    // Not kept prepared: the best plan depends on how rare the filter's values are.
    let rows = query.build().persistent(false).fetch_all(pool).await?;
    let event = |row: &sqlx::postgres::PgRow| {
        Ok(Event {
            revision: row.try_get("revision")?,
            at: Time::from(row.try_get::<time::OffsetDateTime, _>("at")?).to_string(),
            actor: row.try_get("actor")?,
            action: row.try_get("action")?,
            summary: row.try_get("summary")?,
            reason: row.try_get("reason")?,
            subjects: row.try_get("subjects")?,
            // An event that someone has mangled must still reach the verifier, which reports it.
            changes: serde_json::from_str(row.try_get("changes")?).unwrap_or_default(),
            previous: row.try_get("previous")?,
            hash: row.try_get("hash")?,
        })
    };
    rows.iter().map(event).collect()
}

pub async fn event(pool: &PgPool, revision: i64, changes: Changes) -> Result<Event> {
    let filter = Filter {
        after: Some(revision.saturating_sub(1)),
        before: Some(revision.saturating_add(1)),
        ..Filter::default()
    };
    page(pool, &filter, Order::OldestFirst, changes, 1)
        .await?
        .pop()
        .ok_or_else(|| Error::missing(format!("revision {revision}")))
}

/// Reads the whole of a filtered log a page at a time, so that no query holds the database for
/// long.
pub struct Pages {
    pub pool: PgPool,
    pub filter: Filter,
    pub order: Order,
}

impl Pages {
    pub async fn next(&mut self) -> Result<Option<Vec<Event>>> {
        let events = page(&self.pool, &self.filter, self.order, Changes::With, 200).await?;
        let Some(last) = events.last() else {
            return Ok(None);
        };
        *if self.order == Order::NewestFirst {
            &mut self.filter.before
        } else {
            &mut self.filter.after
        } = Some(last.revision);
        Ok(Some(events))
    }
}

/// The teams that exist, and those that once did.
pub async fn teams_ever(pool: &PgPool) -> Result<Vec<String>> {
    let teams = sqlx::query_scalar!(
        "SELECT key FROM records WHERE kind = $1 ORDER BY key <> $2, key",
        Team::KIND,
        ORG
    );
    Ok(teams.fetch_all(pool).await?)
}
