//! Holds what is requested or approved to what the indexes say: that it exists, and that it is old enough.

use std::sync::Arc;

use mcpolicy_policy::resolve::package::Package;
use serde::Serialize;

use crate::app::App;
use crate::auth::Actor;
use crate::clock::{DAY, Time};
use crate::error::{Error, Result};
use crate::sources::lookup::{Found, Lookups, Miss, Purpose};
use crate::store::model::{Provenance, ReleaseRecord};
use crate::store::{Catalog, Change, Committed};
use crate::watch;

/// One package of a launch.
#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = CheckedPackage)]
pub struct Checked {
    /// With its version.
    pub name: String,
    /// Absent if it is unverified.
    pub provenance: Option<Provenance>,
    /// Why it is unverified.
    pub unverified: Option<String>,
    /// Whether it is younger than the minimum age.
    pub is_young: bool,
}

impl Checked {
    /// None for a package that does not exist.
    pub fn of(catalog: &Catalog, package: &Package, found: Result<Found, Miss>) -> Option<Self> {
        match found {
            Ok(found) => Some(Self::verified(catalog, package, found.provenance)),
            Err(Miss::Unverified(why)) => Some(Self::unverified(package, why)),
            Err(Miss::Absent) => None,
        }
    }

    fn verified(catalog: &Catalog, package: &Package, provenance: Provenance) -> Self {
        let (name, is_young) = (format!("{}@{}", package.id, provenance.version), provenance.is_young(catalog));
        Self { name, provenance: Some(provenance), unverified: None, is_young }
    }

    fn unverified(package: &Package, why: String) -> Self {
        Self { name: package.to_string(), provenance: None, unverified: Some(why), is_young: false }
    }

    /// As it was recorded.
    pub fn all(catalog: &Catalog, record: &ReleaseRecord) -> Vec<Self> {
        let checked = |package| match record.provenance_of(package) {
            Some(provenance) => Self::verified(catalog, package, provenance.clone()),
            None => Self::unverified(package, "no index has confirmed it".into()),
        };
        record.resolution().packages.iter().map(checked).collect()
    }
}

impl Provenance {
    fn is_young(&self, catalog: &Catalog) -> bool {
        let days = i64::from(catalog.settings().minimum_age_days);
        days > 0 && self.published.is_some_and(|time| Time::now() < time.plus(days * DAY))
    }
}

impl ReleaseRecord {
    pub fn provenance_of(&self, package: &Package) -> Option<&Provenance> {
        let is_its_version = |it: &&Provenance| package.ecosystem.exact(&it.version) == package.exact;
        self.provenance.iter().filter(|it| it.package == package.purl()).find(is_its_version)
    }
}

pub fn absent(package: &Package) -> String {
    format!("the index has no `{package}`; check the name and the version")
}

/// The releases that nobody held before this change, and that are now held or asked for anew.
fn advancing(change: &Change) -> Vec<Arc<ReleaseRecord>> {
    let touched = change.touched::<ReleaseRecord>().filter(|(old, _)| old.is_none_or(|old| old.grants.is_empty()));
    let advances = |old: Option<&Arc<ReleaseRecord>>, new: &ReleaseRecord| {
        !new.grants.is_empty() || new.waiting().count() > old.map_or(0, |old| old.waiting().count())
    };
    touched.filter_map(|(old, new)| new.filter(|new| advances(old, new)).cloned()).collect()
}

/// Commits a use case that may request or approve releases. It is tried out first, so that the indexes are asked only
/// about what the actor may submit, and never while the database is locked.
pub async fn commit<T>(
    app: &App,
    actor: &Actor,
    accept_young: bool,
    use_case: impl Fn(&mut Change) -> Result<T>,
) -> Result<Committed<T>> {
    let mut lookups = Lookups::default();
    if app.store.last_known().has_index() {
        app.store.refresh().await?;
        let served = app.store.last_known();
        let mut trial = Change::new(&served, actor);
        use_case(&mut trial)?;
        lookups =
            Lookups::of(app, &served, advancing(&trial).iter().map(|record| record.resolution()), Purpose::Review)
                .await;
    }
    let checked = |change: &mut Change| {
        let value = use_case(change)?;
        advancing(change).iter().try_for_each(|record| hold(change, record, &lookups, accept_young)).map(|()| value)
    };
    let committed = app.store.change(actor, checked).await?;
    watch::hasten_advisories(app).await;
    Ok(committed)
}

fn hold(change: &mut Change, record: &ReleaseRecord, lookups: &Lookups, accept_young: bool) -> Result<()> {
    for package in &record.resolution().packages {
        let provenance = match (lookups.get(change, record.resolution(), package), record.provenance_of(package)) {
            (Err(Miss::Absent), _) => {
                return Err(Error::invalid(format!("mcpServers.{}.args", record.alias), absent(package)));
            }
            (Ok(found), Some(known))
                if known.hashes != found.provenance.hashes && !record.grants.is_empty() && !accept_young =>
            {
                let advice = "so it counts as new; to approve it all the same, set `accept_young`";
                return Err(Error::invalid(
                    "accept_young",
                    format!("the files of `{package}` have changed since it was submitted, {advice}"),
                ));
            }
            (Ok(Found { provenance, .. }), known) if known.is_none() || !record.grants.is_empty() => {
                change.update::<ReleaseRecord>(record.id, |record| record.note(provenance.clone()))?;
                provenance
            }
            (_, Some(known)) => known.clone(),
            (Err(Miss::Unverified(why)), None) if change.has_index() => {
                change.did("release.unverified", format!("`{package}` is unverified, because {why}"));
                continue;
            }
            _ => continue,
        };
        if !record.grants.is_empty() && provenance.is_young(change) {
            let (date, days) = (provenance.published.unwrap_or_default().date(), change.settings().minimum_age_days);
            if !accept_young {
                let advice =
                    format!("wait until it is {days} days old or, to approve it all the same, set `accept_young`");
                return Err(Error::invalid("accept_young", format!("`{package}` was published on {date}; {advice}")));
            }
            change.did("release.young", format!("accepted `{package}` though it is younger than {days} days"));
        }
    }
    Ok(())
}

impl ReleaseRecord {
    pub fn note(&mut self, provenance: Provenance) {
        self.provenance.retain(|it| (&it.package, &it.version) != (&provenance.package, &provenance.version));
        self.provenance.push(provenance);
    }
}
