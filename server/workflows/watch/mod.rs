//! Keeps watching what is approved, on one replica at a time.

mod advisories;
mod packages;

use std::sync::Arc;

use serde::Serialize;
use sqlx::PgPool;

use crate::app::App;
use crate::change::Actor;
use crate::error::Result;
use crate::runtime::clock::{HOUR, MINUTE, Time};
use crate::store::Catalog;
use crate::store::model::{ReleaseRecord, SourceKind};
use crate::supply::lookup::Purpose;

const ACTOR: Actor = Actor::System("the watch");

#[derive(Clone, Copy)]
pub enum Job {
    Advisories,
    Packages,
}

impl Job {
    pub const ALL: [Self; 2] = [Self::Advisories, Self::Packages];

    fn name(self) -> &'static str {
        match self {
            Self::Advisories => "advisories",
            Self::Packages => "packages",
        }
    }

    fn interval(self) -> i64 {
        match self {
            Self::Advisories => HOUR,
            Self::Packages => 6 * HOUR,
        }
    }

    fn is_set_up(self, catalog: &Catalog) -> bool {
        match self {
            Self::Advisories => catalog.source(SourceKind::Osv).is_some(),
            Self::Packages => catalog.has_index(),
        }
    }

    /// Runs it if it is due and no other replica has taken the turn.
    pub async fn run_if_due(self, app: &App) -> Result<()> {
        let served = app.replica.last_known();
        // An older replica could not store what it finds, and must not take the turn of one that
        // can.
        if !self.is_set_up(&served) || served.head.format.is_newer() {
            return Ok(());
        }
        let turn = sqlx::query!(
            "INSERT INTO jobs (name, due_at) VALUES ($1, $2)
             ON CONFLICT (name) DO UPDATE SET due_at = excluded.due_at WHERE jobs.due_at <= now() RETURNING name",
            self.name(),
            Time::now().plus(self.interval()).sql(),
        );
        if turn.fetch_optional(&app.database.pool).await?.is_some() {
            self.run(app).await
        } else {
            Ok(())
        }
    }

    async fn run(self, app: &App) -> Result<()> {
        let started = time::OffsetDateTime::now_utc();
        app.replica.refresh().await?;
        let failure = match self {
            Self::Advisories => advisories::watch(app).await?,
            Self::Packages => packages::watch(app).await?,
        };
        failure
            .as_ref()
            .inspect(|why| tracing::warn!(job = self.name(), why, "the watch is incomplete"));
        let next = Time::now().plus(if failure.is_some() {
            self.interval() / 6
        } else {
            self.interval()
        });
        sqlx::query!(
            "INSERT INTO jobs VALUES ($1, $2, $4, $3) ON CONFLICT (name)
             DO UPDATE SET due_at = least(jobs.due_at, excluded.due_at), ran_at = $4, failure = $3
             WHERE jobs.ran_at IS NULL OR jobs.ran_at < $4",
            self.name(),
            next.sql(),
            failure,
            started,
        )
        .execute(&app.database.pool)
        .await?;
        Ok(())
    }
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = WatchRun)]
pub struct Run {
    /// `advisories` or `packages`
    pub name: String,
    pub at: Time,
    /// Why it was incomplete.
    pub failure: Option<String>,
}

pub async fn last_runs(pool: &PgPool, catalog: &Catalog) -> Result<Vec<Run>> {
    let runs = sqlx::query_as!(
        Run,
        r#"SELECT name, ran_at AS "at!", failure FROM jobs WHERE ran_at IS NOT NULL ORDER BY name"#
    );
    let mut runs = runs.fetch_all(pool).await?;
    runs.retain(|run| {
        Job::ALL
            .iter()
            .any(|job| job.name() == run.name && job.is_set_up(catalog))
    });
    Ok(runs)
}

pub async fn run_now(app: &App) -> Result<()> {
    for job in Job::ALL
        .into_iter()
        .filter(|job| job.is_set_up(&app.replica.last_known()))
    {
        job.run(app).await?;
    }
    Ok(())
}

/// For releases whose trees have just been seen. If the endpoint fails, the watch catches up.
pub async fn check_advisories(app: &App, records: &[Arc<ReleaseRecord>]) -> Result<()> {
    advisories::check(app, records, Purpose::Review)
        .await
        .map(drop)
}

/// So that what has just been approved does not wait an hour for its advisories. A failure only
/// costs that.
pub async fn hasten_advisories(app: &App) {
    if Job::Advisories.is_set_up(&app.replica.last_known()) {
        let soon = sqlx::query!(
            "UPDATE jobs SET due_at = least(due_at, greatest(now(), ran_at + make_interval(secs => $2))) WHERE name = $1",
            Job::Advisories.name(),
            MINUTE as f64,
        );
        let _ = soon.execute(&app.database.pool).await;
    }
}

fn held(catalog: &Catalog) -> impl Iterator<Item = &Arc<ReleaseRecord>> {
    catalog
        .releases
        .values()
        .filter(|record| !record.grants.is_empty())
}
