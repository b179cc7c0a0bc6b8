//! Indexes, advisories and the upstream registry, and what is learnt from them.

use crate::catalogue::alerts;
use actix_web::web::{Json, Path, Query};
use actix_web::{delete, get, post};
use serde::{Deserialize, Serialize};
use utoipa_actix_web::service_config::ServiceConfig;

use super::answer::{self, Answer};
use super::extract::{Admin, Auditor, Body, Reporter};
use crate::catalogue::releases::view;
use crate::error::{Error, Result};
use crate::http::bearer::Caller;
use crate::store::model::Alert;
use crate::supply::review::{self, Review};
use crate::supply::sources::{self, NewSource, SourceView};
use crate::supply::suggest::{self, Suggestion};
use crate::supply::upstream::{self, Page, Search};
use crate::workflows::watch::{self, Run};

pub fn routes(config: &mut ServiceConfig) {
    config
        .service(list_sources)
        .service(set_source)
        .service(suggest_sources)
        .service(remove_source);
    config
        .service(review_snippet)
        .service(search_upstream)
        .service(list_alerts)
        .service(get_watch)
        .service(run_watch);
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
struct Snippet {
    /// A config block, an entry, a `server.json`, a command line or a URL, as text.
    snippet: String,
}

#[derive(Serialize, utoipa::ToSchema)]
struct ReleaseAlert {
    release: i64,
    alias: String,
    #[serde(flatten)]
    alert: Alert,
}

/// List the addresses that the service asks about packages
#[utoipa::path(tag = "Sources", responses((status = OK, body = Vec<SourceView>)))]
#[get("/sources")]
async fn list_sources(Auditor(caller): Auditor) -> Json<Vec<SourceView>> {
    Json(
        caller
            .served
            .sources
            .values()
            .map(|source| (&**source).into())
            .collect(),
    )
}

/// Set an index, the OSV endpoint or the upstream registry
///
/// It replaces the one of the same kind or, for an image registry, the one for the same images. A
/// credential or token address that is left out stays, as long as the host does.
#[utoipa::path(tag = "Sources", request_body = NewSource, responses((status = CREATED, body = SourceView)))]
#[post("/sources")]
async fn set_source(Admin(caller): Admin, Body(new): Body<NewSource>) -> Answer {
    caller
        .change(|change| sources::set(change, &new))
        .await
        .map(answer::created)
}

/// The indexes that npm and pip use on the server
#[utoipa::path(tag = "Sources", responses((status = OK, body = Vec<Suggestion>)))]
#[get("/sources/suggestions")]
async fn suggest_sources(_: Admin) -> Result<Json<Vec<Suggestion>>> {
    suggest::suggestions().await.map(Json)
}

/// Remove a source
#[utoipa::path(tag = "Sources", responses((status = NO_CONTENT)))]
#[delete("/sources/{id}")]
async fn remove_source(Admin(caller): Admin, id: Path<i64>) -> Answer {
    caller
        .change(|change| sources::remove(change, *id))
        .await
        .map(answer::no_content)
}

/// Turn a snippet into entries, pin them, and say what is known of their packages
///
/// Nothing is stored. Send the entries to `POST /releases`.
#[utoipa::path(tag = "Releases", request_body = Snippet, responses((status = OK, body = Vec<Review>)))]
#[post("/reviews")]
async fn review_snippet(
    Reporter(caller): Reporter,
    Body(body): Body<Snippet>,
) -> Result<Json<Vec<Review>>> {
    let own = caller.served.view_for(&caller.actor, "-").ok();
    let reviews = review::read(
        &caller.served,
        own.as_ref().map(|view| &view.allowlist),
        &body.snippet,
    );
    let mut reviews = reviews.map_err(|why| Error::invalid("snippet", why))?;
    review::consult_sources(
        &caller.app.outbound,
        &caller.served,
        &caller.actor,
        &mut Vec::from_iter(&mut reviews),
    )
    .await;
    Ok(Json(reviews))
}

/// Search the upstream registry
#[utoipa::path(tag = "Sources", params(Search), responses((status = OK, body = Page)))]
#[get("/upstream/servers")]
async fn search_upstream(Reporter(caller): Reporter, search: Query<Search>) -> Result<Json<Page>> {
    upstream::search(&caller.app.outbound, &caller.served, &search)
        .await
        .map(Json)
}

/// List what the watch has found about approved releases, the gravest kind first
#[utoipa::path(tag = "Sources", responses((status = OK, body = Vec<ReleaseAlert>)))]
#[get("/alerts")]
async fn list_alerts(Caller { actor, served, .. }: Caller) -> Json<Vec<ReleaseAlert>> {
    let visible = alerts::open(&served)
        .into_iter()
        .filter(|(record, _)| view::sees(&actor, record));
    Json(
        visible
            .map(|(it, alert)| ReleaseAlert {
                release: it.id,
                alias: it.alias.clone(),
                alert: alert.clone(),
            })
            .collect(),
    )
}

/// When the watch last ran, and whether it got its answers
#[utoipa::path(tag = "Sources", responses((status = OK, body = Vec<Run>)))]
#[get("/watch")]
async fn get_watch(Auditor(caller): Auditor) -> Result<Json<Vec<Run>>> {
    watch::last_runs(&caller.app.database.pool, &caller.served)
        .await
        .map(Json)
}

/// Run the watch now
#[utoipa::path(tag = "Sources", responses((status = OK, body = Vec<Run>)))]
#[post("/watch")]
async fn run_watch(Admin(caller): Admin) -> Result<Json<Vec<Run>>> {
    watch::run_now(caller.app).await?;
    watch::last_runs(&caller.app.database.pool, &caller.served)
        .await
        .map(Json)
}
