//! Whose credentials may report for a repository or device. Without this, any team could empty
//! another's, or move it to where its own approvers read it.

use mcpolicy_policy::allowlist::{ORG, Teams};

use super::Reporter;
use super::reporter::Extent;
use crate::change::{Actor, EVERY_TEAM};
use crate::store::Catalog;

/// Every team's credential may report under `org`, so for that policy the credential's own teams
/// are noted.
pub fn of_report(actor: &Actor, team: &Teams) -> Vec<String> {
    if team.is_org() {
        own_teams(actor)
    } else {
        Vec::new()
    }
}

/// Empty for a credential of the whole organisation.
fn own_teams(actor: &Actor) -> Vec<String> {
    let teams = match actor {
        _ if actor.is_admin() => return Vec::new(),
        Actor::Token(token, _) => &token.teams,
        Actor::Person(person) => &person.teams,
        Actor::Ci(job) => &job.teams,
        Actor::System(_) => return Vec::new(),
    };
    let is_everyones = teams.contains(ORG) || teams.contains(EVERY_TEAM);
    teams.iter().filter(|_| !is_everyones).cloned().collect()
}

pub fn may_report(catalog: &Catalog, actor: &Actor, reporter: &Reporter) -> bool {
    let keepers: Vec<_> = match &reporter.keepers[..] {
        [] => reporter.team.slugs().collect(),
        keepers => keepers.iter().map(String::as_str).collect(),
    };
    // An older version did not note whose credential had reported under `org`.
    let is_everyones = || own_teams(actor).is_empty() || reporter.extent == Extent::Outdated;
    let speaks_for = |team: &&str| {
        if *team == ORG {
            is_everyones()
        } else {
            actor.reports(team)
        }
    };
    // An ID token proves which repository it is for.
    actor.repository().is_some()
        || keepers.iter().any(speaks_for)
        || keepers
            .iter()
            .all(|team| !catalog.teams.contains_key(*team))
}
