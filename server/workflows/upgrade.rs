//! The requests that follow from an approved release: the same server with a newer version, or with
//! other dependencies.

use std::sync::Arc;

use mcpolicy_policy::release::{freeze, skip_scripts};
use mcpolicy_policy::resolve;

use super::submission;
use crate::app::App;
use crate::catalogue::releases::packages::time_to_freeze_at;
use crate::catalogue::releases::{upgrade, view};
use crate::change::Actor;
use crate::commit::{Committed, Outcome};
use crate::error::{Error, Result};
use crate::examinations::Examined;
use crate::runtime::clock::{DAY, Time};
use crate::store::Catalog;
use crate::store::model::ReleaseRecord;
use crate::supply::lookup::{Lookups, Miss, Purpose};
use crate::supply::verification::Waivers;

#[derive(Clone, Copy)]
pub enum Step {
    /// To the version that the watch has found.
    Newer,
    Freeze,
    Refresh,
    SkipScripts,
}

pub async fn request(
    app: &App,
    actor: &Actor,
    id: i64,
    step: Step,
) -> Result<Outcome<Committed<Arc<ReleaseRecord>>>> {
    app.replica.refresh().await?;
    let served = app.replica.last_known();
    let old = view::visible(&served, actor, id)?;
    let (argv, frozen_at) = (old.spec.launch.argv(), old.resolution().frozen_at());
    let refuse = |why: &str| Error::conflict(format!("{} {why}", old.label()));
    let new = match (step, frozen_at) {
        (Step::Newer, None) => upgrade::newer(&served, &old)?,
        (Step::Newer, Some(time)) => {
            frozen_at_its_day(app, &served, &upgrade::newer(&served, &old)?, Time(time)).await?
        }
        (Step::Freeze, None) => frozen_at_its_day(app, &served, argv, Time::default()).await?,
        (Step::Freeze, Some(_)) => return Err(refuse("is frozen already")),
        (Step::Refresh, None) => return Err(refuse("is not frozen; freeze it first")),
        (Step::Refresh, Some(time)) => {
            // Anything later would let in dependencies that are younger than the minimum age.
            let age = i64::from(served.settings().minimum_age_days) * DAY;
            let latest = Some(Time::now().plus(-age).start_of_day().0).filter(|it| *it > time);
            latest
                .and_then(|it| freeze(argv, it))
                .ok_or_else(|| refuse("has dependencies as new as the minimum age allows"))?
        }
        (Step::SkipScripts, _) => {
            let examined = Examined::of(&app.database.pool, &old).await?;
            if !examined.is_some_and(|it| it.known().starts_without_scripts) {
                return Err(refuse(
                    "has not been seen to start without its install scripts",
                ));
            }
            skip_scripts(argv)
                .ok_or_else(|| refuse("skips them already, or is no npx or uvx launch"))?
        }
    };
    submission::commit(app, actor, Waivers::default(), |change| {
        upgrade::request(change, id, &new)
    })
    .await
}

async fn frozen_at_its_day(
    app: &App,
    catalog: &Catalog,
    argv: &[String],
    earliest: Time,
) -> Result<Vec<String>> {
    let cannot = || {
        Error::conflict(
            "only an npx or uvx launch with exact versions, and no date of its own, can be frozen",
        )
    };
    freeze(argv, earliest.0).ok_or_else(cannot)?;
    let launch = resolve::command(argv.iter().map(String::as_str), []);
    let lookups = Lookups::of(
        &app.outbound,
        catalog,
        [&launch].into_iter(),
        Purpose::Review,
    )
    .await;
    let mut times = Vec::new();
    for package in &launch.packages {
        times.push(match lookups.get(catalog, &launch, package) {
            Err(Miss::Failed(why)) => return Err(Error::unavailable(why)),
            found => found.ok().and_then(|it| it.provenance.published),
        });
    }
    let time = time_to_freeze_at(times).ok_or_else(|| {
        Error::conflict(
            "no index says when it was published, so it cannot be frozen; set one under Sources",
        )
    })?;
    freeze(argv, time.max(earliest).0).ok_or_else(cannot)
}
