//! Releases and the steps of their life.

use std::collections::BTreeSet;
use std::sync::Arc;

use actix_web::web::{Json, Path, Query};
use actix_web::{delete, get, post};
use serde::{Deserialize, Serialize};
use utoipa_actix_web::service_config::ServiceConfig;

use super::answer::{self, Answer};
use super::extract::{Admin, Approver, Body, Reason, ReasonQuery, Reporter};
use crate::catalogue::alerts::{self, Dismissal};
use crate::catalogue::releases::decide::{self, Approval, ForTeams};
use crate::catalogue::releases::lifecycle::{self, Deprecation};
use crate::catalogue::releases::submit::{self, Submission, Submitted};
use crate::catalogue::releases::view::{self, ReleaseView};
use crate::catalogue::releases::{current, requests};
use crate::change::Change;
use crate::commit::{Committed, Outcome};
use crate::delivery::enforcement;
use crate::error::Result;
use crate::http::bearer::Caller;
use crate::store::model::{ReleaseRecord, State};
use crate::supply::verification::Waivers;
use crate::workflows::submission;
use crate::workflows::upgrade::{self, Step};

pub fn routes(config: &mut ServiceConfig) {
    config
        .service(submit_releases)
        .service(list_releases)
        .service(get_release)
        .service(approve_release);
    config
        .service(reject_release)
        .service(promote_release)
        .service(deprecate_release)
        .service(cancel_sunset);
    config
        .service(retire_release)
        .service(revoke_release)
        .service(withdraw_grant)
        .service(request_upgrade)
        .service(freeze_release)
        .service(refresh_release)
        .service(skip_scripts)
        .service(withdraw_request)
        .service(dismiss_alert);
}

#[derive(Serialize, utoipa::ToSchema)]
struct SubmissionResult {
    revision: i64,
    releases: Vec<Submitted>,
    /// What was not taken as it was sent, secrets that two servers share, and the clients that
    /// cannot hold two of a server's releases at once.
    warnings: Vec<String>,
}

#[derive(Serialize, utoipa::ToSchema)]
struct StepResult {
    revision: i64,
    #[serde(flatten)]
    release: ReleaseView,
    /// What was not taken as it was sent, secrets that two servers share, and the clients that
    /// cannot hold two of a server's releases at once.
    warnings: Vec<String>,
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct ReleaseQuery {
    state: Option<State>,
    alias: Option<String>,
    /// Only those with a request that waits.
    #[serde(default)]
    waiting: bool,
    /// The `next` of the page before.
    before: Option<i64>,
    /// 100 by default, and 1000 at most.
    limit: Option<usize>,
}

#[derive(Serialize, utoipa::ToSchema)]
struct ReleasePage {
    revision: i64,
    releases: Vec<ReleaseView>,
    next: Option<i64>,
}

/// Approve or request launches
///
/// All or none. From an admin they are approved, and from others requested. A repeat adds missing
/// grants and the terms and details that it gives, and removes none. It is 409 if the launch is
/// revoked or blocked.
#[utoipa::path(tag = "Releases", request_body = Submission, responses((status = CREATED, body = SubmissionResult)))]
#[post("/releases")]
async fn submit_releases(Reporter(caller): Reporter, Body(submission): Body<Submission>) -> Answer {
    let submit = |change: &mut Change| submit::submit(change, &submission);
    let waivers = Waivers::new(
        submission.accept_young,
        submission.accept_unverified,
        &submission.reason,
    )?;
    let submitted = submission::commit(caller.app, &caller.actor, waivers, submit).await?;
    submitted.try_map(|done| {
        let mut warnings = done.notes;
        for release in &done.value {
            warnings.extend(enforcement::warnings(
                &done.served,
                &caller.actor,
                &release.alias,
            )?);
        }
        let mut seen = BTreeSet::new();
        warnings.retain(|warning| seen.insert(warning.clone()));
        Ok(answer::created_with(SubmissionResult {
            revision: done.served.head.revision,
            releases: done.value,
            warnings,
        }))
    })
}

/// List releases, newest first
#[utoipa::path(tag = "Releases", params(ReleaseQuery), responses((status = OK, body = ReleasePage)))]
#[get("/releases")]
async fn list_releases(
    Caller { actor, served, .. }: Caller,
    query: Query<ReleaseQuery>,
) -> Result<Json<ReleasePage>> {
    let size = super::page_size(query.limit)?;
    let older = served
        .releases
        .range(..query.before.unwrap_or(i64::MAX))
        .rev()
        .map(|(_, record)| record);
    let mut found = older.filter(|record| {
        query
            .state
            .is_none_or(|state| view::standing(&actor, record).0 == state)
            && query
                .alias
                .as_ref()
                .is_none_or(|alias| record.alias == *alias)
            && (!query.waiting
                || record
                    .waiting()
                    .any(|request| view::sees_request(&actor, request)))
            && view::sees(&actor, record)
    });
    let releases: Vec<_> = found
        .by_ref()
        .take(size)
        .map(|record| ReleaseView::new(&served, &actor, record))
        .collect();
    let next = found.next().and(releases.last()).map(|last| last.id);
    Ok(Json(ReleasePage {
        revision: served.head.revision,
        releases,
        next,
    }))
}

/// Get a release
#[utoipa::path(tag = "Releases", responses((status = OK, body = ReleaseView)))]
#[get("/releases/{id}")]
async fn get_release(
    Caller { actor, served, .. }: Caller,
    id: Path<i64>,
) -> Result<Json<ReleaseView>> {
    Ok(Json(ReleaseView::new(
        &served,
        &actor,
        &*view::visible(&served, &actor, *id)?,
    )))
}

async fn step(
    caller: Caller,
    use_case: impl FnOnce(&mut Change) -> Result<Arc<ReleaseRecord>>,
) -> Answer {
    step_result(&caller, caller.change(use_case).await?)
}

fn step_result(caller: &Caller, outcome: Outcome<Committed<Arc<ReleaseRecord>>>) -> Answer {
    outcome.try_map(|done| {
        let (served, actor) = (&done.served, &caller.actor);
        let record = served.get::<ReleaseRecord>(done.value.id)?;
        Ok(answer::ok_with(StepResult {
            revision: served.head.revision,
            release: ReleaseView::new(served, actor, &record),
            warnings: [
                done.notes,
                enforcement::warnings(served, actor, &record.alias)?,
            ]
            .concat(),
        }))
    })
}

/// Approve a release
///
/// An approver needs a waiting request for each team, and it must not be their own. An admin also
/// uses this to change a grant's terms and, with named teams, to bring back a retired release or,
/// with a reason too, a revoked one.
#[utoipa::path(tag = "Releases", request_body = Approval, responses((status = OK, body = StepResult)))]
#[post("/releases/{id}/approve")]
async fn approve_release(
    Approver(caller): Approver,
    id: Path<i64>,
    Body(approval): Body<Approval>,
) -> Answer {
    let approve = |change: &mut Change| decide::approve(change, *id, &approval);
    let waivers = Waivers::new(
        approval.accept_young,
        approval.accept_unverified,
        &approval.reason,
    )?;
    step_result(
        &caller,
        submission::commit(caller.app, &caller.actor, waivers, approve).await?,
    )
}

/// Ask for the newer version that the watch has found
///
/// The answer is the new release. It is a request even from an admin.
#[utoipa::path(tag = "Releases", responses((status = OK, body = StepResult)))]
#[post("/releases/{id}/upgrade")]
async fn request_upgrade(Reporter(caller): Reporter, id: Path<i64>) -> Answer {
    upgrade_by(&caller, *id, Step::Newer).await
}

async fn upgrade_by(caller: &Caller, id: i64, step: Step) -> Answer {
    step_result(
        caller,
        upgrade::request(caller.app, &caller.actor, id, step).await?,
    )
}

/// Ask for the same launch with its dependencies frozen, a day after its version was published
#[utoipa::path(tag = "Releases", responses((status = OK, body = StepResult)))]
#[post("/releases/{id}/freeze")]
async fn freeze_release(Reporter(caller): Reporter, id: Path<i64>) -> Answer {
    upgrade_by(&caller, *id, Step::Freeze).await
}

/// Ask for a frozen launch with the newest dependencies that are past the minimum age
#[utoipa::path(tag = "Releases", responses((status = OK, body = StepResult)))]
#[post("/releases/{id}/refresh")]
async fn refresh_release(Reporter(caller): Reporter, id: Path<i64>) -> Answer {
    upgrade_by(&caller, *id, Step::Refresh).await
}

/// Ask for the same launch with no install scripts, once it has been seen to start so
#[utoipa::path(tag = "Releases", responses((status = OK, body = StepResult)))]
#[post("/releases/{id}/skip-scripts")]
async fn skip_scripts(Reporter(caller): Reporter, id: Path<i64>) -> Answer {
    upgrade_by(&caller, *id, Step::SkipScripts).await
}

/// Reject the waiting requests, with a reason that the requesters see
#[utoipa::path(tag = "Releases", request_body = ForTeams, responses((status = OK, body = StepResult)))]
#[post("/releases/{id}/reject")]
async fn reject_release(
    Approver(caller): Approver,
    id: Path<i64>,
    Body(rejection): Body<ForTeams>,
) -> Answer {
    step(caller, |change| decide::reject(change, *id, &rejection)).await
}

/// Take back your own waiting requests
#[utoipa::path(tag = "Releases", request_body = ForTeams, responses((status = OK, body = StepResult)))]
#[post("/releases/{id}/withdraw-request")]
async fn withdraw_request(
    Reporter(caller): Reporter,
    id: Path<i64>,
    Body(named): Body<ForTeams>,
) -> Answer {
    step(caller, |change| requests::withdraw(change, *id, &named)).await
}

/// Hide one of a release's alerts, or accept its drift
#[utoipa::path(tag = "Sources", request_body = Dismissal, responses((status = OK, body = StepResult)))]
#[post("/releases/{id}/dismiss-alert")]
async fn dismiss_alert(
    Approver(caller): Approver,
    id: Path<i64>,
    Body(dismissal): Body<Dismissal>,
) -> Answer {
    step(caller, |change| alerts::dismiss(change, *id, &dismissal)).await
}

/// Make a release the one that goes into configs
#[utoipa::path(tag = "Releases", request_body = ForTeams, responses((status = OK, body = StepResult)))]
#[post("/releases/{id}/promote")]
async fn promote_release(
    Approver(caller): Approver,
    id: Path<i64>,
    Body(promotion): Body<ForTeams>,
) -> Answer {
    step(caller, |change| current::promote(change, *id, &promotion)).await
}

/// Allow a release only until a sunset
#[utoipa::path(tag = "Releases", request_body = Deprecation, responses((status = OK, body = StepResult)))]
#[post("/releases/{id}/deprecate")]
async fn deprecate_release(
    Approver(caller): Approver,
    id: Path<i64>,
    Body(deprecation): Body<Deprecation>,
) -> Answer {
    step(caller, |change| {
        lifecycle::deprecate(change, *id, &deprecation)
    })
    .await
}

/// Cancel a sunset
#[utoipa::path(tag = "Releases", responses((status = OK, body = StepResult)))]
#[delete("/releases/{id}/sunset")]
async fn cancel_sunset(Approver(caller): Approver, id: Path<i64>) -> Answer {
    step(caller, |change| lifecycle::cancel_sunset(change, *id)).await
}

/// End every grant of a release; it can be submitted again
#[utoipa::path(tag = "Releases", request_body = Reason, responses((status = OK, body = StepResult)))]
#[post("/releases/{id}/retire")]
async fn retire_release(
    Approver(caller): Approver,
    id: Path<i64>,
    Body(body): Body<Reason>,
) -> Answer {
    step(caller, |change| {
        lifecycle::retire(change, *id, &body.reason)
    })
    .await
}

/// Deny a launch to everyone, under any alias or spelling
#[utoipa::path(tag = "Releases", request_body = Reason, responses((status = OK, body = StepResult)))]
#[post("/releases/{id}/revoke")]
async fn revoke_release(Admin(caller): Admin, id: Path<i64>, Body(body): Body<Reason>) -> Answer {
    step(caller, |change| {
        lifecycle::revoke(change, *id, &body.reason)
    })
    .await
}

/// Withdraw one team's grant
#[utoipa::path(tag = "Releases", params(ReasonQuery), responses((status = NO_CONTENT)))]
#[delete("/teams/{team}/grants/{release}")]
async fn withdraw_grant(
    Approver(caller): Approver,
    path: Path<(String, i64)>,
    query: Query<ReasonQuery>,
) -> Answer {
    caller
        .change(|change| lifecycle::withdraw(change, &path.0, path.1, &query.reason))
        .await
        .map(answer::no_content)
}
