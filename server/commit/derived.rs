//! Keeps up the records that follow from the others.

use crate::runtime::clock::Time;
use crate::store::Catalog;
use crate::store::model::Terms;
use crate::store::model::{Footprint, ReleaseRecord};
use mcpolicy_policy::allowlist::{Formerly, Mode};
use std::collections::{BTreeMap, BTreeSet};

use mcpolicy_policy::allowlist::ORG;

use crate::change::Change;
use crate::store::Record;
use crate::store::model::{BlockRecord, Freshness, Listing, Organisation, Server, State, Team};

pub fn is_derived(kind: &str) -> bool {
    [Listing::KIND, Freshness::KIND, Footprint::KIND].contains(&kind)
}

pub fn note(change: &mut Change) {
    let mut moved = Moved::default();
    moved.by_releases(change);
    moved.by_servers(change);
    moved.by_teams_and_settings(change);
    moved.store(change);
    note_footprints(change);
}

/// Remembers what managed settings lose by this change.
fn note_footprints(change: &mut Change) {
    let before = change.before;
    let mut lost = BTreeMap::<String, Formerly>::new();
    for (old, new) in change.edited::<Team>() {
        // Every team starts out enforced, but nobody ships a policy that allows nothing.
        let was_in_use = before
            .granted_to(&old.slug)
            .chain(before.granted_to(ORG))
            .next()
            .is_some();
        let formerly = lost.entry(old.slug.clone()).or_default();
        formerly.was_enforced =
            was_in_use && (old.mode, new.mode) == (Mode::Enforce, Mode::Monitor);
        formerly.had_gallery = old.gallery_url.is_some() && new.gallery_url.is_none();
    }
    let everyones = lost.entry(ORG.into()).or_default();
    let mut releases = change.edited::<ReleaseRecord>();
    everyones.had_denials = change.removed::<BlockRecord>().next().is_some()
        || releases.any(|(old, _)| old.state == State::Revoked);
    drop(releases);
    if change.touches::<Organisation>() {
        everyones.add_settings(&before.settings());
    }
    for (team, mut formerly) in lost {
        if formerly != Formerly::default() {
            change
                .footprints
                .get(&team)
                .inspect(|old| formerly.add(&old.formerly));
            change.put(Footprint { team, formerly });
        }
    }
}

/// The teams whose policy, and the servers whose listing, a change has altered.
#[derive(Default)]
struct Moved {
    teams: BTreeSet<String>,
    listings: BTreeMap<String, Listing>,
}

impl Moved {
    fn by_releases(&mut self, change: &Change) {
        for record in change.affected_releases() {
            let [had, has] = [change.before, change].map(|it| grants_in_force(it, record.id));
            let teams = had.keys().chain(has.keys()).copied();
            let differs = |team: &&String| had.get(team) != has.get(team);
            self.teams.extend(teams.filter(differs).cloned());
            if had != has {
                let lost = had.keys().filter(|team| !has.contains_key(*team));
                let listing = self.listings.entry(record.alias.clone()).or_default();
                listing
                    .former_grants
                    .extend(lost.map(|team| (record.id, (*team).clone())));
            }
            let old = change.before.releases.get(&record.id);
            if old.is_some_and(|old| old.other_tools != record.other_tools) {
                self.teams.extend(has.keys().copied().cloned());
            }
            let was_revoked = old.is_some_and(|old| old.state == State::Revoked);
            if was_revoked != (record.state == State::Revoked) {
                self.teams.insert(ORG.into());
            }
        }
    }

    fn by_servers(&mut self, change: &Change) {
        for (old, new) in change.edited::<Server>() {
            self.teams.extend(new.moved_since(old).cloned());
            if (&old.details, &old.current) != (&new.details, &new.current) {
                let former = Some(old.registry_name()).filter(|name| *name != new.registry_name());
                let listing = self.listings.entry(new.alias.clone()).or_default();
                listing.former_names.extend(former);
            }
        }
    }

    fn by_teams_and_settings(&mut self, change: &Change) {
        for (old, new) in change.edited::<Team>() {
            if (old.mode, &old.gallery_url) != (new.mode, &new.gallery_url) {
                self.teams.insert(new.slug.clone());
            }
        }
        let are_indexes_new = change.policy_settings().trusted_indexes
            != change.before.policy_settings().trusted_indexes;
        if change.touches::<BlockRecord>() || change.touches::<Organisation>() || are_indexes_new {
            self.teams.insert(ORG.into());
        }
    }

    fn store(self, change: &mut Change) {
        let (updated, revision) = (change.now, change.head.revision);
        for (alias, mut listing) in self.listings {
            if let Some(old) = change.listings.get(&alias) {
                listing
                    .former_names
                    .extend(old.former_names.iter().cloned());
                listing
                    .former_grants
                    .extend(old.former_grants.iter().cloned());
            }
            change.put(Listing {
                alias,
                updated,
                ..listing
            });
        }
        for team in self.teams {
            change.put(Freshness { team, revision });
        }
    }
}

/// Each team's terms for a release, with its sunset.
fn grants_in_force(catalog: &Catalog, release: i64) -> BTreeMap<&String, (&Terms, Option<Time>)> {
    let Some(record) = catalog
        .releases
        .get(&release)
        .filter(|_| !catalog.is_blocked(release))
    else {
        return BTreeMap::new();
    };
    let grants = record.grants.iter();
    grants
        .map(|(team, grant)| (team, (&grant.terms, record.sunset)))
        .collect()
}
