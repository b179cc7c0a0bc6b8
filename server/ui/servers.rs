//! The catalogue, and one server with its releases and the steps of an upgrade.

use std::collections::BTreeSet;
use std::sync::Arc;

use askama::Template;

use super::parts::*;
use super::release::Card;
use super::visit::{Done, Visit};
use crate::catalogue::servers::{self, Listed, Search};
use crate::change::Actor;
use crate::delivery::enforcement;
use crate::error::Result;
use crate::inventory::Inventory;
use crate::inventory::fleet::{self, Readiness};
use crate::store::model::{Details, ReleaseRecord, Server, State};

#[derive(Template)]
#[template(path = "servers.html")]
struct Catalogue<'a> {
    v: &'a Visit,
    found: Paged<Listed<'a>>,
    teams: Vec<String>,
    is_filtered: bool,
}

impl Catalogue<'_> {
    /// The release that stands for a server: a current one, or else the newest.
    fn main<'r>(&self, listed: &'r Listed) -> Option<&'r ReleaseRecord> {
        let is_current = |record: &&&Arc<ReleaseRecord>| {
            listed.server.current.values().any(|id| *id == record.id)
        };
        listed
            .releases
            .iter()
            .find(is_current)
            .or(listed.releases.first())
            .map(|record| &***record)
    }

    fn holders<'r>(&self, listed: &'r Listed) -> BTreeSet<&'r String> {
        listed
            .releases
            .iter()
            .flat_map(|record| record.grants.keys())
            .filter(|team| self.v.actor.reads(team))
            .collect()
    }
}

pub async fn list(v: &Visit) -> Result<String> {
    let search = Search {
        q: v.query.optional("q"),
        team: v.query.optional("team"),
        state: v.query.parsed("state")?,
    };
    let found = paged(&v.query, servers::search(&v.served, &v.actor, &search, "")?);
    let is_filtered = search.q.is_some() || search.team.is_some() || search.state.is_some();
    Ok(Catalogue {
        v,
        found,
        teams: v.teams(Actor::reads),
        is_filtered,
    }
    .render()?)
}

#[derive(Template)]
#[template(path = "server.html")]
struct Page<'a> {
    v: &'a Visit,
    server: &'a Server,
    cards: Paged<Card<'a>>,
    upgrade: Option<Upgrade<'a>>,
    warnings: Vec<String>,
    may_describe: bool,
    /// The form, filled in with the newest release.
    next_release: String,
}

/// Two releases that some team may run side by side.
struct Upgrade<'a> {
    old: &'a ReleaseRecord,
    new: &'a ReleaseRecord,
    /// The first of the five steps that is still to do.
    step: usize,
    readiness: Readiness,
}

fn upgrade<'a>(v: &Visit, inventory: &Inventory, listed: &Listed<'a>) -> Option<Upgrade<'a>> {
    let mut held = listed
        .releases
        .iter()
        .filter(|record| !record.grants.is_empty() && !v.served.is_blocked(record.id));
    let new = held.find(|record| record.state == State::Approved)?;
    let org = mcpolicy_policy::allowlist::ORG;
    let shares_a_team = |old: &ReleaseRecord| {
        new.grants.contains_key(org)
            || old
                .grants
                .keys()
                .any(|team| team == org || new.grants.contains_key(team))
    };
    let old = held.find(|old| shares_a_team(old))?;
    let is_promoted = new
        .grants
        .keys()
        .all(|team| v.served.current(&new.alias, &[team]) == Some(new.id));
    // Where others still need the old release, the upgrade is over for these teams.
    let replaces_it =
        new.grants.contains_key(org) || old.grants.keys().all(|team| new.grants.contains_key(team));
    let step = match (is_promoted, old.state) {
        (false, _) => 2,
        (true, State::Approved) => 4,
        _ => 5,
    };
    (replaces_it || !is_promoted).then(|| Upgrade {
        old,
        new,
        step,
        readiness: fleet::readiness(inventory, &v.served.standings, &v.actor, new),
    })
}

pub async fn show(v: &Visit) -> Result<String> {
    let alias = v.param("alias");
    let mut listed = Listed::find(&v.served, &v.actor, alias)?;
    let inventory = v.inventory().await?;
    let upgrade = upgrade(v, &inventory, &listed);
    let newest = listed.releases.first().map(|record| {
        serde_json::json!({ "mcpServers": { alias: record.spec.to_entry() } }).to_string()
    });
    listed
        .releases
        .sort_by_key(|record| record.grants.is_empty() && record.waiting().next().is_none());
    let Paged { items, pager } = paged(&v.query, &listed.releases);
    let page = Page {
        v,
        server: listed.server,
        cards: Paged {
            items: items
                .into_iter()
                .map(|record| Card::new(v, &inventory, record))
                .collect(),
            pager,
        },
        upgrade,
        warnings: enforcement::side_by_side_warnings(&v.served, &v.actor, alias)?,
        may_describe: servers::may_describe(&v.served, &v.actor, alias),
        next_release: address("/add", [("snippet", newest.unwrap_or_default())]),
    };
    Ok(page.render()?)
}

pub async fn act(v: &Visit) -> Result<Done> {
    if v.posted.action().0 != "describe" {
        return super::release::act(v).await;
    }
    let [title, description, owner, registry_name] =
        ["title", "description", "owner", "registry_name"].map(|name| v.posted.text(name));
    let links = v
        .posted
        .raw("links")
        .split_whitespace()
        .map(str::to_owned)
        .collect();
    v.apply(|change| {
        servers::describe(
            change,
            v.param("alias"),
            &Details {
                title,
                description,
                owner,
                links,
                registry_name,
            },
        )
    })
    .await
}
