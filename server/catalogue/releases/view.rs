//! A release as one actor may see it.

use std::collections::BTreeMap;
use std::sync::Arc;

use mcpolicy_policy::release::Pin;
use serde::Serialize;
use serde_json::Value as Json;

use super::packages::CheckedPackage;
use crate::catalogue::alerts;
use crate::change::Actor;
use crate::error::{Error, Result};
use crate::runtime::clock::Time;
use crate::store::Catalog;
use crate::store::model::{Alert, GrantRecord, ReleaseRecord, Request, Stamp, State};

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Release)]
pub struct ReleaseView {
    pub id: i64,
    pub alias: String,
    /// As it stands for the teams that the caller can see.
    pub state: State,
    /// The step that led to this state.
    pub entered: Stamp,
    pub sunset: Option<Time>,
    /// The id of a block that covers it.
    pub block: Option<i64>,
    /// The path to the blocked package, if that is a dependency.
    pub blocked_through: Option<String>,
    /// The time as of which its dependencies are picked.
    pub frozen_at: Option<Time>,
    /// The command line or URL.
    pub launch: String,
    pub version: Option<String>,
    /// The entry that would be submitted to get this release.
    #[schema(value_type = Object)]
    pub entry: Json,
    pub pin: Pin,
    /// What a reviewer should know.
    pub risks: Vec<String>,
    /// What the indexes said of each of its packages.
    pub packages: Vec<CheckedPackage>,
    /// What the watch has found since.
    pub alerts: Vec<Alert>,
    /// By team.
    pub grants: BTreeMap<String, Arc<GrantRecord>>,
    /// The teams that have it as their own current release.
    pub current: Vec<String>,
    pub requests: Vec<Request>,
}

impl ReleaseView {
    pub fn new(catalog: &Catalog, actor: &Actor, record: &ReleaseRecord) -> Self {
        let current = catalog
            .servers
            .get(&record.alias)
            .into_iter()
            .flat_map(|server| &server.current);
        let grants = record.grants.iter().filter(|(team, _)| actor.reads(team));
        let (state, entered) = standing(actor, record);
        let block = catalog.block_on(record);
        Self {
            id: record.id,
            alias: record.alias.clone(),
            state,
            entered,
            sunset: record.sunset,
            block: block.map(|block| block.id),
            blocked_through: block
                .and_then(|it| it.coverage.path_in(record.resolution()))
                .map(str::to_owned),
            frozen_at: record.resolution().frozen_at().map(Time),
            launch: record.launch().line(),
            version: record.version(),
            entry: record.spec.to_entry(),
            pin: record.pin(),
            risks: record.spec.risks(record.resolution()),
            packages: CheckedPackage::all(catalog, record),
            alerts: alerts::of(catalog, record).into_iter().cloned().collect(),
            grants: grants
                .map(|(team, grant)| (team.clone(), grant.clone()))
                .collect(),
            current: current
                .filter(|(team, id)| **id == record.id && actor.reads(team))
                .map(|(team, _)| team.clone())
                .collect(),
            requests: record
                .requests
                .iter()
                .filter(|request| sees_request(actor, request))
                .cloned()
                .collect(),
        }
    }
}

pub fn sees_request(actor: &Actor, request: &Request) -> bool {
    actor.reports(&request.team) || actor.audits()
}

/// A release's state for the actor's teams, and the step that led to it. The record's own may be
/// another team's, with that team's requester, reason or comment.
pub fn standing(actor: &Actor, record: &ReleaseRecord) -> (State, Stamp) {
    let own = || (record.state, record.entered.clone());
    if actor.audits() || record.state == State::Revoked {
        return own();
    }
    let grants = record.grants.iter().filter(|(team, _)| actor.reads(team));
    if let Some(approved) = grants
        .map(|(_, it)| &it.approved)
        .min_by_key(|it| it.revision)
    {
        return if record.state == State::Deprecated {
            own()
        } else {
            (State::Approved, approved.clone())
        };
    }
    if let Some(request) = record.waiting().find(|it| sees_request(actor, it)) {
        return (State::Requested, request.made.clone());
    }
    let requests = record.requests.iter().filter(|it| sees_request(actor, it));
    let decisions = requests.filter_map(|request| request.decision.as_ref());
    let Some(last) = decisions.max_by_key(|it| it.made.revision) else {
        let (by, reason) = Default::default();
        return (
            record.state,
            Stamp {
                by,
                reason,
                ..record.entered
            },
        );
    };
    match record.state {
        State::Retired if last.approved || last.made == record.entered => own(),
        _ if last.approved => (
            State::Retired,
            Stamp {
                reason: String::new(),
                ..last.made.clone()
            },
        ),
        _ if last.withdrawn => (State::Retired, last.made.clone()),
        _ => (State::Rejected, last.made.clone()),
    }
}

/// Revoked launches are in every team's snapshot, so they are no secret.
pub fn sees(actor: &Actor, record: &ReleaseRecord) -> bool {
    actor.audits()
        || record.state == State::Revoked
        || record.grants.keys().any(|team| actor.reads(team))
        || record
            .requests
            .iter()
            .any(|request| sees_request(actor, request))
        || (actor.reads_every_team() && record.state != State::Requested)
}

pub fn visible(catalog: &Catalog, actor: &Actor, id: i64) -> Result<Arc<ReleaseRecord>> {
    let record = catalog.get::<ReleaseRecord>(id)?;
    if sees(actor, &record) {
        Ok(record)
    } else {
        Err(Error::forbidden("this release belongs to other teams"))
    }
}
