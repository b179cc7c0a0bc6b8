//! What the sources have found about releases.

use std::sync::Arc;

use serde::Deserialize;

use super::releases::{lifecycle, view};
use crate::change::Change;
use crate::error::{Error, Result};
use crate::store::Catalog;
use crate::store::model::{Action, Alert, AlertKind, Alerts, ReleaseRecord, SourceKind};

/// The body that names one of a release's alerts.
#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Dismissal {
    pub kind: AlertKind,
    /// As the alert has it.
    #[serde(default)]
    pub id: String,
    /// Needed only if several of the release's packages have such an alert.
    pub package: Option<String>,
    #[serde(default)]
    pub reason: String,
}

/// Also those that have been dismissed, or whose cause has gone.
pub fn recorded(catalog: &Catalog, release: i64) -> &[Alert] {
    catalog.alerts.get(&release).map_or(&[], |it| &it.alerts)
}

/// A release's alerts that still call for something.
pub fn of<'c>(catalog: &'c Catalog, record: &ReleaseRecord) -> Vec<&'c Alert> {
    let Some(found) = catalog.alerts.get(&record.id).filter(|_| record.is_live()) else {
        return Vec::new();
    };
    let open = found
        .alerts
        .iter()
        .filter(|it| !found.dismissed.contains(it));
    open.filter(|alert| still_holds(catalog, record, alert))
        .collect()
}

/// Every release's, the gravest kind first.
pub fn open(catalog: &Catalog) -> Vec<(&Arc<ReleaseRecord>, &Alert)> {
    let mut open = Vec::new();
    for record in catalog
        .alerts
        .keys()
        .filter_map(|id| catalog.releases.get(id))
    {
        open.extend(of(catalog, record).into_iter().map(|alert| (record, alert)));
    }
    open.sort_by_key(|(_, alert)| alert.kind);
    open
}

/// The watch runs only now and then, and not at all for a source that has been removed.
fn still_holds(catalog: &Catalog, record: &ReleaseRecord, alert: &Alert) -> bool {
    let has_advisories = || catalog.source(SourceKind::Osv).is_some();
    let mut packages = record.resolution().packages.iter();
    let Some(package) = packages.find(|package| package.purl() == alert.package) else {
        return alert.kind == AlertKind::Drift || (alert.path.is_some() && has_advisories());
    };
    let has_index = || {
        catalog
            .sources
            .values()
            .any(|it| it.kind.ecosystem() == Some(package.ecosystem))
    };
    let is_taken_up = || {
        let newer = package.ecosystem.exact(&alert.id);
        let held = catalog
            .releases_of(&record.alias)
            .filter(|it| !it.grants.is_empty());
        let mut packages = held.flat_map(|other| &other.resolution().packages);
        packages.any(|other| other.id == package.id && other.exact == newer)
    };
    match alert.kind {
        AlertKind::Advisory => has_advisories(),
        AlertKind::Drift => true,
        AlertKind::ChangedHash | AlertKind::Withdrawn => has_index(),
        AlertKind::NewerVersion => has_index() && !is_taken_up(),
    }
}

/// Hides an alert for as long as the source goes on saying the same. For drift, that accepts it.
pub fn dismiss(change: &mut Change, id: i64, dismissal: &Dismissal) -> Result<Arc<ReleaseRecord>> {
    let record = view::visible(change, change.actor, id)?;
    if !lifecycle::manages(change.actor, &record) {
        return Err(Error::forbidden(
            "only an admin, or an approver for all of its teams, may dismiss this release's alerts",
        ));
    }
    let is_named = |alert: &&Alert| {
        (alert.kind, &alert.id) == (dismissal.kind, &dismissal.id)
            && dismissal.package.iter().all(|it| *it == alert.package)
    };
    let alert = of(change, &record).into_iter().find(is_named).cloned();
    let has_drifted_again = dismissal.kind == AlertKind::Drift
        && of(change, &record)
            .iter()
            .any(|it| it.kind == AlertKind::Drift);
    let alert = alert.ok_or_else(|| match has_drifted_again {
        true => Error::conflict("it has changed again since then; read the new difference first"),
        false => Error::missing("such alert any more"),
    })?;
    change.set_reason(&dismissal.reason)?;
    let verb = if alert.kind == AlertKind::Drift {
        "accepted the drift of"
    } else {
        "dismissed an alert on"
    };
    let summary = format!("{verb} {}: {alert}", record.label());
    change.log_step(Action::AlertDismissed, summary);
    change.update::<Alerts>(id, |alerts| alerts.dismissed.push(alert))?;
    Ok(record)
}

/// Replaces those of a release's alerts that have just been looked into, and announces the new
/// ones.
pub fn replace(
    change: &mut Change,
    record: &ReleaseRecord,
    was_checked: impl Fn(&Alert) -> bool,
    found: Vec<Alert>,
) {
    let old = recorded(change, record.id).to_vec();
    let mut alerts: Vec<_> = old
        .iter()
        .filter(|alert| !was_checked(alert))
        .cloned()
        .chain(found)
        .collect();
    alerts.sort();
    alerts.dedup();
    if alerts == old {
        return;
    }
    let news: Vec<_> = alerts.iter().filter(|alert| !old.contains(alert)).collect();
    for alert in &news {
        change.log_step(alert.kind.action(), format!("{}: {alert}", record.label()));
    }
    if news.is_empty() {
        change.log_step(
            Action::AlertCleared,
            format!("an alert on {} no longer holds", record.label()),
        );
    }
    let earlier = change
        .alerts
        .get(&record.id)
        .into_iter()
        .flat_map(|it| &it.dismissed);
    let dismissed = earlier.filter(|it| alerts.contains(it)).cloned().collect();
    change.put(Alerts {
        release: record.id,
        alerts,
        dismissed,
    });
}
