//! What needs attention or, on an empty installation, the steps to a first policy.

use super::concerns::{self, Concern};
use crate::change::Change;
use crate::error::Error;
use crate::store::model::SourceKind;
use crate::supply::sources::{self, NewSource};
use crate::supply::suggest;

use askama::Template;
use mcpolicy_policy::audit::Event;

use super::charts::{Revisions, Trend};
use super::parts::*;
use super::visit::{Done, Visit};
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
    /// The addresses to offer for npm and PyPI, while no index is set.
    indexes: Option<[String; 2]>,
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
    let is_empty = servers == 0 && v.served.blocks.is_empty() && v.actor.is_admin();
    let page = Page {
        indexes: if is_empty && !v.served.has_index() {
            Some(offered_indexes().await?)
        } else {
            None
        },
        v,
        servers,
        is_empty,
        still_denied: concerns::still_denied(&denied),
        concerns: concerns::all(v, &devices, &watch::last_runs(pool, &v.served).await?),
        trend,
        revisions: Revisions::new(&devices),
        events,
    };
    Ok(page.render()?)
}

const INDEXES: [SourceKind; 2] = [SourceKind::Npm, SourceKind::Pypi];

async fn offered_indexes() -> Result<[String; 2]> {
    // Asking npm and pip takes a second.
    static KNOWN: tokio::sync::OnceCell<Vec<suggest::Suggestion>> =
        tokio::sync::OnceCell::const_new();
    let known = KNOWN.get_or_try_init(suggest::suggestions).await?;
    Ok(INDEXES.map(|kind| {
        known
            .iter()
            .find(|it| it.kind == kind)
            .map(|it| it.url.clone())
            .unwrap_or_default()
    }))
}

pub async fn act(v: &Visit) -> Result<Done> {
    v.actor.require_admin()?;
    let given = Vec::from_iter(
        INDEXES
            .into_iter()
            .filter_map(|kind| Some((kind, v.posted.optional(kind.as_str())?))),
    );
    if given.is_empty() {
        return Err(Error::invalid(
            "npm",
            "give the address of at least one index",
        ));
    }
    let set = |change: &mut Change, (kind, url): (SourceKind, String)| {
        let (images, token_url, username, password) = Default::default();
        let set = sources::set(
            change,
            &NewSource {
                kind,
                url,
                images,
                token_url,
                username,
                password,
            },
        );
        set.map(drop).map_err(|error| match error.fields.first() {
            Some(problem) => Error::invalid(kind.as_str(), &problem.message),
            None => error,
        })
    };
    v.apply_and_go("/add", |change| {
        given.into_iter().try_for_each(|it| set(change, it))
    })
    .await
}
