//! Approving and rejecting.

use std::collections::BTreeSet;
use std::sync::Arc;

use mcpolicy_policy::allowlist::{ORG, repository_name};
use mcpolicy_policy::release::Pin;
use serde::Deserialize;

use super::submit::{self, is_direct};
use super::{lifecycle, view, wrong_state};
use crate::change::{Actor, Change, could_be_one};
use crate::error::{Error, Result};
use crate::runtime::clock::Time;
use crate::runtime::text;
use crate::store::Catalog;
use crate::store::model::{
    Action, Decision, GrantRecord, ReleaseRecord, Request, Stamp, State, Terms,
};

/// How many decided requests a release keeps. The audit log has them all.
const DECIDED_KEPT: usize = 50;

#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Approval {
    /// By default, the teams that wait for it and for which the caller approves.
    pub teams: BTreeSet<String>,
    pub reason: String,
    /// Allowed, but written into a config only when named.
    pub optional: bool,
    pub expires: Option<Time>,
    /// The only repositories in which CI accepts it.
    pub repositories: BTreeSet<String>,
    /// Needed, with a reason, for a launch whose code nothing pins.
    pub accept_unpinned: bool,
    /// Needed for a version that is younger than the minimum age.
    pub accept_young: bool,
}

/// The body of a step that is taken for some teams.
#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ForTeams {
    /// By default, all that the step can apply to.
    pub teams: BTreeSet<String>,
    pub reason: String,
}

pub fn checked(mut terms: Terms, now: Time) -> Result<Terms> {
    if terms.expires.is_some_and(|time| time <= now) {
        return Err(Error::invalid(
            "expires",
            "this time has passed; give a later one",
        ));
    }
    let name = |repository: &String| text::name("repositories", &repository_name(repository));
    terms.repositories = terms.repositories.iter().map(name).collect::<Result<_>>()?;
    Ok(terms)
}

/// Why an actor may not decide the requests of a team for which they approve.
pub fn conflict_of_interest(
    actor: &Actor,
    catalog: &Catalog,
    record: &ReleaseRecord,
    team: &str,
) -> Option<&'static str> {
    if is_direct(actor, catalog) {
        return None;
    }
    let is_own = |request: &Request| could_be_one(catalog, request.requester, actor.principal());
    // A grant to `org` settles every team's request.
    let is_settled = |request: &&Request| request.team == team || team == ORG;
    if record.waiting().filter(is_settled).any(is_own) || record.waiting().all(is_own) {
        return Some(
            if record
                .waiting()
                .any(|request| request.requester == actor.principal())
            {
                "nobody decides their own request; another approver or an admin must"
            } else {
                "one admin has had the password link of the requester, or of you both, so this needs another approver or admin"
            },
        );
    }
    let is_person = catalog.people.contains_key(&actor.principal());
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

/// The teams that a decision is for, once the actor is known to be allowed to make it.
fn teams_to_decide(
    change: &Change,
    record: &ReleaseRecord,
    named: &BTreeSet<String>,
    step: &str,
) -> Result<BTreeSet<String>> {
    let actor = change.actor;
    named
        .iter()
        .try_for_each(|team| actor.require_approver(team))?;
    change.require_teams("teams", named)?;
    let Some(first) = record
        .waiting()
        .find(|request| actor.approves(&request.team))
        .or(record.waiting().next())
    else {
        if named.is_empty() || !is_direct(actor, change.before) {
            return Err(Error::conflict(format!(
                "{} is {} and no request waits for it, so it cannot be {step} this way",
                record.label(),
                record.state.as_str()
            )));
        }
        return Ok(named.clone());
    };
    let mut teams = named.clone();
    if teams.is_empty() {
        teams.extend(decidable(actor, change, record).into_iter().cloned());
    }
    if teams.is_empty() {
        actor.require_approver(&first.team)?;
        teams.insert(first.team.clone());
    }
    match teams
        .iter()
        .find_map(|team| conflict_of_interest(actor, change, record, team))
    {
        Some(why) => Err(Error::forbidden(why)),
        None => Ok(teams),
    }
}

pub fn approve(change: &mut Change, id: i64, approval: &Approval) -> Result<Arc<ReleaseRecord>> {
    let record = view::visible(change, change.actor, id)?;
    change.set_reason(&approval.reason)?;
    let Approval {
        optional,
        expires,
        repositories,
        ..
    } = approval;
    let terms = checked(
        Terms {
            optional: *optional,
            expires: *expires,
            repositories: repositories.clone(),
        },
        change.now,
    )?;
    let teams = match record.state {
        State::Revoked => reinstate(change, &record, &approval.teams)?,
        State::Rejected | State::Retired => {
            return Err(wrong_state(&record, "approved until it is submitted again"));
        }
        _ => teams_to_decide(change, &record, &approval.teams, "approved")?,
    };
    let is_settled = |team: &String| {
        record
            .grants
            .get(team)
            .is_some_and(|grant| grant.terms == terms)
    };
    if teams.iter().all(is_settled)
        && !record
            .waiting()
            .any(|request| teams.contains(&request.team))
    {
        return Err(Error::conflict(format!(
            "{} is already approved for {}",
            record.label(),
            text::list(&teams)
        )));
    }
    super::require_not_taken_away(change, &record)?;
    // An index may have lost its trust while the request waited.
    if let Some(problem) = submit::draft(&record.spec.to_entry(), &change.settings())
        .problems
        .first()
    {
        return Err(Error::conflict(format!(
            "{} can no longer be approved: {}",
            record.label(),
            problem.message
        )));
    }
    grant(change, id, &teams, &terms, approval.accept_unpinned)
}

/// Lifts the revocation of a launch, and returns the teams that get it back.
fn reinstate(
    change: &mut Change,
    record: &ReleaseRecord,
    teams: &BTreeSet<String>,
) -> Result<BTreeSet<String>> {
    if !change.actor.is_admin() || change.reason.is_empty() || teams.is_empty() {
        return Err(Error::conflict(format!(
            "{} is revoked; only an admin brings it back, by approving it with a reason and for named teams",
            record.label()
        )));
    }
    change.require_teams("teams", teams)?;
    change.log_step(
        Action::ReleaseReinstated,
        format!("lifted the revocation of {}", record.label()),
    );
    for twin in lifecycle::same_launches(change, record) {
        lifecycle::enter(change, twin, State::Retired)?;
    }
    Ok(teams.clone())
}

/// Gives teams a release. The caller has checked that the actor may.
pub fn grant(
    change: &mut Change,
    id: i64,
    teams: &BTreeSet<String>,
    terms: &Terms,
    accept_unpinned: bool,
) -> Result<Arc<ReleaseRecord>> {
    let record = change.get::<ReleaseRecord>(id)?;
    if teams.is_empty() {
        return Ok(record);
    }
    if record.pin() == Pin::Command && (!accept_unpinned || change.reason.is_empty()) {
        let field = if accept_unpinned {
            "reason"
        } else {
            "accept_unpinned"
        };
        let advice = "pin a package or an image or, to approve it all the same, set `accept_unpinned` and give a `reason`";
        return Err(Error::invalid(
            field,
            format!(
                "nothing pins the code that `{}` runs; {advice}",
                record.alias
            ),
        ));
    }
    if record.resolution().uses_working_directory && terms.repositories.is_empty() {
        let advice = "name the repositories in which CI accepts it";
        return Err(Error::invalid(
            "repositories",
            format!(
                "any repository could supply the code of `{}`; {advice}",
                record.alias
            ),
        ));
    }
    let approved = change.stamp();
    change.log_step(
        Action::ReleaseApproved,
        format!("approved {} for {}", record.label(), text::list(teams)),
    );
    change.update::<ReleaseRecord>(id, |record| {
        if !record.state.is_allowed() {
            (record.state, record.entered, record.sunset) =
                (State::Approved, approved.clone(), None);
        }
        record.grants.extend(teams.iter().map(|team| {
            (
                team.clone(),
                Arc::new(GrantRecord {
                    terms: terms.clone(),
                    approved: approved.clone(),
                }),
            )
        }));
        close_requests(
            record,
            |team| teams.contains(team) || teams.contains(ORG),
            true,
            &approved,
        );
    })
}

pub fn reject(change: &mut Change, id: i64, rejection: &ForTeams) -> Result<Arc<ReleaseRecord>> {
    let record = view::visible(change, change.actor, id)?;
    let teams = teams_to_decide(change, &record, &rejection.teams, "rejected")?;
    if !record
        .waiting()
        .any(|request| teams.contains(&request.team))
    {
        return Err(Error::conflict(format!(
            "no request of {} waits for {}",
            text::list(&teams),
            record.label()
        )));
    }
    change.require_reason(&rejection.reason)?;
    let made = change.stamp();
    change.log_step(
        Action::ReleaseRejected,
        format!("rejected {} for {}", record.label(), text::list(&teams)),
    );
    change.update::<ReleaseRecord>(id, |record| {
        close_requests(record, |team| teams.contains(team), false, &made);
        if record.state == State::Requested && record.waiting().next().is_none() {
            (record.state, record.entered) = (State::Rejected, made);
        }
    })
}

pub fn close_requests(
    record: &mut ReleaseRecord,
    is_meant: impl Fn(&str) -> bool,
    approved: bool,
    made: &Stamp,
) {
    for request in record
        .requests
        .iter_mut()
        .filter(|request| request.decision.is_none() && is_meant(&request.team))
    {
        request.decision = Some(Decision {
            approved,
            made: made.clone(),
        });
    }
    let decided = record
        .requests
        .iter()
        .filter_map(|request| Some(request.decision.as_ref()?.made.revision));
    let mut decided: Vec<_> = decided.collect();
    decided.sort_unstable_by(|a, b| b.cmp(a));
    if let Some(oldest_kept) = decided.get(DECIDED_KEPT) {
        record.requests.retain(|request| {
            request
                .decision
                .as_ref()
                .is_none_or(|d| d.made.revision >= *oldest_kept)
        });
    }
}
