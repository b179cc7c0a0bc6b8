//! What examiners have seen. It is large and a stranger's text, so it stays in PostgreSQL, and only
//! its consequences become records.

pub mod dependencies;
pub mod effects;
pub mod queue;
pub mod tools;
pub mod view;

use std::collections::HashMap;
use std::sync::Arc;

use mcpolicy_policy::examination::{Diff, Examination, launch_key};
use mcpolicy_policy::release::Release;
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgExecutor};

use crate::error::{Error, Result};
use crate::runtime::clock::Time;
use crate::store::Catalog;
use crate::store::database::Database;
use crate::store::model::{Alert, AlertKind, ReleaseRecord};

/// Stored as it is serialised here, so add fields with defaults and rename none.
#[derive(Serialize, Deserialize)]
pub struct Examined {
    pub at: Time,
    pub latest: Examination,
    /// If the latest lacks tools or a tree that an earlier one saw, the latest with those.
    completed: Option<Examination>,
    /// What was approved, while that differs from what is known.
    accepted: Option<Examination>,
    /// How many examinations in a row have listed no tools.
    #[serde(default)]
    failures: u32,
}

/// After so many, a server that once listed its tools counts as hiding them, and not as away.
const FAILURES: u32 = 3;

/// `newer`, with the tools or the tree of `older` wherever it has seen none itself.
fn completed(newer: &Examination, older: &Examination) -> Examination {
    let packages = if newer.packages.is_empty() {
        older
    } else {
        newer
    }
    .packages
    .clone();
    Examination {
        packages,
        ..if newer.started || !older.started {
            newer
        } else {
            older
        }
        .clone()
    }
}

impl Examined {
    /// While nobody holds the launch, there is nothing for it to drift from.
    fn after(earlier: Option<Self>, latest: Examination, is_held: bool) -> Self {
        let known = earlier
            .as_ref()
            .map_or(latest.clone(), |it| completed(&latest, it.known()));
        let accepted = earlier
            .as_ref()
            .filter(|_| is_held)
            .map(|it| completed(it.accepted.as_ref().unwrap_or(it.known()), &known));
        Self {
            at: Time::now(),
            failures: if latest.started {
                0
            } else {
                earlier.map_or(0, |it| it.failures) + 1
            },
            accepted: accepted.filter(|it| !Diff::between(it, &known).is_empty()),
            completed: Some(known).filter(|it| *it != latest),
            latest,
        }
    }

    /// The last tools and the last tree that were seen, so that an outage loses neither.
    pub fn known(&self) -> &Examination {
        self.completed.as_ref().unwrap_or(&self.latest)
    }

    pub fn drift(&self) -> Option<Diff> {
        Some(Diff::between(self.accepted.as_ref()?, self.known()))
    }

    pub fn drift_alert(&self) -> Option<Alert> {
        let diff = self.drift()?;
        Some(Alert {
            kind: AlertKind::Drift,
            package: String::new(),
            id: diff.digest(self.known()),
            summary: format!("it has changed since it was approved: {}", diff.summary()),
            path: None,
        })
    }

    pub fn alerts(&self) -> Vec<Alert> {
        let unlisted = (self.failures >= FAILURES && self.known().started).then(|| Alert {
            kind: AlertKind::Drift,
            package: String::new(),
            id: "unlisted".into(),
            summary: "its tools can no longer be listed, so a change in them would not be seen"
                .into(),
            path: None,
        });
        self.drift_alert().into_iter().chain(unlisted).collect()
    }

    pub async fn of(database: impl PgExecutor<'_>, release: &Release) -> Result<Option<Self>> {
        let body = sqlx::query_scalar!(
            "SELECT body FROM examinations WHERE launch = $1",
            launch_key(release)
        );
        let body = body.fetch_optional(database).await?.flatten();
        body.map(|it| serde_json::from_str(&it))
            .transpose()
            .map_err(Error::internal)
    }

    /// Also keeps others from changing it, until the transaction ends.
    async fn for_update(connection: &mut PgConnection, release: &Release) -> Result<Option<Self>> {
        let lock = sqlx::query!(
            "INSERT INTO examinations (launch, due_at) VALUES ($1, now()) ON CONFLICT (launch) DO UPDATE SET launch = $1",
            launch_key(release),
        );
        lock.execute(&mut *connection).await?;
        Self::of(connection, release).await
    }

    async fn save(&self, connection: &mut PgConnection, release: &Release) -> Result<()> {
        let body = serde_json::to_string(self).map_err(Error::internal)?;
        let update = sqlx::query!(
            "UPDATE examinations SET body = $2, tools = $3, outcome = $4 WHERE launch = $1",
            launch_key(release),
            body,
            tools::stored(self.known()),
            self.latest.outcome(),
        );
        update.execute(connection).await?;
        Ok(())
    }
}

/// How the last examination of each release ended, by id, for those that have had one.
pub async fn outcomes<'r>(
    database: impl PgExecutor<'_>,
    releases: impl Iterator<Item = &'r Release>,
) -> Result<HashMap<i64, String>> {
    let (ids, keys): (Vec<_>, Vec<_>) = releases.map(|it| (it.id, launch_key(it))).collect();
    if ids.is_empty() {
        return Ok(HashMap::new());
    }
    let rows = sqlx::query!(
        r#"SELECT id AS "id!", outcome AS "outcome!" FROM unnest($1::bigint[], $2::text[]) AS asked (id, launch)
           JOIN examinations USING (launch) WHERE outcome IS NOT NULL"#,
        &ids,
        &keys
    );
    Ok(rows
        .fetch_all(database)
        .await?
        .into_iter()
        .map(|it| (it.id, it.outcome))
        .collect())
}

/// The releases that are examined as one with this, itself included.
pub fn twins(catalog: &Catalog, release: &Release) -> Vec<Arc<ReleaseRecord>> {
    let key = launch_key(release);
    let alike = catalog
        .releases
        .values()
        .filter(|it| it.identity().full == release.identity().full);
    alike.filter(|it| launch_key(it) == key).cloned().collect()
}

pub async fn store(
    database: &Database,
    catalog: &Catalog,
    release: &Release,
    latest: Examination,
) -> Result<Examined> {
    if let Some(flaw) = latest.flaw() {
        return Err(Error::invalid("", flaw));
    }
    let is_held = twins(catalog, release)
        .iter()
        .any(|it| !it.grants.is_empty());
    let mut transaction = database.begin_exclusive().await?;
    let examined = Examined::after(
        Examined::for_update(&mut transaction, release).await?,
        latest,
        is_held,
    );
    examined.save(&mut transaction, release).await?;
    if let Some(tree) = release
        .resolution()
        .tree_key()
        .filter(|_| !examined.latest.packages.is_empty())
    {
        dependencies::replace(&mut transaction, &tree, &examined.latest).await?;
    }
    transaction.commit().await?;
    Ok(examined)
}
