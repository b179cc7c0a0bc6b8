//! The indexes, the advisory endpoint and the upstream registry, and searching the last.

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

const KINDS: [(&str, &str); 5] = [
    ("npm", "npm index"),
    ("pypi", "PyPI index (its /simple address)"),
    ("oci", "Image registry"),
    ("osv", "OSV endpoint, for advisories"),
    ("registry", "Upstream MCP registry"),
];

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
        ("set", _) => {
            let [images, token_url, username, password] =
                ["images", "token_url", "username", "password"].map(|it| form.optional(it));
            let new = NewSource {
                kind: form.required("kind")?,
                url: form.text("url"),
                images,
                token_url,
                username,
                password,
            };
            v.apply(|change| sources::set(change, &new)).await
        }
        ("remove", id) => v.apply(|change| sources::remove(change, id)).await,
        ("watch", _) => watch::run_now(v.app)
            .await
            .map(|()| Done::Go("/sources".into(), "the watch has run".into())),
        _ => Err(unknown_action()),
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
