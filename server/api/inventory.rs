//! Reports, and what they show.

use std::collections::{BTreeMap, BTreeSet};

use actix_web::http::header;
use actix_web::web::Query;
use actix_web::{HttpResponse, get, post};
use mcpolicy_policy::inventory::{Kind, Refusal, Report};
use serde::{Deserialize, Serialize};
use utoipa_actix_web::service_config::ServiceConfig;

use super::answer::{self, Answer};
use super::extract::{Admin, Body, Overseer, Uploader};
use crate::error::Result;
use crate::inventory::bulk::{self, Exempted, Picked};
use crate::inventory::groups::{self, Filter, Group};
use crate::inventory::question::{Question, QuestionQuery};
use crate::inventory::reports;
use crate::inventory::uses::{Scope, Unknown, Use, Uses};
use crate::runtime::clock::Time;

pub fn routes(config: &mut ServiceConfig) {
    config
        .service(send_reports)
        .service(list_groups)
        .service(list_uses)
        .service(export_uses)
        .service(exempt_groups);
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
struct Reports {
    reports: Vec<Report>,
}

#[derive(Serialize, utoipa::ToSchema)]
struct GroupPage<'i> {
    total: usize,
    groups: Vec<Group<'i>>,
    /// The indexes that are named but not trusted, each with the number of entries that it affects.
    untrusted_indexes: BTreeMap<&'i str, usize>,
}

#[derive(Serialize, utoipa::ToSchema)]
struct UsePage<'i> {
    total: usize,
    repositories: usize,
    devices: usize,
    uses: Vec<Use<'i>>,
    /// How many other repositories and devices may belong here, for all that their reports tell.
    unknown_total: usize,
    unknown: Vec<Unknown<'i>>,
    /// The teams in question of which no repository has reported.
    silent_teams: Vec<String>,
}

#[derive(Serialize, utoipa::ToSchema)]
struct Refused {
    refused: Vec<Refusal>,
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
struct BulkExemption {
    /// Groups of the inventory.
    subjects: BTreeSet<String>,
    /// Only in this team's repositories.
    team: Option<String>,
    reason: String,
}

/// Report what repositories or devices have
///
/// All or none, and at most 16 MiB. A CI job's ID token reports for its own repository. What belongs
/// to another team is left out and named in a 200 or, for a report before version 2, is a 409.
#[utoipa::path(tag = "Inventory", request_body = Reports, responses((status = NO_CONTENT), (status = OK, body = Refused)))]
#[post("/reports")]
async fn send_reports(
    Uploader(caller): Uploader,
    Body(body): Body<Reports, 16>,
) -> Result<HttpResponse> {
    let database = &caller.app.database;
    let refused = reports::receive(
        database,
        &caller.served,
        &caller.actor,
        body.reports,
        Time::now(),
    )
    .await?;
    Ok(match refused.is_empty() {
        true => HttpResponse::NoContent().finish(),
        false => HttpResponse::Ok().json(Refused { refused }),
    })
}

/// List what is in use by package or URL, the most widely used first
#[utoipa::path(tag = "Inventory", params(Filter, Window), responses((status = OK, body = GroupPage)))]
#[get("/inventory")]
async fn list_groups(
    Overseer(caller): Overseer,
    filter: Query<Filter>,
    window: Query<Window>,
) -> Result<HttpResponse> {
    let inventory = caller.app.inventory().await?;
    let all = groups::groups(&inventory, &caller.served.forecast, &caller.actor, &filter);
    let untrusted_indexes =
        groups::untrusted_indexes(&inventory, &caller.served.forecast, &caller.actor, &filter);
    Ok(HttpResponse::Ok().json(GroupPage {
        total: all.len(),
        groups: window.of(all)?,
        untrusted_indexes,
    }))
}

/// Who has something, who would break if it went, or who was exposed to it
#[utoipa::path(tag = "Inventory", params(QuestionQuery, Scope, Window), responses((status = OK, body = UsePage)))]
#[get("/inventory/uses")]
async fn list_uses(
    Overseer(caller): Overseer,
    Query(question): Query<QuestionQuery>,
    scope: Query<Scope>,
    window: Query<Window>,
) -> Result<HttpResponse> {
    let inventory = caller.app.inventory().await?;
    let question = Question::read(question, &caller.served, &caller.app.database.pool).await?;
    let found = Uses::answering(
        &question,
        &scope,
        &inventory,
        &caller.served.forecast,
        &caller.actor,
    )?;
    let [repositories, devices] =
        [Kind::Repository, Kind::Device].map(|kind| found.names(kind).len());
    let uses = found.rows(
        &caller.served.forecast,
        window.offset,
        super::page_size(window.limit)?,
    );
    Ok(HttpResponse::Ok().json(UsePage {
        total: found.len(),
        repositories,
        devices,
        uses,
        unknown_total: found.unknown.len(),
        unknown: window.of(found.unknown)?,
        silent_teams: found.silent_teams,
    }))
}

/// The same, whole, as CSV
#[utoipa::path(tag = "Inventory", params(QuestionQuery, Scope), responses((status = OK, description = "The file", content(("text/csv")))))]
#[get("/inventory/uses.csv")]
async fn export_uses(
    Overseer(caller): Overseer,
    Query(question): Query<QuestionQuery>,
    scope: Query<Scope>,
) -> Result<HttpResponse> {
    let inventory = caller.app.inventory().await?;
    let question = Question::read(question, &caller.served, &caller.app.database.pool).await?;
    let found = Uses::answering(
        &question,
        &scope,
        &inventory,
        &caller.served.forecast,
        &caller.actor,
    )?;
    Ok(HttpResponse::Ok()
        .content_type("text/csv; charset=utf-8")
        .insert_header((
            header::CONTENT_DISPOSITION,
            "attachment; filename=\"mcpolicy-uses.csv\"",
        ))
        .body(found.csv(&caller.served.forecast)?))
}

/// Exempt what fails in these groups for 30 days
#[utoipa::path(tag = "Inventory", request_body = BulkExemption, responses((status = CREATED, body = Exempted)))]
#[post("/inventory/exemptions")]
async fn exempt_groups(Admin(caller): Admin, Body(body): Body<BulkExemption>) -> Answer {
    let inventory = caller.app.inventory().await?;
    let filter = Filter {
        team: body.team,
        ..Filter::default()
    };
    let reporters = filter.reporters(&inventory, &caller.actor);
    let picked = Picked::among(reporters, &caller.served.forecast, &body.subjects);
    let done = caller.change(|change| bulk::exempt(change, &picked, &body.reason));
    done.await.map(answer::created)
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Window {
    #[serde(default)]
    offset: usize,
    /// 100 by default, and 1000 at most.
    limit: Option<usize>,
}

impl Window {
    pub fn of<T>(&self, all: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
        Ok(all
            .into_iter()
            .skip(self.offset)
            .take(super::page_size(self.limit)?)
            .collect())
    }
}
