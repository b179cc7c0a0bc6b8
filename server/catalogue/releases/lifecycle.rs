//! The ways in which a release is taken away.

use crate::store::model::Request;
use std::sync::Arc;

use mcpolicy_policy::allowlist::ORG;
use mcpolicy_policy::release::Release;
use serde::Deserialize;

use super::{requests, view, wrong_state};
use crate::change::{Actor, Change};
use crate::error::{Error, Result};
use crate::runtime::clock::Time;
use crate::store::Catalog;
use crate::store::model::{Action, Decision, ReleaseRecord, State};

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Deprecation {
    /// When it is retired.
    pub sunset: Time,
    #[serde(default)]
    pub reason: String,
}

/// Whether an actor approves for every team that holds a release, and so may end it.
pub fn manages(actor: &Actor, record: &ReleaseRecord) -> bool {
    actor.is_admin()
        || (!record.grants.is_empty() && record.grants.keys().all(|team| actor.approves(team)))
}

/// A release that is still allowed and that the actor manages.
fn managed(change: &Change, id: i64, step: &str) -> Result<Arc<ReleaseRecord>> {
    let record = view::visible(change, change.actor, id)?;
    if !record.state.is_allowed() {
        return Err(wrong_state(&record, step));
    }
    if !manages(change.actor, &record) {
        return Err(Error::forbidden(
            "other teams hold this release too, so this needs an admin; withdraw your team's grant instead",
        ));
    }
    Ok(record)
}

/// Moves a release to a state in which nobody holds or waits for it.
pub fn enter(change: &mut Change, id: i64, state: State) -> Result<Arc<ReleaseRecord>> {
    let stamp = change.stamp();
    change.update::<ReleaseRecord>(id, |record| {
        let decision = Decision {
            approved: false,
            withdrawn: false,
            made: stamp.clone(),
        };
        requests::close(record, |_| true, &decision);
        record.grants.clear();
        (record.state, record.entered, record.sunset) = (state, stamp, None);
    })
}

pub fn deprecate(
    change: &mut Change,
    id: i64,
    deprecation: &Deprecation,
) -> Result<Arc<ReleaseRecord>> {
    let record = managed(change, id, "deprecated")?;
    if deprecation.sunset <= change.now {
        return Err(Error::invalid(
            "sunset",
            "this time has passed; give a later one, or retire the release now",
        ));
    }
    change.set_reason(&deprecation.reason)?;
    let stamp = change.stamp();
    change.log_step(
        Action::ReleaseDeprecated,
        format!(
            "deprecated {} until {}",
            record.label(),
            deprecation.sunset.date()
        ),
    );
    change.update::<ReleaseRecord>(id, |record| {
        (record.state, record.entered, record.sunset) =
            (State::Deprecated, stamp, Some(deprecation.sunset));
    })
}

pub fn cancel_sunset(change: &mut Change, id: i64) -> Result<Arc<ReleaseRecord>> {
    let record = managed(change, id, "kept")?;
    if record.state != State::Deprecated {
        return Err(Error::conflict(format!("{} has no sunset", record.label())));
    }
    let stamp = change.stamp();
    change.log_step(
        Action::ReleaseKept,
        format!("cancelled the sunset of {}", record.label()),
    );
    change.update::<ReleaseRecord>(id, |record| {
        (record.state, record.entered, record.sunset) = (State::Approved, stamp, None)
    })
}

pub fn retire(change: &mut Change, id: i64, reason: &str) -> Result<Arc<ReleaseRecord>> {
    let record = managed(change, id, "retired")?;
    change.set_reason(reason)?;
    change.log_step(
        Action::ReleaseRetired,
        format!("retired {}", record.label()),
    );
    // Another team's request is not this approver's to refuse.
    let is_foreign = |request: &&Request| !change.actor.approves(&request.team);
    let foreign: Vec<_> = record.waiting().filter(is_foreign).cloned().collect();
    change.update::<ReleaseRecord>(id, |record| {
        let is_set_aside = |it: &Request| {
            it.decision.is_none() && foreign.iter().any(|other| other.team == it.team)
        };
        record.requests.retain(|it| !is_set_aside(it));
    })?;
    enter(change, id, State::Retired)?;
    change.update::<ReleaseRecord>(id, |record| {
        if let Some(first) = foreign.first() {
            (record.state, record.entered) = (State::Requested, first.made.clone());
        }
        record.requests.extend(foreign);
    })
}

/// The releases that start the same thing, under any alias, spelling or limits, or as one of
/// their choices.
pub fn same_launches(catalog: &Catalog, release: &Release) -> Vec<i64> {
    let is_same = |other: &&Arc<ReleaseRecord>| other.includes(release);
    catalog
        .releases
        .values()
        .filter(is_same)
        .map(|other| other.id)
        .collect()
}

/// Never refused to an admin: not for a missing reason, and not for a repeat.
pub fn revoke(change: &mut Change, id: i64, reason: &str) -> Result<Arc<ReleaseRecord>> {
    change.actor.require_admin()?;
    let record = change.get::<ReleaseRecord>(id)?;
    change.set_reason(if reason.trim().is_empty() {
        "no reason was given"
    } else {
        reason
    })?;
    for twin in same_launches(change, &record) {
        let twin = change.get::<ReleaseRecord>(twin)?;
        if twin.state != State::Revoked {
            change.log_step(Action::ReleaseRevoked, format!("revoked {}", twin.label()));
            enter(change, twin.id, State::Revoked)?;
        }
    }
    change.get(id)
}

pub fn withdraw(change: &mut Change, team: &str, id: i64, reason: &str) -> Result<()> {
    change.actor.require_approver(team)?;
    let record = view::visible(change, change.actor, id)?;
    if !record.grants.contains_key(team) {
        let hint = if record.grants.contains_key(ORG) {
            "; the team has it through `org`"
        } else {
            ""
        };
        return Err(Error::missing(format!(
            "grant of {} to `{team}`{hint}",
            record.label()
        )));
    }
    change.set_reason(reason)?;
    change.log_step(
        Action::GrantWithdrawn,
        format!("withdrew {} from `{team}`", record.label()),
    );
    change
        .update::<ReleaseRecord>(id, |record| drop(record.grants.remove(team)))
        .map(drop)
}

/// Ends the grants and releases whose time has come.
pub fn expire(change: &mut Change) -> Result<()> {
    let now = change.now;
    let due: Vec<_> = change.expiring(now).cloned().collect();
    for record in due {
        if record.sunset.is_some_and(|sunset| sunset <= now) {
            change.log_step(
                Action::ReleaseRetired,
                format!("{} reached its sunset", record.label()),
            );
            enter(change, record.id, State::Retired)?;
            continue;
        }
        for (team, _) in record
            .grants
            .iter()
            .filter(|(_, grant)| grant.terms.expires.is_some_and(|time| time <= now))
        {
            change.log_step(
                Action::GrantExpired,
                format!("the grant of {} to `{team}` expired", record.label()),
            );
            change.update::<ReleaseRecord>(record.id, |record| drop(record.grants.remove(team)))?;
        }
    }
    Ok(())
}
