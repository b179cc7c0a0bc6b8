//! An examination with what a reviewer should make of it, and the difference between two releases.

use std::collections::{BTreeMap, BTreeSet};

use mcpolicy_policy::allowlist::ORG;
use mcpolicy_policy::examination::{Diff, Examination};
use serde::Serialize;
use sqlx::PgPool;

use super::{Examined, tools};
use crate::change::Actor;
use crate::error::Result;
use crate::runtime::clock::{DAY, Time};
use crate::store::Catalog;
use crate::store::model::ReleaseRecord;

#[derive(Serialize, utoipa::ToSchema)]
pub struct ExaminationView {
    pub examined_at: Time,
    /// `starts`, `did not start`, `needs sign-in` or `could not be examined`
    pub outcome: &'static str,
    /// If the last examination failed, the tools and packages are those of the one before.
    #[serde(flatten)]
    pub examination: Examination,
    /// What to look at before approving.
    pub concerns: Vec<String>,
    /// What has changed since it was approved, until an approver accepts that.
    pub drift: Option<Diff>,
}

impl ExaminationView {
    pub async fn new(
        pool: &PgPool,
        catalog: &Catalog,
        actor: &Actor,
        record: &ReleaseRecord,
        examined: &Examined,
    ) -> Result<Self> {
        let (known, latest) = (examined.known(), &examined.latest);
        let neighbours = neighbouring_tools(pool, catalog, actor, record).await?;
        let young_since = Time::now().plus(-i64::from(catalog.settings().minimum_age_days) * DAY);
        Ok(Self {
            examined_at: examined.at,
            outcome: latest.outcome(),
            concerns: [
                known.concerns_in_text(&neighbours),
                known.concerns_in_tree(young_since.0),
            ]
            .concat(),
            drift: examined.drift(),
            examination: Examination {
                started: latest.started,
                problem: latest.problem.clone(),
                needs_sign_in: latest.needs_sign_in,
                notes: [known.notes.clone(), known.shared_names(&neighbours)].concat(),
                ..known.clone()
            },
        })
    }
}

/// The tools of the other servers that its teams have, each with its server's alias.
async fn neighbouring_tools(
    pool: &PgPool,
    catalog: &Catalog,
    actor: &Actor,
    record: &ReleaseRecord,
) -> Result<BTreeMap<String, String>> {
    let teams: BTreeSet<_> = record
        .teams()
        .into_iter()
        .map(String::as_str)
        .chain([ORG])
        .collect();
    let held = teams
        .into_iter()
        .filter(|team| actor.reads(team))
        .flat_map(|team| catalog.granted_to(team));
    let subject = record.resolution().subject();
    let others = held.filter(|it| it.alias != record.alias && it.resolution().subject() != subject);
    let mut names = BTreeMap::new();
    for (release, tools) in tools::of_each(pool, others.map(|it| &*it.release)).await? {
        names.extend(
            tools
                .into_iter()
                .flatten()
                .map(|(name, _)| (name, release.alias.clone())),
        );
    }
    Ok(names)
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct ReleaseDiff {
    /// Whether both have been examined. If not, only the publishers are compared.
    pub examined: bool,
    /// The packages that someone else has published.
    pub publishers: Vec<NewPublisher>,
    #[serde(flatten)]
    pub diff: Diff,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct NewPublisher {
    pub package: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl ReleaseDiff {
    pub async fn between(pool: &PgPool, from: &ReleaseRecord, to: &ReleaseRecord) -> Result<Self> {
        let both = Examined::of(pool, from)
            .await?
            .zip(Examined::of(pool, to).await?);
        let publishers = to.provenance.iter().filter_map(|new| {
            let old = from
                .provenance
                .iter()
                .find(|old| old.package == new.package && old.publisher != new.publisher)?;
            Some(NewPublisher {
                package: new.package.clone(),
                before: old.publisher.clone(),
                after: new.publisher.clone(),
            })
        });
        Ok(Self {
            examined: both.is_some(),
            publishers: publishers.collect(),
            diff: both
                .map(|(old, new)| Diff::between(old.known(), new.known()))
                .unwrap_or_default(),
        })
    }
}
