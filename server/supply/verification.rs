//! Holds what is requested or approved to what the sources say: that it exists, is old enough, and
//! is no known malware.

use std::sync::Arc;

use mcpolicy_policy::resolve::package::Package;

use super::advisories::Advisories;
use super::lookup::{Lookups, Miss, Purpose};
use crate::catalogue::alerts;
use crate::change::Change;
use crate::error::{Error, Result};
use crate::runtime::outbound::Outbound;
use crate::store::Catalog;
use crate::store::model::{Action, Alert, AlertKind, Provenance, ReleaseRecord};

/// The checks that an approver has chosen to do without.
#[derive(Clone, Copy, Default)]
pub struct Waivers {
    young: bool,
    unverified: bool,
}

impl Waivers {
    pub fn new(accept_young: bool, accept_unverified: bool, reason: &str) -> Result<Self> {
        if accept_unverified && reason.trim().is_empty() {
            return Err(Error::invalid(
                "reason",
                "give a reason for approving without the sources' checks",
            ));
        }
        Ok(Self {
            young: accept_young,
            unverified: accept_unverified,
        })
    }
}

/// What the sources have said.
#[derive(Default)]
pub struct Evidence {
    lookups: Lookups,
    advisories: Advisories,
}

pub fn absent(package: &Package) -> String {
    format!("the index has no `{package}`; check the name and the version")
}

pub fn malware(package: &Package, alert: &Alert) -> String {
    format!("`{package}` is known to be malware: {}", alert.summary)
}

/// Whether this change gives a release to a team that did not have it.
fn gains_a_team(old: Option<&Arc<ReleaseRecord>>, new: &ReleaseRecord) -> bool {
    let is_new = |team| old.is_none_or(|old| !old.grants.contains_key(team));
    new.grants.keys().any(is_new)
}

/// The releases that one more team now holds, and those that nobody holds and that are asked for
/// anew.
pub fn to_verify(change: &Change) -> Vec<Arc<ReleaseRecord>> {
    let advances = |old: Option<&Arc<ReleaseRecord>>, new: &ReleaseRecord| {
        let waited = old.map_or(0, |old| old.waiting().count());
        gains_a_team(old, new) || (new.grants.is_empty() && new.waiting().count() > waited)
    };
    let touched = change.touched::<ReleaseRecord>();
    touched
        .filter_map(|(old, new)| new.filter(|new| advances(old, new)).cloned())
        .collect()
}

impl Evidence {
    pub async fn gather(
        outbound: &Outbound,
        catalog: &Catalog,
        records: &[Arc<ReleaseRecord>],
    ) -> Self {
        let launches = || records.iter().map(|record| record.resolution());
        let packages: Vec<_> = launches().flat_map(|launch| &launch.packages).collect();
        let (lookups, advisories) = tokio::join!(
            Lookups::of(outbound, catalog, launches(), Purpose::Review),
            Advisories::of(outbound, catalog, &packages, Purpose::Review),
        );
        Self {
            lookups,
            advisories,
        }
    }

    /// Records what was said of a release's packages, or refuses the release.
    pub fn verify(
        &self,
        change: &mut Change,
        record: &ReleaseRecord,
        waivers: Waivers,
    ) -> Result<()> {
        let mut subject = Subject {
            change,
            record,
            waivers,
        };
        for package in &record.resolution().packages {
            subject.check_advisories(package, &self.advisories)?;
            if let Some(provenance) = subject.check_index(package, &self.lookups)? {
                subject.check_cutoff(package, &provenance)?;
                subject.check_age(package, &provenance)?;
            }
        }
        Ok(())
    }
}

/// A release that is being requested or approved.
struct Subject<'s, 'c> {
    change: &'s mut Change<'c>,
    record: &'s ReleaseRecord,
    waivers: Waivers,
}

impl Subject<'_, '_> {
    /// A request runs nothing, so only an approval is held to every check.
    fn is_approved(&self) -> bool {
        !self.record.grants.is_empty()
    }

    fn check_advisories(&mut self, package: &Package, advisories: &Advisories) -> Result<()> {
        let found = match advisories.on(package) {
            Ok(found) => found,
            Err(why) if self.is_approved() => return self.do_without(package, why),
            Err(_) => return Ok(()),
        };
        // One that was recorded has led to a block, which an admin has since lifted.
        let is_cleared = |alert| {
            self.change.settings().block_malware
                && alerts::recorded(self.change, self.record.id).contains(alert)
        };
        if let Some(alert) = found.iter().find(|it| it.is_malware() && !is_cleared(it)) {
            return Err(Error::conflict(malware(package, alert)));
        }
        if !found.is_empty() {
            let is_checked = |old: &Alert| {
                old.kind == AlertKind::Advisory
                    && old.package == package.purl()
                    && old.path.is_none()
            };
            alerts::replace(self.change, self.record, is_checked, found.to_vec());
        }
        Ok(())
    }

    /// What is known of the package now, or was when it was asked for.
    fn check_index(&mut self, package: &Package, lookups: &Lookups) -> Result<Option<Provenance>> {
        let known = self.record.provenance_of(package);
        let found = match lookups.get(self.change, self.record.resolution(), package) {
            Ok(found) => found.provenance,
            Err(Miss::NoPackage | Miss::NoVersion) => {
                let field = format!("mcpServers.{}.args", self.record.alias);
                return Err(Error::invalid(field, absent(package)));
            }
            Err(_) if known.is_some() => return Ok(known.cloned()),
            Err(Miss::Failed(why)) => return self.do_without(package, &why).map(|()| None),
            Err(Miss::Unasked(why)) => {
                if self.change.has_index() {
                    self.log_unverified(package, why);
                }
                return Ok(None);
            }
        };
        if known.is_some() && !self.is_approved() {
            return Ok(known.cloned());
        }
        if known.is_some_and(|known| known.hashes != found.hashes) && !self.waivers.young {
            return Err(Error::invalid(
                "accept_young",
                format!(
                    "the files of `{package}` have changed since it was submitted, so it counts as new; to approve it all the same, set `accept_young`"
                ),
            ));
        }
        self.change
            .update::<ReleaseRecord>(self.record.id, |record| {
                record.set_provenance(found.clone())
            })?;
        Ok(Some(found))
    }

    /// A version does not exist as of a time before it was published.
    fn check_cutoff(&self, package: &Package, provenance: &Provenance) -> Result<()> {
        match self
            .record
            .resolution()
            .frozen_at()
            .zip(provenance.published)
        {
            Some((cutoff, published)) if published.0 > cutoff => Err(Error::invalid(
                format!("mcpServers.{}.args", self.record.alias),
                format!(
                    "`{package}` was published on {}, after the time at which the launch is frozen, so it would not start; give a later time",
                    published.date()
                ),
            )),
            _ => Ok(()),
        }
    }

    fn check_age(&mut self, package: &Package, provenance: &Provenance) -> Result<()> {
        let settings = self.change.settings();
        if !self.is_approved() || !provenance.is_young(&settings) {
            return Ok(());
        }
        let days = settings.minimum_age_days;
        if !self.waivers.young {
            let date = provenance.published.unwrap_or_default().date();
            return Err(Error::invalid(
                "accept_young",
                format!(
                    "`{package}` was published on {date}; wait until it is {days} days old or, to approve it all the same, set `accept_young`"
                ),
            ));
        }
        let summary = format!("accepted `{package}` though it is younger than {days} days");
        self.change.log_step(Action::ReleaseYoung, summary);
        Ok(())
    }

    /// A source that is set has failed.
    fn do_without(&mut self, package: &Package, why: &str) -> Result<()> {
        if self.is_approved() && !self.waivers.unverified {
            return Err(Error::invalid(
                "accept_unverified",
                format!(
                    "`{package}` could not be checked, because {why}; try again or, to approve it all the same, set `accept_unverified` and give a `reason`"
                ),
            ));
        }
        self.log_unverified(package, why);
        Ok(())
    }

    fn log_unverified(&mut self, package: &Package, why: &str) {
        let summary = format!("`{package}` is unverified, because {why}");
        self.change.log_step(Action::ReleaseUnverified, summary);
    }
}
