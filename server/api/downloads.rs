//! A team's files. Each has an ETag, names its revision in `Mcpolicy-Revision`, and names the
//! servers that its client cannot express in `Mcpolicy-Left-Out`.

use actix_web::web::{Json, Path, Query};
use actix_web::{HttpRequest, HttpResponse, get};
use mcpolicy_policy::clients::vscode::{self, Install};
use mcpolicy_policy::clients::{ConfigOptions, Os};
use serde::Deserialize;
use utoipa_actix_web::service_config::ServiceConfig;

use super::extract::client;
use crate::delivery::enforcement::{self, ClientReport};
use crate::delivery::registry::Registry;
use crate::error::{Error, Result};
use crate::http::bearer::Caller;

pub fn routes(config: &mut ServiceConfig) {
    config
        .service(get_snapshot)
        .service(get_config)
        .service(get_managed)
        .service(get_bundle);
    config
        .service(get_enforcement)
        .service(get_registry)
        .service(get_install)
        .service(get_github_private);
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct ConfigQuery {
    /// Aliases, joined by commas. By default, every server that is not optional.
    servers: Option<String>,
    /// Has VS Code prompt for secrets, which keeps those servers from Copilot's agent.
    #[serde(default)]
    inputs: bool,
    /// Makes no difference: a config has the same spelling everywhere.
    #[expect(dead_code, reason = "a wrong value is still refused")]
    os: Option<Os>,
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct ManagedQuery {
    /// `linux` by default.
    os: Option<Os>,
    /// Another of the client's files, such as its MDM profile. The enforcement table has the names.
    file: Option<String>,
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct InstallQuery {
    /// Has VS Code prompt for secrets.
    #[serde(default)]
    inputs: bool,
}

/// The team's policy as a JWS, for the commands to decide from
///
/// Wherever a team is read, `a+b` gives the union and `-` gives the credential's own team.
#[utoipa::path(tag = "Downloads", responses((status = OK, body = String, content_type = "application/jose"), (status = NOT_MODIFIED)))]
#[get("/teams/{team}/snapshot")]
async fn get_snapshot(
    caller: Caller,
    team: Path<String>,
    request: HttpRequest,
) -> Result<HttpResponse> {
    // In this order, so that the date is never later than the last time at which this very state
    // was the newest.
    let (confirmed, served) = (
        caller.app.replica.confirmed(),
        caller.app.replica.last_known(),
    );
    let view = served.view_for(&caller.actor, &team)?;
    Ok(served
        .snapshot(&view, confirmed, caller.actor.repository())?
        .respond(&request))
}

/// A client's config
#[utoipa::path(tag = "Downloads", params(ConfigQuery), responses((status = OK, description = "The file", content(("*/*"))), (status = NOT_MODIFIED)))]
#[get("/teams/{team}/config/{client}")]
async fn get_config(
    caller: Caller,
    path: Path<(String, String)>,
    query: Query<ConfigQuery>,
    request: HttpRequest,
) -> Result<HttpResponse> {
    let view = caller.served.view_for(&caller.actor, &path.0)?;
    let names = query
        .servers
        .iter()
        .flat_map(|names| names.split(','))
        .map(str::trim)
        .filter(|name| !name.is_empty());
    let names: Vec<_> = names.map(str::to_owned).collect();
    Ok(view
        .config(
            client(&path.1)?,
            &names,
            ConfigOptions {
                inputs: query.inputs,
            },
        )?
        .respond(&request))
}

/// A client's managed policy
#[utoipa::path(tag = "Downloads", params(ManagedQuery), responses((status = OK, description = "The file", content(("*/*"))), (status = NOT_MODIFIED)))]
#[get("/teams/{team}/managed/{client}")]
async fn get_managed(
    caller: Caller,
    path: Path<(String, String)>,
    query: Query<ManagedQuery>,
    request: HttpRequest,
) -> Result<HttpResponse> {
    let view = caller.served.view_for(&caller.actor, &path.0)?;
    Ok(view
        .managed(
            client(&path.1)?,
            query.os.unwrap_or_default(),
            query.file.as_deref(),
        )?
        .respond(&request))
}

/// Every file, with a page on where each goes
#[utoipa::path(tag = "Downloads", responses((status = OK, description = "The archive", content(("application/zip"))), (status = NOT_MODIFIED)))]
#[get("/teams/{team}/bundle.zip")]
async fn get_bundle(
    caller: Caller,
    team: Path<String>,
    request: HttpRequest,
) -> Result<HttpResponse> {
    let view = caller.served.view_for(&caller.actor, &team)?;
    Ok(caller.served.bundle(&view)?.respond(&request))
}

/// What each client enforces for the team, what it leaves out, and its files
#[utoipa::path(tag = "Downloads", responses((status = OK, body = Vec<ClientReport>)))]
#[get("/teams/{team}/enforcement")]
async fn get_enforcement(caller: Caller, team: Path<String>) -> Result<Json<Vec<ClientReport>>> {
    Ok(Json(enforcement::report(
        &caller.served.view_for(&caller.actor, &team)?.allowlist,
    )))
}

/// What the team's MCP registry lists and leaves out
///
/// The registry itself is under each of the team's links.
#[utoipa::path(tag = "Downloads", responses((status = OK, body = Registry)))]
#[get("/teams/{team}/registry")]
async fn get_registry(caller: Caller, team: Path<String>) -> Result<HttpResponse> {
    let view = caller.served.view_for(&caller.actor, &team)?;
    Ok(HttpResponse::Ok().json(caller.served.registry(&view)))
}

/// VS Code's install link and `code --add-mcp` line for one server
#[utoipa::path(tag = "Downloads", params(InstallQuery), responses((status = OK, body = Install)))]
#[get("/teams/{team}/install/{alias}")]
async fn get_install(
    caller: Caller,
    path: Path<(String, String)>,
    query: Query<InstallQuery>,
) -> Result<Json<Install>> {
    let view = caller.served.view_for(&caller.actor, &path.0)?;
    let current = view
        .allowlist
        .server(&path.1)
        .first()
        .ok_or_else(|| Error::missing(format!("server `{}` for this team", path.1)))?;
    let options = ConfigOptions {
        inputs: query.inputs,
    };
    let install = vscode::install(&current.release, options);
    Ok(Json(install.map_err(|why| {
        Error::conflict(format!("VS Code cannot run `{}`: {why}", path.1))
    })?))
}

/// Copilot's `.github-private` tree, with a file for every team
#[utoipa::path(tag = "Downloads", responses((status = OK, description = "The archive", content(("application/zip"))), (status = NOT_MODIFIED)))]
#[get("/github-private.zip")]
async fn get_github_private(caller: Caller, request: HttpRequest) -> Result<HttpResponse> {
    caller.actor.require_reader(crate::change::EVERY_TEAM)?;
    Ok(caller.served.github_private()?.respond(&request))
}
