//! How a reported entry stands under today's policy. A report has no values, so this goes by
//! digests and names.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use mcpolicy_policy::allowlist::block::Coverage;
use mcpolicy_policy::allowlist::names_repository;
use mcpolicy_policy::inventory::{Kind, Sighting, core_digest, words_digest};
use mcpolicy_policy::resolve::package::Package;
use serde::Serialize;

use super::Reporter;
use crate::store::Catalog;
use crate::store::model::{GrantRecord, ReleaseRecord};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Allowed,
    Exempt,
    /// Under `enforce`, CI fails it or the device's clients block it.
    Failing,
}

impl Standing {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Exempt => "exempt",
            Self::Failing => "failing",
        }
    }
}

/// One revision's policy, ready to be compared with reports.
pub struct Standings {
    catalog: Catalog,
    /// Built on first use: most revisions are never compared.
    digests: OnceLock<DigestIndex>,
}

impl std::ops::Deref for Standings {
    type Target = Catalog;

    fn deref(&self) -> &Catalog {
        &self.catalog
    }
}

/// Releases and exemptions, by the digests that reports have.
struct DigestIndex {
    releases: HashMap<String, Vec<Arc<ReleaseRecord>>>,
    /// The repositories in which each entry is exempt.
    exemptions: HashMap<String, Vec<String>>,
    revoked: HashSet<String>,
}

impl DigestIndex {
    fn new(catalog: &Catalog) -> Self {
        let revoked = catalog
            .denials()
            .revoked
            .iter()
            .map(|it| core_digest(&it.release))
            .collect();
        let mut index = Self {
            releases: HashMap::new(),
            exemptions: HashMap::new(),
            revoked,
        };
        for record in catalog
            .releases
            .values()
            .filter(|it| !it.grants.is_empty() && !catalog.is_blocked(it.id))
        {
            for digest in record.spellings().iter().map(words_digest) {
                index
                    .releases
                    .entry(digest)
                    .or_default()
                    .push(record.clone());
            }
        }
        for it in catalog.exemptions.values() {
            index
                .exemptions
                .entry(it.fingerprint.clone())
                .or_default()
                .push(it.repository.clone());
        }
        index
            .exemptions
            .values_mut()
            .for_each(|repositories| repositories.sort());
        index
    }

    fn exempts(&self, repository: &str, fingerprint: &str) -> bool {
        let names = [
            Some(repository),
            repository.split_once('/').map(|(_, path)| path),
        ];
        let is_stored = |name: &str| {
            self.exemptions
                .get(fingerprint)
                .is_some_and(|all| all.binary_search_by(|it| it.as_str().cmp(name)).is_ok())
        };
        names
            .into_iter()
            .flatten()
            .any(|name| is_stored(name) && names_repository(name, repository))
    }
}

/// The grants by which a reporter's teams hold a release.
pub fn grants<'r>(
    record: &'r ReleaseRecord,
    reporter: &Reporter,
) -> impl Iterator<Item = &'r Arc<GrantRecord>> {
    reporter
        .team
        .with_org()
        .filter_map(|team| record.grants.get(team))
}

pub fn covers(coverage: &Coverage, sighting: &Sighting) -> bool {
    // Most differ in their first letters, and need no parsing.
    let could_be = |text: &&String| {
        coverage.target().package.as_ref().is_some_and(|purl| {
            text.get(..purl.len())
                .is_some_and(|it| it.eq_ignore_ascii_case(purl))
        })
    };
    let mut packages = sighting
        .packages
        .iter()
        .filter(could_be)
        .filter_map(|text| Package::from_purl(text).ok());
    packages.any(|package| coverage.covers_package(&package))
        || sighting.hosts.iter().any(|host| coverage.covers_host(host))
}

impl Standings {
    pub fn new(catalog: Catalog) -> Self {
        Self {
            catalog,
            digests: OnceLock::new(),
        }
    }

    fn digests(&self) -> &DigestIndex {
        self.digests.get_or_init(|| DigestIndex::new(self))
    }

    fn is_shadowed(&self, sighting: &Sighting) -> bool {
        sighting.is_shadowed
            || !sighting
                .indexes
                .iter()
                .all(|url| self.policy_settings().trusts(url))
    }

    /// Whether an entry is blocked or revoked.
    pub fn is_denied(&self, sighting: &Sighting) -> bool {
        sighting
            .digests
            .as_ref()
            .is_some_and(|digests| self.digests().revoked.contains(&digests.core))
            || self
                .denials()
                .blocks
                .iter()
                .any(|block| covers(&block.coverage, sighting))
    }

    /// The fingerprint by which an entry could be exempted; none if no exemption would make it
    /// pass.
    pub fn exemptable<'s>(&self, sighting: &'s Sighting) -> Option<&'s String> {
        sighting
            .digests
            .as_ref()?
            .entry
            .as_ref()
            .filter(|_| !self.is_denied(sighting) && !self.is_shadowed(sighting))
    }

    /// The allowed releases that an entry is.
    pub fn releases_for<'s>(
        &'s self,
        reporter: &'s Reporter,
        sighting: &'s Sighting,
    ) -> impl Iterator<Item = &'s Arc<ReleaseRecord>> {
        let releases = &self.digests().releases;
        let is_here = |grant: &Arc<GrantRecord>| {
            let named = &grant.terms.repositories;
            reporter.kind == Kind::Device
                || named.is_empty()
                || named
                    .iter()
                    .any(|name| names_repository(name, &reporter.name))
        };
        let same = sighting
            .digests
            .iter()
            .filter_map(|digests| releases.get(&digests.words))
            .flatten();
        same.filter(move |record| grants(record, reporter).any(is_here))
    }

    pub fn standing(&self, reporter: &Reporter, sighting: &Sighting) -> Standing {
        let mut releases = self.releases_for(reporter, sighting);
        if reporter.kind == Kind::Device {
            return if releases.next().is_some() {
                Standing::Allowed
            } else {
                Standing::Failing
            };
        }
        let must_change = sighting.rules.iter().any(|rule| rule.outlasts_approval());
        let declares_all = |record: &Arc<ReleaseRecord>| {
            sighting.variables.iter().all(|name| {
                record
                    .spec
                    .launch
                    .values()
                    .keys()
                    .any(|own| own.eq_ignore_ascii_case(name))
            })
        };
        if releases.any(declares_all) && !self.is_shadowed(sighting) && !must_change {
            return Standing::Allowed;
        }
        let mut fingerprint = sighting.digests.iter().flat_map(|digests| &digests.entry);
        let is_exempt = fingerprint.any(|it| self.digests().exempts(&reporter.name, it));
        if is_exempt && self.exemptable(sighting).is_some() {
            Standing::Exempt
        } else {
            Standing::Failing
        }
    }
}
