//! The lists of repositories and devices, and the page of each.

use askama::Template;
use mcpolicy_policy::allowlist::{Mode, Teams};
use mcpolicy_policy::inventory::Kind;

use super::form::unknown_action;
use super::parts::*;
use super::visit::{Done, Visit};
use crate::change::Actor;
use crate::error::Result;
use crate::inventory::Reporter;
use crate::inventory::bulk::Picked;
use crate::inventory::fleet::{self, Device};
use crate::inventory::forecast::Standing;
use crate::inventory::repositories::{self, Filter, NextScan, Repository};
use crate::inventory::upkeep::Step;
use crate::inventory::uses::{Use, Uses};
use crate::workflows::inventory::take_step;

#[derive(Template)]
#[template(path = "repositories.html")]
struct Repositories<'a> {
    v: &'a Visit,
    is_empty: bool,
    teams: Vec<String>,
    repositories: Paged<Repository<'a>>,
}

pub async fn repositories(v: &Visit) -> Result<String> {
    v.actor.require_overseer(&v.served)?;
    let inventory = v.inventory().await?;
    let filter = Filter {
        q: v.query.optional("q"),
        team: v.query.optional("team"),
        standing: v.query.parsed("standing")?,
    };
    let page = Repositories {
        v,
        is_empty: !inventory
            .visible_to(&v.actor)
            .any(|it| it.kind == Kind::Repository),
        teams: v.teams(Actor::reads),
        repositories: paged(
            &v.query,
            repositories::list(&inventory, &v.served.forecast, &v.actor, &filter),
        ),
    };
    Ok(page.render()?)
}

#[derive(Template)]
#[template(path = "devices.html")]
struct Devices<'a> {
    v: &'a Visit,
    is_empty: bool,
    teams: Vec<String>,
    devices: Paged<Device<'a>>,
}

pub async fn devices(v: &Visit) -> Result<String> {
    v.actor.require_overseer(&v.served)?;
    let (inventory, wanted) = (v.inventory().await?, v.query.text("q").to_lowercase());
    let (team, revision) = (v.query.optional("team"), v.query.raw("revision"));
    let before = v.query.number::<i64>("before")?;
    let has_policy = |it: &Device| match v.query.raw("behind") {
        "" => true,
        "no" => !it.is_behind,
        _ => it.is_behind,
    };
    let has_revision = |it: &Device| match it.revision {
        Some(own) => {
            (revision.is_empty() || revision == own.to_string()) && before.is_none_or(|it| own < it)
        }
        None => ["", "none"].contains(&revision) && before.is_none(),
    };
    let is_named = |it: &Device| {
        (it.name.contains(&wanted) || it.team == wanted)
            && team
                .as_ref()
                .is_none_or(|team| Teams::from(it.team).names(team))
    };
    let mut all = fleet::devices(&inventory, &v.served, &v.actor).peekable();
    let page = Devices {
        v,
        is_empty: all.peek().is_none(),
        teams: v.teams(Actor::reads),
        devices: paged(
            &v.query,
            all.filter(has_policy).filter(has_revision).filter(is_named),
        ),
    };
    Ok(page.render()?)
}

#[derive(Template)]
#[template(path = "reporter.html")]
struct Page<'a> {
    v: &'a Visit,
    reporter: &'a Reporter,
    repository: Option<Repository<'a>>,
    device: Option<Device<'a>>,
    gap: Option<&'static str>,
    entries: Paged<Use<'a>>,
    teams: Vec<String>,
}

/// The two pages differ in their path.
fn kind(v: &Visit) -> Kind {
    if v.request.path().starts_with("/devices") {
        Kind::Device
    } else {
        Kind::Repository
    }
}

pub async fn show(v: &Visit) -> Result<String> {
    v.actor.require_overseer(&v.served)?;
    let (inventory, forecast, kind) = (v.inventory().await?, &v.served.forecast, kind(v));
    let reporter = inventory.find(&v.actor, kind, v.query.raw("name"))?;
    let uses = Uses::of(reporter, forecast);
    let page = Page {
        v,
        reporter,
        repository: (kind == Kind::Repository).then(|| Repository::new(forecast, reporter)),
        device: (kind == Kind::Device).then(|| Device::new(forecast, reporter)),
        gap: forecast.gap(reporter),
        entries: Paged {
            items: uses.rows(forecast, skipped(&v.query), PAGE_SIZE),
            pager: pager(&v.query, uses.len()),
        },
        teams: v.teams(Actor::reads),
    };
    Ok(page.render()?)
}

pub async fn act(v: &Visit) -> Result<Done> {
    v.actor.require_admin()?;
    let (form, kind, name) = (&v.posted, kind(v), v.query.raw("name"));
    let (step, next) = match form.action().0 {
        "exempt" => {
            let inventory = v.inventory().await?;
            let reporter = inventory.find(&v.actor, kind, name)?;
            let picked = Picked::among(
                [reporter].into_iter(),
                &v.served.forecast,
                &form.all("subject"),
            );
            return super::inventory::exempt(v, &picked.with_fingerprint(form.raw("fingerprint")))
                .await;
        }
        "move" => (Step::Move(form.text("team").into()), page_of(kind, name)),
        "forget" => (Step::Forget, list_of(kind).into()),
        _ => return Err(unknown_action()),
    };
    let done = take_step(v.app, &v.actor, kind, name, step, form.raw("reason")).await?;
    Ok(Done::Go(next, done.notice()))
}
