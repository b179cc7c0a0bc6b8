//! Advisories on the versions that are approved or asked for and on their dependencies, and the blocks
//! that malware gets at once.

use std::collections::HashMap;
use std::sync::Arc;

use mcpolicy_policy::resolve::package::Package;

use super::ACTOR;
use crate::app::App;
use crate::catalogue::alerts;
use crate::catalogue::blocks::{self, NewBlock};
use crate::change::Change;
use crate::error::Result;
use crate::examinations::dependencies;
use crate::store::Catalog;
use crate::store::model::{Alert, AlertKind, ReleaseRecord, SourceKind};
use crate::supply::advisories::Advisories;
use crate::supply::lookup::Purpose;

/// Each alert with the package that it is about.
type Found = Vec<(Package, Alert)>;

/// Gives the reason if it could not be done.
pub async fn watch(app: &App) -> Result<Option<String>> {
    let records = Vec::from_iter(app.replica.last_known().releases.values().cloned());
    check(app, &records, Purpose::Watch).await
}

pub async fn check(
    app: &App,
    records: &[Arc<ReleaseRecord>],
    purpose: Purpose,
) -> Result<Option<String>> {
    let (served, pool) = (app.replica.last_known(), &app.database.pool);
    if served.source(SourceKind::Osv).is_none() {
        return Ok(None);
    }
    let records = Vec::from_iter(records.iter().filter(|it| it.is_live()));
    let trees = Vec::from_iter(records.iter().filter_map(|it| it.resolution().tree_key()));
    let below = dependencies::within(pool, &trees).await?;
    let packages = Vec::from_iter(
        records
            .iter()
            .flat_map(|it| &it.resolution().packages)
            .chain(&below),
    );
    let advisories = Advisories::of(&app.outbound, &served, &packages, purpose).await;
    if let Some(why) = advisories.failure() {
        return Ok(Some(why.clone()));
    }
    let on = |package: &Package, path: Option<&String>| {
        let found = advisories.on(package).unwrap_or_default().iter();
        Found::from_iter(found.map(|it| {
            (
                package.clone(),
                Alert {
                    path: path.cloned(),
                    ..it.clone()
                },
            )
        }))
    };
    let affected = below
        .iter()
        .filter(|it| !on(it, None).is_empty())
        .map(Package::purl);
    let mut by_tree = HashMap::<_, Found>::new();
    for held in dependencies::holding(pool, affected).await? {
        let mut found = on(&held.package, Some(&held.path));
        found.retain(|(_, alert)| held.is_current || alert.is_malware());
        by_tree.entry(held.tree).or_default().extend(found);
    }
    let found_in = |record: &ReleaseRecord| {
        let launch = record.resolution();
        let in_tree = launch
            .tree_key()
            .and_then(|it| by_tree.get(&it))
            .into_iter()
            .flatten()
            .cloned();
        Found::from_iter(
            launch
                .packages
                .iter()
                .flat_map(|it| on(it, None))
                .chain(in_tree),
        )
    };
    // Malware goes first, and gets an event of its own.
    for record in &records {
        let found = found_in(record);
        if found
            .iter()
            .any(|(_, alert)| is_new_malware(&served, record, alert))
        {
            app.replica
                .change_at_once(&ACTOR, |change| note(change, record, found))
                .await?;
        }
    }
    let note_all = |change: &mut Change| {
        records
            .iter()
            .try_for_each(|it| note(change, it, found_in(it)))
    };
    app.replica.change_at_once(&ACTOR, note_all).await?;
    Ok(None)
}

/// An advisory that has been seen before blocks nothing, so a block that an admin has lifted stays
/// lifted.
fn is_new_malware(catalog: &Catalog, record: &ReleaseRecord, alert: &Alert) -> bool {
    let known = alerts::recorded(catalog, record.id);
    alert.is_malware() && !known.iter().any(|known| known.id == alert.id)
}

fn note(change: &mut Change, record: &ReleaseRecord, found: Found) -> Result<()> {
    for (package, alert) in &found {
        if change.settings().block_malware && is_new_malware(change, record, alert) {
            let block = NewBlock {
                package: Some(package.purl()),
                versions: package.pinned_version().map(str::to_owned),
                host: None,
                reason: alert.summary.clone(),
            };
            blocks::block(change, &block)?;
        }
    }
    let all = found.into_iter().map(|(_, alert)| alert).collect();
    alerts::replace(change, record, |it| it.kind == AlertKind::Advisory, all);
    Ok(())
}
