//! Where two servers of one team read a secret from the same variable.

use std::collections::BTreeSet;

use mcpolicy_policy::allowlist::ORG;
use mcpolicy_policy::release::{Release, SharedSecret};

use crate::change::Actor;
use crate::store::Catalog;

fn with_secrets<'c>(
    catalog: &'c Catalog,
    team: &str,
) -> impl Iterator<Item = &'c Release> + use<'c> {
    let held = catalog
        .granted_to(team)
        .filter(|it| !it.spec.secrets.is_empty());
    held.filter(|record| !catalog.is_blocked(record.id))
        .map(|record| &*record.release)
}

fn in_teams<'c>(
    catalog: &'c Catalog,
    teams: impl Iterator<Item = &'c String>,
    candidate: Option<&'c Release>,
) -> BTreeSet<SharedSecret<'c>> {
    let everyones: Vec<_> = with_secrets(catalog, ORG).chain(candidate).collect();
    let of_team = |team: &String| {
        SharedSecret::among(with_secrets(catalog, team).chain(everyones.iter().copied()))
    };
    teams.flat_map(of_team).collect()
}

/// In every team that the actor can see.
pub fn all<'c>(catalog: &'c Catalog, actor: &Actor) -> BTreeSet<SharedSecret<'c>> {
    in_teams(
        catalog,
        catalog.teams.keys().filter(|team| actor.reads(team)),
        None,
    )
}

/// What a release shares, or would share, in these teams. `org` stands for all of them.
pub fn of_release(
    catalog: &Catalog,
    actor: &Actor,
    release: &Release,
    teams: &BTreeSet<&String>,
) -> Vec<String> {
    if release.spec.secrets.is_empty() {
        return Vec::new();
    }
    let is_everyones = teams.iter().any(|team| *team == ORG);
    let reached = catalog
        .teams
        .keys()
        .filter(|team| is_everyones || teams.contains(team));
    let shared = in_teams(
        catalog,
        reached.filter(|team| actor.reads(team)),
        Some(release),
    );
    let is_its_own = |it: &&SharedSecret| {
        it.aliases.contains(&*release.alias) && release.spec.secrets.contains(it.variable)
    };
    shared
        .iter()
        .filter(is_its_own)
        .take(5)
        .map(SharedSecret::to_string)
        .collect()
}
