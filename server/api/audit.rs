//! The audit log and the history that it holds.

use actix_web::http::header;
use actix_web::web::{Json, Path, Query};
use actix_web::{HttpResponse, get};
use mcpolicy_policy::audit::Event;
use serde::{Deserialize, Serialize};
use utoipa_actix_web::service_config::ServiceConfig;

use super::extract::Auditor;
use crate::audit::export::{self, Format};
use crate::audit::history::{self, Comparison, Past, When};
use crate::audit::verify::{self, Verification};
use crate::audit::{self, Changes, Filter, Order};
use crate::error::Result;

pub fn routes(config: &mut ServiceConfig) {
    config
        .service(list_events)
        .service(export_events)
        .service(verify_events)
        .service(get_history)
        .service(compare_revisions);
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct Limit {
    /// 100 by default, and 1000 at most.
    limit: Option<usize>,
}

#[derive(Serialize, utoipa::ToSchema)]
struct EventPage {
    events: Vec<Event>,
    /// The `before` of the next page.
    next: Option<i64>,
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct ExportQuery {
    format: Option<Format>,
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct NotedHead {
    /// A hash noted earlier, which must still be in the log.
    head: Option<String>,
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct Revisions {
    from: i64,
    /// The newest by default.
    to: Option<i64>,
}

/// List events, newest first
#[utoipa::path(tag = "Audit", params(Filter, Limit), responses((status = OK, body = EventPage)))]
#[get("/audit")]
async fn list_events(
    Auditor(caller): Auditor,
    filter: Query<Filter>,
    limit: Query<Limit>,
) -> Result<Json<EventPage>> {
    let size = super::page_size(limit.limit)?;
    let mut events = audit::page(
        &caller.app.database.pool,
        &filter,
        Order::NewestFirst,
        Changes::With,
        size + 1,
    )
    .await?;
    let has_more = events.len() > size;
    events.truncate(size);
    Ok(Json(EventPage {
        next: events.last().filter(|_| has_more).map(|last| last.revision),
        events,
    }))
}

/// Export events, oldest first
#[utoipa::path(
    tag = "Audit",
    params(Filter, ExportQuery),
    responses((status = OK, description = "The file", content(("application/jsonl"), ("text/csv"))))
)]
#[get("/audit/export")]
async fn export_events(
    Auditor(caller): Auditor,
    Query(filter): Query<Filter>,
    query: Query<ExportQuery>,
) -> Result<HttpResponse> {
    let (pool, format) = (&caller.app.database.pool, query.format.unwrap_or_default());
    // Once the stream has begun, a failure can no longer be an answer.
    audit::page(pool, &filter, Order::OldestFirst, Changes::Without, 1).await?;
    let (content_type, name) = if format == Format::Csv {
        ("text/csv; charset=utf-8", "csv")
    } else {
        ("application/jsonl", "jsonl")
    };
    Ok(HttpResponse::Ok()
        .content_type(content_type)
        .insert_header((
            header::CONTENT_DISPOSITION,
            format!("attachment; filename=\"mcpolicy-audit.{name}\""),
        ))
        .streaming(export::stream(pool.clone(), filter, format)))
}

/// Verify the hash chain, and that the stored policy is the one that it leads to
#[utoipa::path(tag = "Audit", params(NotedHead), responses((status = OK, body = Verification)))]
#[get("/audit/verify")]
async fn verify_events(
    Auditor(caller): Auditor,
    noted: Query<NotedHead>,
) -> Result<Json<Verification>> {
    verify::verify(&caller.app.database.pool, noted.head.as_deref())
        .await
        .map(Json)
}

/// What a team could run on a date or at a revision, and who approved it
#[utoipa::path(tag = "Audit", params(When), responses((status = OK, body = Past)))]
#[get("/teams/{team}/history")]
async fn get_history(
    Auditor(caller): Auditor,
    team: Path<String>,
    when: Query<When>,
) -> Result<Json<Past>> {
    history::allowed(
        &caller.app.database.pool,
        &caller.served,
        &caller.actor.teams_named(&team)?,
        &when,
    )
    .await
    .map(Json)
}

/// Compare a team's allowlist at two revisions
#[utoipa::path(tag = "Audit", params(Revisions), responses((status = OK, body = Comparison)))]
#[get("/teams/{team}/compare")]
async fn compare_revisions(
    Auditor(caller): Auditor,
    team: Path<String>,
    revisions: Query<Revisions>,
) -> Result<Json<Comparison>> {
    history::compare(
        &caller.app.database.pool,
        &caller.served,
        &caller.actor.teams_named(&team)?,
        revisions.from,
        revisions.to,
    )
    .await
    .map(Json)
}
