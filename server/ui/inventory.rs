//! What repositories and devices really have.

use std::collections::BTreeMap;

use askama::Template;

use super::parts::*;
use super::visit::{Done, Visit};
use crate::change::Actor;
use crate::error::Result;
use crate::inventory::fleet::{self, Device};
use crate::inventory::groups::{self, Filter, Group};

#[derive(Template)]
#[template(path = "inventory.html")]
struct Page<'a> {
    v: &'a Visit,
    is_empty: bool,
    groups: Paged<Group<'a>>,
    indexes: BTreeMap<&'a str, usize>,
    teams: Vec<String>,
}

impl Page<'_> {
    /// The block form, filled in for a group that has a package or a host.
    fn block_form(&self, subject: &str) -> Option<String> {
        let (kind, name) = match split(subject) {
            ("command" | "file", _) => return None,
            ("url", url) => ("host", url::Url::parse(url).ok()?.host_str()?.to_owned()),
            ("docker", name) => ("image", name.into()),
            (kind, name) => (kind, name.into()),
        };
        Some(address("/blocks", [("kind", kind.into()), ("name", name)]))
    }
}

/// A subject as its kind and its name.
fn split(subject: &str) -> (&str, &str) {
    let command = subject
        .split_once(':')
        .filter(|(kind, _)| ["command", "file"].contains(kind));
    subject
        .strip_prefix("pkg:")
        .and_then(|rest| rest.split_once('/'))
        .or(command)
        .unwrap_or(("url", subject))
}

fn filter(v: &Visit) -> Filter {
    Filter {
        q: v.query.optional("q"),
        team: v.posted.optional("team").or(v.query.optional("team")),
        failing: v.query.is_ticked("failing"),
    }
}

pub async fn show(v: &Visit) -> Result<String> {
    v.actor.require_overseer(&v.served)?;
    let inventory = v.inventory().await?;
    let groups = paged(
        &v.query,
        groups::groups(&inventory, &v.served.standings, &v.actor, &filter(v)),
    );
    let indexes = groups::untrusted_indexes(&inventory, &v.served.standings, &v.actor);
    Ok(Page {
        v,
        is_empty: inventory.is_empty(),
        groups,
        indexes,
        teams: v.teams(Actor::reads),
    }
    .render()?)
}

/// The ticked groups, for the form that approves them.
pub async fn snippet(v: &Visit) -> Result<String> {
    groups::snippet(&groups::failing(
        &*v.inventory().await?,
        &v.served.standings,
        &v.actor,
        &filter(v),
        &v.posted.all("subjects"),
    ))
}

pub async fn act(v: &Visit) -> Result<Done> {
    let inventory = v.inventory().await?;
    let entries = groups::failing(
        &inventory,
        &v.served.standings,
        &v.actor,
        &filter(v),
        &v.posted.all("subjects"),
    );
    let outcome = v
        .change(|change| {
            groups::exempt(
                change,
                &v.served.standings,
                &entries,
                v.posted.raw("reason"),
            )
        })
        .await?;
    let notice = |entries: usize| format!("exempted {} for 30 days", count(entries, "entry"));
    Ok(Done::after(outcome, |done| {
        Done::Go(v.request.uri().to_string(), notice(done.value))
    }))
}

#[derive(Template)]
#[template(path = "devices.html")]
struct Devices<'a> {
    v: &'a Visit,
    is_empty: bool,
    devices: Paged<Device<'a>>,
}

pub async fn devices(v: &Visit) -> Result<String> {
    v.actor.require_overseer(&v.served)?;
    let (inventory, wanted, only_behind) = (
        v.inventory().await?,
        v.query.text("q").to_lowercase(),
        v.query.is_ticked("behind"),
    );
    let mut all = fleet::devices(&inventory, &v.served.standings, &v.actor).peekable();
    let is_empty = all.peek().is_none();
    let found = all.filter(|it| {
        (it.is_behind || !only_behind) && (it.name.contains(&wanted) || it.team == wanted)
    });
    Ok(Devices {
        v,
        is_empty,
        devices: paged(&v.query, found),
    }
    .render()?)
}
