//! The REST API. A handler extracts, calls one use case and renders.

mod access;
mod answer;
mod audit;
mod blocks;
mod check;
mod downloads;
mod examinations;
mod extract;
mod integrations;
mod inventory;
mod links;
mod openapi;
mod people;
mod policy;
mod releases;
mod reporters;
mod servers;
mod sources;
mod status;
mod teams;

use actix_web::http::{StatusCode, header};
use actix_web::middleware::from_fn;
use actix_web::{HttpRequest, HttpResponse, ResponseError, web};
use utoipa_actix_web::service_config::ServiceConfig;
use utoipa_swagger_ui::{Config, SwaggerUi};

use crate::error::{Error, Result};
use crate::http::bearer;

const PREFIX: &str = "/api/v1";

/// Everything under the prefix. Routes are tried in order, so the busiest come first.
fn routes(config: &mut ServiceConfig) {
    check::routes(config);
    downloads::routes(config);
    releases::routes(config);
    examinations::routes(config);
    servers::routes(config);
    teams::routes(config);
    blocks::routes(config);
    policy::routes(config);
    people::routes(config);
    access::routes(config);
    integrations::routes(config);
    sources::routes(config);
    inventory::routes(config);
    reporters::routes(config);
    audit::routes(config);
}

pub fn configure(config: &mut web::ServiceConfig) {
    let bad_query = |error: actix_web::error::QueryPayloadError, _: &HttpRequest| {
        Error::malformed(error.to_string().to_lowercase()).into()
    };
    let bad_path = |_, _: &HttpRequest| Error::missing("such record; an id is a number").into();
    let api = web::scope(PREFIX)
        .configure(|config| routes(&mut ServiceConfig::new(config)))
        .default_service(web::to(no_route));
    config
        .app_data(web::QueryConfig::default().error_handler(bad_query))
        .app_data(web::PathConfig::default().error_handler(bad_path))
        .service(api.wrap(from_fn(bearer::require_credential)))
        .configure(links::configure_registry)
        .configure(|config| status::routes(&mut ServiceConfig::new(config)))
        .route("/openapi.json", web::get().to(openapi::serve))
        .service(web::redirect("/docs", "/docs/"))
        .service(
            SwaggerUi::new("/docs/{file:.*}")
                .config(Config::from("/openapi.json").validator_url("none")),
        );
}

async fn no_route(request: HttpRequest) -> HttpResponse {
    let methods = request
        .match_pattern()
        .map(|pattern| openapi::methods_of(&pattern))
        .unwrap_or_default();
    let Some(allow) = header::HeaderValue::try_from(&methods)
        .ok()
        .filter(|allow| !allow.is_empty())
    else {
        return Error::missing("such route; `/docs` lists them").error_response();
    };
    let mut response = Error::new(
        StatusCode::METHOD_NOT_ALLOWED,
        format!("this route takes {methods}"),
    )
    .error_response();
    response.headers_mut().insert(header::ALLOW, allow);
    response
}

/// The number of items in a page.
fn page_size(limit: Option<usize>) -> Result<usize> {
    let limit = Some(limit.unwrap_or(100)).filter(|limit| (1..=1000).contains(limit));
    limit.ok_or_else(|| Error::invalid("limit", "give a number from 1 to 1000"))
}
