//! The version of what is stored, by which replicas of two versions share one database.

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use crate::error::{Error, Result};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Format {
    /// Raise it with every new field or kind of record, which an older writer would lose.
    pub version: i32,
    /// Raise it to `version` when an older replica would allow what the new records forbid.
    pub oldest_reader: i32,
}

impl Format {
    pub const OURS: Self = Self {
        version: 5,
        oldest_reader: 5,
    };

    pub fn is_newer(self) -> bool {
        self.version > Self::OURS.version
    }

    pub fn is_readable(self) -> bool {
        self.oldest_reader <= Self::OURS.version
    }

    pub fn require_readable(self) -> Result<()> {
        if self.is_readable() {
            return Ok(());
        }
        Err(Error::unavailable(
            "a newer version of mcpolicy has upgraded the database; upgrade this replica",
        ))
    }

    pub fn require_writable(self) -> Result<()> {
        if self.is_newer() {
            let advice = "upgrade this replica, or send the change to a newer one";
            return Err(Error::unavailable(format!(
                "a newer version of mcpolicy has upgraded the database; {advice}"
            )));
        }
        Ok(())
    }

    pub async fn stored(connection: &mut PgConnection) -> sqlx::Result<Self> {
        sqlx::query_as!(
            Self,
            "SELECT format AS version, oldest_reader FROM instance"
        )
        .fetch_one(connection)
        .await
    }

    /// Tells older replicas that this version may write from now on.
    pub async fn announce(connection: &mut PgConnection) -> sqlx::Result<()> {
        let raise = sqlx::query!(
            "UPDATE instance SET format = $1, oldest_reader = $2 WHERE format < $1",
            Self::OURS.version,
            Self::OURS.oldest_reader,
        );
        raise.execute(connection).await.map(drop)
    }
}
