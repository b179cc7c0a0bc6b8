//! Reports, and what they show.

use std::collections::{BTreeMap, BTreeSet};

use actix_web::http::header;
use actix_web::web::{Json, Path, Query};
use actix_web::{HttpResponse, get, post};
use mcpolicy_policy::inventory::{Kind, Report};
use serde::{Deserialize, Serialize};
use utoipa_actix_web::service_config::ServiceConfig;

use super::answer::{self, Answer};
use super::extract::{Admin, Auditor, Body, Overseer, Uploader};
use crate::catalogue::releases::view;
use crate::change::Change;
use crate::error::Result;
use crate::inventory::fleet::{self, Compliance, Device, Readiness};
use crate::inventory::groups::{self, Filter, Group};
use crate::inventory::question::QuestionQuery;
use crate::inventory::reports;
use crate::inventory::uses::{Use, Uses};
use crate::runtime::clock::Time;

pub fn routes(config: &mut ServiceConfig) {
    config
        .service(send_reports)
        .service(list_groups)
        .service(list_uses)
        .service(export_uses)
        .service(exempt_groups);
    config
        .service(list_devices)
        .service(get_readiness_to_promote)
        .service(get_compliance);
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
struct Reports {
    reports: Vec<Report>,
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct Window {
    #[serde(default)]
    offset: usize,
    /// 100 by default, and 1000 at most.
    limit: Option<usize>,
}

impl Window {
    fn of<T>(&self, all: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
        Ok(all
            .into_iter()
            .skip(self.offset)
            .take(super::page_size(self.limit)?)
            .collect())
    }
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
}

#[derive(Serialize, utoipa::ToSchema)]
struct DevicePage<'i> {
    total: usize,
    behind: usize,
    devices: Vec<Device<'i>>,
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

#[derive(Serialize, utoipa::ToSchema)]
struct Exempted {
    exemptions: usize,
}

/// Report what repositories or devices have
///
/// All or none, and at most 16 MiB. A CI job's ID token reports for its own repository.
#[utoipa::path(tag = "Inventory", request_body = Reports, responses((status = NO_CONTENT)))]
#[post("/reports")]
async fn send_reports(
    Uploader(caller): Uploader,
    Body(body): Body<Reports, 16>,
) -> Result<HttpResponse> {
    reports::receive(
        &caller.app.database,
        &caller.served,
        &caller.actor,
        body.reports,
        Time::now(),
    )
    .await?;
    Ok(HttpResponse::NoContent().finish())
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
    let all = groups::groups(&inventory, &caller.served.standings, &caller.actor, &filter);
    let untrusted_indexes =
        groups::untrusted_indexes(&inventory, &caller.served.standings, &caller.actor);
    Ok(HttpResponse::Ok().json(GroupPage {
        total: all.len(),
        groups: window.of(all)?,
        untrusted_indexes,
    }))
}

/// Who has something, who would break if it went, or who was exposed to it
#[utoipa::path(tag = "Inventory", params(QuestionQuery, Window), responses((status = OK, body = UsePage)))]
#[get("/inventory/uses")]
async fn list_uses(
    Overseer(caller): Overseer,
    Query(question): Query<QuestionQuery>,
    window: Query<Window>,
) -> Result<HttpResponse> {
    let inventory = caller.app.inventory().await?;
    let found = Uses::answering(
        &question.try_into()?,
        &inventory,
        &caller.served.standings,
        &caller.actor,
    )?;
    let [repositories, devices] =
        [Kind::Repository, Kind::Device].map(|kind| found.names(kind).len());
    let uses = found.rows(
        &caller.served.standings,
        window.offset,
        super::page_size(window.limit)?,
    );
    Ok(HttpResponse::Ok().json(UsePage {
        total: found.len(),
        repositories,
        devices,
        uses,
    }))
}

/// The same, whole, as CSV
#[utoipa::path(tag = "Inventory", params(QuestionQuery), responses((status = OK, description = "The file", content(("text/csv")))))]
#[get("/inventory/uses.csv")]
async fn export_uses(
    Overseer(caller): Overseer,
    Query(question): Query<QuestionQuery>,
) -> Result<HttpResponse> {
    let inventory = caller.app.inventory().await?;
    let found = Uses::answering(
        &question.try_into()?,
        &inventory,
        &caller.served.standings,
        &caller.actor,
    )?;
    Ok(HttpResponse::Ok()
        .content_type("text/csv; charset=utf-8")
        .insert_header((
            header::CONTENT_DISPOSITION,
            "attachment; filename=\"mcpolicy-uses.csv\"",
        ))
        .body(found.csv(&caller.served.standings)?))
}

/// Exempt what fails in these groups for 30 days
#[utoipa::path(tag = "Inventory", request_body = BulkExemption, responses((status = CREATED, body = Exempted)))]
#[post("/inventory/exemptions")]
async fn exempt_groups(Admin(caller): Admin, Body(body): Body<BulkExemption>) -> Answer {
    let (inventory, filter) = (
        caller.app.inventory().await?,
        Filter {
            team: body.team,
            ..Filter::default()
        },
    );
    let entries = groups::failing(
        &inventory,
        &caller.served.standings,
        &caller.actor,
        &filter,
        &body.subjects,
    );
    let exempt = |change: &mut Change| {
        let exemptions = groups::exempt(change, &caller.served.standings, &entries, &body.reason)?;
        Ok(Exempted { exemptions })
    };
    caller.change(exempt).await.map(answer::created)
}

/// List the devices that have checked in
#[utoipa::path(tag = "Inventory", params(Window), responses((status = OK, body = DevicePage)))]
#[get("/devices")]
async fn list_devices(Overseer(caller): Overseer, window: Query<Window>) -> Result<HttpResponse> {
    let inventory = caller.app.inventory().await?;
    let all: Vec<_> = fleet::devices(&inventory, &caller.served.standings, &caller.actor).collect();
    let behind = all.iter().filter(|device| device.is_behind).count();
    Ok(HttpResponse::Ok().json(DevicePage {
        total: all.len(),
        behind,
        devices: window.of(all)?,
    }))
}

/// How many devices already have a policy that allows a release
#[utoipa::path(tag = "Inventory", responses((status = OK, body = Readiness)))]
#[get("/releases/{id}/readiness")]
async fn get_readiness_to_promote(
    Overseer(caller): Overseer,
    id: Path<i64>,
) -> Result<Json<Readiness>> {
    let record = view::visible(&caller.served, &caller.actor, *id)?;
    Ok(Json(fleet::readiness(
        &*caller.app.inventory().await?,
        &caller.served.standings,
        &caller.actor,
        &record,
    )))
}

/// How many repositories passed on each of the last 90 days
#[utoipa::path(tag = "Inventory", responses((status = OK, body = Vec<Compliance>)))]
#[get("/compliance")]
async fn get_compliance(Auditor(caller): Auditor) -> Result<Json<Vec<Compliance>>> {
    fleet::trend(
        &caller.app.database.pool,
        &*caller.app.inventory().await?,
        &caller.served.standings,
    )
    .await
    .map(Json)
}
