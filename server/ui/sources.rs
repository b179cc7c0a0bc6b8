//! The indexes, the advisory endpoint and the upstream registry, and searching the last.

use super::form::{Fields, Shown};
use crate::change::Change;
use crate::error::Error;
use crate::store::model::Source;
use askama::Template;

use super::form::unknown_action;
use super::parts::*;
use super::visit::{Done, Visit};
use crate::error::Result;
use crate::store::model::SourceKind;
use crate::supply::review::Review;
use crate::supply::sources::{self, NewSource};
use crate::supply::suggest::{self, Suggestion};
use crate::supply::upstream::{self, Search};
use crate::workflows::watch::{self, Run};

fn kinds() -> [(&'static str, &'static str); SourceKind::ALL.len()] {
    SourceKind::ALL.map(|kind| (kind.as_str(), kind.title()))
}

#[derive(Template)]
#[template(path = "sources.html")]
struct Page<'a> {
    v: &'a Visit,
    runs: Vec<Run>,
    /// Only when asked for, since it takes a moment.
    suggestions: Option<Vec<Suggestion>>,
}

pub async fn show(v: &Visit) -> Result<String> {
    v.actor.require_auditor()?;
    let suggestions = if v.actor.is_admin() && v.query.is_ticked("suggest") {
        Some(suggest::suggestions().await?)
    } else {
        None
    };
    Ok(Page {
        v,
        runs: watch::last_runs(&v.app.database.pool, &v.served).await?,
        suggestions,
    }
    .render()?)
}

pub async fn act(v: &Visit) -> Result<Done> {
    v.actor.require_admin()?;
    let form = &v.posted;
    match form.action() {
        ("set", id) => v.apply(|change| save(change, id, form)).await,
        ("remove", id) => v.apply(|change| sources::remove(change, id)).await,
        ("watch", _) => check_now(v).await,
        _ => Err(unknown_action()),
    }
}

fn shown(source: &Source) -> Shown {
    Shown::default().text("url", &source.url).text(
        "token_url",
        source.token_origin.as_deref().unwrap_or_default(),
    )
}

/// `id` is that of the source whose own form this is, if it is one's.
fn save(change: &mut Change, id: i64, posted: &Fields) -> Result<()> {
    let edited = (id != 0).then(|| change.get::<Source>(id)).transpose()?;
    let form = &edited
        .as_deref()
        .map(shown)
        .unwrap_or_default()
        .merge(posted)?;
    let [images, token_url, username, password] =
        ["images", "token_url", "username", "password"].map(|it| form.optional(it));
    let password = password.or(form.is_ticked("no_credential").then(String::new));
    let mut new = NewSource {
        kind: form.required("kind")?,
        url: form.text("url"),
        images,
        token_url,
        username,
        password,
    };
    if let Some(source) = edited {
        (new.images, new.token_url) = (Some(source.images.clone()), Some(form.text("token_url")));
    }
    let saved = sources::set(change, &new)?;
    let had_credential = change
        .before
        .sources
        .get(&saved.id)
        .is_some_and(|it| it.secret.is_some());
    if had_credential && !saved.has_credential && new.password.is_none() {
        return Err(Error::invalid(
            "password",
            "the stored credential is for another host; give the one for this address, or remove it under the source's Edit",
        ));
    }
    Ok(())
}

async fn check_now(v: &Visit) -> Result<Done> {
    watch::run_now(v.app).await?;
    let runs = watch::last_runs(&v.app.database.pool, &v.served).await?;
    match runs.iter().find_map(|run| run.failure.as_ref()) {
        Some(why) => Err(Error::unavailable(format!(
            "the check is incomplete: {why}"
        ))),
        None if runs.is_empty() => Err(Error::conflict(
            "there is nothing to check against; set an index or an OSV endpoint",
        )),
        None => Ok(Done::Go("/sources".into(), "the watch has run".into())),
    }
}

#[derive(Template)]
#[template(path = "discover.html")]
struct Discover<'a> {
    v: &'a Visit,
    found: Result<upstream::Page>,
}

fn snippet(review: &Review) -> String {
    serde_json::json!({ "mcpServers": { &review.alias: review.entry } }).to_string()
}

pub async fn discover(v: &Visit) -> Result<String> {
    v.actor.require_reporter(mcpolicy_policy::allowlist::ORG)?;
    let search = Search {
        q: v.query.text("q"),
        cursor: v.query.raw("cursor").into(),
        all_versions: v.query.is_ticked("all_versions"),
    };
    Ok(Discover {
        v,
        found: upstream::search(&v.app.outbound, &v.served, &search).await,
    }
    .render()?)
}
