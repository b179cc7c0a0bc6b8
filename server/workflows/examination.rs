//! Takes in an examiner's result, with all that follows from it.

use mcpolicy_policy::allowlist::block::Trees;
use mcpolicy_policy::examination::Examination;

use super::watch;
use crate::app::App;
use crate::catalogue::alerts;
use crate::change::{Actor, Change};
use crate::error::Result;
use crate::examinations::{self, Examined, queue, tools};
use crate::store::model::{Action, AlertKind, BlockRecord, ReleaseRecord};

const ACTOR: Actor = Actor::System("the examiner");

/// The tree is stored before the blocks are read, so a block that is made meanwhile finds it either
/// way. The job ends last, so one that fails halfway is done again.
pub async fn receive(app: &App, record: &ReleaseRecord, examination: Examination) -> Result<()> {
    let served = app.replica.last_known();
    served.head.format.require_writable()?;
    let examined = examinations::store(&app.database, &served, record, examination).await?;
    let consequences = |change: &mut Change| {
        extend_blocks(change, record, examined.known())?;
        examinations::twins(change, record)
            .iter()
            .try_for_each(|twin| note(change, twin, &examined))
    };
    let served = app
        .replica
        .change_at_once(&ACTOR, consequences)
        .await?
        .served;
    if !examined.latest.packages.is_empty() {
        watch::check_advisories(app, &examinations::twins(&served, record)).await?;
    }
    queue::finish(&app.database.pool, record, &examined.latest).await
}

fn extend_blocks(
    change: &mut Change,
    record: &ReleaseRecord,
    examination: &Examination,
) -> Result<()> {
    let Some(tree) = record.resolution().tree_key() else {
        return Ok(());
    };
    let dependencies = examination.dependencies();
    for old in change.before.blocks.values() {
        let mut coverage = old.block.coverage.clone();
        let Some((_, path)) = dependencies
            .iter()
            .find(|(it, _)| coverage.covers_package(it))
        else {
            continue;
        };
        if coverage.reach(Trees::from([(tree.clone(), path.clone())])) {
            let summary = format!(
                "the block of `{coverage}` takes away {}, which runs it through `{path}`",
                record.label()
            );
            change.log_step(Action::BlockExtended, summary);
            change.update::<BlockRecord>(old.block.id, |it| it.block.coverage = coverage)?;
        }
    }
    Ok(())
}

fn note(change: &mut Change, record: &ReleaseRecord, examined: &Examined) -> Result<()> {
    let drift = if record.grants.is_empty() {
        Vec::new()
    } else {
        examined.alerts()
    };
    alerts::replace(change, record, |it| it.kind == AlertKind::Drift, drift);
    if record.is_live() && tools::complement(change, record.id, &tools::of(examined.known()))? {
        let summary = format!(
            "the other tools of {} are now denied in the clients that can only deny",
            record.label()
        );
        change.log_step(Action::ReleaseExamined, summary);
    }
    Ok(())
}
