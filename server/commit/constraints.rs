//! What no two records may share, and what a record may refer to. They are checked on the result
//! of every change, so they hold for a confirmed proposal as for a use case.
//!
//! Only what a change introduces is refused. A fault that was stored earlier never stands in the
//! way of taking something away.

use std::collections::hash_map::{Entry, HashMap};
use std::collections::{BTreeSet, HashSet};
use std::hash::Hash;

use mcpolicy_policy::resolve::Taint;

use crate::catalogue::releases::{require_not_revoked, require_own_cache};
use crate::change::{Change, EVERY_TEAM};
use crate::error::{Error, Result};
use crate::store::Record;
use crate::store::model::*;

pub fn check(change: &Change) -> Result<()> {
    require_unique_records(change)?;
    require_unique_releases(change)?;
    // One that is only recorded as revoked is never refused.
    change
        .created::<ReleaseRecord>()
        .filter(|it| it.is_live())
        .try_for_each(|it| require_own_cache(change, it))?;
    require_existing_teams(change)?;
    require_existing_owners(change)?;
    require_revocations_hold(change)?;
    require_trusted_indexes(change)
}

fn require_unique_records(change: &Change) -> Result<()> {
    let refuse = |why: String| Err(Error::conflict(why));
    if let Some(other) = rival(change, |it: &Person| Some(it.email.clone())) {
        return refuse(format!("`{}` is already here", other.email));
    }
    if let Some(other) = rival(change, |it: &Person| it.identity.clone()) {
        return refuse(format!("`{}` already has this single sign-on", other.email));
    }
    let registry_name =
        |it: &Server| Some(it.details.registry_name.clone()).filter(|name| !name.is_empty());
    if let Some(other) = rival(change, registry_name) {
        return refuse(format!("`{}` already has this registry name", other.alias));
    }
    if let Some(other) = rival(change, |it: &Source| {
        Some((it.kind.as_str(), it.images.clone()))
    }) {
        return refuse(format!(
            "`{}` is already the {}",
            other.url,
            other.kind.title()
        ));
    }
    if let Some(other) = rival(change, |it: &BlockRecord| {
        Some(it.block.coverage.target().clone())
    }) {
        return refuse(format!("`{}` is already blocked", other.block.coverage));
    }
    let entry = |it: &Exemption| Some((it.repository.clone(), it.fingerprint.clone()));
    if let Some(other) = rival(change, entry) {
        return refuse(format!(
            "`{}` is already exempt in `{}`",
            other.launch, other.repository
        ));
    }
    Ok(())
}

/// A record that has a value which the change gives to another.
fn rival<'c, R: Record, V: Eq + Hash>(
    change: &'c Change,
    value_of: impl Fn(&R) -> Option<V>,
) -> Option<&'c R> {
    let mut takers = HashMap::new();
    for (before, after) in change.touched::<R>() {
        let Some(after) = after else { continue };
        let had = before.and_then(|before| value_of(before));
        let Some(value) = value_of(after).filter(|value| Some(value) != had.as_ref()) else {
            continue;
        };
        match takers.entry(value) {
            Entry::Occupied(_) => return Some(after),
            Entry::Vacant(free) => free.insert(after.key()),
        };
    }
    if takers.is_empty() {
        return None;
    }
    let is_rival = |record: &&R| {
        let taker = value_of(record).and_then(|value| takers.get(&value));
        taker.is_some_and(|taker| *taker != record.key())
    };
    R::table(change)
        .values()
        .map(|record| &**record)
        .find(is_rival)
}

/// Goes through the index by alias, since there can be far more releases than other records.
fn require_unique_releases(change: &Change) -> Result<()> {
    for new in change.created::<ReleaseRecord>() {
        let mut others = change
            .releases_of(&new.alias)
            .filter(|other| other.id != new.id);
        if let Some(twin) = others.find(|other| other.spec.is_same_release(&new.spec)) {
            return Err(Error::conflict(format!(
                "this launch is already release {}",
                twin.id
            )));
        }
    }
    Ok(())
}

fn require_existing_teams(change: &Change) -> Result<()> {
    require_teams_of(change, |it: &Person| {
        it.teams.iter().chain(&it.approves).collect()
    })?;
    require_teams_of(change, |it: &Token| {
        it.teams.iter().filter(|team| *team != EVERY_TEAM).collect()
    })?;
    require_teams_of(change, |it: &Link| [&it.team].into())?;
    require_teams_of(change, |it: &TrustRule| [&it.team].into())?;
    require_teams_of(change, |it: &SingleSignOn| {
        it.groups.iter().flat_map(|rule| &rule.teams).collect()
    })?;
    require_teams_of(change, |it: &Server| it.current.keys().collect())?;
    require_teams_of(change, ReleaseRecord::teams)
}

/// No record of this kind begins to name a missing team, or still names a deleted one.
fn require_teams_of<R: Record>(
    change: &Change,
    teams_of: impl Fn(&R) -> BTreeSet<&String>,
) -> Result<()> {
    for (before, after) in change.touched::<R>() {
        let [had, has] =
            [before, after].map(|record| record.map(|record| teams_of(record)).unwrap_or_default());
        if let Some(team) = has
            .difference(&had)
            .find(|team| !change.teams.contains_key(**team))
        {
            return Err(Error::conflict(format!(
                "there is no team `{team}` any more"
            )));
        }
    }
    let deleted: HashSet<_> = change.removed::<Team>().map(|team| &team.slug).collect();
    if deleted.is_empty() {
        return Ok(());
    }
    for (key, record) in R::table(change) {
        if let Some(team) = teams_of(record)
            .into_iter()
            .find(|team| deleted.contains(team))
        {
            return Err(Error::conflict(format!(
                "the team `{team}` is still in use, by the {} `{key}`",
                R::KIND
            )));
        }
    }
    Ok(())
}

fn require_existing_owners(change: &Change) -> Result<()> {
    let mut owners = change.created::<Token>().filter_map(|token| token.owner);
    owners.try_for_each(|owner| change.get::<Person>(owner).map(drop))
}

fn require_revocations_hold(change: &Change) -> Result<()> {
    gaining_teams(change).try_for_each(|record| require_not_revoked(change, record))
}

/// Otherwise a config that we hand out would fail our own scanner.
fn require_trusted_indexes(change: &Change) -> Result<()> {
    let settings = change.policy_settings();
    let require_trust = |record: &ReleaseRecord| {
        for taint in &record.resolution().taints {
            if let Taint::Index { url, .. } = taint
                && !record.grants.is_empty()
                && !settings.trusts(url)
            {
                let label = record.label();
                return Err(Error::conflict(format!(
                    "{label} fetches from `{url}`; retire or revoke it first"
                )));
            }
        }
        Ok(())
    };
    if settings.trusted_indexes == change.before.policy_settings().trusted_indexes {
        gaining_teams(change).try_for_each(require_trust)
    } else {
        change
            .releases
            .values()
            .try_for_each(|record| require_trust(record))
    }
}

/// The releases that a team begins to hold or to wait for.
fn gaining_teams<'c>(change: &'c Change) -> impl Iterator<Item = &'c ReleaseRecord> {
    change
        .touched::<ReleaseRecord>()
        .filter_map(|(before, after)| {
            let after = after?;
            let gains = after.is_live()
                && before.is_none_or(|before| {
                    let is_granted_anew = |team: &String| !before.grants.contains_key(team);
                    after.grants.keys().any(is_granted_anew)
                        || !after.teams().is_subset(&before.teams())
                });
            gains.then_some(&**after)
        })
}
