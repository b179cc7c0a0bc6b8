//! What stored examinations add to a change, whichever use case made it.

use mcpolicy_policy::examination::DID_NOT_START;
use sqlx::PgConnection;
use std::sync::Arc;

use super::{Examined, dependencies, outcomes, tools, twins};
use crate::catalogue::alerts;
use crate::change::Change;
use crate::error::{Error, Result};
use crate::store::model::{AlertKind, Alerts, BlockRecord, ReleaseRecord};

pub async fn apply(connection: &mut PgConnection, change: &mut Change<'_>) -> Result<()> {
    spread_new_blocks(connection, change).await?;
    refuse_unseen_ways_round_blocks(connection, change).await?;
    warn_of_crashes(connection, change).await?;
    hold_limits_to_real_tools(connection, change).await?;
    accept_dismissed_drift(connection, change).await
}

async fn spread_new_blocks(connection: &mut PgConnection, change: &mut Change<'_>) -> Result<()> {
    for record in Vec::from_iter(change.created::<BlockRecord>().cloned()) {
        let trees = dependencies::trees_under(&mut *connection, &record.block.coverage).await?;
        if !trees.is_empty() {
            change.update::<BlockRecord>(record.block.id, |it| {
                it.block.coverage.reach(trees);
            })?;
        }
    }
    Ok(())
}

/// The releases that nobody held before this change.
fn first_granted(change: &Change) -> Vec<Arc<ReleaseRecord>> {
    let touched = change.touched::<ReleaseRecord>();
    let first = touched.filter_map(|(old, new)| {
        new.filter(|new| !new.grants.is_empty() && old.is_none_or(|old| old.grants.is_empty()))
    });
    first.cloned().collect()
}

/// The same version with other dependencies most likely still holds what was blocked in it.
async fn refuse_unseen_ways_round_blocks(
    connection: &mut PgConnection,
    change: &Change<'_>,
) -> Result<()> {
    for record in first_granted(change) {
        let launch = record.resolution();
        let mut coverages = change.before.blocks.values().map(|it| &it.block.coverage);
        let suspect = coverages
            .find(|it| it.reaches_a_relative_of(launch))
            .zip(launch.tree_key());
        if let Some((coverage, tree)) = suspect
            && !dependencies::is_known(&mut *connection, &tree).await?
        {
            return Err(Error::conflict(format!(
                "this version was seen to depend on `{coverage}`, which is blocked, and {} has not been examined; ask for it by freezing or refreshing the blocked release, and approve it once an examiner has seen its tree",
                record.label()
            )));
        }
    }
    Ok(())
}

/// It is no refusal, since a server may need what the sandbox does not give it.
async fn warn_of_crashes(connection: &mut PgConnection, change: &mut Change<'_>) -> Result<()> {
    let records = first_granted(change);
    let outcomes = outcomes(connection, records.iter().map(|it| &*it.release)).await?;
    for record in records {
        if outcomes
            .get(&record.id)
            .is_some_and(|it| it == DID_NOT_START)
        {
            change.tell(format!(
                "{} did not start when it was examined; try it before developers get it",
                record.label()
            ));
        }
    }
    Ok(())
}

/// For a new release, and for a request that is approved after it was examined.
async fn hold_limits_to_real_tools(
    connection: &mut PgConnection,
    change: &mut Change<'_>,
) -> Result<()> {
    let advancing = change.touched::<ReleaseRecord>().filter_map(|(old, new)| {
        new.filter(|new| {
            new.is_live()
                && new.spec.limits.limit_tools()
                && old.is_none_or(|old| old.grants.is_empty() && !new.grants.is_empty())
        })
    });
    let records = Vec::from_iter(advancing.cloned());
    for (release, tools) in
        tools::of_each(connection, records.iter().map(|it| &*it.release)).await?
    {
        let Some(tools) = tools.filter(|it| !it.is_empty()) else {
            continue;
        };
        // An upgrade carries over the name of a tool that the new version has dropped.
        let may_vary = change.before.releases.contains_key(&release.id)
            || !release.spec.variables().is_empty();
        tools::check_names(change, release, &tools, may_vary)?;
        tools::complement(change, release.id, &tools)?;
    }
    Ok(())
}

/// Once no release of the launch has the alert open, later changes are measured from this one.
async fn accept_dismissed_drift(connection: &mut PgConnection, change: &Change<'_>) -> Result<()> {
    for (old, new) in change.edited::<Alerts>() {
        let mut dismissed = new
            .dismissed
            .iter()
            .filter(|it| !old.dismissed.contains(it));
        let Some(alert) = dismissed.find(|it| it.kind == AlertKind::Drift) else {
            continue;
        };
        let record = change.get::<ReleaseRecord>(new.release)?;
        if twins(change, &record)
            .iter()
            .any(|twin| alerts::of(change, twin).contains(&alert))
        {
            continue;
        }
        let examined = Examined::for_update(connection, &record).await?;
        if let Some(examined) = examined.filter(|it| it.drift_alert().as_ref() == Some(alert)) {
            Examined {
                accepted: None,
                ..examined
            }
            .save(connection, &record)
            .await?;
        }
    }
    Ok(())
}
