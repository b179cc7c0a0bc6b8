//! What the catalog allows each team.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mcpolicy_policy::allowlist::block::{Block, Coverage};
use mcpolicy_policy::allowlist::{self, Allowlist, Denials, Mode, ORG, Policy, Revocation, Teams};
use mcpolicy_policy::release::Release;

use super::Catalog;
use super::model::{Grant, ReleaseRecord, State, Team};
use crate::clock::Time;
use crate::error::Result;

impl Catalog {
    fn records(
        &self,
        ids: impl DoubleEndedIterator<Item = i64>,
    ) -> impl DoubleEndedIterator<Item = &Arc<ReleaseRecord>> {
        ids.filter_map(|id| self.releases.get(&id))
    }

    /// A server's releases, oldest first.
    pub fn releases_of(&self, alias: &str) -> impl DoubleEndedIterator<Item = &Arc<ReleaseRecord>> + use<'_> {
        self.records(self.index.by_alias.ids(alias))
    }

    /// The releases that a team has a grant of its own for.
    pub fn granted_to(&self, team: &str) -> impl Iterator<Item = &Arc<ReleaseRecord>> + use<'_> {
        self.records(self.index.by_team.ids(team))
    }

    /// The releases with a request that waits, oldest first.
    pub fn waiting(&self) -> impl Iterator<Item = &Arc<ReleaseRecord>> {
        self.records(self.index.waiting.iter().copied())
    }

    /// The releases with a grant or a sunset that runs out by this time, soonest first.
    pub fn expiring(&self, by: Time) -> impl Iterator<Item = &Arc<ReleaseRecord>> {
        self.records(self.index.by_expiry.range(..=(by, i64::MAX)).map(|(_, id)| *id))
    }

    pub fn covered_by<'c>(&'c self, coverage: &Coverage) -> impl Iterator<Item = &'c Arc<ReleaseRecord>> {
        let candidates = self.records(self.index.by_artifact.ids_under(&coverage.key()).into_iter());
        candidates.filter(|record| coverage.covers(record.resolution()))
    }

    pub fn is_blocked(&self, release: i64) -> bool {
        self.index.blocked.contains(&release)
    }

    pub fn block_on(&self, release: &Release) -> Option<&Block> {
        self.blocks.values().map(|record| &record.block).find(|block| block.coverage.covers(release.resolution()))
    }

    pub fn denials(&self) -> &Arc<Denials> {
        self.index.denials.get_or_init(|| {
            let mut revoked: Vec<_> = self.records(self.index.revoked.iter().copied()).collect();
            revoked.sort_by_key(|record| std::cmp::Reverse(record.entered.revision));
            let revocation = |record: &Arc<ReleaseRecord>| Revocation {
                release: record.release.clone(),
                reason: record.entered.reason.clone(),
            };
            let was_shipped =
                |record: &&Arc<ReleaseRecord>| record.state.is_allowed() || record.state == State::Retired;
            Arc::new(Denials::new(
                self.blocks.values().map(|record| record.block.clone()).collect(),
                revoked.into_iter().map(revocation).collect(),
                self.records(self.index.blocked.iter().copied())
                    .filter(was_shipped)
                    .map(|r| r.release.clone())
                    .collect(),
            ))
        })
    }

    /// The releases of a server that these teams may run, in the order in which they would take over as current.
    pub fn successors(&self, alias: &str, teams: &[&str]) -> Vec<&Arc<ReleaseRecord>> {
        let holds = |record: &ReleaseRecord| grants(record, teams).next().is_some();
        let mut allowed: Vec<_> = self.releases_of(alias).filter(|r| holds(r) && !self.is_blocked(r.id)).collect();
        allowed.sort_by_key(|record| precedence(record, teams));
        allowed
    }

    /// The current release of the first of these teams that has its own, or else that of `org`.
    pub fn current(&self, alias: &str, teams: &[&str]) -> Option<i64> {
        let current = &self.servers.get(alias)?.current;
        teams.iter().chain(&[ORG]).find_map(|team| current.get(*team).copied())
    }

    /// The policy of a team, or of several joined by `+`.
    pub fn allowlist(&self, name: &Teams, service_url: &str, now: Time) -> Result<Allowlist> {
        let slugs: Vec<_> = name.slugs().collect();
        let teams = slugs.iter().map(|slug| self.get::<Team>(*slug)).collect::<Result<Vec<_>>>()?;
        let held = slugs.iter().chain(&[ORG]).flat_map(|slug| self.granted_to(slug));
        let held: BTreeMap<_, _> = held.filter(|record| !self.is_blocked(record.id)).map(|r| (r.id, r)).collect();
        let mut held: Vec<_> = held.into_values().collect();
        held.sort_by_cached_key(|record| {
            (self.current(&record.alias, &slugs) != Some(record.id), precedence(record, &slugs))
        });
        let exemptions = self.index.exemptions.get_or_init(|| {
            let exemptions = self.exemptions.values().map(|exemption| allowlist::Exemption {
                repository: exemption.repository.clone(),
                fingerprint: exemption.fingerprint.clone(),
                until: exemption.until.0,
            });
            Arc::new(exemptions.collect())
        });
        let policy = Policy {
            team: name.clone(),
            revision: self.head.revision,
            // One machine holds one policy, so it is enforced as soon as one of the teams is.
            mode: if teams.iter().all(|team| team.mode == Mode::Monitor) { Mode::Monitor } else { Mode::Enforce },
            grants: held.into_iter().filter_map(|record| union(record, &slugs, now)).collect(),
            denials: self.denials().clone(),
            exemptions: exemptions.clone(),
            settings: self.settings(),
            service_url: service_url.into(),
            gallery_url: teams.iter().chain(self.teams.get(ORG)).find_map(|team| team.gallery_url.clone()),
        };
        Ok(Allowlist::new(policy, now.0))
    }
}

fn grants<'r>(record: &'r ReleaseRecord, teams: &[&str]) -> impl Iterator<Item = &'r Arc<Grant>> {
    teams.iter().chain(&[ORG]).filter_map(|team| record.grants.get(*team))
}

/// Sorts the last approved release that is not deprecated first.
fn precedence(record: &ReleaseRecord, teams: &[&str]) -> (bool, std::cmp::Reverse<(Option<i64>, i64)>) {
    let approved = grants(record, teams).map(|grant| grant.approved.revision).max();
    (record.state == State::Deprecated, std::cmp::Reverse((approved, record.id)))
}

/// The widest terms on which any of the teams holds a release.
fn union(record: &ReleaseRecord, teams: &[&str], now: Time) -> Option<allowlist::Grant> {
    let terms = grants(record, teams).map(|grant| &grant.terms);
    let mut terms: Vec<_> = terms.filter(|terms| terms.expires.is_none_or(|time| now < time)).collect();
    let optional = terms.iter().all(|terms| terms.optional);
    let end = |terms: &&super::model::Terms| terms.expires.unwrap_or(Time(i64::MAX));
    if terms.iter().any(|terms| terms.repositories.is_empty()) {
        terms.retain(|terms| terms.repositories.is_empty());
    }
    // A snapshot has one date for a release. Where grants name different repositories it must be the earliest, or one
    // grant's repositories would outlive it offline.
    let is_uniform = terms.windows(2).all(|pair| pair[0].repositories == pair[1].repositories);
    let last = if is_uniform { terms.iter().copied().max_by_key(end) } else { terms.iter().copied().min_by_key(end) }?;
    let repositories: BTreeSet<_> = terms.iter().flat_map(|terms| &terms.repositories).cloned().collect();
    Some(allowlist::Grant {
        release: record.release.clone(),
        optional,
        until: last.expires.into_iter().chain(record.sunset).min().map(|time| time.0),
        sunset: record.sunset.map(|time| time.0),
        repositories: repositories.into_iter().collect(),
    })
}
