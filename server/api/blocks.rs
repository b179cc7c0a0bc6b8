//! Blocks and exemptions.

use std::sync::Arc;

use actix_web::web::{Json, Path, Query};
use actix_web::{delete, get, post};
use serde::Serialize;
use utoipa_actix_web::service_config::ServiceConfig;

use super::answer::{self, Answer};
use super::extract::{Admin, Auditor, Body, ReasonQuery};
use crate::catalogue::blocks::{self, BlockView, NewBlock};
use crate::catalogue::exemptions::{self, NewExemption};
use crate::catalogue::releases::view::ReleaseView;
use crate::commit::Committed;
use crate::error::Result;
use crate::examinations::dependencies;
use crate::http::bearer::Caller;
use crate::store::model::BlockRecord;
use crate::store::model::{Exemption, ReleaseRecord};

pub fn routes(config: &mut ServiceConfig) {
    config
        .service(list_blocks)
        .service(create_block)
        .service(preview_block)
        .service(lift_block);
    config
        .service(list_exemptions)
        .service(create_exemption)
        .service(end_exemption);
}

#[derive(Serialize, utoipa::ToSchema)]
struct BlockResult {
    revision: i64,
    #[serde(flatten)]
    block: BlockView,
    /// The releases that it takes away.
    releases: Vec<ReleaseView>,
}

#[derive(Serialize, utoipa::ToSchema)]
struct BlockPreview {
    /// The releases that it would take away.
    releases: Vec<ReleaseView>,
    /// The releases that could hold the package, and whose trees have never been seen.
    never_examined: Vec<Unexamined>,
}

#[derive(Serialize, utoipa::ToSchema)]
struct Unexamined {
    id: i64,
    alias: String,
}

/// List the blocks
#[utoipa::path(tag = "Blocks", responses((status = OK, body = Vec<BlockView>)))]
#[get("/blocks")]
async fn list_blocks(caller: Caller) -> Json<Vec<BlockView>> {
    Json(
        caller
            .served
            .blocks
            .values()
            .rev()
            .map(|record| (&**record).into())
            .collect(),
    )
}

/// Block a package range, an image or a host everywhere
#[utoipa::path(tag = "Blocks", request_body = NewBlock, responses((status = CREATED, body = BlockResult)))]
#[post("/blocks")]
async fn create_block(Admin(caller): Admin, Body(new): Body<NewBlock>) -> Answer {
    let blocked = caller.change(|change| blocks::block(change, &new)).await?;
    Ok(blocked.map(
        |Committed {
             value: record,
             served,
             ..
         }| {
            // The commit has added the trees that it reaches.
            let record = served.get::<BlockRecord>(record.block.id).unwrap_or(record);
            let hits = blocks::hits(&served, &record.block.coverage);
            let releases = hits
                .into_iter()
                .map(|hit| ReleaseView::new(&served, &caller.actor, hit))
                .collect();
            answer::created_with(BlockResult {
                revision: served.head.revision,
                block: (&*record).into(),
                releases,
            })
        },
    ))
}

/// See what a block would hit
#[utoipa::path(tag = "Blocks", request_body = NewBlock, responses((status = OK, body = BlockPreview)))]
#[post("/blocks/preview")]
async fn preview_block(
    Admin(caller): Admin,
    Body(new): Body<NewBlock>,
) -> Result<Json<BlockPreview>> {
    let (pool, served) = (&caller.app.database.pool, &caller.served);
    let coverage = dependencies::with_trees(pool, new.coverage()?).await?;
    let view = |record: &Arc<ReleaseRecord>| ReleaseView {
        blocked_through: coverage.path_in(record.resolution()).map(str::to_owned),
        ..ReleaseView::new(served, &caller.actor, record)
    };
    let unknown = dependencies::never_examined(pool, served, &coverage)
        .await?
        .into_iter();
    Ok(Json(BlockPreview {
        releases: blocks::hits(served, &coverage)
            .into_iter()
            .map(view)
            .collect(),
        never_examined: unknown
            .map(|it| Unexamined {
                id: it.id,
                alias: it.alias.clone(),
            })
            .collect(),
    }))
}

/// Lift a block, with a reason
#[utoipa::path(tag = "Blocks", params(ReasonQuery), responses((status = NO_CONTENT)))]
#[delete("/blocks/{id}")]
async fn lift_block(Admin(caller): Admin, id: Path<i64>, query: Query<ReasonQuery>) -> Answer {
    caller
        .change(|change| blocks::lift(change, *id, &query.reason))
        .await
        .map(answer::no_content)
}

/// List the exemptions
#[utoipa::path(tag = "Exemptions", responses((status = OK, body = Vec<Exemption>)))]
#[get("/exemptions")]
async fn list_exemptions(Auditor(caller): Auditor) -> Json<Vec<Arc<Exemption>>> {
    Json(caller.served.exemptions.values().rev().cloned().collect())
}

/// Let one repository keep one unapproved entry in CI until a date
#[utoipa::path(tag = "Exemptions", request_body = NewExemption, responses((status = CREATED, body = Exemption)))]
#[post("/exemptions")]
async fn create_exemption(Admin(caller): Admin, Body(new): Body<NewExemption>) -> Answer {
    caller
        .change(|change| exemptions::exempt(change, &new))
        .await
        .map(answer::created)
}

/// End an exemption
#[utoipa::path(tag = "Exemptions", responses((status = NO_CONTENT)))]
#[delete("/exemptions/{id}")]
async fn end_exemption(Admin(caller): Admin, id: Path<i64>) -> Answer {
    caller
        .change(|change| exemptions::end(change, *id))
        .await
        .map(answer::no_content)
}
