//! The repositories and devices that have reported.

use actix_web::web::{Json, Path, Query};
use actix_web::{HttpResponse, delete, get, patch};
use mcpolicy_policy::inventory::Kind;
use serde::{Deserialize, Serialize};
use utoipa_actix_web::service_config::ServiceConfig;

use super::extract::{Admin, Auditor, Body, Overseer};
use super::inventory::Window;
use crate::catalogue::releases::view;
use crate::error::Result;
use crate::inventory::fleet::{self, Device, Readiness};
use crate::inventory::repositories::{self, Compliance, Filter, Repository, Tally};
use crate::inventory::upkeep::Step;
use crate::inventory::uses::{Use, Uses};
use crate::workflows::inventory::take_step;

pub fn routes(config: &mut ServiceConfig) {
    config
        .service(list_repositories)
        .service(list_devices)
        .service(get_readiness_to_promote)
        .service(get_compliance);
    config
        .service(get_reporter)
        .service(move_reporter)
        .service(forget_reporter);
}

#[derive(Serialize, utoipa::ToSchema)]
struct RepositoryPage<'i> {
    total: usize,
    repositories: Vec<Repository<'i>>,
}

#[derive(Serialize, utoipa::ToSchema)]
struct DevicePage<'i> {
    total: usize,
    behind: usize,
    devices: Vec<Device<'i>>,
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Path)]
struct Which {
    #[param(inline)]
    kind: Kind,
    /// With `%2F` for each slash.
    name: String,
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Reporter)]
struct ReporterView<'i> {
    #[serde(skip_serializing_if = "Option::is_none")]
    repository: Option<Repository<'i>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    device: Option<Device<'i>>,
    /// What it has and once had, the worst first.
    entries: Vec<Use<'i>>,
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
struct Move {
    /// A slug, or several joined by `+`.
    team: String,
    #[serde(default)]
    reason: String,
}

/// List the repositories that have reported, with what their next scan would say
#[utoipa::path(tag = "Inventory", params(Filter, Window), responses((status = OK, body = RepositoryPage)))]
#[get("/repositories")]
async fn list_repositories(
    Overseer(caller): Overseer,
    filter: Query<Filter>,
    window: Query<Window>,
) -> Result<HttpResponse> {
    let inventory = caller.app.inventory().await?;
    let all = repositories::list(&inventory, &caller.served.forecast, &caller.actor, &filter);
    Ok(HttpResponse::Ok().json(RepositoryPage {
        total: all.len(),
        repositories: window.of(all)?,
    }))
}

/// Get one repository or device, with its entries
#[utoipa::path(tag = "Inventory", params(Which), responses((status = OK, body = ReporterView)))]
#[get("/reporters/{kind}/{name}")]
async fn get_reporter(Overseer(caller): Overseer, which: Path<Which>) -> Result<HttpResponse> {
    let (inventory, forecast) = (caller.app.inventory().await?, &caller.served.forecast);
    let reporter = inventory.find(&caller.actor, which.kind, &which.name)?;
    Ok(HttpResponse::Ok().json(ReporterView {
        repository: (which.kind == Kind::Repository).then(|| Repository::new(forecast, reporter)),
        device: (which.kind == Kind::Device).then(|| Device::new(forecast, reporter)),
        entries: Uses::of(reporter, forecast).rows(forecast, 0, usize::MAX),
    }))
}

/// Move a repository or device to another team, whose credentials may then report for it
#[utoipa::path(tag = "Inventory", params(Which), request_body = Move, responses((status = NO_CONTENT)))]
#[patch("/reporters/{kind}/{name}")]
async fn move_reporter(
    Admin(caller): Admin,
    which: Path<Which>,
    Body(body): Body<Move>,
) -> Result<HttpResponse> {
    let step = Step::Move(body.team.into());
    take_step(
        caller.app,
        &caller.actor,
        which.kind,
        &which.name,
        step,
        &body.reason,
    )
    .await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Forget a repository or device, with all that it ever reported
#[utoipa::path(tag = "Inventory", params(Which), responses((status = NO_CONTENT)))]
#[delete("/reporters/{kind}/{name}")]
async fn forget_reporter(Admin(caller): Admin, which: Path<Which>) -> Result<HttpResponse> {
    take_step(
        caller.app,
        &caller.actor,
        which.kind,
        &which.name,
        Step::Forget,
        "",
    )
    .await?;
    Ok(HttpResponse::NoContent().finish())
}

/// List the devices that have checked in
#[utoipa::path(tag = "Inventory", params(Window), responses((status = OK, body = DevicePage)))]
#[get("/devices")]
async fn list_devices(Overseer(caller): Overseer, window: Query<Window>) -> Result<HttpResponse> {
    let inventory = caller.app.inventory().await?;
    let all: Vec<_> = fleet::devices(&inventory, &caller.served, &caller.actor).collect();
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
        &caller.served,
        &caller.actor,
        &record,
    )))
}

/// How many repositories passed on each of the last 90 days
#[utoipa::path(tag = "Inventory", responses((status = OK, body = Vec<Compliance>)))]
#[get("/compliance")]
async fn get_compliance(Auditor(caller): Auditor) -> Result<Json<Vec<Compliance>>> {
    let tally = Tally::of(&*caller.app.inventory().await?, &caller.served.forecast);
    repositories::trend(&caller.app.database.pool, tally)
        .await
        .map(Json)
}
