//! Advisories on approved versions, and the blocks that malware gets at once.

use std::collections::HashMap;

use mcpolicy_policy::resolve::package::Package;

use super::{ACTOR, held, replace};
use crate::app::App;
use crate::catalogue::blocks::{self, NewBlock};
use crate::change::Change;
use crate::error::Result;
use crate::store::model::{Alert, AlertKind, ReleaseRecord, SourceKind};
use crate::supply::osv;

/// Gives the reason if it could not be done.
pub async fn watch(app: &App) -> Result<Option<String>> {
    let served = app.replica.last_known();
    let Some(endpoint) = served.source(SourceKind::Osv) else {
        return Ok(None);
    };
    let records: Vec<_> = held(&served).collect();
    let packages: Vec<_> = records
        .iter()
        .flat_map(|record| &record.resolution().packages)
        .collect();
    let mut ids = match osv::advisories(&app.outbound, endpoint, &packages).await {
        Ok(ids) => ids.into_iter(),
        Err(why) => return Ok(Some(format!("the OSV endpoint cannot be used: {why}"))),
    };
    let known = served
        .alerts
        .values()
        .flat_map(|it| &it.alerts)
        .filter(|alert| alert.kind == AlertKind::Advisory);
    let mut summaries: HashMap<_, _> = known
        .map(|alert| (alert.id.clone(), Some(alert.summary.clone())))
        .collect();
    let mut found = Vec::new();
    for record in records {
        let mut alerts = Vec::new();
        for (package, id) in record
            .resolution()
            .packages
            .iter()
            .zip(&mut ids)
            .flat_map(|(it, ids)| ids.into_iter().map(move |id| (it, id)))
        {
            if !summaries.contains_key(&id) {
                let summary = osv::summary(&app.outbound, endpoint, &id).await;
                summaries.insert(
                    id.clone(),
                    summary.map(|text| format!("{id} {text}").trim_end().to_owned()),
                );
            }
            if let Some(summary) = summaries[&id].clone() {
                alerts.push((
                    package,
                    Alert {
                        kind: AlertKind::Advisory,
                        package: package.purl(),
                        id,
                        summary,
                    },
                ));
            }
        }
        // Malware does not wait for the rest, and gets an event of its own.
        if alerts
            .iter()
            .any(|(_, alert)| is_new_malware(&served, record, alert))
        {
            app.replica
                .change_at_once(&ACTOR, |change| note(change, record, &alerts))
                .await?;
        } else {
            found.push((record, alerts));
        }
    }
    app.replica
        .change_at_once(&ACTOR, |change| {
            found
                .iter()
                .try_for_each(|(record, alerts)| note(change, record, alerts))
        })
        .await?;
    Ok(None)
}

/// An advisory that has been seen before blocks nothing, so a block that an admin has lifted stays
/// lifted.
fn is_new_malware(catalog: &crate::store::Catalog, record: &ReleaseRecord, alert: &Alert) -> bool {
    alert.id.starts_with("MAL-")
        && !catalog
            .alerts_of(record.id)
            .iter()
            .any(|known| known.id == alert.id)
}

fn note(change: &mut Change, record: &ReleaseRecord, alerts: &[(&Package, Alert)]) -> Result<()> {
    for (package, alert) in alerts {
        if change.settings().block_malware && is_new_malware(change, record, alert) {
            let (package, versions) = (
                Some(package.purl()),
                package.pinned_version().map(str::to_owned),
            );
            blocks::block(
                change,
                &NewBlock {
                    package,
                    versions,
                    host: None,
                    reason: alert.summary.clone(),
                },
            )?;
        }
    }
    replace(
        change,
        record,
        |alert| alert.kind == AlertKind::Advisory,
        alerts.iter().map(|(_, it)| it.clone()).collect(),
    );
    Ok(())
}
