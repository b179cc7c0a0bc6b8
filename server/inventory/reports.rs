//! Takes reports in.

use mcpolicy_policy::inventory::{Kind, Refusal, Report, Sighting, is_commit};

use super::reporter::SERVERS;
use super::{Reporter, canonical_name, keepers, key, rows};
use crate::change::Actor;
use crate::error::{Error, Result};
use crate::runtime::clock::Time;
use crate::runtime::text;
use crate::store::Catalog;
use crate::store::database::Database;

const FOREIGN: &str = "it belongs to another team, and an admin can move it on its page";

/// A report in its one spelling, if the actor may make it.
fn checked(catalog: &Catalog, actor: &Actor, mut report: Report) -> Result<Report> {
    report.team = actor.teams_named(report.team.as_str())?;
    report.name = text::name("name", &canonical_name(report.kind, &report.name))?;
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
    if report
        .servers
        .len()
        .max(report.replaces.len())
        .max(report.managed.len())
        > SERVERS
    {
        return Err(Error::invalid(
            "servers",
            format!(
                "`{}` has more than the limit of {SERVERS} servers",
                report.name
            ),
        ));
    }
    report.commit = report.commit.filter(|commit| is_commit(commit));
    report.servers.iter_mut().for_each(Sighting::conceal);
    Ok(report)
}

/// All or none, but for those that belong to another team: one such clone must not hold back a
/// folder of them.
pub async fn receive(
    database: &Database,
    catalog: &Catalog,
    actor: &Actor,
    reports: Vec<Report>,
    now: Time,
) -> Result<Vec<Refusal>> {
    let reports = reports
        .into_iter()
        .map(|report| checked(catalog, actor, report));
    let reports = reports.collect::<Result<Vec<_>>>()?;
    let keys: Vec<_> = reports
        .iter()
        .map(|report| key(report.kind, &report.name))
        .collect();
    let mut transaction = database.begin_exclusive().await?;
    let sequence = rows::lock(&mut transaction).await?;
    let mut reporters = rows::load(&mut transaction, &keys).await?;
    let mut refused = Vec::new();
    for (key, report) in keys.into_iter().zip(reports) {
        let reporter = reporters.entry(key).or_insert_with(|| Reporter {
            keepers: keepers::after_report(actor, &report.team, None),
            ..Reporter::new(report.kind, report.name.clone(), report.team.clone(), now)
        });
        if keepers::may_report(catalog, actor, reporter) {
            if !report.replaces.is_empty() {
                reporter.keepers = keepers::after_report(actor, &report.team, Some(reporter));
            }
            reporter.take_in(report, now);
        } else if report.version < Report::VERSION {
            // An older command reads no answer but an error.
            return Err(Error::conflict(format!(
                "`{}` is not reported: {FOREIGN}",
                report.name
            )));
        } else {
            refused.push(Refusal {
                name: report.name,
                why: FOREIGN.into(),
            });
        }
    }
    rows::save(&mut transaction, sequence, reporters).await?;
    transaction.commit().await?;
    Ok(refused)
}
