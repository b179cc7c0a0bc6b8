//! Which of a server's allowed releases goes into configs. Clients match exact arguments and fleets
//! update slowly, so it moves only when it is promoted, or when the current one goes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mcpolicy_policy::allowlist::ORG;

use super::decide::ForTeams;
use super::{view, wrong_state};
use crate::catalogue::allowlists;
use crate::change::Change;
use crate::error::{Error, Result};
use crate::runtime::text;
use crate::store::Catalog;
use crate::store::model::{Action, ReleaseRecord, Server, State};

pub fn promote(change: &mut Change, id: i64, promotion: &ForTeams) -> Result<Arc<ReleaseRecord>> {
    let record = view::visible(change, change.actor, id)?;
    let mut teams = promotion.teams.clone();
    if teams.is_empty() {
        teams.extend(record.grants.keys().cloned());
    }
    teams
        .iter()
        .try_for_each(|team| change.actor.require_approver(team))?;
    change.require_teams("teams", &teams)?;
    if record.state != State::Approved {
        return Err(wrong_state(&record, "promoted"));
    }
    super::require_not_taken_away(change, &record)?;
    if teams.is_empty()
        || !record.grants.contains_key(ORG)
            && teams.iter().any(|team| !record.grants.contains_key(team))
    {
        return Err(Error::conflict(format!(
            "{} can be current only where it is allowed; approve it first",
            record.label()
        )));
    }
    change.set_reason(&promotion.reason)?;
    change.log_step(
        Action::ReleasePromoted,
        format!("made {} current for {}", record.label(), text::list(&teams)),
    );
    change.update::<Server>(&record.alias, |server| {
        server
            .current
            .extend(teams.iter().map(|team| (team.clone(), id)));
        if server.current.get(ORG) == Some(&id) {
            // A team that has it only through `org` goes back to following `org`.
            server
                .current
                .retain(|team, _| !teams.contains(team) || record.grants.contains_key(team));
        }
    })?;
    Ok(record)
}

/// Gives each team of each affected server a current release that it may run.
pub fn settle(change: &mut Change) -> Result<()> {
    let aliases: BTreeSet<_> = change
        .affected_releases()
        .iter()
        .map(|record| record.alias.clone())
        .collect();
    for alias in aliases {
        let old = change.get::<Server>(&alias)?;
        let current = settled(change, &old);
        if current != old.current {
            change.update::<Server>(&alias, |server| server.current = current)?;
        }
    }
    Ok(())
}

fn settled(catalog: &Catalog, server: &Server) -> BTreeMap<String, i64> {
    let kept = |team: &str, allowed: &[&Arc<ReleaseRecord>]| {
        server
            .current
            .get(team)
            .copied()
            .filter(|id| allowed.iter().any(|record| record.id == *id))
    };
    let for_org = allowlists::successors(catalog, &server.alias, &[]);
    let org_kept = kept(ORG, &for_org);
    let org = org_kept.or(for_org.first().map(|record| record.id));
    let mut current: BTreeMap<_, _> = org.map(|id| (ORG.to_owned(), id)).into_iter().collect();
    let holders = catalog
        .releases_of(&server.alias)
        .flat_map(|record| record.grants.keys());
    let teams: BTreeSet<_> = holders
        .chain(server.current.keys())
        .filter(|team| *team != ORG)
        .collect();
    for team in teams {
        let allowed = allowlists::successors(catalog, &server.alias, &[team]);
        let still_follows_org = org_kept.is_some() && !server.current.contains_key(team);
        let successor = allowed
            .first()
            .filter(|record| !still_follows_org && record.grants.contains_key(team));
        let successor = successor
            .map(|record| record.id)
            .filter(|id| Some(*id) != org);
        current.extend(
            kept(team, &allowed)
                .or(successor)
                .map(|id| (team.clone(), id)),
        );
    }
    current
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::model::Terms;

    type Current<'a> = &'a [(&'a str, i64)];

    #[test]
    fn the_current_release_moves_only_when_it_has_gone() {
        // The holders of releases 1, 2 and so on; what was current; what is then.
        let cases: [(&[&[&str]], Current, Current); 9] = [
            (&[&[ORG]], &[], &[(ORG, 1)]),
            (&[&[ORG], &[ORG]], &[(ORG, 1)], &[(ORG, 1)]),
            (&[&[], &[ORG], &[ORG]], &[(ORG, 1)], &[(ORG, 3)]),
            (&[&[]], &[(ORG, 1)], &[]),
            (&[&["web"]], &[], &[("web", 1)]),
            (&[&[ORG], &["web"]], &[(ORG, 1)], &[(ORG, 1)]),
            (&[&[], &["web"]], &[(ORG, 1)], &[("web", 2)]),
            (&[&["web"], &[ORG]], &[("web", 1)], &[(ORG, 2), ("web", 1)]),
            (&[&[], &[ORG]], &[(ORG, 2), ("web", 1)], &[(ORG, 2)]),
        ];
        let owned = |current: Current| {
            current
                .iter()
                .map(|(team, id)| (team.to_string(), *id))
                .collect()
        };
        for (holders, before, after) in cases {
            let mut catalog = Catalog::default();
            for (id, teams) in (1..).zip(holders) {
                let grants = teams.iter().map(|team| (*team, Terms::default()));
                catalog.set(id, Some(ReleaseRecord::example(id, grants)));
            }
            let server = Server {
                alias: "notes".into(),
                current: owned(before),
                ..Server::default()
            };
            assert_eq!(
                settled(&catalog, &server),
                owned(after),
                "{holders:?} from {before:?}"
            );
        }
    }
}
