//! Whose credentials may report for a repository or device. Without this, any team could empty
//! another's, or move it to where its own approvers read it.

use mcpolicy_policy::allowlist::{ORG, Teams};

use super::Reporter;
use super::reporter::Extent;
use crate::change::{Actor, EVERY_TEAM};
use crate::store::Catalog;

/// Whom a credential speaks for: its teams or, with none, its owner. Only one that an admin has made
/// for no team, or for all, speaks for `org`, although everyone may report under its policy.
fn voices(actor: &Actor) -> Vec<String> {
    let teams = match actor {
        _ if actor.is_admin() => return vec![ORG.into()],
        Actor::Token(token, None) if token.teams.contains(EVERY_TEAM) => return vec![ORG.into()],
        Actor::Token(token, _) => &token.teams,
        Actor::Person(person) => &person.teams,
        Actor::Ci(job) => &job.teams,
        Actor::System(_) => return vec![ORG.into()],
    };
    let own: Vec<_> = teams
        .iter()
        .filter(|it| ![ORG, EVERY_TEAM].contains(&it.as_str()))
        .cloned()
        .collect();
    match actor.person() {
        _ if !own.is_empty() => own,
        Some(person) => vec![format!("person:{}", person.id)],
        None => vec![ORG.into()],
    }
}

/// The keepers once this actor has reported it under a team. Only `org` needs any.
pub fn after_report(actor: &Actor, team: &Teams, before: Option<&Reporter>) -> Vec<String> {
    if !team.is_org() {
        return Vec::new();
    }
    let mut keepers = voices(actor);
    // An admin's scan of everything does not lock out the team that reports it every day.
    if let Some(before) = before {
        keepers.extend(before.keepers.iter().cloned());
        keepers.extend(
            before
                .team
                .slugs()
                .filter(|it| *it != ORG)
                .map(str::to_owned),
        );
    }
    keepers.sort();
    keepers.dedup();
    keepers
}

pub fn may_report(catalog: &Catalog, actor: &Actor, reporter: &Reporter) -> bool {
    // An ID token proves which repository it is for.
    if actor.is_admin() || actor.repository().is_some() {
        return true;
    }
    if !reporter.team.is_org() {
        let mut teams = reporter
            .team
            .slugs()
            .filter(|it| catalog.teams.contains_key(*it))
            .peekable();
        return teams.peek().is_some() && teams.all(|team| actor.reports(team));
    }
    let is_keeper = |voice: &String| voice == ORG || reporter.keepers.contains(voice);
    // An older version did not note whose credential had reported under `org`.
    voices(actor).iter().any(is_keeper)
        || (reporter.keepers.is_empty() && reporter.extent == Extent::Outdated)
}
