//! What needs attention or, on an empty installation, the steps to a first policy.

use super::concerns::{self, Concern};

use askama::Template;
use mcpolicy_policy::audit::Event;

use super::charts::{Revisions, Trend};
use super::parts::*;
use super::visit::Visit;
use crate::audit::{self, Changes, Filter, Order};
use crate::error::Result;
use crate::inventory::repositories::{self, Tally};
use crate::inventory::{fleet, groups};
use crate::workflows::watch::{self};

const SHOWN: usize = 5;

#[derive(Template)]
#[template(path = "overview.html")]
struct Page<'a> {
    v: &'a Visit,
    servers: usize,
    is_empty: bool,
    still_denied: Concern,
    concerns: Vec<Concern>,
    trend: Option<Trend>,
    revisions: Option<Revisions>,
    events: Vec<Event>,
}

pub async fn show(v: &Visit) -> Result<String> {
    let limit = if v.actor.audits() { SHOWN } else { 0 };
    let events = audit::page(
        &v.app.database.pool,
        &Filter::default(),
        Order::NewestFirst,
        Changes::Without,
        limit,
    )
    .await?;
    let is_theirs = |alias: &&String| {
        let mut allowed = v
            .served
            .releases_of(alias)
            .filter(|record| !v.served.is_blocked(record.id));
        allowed.any(|record| record.grants.keys().any(|team| v.actor.reads(team)))
    };
    let servers = v.served.servers.keys().filter(is_theirs).count();
    let (pool, inventory) = (&v.app.database.pool, v.inventory().await?);
    let devices: Vec<_> = fleet::devices(&inventory, &v.served, &v.actor).collect();
    let denied = groups::denied(&inventory, &v.served.forecast, &v.actor);
    let trend = if v.actor.audits() {
        let tally = Tally::of(&inventory, &v.served.forecast);
        Trend::new(&repositories::trend(pool, tally).await?, tally)
    } else {
        None
    };
    let page = Page {
        v,
        servers,
        is_empty: servers == 0 && v.served.blocks.is_empty() && v.actor.is_admin(),
        still_denied: concerns::still_denied(&denied),
        concerns: concerns::all(v, &devices, &watch::last_runs(pool, &v.served).await?),
        trend,
        revisions: Revisions::new(&devices),
        events,
    };
    Ok(page.render()?)
}
