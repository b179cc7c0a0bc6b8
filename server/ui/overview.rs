//! What needs attention or, on an empty installation, the steps to a first policy.

use std::sync::Arc;

use askama::Template;
use mcpolicy_policy::allowlist::Mode;
use mcpolicy_policy::audit::Event;

use super::charts::{Revisions, Trend};
use super::parts::*;
use super::visit::Visit;
use crate::audit::{self, Changes, Filter, Order};
use crate::catalogue::releases::view;
use crate::catalogue::servers;
use crate::error::Result;
use crate::inventory::fleet::{self, Device};
use crate::runtime::clock::{DAY, Time};
use crate::store::model::{AlertKind, ReleaseRecord};
use crate::workflows::watch::{self, Run};

const SHOWN: usize = 5;

#[derive(Template)]
#[template(path = "overview.html")]
struct Page<'a> {
    v: &'a Visit,
    servers: usize,
    is_empty: bool,
    concerns: Vec<Concern>,
    trend: Option<Trend>,
    revisions: Option<Revisions>,
    events: Vec<Event>,
}

/// One kind of thing that needs attention.
pub struct Concern {
    title: &'static str,
    total: usize,
    /// Addresses and texts.
    items: Vec<(String, String)>,
}

impl Concern {
    pub fn new<T>(
        title: &'static str,
        things: impl IntoIterator<Item = T>,
        describe: impl Fn(T) -> (String, String),
    ) -> Self {
        let mut things = things.into_iter();
        let items: Vec<_> = things.by_ref().take(SHOWN).map(describe).collect();
        Self {
            title,
            total: items.len() + things.count(),
            items,
        }
    }
}

fn concerns(v: &Visit, devices: &[Device], runs: &[Run]) -> Vec<Concern> {
    let (served, actor, soon) = (&v.served, &v.actor, Time::now().plus(30 * DAY));
    let page_of = |record: &ReleaseRecord| format!("/releases/{}", record.id);
    let waiting = served.waiting().filter_map(|record| {
        Some((
            record,
            record.waiting().find(|it| view::sees_request(actor, it))?,
        ))
    });
    let is_held = |alias: &str| {
        served
            .releases_of(alias)
            .any(|record| !record.grants.is_empty())
    };
    let unowned = served
        .servers
        .values()
        .filter(|server| server.details.owner.is_empty() && is_held(&server.alias));
    let tokens = served
        .tokens
        .values()
        .filter(|token| actor.is_admin() || token.owner == Some(v.person.id));
    let alerts: Vec<_> = served
        .open_alerts()
        .into_iter()
        .filter(|(record, _)| view::sees(actor, record))
        .collect();
    let alerts = |title, is_meant: fn(AlertKind) -> bool| {
        Concern::new(
            title,
            alerts.iter().filter(|(_, alert)| is_meant(alert.kind)),
            |(record, alert)| {
                (
                    format!("/servers/{}", record.alias),
                    format!("{}: {}", record.label(), alert.summary),
                )
            },
        )
    };
    let concerns = [
        alerts("Advisories", |kind| kind == AlertKind::Advisory),
        alerts("Changed or withdrawn packages", |kind| {
            [AlertKind::ChangedHash, AlertKind::Withdrawn].contains(&kind)
        }),
        Concern::new(
            "The watch is incomplete",
            runs.iter()
                .flat_map(|run| &run.failure)
                .filter(|_| actor.audits()),
            |why| ("/sources".into(), why.clone()),
        ),
        Concern::new("Waiting requests", waiting, |(record, request)| {
            (
                page_of(record),
                format!(
                    "{} for `{}`, since {}",
                    record.label(),
                    request.team,
                    request.made.at.date()
                ),
            )
        }),
        Concern::new(
            "Waiting for a second admin",
            served.proposals.values().filter(|_| actor.audits()),
            |proposal| ("/requests".into(), proposal.summary.clone()),
        ),
        Concern::new(
            "Ending within 30 days",
            served.expiring(soon).filter(|it| view::sees(actor, it)),
            |record: &Arc<ReleaseRecord>| {
                (
                    page_of(record),
                    format!(
                        "{} on {}",
                        record.label(),
                        record.next_expiry().unwrap_or_default().date()
                    ),
                )
            },
        ),
        Concern::new(
            "Exemptions ending within 7 days",
            served
                .exemptions
                .values()
                .filter(|it| actor.audits() && it.until < Time::now().plus(7 * DAY)),
            |it| {
                (
                    "/exemptions".into(),
                    format!(
                        "`{:.60}` in {} on {}",
                        it.launch,
                        it.repository,
                        it.until.date()
                    ),
                )
            },
        ),
        Concern::new(
            "Tokens expiring within 30 days",
            tokens.filter(|token| (Time::now()..soon).contains(&token.expires)),
            |token| {
                (
                    "/tokens".into(),
                    format!("`{}` on {}", token.name, token.expires.date()),
                )
            },
        ),
        Concern::new(
            "Devices behind",
            devices.iter().filter(|device| device.is_behind),
            |device| {
                (
                    address("/devices", [("q", device.name.into())]),
                    format!("{}, last seen {}", device.name, ago(device.last_seen)),
                )
            },
        ),
        alerts("Newer versions", |kind| kind == AlertKind::NewerVersion),
        Concern::new(
            "Teams in monitor mode",
            served
                .teams
                .values()
                .filter(|it| it.mode == Mode::Monitor && actor.audits()),
            |team| {
                (
                    format!("/teams/{}", team.slug),
                    format!("`{}` is not enforced yet", team.slug),
                )
            },
        ),
        Concern::new(
            "Servers with no owner",
            unowned.filter(|server| servers::may_describe(served, actor, &server.alias)),
            |server| {
                (
                    format!("/servers/{}", server.alias),
                    format!("`{}`", server.alias),
                )
            },
        ),
    ];
    concerns
        .into_iter()
        .filter(|concern| concern.total > 0)
        .collect()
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
    let devices: Vec<_> = fleet::devices(&inventory, &v.served.standings, &v.actor).collect();
    let days = if v.actor.audits() {
        fleet::trend(pool, &inventory, &v.served.standings).await?
    } else {
        Vec::new()
    };
    let page = Page {
        v,
        servers,
        is_empty: servers == 0 && v.served.blocks.is_empty() && v.actor.is_admin(),
        concerns: concerns(v, &devices, &watch::last_runs(pool, &v.served).await?),
        trend: Trend::new(&days),
        revisions: Revisions::new(&devices),
        events,
    };
    Ok(page.render()?)
}
