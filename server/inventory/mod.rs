//! What repositories and devices have reported. Like the policy, it is stored in PostgreSQL and
//! read from memory.

pub mod bulk;
pub mod fleet;
pub mod forecast;
pub mod groups;
mod keepers;
pub mod plan;
pub mod question;
mod reporter;
pub mod reports;
pub mod repositories;
mod rows;
mod sharing;
pub mod upkeep;
pub mod uses;

use std::collections::BTreeMap;
use std::sync::Arc;

use mcpolicy_policy::allowlist::repository_name;
use mcpolicy_policy::inventory::Kind;
use sqlx::PgPool;

pub use reporter::{Reporter, Seen};

use crate::change::Actor;
use crate::error::{Error, Result};

fn key(kind: Kind, name: &str) -> String {
    format!("{} {name}", kind.as_str())
}

/// A reporter's name in its one spelling.
fn canonical_name(kind: Kind, name: &str) -> String {
    match kind {
        Kind::Repository => repository_name(name),
        Kind::Device => name.trim().to_lowercase(),
    }
}

/// An approver sees those of their teams.
fn sees(actor: &Actor, reporter: &Reporter) -> bool {
    actor.audits() || reporter.team.slugs().any(|team| actor.approves(team))
}

#[derive(Clone, Default)]
pub struct Inventory {
    /// The generation and sequence number up to which it has been read.
    position: (String, i64),
    reporters: BTreeMap<Arc<str>, Arc<Reporter>>,
}

impl Inventory {
    /// Devices and then repositories, each by name.
    pub fn all(&self) -> impl Iterator<Item = &Reporter> {
        self.reporters.values().map(|reporter| &**reporter)
    }

    pub fn visible_to<'i>(&'i self, actor: &'i Actor) -> impl Iterator<Item = &'i Reporter> {
        self.all().filter(|reporter| sees(actor, reporter))
    }

    /// One that the actor sees, or a 404.
    pub fn find(&self, actor: &Actor, kind: Kind, name: &str) -> Result<&Reporter> {
        let get = |name: &str| self.reporters.get(&*key(kind, name));
        let found = get(name).or_else(|| get(&canonical_name(kind, name)));
        let found = found.map(|it| &**it).filter(|it| sees(actor, it));
        found.ok_or_else(|| Error::missing(format!("{} `{name}` in the inventory", kind.as_str())))
    }

    pub fn is_empty(&self) -> bool {
        self.reporters.is_empty()
    }
}

/// This replica's copy.
#[derive(Default)]
pub struct Mirror(tokio::sync::Mutex<(Arc<Inventory>, sharing::SharedSightings)>);

impl Mirror {
    /// With every report that has been acknowledged. It reads only what is new.
    pub async fn read(&self, pool: &PgPool) -> Result<Arc<Inventory>> {
        let (known, sightings) = &mut *self.0.lock().await;
        let head =
            sqlx::query!(r#"SELECT generation::text AS "generation!", sequence FROM inventory"#)
                .fetch_one(pool)
                .await?;
        let position = (head.generation, head.sequence);
        if position != known.position {
            let mut inventory = if position.0 == known.position.0 {
                Inventory::clone(known)
            } else {
                Inventory::default()
            };
            let newer = sqlx::query!(
                r#"SELECT key, body::text AS "body!" FROM reporters WHERE sequence > $1"#,
                inventory.position.1
            );
            let mut rows = newer.fetch(pool);
            while let Some(row) = futures_util::TryStreamExt::try_next(&mut rows).await? {
                let mut reporter: Reporter =
                    serde_json::from_str(&row.body).map_err(Error::internal)?;
                reporter.servers.shrink_to_fit();
                sightings.share(&mut reporter);
                // Now, while its entries are in the processor's cache.
                reporter.summary();
                inventory.reporters.insert(row.key.into(), reporter.into());
            }
            *known = Arc::new(Inventory {
                position,
                ..inventory
            });
            sightings.prune();
        }
        Ok(known.clone())
    }
}
