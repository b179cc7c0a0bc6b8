//! What an examiner should look at next.

use std::collections::HashMap;

use mcpolicy_policy::examination::{Examination, is_examinable, launch_key};
use mcpolicy_policy::release::{Launch, Release};
use mcpolicy_policy::resolve::Target;
use serde::Serialize;
use sqlx::PgPool;

use crate::change::Actor;
use crate::error::{Error, Result};
use crate::runtime::clock::{DAY, HOUR, MINUTE, Time};
use crate::store::Catalog;
use crate::store::model::ReleaseRecord;

/// Longer than the limits of one examination together. After it, another examiner may take the job.
const LEASE: i64 = 45 * MINUTE;

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = ExaminationJob)]
pub struct Job {
    pub release: i64,
    pub alias: String,
    pub launch: Launch,
}

/// Anyone can ask for any address, so none is called until an approver has had a say.
pub fn needs_consent(record: &ReleaseRecord) -> bool {
    matches!(record.resolution().target, Target::Remote(_)) && record.grants.is_empty()
}

pub fn may_ask(actor: &Actor, record: &ReleaseRecord) -> bool {
    actor.is_admin() || record.teams().iter().any(|team| actor.approves(team))
}

/// Takes the most urgent job: what an approver has asked for, then requests, then what has waited
/// longest.
pub async fn take_next(pool: &PgPool, catalog: &Catalog) -> Result<Option<Job>> {
    let rows = sqlx::query!(
        r#"SELECT launch, due_at, due_at <= now() AS "is_due!", is_asked, tools IS NOT NULL AS "has_tools!" FROM examinations"#
    );
    let rows = rows.fetch_all(pool).await?;
    let rows: HashMap<_, _> = rows.iter().map(|it| (&it.launch, it)).collect();
    let mut due = Vec::new();
    for record in catalog
        .releases
        .values()
        .filter(|it| is_examinable(it.resolution()))
    {
        let key = launch_key(record);
        let row = rows.get(&key);
        let is_asked = row.is_some_and(|it| it.is_asked);
        // A request stays as the approver saw it.
        let is_settled = record.grants.is_empty() && row.is_some_and(|it| it.has_tools);
        let is_wanted = record.is_live()
            && !catalog.is_blocked(record.id)
            && !needs_consent(record)
            && !is_settled;
        if (is_asked || is_wanted) && row.is_none_or(|it| it.is_due) {
            let rank = (
                !is_asked,
                record.waiting().next().is_none(),
                row.map(|it| it.due_at),
            );
            due.push((rank, key, record));
        }
    }
    due.sort_by_key(|(rank, ..)| *rank);
    for (_, key, record) in due {
        let claim = sqlx::query!(
            "INSERT INTO examinations (launch, due_at) VALUES ($1, $2)
             ON CONFLICT (launch) DO UPDATE SET due_at = $2 WHERE examinations.due_at <= now()",
            key,
            Time::now().plus(LEASE).sql(),
        );
        if claim.execute(pool).await?.rows_affected() == 1 {
            return Ok(Some(Job {
                release: record.id,
                alias: record.alias.clone(),
                launch: record.launch().clone(),
            }));
        }
    }
    Ok(None)
}

pub async fn ask(pool: &PgPool, actor: &Actor, record: &ReleaseRecord) -> Result<()> {
    if !may_ask(actor, record) {
        return Err(Error::forbidden(
            "only an admin, or an approver for one of its teams, may have this release examined",
        ));
    }
    if !is_examinable(record.resolution()) {
        return Err(Error::conflict(
            "only an npm or PyPI package, an image or a URL can be examined",
        ));
    }
    let ask = sqlx::query!(
        "INSERT INTO examinations (launch, due_at, is_asked) VALUES ($1, now(), true)
         ON CONFLICT (launch) DO UPDATE SET due_at = now(), is_asked = true",
        launch_key(record),
    );
    ask.execute(pool).await?;
    Ok(())
}

pub async fn is_asked(pool: &PgPool, release: &Release) -> Result<bool> {
    let asked = sqlx::query_scalar!(
        "SELECT is_asked FROM examinations WHERE launch = $1",
        launch_key(release)
    );
    Ok(asked.fetch_optional(pool).await?.unwrap_or(false))
}

/// A failure may be an index's or the network's, and is tried again sooner.
pub async fn finish(pool: &PgPool, release: &Release, result: &Examination) -> Result<()> {
    let wait = if result.started || result.needs_sign_in {
        DAY
    } else {
        2 * HOUR
    };
    let finish = sqlx::query!(
        "UPDATE examinations SET due_at = $2, is_asked = false WHERE launch = $1",
        launch_key(release),
        Time::now().plus(wait).sql()
    );
    finish.execute(pool).await?;
    Ok(())
}
