//! `mcpolicy restore`

use std::io::{BufRead, BufReader, Seek};
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use mcpolicy_policy::allowlist::ORG;
use mcpolicy_policy::audit::Event;
use mcpolicy_policy::text::printable;
use serde_json::value::RawValue;
use serde_json::{Map, Value as Json};
use sha2::{Digest, Sha256};
use sqlx::{AssertSqlSafe, PgConnection, PgPool};

use super::backup::{FORMAT, Header, TABLES, schema, trailer};
use super::carry_over::Replaced;
use super::config::DatabaseConfig;
use crate::audit::{Filter, Order, Pages};
use crate::change::{Actor, Change};
use crate::commit;
use crate::runtime::clock::Time;
use crate::store::Format;
use crate::store::model::{Action, Freshness};
use crate::store::tables;

/// Rows are inserted in batches of about this size.
const BATCH_BYTES: usize = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    file: PathBuf,
    /// Delete what the database holds now, its audit log too
    #[arg(long)]
    replace: bool,
    /// With `--replace`, also undo the later revocations, blocks and ended credentials
    #[arg(long, requires = "replace")]
    undo_everything: bool,
    #[command(flatten)]
    database: DatabaseConfig,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let refused = || format!("nothing was restored from `{}`", args.file.display());
    let mut file = std::fs::File::open(&args.file).with_context(refused)?;
    let header = verify(&file).with_context(refused)?;
    file.rewind()?;
    let database = args.database.open().await?;
    let restored = restore(&database.pool, &file, &header, &args).await;
    database.close().await;
    let Restored { kept, undone } = restored.with_context(refused)?;
    println!(
        "Restored revision {} of {}.",
        header.revision,
        header.at.readable()
    );
    for step in &kept {
        println!("Kept from later: {}", printable(step));
    }
    if !args.replace || args.undo_everything {
        println!(
            "Whatever was revoked, blocked, disabled or deleted after that is back. Take it away again before machines fetch this policy."
        );
    }
    if !undone.is_empty() {
        println!("These later steps, which took something away, were undone:");
        undone
            .iter()
            .for_each(|event| println!("  {}: {}", event.at, printable(&event.summary)));
    }
    Ok(())
}

struct Restored {
    kept: Vec<String>,
    undone: Vec<Event>,
}

/// One transaction, so that no replica ever serves the backup without what is carried over.
async fn restore(
    pool: &PgPool,
    file: &std::fs::File,
    header: &Header,
    args: &Args,
) -> anyhow::Result<Restored> {
    let mut undone = taken_away_since(pool, header).await?;
    let mut transaction = pool.begin().await?;
    tables::lock(&mut transaction).await?;
    let mut replaced = None;
    if args.replace && !args.undo_everything {
        let read = Replaced::read(&mut transaction).await;
        replaced = Some(read.context("its later revocations cannot be read from the database; to restore without them, add `--undo-everything`")?);
        undone.retain(|event| Action::named(&event.action).is_some_and(Action::may_end_grants));
    }
    fill(&mut transaction, file, args.replace).await?;
    if let Some(replaced) = &replaced {
        replaced.keep_deletions(&mut transaction).await?;
    }
    let note = |change: &mut Change| {
        let (revision, at) = (header.revision, header.at.readable());
        let summary = format!("restored revision {revision}, as it was on {at}");
        change.log_step(Action::InstanceRestored, summary);
        change.put(Freshness {
            team: ORG.into(),
            revision: change.head.revision,
        });
        replaced.map_or(Ok(()), |replaced| replaced.carry_over(change))
    };
    let actor = Actor::System("`mcpolicy restore` on the server");
    let mut steps = commit::change_within(&mut transaction, &actor, note).await?;
    transaction.commit().await?;
    Ok(Restored {
        kept: steps.split_off(1),
        undone,
    })
}

/// Reads the file to its end before anything is changed.
fn verify(file: &std::fs::File) -> anyhow::Result<Header> {
    let damaged = "it is cut short or has been changed; use another backup";
    let mut lines = BufReader::new(file).lines();
    let mut last = lines.next().and_then(Result::ok).unwrap_or_default();
    let header = serde_json::from_str::<Header>(&last)
        .context("it is not a backup of mcpolicy; unpack it if it is compressed")?;
    ensure!(
        header.format == FORMAT && header.schema <= schema() && !header.records.is_newer(),
        "it is from a newer version of mcpolicy; upgrade this one"
    );
    let mut digest = Sha256::new();
    for line in lines {
        digest.update(std::mem::replace(&mut last, line.context(damaged)?));
    }
    ensure!(last == trailer(digest), damaged);
    Ok(header)
}

/// The events after a backup that a restore would undo, and that may have taken something away.
async fn taken_away_since(pool: &PgPool, header: &Header) -> crate::error::Result<Vec<Event>> {
    let may_take_away =
        |event: &Event| Action::named(&event.action).is_some_and(Action::may_take_away);
    let filter = Filter {
        since: Some(header.at),
        after: Some(header.revision),
        ..Filter::default()
    };
    let (mut pages, mut found) = (
        Pages {
            pool: pool.clone(),
            filter,
            order: Order::OldestFirst,
        },
        Vec::new(),
    );
    while let Some(events) = pages.next().await? {
        found.extend(events.into_iter().filter(may_take_away));
    }
    Ok(found)
}

async fn fill(
    connection: &mut PgConnection,
    file: &std::fs::File,
    may_replace: bool,
) -> anyhow::Result<()> {
    let present = sqlx::query!("SELECT revision, epoch FROM instance FOR UPDATE")
        .fetch_one(&mut *connection)
        .await?;
    if present.revision > 0 && !may_replace {
        bail!(
            "the database is at revision {}; use an empty one, or `--replace`",
            present.revision
        );
    }
    // Not TRUNCATE, which would show running replicas empty tables in the middle of a read.
    let clear = "ALTER TABLE audit DISABLE TRIGGER audit_is_append_only; DELETE FROM audit; ALTER TABLE audit ENABLE TRIGGER audit_is_append_only;
        DELETE FROM instance; DELETE FROM records; DELETE FROM reporters; DELETE FROM compliance; DELETE FROM tickets; DELETE FROM deliveries; DELETE FROM jobs;
        DELETE FROM examinations; DELETE FROM dependencies";
    sqlx::raw_sql(clear).execute(&mut *connection).await?;
    let (mut table, mut batch) = (TABLES[0], String::new());
    for line in BufReader::new(file)
        .lines()
        .filter(|line| !line.as_ref().is_ok_and(|line| line.starts_with('{')))
    {
        let line = line?;
        let (name, row): (&str, &RawValue) = serde_json::from_str(&line)?;
        if name != table || batch.len() > BATCH_BYTES {
            insert(connection, table, std::mem::take(&mut batch)).await?;
            table = TABLES
                .into_iter()
                .find(|table| *table == name)
                .context("it has a table that is unknown")?;
        }
        batch.extend([if batch.is_empty() { "" } else { "," }, row.get()]);
    }
    insert(connection, table, batch).await?;
    // Scanners and devices refuse to go back, unless the epoch is later than any that they have
    // seen. The time is, even when one backup is restored twice.
    sqlx::query!(
        "WITH renewed AS (UPDATE instance SET epoch = greatest(epoch + 1, $1))
         UPDATE inventory SET generation = DEFAULT, sequence = (SELECT coalesce(max(sequence), 0) FROM reporters)",
        Time::now().0.max(present.epoch + 1),
    )
    .execute(&mut *connection).await?;
    Ok(Format::announce(connection).await?)
}

/// Columns that the rows lack, since a later migration added them, get their defaults.
async fn insert(connection: &mut PgConnection, table: &str, rows: String) -> anyhow::Result<()> {
    let mut each = serde_json::Deserializer::from_str(&rows).into_iter::<Map<String, Json>>();
    let Some(first) = each.next().transpose()? else {
        return Ok(());
    };
    let is_plain = |name: &String| {
        name.bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte == b'_')
    };
    ensure!(
        first.keys().all(is_plain),
        "it has a column that is unknown"
    );
    let columns = Vec::from_iter(first.keys().cloned()).join(", ");
    let rows_as_table = format!("json_populate_recordset(NULL::{table}, $1::text::json)");
    let sql = format!("INSERT INTO {table} ({columns}) SELECT {columns} FROM {rows_as_table}");
    sqlx::query(AssertSqlSafe(sql))
        .bind(format!("[{rows}]"))
        .execute(connection)
        .await?;
    Ok(())
}
