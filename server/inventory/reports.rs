//! Takes reports in, and forgets old ones.

use std::collections::{BTreeMap, HashMap};

use mcpolicy_policy::allowlist::repository_name;
use mcpolicy_policy::inventory::{Kind, Report, Sighting, is_commit};
use mcpolicy_policy::text::secret;
use sqlx::PgConnection;

use super::{Inventory, Reporter, Seen, key};
use crate::change::Actor;
use crate::error::{Error, Result};
use crate::runtime::clock::{DAY, Time};
use crate::runtime::text;
use crate::store::database::Database;
use crate::store::{Catalog, Format};

/// The most that one report may have. As many earlier ones are kept beside them.
const SERVERS: usize = 5000;

/// A report in its one spelling, if the actor may make it.
fn checked(catalog: &Catalog, actor: &Actor, mut report: Report) -> Result<Report> {
    report.team = actor.teams_named(report.team.as_str())?;
    let name = if report.kind == Kind::Repository {
        repository_name(&report.name)
    } else {
        report.name.to_lowercase()
    };
    report.name = text::name("name", &name)?;
    if let Actor::Ci(job) = actor {
        report
            .team
            .slugs()
            .try_for_each(|team| actor.require_reader(team))?;
        if (report.kind, &report.name) != (Kind::Repository, &job.repository) {
            return Err(Error::forbidden(format!(
                "this job's ID token reports only for `{}`",
                job.repository
            )));
        }
        report.replaces.retain(|_| !job.is_pull_request);
    } else {
        report
            .team
            .slugs()
            .try_for_each(|team| actor.require_reporter(team))?;
    }
    catalog.require_teams("team", report.team.slugs())?;
    if report.servers.len().max(report.replaces.len()) > SERVERS {
        return Err(Error::invalid(
            "servers",
            format!(
                "`{}` has more than the limit of {SERVERS} servers",
                report.name
            ),
        ));
    }
    report.commit = report.commit.filter(|commit| is_commit(commit));
    // The commands have done this already, but anyone can send a report.
    for Sighting {
        path,
        name,
        subject,
        version,
        launch,
        packages,
        hosts,
        variables,
        credentials,
        indexes,
        ..
    } in &mut report.servers
    {
        let lists = [launch, packages, hosts, variables, credentials, indexes]
            .into_iter()
            .flatten();
        lists
            .chain([path, name, subject])
            .chain(version)
            .for_each(|text| *text = secret::mask(text).into_owned());
    }
    Ok(report)
}

/// The reporter after one more report.
fn merge(old: Option<Reporter>, mut report: Report, now: Time) -> Reporter {
    let (commit, earlier) = old.map(|old| (old.commit, old.servers)).unwrap_or_default();
    // A launch is the same one while its findings come and go.
    let identity = |it: &Sighting| {
        (
            it.path.clone(),
            it.name.clone(),
            it.subject.clone(),
            it.version.clone(),
            it.digests
                .as_ref()
                .map(|it| (it.words.clone(), it.entry.clone())),
        )
    };
    let mut servers = BTreeMap::new();
    for seen in earlier {
        let is_current = seen.is_current && !report.replaces_path(&seen.sighting.path);
        servers.insert(identity(&seen.sighting), Seen { is_current, ..seen });
    }
    for sighting in std::mem::take(&mut report.servers) {
        let is_current = report.replaces_path(&sighting.path);
        let new = Seen {
            sighting,
            is_current,
            first_seen: now,
            last_seen: now,
        };
        let seen = servers
            .entry(identity(&new.sighting))
            .or_insert_with(|| new.clone());
        if is_current || !seen.is_current {
            *seen = Seen {
                first_seen: seen.first_seen,
                ..new
            };
        }
    }
    let mut servers: Vec<_> = servers.into_values().collect();
    servers.sort_by_key(|seen| std::cmp::Reverse((seen.is_current, seen.last_seen)));
    servers.truncate(2 * SERVERS);
    let Report {
        kind,
        name,
        team,
        deployed,
        ..
    } = report;
    let commit = if report.replaces.is_empty() {
        commit
    } else {
        report.commit
    };
    Reporter {
        kind,
        name,
        team,
        commit,
        deployed,
        last_seen: now,
        servers,
    }
}

/// Takes the next sequence number, and so the lock.
async fn lock(connection: &mut PgConnection) -> Result<i64> {
    let next =
        sqlx::query_scalar!("UPDATE inventory SET sequence = sequence + 1 RETURNING sequence");
    let sequence = next.fetch_one(&mut *connection).await?;
    Format::stored(connection).await?.require_writable()?;
    Ok(sequence)
}

async fn load(connection: &mut PgConnection, keys: &[String]) -> Result<HashMap<String, Reporter>> {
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

async fn save(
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

/// All or none.
pub async fn receive(
    database: &Database,
    catalog: &Catalog,
    actor: &Actor,
    reports: Vec<Report>,
    now: Time,
) -> Result<()> {
    let reports = reports
        .into_iter()
        .map(|report| checked(catalog, actor, report))
        .collect::<Result<Vec<_>>>()?;
    let keys: Vec<_> = reports
        .iter()
        .map(|report| key(report.kind, &report.name))
        .collect();
    let mut transaction = database.begin_exclusive().await?;
    let sequence = lock(&mut transaction).await?;
    let mut reporters = load(&mut transaction, &keys).await?;
    for (key, report) in keys.into_iter().zip(reports) {
        let merged = merge(reporters.remove(&key), report, now);
        reporters.insert(key, merged);
    }
    save(&mut transaction, sequence, reporters).await?;
    Ok(transaction.commit().await?)
}

/// Forgets the reporters and servers that have not been seen for this many days.
pub async fn prune(database: &Database, inventory: &Inventory, days: u16) -> Result<()> {
    // Whole days, so that replicas read everything again once a day at most.
    let cutoff = Time::now().start_of_day().plus(-i64::from(days) * DAY);
    let is_stale = |it: &Reporter| {
        it.last_seen < cutoff || it.servers.iter().any(|seen| seen.last_seen < cutoff)
    };

    let keys: Vec<_> = inventory
        .reporters
        .iter()
        .filter(|(_, it)| is_stale(it))
        .map(|(key, _)| key.to_string())
        .collect();
    if keys.is_empty() {
        return Ok(());
    }
    let mut transaction = database.begin_exclusive().await?;
    let sequence = lock(&mut transaction).await?;
    let mut reporters = load(&mut transaction, &keys).await?;
    reporters.retain(|_, reporter| reporter.last_seen >= cutoff);
    reporters
        .values_mut()
        .for_each(|reporter| reporter.servers.retain(|seen| seen.last_seen >= cutoff));
    sqlx::query!(
        "WITH gone AS (DELETE FROM reporters WHERE key = ANY($1)) UPDATE inventory SET generation = DEFAULT",
        &keys
    )
    .execute(&mut *transaction)
    .await?;
    save(&mut transaction, sequence, reporters).await?;
    Ok(transaction.commit().await?)
}
