//! Asking for a release, and who may decide that.

use crate::store::model::Terms;
use std::collections::BTreeSet;
use std::sync::Arc;

use mcpolicy_policy::allowlist::ORG;

use super::decide::{ForTeams, TermsByTeam};
use super::submit::is_direct;
use super::view;
use crate::change::{Actor, Change, could_be_one};
use crate::error::{Error, Result};
use crate::runtime::text;
use crate::store::Catalog;
use crate::store::model::{Action, Decision, ReleaseRecord, Request, State};

/// More requests for one team tell an approver nothing new.
const WAITING_PER_TEAM: usize = 20;
/// How many decided requests a release keeps. The audit log has them all.
const DECIDED_KEPT: usize = 50;

/// Asks for a release. A request of the actor's that still waits gives way to one that differs.
pub fn ask(change: &mut Change, id: i64, wanted: &TermsByTeam) -> Result<()> {
    let record = change.get::<ReleaseRecord>(id)?;
    let (requester, made) = (change.actor.principal(), change.stamp());
    let mut new = Vec::new();
    for (team, terms) in wanted {
        let waiting: Vec<_> = record.waiting().filter(|it| it.team == *team).collect();
        let own = waiting.iter().find(|it| it.requester == requester);
        let is_repeat = own.is_some_and(|own| {
            own.terms.as_ref() == Some(terms) && ["", &own.made.reason].contains(&&*made.reason)
        });
        if is_repeat || (own.is_none() && waiting.len() >= WAITING_PER_TEAM) {
            change.tell(format!(
                "{} is already asked for by `{team}`",
                record.label()
            ));
            continue;
        }
        new.push(Request {
            team: team.clone(),
            requester,
            made: made.clone(),
            terms: Some(terms.clone()),
            decision: None,
        });
    }
    if new.is_empty() {
        return Ok(());
    }
    let teams: Vec<_> = new.iter().map(|request| request.team.clone()).collect();
    let summary = format!("asked for {} for {}", record.label(), text::list(&teams));
    change.log_step(Action::ReleaseRequested, summary);
    change.update::<ReleaseRecord>(id, |record| {
        if !record.state.is_allowed() && record.state != State::Requested {
            (record.state, record.entered) = (State::Requested, made);
        }
        let is_replaced = |old: &Request| {
            old.decision.is_none() && old.requester == requester && teams.contains(&old.team)
        };
        record.requests.retain(|old| !is_replaced(old));
        record.requests.extend(new);
    })?;
    Ok(())
}

/// Takes back the actor's own requests.
pub fn withdraw(change: &mut Change, id: i64, named: &ForTeams) -> Result<Arc<ReleaseRecord>> {
    let record = view::visible(change, change.actor, id)?;
    let actor = change.actor;
    let is_meant = |request: &Request| {
        request.requester == actor.principal()
            && actor.reports(&request.team)
            && (named.teams.is_empty() || named.teams.contains(&request.team))
    };
    let teams: Vec<_> = record
        .waiting()
        .filter(|it| is_meant(it))
        .map(|it| &it.team)
        .collect();
    if teams.is_empty() {
        return Err(Error::conflict(format!(
            "no request of yours waits for {}",
            record.label()
        )));
    }
    change.set_reason(&named.reason)?;
    let summary = format!(
        "withdrew the request for {} for {}",
        record.label(),
        text::list(teams)
    );
    change.log_step(Action::RequestWithdrawn, summary);
    let decision = Decision {
        approved: false,
        withdrawn: true,
        made: change.stamp(),
    };
    change.update::<ReleaseRecord>(id, |record| {
        close(record, is_meant, &decision);
        if record.state == State::Requested && !record.is_live() {
            (record.state, record.entered) = (State::Retired, decision.made);
        }
    })
}

pub fn close(record: &mut ReleaseRecord, is_meant: impl Fn(&Request) -> bool, decision: &Decision) {
    for request in &mut record.requests {
        if request.decision.is_none() && is_meant(request) {
            request.decision = Some(decision.clone());
        }
    }
    let revision = |request: &Request| Some(request.decision.as_ref()?.made.revision);
    let mut decided: Vec<_> = record.requests.iter().filter_map(revision).collect();
    decided.sort_unstable_by(|a, b| b.cmp(a));
    if let Some(oldest_kept) = decided.get(DECIDED_KEPT) {
        record
            .requests
            .retain(|it| revision(it).is_none_or(|it| it >= *oldest_kept));
    }
}

/// The waiting requests that a grant to a team would answer: the team's own or, failing those, the
/// ones for everyone that are newer than the last decision for the team.
pub fn answered_by<'r>(record: &'r ReleaseRecord, team: &str) -> Vec<&'r Request> {
    let own: Vec<_> = record.waiting().filter(|it| it.team == team).collect();
    if !own.is_empty() {
        return own;
    }
    let decisions = record.requests.iter().filter(|it| it.team == team);
    let last_decided = decisions
        .filter_map(|it| it.decision.as_ref().filter(|it| !it.withdrawn))
        .map(|decision| decision.made.revision)
        .max();
    let is_open = |it: &&Request| it.team == ORG && Some(it.made.revision) > last_decided;
    record.waiting().filter(is_open).collect()
}

/// Closes the requests that these grants answer. A request for everyone goes on waiting, but is
/// noted as used for each team that was granted on its strength.
pub fn settle(record: &mut ReleaseRecord, grants: &TermsByTeam, decision: &Decision) {
    for team in grants.keys().filter(|team| *team != ORG) {
        let for_everyone = answered_by(record, team)
            .into_iter()
            .find(|it| it.team == ORG);
        let used = for_everyone.map(|request| Request {
            team: team.clone(),
            ..request.clone()
        });
        record.requests.extend(used);
    }
    let covers = |granted: &Terms, request: &Request| {
        let asked = request.terms.as_ref().map(|terms| &terms.repositories);
        granted.repositories.is_empty()
            || asked.is_some_and(|it| !it.is_empty() && it.is_subset(&granted.repositories))
    };
    let is_settled = |request: &Request| {
        grants.contains_key(&request.team)
            || grants.get(ORG).is_some_and(|terms| covers(terms, request))
    };
    close(record, is_settled, decision);
}

/// Why an actor may not decide for a team for which they approve, though a request waits.
pub fn conflict_of_interest(
    actor: &Actor,
    catalog: &Catalog,
    record: &ReleaseRecord,
    team: &str,
) -> Option<&'static str> {
    if is_direct(actor, catalog) {
        return None;
    }
    let mut at_stake = answered_by(record, team);
    if team == ORG {
        // A grant to `org` settles every team's request.
        at_stake.extend(record.waiting());
    } else if at_stake.iter().all(|request| request.team == ORG) {
        // Someone else's request for everyone must not revive one's own that was turned down.
        at_stake.extend(record.requests.iter().filter(|it| it.team == team));
    }
    let principal = actor.principal();
    if at_stake.iter().any(|it| it.requester == principal) {
        return Some("nobody decides their own request; another approver or an admin must");
    }
    if at_stake
        .iter()
        .any(|it| could_be_one(catalog, it.requester, principal))
    {
        return Some(
            "one admin has had the password link of the requester, or of you both, so this needs another approver or admin",
        );
    }
    let is_person = catalog.people.contains_key(&principal);
    (catalog.settings().second_person && !is_person)
        .then_some("the second person must be a person, or use a token that they made")
}

/// The teams whose requests the actor could decide.
pub fn decidable<'r>(
    actor: &Actor,
    catalog: &Catalog,
    record: &'r ReleaseRecord,
) -> BTreeSet<&'r String> {
    let teams = record.waiting().map(|request| &request.team);
    teams
        .filter(|team| {
            actor.approves(team) && conflict_of_interest(actor, catalog, record, team).is_none()
        })
        .collect()
}
