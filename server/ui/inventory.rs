//! What repositories and devices really have, by package or URL.

use std::collections::BTreeMap;

use askama::Template;

use super::parts::*;
use super::visit::{Done, Visit};
use crate::change::Actor;
use crate::error::Result;
use crate::inventory::bulk::{self, Picked, Proposed, Skipped};
use crate::inventory::groups::{self, Filter, Group};
use crate::inventory::{Inventory, Reporter};

#[derive(Template)]
#[template(path = "inventory.html")]
struct Page<'a> {
    v: &'a Visit,
    is_empty: bool,
    groups: Paged<Group<'a>>,
    /// The repositories that the search finds by name.
    named: Vec<&'a Reporter>,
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

    /// The list behind a count, for the same team.
    fn list(&self, fields: &[(&str, &str)]) -> String {
        let fields = fields
            .iter()
            .map(|(name, value)| (*name, (*value).to_owned()));
        address(
            "/inventory/uses",
            fields.chain([("team", self.v.query.text("team"))]),
        )
    }

    fn list_of(&self, group: &Group, filter: &str, value: &str) -> String {
        self.list(&[("subject", group.subject), (filter, value)])
    }
}

/// A subject as its kind and its name.
pub fn split(subject: &str) -> (&str, &str) {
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
    let (inventory, forecast, filter) = (v.inventory().await?, &v.served.forecast, filter(v));
    let page = Page {
        v,
        is_empty: inventory.is_empty(),
        groups: paged(
            &v.query,
            groups::groups(&inventory, forecast, &v.actor, &filter),
        ),
        named: filter.named(&inventory, &v.actor),
        indexes: groups::untrusted_indexes(&inventory, forecast, &v.actor, &filter),
        teams: v.teams(Actor::reads),
    };
    Ok(page.render()?)
}

fn ticked<'i>(v: &'i Visit, inventory: &'i Inventory) -> Picked<'i> {
    Picked::among(
        filter(v).reporters(inventory, &v.actor),
        &v.served.forecast,
        &v.posted.all("subjects"),
    )
}

/// The ticked groups, for the form that approves them.
pub async fn proposed(v: &Visit) -> Result<Proposed> {
    bulk::propose(&v.served, &ticked(v, &*v.inventory().await?))
}

pub async fn act(v: &Visit) -> Result<Done> {
    exempt(v, &ticked(v, &*v.inventory().await?)).await
}

/// Comes back to this very address.
pub async fn exempt(v: &Visit, picked: &Picked<'_>) -> Result<Done> {
    let outcome = v
        .change(|change| bulk::exempt(change, picked, v.posted.raw("reason")))
        .await?;
    Ok(Done::after(outcome, |done| {
        let mut lines = Skipped::in_words(&done.value.skipped);
        lines.insert(
            0,
            format!(
                "exempted {} for 30 days",
                count(done.value.exemptions, "entry")
            ),
        );
        Done::Go(v.request.uri().to_string(), lines.join("\n"))
    }))
}
