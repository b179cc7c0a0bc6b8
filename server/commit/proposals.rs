//! The two-person rule for everything but approvals, which have requests. While it is on, a change that would get
//! around it is held as a proposal until another admin confirms it.

use mcpolicy_policy::allowlist::Mode;
use mcpolicy_policy::audit::Edit;
use serde::Serialize;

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

fn loosens(change: &Change) -> bool {
    let is_monitored =
        |team: Option<&std::sync::Arc<Team>>| team.is_some_and(|team| team.mode == Mode::Monitor);
    let decides_for_more = |before: Option<&Person>, after: &Person| {
        let before = before.filter(|person| !person.disabled && person.role >= after.role);
        after.role >= Role::Approver
            && !after.disabled
            && before.is_none_or(|before| {
                before.role != Role::Admin && !after.approves.is_subset(&before.approves)
            })
    };
    change
        .touched::<Organisation>()
        .any(|(before, after)| before.map(|b| &b.0) != after.map(|a| &a.0))
        || change
            .touched::<SingleSignOn>()
            .any(|(_, after)| after.is_some())
        || change.touches::<Source>()
        || change
            .touched::<Team>()
            .any(|(before, after)| is_monitored(after) && !is_monitored(before))
        || change
            .touched::<Exemption>()
            .any(|(_, after)| after.is_some())
        || change
            .touched::<BlockRecord>()
            .any(|(_, after)| after.is_none())
        || change
            .touched::<Person>()
            .any(|(before, after)| after.is_some_and(|a| decides_for_more(before.map(|b| &**b), a)))
        || change.touched::<ReleaseRecord>().any(|(before, after)| {
            before.is_some_and(|record| record.state == State::Revoked)
                && after.is_some_and(|r| r.state != State::Revoked)
        })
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
        change.replay(edit)?;
    }

    change.is_confirmed = true;
    change.reason.clone_from(&proposal.made.reason);
    change.log_step(
        proposal.action,
        format!("{}, as proposed by {}", proposal.summary, proposal.made.by),
    );
    Ok(())
}

pub fn discard(change: &mut Change, id: i64) -> Result<()> {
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
