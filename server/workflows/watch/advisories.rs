//! Advisories on the versions that are approved or asked for, and the blocks that malware gets at
//! once.

use super::ACTOR;
use crate::app::App;
use crate::catalogue::alerts;
use crate::catalogue::blocks::{self, NewBlock};
use crate::change::Change;
use crate::error::Result;
use crate::store::Catalog;
use crate::store::model::{Alert, AlertKind, ReleaseRecord};
use crate::supply::advisories::Advisories;
use crate::supply::lookup::Purpose;

/// Gives the reason if it could not be done.
pub async fn watch(app: &App) -> Result<Option<String>> {
    let served = app.replica.last_known();
    let records: Vec<_> = served.releases.values().filter(|it| it.is_live()).collect();
    let packages: Vec<_> = records
        .iter()
        .flat_map(|it| &it.resolution().packages)
        .collect();
    let found = Advisories::of(&app.outbound, &served, &packages, Purpose::Watch).await;
    if let Some(why) = found.failure() {
        return Ok(Some(why.clone()));
    }
    // Malware goes first, and gets an event of its own.
    for record in &records {
        let mut alerts = record
            .resolution()
            .packages
            .iter()
            .flat_map(|it| found.on(it))
            .flatten();
        if alerts.any(|alert| is_new_malware(&served, record, alert)) {
            app.replica
                .change_at_once(&ACTOR, |change| note(change, record, &found))
                .await?;
        }
    }
    let note_all = |change: &mut Change| records.iter().try_for_each(|it| note(change, it, &found));
    app.replica.change_at_once(&ACTOR, note_all).await?;
    Ok(None)
}

/// An advisory that has been seen before blocks nothing, so a block that an admin has lifted stays
/// lifted.
fn is_new_malware(catalog: &Catalog, record: &ReleaseRecord, alert: &Alert) -> bool {
    let known = alerts::recorded(catalog, record.id);
    alert.is_malware() && !known.iter().any(|known| known.id == alert.id)
}

fn note(change: &mut Change, record: &ReleaseRecord, found: &Advisories) -> Result<()> {
    let mut all = Vec::new();
    for package in &record.resolution().packages {
        for alert in found.on(package).unwrap_or_default() {
            if change.settings().block_malware && is_new_malware(change, record, alert) {
                let block = NewBlock {
                    package: Some(package.purl()),
                    versions: package.pinned_version().map(str::to_owned),
                    host: None,
                    reason: alert.summary.clone(),
                };
                blocks::block(change, &block)?;
            }
            all.push(alert.clone());
        }
    }
    alerts::replace(change, record, |it| it.kind == AlertKind::Advisory, all);
    Ok(())
}
