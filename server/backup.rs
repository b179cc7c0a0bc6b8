//! `mcpolicy backup` and `mcpolicy restore`.
//!
//! A backup is JSON Lines: a header, then one `[table, row]` for each row, then the SHA-256 of all that.

use std::io::{BufRead, BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use futures_util::TryStreamExt;
use mcpolicy_policy::allowlist::ORG;
use mcpolicy_policy::audit::Event;
use mcpolicy_policy::text::printable;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use sqlx::{AssertSqlSafe, PgConnection, PgPool};

use crate::audit::{Filter, Order, Pages};
use crate::auth::Actor;
use crate::clock::Time;
use crate::config::DatabaseConfig;
use crate::db::{self, Database, MIGRATOR};
use crate::store::Store;
use crate::store::derived::Freshness;

const FORMAT: &str = "mcpolicy-backup-1";
/// Sign-ins and webhook deliveries are left out: neither should come back.
const TABLES: [&str; 5] = ["instance", "records", "audit", "reporters", "compliance"];
/// Rows are inserted in batches of about this size.
const BATCH_BYTES: usize = 1 << 20;

#[derive(clap::Args)]
pub struct BackupArgs {
    /// It holds the signing key and the service's credentials, so only its owner can read it
    file: PathBuf,
    #[command(flatten)]
    database: DatabaseConfig,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    file: PathBuf,
    /// Delete what the database holds now, its audit log too
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    database: DatabaseConfig,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    /// The last migration, which decides the rows' shapes.
    schema: i64,
    revision: i64,
    at: Time,
}

fn schema() -> i64 {
    MIGRATOR.iter().map(|migration| migration.version).max().unwrap_or_default()
}

fn trailer(digest: Sha256) -> String {
    format!("{{\"sha256\":\"{:x}\"}}", digest.finalize())
}

pub async fn backup(BackupArgs { file, database }: BackupArgs) -> anyhow::Result<()> {
    let database = Database::open_existing(&database).await?;
    let written = write(&database, &file).await;
    database.close().await;
    let revision = written.with_context(|| format!("cannot write `{}`", file.display()))?;
    println!("Wrote revision {revision} to `{}`.", file.display());
    Ok(())
}

async fn write(database: &Database, path: &Path) -> anyhow::Result<i64> {
    let mut transaction = db::begin_reading(&database.pool).await?;
    let revision = sqlx::query_scalar!("SELECT revision FROM instance").fetch_one(&mut *transaction).await?;
    ensure!(revision > 0, "this database is empty; check DATABASE_URL or MCPOLICY_DATA_DIR");
    let temporary = tempfile::NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
    let (mut file, mut digest) = (BufWriter::new(temporary), Sha256::new());
    let mut put = |line: String| {
        digest.update(&line);
        writeln!(file, "{line}")
    };
    put(serde_json::to_string(&Header { format: FORMAT.into(), schema: schema(), revision, at: Time::now() })?)?;
    for table in TABLES {
        let mut rows =
            sqlx::query_scalar::<_, String>(AssertSqlSafe(format!("SELECT row_to_json(t)::text FROM {table} t")))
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

/// Reads the file to its end before anything is changed.
fn verify(file: &std::fs::File) -> anyhow::Result<Header> {
    let damaged = "it is cut short or has been changed; use another backup";
    let mut lines = BufReader::new(file).lines();
    let mut last = lines.next().and_then(Result::ok).unwrap_or_default();
    let header = serde_json::from_str::<Header>(&last)
        .context("it is not a backup of mcpolicy; unpack it if it is compressed")?;
    ensure!(
        header.format == FORMAT && header.schema <= schema(),
        "it is from a newer version of mcpolicy; upgrade this one"
    );
    let mut digest = Sha256::new();
    for line in lines {
        digest.update(std::mem::replace(&mut last, line.context(damaged)?));
    }
    ensure!(last == trailer(digest), damaged);
    Ok(header)
}

pub async fn restore(args: RestoreArgs) -> anyhow::Result<()> {
    let refused = || format!("nothing was restored from `{}`", args.file.display());
    let mut file = std::fs::File::open(&args.file).with_context(refused)?;
    let header = verify(&file).with_context(refused)?;
    file.rewind()?;
    let database = Database::open(&args.database).await?;
    let restored = async {
        let undone = taken_away_since(&database.pool, &header).await?;
        let mut transaction = database.pool.begin().await?;
        fill(&mut transaction, &file, args.replace).await.with_context(refused)?;
        transaction.commit().await?;
        let summary = format!("restored revision {}, as it was on {}", header.revision, header.at.readable());
        let note = |change: &mut crate::store::Change| {
            change.did("instance.restored", summary);
            change.put(Freshness { team: ORG.into(), revision: change.head.revision });
            Ok(())
        };
        Store::open(database.pool.clone(), "")
            .await?
            .change(&Actor::System("`mcpolicy restore` on the server"), note)
            .await?;
        anyhow::Ok(undone)
    };
    let restored = restored.await;
    database.close().await;
    let undone = restored?;
    println!("Restored revision {} of {}.", header.revision, header.at.readable());
    println!(
        "Whatever was revoked, blocked, disabled or deleted after that is back. Take it away again before machines fetch this policy."
    );
    if !undone.is_empty() {
        println!("The log that was replaced had these:");
        undone.iter().for_each(|event| println!("  {}: {}", event.at, printable(&event.summary)));
    }
    Ok(())
}

/// The events after a backup that a restore would undo, and that may have taken something away.
async fn taken_away_since(pool: &PgPool, header: &Header) -> crate::error::Result<Vec<Event>> {
    let endings = [".revoked", ".retired", ".withdrawn", ".disabled", ".deleted", "block.created", "policy.applied"];
    let filter = Filter { since: Some(header.at), after: Some(header.revision), ..Filter::default() };
    let (mut pages, mut found) = (Pages { pool: pool.clone(), filter, order: Order::OldestFirst }, Vec::new());
    while let Some(events) = pages.next().await? {
        found.extend(events.into_iter().filter(|event| endings.iter().any(|ending| event.action.ends_with(ending))));
    }
    Ok(found)
}

async fn fill(connection: &mut PgConnection, file: &std::fs::File, may_replace: bool) -> anyhow::Result<()> {
    let present = sqlx::query!("SELECT revision, epoch FROM instance FOR UPDATE").fetch_one(&mut *connection).await?;
    if present.revision > 0 && !may_replace {
        bail!("the database is at revision {}; use an empty one, or `--replace`", present.revision);
    }
    // Not TRUNCATE, which would show running replicas empty tables in the middle of a read.
    let clear = "ALTER TABLE audit DISABLE TRIGGER audit_is_append_only; DELETE FROM audit; ALTER TABLE audit ENABLE TRIGGER audit_is_append_only;
        DELETE FROM instance; DELETE FROM records; DELETE FROM reporters; DELETE FROM compliance; DELETE FROM tickets; DELETE FROM deliveries; DELETE FROM jobs";
    sqlx::raw_sql(clear).execute(&mut *connection).await?;
    let (mut table, mut batch) = (TABLES[0], String::new());
    for line in BufReader::new(file).lines().filter(|line| !line.as_ref().is_ok_and(|line| line.starts_with('{'))) {
        let line = line?;
        let (name, row): (&str, &RawValue) = serde_json::from_str(&line)?;
        if name != table || batch.len() > BATCH_BYTES {
            insert(connection, table, std::mem::take(&mut batch)).await?;
            table = TABLES.into_iter().find(|table| *table == name).context("it has a table that is unknown")?;
        }
        batch.extend([if batch.is_empty() { "" } else { "," }, row.get()]);
    }
    insert(connection, table, batch).await?;
    // Scanners and devices refuse to go back, unless the epoch is later than any that they have seen. The time is, even
    // when one backup is restored twice.
    sqlx::query!(
        "WITH renewed AS (UPDATE instance SET epoch = greatest(epoch + 1, $1))
         UPDATE inventory SET generation = DEFAULT, sequence = (SELECT coalesce(max(sequence), 0) FROM reporters)",
        Time::now().0.max(present.epoch + 1),
    )
    .execute(connection)
    .await?;
    Ok(())
}

async fn insert(connection: &mut PgConnection, table: &str, rows: String) -> sqlx::Result<()> {
    let sql = format!("INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, $1::text::json)");
    sqlx::query(AssertSqlSafe(sql)).bind(format!("[{rows}]")).execute(connection).await.map(drop)
}
