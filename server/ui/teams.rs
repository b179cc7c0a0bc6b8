//! Teams, and one team with its allowlist and downloads.

use super::form::Shown;
use crate::examinations::tools::Budget;
use mcpolicy_policy::release::SharedSecret;
use std::sync::Arc;

use askama::Template;
use mcpolicy_policy::allowlist::{Allowlist, Grant, Mode, ORG, date};
use mcpolicy_policy::clients::{Os, copilot};

use super::form::unknown_action;
use super::parts::*;
use super::uses::Impact;
use super::visit::{Done, Revealed, Visit};
use crate::access::links::{self, LinkView, NewLink};
use crate::catalogue::teams::{self, NewTeam, TeamEdit};
use crate::change::Actor;
use crate::delivery::enforcement::{self, ClientReport, ManagedFile};
use crate::delivery::registry::Registry;
use crate::error::Result;
use crate::inventory::question::Question;
use crate::store::model::{Link, Team};

const MODES: [(&str, &str); 2] = [("enforce", "Enforce"), ("monitor", "Monitor")];

#[derive(Template)]
#[template(path = "teams.html")]
struct List<'a> {
    v: &'a Visit,
    teams: Vec<Arc<Team>>,
}

impl List<'_> {
    fn members(&self, team: &str) -> usize {
        self.v
            .served
            .people
            .values()
            .filter(|person| !person.disabled && (team == ORG || person.teams.contains(team)))
            .count()
    }
}

pub async fn list(v: &Visit) -> Result<String> {
    let teams = v
        .teams(Actor::reads)
        .iter()
        .map(|slug| v.served.get(slug))
        .collect::<Result<_>>()?;
    Ok(List { v, teams }.render()?)
}

pub async fn create(v: &Visit) -> Result<Done> {
    let new = NewTeam {
        slug: v.posted.text("slug"),
        title: v.posted.text("title"),
        mode: v.posted.parsed("mode")?.unwrap_or_default(),
    };
    v.apply_and_go(&format!("/teams/{}", new.slug), |change| {
        teams::create(change, &new)
    })
    .await
}

#[derive(Template)]
#[template(path = "team.html")]
struct Page<'a> {
    v: &'a Visit,
    allowlist: &'a Allowlist,
    /// Absent for a union of teams.
    team: Option<&'a Arc<Team>>,
    /// With whether each is current.
    grants: Paged<(bool, &'a Grant)>,
    /// Of the servers that go into a config unasked.
    budget: Budget,
    clients: Vec<ClientReport>,
    registry: &'a Registry,
    /// Who breaks if it is enforced.
    impact: Impact,
    links: Vec<&'a Arc<Link>>,
    shared_secrets: Vec<SharedSecret<'a>>,
    /// How full Copilot's file is, in per cent, if Copilot is in use.
    copilot_share: Option<usize>,
}

impl Page<'_> {
    fn files_by_os<'c>(
        &self,
        client: &'c ClientReport,
    ) -> impl Iterator<Item = (Os, &'c [ManagedFile])> {
        client
            .managed
            .chunk_by(|a, b| a.os == b.os)
            .map(|files| (files[0].os, files))
    }

    fn has_own(&self, grant: &Grant) -> bool {
        let record = self.v.served.releases.get(&grant.release.id);
        record.is_some_and(|record| {
            self.allowlist
                .team
                .slugs()
                .any(|team| record.grants.contains_key(team))
        })
    }
}

pub async fn show(v: &Visit) -> Result<String> {
    let view = v.served.view_for(&v.actor, v.param("team"))?;
    let allowlist = &view.allowlist;
    let grants = allowlist
        .servers()
        .flat_map(|grants| grants.iter().enumerate())
        .map(|(position, grant)| (position == 0, grant));
    let inventory = if allowlist.is_enforced() {
        Arc::default()
    } else {
        v.inventory().await?
    };
    let usual = allowlist
        .current()
        .filter(|it| !it.optional)
        .map(|it| &*it.release);
    let page = Page {
        v,
        allowlist,
        budget: Budget::of(&v.app.database.pool, usual).await?,
        team: v.served.teams.get(allowlist.team.as_str()),
        grants: paged(&v.query, grants),
        clients: enforcement::report(allowlist),
        shared_secrets: SharedSecret::among(allowlist.grants.iter().map(|it| &*it.release)),
        registry: v.served.registry(&view),
        impact: Impact::new(
            v,
            &inventory,
            &Question::BreaksIfEnforced(allowlist.team.to_string()),
        ),
        links: v
            .served
            .links
            .values()
            .filter(|link| link.team == allowlist.team.as_str())
            .collect(),
        copilot_share: copilot::CLIENT
            .is_in_use(&allowlist.settings)
            .then(|| copilot::size(allowlist) * 100 / copilot::SIZE_LIMIT),
    };
    Ok(page.render()?)
}

pub async fn act(v: &Visit) -> Result<Done> {
    let (form, team) = (&v.posted, v.param("team"));
    match form.action() {
        ("edit", _) => {
            v.apply(|change| {
                change.actor.require_admin()?;
                let form = shown(&*change.get(team)?).merge(form)?;
                let edit = TeamEdit {
                    title: Some(form.text("title")),
                    gallery_url: Some(form.text("gallery_url")),
                    ..TeamEdit::default()
                };
                teams::edit(change, team, &edit)
            })
            .await
        }
        ("mode", _) => {
            let edit = TeamEdit {
                mode: Some(form.required("mode")?),
                reason: form.text("reason"),
                ..TeamEdit::default()
            };
            v.apply(|change| teams::edit(change, team, &edit)).await
        }
        ("delete", _) => {
            v.apply_and_go("/teams", |change| teams::delete(change, team))
                .await
        }
        ("link", _) => {
            let new = NewLink {
                name: form.text("name"),
                gallery: form.is_ticked("gallery"),
            };
            let outcome = v
                .change_once(|change| links::create(change, team, &new, &v.app.public_url))
                .await?;
            Ok(Done::after(outcome, |done| reveal_link(done.value)))
        }
        ("unlink", id) => v.apply(|change| links::delete(change, id)).await,
        _ => Err(unknown_action()),
    }
}

fn reveal_link(link: LinkView) -> Done {
    let advice = "Anyone who has it can read this team's servers. Paste it as it is wherever a client asks for a \
        registry's URL, or add `/.mcp.json` for the config.";
    Done::Reveal(Revealed {
        title: format!("The link `{}`", link.name),
        value: link.url.unwrap_or_default(),
        advice: advice.into(),
    })
}

fn shown(team: &Team) -> Shown {
    let gallery_url = team.gallery_url.as_deref().unwrap_or_default();
    Shown::default()
        .text("title", &team.title)
        .text("gallery_url", gallery_url)
}
