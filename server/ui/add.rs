//! Paste a snippet, see what it would run and what is wrong with it, fix it, and approve it or ask
//! for it.

use super::editor::Editor;
use super::form::Shown;
use super::grant_forms;
use crate::inventory::bulk::{self, Gain, Proposed};
use crate::store::model::Terms;
use std::collections::BTreeSet;
use std::sync::Arc;

use askama::Template;
use mcpolicy_policy::allowlist::{Grant, ORG};
use mcpolicy_policy::release::{Pin, Problem, Release, Spec};
use mcpolicy_policy::resolve::Resolution;
use serde_json::json;

use super::form::unknown_action;
use super::parts::*;
use super::visit::{Done, Visit};
use crate::catalogue::releases::submit::{self, Submission};
use crate::catalogue::releases::view;
use crate::change::Actor;
use crate::error::{Error, Result};
use crate::store::model::{ReleaseRecord, SourceKind};
use crate::supply::review::{self, Review};

#[derive(Template)]
#[template(path = "add.html")]
struct Page<'a> {
    v: &'a Visit,
    snippet: String,
    /// Why the snippet could not be read.
    unreadable: Option<String>,
    servers: Vec<(Editor, Result<Review, Problem>)>,
    teams: Vec<String>,
    is_direct: bool,
    /// The release that the form was filled in from.
    model: Option<Arc<ReleaseRecord>>,
    /// What the inventory proposed, if that is where the form comes from.
    proposed: Proposed,
    /// By position, what approving a server would do for the repositories that use it.
    gains: Vec<(usize, Gain)>,
}

impl Page<'_> {
    fn reviews(&self) -> impl Iterator<Item = &Review> {
        self.servers
            .iter()
            .filter_map(|(_, review)| review.as_ref().ok())
    }

    fn any(&self, holds: impl Fn(&Resolution) -> bool) -> bool {
        self.reviews().any(|review| holds(&review.draft.resolution))
    }

    fn has_unpinned(&self) -> bool {
        self.any(|launch| Pin::of(launch) == Pin::Command)
    }

    /// `org` is everyone, so while there is a choice it is ticked only for a new release of what
    /// everyone already has.
    fn ticked_teams(&self) -> Vec<String> {
        if !self.proposed.teams.is_empty() {
            // Under `org` it would go to every other team as well.
            let teams = self
                .proposed
                .teams
                .iter()
                .filter(|it| *it != ORG || self.proposed.teams.len() == 1);
            return teams.cloned().collect();
        }
        if let Some(model) = self.model.as_ref().filter(|it| !it.grants.is_empty()) {
            return model.grants.keys().cloned().collect();
        }
        if let Some(model) = &self.model {
            let own = model
                .requests
                .iter()
                .filter(|it| it.requester == self.v.person.id);
            return own.map(|request| request.team.clone()).collect();
        }
        let chosen = self.v.chosen_team();
        if chosen != ORG || self.teams.len() == 1 {
            return vec![chosen];
        }
        let holds = |team: &String, review: &Review| {
            self.v
                .served
                .releases_of(&review.alias)
                .any(|record| record.grants.contains_key(team))
        };
        self.teams
            .iter()
            .filter(|team| self.reviews().all(|review| holds(team, review)))
            .cloned()
            .collect()
    }

    /// A new release starts with the terms on which a ticked team has the server now.
    fn terms(&self) -> Shown {
        let (served, teams) = (&self.v.served, self.ticked_teams());
        let held = |review: &Review, team: &String| {
            let current = || {
                served
                    .releases
                    .get(&served.current(&review.alias, &[team])?)
            };
            let record = self
                .model
                .as_ref()
                .or(self.known(review))
                .or_else(current)?;
            Some(
                &record
                    .grants
                    .get(team)
                    .filter(|_| self.v.actor.reads(team))?
                    .terms,
            )
        };
        let narrowest = match self.servers.as_slice() {
            [(_, Ok(review))] => teams
                .iter()
                .filter_map(|team| held(review, team))
                .fold(Terms::default(), |all, terms| all.over(terms)),
            _ => Terms::default(),
        };
        grant_forms::shown(&narrowest)
    }

    fn teams_in_question(&self) -> BTreeSet<String> {
        let ticked = match self.v.posted.action().0 {
            "submit" => self.v.posted.all("teams"),
            _ => self.ticked_teams().into_iter().collect(),
        };
        if ticked.is_empty() {
            [ORG.into()].into()
        } else {
            ticked
        }
    }

    async fn count_gains(&mut self) -> Result<()> {
        let v = self.v;
        let reviews = self
            .servers
            .iter()
            .enumerate()
            .filter_map(|(at, (_, it))| Some((at, it.as_ref().ok()?)));
        let grant = |(at, review): (usize, &Review)| {
            // No stored release has a negative id.
            let release = Release::new(
                -1 - at as i64,
                review.alias.clone(),
                review.draft.spec.clone(),
            );
            let (optional, repositories) = (
                v.posted.is_ticked("optional"),
                v.posted.words::<Vec<_>>("repositories"),
            );
            let repositories = repositories
                .iter()
                .map(|it| mcpolicy_policy::allowlist::repository_name(it))
                .collect();
            (
                at,
                Grant {
                    release: release.into(),
                    optional,
                    until: None,
                    sunset: None,
                    repositories,
                },
            )
        };
        let (positions, grants): (Vec<_>, Vec<_>) = reviews
            .filter(|(_, it)| it.problems.is_empty())
            .map(grant)
            .unzip();
        if !grants.is_empty() {
            let gains = bulk::gains(
                &*v.inventory().await?,
                &v.served.forecast,
                &v.actor,
                &grants,
                self.teams_in_question(),
            );
            self.gains = positions.into_iter().zip(gains).collect();
        }
        Ok(())
    }

    fn gain(&self, position: &usize) -> Option<Gain> {
        let (_, gain) = self.gains.iter().find(|(at, _)| at == position)?;
        (gain.repositories > 0).then_some(*gain)
    }

    fn is_unanswered(&self) -> bool {
        self.reviews().any(|review| review.unanswered.is_some())
    }

    fn has_young(&self) -> bool {
        self.reviews()
            .flat_map(|review| &review.packages)
            .any(|package| package.is_young)
    }

    fn needs_repositories(&self) -> bool {
        self.any(|launch| launch.uses_working_directory)
    }

    /// The same launch, if it has been submitted before.
    fn known(&self, review: &Review) -> Option<&Arc<ReleaseRecord>> {
        submit::existing(&self.v.served, &review.alias, &review.draft.spec)
            .filter(|record| view::sees(&self.v.actor, record))
    }
}

/// A release's spec, with the tools that were ticked on its page if that is where the form comes from.
fn with_ticked_tools(v: &Visit, model: &Release) -> Result<Spec> {
    let mut spec = model.spec.clone();
    if v.query.is_ticked("limit") {
        let tools = Vec::from_iter(v.query.all("tool"));
        if tools.is_empty() {
            return Err(Error::invalid("tool", "tick at least one tool"));
        }
        (spec.limits.allowed_tools, spec.limits.denied_tools) = (Some(tools), Vec::new());
    }
    Ok(spec)
}

pub async fn show(v: &Visit) -> Result<String> {
    v.actor.require_reporter(ORG)?;
    let action = v.posted.action().0;
    let model = v.query.number("release")?;
    let model = model
        .map(|id| view::visible(&v.served, &v.actor, id))
        .transpose()?;
    let proposed = match action {
        "inventory" => super::inventory::proposed(v).await?,
        _ => Proposed::default(),
    };
    let snippet = match (action, &model) {
        ("read", _) => v.posted.text("snippet"),
        ("inventory", _) => proposed.snippet.clone(),
        (_, Some(it)) => {
            json!({ "mcpServers": { &it.alias: with_ticked_tools(v, it)?.to_entry() } }).to_string()
        }
        _ => v.query.text("snippet"),
    };
    let servers: Result<Vec<_>, _> = match action {
        "submit" => {
            let editors = Editor::all(&v.posted);
            let reviews: Vec<_> = editors.iter().map(|editor| editor.review(v)).collect();
            Ok(editors.into_iter().zip(reviews).collect())
        }
        _ if action == "read" || !snippet.is_empty() => {
            let view = v.served.view_for(&v.actor, &v.chosen_team()).ok();
            let reviews = review::read(
                &v.served,
                view.as_ref().map(|view| &view.allowlist),
                &snippet,
            );
            reviews.map(|reviews| {
                reviews
                    .into_iter()
                    .map(|review| (Editor::of(&review), Ok(review)))
                    .collect()
            })
        }
        _ => Ok(Vec::new()),
    };
    let (unreadable, mut servers) = (servers.as_ref().err().cloned(), servers.unwrap_or_default());
    let mut reviews: Vec<_> = servers
        .iter_mut()
        .filter_map(|(_, review)| review.as_mut().ok())
        .collect();
    // A form that is filled in from what is in use must still cover it.
    if action == "inventory" || (model.is_some() && action != "submit") {
        reviews.iter_mut().for_each(|it| it.wants_freezing = false);
    }
    review::consult_sources(&v.app.outbound, &v.served, &v.actor, &mut reviews).await;
    for (editor, review) in &mut servers {
        if let Some(review) = review.as_ref().ok().filter(|review| review.is_pinned_anew) {
            *editor = Editor::of(review);
        }
    }
    let (teams, is_direct) = (
        v.teams(Actor::reports),
        submit::is_direct(&v.actor, &v.served),
    );
    let mut page = Page {
        v,
        snippet,
        unreadable,
        servers,
        teams,
        is_direct,
        model,
        proposed,
        gains: Vec::new(),
    };
    page.count_gains().await?;
    Ok(page.render()?)
}

pub async fn act(v: &Visit) -> Result<Done> {
    let form = &v.posted;
    match form.action().0 {
        "read" | "inventory" => return Ok(Done::Stay),
        "submit" if form.is_ticked("only-check") => return Ok(Done::Stay),
        "submit" => {}
        _ => return Err(unknown_action()),
    }
    let mut servers = indexmap::IndexMap::new();
    for editor in Editor::all(form) {
        let Some(review) = editor
            .review(v)
            .ok()
            .filter(|review| review.problems.is_empty())
        else {
            return Err(Error::new(
                actix_web::http::StatusCode::UNPROCESSABLE_ENTITY,
                "nothing was saved; check the form below",
            ));
        };
        if servers.insert(review.alias, review.entry).is_some() {
            return Err(Error::invalid(
                "alias",
                format!("two servers are called `{}`; rename one", editor.alias),
            ));
        }
    }
    let is_direct = submit::is_direct(&v.actor, &v.served);
    let submission = Submission {
        teams: form.all("teams"),
        reason: if is_direct {
            form.text("reason")
        } else {
            crate::runtime::text::required("reason", form.text("reason"))?
        },
        owner: form.text("owner"),
        optional: form.is_ticked("optional"),
        expires: form.parsed("expires")?,
        repositories: form.words("repositories"),
        accept_unpinned: form.is_ticked("accept_unpinned"),
        servers,
        ..Submission::default()
    };
    let next = match submission.servers.first() {
        _ if !is_direct => "/requests".into(),
        Some((alias, _)) if submission.servers.len() == 1 => format!("/servers/{alias}"),
        _ => "/servers".into(),
    };
    Ok(Done::went(
        &next,
        v.submit(|change| submit::submit(change, &submission))
            .await?,
    ))
}
