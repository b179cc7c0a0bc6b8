//! What repositories and devices have reported. Like the policy, it is stored in PostgreSQL and
//! read from memory.

pub mod fleet;
pub mod groups;
pub mod question;
pub mod reports;
pub mod standing;
pub mod uses;

use std::collections::BTreeMap;
use std::sync::Arc;

use mcpolicy_policy::allowlist::Teams;
use mcpolicy_policy::inventory::{Deployed, Kind, Sighting};
use serde::{Deserialize, Serialize};
use sqlx::PgPool;

use crate::change::Actor;
use crate::error::{Error, Result};
use crate::runtime::clock::Time;

/// A repository or a device. Stored as it is serialised here, so add fields with defaults and
/// rename none.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reporter {
    pub kind: Kind,
    pub name: String,
    pub team: Teams,
    pub commit: Option<String>,
    pub deployed: Option<Deployed>,
    pub last_seen: Time,
    pub servers: Vec<Seen>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Seen {
    pub sighting: Sighting,
    /// False once a later report lacks it, and for what only a pull request had.
    pub is_current: bool,
    pub first_seen: Time,
    pub last_seen: Time,
}

fn key(kind: Kind, name: &str) -> String {
    format!("{} {name}", kind.as_str())
}

impl Reporter {
    pub fn current(&self) -> impl Iterator<Item = &Seen> {
        self.servers.iter().filter(|seen| seen.is_current)
    }
}

#[derive(Clone, Default)]
pub struct Inventory {
    /// The generation and sequence number up to which it has been read.
    position: (String, i64),
    reporters: BTreeMap<Arc<str>, Arc<Reporter>>,
}

impl Inventory {
    /// Devices and then repositories, each by name. An approver sees those of their teams.
    pub fn visible_to<'i>(&'i self, actor: &'i Actor) -> impl Iterator<Item = &'i Reporter> {
        let sees_all = actor.audits();
        let sees = move |reporter: &&Reporter| {
            sees_all || reporter.team.slugs().any(|team| actor.approves(team))
        };
        self.reporters
            .values()
            .map(|reporter| &**reporter)
            .filter(sees)
    }

    pub fn is_empty(&self) -> bool {
        self.reporters.is_empty()
    }
}

/// This replica's copy.
#[derive(Default)]
pub struct Mirror(tokio::sync::Mutex<Arc<Inventory>>);

impl Mirror {
    /// With every report that has been acknowledged. It reads only what is new.
    pub async fn read(&self, pool: &PgPool) -> Result<Arc<Inventory>> {
        let mut known = self.0.lock().await;
        let head =
            sqlx::query!(r#"SELECT generation::text AS "generation!", sequence FROM inventory"#)
                .fetch_one(pool)
                .await?;
        let position = (head.generation, head.sequence);
        if position != known.position {
            let mut inventory = if position.0 == known.position.0 {
                Inventory::clone(&known)
            } else {
                Inventory::default()
            };
            let newer = sqlx::query!(
                r#"SELECT key, body::text AS "body!" FROM reporters WHERE sequence > $1"#,
                inventory.position.1
            );
            let mut rows = newer.fetch(pool);
            while let Some(row) = futures_util::TryStreamExt::try_next(&mut rows).await? {
                inventory.reporters.insert(
                    row.key.into(),
                    serde_json::from_str(&row.body).map_err(Error::internal)?,
                );
            }
            *known = Arc::new(Inventory {
                position,
                ..inventory
            });
        }
        Ok(known.clone())
    }
}
