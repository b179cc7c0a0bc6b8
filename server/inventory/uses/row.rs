//! The entries of an answer, as rows.

use std::collections::BTreeSet;

use mcpolicy_policy::finding::{Finding, Rule};
use mcpolicy_policy::inventory::{Kind, Sighting};
use serde::Serialize;

use super::{Found, Uses};
use crate::error::Result;
use crate::inventory::Reporter;
use crate::inventory::forecast::{Forecast, Standing};
use crate::runtime::clock::Time;
use crate::runtime::spreadsheet;
use crate::store::model::ReleaseRecord;

#[derive(Serialize, utoipa::ToSchema)]
pub struct Use<'i> {
    pub kind: Kind,
    /// The repository or device.
    pub name: &'i str,
    pub team: &'i str,
    pub commit: Option<&'i str>,
    /// `managed settings` for a release that those start for every user of a device.
    pub path: &'i str,
    /// The project that it is for, in a file that has servers for each.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<&'i str>,
    pub server: String,
    pub subject: String,
    pub version: Option<String>,
    /// The command line or URL, as far as it was reported.
    pub launch: String,
    /// Absent if it has been removed, or was only in a pull request.
    pub standing: Option<Standing>,
    /// Why its standing is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown: Option<&'static str>,
    /// The rules that it breaks or, where that cannot be judged again, broke when it was reported.
    pub rules: Vec<Rule>,
    /// The names of the credentials that it was given, which are to be rotated after an incident.
    pub credentials: BTreeSet<String>,
    pub first_seen: Time,
    pub last_seen: Time,
    #[serde(skip)]
    pub findings: Vec<Finding>,
    /// What an exemption of it would match, if one would make it pass.
    #[serde(skip)]
    pub exemptable: Option<&'i str>,
}

pub(super) fn standing(
    forecast: &Forecast,
    reporter: &Reporter,
    found: &Found,
) -> Option<Standing> {
    match found {
        Found::Server(at) => forecast
            .judge(reporter)
            .predictions
            .get(*at)
            .map(Standing::of),
        Found::Managed(record) => {
            let is_held = reporter
                .team
                .with_org()
                .any(|team| record.grants.contains_key(team));
            let is_allowed = is_held && !forecast.is_blocked(record.id);
            let standing = if is_allowed {
                Standing::Allowed
            } else {
                Standing::Failing
            };
            reporter
                .managed
                .binary_search(&record.id)
                .is_ok()
                .then_some(standing)
        }
    }
}

impl<'i> Uses<'i> {
    fn credentials_of(&self, reporter: &Reporter, found: &Found) -> BTreeSet<String> {
        match found {
            Found::Server(at) => {
                let sighting = &reporter.servers[*at].sighting;
                let marked = sighting
                    .variables
                    .iter()
                    .filter(|name| self.secrets.contains(*name));
                sighting.credentials.iter().chain(marked).cloned().collect()
            }
            Found::Managed(record) => Sighting::credentials_of(record),
        }
    }

    /// The names of all the credentials that any of them was given.
    pub fn credentials(&self) -> BTreeSet<String> {
        let mut releases = BTreeSet::new();
        let distinct = self.found.iter().filter(|(_, found)| match found {
            Found::Server(_) => true,
            Found::Managed(record) => releases.insert(record.id),
        });
        distinct
            .flat_map(|(reporter, found)| self.credentials_of(reporter, found))
            .collect()
    }

    /// Whether one of them is from a report that named fewer credentials than there may be.
    pub fn may_lack_credentials(&self) -> bool {
        self.found.iter().any(|(reporter, found)| matches!(found, Found::Server(at) if reporter.servers[*at].sighting.evidence.is_none()))
    }

    pub fn rows(&self, forecast: &Forecast, skip: usize, take: usize) -> Vec<Use<'i>> {
        let page = self.found.iter().skip(skip).take(take);
        page.map(|(reporter, found)| self.row(forecast, reporter, found))
            .collect()
    }

    fn row(&self, forecast: &Forecast, reporter: &'i Reporter, found: &Found) -> Use<'i> {
        let row = Use {
            kind: reporter.kind,
            name: &reporter.name,
            team: reporter.team.as_str(),
            commit: None,
            path: "managed settings",
            project: None,
            server: String::new(),
            subject: String::new(),
            version: None,
            launch: String::new(),
            standing: standing(forecast, reporter, found),
            unknown: None,
            rules: Vec::new(),
            credentials: self.credentials_of(reporter, found),
            first_seen: reporter.first_seen.unwrap_or(reporter.last_seen),
            last_seen: reporter.last_seen,
            findings: Vec::new(),
            exemptable: None,
        };
        match found {
            Found::Server(at) => row.of_server(forecast, reporter, *at),
            Found::Managed(record) => row.of_managed(reporter, record),
        }
    }

    pub fn csv(&self, forecast: &Forecast) -> Result<Vec<u8>> {
        let columns = [
            "kind",
            "name",
            "team",
            "path",
            "server",
            "subject",
            "version",
            "standing",
            "credentials",
            "first_seen",
            "last_seen",
        ];
        let cells = |row: Use| {
            vec![
                row.kind.as_str().into(),
                row.name.into(),
                row.team.into(),
                row.path.into(),
                row.server,
                row.subject,
                row.version.unwrap_or_default(),
                row.standing.map_or("past", Standing::as_str).into(),
                Vec::from_iter(row.credentials).join(" "),
                row.first_seen.to_string(),
                row.last_seen.to_string(),
            ]
        };
        let mut file = spreadsheet::heading(&columns)?;
        let rows = self
            .found
            .iter()
            .map(|(reporter, found)| self.row(forecast, reporter, found));
        file.extend(spreadsheet::rows(rows.map(cells))?);
        Ok(file)
    }
}

impl<'i> Use<'i> {
    fn of_server(self, forecast: &Forecast, reporter: &'i Reporter, at: usize) -> Self {
        let (seen, judged) = (&reporter.servers[at], forecast.judge(reporter));
        let (sighting, prediction) = (&seen.sighting, judged.predictions.get(at));
        let is_judged = prediction.is_some() && sighting.evidence.is_some();
        let findings =
            is_judged.then(|| judged.predictor.findings(sighting, reporter.repository()));
        let rules = findings
            .as_ref()
            .map(|it| BTreeSet::from_iter(it.iter().map(|it| it.rule)));
        let exemptable =
            |prediction| crate::inventory::bulk::exemptable(reporter, sighting, prediction).ok();
        Self {
            commit: reporter.commit.as_deref().filter(|_| seen.is_current),
            path: &sighting.path,
            project: sighting.project.as_deref(),
            server: sighting.name.clone(),
            subject: sighting.subject.clone(),
            version: sighting.version.clone(),
            launch: sighting.line(),
            unknown: prediction
                .and_then(|it| it.doubt)
                .filter(|_| self.standing == Some(Standing::Unknown))
                .map(|it| it.reason()),
            rules: rules.map_or_else(|| sighting.rules.clone(), Vec::from_iter),
            first_seen: seen.first_seen,
            last_seen: seen.last_seen,
            findings: findings.unwrap_or_default(),
            exemptable: prediction.and_then(exemptable),
            ..self
        }
    }

    fn of_managed(self, reporter: &Reporter, record: &ReleaseRecord) -> Self {
        let launch = record.resolution();
        Self {
            server: record.alias.clone(),
            subject: launch.subject().unwrap_or_default(),
            version: launch.summary().version,
            launch: record.launch().line(),

            last_seen: reporter
                .formerly_managed
                .get(&record.id)
                .copied()
                .unwrap_or(self.last_seen),
            ..self
        }
    }
}
