//! Teams and their allowlists.

use std::sync::Arc;

use actix_web::web::{Json, Path};
use actix_web::{delete, get, patch, post};
use mcpolicy_policy::allowlist::{Grant, Mode};
use serde::Serialize;
use utoipa_actix_web::service_config::ServiceConfig;

use super::answer::{self, Answer};
use super::extract::{Admin, Body};
use crate::catalogue::teams::{self, NewTeam, TeamEdit};
use crate::error::Result;
use crate::http::bearer::Caller;
use crate::runtime::clock::Time;
use crate::store::model::Team;

pub fn routes(config: &mut ServiceConfig) {
    config
        .service(list_teams)
        .service(create_team)
        .service(get_allowlist)
        .service(edit_team)
        .service(delete_team);
}

#[derive(Serialize, utoipa::ToSchema)]
struct Allowlist {
    team: String,
    revision: i64,
    mode: Mode,
    releases: Vec<AllowedRelease>,
}

#[derive(Serialize, utoipa::ToSchema)]
struct AllowedRelease {
    id: i64,
    alias: String,
    launch: String,
    current: bool,
    optional: bool,
    /// When its grant expires or its sunset comes.
    until: Option<Time>,
}

/// List the teams that the caller may read
#[utoipa::path(tag = "Teams", responses((status = OK, body = Vec<Team>)))]
#[get("/teams")]
async fn list_teams(Caller { actor, served, .. }: Caller) -> Json<Vec<Arc<Team>>> {
    Json(
        served
            .teams
            .values()
            .filter(|team| actor.reads(&team.slug))
            .cloned()
            .collect(),
    )
}

/// Create a team
#[utoipa::path(tag = "Teams", request_body = NewTeam, responses((status = CREATED, body = Team)))]
#[post("/teams")]
async fn create_team(Admin(caller): Admin, Body(new): Body<NewTeam>) -> Answer {
    caller
        .change(|change| teams::create(change, &new))
        .await
        .map(answer::created)
}

/// Get a team's allowlist
#[utoipa::path(tag = "Teams", responses((status = OK, body = Allowlist)))]
#[get("/teams/{team}")]
async fn get_allowlist(caller: Caller, team: Path<String>) -> Result<Json<Allowlist>> {
    let allowlist = &caller.served.view_for(&caller.actor, &team)?.allowlist;
    let allowed = |(position, grant): (usize, &Grant)| AllowedRelease {
        id: grant.release.id,
        alias: grant.release.alias.clone(),
        launch: grant.release.launch().line(),
        current: position == 0,
        optional: grant.optional,
        until: grant.until.map(Time),
    };
    let releases = allowlist
        .servers()
        .flat_map(|grants| grants.iter().enumerate())
        .map(allowed)
        .collect();
    Ok(Json(Allowlist {
        team: allowlist.team.to_string(),
        revision: allowlist.revision,
        mode: allowlist.mode,
        releases,
    }))
}

/// Change a team's mode, title or gallery URL
#[utoipa::path(tag = "Teams", request_body = TeamEdit, responses((status = OK, body = Team)))]
#[patch("/teams/{team}")]
async fn edit_team(Admin(caller): Admin, team: Path<String>, Body(edit): Body<TeamEdit>) -> Answer {
    caller
        .change(|change| teams::edit(change, &team, &edit))
        .await
        .map(answer::ok)
}

/// Delete a team that has no grants, requests or tokens
#[utoipa::path(tag = "Teams", responses((status = NO_CONTENT)))]
#[delete("/teams/{team}")]
async fn delete_team(Admin(caller): Admin, team: Path<String>) -> Answer {
    caller
        .change(|change| teams::delete(change, &team))
        .await
        .map(answer::no_content)
}
