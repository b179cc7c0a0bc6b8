//! Paste a snippet, see what it would run and what is wrong with it, fix it, and approve it or ask
//! for it.

use std::sync::Arc;

use askama::Template;
use mcpolicy_policy::allowlist::ORG;
use mcpolicy_policy::release::{Pin, Problem};
use mcpolicy_policy::resolve::Resolution;
use mcpolicy_policy::snippet;
use serde_json::{Map, Value as Json, json};

use super::form::{Fields, unknown_action};
use super::parts::*;
use super::visit::{Done, Visit};
use crate::catalogue::releases::submit::{self, Submission};
use crate::catalogue::releases::view;
use crate::change::Actor;
use crate::error::{Error, Result};
use crate::store::model::{ReleaseRecord, SourceKind};
use crate::supply::review::{self, Review, SERVERS};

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
}

/// One server as the form holds it.
struct Editor {
    alias: String,
    title: String,
    description: String,
    /// Its name in the registry that it came from.
    name: String,
    /// A command line or a URL.
    launch: String,
    /// Variables or headers, one `NAME=value` a line.
    values: String,
    /// Every other key, as JSON.
    more: String,
}

impl Editor {
    fn of(
        Review {
            alias,
            entry,
            draft,
            ..
        }: &Review,
    ) -> Self {
        let launch = &draft.spec.launch;
        let mut more = draft
            .spec
            .to_entry()
            .as_object()
            .cloned()
            .unwrap_or_default();
        let fits_a_line = launch
            .values()
            .values()
            .all(|value| !value.contains('\n') && value.trim() == value);
        more.retain(|key, value| match key.as_str() {
            "command" | "args" | "url" => false,
            "env" | "headers" => !fits_a_line,
            "type" => *value != "http" || launch.url().is_some_and(|url| url.ends_with("/sse")),
            _ => true,
        });
        let values = launch
            .values()
            .iter()
            .filter(|_| fits_a_line)
            .map(|(name, value)| format!("{name}={value}\n"))
            .collect();
        let more = if more.is_empty() {
            String::new()
        } else {
            format!("{:#}", Json::from(more))
        };
        let [title, description, name] = ["title", "description", "name"]
            .map(|key| entry[key].as_str().unwrap_or_default().into());
        Self {
            alias: alias.clone(),
            title,
            description,
            name,
            launch: launch.line(),
            values,
            more,
        }
    }

    /// The servers of a posted form, without those whose launch was emptied.
    fn all(posted: &Fields) -> Vec<Self> {
        let editor = |at: usize| {
            let [alias, title, description, name, launch, values, more] = [
                "alias",
                "title",
                "description",
                "name",
                "launch",
                "values",
                "more",
            ]
            .map(|name| posted.text(&format!("{name}-{at}")));
            Self {
                alias,
                title,
                description,
                name,
                launch,
                values,
                more,
            }
        };
        (0..SERVERS)
            .map(editor)
            .filter(|editor| !editor.launch.is_empty())
            .collect()
    }

    fn entry(&self) -> Result<Json, Problem> {
        let problem = |field: &str, message: String| Problem {
            field: field.into(),
            message,
        };
        let is_url = self
            .launch
            .split_whitespace()
            .next()
            .is_some_and(|word| word.contains("://"));
        let mut entry = match is_url {
            true => json!({ "url": self.launch, "headers": {} }),
            false => snippet::entry_of(
                &snippet::words(&self.launch).map_err(|why| problem("command", why))?,
            ),
        };
        let group = if is_url { "headers" } else { "env" };
        for line in self.values.lines().filter(|line| !line.trim().is_empty()) {
            let separators: &[char] = if is_url { &['=', ':'] } else { &['='] };
            let (name, value) = line
                .split_once(separators)
                .ok_or_else(|| problem(group, "write one `NAME=value` on each line".into()))?;
            if entry[group].get(name.trim()).is_some() {
                return Err(problem(group, "a name is given twice; keep one".into()));
            }
            entry[group][name.trim()] = value.trim().into();
        }
        let more: Map<String, Json> = crate::runtime::input::read(self.more.as_bytes())
            .map_err(|error| problem("more", error.detail))?;
        for (key, value) in more {
            if entry.get(&key).is_some_and(|own| *own != json!({})) {
                return Err(problem(
                    "more",
                    format!("`{key}` is also given above; keep one"),
                ));
            }
            entry[key] = value;
        }
        for (key, text) in [
            ("title", &self.title),
            ("description", &self.description),
            ("name", &self.name),
        ] {
            entry[key] = text.as_str().into();
        }
        Ok(entry)
    }

    fn review(&self, v: &Visit) -> Result<Review, Problem> {
        Ok(Review::new(&v.served, self.alias.clone(), self.entry()?))
    }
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

pub async fn show(v: &Visit) -> Result<String> {
    v.actor.require_reporter(ORG)?;
    let action = v.posted.action().0;
    let snippet = match action {
        "read" => v.posted.text("snippet"),
        "inventory" => super::inventory::snippet(v).await?,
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
    review::consult_indexes(&v.app.outbound, &v.served, &mut reviews).await;
    for (editor, review) in &mut servers {
        if let Some(review) = review.as_ref().ok().filter(|review| review.is_pinned_anew) {
            *editor = Editor::of(review);
        }
    }
    let (teams, is_direct) = (
        v.teams(Actor::reports),
        submit::is_direct(&v.actor, &v.served),
    );
    Ok(Page {
        v,
        snippet,
        unreadable,
        servers,
        teams,
        is_direct,
    }
    .render()?)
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
        accept_young: form.is_ticked("accept_young"),
        servers,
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
