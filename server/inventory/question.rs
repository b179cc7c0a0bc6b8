//! What can be asked of the inventory.

use mcpolicy_policy::allowlist::block::{BlockTarget, Coverage};
use serde::Deserialize;
use sqlx::PgPool;

use crate::audit::{self, Changes, Order};
use crate::catalogue::blocks;
use crate::error::{Error, Result};
use crate::examinations::dependencies;
use crate::store::model::BlockRecord;
use crate::store::{Catalog, Record};

pub enum Question {
    /// Who has this group of the inventory.
    Has(String),
    /// Whose entries take packages from this index.
    UsesIndex(String),
    /// Who still has something that is blocked or revoked.
    HasDenied,
    BreaksIfEnforced(String),
    BreaksIfRetired(i64),
    BreaksIfRevoked(i64),
    BreaksIfBlocked(Box<Coverage>),
    /// Who has or had this release's code, pinned or not, in any branch.
    ExposedToRelease(i64),
    ExposedToBlock(i64, Box<Coverage>),
}

/// Exactly one of these, except that `versions` goes with `package`.
#[derive(Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct QuestionQuery {
    /// Who has this group of the inventory.
    pub subject: Option<String>,
    /// Whose entries take packages from this index.
    pub index: Option<String>,
    /// Who still has something that is blocked or revoked.
    #[serde(default)]
    pub denied: bool,
    /// Who would break if this team were enforced.
    pub enforce: Option<String>,
    /// Who would break if this release were retired.
    pub retire: Option<i64>,
    /// Who would break if this release were revoked.
    pub revoke: Option<i64>,
    /// Who would break if this package URL were blocked.
    pub package: Option<String>,
    pub versions: Option<String>,
    /// Who would break if this host were blocked.
    pub host: Option<String>,
    /// Who has or had this release's code, pinned or not, in any branch.
    pub release: Option<i64>,
    /// Who has or had what this block covers, in any branch, also after it is lifted.
    pub block: Option<i64>,
}

impl Question {
    pub async fn read(query: QuestionQuery, catalog: &Catalog, pool: &PgPool) -> Result<Self> {
        let target = BlockTarget {
            package: query.package,
            versions: query.versions,
            host: query.host,
        };
        let planned = match target.package.is_some() || target.host.is_some() {
            true => Some(dependencies::with_trees(pool, blocks::coverage(target)?).await?),
            false => None,
        };
        let exposure = match query.block {
            Some(id) => Some(Self::ExposedToBlock(
                id,
                coverage_of(id, catalog, pool).await?.into(),
            )),
            None => None,
        };
        let asked = [
            query.subject.map(Self::Has),
            query.index.map(Self::UsesIndex),
            query.denied.then_some(Self::HasDenied),
            query.enforce.map(Self::BreaksIfEnforced),
            query.retire.map(Self::BreaksIfRetired),
            query.revoke.map(Self::BreaksIfRevoked),
            planned.map(Box::new).map(Self::BreaksIfBlocked),
            query.release.map(Self::ExposedToRelease),
            exposure,
        ];
        let mut asked = asked.into_iter().flatten();
        match (asked.next(), asked.next()) {
            (Some(question), None) => Ok(question),
            _ => Err(Error::malformed(
                "give one of subject, index, denied, enforce, retire, revoke, package, host, release and block",
            )),
        }
    }

    /// The fields of the query that asks it.
    pub fn fields(&self) -> Vec<(&'static str, String)> {
        match self {
            Self::Has(subject) => vec![("subject", subject.clone())],
            Self::UsesIndex(address) => vec![("index", address.clone())],
            Self::HasDenied => vec![("denied", "true".into())],
            Self::BreaksIfEnforced(team) => vec![("enforce", team.clone())],
            Self::BreaksIfRetired(id) => vec![("retire", id.to_string())],
            Self::BreaksIfRevoked(id) => vec![("revoke", id.to_string())],
            Self::BreaksIfBlocked(coverage) => {
                let BlockTarget {
                    package,
                    versions,
                    host,
                } = coverage.target().clone();
                let fields = [("package", package), ("versions", versions), ("host", host)];
                fields
                    .into_iter()
                    .filter_map(|(name, value)| Some((name, value?)))
                    .collect()
            }
            Self::ExposedToRelease(id) => vec![("release", id.to_string())],
            Self::ExposedToBlock(id, _) => vec![("block", id.to_string())],
        }
    }

    pub fn is_about_the_past(&self) -> bool {
        matches!(self, Self::ExposedToRelease(_) | Self::ExposedToBlock(..))
    }
}

/// A block that has been lifted is only in the audit log.
async fn coverage_of(id: i64, catalog: &Catalog, pool: &PgPool) -> Result<Coverage> {
    if let Some(record) = catalog.blocks.get(&id) {
        return Ok(record.block.coverage.clone());
    }
    let filter = audit::Filter {
        subjects: vec![format!("{}:{id}", BlockRecord::KIND)],
        ..audit::Filter::default()
    };
    let events = audit::page(pool, &filter, Order::NewestFirst, Changes::With, 1).await?;
    let mut edits = events.into_iter().flat_map(|event| event.changes);
    let lifting = edits.find(|edit| edit.kind == BlockRecord::KIND && edit.key == id.to_string());
    let record = lifting.and_then(|edit| serde_json::from_value::<BlockRecord>(edit.before).ok());
    record
        .map(|it| it.block.coverage)
        .ok_or_else(|| Error::missing(format!("block {id}")))
}
