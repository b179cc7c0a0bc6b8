//! The settings, the policy as a file, and the changes that wait for a second admin.

use crate::supply::verification::Waivers;
use std::sync::Arc;

use actix_web::web::{Json, Path, Query};
use actix_web::{HttpResponse, delete, get, patch, post};
use mcpolicy_policy::allowlist::settings::Settings;
use serde::Deserialize;
use serde_json::{Map, Value};
use utoipa_actix_web::service_config::ServiceConfig;

use super::answer::{self, Answer};
use super::extract::{Admin, Auditor, Body, ReasonQuery};
use crate::catalogue::settings;
use crate::change::Change;
use crate::commit::Outcome;
use crate::commit::proposals::{self, ProposalView};
use crate::error::Result;
use crate::workflows::policy_file::{self, Plan, PolicyFile};
use crate::workflows::submission;

pub fn routes(config: &mut ServiceConfig) {
    config
        .service(get_settings)
        .service(change_settings)
        .service(export_policy)
        .service(apply_policy);
    config
        .service(list_proposals)
        .service(confirm_proposal)
        .service(discard_proposal);
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct ApplyQuery {
    /// Only say what would be done.
    #[serde(default)]
    dry_run: bool,
    /// Needed to approve a version that is younger than the minimum age.
    #[serde(default)]
    accept_young: bool,
    /// Needed, with a reason, to approve while an index or the OSV endpoint fails.
    #[serde(default)]
    accept_unverified: bool,
    #[serde(default)]
    reason: String,
}

/// Get the organisation's settings
#[utoipa::path(tag = "Settings", responses((status = OK, body = Settings)))]
#[get("/settings")]
async fn get_settings(Auditor(caller): Auditor) -> Json<Arc<Settings>> {
    Json(caller.served.settings())
}

/// Replace the settings that the body names
#[utoipa::path(tag = "Settings", request_body = Settings, responses((status = OK, body = Settings)))]
#[patch("/settings")]
async fn change_settings(Admin(caller): Admin, Body(patch): Body<Map<String, Value>>) -> Answer {
    let replace = |change: &mut Change| {
        settings::replace(change, settings::merged(&change.settings(), &patch)?)
    };
    caller.change(replace).await.map(answer::ok)
}

/// Export the policy as one file
#[utoipa::path(tag = "Policy as code", responses((status = OK, body = PolicyFile)))]
#[get("/policy")]
async fn export_policy(Auditor(caller): Auditor) -> Result<HttpResponse> {
    let text = serde_json::to_string_pretty(&policy_file::export(&caller.served)?)?;
    Ok(HttpResponse::Ok()
        .content_type("application/json")
        .body(text + "\n"))
}

/// Make the policy match a file, all or not at all
///
/// It is 409 if the policy has changed since the export, or if the file has a revoked launch.
#[utoipa::path(tag = "Policy as code", params(ApplyQuery), request_body = PolicyFile, responses((status = OK, body = Plan)))]
#[post("/policy")]
async fn apply_policy(
    Admin(caller): Admin,
    query: Query<ApplyQuery>,
    Body(file): Body<PolicyFile, 16>,
) -> Answer {
    let apply = |change: &mut Change| policy_file::apply(change, &file, &query.reason);
    if query.dry_run {
        let plan = apply(&mut Change::new(&caller.served, &caller.actor))?;
        return Ok(Outcome::Done(answer::ok_with(plan)));
    }
    let waivers = Waivers::new(query.accept_young, query.accept_unverified, &query.reason)?;
    submission::commit(caller.app, &caller.actor, waivers, apply)
        .await
        .map(answer::ok)
}

/// List the changes that wait for a second admin
#[utoipa::path(tag = "Settings", responses((status = OK, body = Vec<ProposalView>)))]
#[get("/proposals")]
async fn list_proposals(Auditor(caller): Auditor) -> Json<Vec<ProposalView>> {
    Json(
        caller
            .served
            .proposals
            .values()
            .map(|proposal| (&**proposal).into())
            .collect(),
    )
}

/// Confirm another admin's proposal
#[utoipa::path(tag = "Settings", responses((status = NO_CONTENT)))]
#[post("/proposals/{id}/confirm")]
async fn confirm_proposal(Admin(caller): Admin, id: Path<i64>) -> Answer {
    caller
        .change(|change| proposals::confirm(change, *id))
        .await
        .map(answer::no_content)
}

/// Discard a proposal, with a reason that its proposer sees
#[utoipa::path(tag = "Settings", params(ReasonQuery), responses((status = NO_CONTENT)))]
#[delete("/proposals/{id}")]
async fn discard_proposal(
    Admin(caller): Admin,
    id: Path<i64>,
    query: Query<ReasonQuery>,
) -> Answer {
    caller
        .change(|change| proposals::discard(change, *id, &query.reason))
        .await
        .map(answer::no_content)
}
