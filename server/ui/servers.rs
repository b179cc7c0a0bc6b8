//! The catalogue, and one server with its releases and the steps of an upgrade.

use super::form::Shown;
use crate::catalogue::releases::view;
use crate::examinations::dependencies;
use mcpolicy_policy::allowlist::ORG;
use mcpolicy_policy::allowlist::block::Trees;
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
    holders: Option<&'a Trees>,
}

impl Catalogue<'_> {
    /// The way to the dependency that was searched for, in each release that has it.
    fn paths(&self, listed: &Listed) -> Vec<(i64, String)> {
        let path = |it: &&Arc<ReleaseRecord>| {
            Some((
                it.id,
                self.holders?.get(&it.resolution().tree_key()?)?.clone(),
            ))
        };
        listed.releases.iter().filter_map(path).collect()
    }
    fn main<'r>(&self, listed: &'r Listed) -> Option<&'r ReleaseRecord> {
        main_release(self.v, listed)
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

/// The release that stands for a server: a current one, or else the newest that is held, or else
/// the newest.
fn main_release<'c>(v: &Visit, listed: &Listed<'c>) -> Option<&'c ReleaseRecord> {
    let rank = |record: &&&Arc<ReleaseRecord>| {
        let is_current = |(team, id): (&String, &i64)| *id == record.id && v.actor.reads(team);
        let state = view::standing(&v.actor, record).0;
        (
            listed.server.current.iter().any(is_current),
            state.is_allowed(),
            state == State::Requested,
            record.id,
        )
    };
    listed
        .releases
        .iter()
        .max_by_key(rank)
        .map(|record| &***record)
}

pub async fn list(v: &Visit) -> Result<String> {
    let search = Search {
        q: v.query.optional("q"),
        team: v.query.optional("team"),
        state: v.query.parsed("state")?,
        dependency: v.query.optional("dependency"),
    };
    let holders = dependencies::search(&v.app.database.pool, &search).await?;
    let found = paged(
        &v.query,
        servers::search(&v.served, &v.actor, &search, holders.as_ref(), "")?,
    );
    let is_filtered =
        search.q.is_some() || search.team.is_some() || search.state.is_some() || holders.is_some();
    Ok(Catalogue {
        v,
        found,
        teams: v.teams(Actor::reads),
        is_filtered,
        holders: holders.as_ref(),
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
    /// The form, filled in with the current release.
    next_release: String,
}

/// Two releases that some team may run side by side.
struct Upgrade<'a> {
    old: &'a ReleaseRecord,
    new: &'a ReleaseRecord,
    /// The teams that may run the new release, and whose configs still get an older one.
    lagging: Vec<&'a String>,
    readiness: Readiness,
}

impl Upgrade<'_> {
    /// Where no device reports, only the promotion shows it.
    fn is_shipped(&self) -> bool {
        match self.readiness.devices {
            0 => self.is_promoted(),
            devices => self.readiness.ready == devices,
        }
    }

    fn is_promoted(&self) -> bool {
        self.lagging.is_empty()
    }

    fn is_deprecated(&self) -> bool {
        self.old.state == State::Deprecated
    }

    /// The class of each of the last four steps.
    fn progress(&self, step: usize) -> &'static str {
        let done = [
            self.is_shipped(),
            self.is_promoted(),
            self.is_deprecated(),
            false,
        ];
        match done.iter().position(|is_done| !is_done) {
            _ if done[step] => "done",
            Some(next) if next == step => "now",
            _ => "",
        }
    }
}

fn upgrade<'a>(v: &'a Visit, inventory: &Inventory, listed: &Listed<'a>) -> Option<Upgrade<'a>> {
    let is_held = |record: &&&Arc<ReleaseRecord>| {
        record.grants.keys().any(|team| v.actor.reads(team)) && !v.served.is_blocked(record.id)
    };
    let mut held = listed.releases.iter().filter(is_held);
    let new = held.find(|record| record.state == State::Approved)?;
    let may_run_new = |team: &String| new.grants.contains_key(ORG) || new.grants.contains_key(team);
    let old = held.find(|old| {
        old.grants
            .keys()
            .any(|team| team == ORG || may_run_new(team))
    })?;
    let server = v.served.servers.get(&new.alias)?;
    let teams: BTreeSet<_> = new.grants.keys().chain(server.current.keys()).collect();
    let lags = |team: &&String| {
        v.actor.reads(team)
            && may_run_new(team)
            && v.served.current(&new.alias, &[team]) != Some(new.id)
    };
    let lagging: Vec<_> = teams.into_iter().filter(lags).collect();
    // Where others still need the old release, the upgrade is over for these teams.
    let replaces_it = old.grants.keys().all(may_run_new);
    (replaces_it || !lagging.is_empty()).then(|| Upgrade {
        old,
        new,
        lagging,
        readiness: fleet::readiness(inventory, &v.served, &v.actor, new),
    })
}

pub async fn show(v: &Visit) -> Result<String> {
    let alias = v.param("alias");
    let mut listed = Listed::find(&v.served, &v.actor, alias)?;
    let inventory = v.inventory().await?;
    let upgrade = upgrade(v, &inventory, &listed);
    let main = main_release(v, &listed).map_or(0, |record| record.id);
    listed.releases.sort_by_key(|record| !record.is_live());
    let Paged { items, pager } = paged(&v.query, &listed.releases);
    let page = Page {
        v,
        server: &listed.server,
        cards: Paged {
            items: items
                .into_iter()
                .map(|record| Card::new(v, &inventory, record))
                .collect(),
            pager,
        },
        upgrade,
        warnings: enforcement::warnings(&v.served, &v.actor, alias)?,
        may_describe: servers::may_describe(&v.served, &v.actor, alias),
        next_release: format!("/add?release={main}"),
    };
    Ok(page.render()?)
}

fn shown(details: &Details) -> Shown {
    Shown::default()
        .text("title", &details.title)
        .text("description", &details.description)
        .text("owner", &details.owner)
        .text("links", details.links.join("\n"))
        .text("registry_name", &details.registry_name)
}

pub async fn act(v: &Visit) -> Result<Done> {
    if v.posted.action().0 != "describe" {
        return super::release::act(v).await;
    }
    let alias = v.param("alias");
    v.apply(|change| {
        let form =
            shown(&Listed::find(change, change.actor, alias)?.server.details).merge(&v.posted)?;
        let [title, description, owner, registry_name] =
            ["title", "description", "owner", "registry_name"].map(|name| form.text(name));
        let links = form
            .raw("links")
            .split_whitespace()
            .map(str::to_owned)
            .collect();
        let details = Details {
            title,
            description,
            owner,
            links,
            registry_name,
        };
        servers::describe(change, alias, &details)
    })
    .await
}
