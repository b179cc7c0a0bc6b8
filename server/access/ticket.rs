//! Short-lived credentials that are not part of the policy, and so take no revision.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sqlx::PgPool;

use crate::error::Result;
use crate::runtime::clock::{DAY, HOUR, MINUTE, Time};
use crate::runtime::keys::{hash, random_key};
use crate::store::Catalog;
use crate::store::model::Person;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ticket {
    /// Makes the first admin.
    SetUp,
    /// Sets a person's password.
    Invitation(Holder),
    SignIn(Holder),
    /// A visit to the identity provider that has not come back yet.
    Attempt(Attempt),
    /// A form that has been sent, and must not take effect again.
    SentForm,
}

#[derive(Serialize, Deserialize)]
pub struct Holder {
    person: i64,
    generation: i64,
}

impl Holder {
    pub fn of(person: &Person) -> Self {
        Self {
            person: person.id,
            generation: person.generation,
        }
    }

    /// The person, unless their tickets have been ended since.
    pub fn person(&self, catalog: &Catalog) -> Option<Arc<Person>> {
        catalog
            .people
            .get(&self.person)
            .filter(|person| !person.disabled && person.generation == self.generation)
            .cloned()
    }
}

impl Ticket {
    pub fn lifetime(&self) -> i64 {
        match self {
            Self::SetUp | Self::SentForm => DAY,
            Self::Invitation(_) => 7 * DAY,
            Self::SignIn(_) => 12 * HOUR,
            Self::Attempt(_) => 10 * MINUTE,
        }
    }

    /// Stores it, and returns its key.
    pub async fn issue(&self, pool: &PgPool) -> Result<String> {
        let key = random_key()?;
        self.claim(pool, &key).await?;
        Ok(key)
    }

    /// Stores it under a key, and says whether that was free.
    pub async fn claim(&self, pool: &PgPool, key: &str) -> Result<bool> {
        let insert = sqlx::query!(
            "INSERT INTO tickets VALUES ($1, $2::text::json, $3) ON CONFLICT DO NOTHING",
            hash(key),
            serde_json::to_string(self)?,
            Time::now().plus(self.lifetime()).sql()
        );
        Ok(insert.execute(pool).await?.rows_affected() == 1)
    }

    pub async fn find(pool: &PgPool, key: &str) -> Result<Option<Self>> {
        let body = sqlx::query_scalar!(
            r#"SELECT body::text AS "body!" FROM tickets WHERE hash = $1 AND expires_at > now()"#,
            hash(key)
        );
        Ok(body
            .fetch_optional(pool)
            .await?
            .as_deref()
            .map(serde_json::from_str)
            .transpose()?)
    }

    /// Finds it and uses it up.
    pub async fn take(pool: &PgPool, key: &str) -> Result<Option<Self>> {
        let body = sqlx::query_scalar!(
            r#"DELETE FROM tickets WHERE hash = $1 AND expires_at > now() RETURNING body::text AS "body!""#,
            hash(key)
        );
        Ok(body
            .fetch_optional(pool)
            .await?
            .as_deref()
            .map(serde_json::from_str)
            .transpose()?)
    }

    pub async fn prune(pool: &PgPool) -> Result<()> {
        sqlx::query!("DELETE FROM tickets WHERE expires_at < now()")
            .execute(pool)
            .await?;
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub nonce: String,
    pub verifier: String,
    /// The page to go on to.
    pub next: String,
}
