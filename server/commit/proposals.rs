//! The two-person rule for everything but approvals, which have requests. While it is on, a change
//! that would get around it is held as a proposal until another admin confirms it.

use std::sync::Arc;

use mcpolicy_policy::allowlist::Mode;
use mcpolicy_policy::audit::Edit;
use serde::Serialize;
use serde_json::Value as Json;

use super::Proposed;
use super::event::without_secrets;
use crate::change::{Actor, Change, could_be_one};
use crate::error::{Error, Result};
use crate::runtime::secret::Secret;
use crate::store::model::*;

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Proposal)]
pub struct ProposalView {
    pub id: i64,
    pub action: String,
    pub summary: String,
    pub made: Stamp,
    pub changes: Vec<Edit>,
}

impl From<&Proposal> for ProposalView {
    fn from(proposal: &Proposal) -> Self {
        let Proposal {
            id,
            action,
            summary,
            made,
            secret,
            ..
        } = proposal.clone();
        Self {
            id,
            action: action.as_str().into(),
            summary,
            made,
            changes: secret.expose().iter().map(without_secrets).collect(),
        }
    }
}

pub fn is_needed(change: &Change) -> bool {
    change.before.settings().second_person
        && !change.is_confirmed
        && !matches!(change.actor, Actor::System(_))
        && loosens(change)
}

/// Whether a change lets more run, or lets more people decide, other than by an approval.
fn loosens(change: &Change) -> bool {
    let changes_settings = change
        .touched::<Organisation>()
        .any(|(before, after)| before.map(|it| &it.0) != after.map(|it| &it.0));
    let sets_sign_on = change
        .touched::<SingleSignOn>()
        .any(|(_, after)| after.is_some());
    let is_monitored = |team: Option<&Arc<Team>>| team.is_some_and(|it| it.mode == Mode::Monitor);
    let stops_enforcing = change
        .touched::<Team>()
        .any(|(before, after)| is_monitored(after) && !is_monitored(before));
    let exempts = change
        .touched::<Exemption>()
        .any(|(_, after)| after.is_some());
    let lifts_block = change.removed::<BlockRecord>().next().is_some();
    let lifts_revocation = change
        .edited::<ReleaseRecord>()
        .any(|(before, after)| before.state == State::Revoked && after.state != State::Revoked);
    let empowers = change.touched::<Person>().any(|(before, after)| {
        after.is_some_and(|after| decides_for_more(before.map(Arc::as_ref), after))
    });
    changes_settings
        || sets_sign_on
        || change.touches::<Source>()
        || stops_enforcing
        || exempts
        || lifts_block
        || lifts_revocation
        || empowers
}

fn decides_for_more(before: Option<&Person>, after: &Person) -> bool {
    if after.disabled || after.role < Role::Approver {
        return false;
    }
    match before {
        Some(before) if !before.disabled && before.role >= after.role => {
            before.role != Role::Admin && !after.approves.is_subset(&before.approves)
        }
        _ => true,
    }
}

/// The change that stores `held` as a proposal.
pub fn propose<'a>(held: &Change<'a>) -> Result<(Change<'a>, Proposed)> {
    let mut change = Change::new(held.before, held.actor);
    change.reason.clone_from(&held.reason);
    // The ids that the held change took stay reserved for it.
    let id = std::iter::repeat_with(|| change.next_id())
        .find(|id| *id > held.head.last_id)
        .unwrap_or_default();
    let action = held
        .action()
        .ok_or_else(|| Error::internal("a change has no step"))?;
    let summary = held.summary();
    change.log_step(
        Action::ProposalCreated,
        format!("asked a second admin to confirm: {summary}"),
    );
    change.put(Proposal {
        id,
        proposer: held.actor.principal(),
        action,
        summary,
        made: change.stamp(),
        secret: Secret::new(held.edits()?),
    });
    Ok((change, Proposed { id }))
}

pub fn confirm(change: &mut Change, id: i64) -> Result<()> {
    change.actor.require_admin()?;
    let proposal = change.remove::<Proposal>(id)?;
    let confirmer = change.actor.principal();
    if could_be_one(change, proposal.proposer, confirmer) || !change.people.contains_key(&confirmer)
    {
        return Err(Error::forbidden(
            "another person must confirm this proposal, and no admin may have had both password links",
        ));
    }
    for edit in proposal.secret.expose() {
        if change.json(&edit.kind, &edit.key)? != edit.before {
            return Err(Error::conflict(
                "what it changes has been changed since; discard it and propose it again",
            ));
        }
        let mut edit = edit.clone();
        restamp(&mut edit.after, &proposal.made, &change.stamp());
        change.replay(&edit)?;
    }

    change.is_confirmed = true;
    change.reason.clone_from(&proposal.made.reason);
    change.log_step(
        proposal.action,
        format!("{}, as proposed by {}", proposal.summary, proposal.made.by),
    );
    Ok(())
}

/// The records were stamped when the change was proposed. They take effect now, on two people's
/// word.
fn restamp(record: &mut Json, proposed: &Stamp, confirmed: &Stamp) {
    let is_stamp = record["by"] == proposed.by && record["revision"] == proposed.revision;
    match record {
        _ if is_stamp => {
            record["by"] = format!("{}, confirmed by {}", proposed.by, confirmed.by).into();
            record["at"] = confirmed.at.to_string().into();
            record["revision"] = confirmed.revision.into();
        }
        Json::Object(members) => members
            .values_mut()
            .for_each(|it| restamp(it, proposed, confirmed)),
        Json::Array(items) => items
            .iter_mut()
            .for_each(|it| restamp(it, proposed, confirmed)),
        _ => {}
    }
}

pub fn discard(change: &mut Change, id: i64, reason: &str) -> Result<()> {
    change.set_reason(reason)?;
    change.actor.require_admin()?;
    let proposal = change.remove::<Proposal>(id)?;
    change.log_step(
        Action::ProposalDiscarded,
        format!(
            "discarded the proposal of {}: {}",
            proposal.made.by, proposal.summary
        ),
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Catalog;
    use crate::store::Record;

    fn loosens_from<R: Record>(before: Option<R>, after: R) -> bool {
        let mut catalog = Catalog::default();
        catalog.set(after.key(), before);
        let mut change = Change::new(&catalog, &Actor::System("test"));
        change.put(after);
        loosens(&change)
    }

    #[test]
    fn a_person_needs_a_second_admin_only_to_decide_for_more() {
        use Role::*;
        let person = |role, approves: &[&str]| Person {
            role,
            approves: approves.iter().map(|team| team.to_string()).collect(),
            ..Person::default()
        };
        let disabled = |person| Person {
            disabled: true,
            ..person
        };
        for (before, after, is_held) in [
            (None, person(Member, &[]), false),
            (None, person(Auditor, &[]), false),
            (None, person(Approver, &["web"]), true),
            (Some(person(Member, &[])), person(Admin, &[]), true),
            (
                Some(person(Approver, &["web"])),
                person(Approver, &["data"]),
                true,
            ),
            (
                Some(person(Approver, &["web", "data"])),
                person(Approver, &["web"]),
                false,
            ),
            (Some(person(Admin, &[])), person(Approver, &["web"]), false),
            (
                Some(person(Admin, &[])),
                disabled(person(Admin, &[])),
                false,
            ),
            (Some(disabled(person(Admin, &[]))), person(Admin, &[]), true),
        ] {
            let case = format!("{before:?} to {after:?}");
            assert_eq!(loosens_from(before, after), is_held, "{case}");
        }
    }

    #[test]
    fn a_team_needs_a_second_admin_only_to_enter_monitor_mode() {
        use Mode::*;
        let team = |mode| Team {
            mode,
            ..Team::default()
        };
        for (before, after, is_held) in [
            (None, Enforce, false),
            (None, Monitor, true),
            (Some(Enforce), Monitor, true),
            (Some(Monitor), Monitor, false),
            (Some(Monitor), Enforce, false),
        ] {
            let held = loosens_from(before.map(team), team(after));
            assert_eq!(held, is_held, "{before:?} to {after:?}");
        }
    }
}
