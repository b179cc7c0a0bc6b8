//! `mcpolicy backup`
//!
//! A backup is JSON Lines: a header, then one `[table, row]` for each row, then the SHA-256 of all
//! that.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::AssertSqlSafe;

use super::config::DatabaseConfig;
use crate::runtime::clock::Time;
use crate::store::Format;
use crate::store::database::{self, Database, MIGRATOR};

pub(super) const FORMAT: &str = "mcpolicy-backup-1";
/// Sign-ins and webhook deliveries are left out: neither should come back.
pub(super) const TABLES: [&str; 7] = [
    "instance",
    "records",
    "audit",
    "reporters",
    "compliance",
    "examinations",
    "dependencies",
];
#[derive(clap::Args)]
pub struct Args {
    /// It holds the signing key and the service's credentials, so only its owner can read it
    file: PathBuf,
    #[command(flatten)]
    database: DatabaseConfig,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    pub format: String,
    /// The last migration, which decides the rows' shapes.
    pub schema: i64,
    /// The shapes of the records within the rows.
    #[serde(default)]
    pub records: Format,
    pub revision: i64,
    pub at: Time,
}

pub(super) fn schema() -> i64 {
    MIGRATOR
        .iter()
        .map(|migration| migration.version)
        .max()
        .unwrap_or_default()
}

pub(super) fn trailer(digest: Sha256) -> String {
    format!("{{\"sha256\":\"{}\"}}", hex::encode(digest.finalize()))
}

pub async fn run(Args { file, database }: Args) -> anyhow::Result<()> {
    let database = database.open_existing().await?;
    let written = write(&database, &file).await;
    database.close().await;
    let revision = written.with_context(|| format!("cannot write `{}`", file.display()))?;
    println!("Wrote revision {revision} to `{}`.", file.display());
    Ok(())
}

async fn write(database: &Database, path: &Path) -> anyhow::Result<i64> {
    let mut transaction = database::begin_reading(&database.pool).await?;
    let revision = sqlx::query_scalar!("SELECT revision FROM instance")
        .fetch_one(&mut *transaction)
        .await?;
    ensure!(
        revision > 0,
        "this database is empty; check DATABASE_URL or MCPOLICY_DATA_DIR"
    );
    let records = Format::stored(&mut transaction).await?;
    let temporary =
        tempfile::NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
    let (mut file, mut digest) = (BufWriter::new(temporary), Sha256::new());
    let mut put = |line: String| {
        digest.update(&line);
        writeln!(file, "{line}")
    };
    put(serde_json::to_string(&Header {
        format: FORMAT.into(),
        schema: schema(),
        records,
        revision,
        at: Time::now(),
    })?)?;
    for table in TABLES {
        let mut rows = sqlx::query_scalar::<_, String>(AssertSqlSafe(format!(
            "SELECT row_to_json(t)::text FROM {table} t"
        )))
        .fetch(&mut *transaction);
        while let Some(row) = rows.try_next().await? {
            put(format!("[\"{table}\",{}]", row.replace('\n', " ")))?;
        }
    }
    writeln!(file, "{}", trailer(digest))?;
    let temporary = file.into_inner()?;
    temporary.as_file().sync_all()?;
    temporary.persist(path)?;
    Ok(revision)
}
