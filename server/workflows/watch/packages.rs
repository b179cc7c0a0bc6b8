//! Newer versions, changed hashes and withdrawals of approved packages.

use mcpolicy_policy::resolve::package::Package;
use mcpolicy_policy::resolve::versions::is_newer;

use super::{ACTOR, held};
use crate::app::App;
use crate::catalogue::alerts::replace;
use crate::change::Change;
use crate::error::Result;
use crate::store::Catalog;
use crate::store::model::{Action, Alert, AlertKind, ReleaseRecord};
use crate::supply::lookup::{Found, Lookups, Miss, Purpose};

/// Gives the reason if it could not be done for every package that has an index.
pub async fn watch(app: &App) -> Result<Option<String>> {
    let served = app.replica.last_known();
    let mut lookups = Lookups::of(
        &app.outbound,
        &served,
        held(&served).map(|record| record.resolution()),
        Purpose::Watch,
    )
    .await;
    let packages = held(&served).flat_map(|record| &record.resolution().packages);
    lookups.doubt_empty_indexes(&served, packages);
    app.replica
        .change_at_once(&ACTOR, |change| {
            held(&served).try_for_each(|record| note(change, record.id, &lookups))
        })
        .await?;
    Ok(lookups.failure())
}

fn note(change: &mut Change, id: i64, lookups: &Lookups) -> Result<()> {
    let record = change.get::<ReleaseRecord>(id)?;
    for package in &record.resolution().packages {
        let alert = |kind, id: &str, summary| Alert {
            kind,
            package: package.purl(),
            id: id.into(),
            summary,
            path: None,
        };
        let mut alerts = Vec::new();
        match lookups.get(change, record.resolution(), package) {
            // What was known stays until the index answers again.
            Err(Miss::Unasked(_) | Miss::Failed(_)) => continue,
            Err(Miss::NoPackage | Miss::NoVersion) => alerts.push(alert(
                AlertKind::Withdrawn,
                "",
                format!("the index no longer has `{package}`"),
            )),
            Ok(Found { provenance, newest }) => {
                let withdrawn = provenance.withdrawn.as_ref();
                alerts.extend(
                    withdrawn.map(|why| {
                        alert(AlertKind::Withdrawn, "", format!("`{package}` is {why}"))
                    }),
                );
                let newer = newest.filter(|version| {
                    is_newer(version, package) && !is_held(change, &record, package, version)
                });
                alerts.extend(newer.map(|it| {
                    alert(
                        AlertKind::NewerVersion,
                        &it,
                        format!("`{}` {it} is out", package.id),
                    )
                }));
                match record.provenance_of(package) {
                    Some(known) if known.hashes == provenance.hashes => {}
                    Some(_) => {
                        let summary = format!(
                            "the files of `{package}` are no longer those that were approved"
                        );
                        alerts.push(alert(AlertKind::ChangedHash, "", summary));
                    }
                    None => {
                        change.log_step(
                            Action::ReleaseVerified,
                            format!("recorded the hashes of `{package}`"),
                        );
                        change.update::<ReleaseRecord>(id, |record| {
                            record.set_provenance(provenance)
                        })?;
                    }
                }
            }
        }
        replace(
            change,
            &record,
            |old| old.kind != AlertKind::Advisory && old.package == package.purl(),
            alerts,
        );
    }
    Ok(())
}

/// Whether the server already has an approved release of this version.
fn is_held(catalog: &Catalog, record: &ReleaseRecord, package: &Package, version: &str) -> bool {
    let exact = package.ecosystem.exact(version);
    let others = catalog
        .releases_of(&record.alias)
        .filter(|other| !other.grants.is_empty());
    others
        .flat_map(|other| &other.resolution().packages)
        .any(|other| other.id == package.id && other.exact == exact)
}
