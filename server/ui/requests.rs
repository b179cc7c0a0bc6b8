//! What waits for a decision, and what became of one's own requests.

use std::sync::Arc;

use askama::Template;

use super::form::unknown_action;
use super::parts::*;
use super::visit::{Done, Visit};
use crate::catalogue::releases::{decide, view};
use crate::commit::proposals::{self, ProposalView};
use crate::error::Result;
use crate::store::model::{ReleaseRecord, Request};

#[derive(Template)]
#[template(path = "requests.html")]
struct Page<'a> {
    v: &'a Visit,
    waiting: Paged<(&'a Arc<ReleaseRecord>, Vec<&'a Request>)>,
    decided: Vec<(&'a Arc<ReleaseRecord>, &'a Request)>,
    proposals: Vec<ProposalView>,
}

pub async fn show(v: &Visit) -> Result<String> {
    let waiting = v.served.waiting().map(|record| {
        (
            record,
            record
                .waiting()
                .filter(|it| view::sees_request(&v.actor, it))
                .collect::<Vec<_>>(),
        )
    });
    let all = v
        .served
        .releases
        .values()
        .flat_map(|record| record.requests.iter().map(move |request| (record, request)));
    let mut decided: Vec<_> = all
        .filter(|(_, request)| request.requester == v.person.id && request.decision.is_some())
        .collect();
    decided.sort_by_key(|(_, request)| {
        std::cmp::Reverse(
            request
                .decision
                .as_ref()
                .map(|decision| decision.made.revision),
        )
    });
    decided.truncate(PAGE_SIZE);
    let proposals = v
        .served
        .proposals
        .values()
        .filter(|_| v.actor.audits())
        .map(|proposal| (&**proposal).into())
        .collect();
    Ok(Page {
        v,
        waiting: paged(
            &v.query,
            waiting.filter(|(_, requests)| !requests.is_empty()),
        ),
        decided,
        proposals,
    }
    .render()?)
}

pub async fn act(v: &Visit) -> Result<Done> {
    match v.posted.action() {
        ("confirm", id) => v.apply(|change| proposals::confirm(change, id)).await,
        ("discard", id) => v.apply(|change| proposals::discard(change, id)).await,
        _ => Err(unknown_action()),
    }
}
