//! Reads the catalog from the database, and writes a change's records to it.

use futures_util::TryStreamExt;
use mcpolicy_policy::audit::Edit;
use sqlx::{PgConnection, PgPool};

use super::{Catalog, Format, Head, database};
use crate::error::Result;

/// The channel on which replicas hear of changes.
pub const CHANNEL: &str = "mcpolicy_changed";

/// The newest catalog, reading only what is newer than `known`.
pub async fn read(pool: &PgPool, known: &Catalog) -> Result<Catalog> {
    let mut transaction = database::begin_reading(pool).await?;
    let catalog = catch_up(&mut transaction, known).await?;
    transaction.commit().await?;
    Ok(catalog)
}

pub async fn head(connection: &mut PgConnection) -> Result<Head> {
    let row = sqlx::query!(
        "SELECT id, epoch, revision, last_id, changed_at, audit_head, format, oldest_reader FROM instance"
    );
    let row = row.fetch_one(connection).await?;
    Ok(Head {
        id: row.id,
        epoch: row.epoch,
        revision: row.revision,
        last_id: row.last_id,
        changed_at: row.changed_at.into(),
        audit_head: row.audit_head,
        format: Format {
            version: row.format,
            oldest_reader: row.oldest_reader,
        },
    })
}

pub async fn catch_up(connection: &mut PgConnection, known: &Catalog) -> Result<Catalog> {
    let head = head(connection).await?;
    if head == known.head || !head.format.is_readable() {
        let mut catalog = known.clone();
        catalog.head.format = head.format;
        return Ok(catalog);
    }
    let mut catalog = if follows(connection, &head, &known.head).await? {
        known.clone()
    } else {
        Catalog::default()
    };
    let read_up_to = std::mem::replace(&mut catalog.head, head).revision;
    let newer = sqlx::query!(
        "SELECT kind, key, body::text FROM records WHERE revision > $1",
        read_up_to
    );
    let mut rows = newer.fetch(connection);
    while let Some(row) = rows.try_next().await? {
        catalog.load(&row.kind, &row.key, row.body.as_deref())?;
    }
    Ok(catalog)
}

/// Whether the database's history goes on from a known point. After a restore it does not, nor
/// after a fail-over to a standby that lacked a change.
async fn follows(connection: &mut PgConnection, head: &Head, known: &Head) -> Result<bool> {
    if (&head.id, head.epoch) != (&known.id, known.epoch) || known.revision == 0 {
        return Ok(false);
    }
    let hash = sqlx::query_scalar!("SELECT hash FROM audit WHERE revision = $1", known.revision);
    let follows = hash.fetch_optional(connection).await?.as_ref() == Some(&known.audit_head);
    if !follows {
        tracing::error!(
            lost = known.revision,
            "the database has lost a change; repeat it if it took something away"
        );
    }
    Ok(follows)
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
