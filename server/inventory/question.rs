//! What can be asked of the inventory, and which reported entries answer it.

use std::collections::BTreeSet;

use mcpolicy_policy::allowlist::block::{BlockTarget, Coverage};
use mcpolicy_policy::inventory::{Sighting, core_digest};
use mcpolicy_policy::resolve::Target;
use serde::Deserialize;

use super::Reporter;
use super::standing::{Standing, Standings, covers};
use crate::catalogue::blocks;
use crate::catalogue::releases::view;
use crate::change::Actor;
use crate::error::{Error, Result};
use crate::store::Catalog;
use crate::store::model::{BlockRecord, ReleaseRecord, Team};

pub enum Question {
    /// Who has this group of the inventory.
    Has(String),
    BreaksIfEnforced(String),
    BreaksIfRetired(i64),
    BreaksIfRevoked(i64),
    BreaksIfBlocked(Box<Coverage>),
    /// Who has or had this release's code, pinned or not, in any branch.
    ExposedToRelease(i64),
    ExposedToBlock(i64),
}

/// Exactly one of these, except that `versions` goes with `package`.
#[derive(Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct QuestionQuery {
    /// Who has this group of the inventory.
    pub subject: Option<String>,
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
    /// Who has or had what this block covers, in any branch.
    pub block: Option<i64>,
}

impl TryFrom<QuestionQuery> for Question {
    type Error = Error;

    fn try_from(query: QuestionQuery) -> Result<Self> {
        let QuestionQuery {
            subject,
            enforce,
            retire,
            revoke,
            package,
            versions,
            host,
            release,
            block,
        } = query;
        let names_artifact = package.is_some() || host.is_some();
        let coverage = names_artifact.then(|| {
            blocks::coverage(BlockTarget {
                package,
                versions,
                host,
            })
        });
        let asked = [
            subject.map(Self::Has),
            enforce.map(Self::BreaksIfEnforced),
            retire.map(Self::BreaksIfRetired),
            revoke.map(Self::BreaksIfRevoked),
            coverage
                .transpose()?
                .map(Box::new)
                .map(Self::BreaksIfBlocked),
            release.map(Self::ExposedToRelease),
            block.map(Self::ExposedToBlock),
        ];
        let mut asked = asked.into_iter().flatten();
        match (asked.next(), asked.next()) {
            (Some(question), None) => Ok(question),
            _ => Err(Error::malformed(
                "give one of subject, enforce, retire, revoke, package, host, release and block",
            )),
        }
    }
}

/// Whether an entry of a repository or device is part of the answer.
pub(super) type Test<'t> = Box<dyn Fn(&Reporter, &Sighting) -> bool + 't>;

impl Question {
    /// The fields of the query that asks it.
    pub fn fields(&self) -> Vec<(&'static str, String)> {
        match self {
            Self::Has(subject) => vec![("subject", subject.clone())],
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
            Self::ExposedToBlock(id) => vec![("block", id.to_string())],
        }
    }

    pub fn is_about_the_past(&self) -> bool {
        matches!(self, Self::ExposedToRelease(_) | Self::ExposedToBlock(_))
    }

    /// The question in words, and its test.
    pub(super) fn test<'t>(
        &'t self,
        standings: &'t Standings,
        actor: &Actor,
    ) -> Result<(String, Test<'t>)> {
        Ok(match self {
            Self::Has(subject) => (
                format!("Who has `{subject}`"),
                Box::new(move |_, sighting| sighting.subject == *subject),
            ),
            Self::BreaksIfEnforced(team) => {
                standings.get::<Team>(team)?;
                let fails = move |reporter: &Reporter, sighting: &Sighting| {
                    reporter.team.names(team)
                        && standings.standing(reporter, sighting) == Standing::Failing
                };
                (
                    format!("What fails while `{team}` is enforced"),
                    Box::new(fails),
                )
            }
            Self::BreaksIfRetired(id) => {
                let record = view::visible(standings, actor, *id)?;
                let starts_it = starts(&record);
                let has_no_other = move |reporter: &Reporter, sighting: &Sighting| {
                    let allowed_as = || {
                        standings
                            .releases_for(reporter, sighting)
                            .map(|record| record.id)
                    };
                    starts_it(reporter, sighting) && allowed_as().eq([*id])
                };
                (
                    format!("Who breaks if {} is retired", record.label()),
                    Box::new(has_no_other),
                )
            }
            Self::BreaksIfRevoked(id) => {
                let record = view::visible(standings, actor, *id)?;
                (
                    format!("Who breaks if {} is revoked", record.label()),
                    starts(&record),
                )
            }
            Self::BreaksIfBlocked(coverage) => (
                format!("Who breaks if `{coverage}` is blocked"),
                covered_by(Coverage::clone(coverage)),
            ),
            Self::ExposedToRelease(id) => {
                let record = view::visible(standings, actor, *id)?;
                let (starts_it, runs_its_code) = (starts(&record), runs_code_of(&record)?);
                let is_exposed = move |reporter: &Reporter, sighting: &Sighting| {
                    starts_it(reporter, sighting) || runs_its_code(reporter, sighting)
                };
                (
                    format!("Who was exposed to {}", record.label()),
                    Box::new(is_exposed),
                )
            }
            Self::ExposedToBlock(id) => {
                let coverage = standings.get::<BlockRecord>(*id)?.block.coverage.clone();
                (
                    format!("Who was exposed to `{coverage}`"),
                    covered_by(coverage),
                )
            }
        })
    }

    /// The references that the releases in question mark as secret.
    pub(super) fn secrets(&self, catalog: &Catalog) -> BTreeSet<String> {
        let records = match self {
            Self::ExposedToRelease(id) => catalog.releases.get(id).into_iter().collect(),
            Self::ExposedToBlock(id) => {
                let block = catalog.blocks.get(id);
                block
                    .map(|record| blocks::hits(catalog, &record.block.coverage))
                    .unwrap_or_default()
            }
            _ => Vec::new(),
        };
        records
            .into_iter()
            .flat_map(|record| record.spec.secrets.iter().cloned())
            .collect()
    }
}

fn covered_by(coverage: Coverage) -> Test<'static> {
    Box::new(move |_, sighting| covers(&coverage, sighting))
}

/// Entries that start this release, in any spelling.
fn starts(record: &ReleaseRecord) -> Test<'static> {
    let core = core_digest(record);
    Box::new(move |_, sighting| {
        sighting
            .digests
            .as_ref()
            .is_some_and(|digests| digests.core == core)
    })
}

/// Entries that run the same code with other arguments, or unpinned.
fn runs_code_of(record: &ReleaseRecord) -> Result<Test<'static>> {
    let Target::Package(package) = &record.resolution().target else {
        let subject = record.resolution().subject();
        return Ok(Box::new(move |_, sighting| {
            Some(&sighting.subject) == subject.as_ref()
        }));
    };
    let versions = package.pinned_version().map(str::to_owned);
    Ok(covered_by(blocks::coverage(BlockTarget {
        package: Some(package.purl()),
        versions,
        host: None,
    })?))
}
