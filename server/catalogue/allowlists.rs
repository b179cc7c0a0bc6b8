//! What the catalog allows each team.

use crate::store::model::Terms;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mcpolicy_policy::allowlist::{self, Allowlist, Mode, ORG, Policy, Teams};

use crate::error::Result;
use crate::runtime::clock::Time;
use crate::store::Catalog;
use crate::store::model::{GrantRecord, ReleaseRecord, State, Team};

/// The policy of a team, or of several joined by `+`.
pub fn of(catalog: &Catalog, name: &Teams, service_url: &str, now: Time) -> Result<Allowlist> {
    Ok(Allowlist::new(
        policy(catalog, name, service_url, now)?,
        now.0,
    ))
}

pub fn policy(catalog: &Catalog, name: &Teams, service_url: &str, now: Time) -> Result<Policy> {
    let slugs: Vec<_> = name.slugs().collect();
    let teams = slugs
        .iter()
        .map(|slug| catalog.get::<Team>(*slug))
        .collect::<Result<Vec<_>>>()?;
    let held = slugs
        .iter()
        .chain(&[ORG])
        .flat_map(|slug| catalog.granted_to(slug));
    let held: BTreeMap<_, _> = held
        .filter(|record| !catalog.is_blocked(record.id))
        .map(|r| (r.id, r))
        .collect();
    let mut held: Vec<_> = held.into_values().collect();
    held.sort_by_cached_key(|record| {
        (
            catalog.current(&record.alias, &slugs) != Some(record.id),
            precedence(record, &slugs),
        )
    });

    Ok(Policy {
        team: name.clone(),
        revision: catalog.head.revision,
        // One machine holds one policy, so it is enforced as soon as one of the teams is.
        mode: if teams.iter().all(|team| team.mode == Mode::Monitor) {
            Mode::Monitor
        } else {
            Mode::Enforce
        },
        grants: held
            .into_iter()
            .filter_map(|record| union(record, &slugs, now))
            .collect(),
        denials: catalog.denials().clone(),
        exemptions: catalog.policy_exemptions().clone(),
        settings: catalog.policy_settings(),
        service_url: service_url.into(),
        formerly: catalog.formerly(name),
        gallery_url: teams
            .iter()
            .chain(catalog.teams.get(ORG))
            .find_map(|team| team.gallery_url.clone()),
    })
}

/// The releases of a server that these teams may run, in the order in which they would take over as
/// current.
pub fn successors<'c>(
    catalog: &'c Catalog,
    alias: &str,
    teams: &[&str],
) -> Vec<&'c Arc<ReleaseRecord>> {
    let holds = |record: &ReleaseRecord| grants(record, teams).next().is_some();
    let mut allowed: Vec<_> = catalog
        .releases_of(alias)
        .filter(|r| holds(r) && !catalog.is_blocked(r.id))
        .collect();
    allowed.sort_by_key(|record| precedence(record, teams));
    allowed
}

fn grants<'r>(
    record: &'r ReleaseRecord,
    teams: &[&str],
) -> impl Iterator<Item = &'r Arc<GrantRecord>> {
    teams
        .iter()
        .chain(&[ORG])
        .filter_map(|team| record.grants.get(*team))
}

/// Sorts the last approved release that is not deprecated first.
fn precedence(
    record: &ReleaseRecord,
    teams: &[&str],
) -> (bool, std::cmp::Reverse<(Option<i64>, i64)>) {
    let approved = grants(record, teams)
        .map(|grant| grant.approved.revision)
        .max();
    (
        record.state == State::Deprecated,
        std::cmp::Reverse((approved, record.id)),
    )
}

/// The widest terms on which any of the teams holds a release.
fn union(record: &ReleaseRecord, teams: &[&str], now: Time) -> Option<allowlist::Grant> {
    let terms = grants(record, teams).map(|grant| &grant.terms);
    let mut terms: Vec<_> = terms
        .filter(|terms| terms.expires.is_none_or(|time| now < time))
        .collect();
    let optional = terms.iter().all(|terms| terms.optional);
    let end = |terms: &&Terms| terms.expires.unwrap_or(Time(i64::MAX));
    if terms.iter().any(|terms| terms.repositories.is_empty()) {
        terms.retain(|terms| terms.repositories.is_empty());
    }
    // A snapshot has one date for a release. Where grants name different repositories it must be
    // the earliest, or one grant's repositories would outlive it offline.
    let is_uniform = terms
        .windows(2)
        .all(|pair| pair[0].repositories == pair[1].repositories);
    let last = if is_uniform {
        terms.iter().copied().max_by_key(end)
    } else {
        terms.iter().copied().min_by_key(end)
    }?;
    let repositories: BTreeSet<_> = terms
        .iter()
        .flat_map(|terms| &terms.repositories)
        .cloned()
        .collect();
    Some(allowlist::Grant {
        release: record.release.clone(),
        optional,
        until: last
            .expires
            .into_iter()
            .chain(record.sunset)
            .min()
            .map(|time| time.0),
        sunset: record.sunset.map(|time| time.0),
        repositories: repositories.into_iter().collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(optional: bool, expires: Option<i64>, repositories: &[&str]) -> Terms {
        Terms {
            optional,
            expires: expires.map(Time),
            repositories: repositories.iter().map(|name| name.to_string()).collect(),
        }
    }

    #[test]
    fn two_teams_hold_a_release_on_the_wider_terms() {
        let plain = Terms::default;
        let optional = || terms(true, None, &[]);
        let until = |time| terms(false, Some(time), &[]);
        let only_in = |name, time| terms(false, time, &[name]);
        for (web, data, together) in [
            (optional(), plain(), Some(plain())),
            (optional(), optional(), Some(optional())),
            (until(200), until(300), Some(until(300))),
            (until(200), plain(), Some(plain())),
            (until(50), optional(), Some(optional())),
            (until(50), until(100), None),
            (only_in("a", None), until(200), Some(until(200))),
            (
                only_in("a", Some(200)),
                only_in("a", Some(300)),
                Some(only_in("a", Some(300))),
            ),
            (
                only_in("a", Some(200)),
                only_in("b", None),
                Some(terms(false, Some(200), &["a", "b"])),
            ),
        ] {
            let case = format!("{web:?} and {data:?}");
            let record = ReleaseRecord::example(1, [("web", web), ("data", data)]);
            let held = union(&record, &["web", "data"], Time(100)).map(|grant| Terms {
                optional: grant.optional,
                expires: grant.until.map(Time),
                repositories: grant.repositories.into_iter().collect(),
            });
            assert_eq!(held, together, "{case}");
        }
    }
}
