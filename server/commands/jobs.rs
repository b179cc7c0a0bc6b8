//! What the service does by itself. Every job is safe to run on several replicas at once.

use std::time::Duration;

use actix_web::rt::spawn;
use sqlx::postgres::PgListener;
use tokio::time::{sleep, timeout};

use crate::access::signing_keys;
use crate::access::ticket::Ticket;
use crate::app::App;
use crate::audit::webhooks;
use crate::catalogue::{exemptions, releases};
use crate::change::{Actor, Change};
use crate::error::Result;
use crate::inventory::repositories::{self, Tally};
use crate::inventory::upkeep;
use crate::store::tables::CHANNEL;
use crate::workflows::{watch, webhook_delivery};

const SECOND: Duration = Duration::from_secs(1);

pub fn start(app: &'static App) {
    // The poll covers a lost notification.
    every(SECOND / 2, 5 * SECOND, move || app.replica.refresh());
    every(SECOND / 2, 60 * SECOND, move || expire(app));
    every(SECOND, 10 * SECOND, move || {
        webhook_delivery::deliver_due(app)
    });
    every(600 * SECOND, 600 * SECOND, move || tidy(app));
    every(2 * SECOND, 60 * SECOND, move || keep_up_with_reports(app));
    for job in watch::Job::ALL {
        every(2 * SECOND, 7200 * SECOND, move || job.run_if_due(app));
    }
    if !app.database.is_embedded() {
        every(SECOND, Duration::MAX, move || listen(app));
    }
}

/// A failure has been logged where it arose, and the next round tries again.
fn every<F: Future<Output = Result<()>>>(
    pause: Duration,
    limit: Duration,
    job: impl Fn() -> F + 'static,
) {
    spawn(async move {
        loop {
            let _ = timeout(limit, job()).await;
            sleep(pause).await;
        }
    });
}

async fn listen(app: &App) -> Result<()> {
    let mut listener = PgListener::connect_with(&app.database.pool).await?;
    listener.listen(CHANNEL).await?;
    loop {
        // No notification tells of a change made before listening began, or while `try_recv`
        // reconnected.
        app.replica.refresh().await?;
        listener.try_recv().await?;
        while listener.next_buffered().is_some() {}
    }
}

async fn expire(app: &App) -> Result<()> {
    let end_what_is_due = |change: &mut Change| {
        releases::lifecycle::expire(change)?;
        exemptions::expire(change)?;
        signing_keys::expire(change)
    };
    let (actor, served) = (Actor::System("the clock"), app.replica.last_known());
    let mut trial = Change::new(&served, &actor);
    end_what_is_due(&mut trial)?;
    if !trial.steps().is_empty() {
        app.replica.change_at_once(&actor, end_what_is_due).await?;
    }
    Ok(())
}

/// So that a page never has much to read or to judge.
async fn keep_up_with_reports(app: &App) -> Result<()> {
    let (inventory, served) = (app.inventory().await?, app.replica.last_known());
    for (at, reporter) in inventory.all().enumerate() {
        served.forecast.judge(reporter);
        if at % 64 == 0 {
            actix_web::rt::task::yield_now().await;
        }
    }
    Ok(())
}

async fn tidy(app: &App) -> Result<()> {
    app.passwords.forget_old_attempts();
    Ticket::prune(&app.database.pool).await?;
    webhooks::prune(&app.database.pool).await?;
    let served = app.replica.last_known();
    let days = served.settings().inventory_days;
    upkeep::prune(&app.database, &*app.inventory().await?, days).await?;
    upkeep::unite_twins(&app.database, &*app.inventory().await?).await?;
    let tally = Tally::of(&*app.inventory().await?, &served.forecast);
    repositories::save(&app.database.pool, tally.today()).await?;
    if app.database.is_embedded() {
        // It has no background workers.
        sqlx::raw_sql("VACUUM (ANALYZE)")
            .execute(&app.database.pool)
            .await?;
    }
    Ok(())
}
