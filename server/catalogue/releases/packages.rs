//! What is known of the packages of a launch.

use mcpolicy_policy::release::Pin;
use mcpolicy_policy::resolve::Resolution;
use mcpolicy_policy::resolve::package::Package;
use serde::Serialize;

use crate::runtime::clock::DAY;
use crate::runtime::clock::Time;
use crate::store::Catalog;
use crate::store::model::{Provenance, ReleaseRecord, firm_pin};

/// A day after the last of a launch's packages was published, so that a dependency which was
/// published with it is in. None if an index has not told one of those times.
pub fn time_to_freeze_at(published: impl IntoIterator<Item = Option<Time>>) -> Option<Time> {
    let last = published
        .into_iter()
        .collect::<Option<Vec<_>>>()?
        .into_iter()
        .max()?;
    // Times are kept to the second, and the publication was a part of one later.
    Some(last.plus(DAY).min(Time::now()).max(last.plus(1)))
}

/// One package of a launch.
#[derive(Serialize, utoipa::ToSchema)]

pub struct CheckedPackage {
    /// With its version.
    pub name: String,
    /// Absent if it is unverified.
    pub provenance: Option<Provenance>,
    /// Why it is unverified.
    pub unverified: Option<String>,
    /// Whether it is younger than the minimum age.
    pub is_young: bool,
}

pub fn pin(launch: &Resolution, packages: &[CheckedPackage]) -> Pin {
    firm_pin(
        launch,
        packages.iter().filter_map(|it| it.provenance.as_ref()),
    )
}

impl CheckedPackage {
    pub fn verified(catalog: &Catalog, package: &Package, provenance: Provenance) -> Self {
        let (name, is_young) = (
            format!("{}@{}", package.id, provenance.version),
            provenance.is_young(&catalog.settings()),
        );
        Self {
            name,
            provenance: Some(provenance),
            unverified: None,
            is_young,
        }
    }

    pub fn unverified(package: &Package, why: String) -> Self {
        Self {
            name: package.to_string(),
            provenance: None,
            unverified: Some(why),
            is_young: false,
        }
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
