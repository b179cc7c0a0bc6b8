//! What is known of the packages of a launch.

use mcpolicy_policy::resolve::package::Package;
use serde::Serialize;

use crate::store::Catalog;
use crate::store::model::{Provenance, ReleaseRecord};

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
