//! Keeps up the records that follow from the others.

use std::collections::{BTreeMap, BTreeSet};

use mcpolicy_policy::allowlist::ORG;

use crate::change::Change;
use crate::store::Record;
use crate::store::model::{BlockRecord, Freshness, Listing, Organisation, Server, State, Team};

pub fn is_derived(kind: &str) -> bool {
    [Listing::KIND, Freshness::KIND].contains(&kind)
}

pub fn note(change: &mut Change) {
    let (mut teams, mut listings) = (BTreeSet::new(), BTreeMap::<String, Listing>::new());
    for record in change.affected_releases() {
        let [had, has] = [change.before, change].map(|catalog| {
            let record = catalog
                .releases
                .get(&record.id)
                .filter(|record| !catalog.is_blocked(record.id));
            let grants = record.into_iter().flat_map(|it| {
                it.grants
                    .iter()
                    .map(|(team, grant)| (team, (&grant.terms, it.sunset)))
            });
            grants.collect::<BTreeMap<_, _>>()
        });
        teams.extend(
            had.keys()
                .chain(has.keys())
                .filter(|team| had.get(*team) != has.get(*team))
                .map(|team| (*team).clone()),
        );
        if had != has {
            let lost = had
                .keys()
                .filter(|team| !has.contains_key(*team))
                .map(|team| (record.id, (*team).clone()));
            listings
                .entry(record.alias.clone())
                .or_default()
                .former_grants
                .extend(lost);
        }
        let was_revoked = change
            .before
            .releases
            .get(&record.id)
            .is_some_and(|old| old.state == State::Revoked);
        teams.extend((was_revoked != (record.state == State::Revoked)).then(|| ORG.into()));
    }
    for (old, new) in change.edited::<Server>() {
        teams.extend(new.moved_since(old).cloned());
        if (&old.details, &old.current) != (&new.details, &new.current) {
            let former = Some(old.registry_name()).filter(|name| *name != new.registry_name());
            listings
                .entry(new.alias.clone())
                .or_default()
                .former_names
                .extend(former);
        }
    }
    let edited = change.edited::<Team>();
    teams.extend(
        edited
            .filter(|(old, new)| (old.mode, &old.gallery_url) != (new.mode, &new.gallery_url))
            .map(|(it, _)| it.slug.clone()),
    );
    if change.touches::<BlockRecord>() || change.touches::<Organisation>() {
        teams.insert(ORG.into());
    }
    for (alias, mut listing) in listings {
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
            updated: change.now,
            ..listing
        });
    }
    teams.into_iter().for_each(|team| {
        change.put(Freshness {
            team,
            revision: change.head.revision,
        })
    });
}
