//! Reads the catalog from the database, and writes a change's records to it.

use futures_util::TryStreamExt;
use mcpolicy_policy::audit::Edit;
use sqlx::{PgConnection, PgPool};

use super::{Catalog, Head, database};
use crate::error::{Error, Result};

/// The channel on which replicas hear of changes.
pub const CHANNEL: &str = "mcpolicy_changed";

/// The newest catalog, reading only what is newer than `known`.
pub async fn read(pool: &PgPool, known: &Catalog) -> Result<Catalog> {
    let mut transaction = database::begin_reading(pool).await?;
    let catalog = catch_up(&mut transaction, known).await?;
    transaction.commit().await?;
    Ok(catalog)
}

pub async fn catch_up(connection: &mut PgConnection, known: &Catalog) -> Result<Catalog> {
    let head = sqlx::query_as!(
        Head,
        "SELECT id, epoch, revision, last_id, changed_at, audit_head FROM instance"
    )
    .fetch_one(&mut *connection)
    .await?;
    if head == known.head {
        return Ok(known.clone());
    }
    let is_same_history = (&head.id, head.epoch) == (&known.head.id, known.head.epoch);
    if is_same_history && head.revision < known.head.revision {
        return Err(Error::unavailable(
            "the database has gone back in time; see the manual on restoring",
        ));
    }
    let mut catalog = if is_same_history {
        known.clone()
    } else {
        Catalog::default()
    };
    let newer = sqlx::query!(
        "SELECT kind, key, body::text FROM records WHERE revision > $1",
        catalog.head.revision
    );
    let mut rows = newer.fetch(connection);
    while let Some(row) = rows.try_next().await? {
        catalog.load(&row.kind, &row.key, row.body.as_deref())?;
    }
    catalog.head = head;
    Ok(catalog)
}

pub async fn save(connection: &mut PgConnection, head: &Head, edits: &[Edit]) -> Result<()> {
    let column = |cell: fn(&Edit) -> String| edits.iter().map(cell).collect::<Vec<_>>();
    sqlx::query!(
        "WITH written AS (
             INSERT INTO records (kind, key, revision, body)
             SELECT kind, key, $1, nullif(body, 'null')::json FROM unnest($2::text[], $3::text[], $4::text[]) AS edit (kind, key, body)
             ON CONFLICT (kind, key) DO UPDATE SET revision = excluded.revision, body = excluded.body
         ), moved AS (
             UPDATE instance SET revision = $1, last_id = $5, changed_at = $6, audit_head = $7
         )
         SELECT pg_notify($8, '')",
        head.revision,
        &column(|edit| edit.kind.clone()),
        &column(|edit| edit.key.clone()),
        &column(|edit| edit.after.to_string()),
        head.last_id,
        head.changed_at.sql(),
        head.audit_head,
        CHANNEL,
    )
    .execute(connection)
    .await?;
    Ok(())
}

/// Waits for the turn to write, which lasts until the transaction ends.
pub async fn lock(connection: &mut PgConnection) -> Result<()> {
    sqlx::query!("SELECT revision FROM instance FOR UPDATE")
        .fetch_one(connection)
        .await?;
    Ok(())
}
