//! Blocks, which take an artifact away from everyone.

use std::sync::Arc;

use mcpolicy_policy::allowlist::block::{Block, BlockTarget, Coverage};
use serde::{Deserialize, Serialize};

use crate::change::Change;
use crate::error::{Error, Result};
use crate::store::Catalog;
use crate::store::model::{Action, BlockRecord, ReleaseRecord, Stamp};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewBlock {
    /// A package URL, such as `pkg:npm/name`, `pkg:pypi/name` or `pkg:docker/owner/name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    /// An npm or PEP 440 range, or an image's digest. Without it, every version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub versions: Option<String>,
    /// A host, with its subdomains.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    pub reason: String,
}

impl NewBlock {
    pub fn coverage(&self) -> Result<Coverage> {
        let Self {
            package,
            versions,
            host,
            ..
        } = self.clone();
        coverage(BlockTarget {
            package,
            versions,
            host,
        })
    }
}

pub fn coverage(target: BlockTarget) -> Result<Coverage> {
    Coverage::try_from(target).map_err(|invalid| Error::invalid(invalid.field, invalid.message))
}

impl From<&Block> for NewBlock {
    fn from(block: &Block) -> Self {
        let BlockTarget {
            package,
            versions,
            host,
        } = block.coverage.target().clone();
        Self {
            package,
            versions,
            host,
            reason: block.reason.clone(),
        }
    }
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Block)]
pub struct BlockView {
    pub id: i64,
    #[serde(flatten)]
    pub target: BlockTarget,
    pub reason: String,
    pub made: Stamp,
}

impl From<&BlockRecord> for BlockView {
    fn from(BlockRecord { block, made }: &BlockRecord) -> Self {
        Self {
            id: block.id,
            target: block.coverage.target().clone(),
            reason: block.reason.clone(),
            made: made.clone(),
        }
    }
}

/// The releases that a block would take away: those that are held or waited for.
pub fn hits<'c>(catalog: &'c Catalog, coverage: &Coverage) -> Vec<&'c Arc<ReleaseRecord>> {
    catalog
        .covered_by(coverage)
        .filter(|it| it.is_live())
        .collect()
}

/// Never refused to an admin: not for a missing reason, and not for a repeat.
pub fn block(change: &mut Change, new: &NewBlock) -> Result<Arc<BlockRecord>> {
    change.actor.require_admin()?;
    cover(change, new.coverage()?, &new.reason)
}

pub fn cover(change: &mut Change, coverage: Coverage, reason: &str) -> Result<Arc<BlockRecord>> {
    if let Some(same) = change
        .blocks
        .values()
        .find(|record| record.block.coverage.target() == coverage.target())
    {
        return Ok(same.clone());
    }
    change.set_reason(if reason.trim().is_empty() {
        "no reason was given"
    } else {
        reason
    })?;
    let id = change.next_id();
    change.log_step(Action::BlockCreated, format!("blocked `{coverage}`"));
    change.put(BlockRecord {
        block: Block {
            id,
            coverage,
            reason: change.reason.clone(),
        },
        made: change.stamp(),
    });
    change.get(id)
}

pub fn lift(change: &mut Change, id: i64, reason: &str) -> Result<()> {
    change.actor.require_admin()?;
    let record = change.remove::<BlockRecord>(id)?;
    change.require_reason(reason)?;
    change.log_step(
        Action::BlockLifted,
        format!("lifted the block of `{}`", record.block.coverage),
    );
    let freed: Vec<_> = change.covered_by(&record.block.coverage).cloned().collect();
    for release in freed {
        if let Some(note) = superseded_by_older(change, &release) {
            change.log_step(Action::BlockLifted, note);
        }
    }
    Ok(())
}

/// Configs moved to another release when this one was blocked, and do not move back by themselves.
fn superseded_by_older(catalog: &Catalog, record: &ReleaseRecord) -> Option<String> {
    let current = |team: &String| catalog.current(&record.alias, &[team]);
    let older = record
        .grants
        .keys()
        .filter_map(current)
        .find(|id| *id < record.id);
    let older = catalog
        .releases
        .get(&older.filter(|_| !catalog.is_blocked(record.id))?)?;
    Some(format!(
        "configs stay on {} until {} is promoted",
        older.label(),
        record.label()
    ))
}
