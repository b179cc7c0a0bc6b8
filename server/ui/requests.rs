//! What waits for a decision, and what became of one's own requests.

use crate::audit::{self, Changes, Filter, Order};
use crate::examinations;
use crate::runtime::clock::{DAY, Time};
use crate::store::model::Action;
use mcpolicy_policy::audit::Event;
use std::collections::HashMap;
use std::sync::Arc;

use askama::Template;

use super::form::unknown_action;
use super::parts::*;
use super::visit::{Done, Visit};
use crate::catalogue::releases::{requests, view};
use crate::commit::proposals::{self, ProposalView};
use crate::error::Result;
use crate::store::model::{ReleaseRecord, Request};

#[derive(Template)]
#[template(path = "requests.html")]
struct Page<'a> {
    v: &'a Visit,
    waiting: Paged<(&'a Arc<ReleaseRecord>, Vec<&'a Request>)>,
    outcomes: HashMap<i64, String>,
    decided: Vec<(&'a Arc<ReleaseRecord>, &'a Request)>,
    proposals: Vec<ProposalView>,
    /// The events that discarded the visitor's proposals.
    discarded: Vec<Event>,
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
        .filter(|it| v.actor.audits() || it.proposer == v.person.id)
        .map(|proposal| (&**proposal).into())
        .collect();
    let waiting = paged(
        &v.query,
        waiting.filter(|(_, requests)| !requests.is_empty()),
    );
    let shown = waiting.items.iter().map(|(record, _)| &*record.release);
    Ok(Page {
        v,
        outcomes: examinations::outcomes(&v.app.database.pool, shown).await?,
        waiting,
        decided,
        proposals,
        discarded: discarded(v).await?,
    }
    .render()?)
}

async fn discarded(v: &Visit) -> Result<Vec<Event>> {
    let filter = Filter {
        action: Some(Action::ProposalDiscarded.as_str().into()),
        since: Some(Time::now().plus(-30 * DAY)),
        ..Filter::default()
    };
    let pool = &v.app.database.pool;
    let mut events =
        audit::page(pool, &filter, Order::NewestFirst, Changes::With, PAGE_SIZE).await?;
    events.retain(|event| {
        event
            .changes
            .iter()
            .any(|it| it.before["proposer"] == v.person.id)
    });
    Ok(events)
}

pub async fn act(v: &Visit) -> Result<Done> {
    match v.posted.action() {
        ("confirm", id) => v.apply(|change| proposals::confirm(change, id)).await,
        ("discard", id) => {
            v.apply(|change| proposals::discard(change, id, v.posted.raw("reason")))
                .await
        }
        _ => Err(unknown_action()),
    }
}
