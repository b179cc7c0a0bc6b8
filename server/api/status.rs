//! The routes at the root: health, metrics and public keys.

use actix_web::http::header;
use actix_web::{HttpRequest, HttpResponse, get};
use utoipa_actix_web::service_config::ServiceConfig;

use crate::access::signing_keys;
use crate::app::App;
use crate::error::Result;
use crate::http::observe;

pub fn routes(config: &mut ServiceConfig) {
    config
        .service(super::links::get_link_config)
        .service(get_health)
        .service(get_readiness)
        .service(get_metrics)
        .service(get_public_keys);
}

/// Whether the process is up
#[utoipa::path(tag = "Status", responses((status = OK, body = String)))]
#[get("/healthz")]
async fn get_health() -> &'static str {
    "ok\n"
}

/// Whether this replica answers reads
///
/// It goes on doing so for 15 minutes without the database.
#[utoipa::path(tag = "Status", responses((status = OK, body = String)))]
#[get("/readyz")]
async fn get_readiness(request: HttpRequest) -> Result<&'static str> {
    App::of(&request)?.replica.served().map(|_| "ok\n")
}

/// Metrics for Prometheus
#[utoipa::path(tag = "Status", responses((status = OK, body = String, content_type = "application/openmetrics-text")))]
#[get("/metrics")]
async fn get_metrics(request: HttpRequest) -> Result<HttpResponse> {
    let text = observe::metrics(App::of(&request)?)?;
    Ok(HttpResponse::Ok()
        .content_type("application/openmetrics-text; version=1.0.0; charset=utf-8")
        .body(text))
}

/// The keys that snapshots are signed with
#[utoipa::path(tag = "Status", responses((status = OK, body = Object)))]
#[get("/.well-known/jwks.json")]
async fn get_public_keys(request: HttpRequest) -> Result<HttpResponse> {
    let served = App::of(&request)?.replica.served()?;
    Ok(HttpResponse::Ok()
        .insert_header((header::CACHE_CONTROL, "no-cache"))
        .json(signing_keys::public_keys(&served)))
}
