//! What a link gives with no credential: the team's `.mcp.json` and its registry. The registry
//! follows its own specification, so it is not in our OpenAPI document.

use std::sync::Arc;

use actix_web::http::header::{self, HeaderValue};
use actix_web::http::{Method, StatusCode};
use actix_web::web::{self, Path, Query};
use actix_web::{HttpRequest, HttpResponse, get};
use mcpolicy_policy::clients::{ConfigOptions, portable};
use percent_encoding::percent_decode_str;
use serde_json::json;

use crate::app::App;
use crate::delivery::registry::Registry;
use crate::delivery::{Served, View};
use crate::error::{Error, Result};
use crate::runtime::keys;
use crate::store::model::Link;

pub fn configure_registry(config: &mut web::ServiceConfig) {
    config
        .route("/l/{key}/{rest:v0.*|servers(?:/.*)?}", web::to(registry))
        .route("/l/{key}{slash:/?}", web::get().to(contents));
}

/// For whoever tries a link before pasting it.
async fn contents(request: HttpRequest) -> Result<HttpResponse> {
    let (key, app) = (request.match_info().query("key"), App::of(&request)?);
    let (team, link) = (
        open(&request, key)?.1.allowlist.team.clone(),
        format!("{}/l/{key}", app.public_url),
    );
    Ok(HttpResponse::Ok().json(
        json!({ "team": team, "config": format!("{link}/.mcp.json"), "servers": format!("{link}/v0.1/servers") }),
    ))
}

fn open(request: &HttpRequest, key: &str) -> Result<(Arc<Served>, Arc<View>)> {
    let served = App::of(request)?.replica.served()?;
    let link = served
        .by_hash::<Link>(&keys::hash(key))
        .ok_or_else(|| Error::missing("such link; it may have been deleted"))?;
    served
        .view(link.team.as_str())
        .map(|view| (served.clone(), view))
}

/// The team's `.mcp.json`, for whoever has the link
///
/// Under the same link, `/v0.1/servers` is the team's MCP registry.
#[utoipa::path(tag = "Downloads", responses((status = OK, body = Object), (status = NOT_MODIFIED)))]
#[get("/l/{key}/.mcp.json")]
pub async fn get_link_config(request: HttpRequest, key: Path<String>) -> Result<HttpResponse> {
    Ok(open(&request, &key)?
        .1
        .config(&portable::CLIENT, &[], ConfigOptions::default())?
        .respond(&request))
}

async fn registry(request: HttpRequest) -> HttpResponse {
    let answer = match *request.method() {
        Method::OPTIONS => Ok(HttpResponse::NoContent().finish()),
        Method::GET | Method::HEAD => read(&request),
        _ => Err(Error::new(
            StatusCode::NOT_IMPLEMENTED,
            "this registry is read-only",
        )),
    };
    // Readers of the generic API look for `error`, and those of the official one for a problem
    // document.
    let mut response = answer.unwrap_or_else(|Error { status, detail, .. }| {
        let problem =
            json!({ "title": status.canonical_reason(), "status": status.as_u16(), "detail": detail, "error": detail });
        HttpResponse::build(status).json(problem)
    });
    for (name, value) in [
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
        (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, OPTIONS"),
        (
            header::ACCESS_CONTROL_ALLOW_HEADERS,
            "Authorization, Content-Type",
        ),
    ] {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

fn read(request: &HttpRequest) -> Result<HttpResponse> {
    // As it was sent, since an escaped slash must not count as one.
    let (key, rest) = request
        .path()
        .trim_start_matches("/l/")
        .split_once('/')
        .unwrap_or_default();
    let (served, view) = open(request, key)?;
    let address = [rest, "?", request.query_string()].concat();
    Ok(served
        .registry_page(&view, address, |registry| {
            render(registry, rest, request.query_string())
        })?
        .respond(request))
}

fn render(registry: &Registry, path: &str, query: &str) -> Result<String> {
    let query = Query::from_query(query)
        .map_err(|error| Error::malformed(error.to_string().to_lowercase()))?;
    let segments: Vec<_> = path
        .trim_end_matches('/')
        .split('/')
        .map(|it| percent_decode_str(it).decode_utf8_lossy())
        .collect();
    let unknown = || Error::missing("such route; a registry has `/v0.1/servers`");
    let segments: Vec<_> = segments.iter().map(|segment| &**segment).collect();
    // Older versions of Copilot CLI add no version to the address.
    let (["v0.1" | "v0", "servers", rest @ ..] | ["servers", rest @ ..]) = segments.as_slice()
    else {
        return Err(unknown());
    };
    // A proxy may have decoded the slash in the name.
    let (name, rest) = match rest {
        [] => return registry.list(&query),
        [name, rest @ ..] if name.contains('/') => ((*name).to_owned(), rest),
        [space, name, rest @ ..] => (format!("{space}/{name}"), rest),
        _ => return Err(unknown()),
    };
    match rest {
        ["versions"] => registry.versions(&name, &query),
        ["versions", version] => registry.version(&name, version, &query),
        _ => Err(unknown()),
    }
}
