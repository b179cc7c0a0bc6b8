//! The table of reporters.

use std::collections::HashMap;

use sqlx::PgConnection;

use super::Reporter;
use crate::error::Result;
use crate::store::Format;

/// Takes the next sequence number, and so the lock.
pub async fn lock(connection: &mut PgConnection) -> Result<i64> {
    let next =
        sqlx::query_scalar!("UPDATE inventory SET sequence = sequence + 1 RETURNING sequence");
    let sequence = next.fetch_one(&mut *connection).await?;
    Format::stored(connection).await?.require_writable()?;
    Ok(sequence)
}

pub async fn load(
    connection: &mut PgConnection,
    keys: &[String],
) -> Result<HashMap<String, Reporter>> {
    let rows = sqlx::query!(
        r#"SELECT key, body::text AS "body!" FROM reporters WHERE key = ANY($1)"#,
        keys
    );
    rows.fetch_all(connection)
        .await?
        .into_iter()
        .map(|row| Ok((row.key, serde_json::from_str(&row.body)?)))
        .collect()
}

pub async fn save(
    connection: &mut PgConnection,
    sequence: i64,
    reporters: HashMap<String, Reporter>,
) -> Result<()> {
    let bodies = reporters
        .values()
        .map(serde_json::to_string)
        .collect::<Result<Vec<_>, _>>()?;
    sqlx::query!(
        "INSERT INTO reporters SELECT key, $1, body::json FROM unnest($2::text[], $3::text[]) AS new (key, body)
         ON CONFLICT (key) DO UPDATE SET sequence = excluded.sequence, body = excluded.body",
        sequence,
        &Vec::from_iter(reporters.keys().cloned()),
        &bodies,
    )
    .execute(connection)
    .await?;
    Ok(())
}

/// Replicas then read every reporter again.
pub async fn delete(connection: &mut PgConnection, keys: &[String]) -> Result<()> {
    sqlx::query!(
        "WITH gone AS (DELETE FROM reporters WHERE key = ANY($1)) UPDATE inventory SET generation = DEFAULT",
        keys
    )
    .execute(connection)
    .await?;
    Ok(())
}
