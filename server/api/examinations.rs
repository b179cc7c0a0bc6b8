//! What releases were seen to be, and the examiners' side of that.

use actix_web::http::header;
use actix_web::web::{Json, Path, Payload, Query};
use actix_web::{HttpRequest, HttpResponse, get, post, put};
use mcpolicy_policy::examination::Examination;
use serde::Deserialize;
use utoipa_actix_web::service_config::ServiceConfig;

use super::extract::{Approver, Examiner};
use crate::catalogue::releases::view;
use crate::error::{Error, Result};
use crate::examinations::Examined;
use crate::examinations::queue::{self, Job};
use crate::examinations::view::{ExaminationView, ReleaseDiff};
use crate::http::bearer::Caller;
use crate::http::body::read_body;
use crate::store::model::ReleaseRecord;
use crate::workflows::examination;

/// Room for all that a server may send, and for its tree.
const UPLOAD_MIB: usize = 16;

pub fn routes(config: &mut ServiceConfig) {
    config
        .service(take_job)
        .service(upload_examination)
        .service(get_examination)
        .service(ask_for_examination)
        .service(get_sbom)
        .service(get_diff);
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct DiffQuery {
    /// The id of the release to compare with.
    from: i64,
}

async fn examined(caller: &Caller, record: &ReleaseRecord) -> Result<Examined> {
    let examined = Examined::of(&caller.app.database.pool, record).await?;
    examined.ok_or_else(|| {
        Error::missing("examination of this release; `mcpolicy examine --pending` makes one")
    })
}

/// Take the next launch to examine
///
/// No other examiner gets it for 45 minutes. It is 204 if nothing is waiting.
#[utoipa::path(tag = "Examinations", responses((status = OK, body = Job), (status = NO_CONTENT)))]
#[post("/examinations/next")]
async fn take_job(Examiner(caller): Examiner) -> Result<HttpResponse> {
    Ok(
        match queue::take_next(&caller.app.database.pool, &caller.served).await? {
            Some(job) => HttpResponse::Ok().json(job),
            None => HttpResponse::NoContent().finish(),
        },
    )
}

/// Upload what `mcpolicy examine --format json` prints for a release
#[utoipa::path(tag = "Examinations", request_body = Examination, responses((status = NO_CONTENT)))]
#[put("/releases/{id}/examination")]
async fn upload_examination(
    Examiner(caller): Examiner,
    id: Path<i64>,
    request: HttpRequest,
    payload: Payload,
) -> Result<HttpResponse> {
    // Not as other bodies are read: a server's text may be long, and may hold a NUL.
    let body = read_body(&request, &mut payload.into_inner(), UPLOAD_MIB).await?;
    let uploaded = serde_json::from_slice(&body)
        .map_err(|error| Error::malformed(format!("this is no examination: {error}")))?;
    caller.app.replica.refresh().await?;
    let record = caller.app.replica.last_known().get::<ReleaseRecord>(*id)?;
    examination::receive(caller.app, &record, uploaded).await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Get what a release was seen to be
#[utoipa::path(tag = "Examinations", responses((status = OK, body = ExaminationView)))]
#[get("/releases/{id}/examination")]
async fn get_examination(caller: Caller, id: Path<i64>) -> Result<Json<ExaminationView>> {
    let record = view::visible(&caller.served, &caller.actor, *id)?;
    let examined = examined(&caller, &record).await?;
    ExaminationView::new(
        &caller.app.database.pool,
        &caller.served,
        &caller.actor,
        &record,
        &examined,
    )
    .await
    .map(Json)
}

/// Have a release examined next
///
/// A remote server that is not approved is called only after this.
#[utoipa::path(tag = "Examinations", responses((status = NO_CONTENT)))]
#[post("/releases/{id}/examine")]
async fn ask_for_examination(Approver(caller): Approver, id: Path<i64>) -> Result<HttpResponse> {
    let record = view::visible(&caller.served, &caller.actor, *id)?;
    queue::ask(&caller.app.database.pool, &caller.actor, &record).await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Get a release's tree as CycloneDX 1.5
#[utoipa::path(tag = "Examinations", responses((status = OK, body = Object, content_type = "application/vnd.cyclonedx+json")))]
#[get("/releases/{id}/sbom")]
async fn get_sbom(caller: Caller, id: Path<i64>) -> Result<HttpResponse> {
    let record = view::visible(&caller.served, &caller.actor, *id)?;
    let examined = examined(&caller, &record).await?;
    if examined.known().packages.is_empty() && !record.resolution().packages.is_empty() {
        return Err(Error::missing(
            "tree of this release, since it could not be resolved",
        ));
    }
    let sbom = examined
        .known()
        .cyclonedx(&record.alias, &examined.at.to_string());
    Ok(HttpResponse::Ok()
        .content_type("application/vnd.cyclonedx+json")
        .insert_header(header::ContentDisposition::attachment(format!(
            "{}-{id}.cdx.json",
            record.alias
        )))
        .body(format!("{sbom:#}\n")))
}

/// See how a release's tools, packages, scripts and publisher differ from another's
#[utoipa::path(tag = "Examinations", params(DiffQuery), responses((status = OK, body = ReleaseDiff)))]
#[get("/releases/{id}/diff")]
async fn get_diff(
    caller: Caller,
    id: Path<i64>,
    query: Query<DiffQuery>,
) -> Result<Json<ReleaseDiff>> {
    let visible = |id| view::visible(&caller.served, &caller.actor, id);
    ReleaseDiff::between(
        &caller.app.database.pool,
        &*visible(query.from)?,
        &*visible(*id)?,
    )
    .await
    .map(Json)
}
