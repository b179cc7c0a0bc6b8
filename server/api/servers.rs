//! The catalogue.

use actix_web::web::{Json, Path, Query};
use actix_web::{get, put};
use serde::{Deserialize, Serialize};
use utoipa_actix_web::service_config::ServiceConfig;

use super::answer::{self, Answer};
use super::extract::{Approver, Body};
use crate::catalogue::releases::view::ReleaseView;
use crate::catalogue::servers::{self, Listed, Search};
use crate::change::Actor;
use crate::error::Result;
use crate::examinations::dependencies;
use crate::http::bearer::Caller;
use crate::store::Catalog;
use crate::store::model::Details;

pub fn routes(config: &mut ServiceConfig) {
    config
        .service(list_servers)
        .service(get_server)
        .service(describe_server);
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Server)]
struct ServerView {
    alias: String,
    details: Details,
    /// Newest first.
    releases: Vec<ReleaseView>,
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct Paging {
    /// The `next` of the page before.
    #[serde(default)]
    after: String,
    /// 100 by default, and 1000 at most.
    limit: Option<usize>,
}

#[derive(Serialize, utoipa::ToSchema)]
struct ServerPage {
    revision: i64,
    servers: Vec<ServerView>,
    next: Option<String>,
}

fn view(catalog: &Catalog, actor: &Actor, Listed { server, releases }: Listed) -> ServerView {
    let releases = releases
        .into_iter()
        .map(|record| ReleaseView::new(catalog, actor, record))
        .collect();
    ServerView {
        alias: server.alias.clone(),
        details: server.details.clone(),
        releases,
    }
}

/// Search the catalogue
#[utoipa::path(tag = "Catalogue", params(Search, Paging), responses((status = OK, body = ServerPage)))]
#[get("/servers")]
async fn list_servers(
    Caller {
        actor, served, app, ..
    }: Caller,
    search: Query<Search>,
    paging: Query<Paging>,
) -> Result<Json<ServerPage>> {
    let holders = dependencies::search(&app.database.pool, &search).await?;
    let mut found = servers::search(&served, &actor, &search, holders.as_ref(), &paging.after)?;
    let servers: Vec<_> = found
        .by_ref()
        .take(super::page_size(paging.limit)?)
        .map(|listed| view(&served, &actor, listed))
        .collect();
    let next = found
        .next()
        .and(servers.last())
        .map(|last| last.alias.clone());
    Ok(Json(ServerPage {
        revision: served.head.revision,
        servers,
        next,
    }))
}

/// Get a server with its releases
#[utoipa::path(tag = "Catalogue", responses((status = OK, body = ServerView)))]
#[get("/servers/{alias}")]
async fn get_server(
    Caller { actor, served, .. }: Caller,
    alias: Path<String>,
) -> Result<Json<ServerView>> {
    Ok(Json(view(
        &served,
        &actor,
        Listed::find(&served, &actor, &alias)?,
    )))
}

/// Replace a server's details
#[utoipa::path(tag = "Catalogue", request_body = Details, responses((status = OK, body = Details)))]
#[put("/servers/{alias}/details")]
async fn describe_server(
    Approver(caller): Approver,
    alias: Path<String>,
    Body(details): Body<Details>,
) -> Answer {
    let described = caller
        .change(|change| servers::describe(change, &alias, &details))
        .await?;
    Ok(described.map(|done| answer::ok_with(&done.value.details)))
}
