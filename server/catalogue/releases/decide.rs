//! Approving and rejecting.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mcpolicy_policy::allowlist::{ORG, repository_name};
use mcpolicy_policy::release::Pin;
use serde::{Deserialize, Deserializer};

use super::requests::{self, conflict_of_interest, decidable};
use super::submit::{self, is_direct};
use super::{lifecycle, view, wrong_state};
use crate::change::Change;
use crate::error::{Error, Result};
use crate::runtime::clock::Time;
use crate::runtime::text;
use crate::store::model::{Action, Decision, GrantRecord, ReleaseRecord, State, Terms, is_default};

pub type TermsByTeam = BTreeMap<String, Terms>;

/// A term that is left out is the one that was asked for, or else the one that the team has.
#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Approval {
    /// By default, the teams that wait for it and for which the caller approves.
    pub teams: BTreeSet<String>,
    pub reason: String,
    /// Allowed, but written into a config only when named.
    pub optional: Option<bool>,
    /// `null` for no expiry.
    #[serde(deserialize_with = "present")]
    #[schema(value_type = Option<Time>)]
    pub expires: Option<Option<Time>>,
    /// The only repositories in which CI accepts it; `[]` for all.
    pub repositories: Option<BTreeSet<String>>,
    /// Needed, with a reason, for a launch whose code nothing pins.
    pub accept_unpinned: bool,
    /// Needed for a version that is younger than the minimum age.
    pub accept_young: bool,
    /// Needed, with a reason, while an index or the OSV endpoint fails.
    pub accept_unverified: bool,
}

/// Tells `null` from a key that is left out.
fn present<'de, D: Deserializer<'de>>(given: D) -> Result<Option<Option<Time>>, D::Error> {
    Option::deserialize(given).map(Some)
}

impl Approval {
    fn terms_over(&self, standing: Terms) -> Terms {
        Terms {
            optional: self.optional.unwrap_or(standing.optional),
            expires: self.expires.unwrap_or(standing.expires),
            repositories: self.repositories.clone().unwrap_or(standing.repositories),
        }
    }
}

/// The terms that a team has asked for, or else holds. None if it does neither.
pub fn standing_terms<'r>(record: &'r ReleaseRecord, team: &str) -> Option<&'r Terms> {
    let asked = |team: &str| {
        record
            .waiting()
            .filter(|it| it.team == team)
            .find_map(|it| it.terms.as_ref())
    };
    let held = record.grants.get(team).map(|grant| &grant.terms);
    asked(team).or(held).or_else(|| asked(ORG))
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
    if !named.is_empty() && is_direct(actor, change.before) {
        return Ok(named.clone());
    }
    let theirs = record.waiting().find(|it| actor.approves(&it.team));
    let Some(first) = theirs.or_else(|| record.waiting().find(|it| view::sees_request(actor, it)))
    else {
        return Err(Error::conflict(format!(
            "{} is {} and no request waits for it, so it cannot be {step} this way",
            record.label(),
            view::standing(actor, record).0.as_str()
        )));
    };
    let mut teams = named.clone();
    if teams.is_empty() {
        teams.extend(decidable(actor, change, record).into_iter().cloned());
    }
    if teams.is_empty() {
        actor.require_approver(&first.team)?;
        teams.insert(first.team.clone());
    }
    for team in &teams {
        if let Some(why) = conflict_of_interest(actor, change, record, team) {
            return Err(Error::forbidden(why));
        }
        // Otherwise the approver would be the only person behind this team's grant.
        if requests::answered_by(record, team).is_empty() {
            return Err(Error::conflict(format!(
                "no request waits for {} for `{team}`; someone else must ask for it first",
                record.label()
            )));
        }
    }
    Ok(teams)
}

pub fn approve(change: &mut Change, id: i64, approval: &Approval) -> Result<Arc<ReleaseRecord>> {
    let record = view::visible(change, change.actor, id)?;
    change.set_reason(&approval.reason)?;
    let teams = match record.state {
        State::Revoked => reinstate(change, &record, &approval.teams)?,
        State::Rejected => {
            return Err(wrong_state(&record, "approved until it is submitted again"));
        }
        _ => teams_to_decide(change, &record, &approval.teams, "approved")?,
    };
    // A team that an admin adds to a request gets what was asked for.
    let asked = record.waiting().find_map(|request| request.terms.as_ref());
    let mut grants = TermsByTeam::new();
    for team in &teams {
        let standing = standing_terms(&record, team).or(asked).cloned();
        let terms = checked(
            approval.terms_over(standing.unwrap_or_default()),
            change.now,
        )?;
        let is_held = record.grants.get(team).is_some_and(|it| it.terms == terms);
        if !is_held || record.waiting().any(|request| request.team == *team) {
            grants.insert(team.clone(), terms);
        }
    }
    if grants.is_empty() {
        let (label, teams) = (record.label(), text::list(&teams));
        return Err(Error::conflict(format!(
            "{label} is already approved for {teams}"
        )));
    }
    super::require_not_taken_away(change, &record)?;
    // An index may have lost its trust while the request waited.
    let draft = submit::draft(&record.alias, &record.spec.to_entry(), change);
    if let Some(problem) = draft.problems.first() {
        return Err(Error::conflict(format!(
            "{} can no longer be approved: {}",
            record.label(),
            problem.message
        )));
    }
    grant(change, id, &grants, approval.accept_unpinned)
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
    grants: &TermsByTeam,
    accept_unpinned: bool,
) -> Result<Arc<ReleaseRecord>> {
    let record = change.get::<ReleaseRecord>(id)?;
    if grants.is_empty() {
        return Ok(record);
    }
    require_safeguards(change, &record, grants, accept_unpinned)?;
    let mut summary = format!(
        "approved {} for {}",
        record.label(),
        text::list(grants.keys())
    );
    let is_worth_saying = |(team, terms): &(&String, &Terms)| {
        !is_default(*terms) || record.grants.contains_key(*team)
    };
    let terms: BTreeSet<_> = grants
        .iter()
        .filter(is_worth_saying)
        .map(|(_, terms)| terms.to_string())
        .collect();
    if !terms.is_empty() {
        summary += &format!(" ({})", Vec::from_iter(terms).join(" or "));
    }
    change.log_step(Action::ReleaseApproved, summary);
    let decision = Decision {
        approved: true,
        withdrawn: false,
        made: change.stamp(),
    };
    change.update::<ReleaseRecord>(id, |record| {
        if !record.state.is_allowed() {
            (record.state, record.entered, record.sunset) =
                (State::Approved, decision.made.clone(), None);
        }
        for (team, terms) in grants.clone() {
            let approved = decision.made.clone();
            record
                .grants
                .insert(team, Arc::new(GrantRecord { terms, approved }));
        }
        requests::settle(record, grants, &decision);
    })
}

/// What a launch needs whose code nothing pins.
fn require_safeguards(
    change: &Change,
    record: &ReleaseRecord,
    grants: &TermsByTeam,
    accept_unpinned: bool,
) -> Result<()> {
    let alias = &record.alias;
    if record.pin() == Pin::Command && (!accept_unpinned || change.reason.is_empty()) {
        let field = if accept_unpinned {
            "reason"
        } else {
            "accept_unpinned"
        };
        let advice = "pin a package or an image or, to approve it all the same, set `accept_unpinned` and give a `reason`";
        return Err(Error::invalid(
            field,
            format!("nothing pins the code that `{alias}` runs; {advice}"),
        ));
    }
    let is_for_every_repository = grants.values().any(|terms| terms.repositories.is_empty());
    if record.resolution().uses_working_directory && is_for_every_repository {
        let advice = "name the repositories in which CI accepts it";
        return Err(Error::invalid(
            "repositories",
            format!("any repository could supply the code of `{alias}`; {advice}"),
        ));
    }
    Ok(())
}

pub fn reject(change: &mut Change, id: i64, rejection: &ForTeams) -> Result<Arc<ReleaseRecord>> {
    let record = view::visible(change, change.actor, id)?;
    let teams = teams_to_decide(change, &record, &rejection.teams, "rejected")?;
    let waits = |team: &&String| record.waiting().any(|request| request.team == **team);
    if let Some(team) = teams.iter().find(|team| !waits(team)) {
        return Err(Error::conflict(format!(
            "no request of `{team}` waits for {}",
            record.label()
        )));
    }
    change.require_reason(&rejection.reason)?;
    let decision = Decision {
        approved: false,
        withdrawn: false,
        made: change.stamp(),
    };
    change.log_step(
        Action::ReleaseRejected,
        format!("rejected {} for {}", record.label(), text::list(&teams)),
    );
    change.update::<ReleaseRecord>(id, |record| {
        requests::close(record, |it| teams.contains(&it.team), &decision);
        if record.state == State::Requested && record.waiting().next().is_none() {
            (record.state, record.entered) = (State::Rejected, decision.made);
        }
    })
}
