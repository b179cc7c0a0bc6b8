//! Who has something, who would break if it went, and who was exposed to it.

use std::collections::BTreeSet;

use mcpolicy_policy::inventory::{Kind, Sighting};
use serde::Serialize;

use super::question::Question;
use super::standing::{Standing, Standings};
use super::{Inventory, Reporter, Seen};
use crate::change::Actor;
use crate::error::Result;
use crate::runtime::clock::Time;
use crate::runtime::spreadsheet;

#[derive(Serialize, utoipa::ToSchema)]
pub struct Use<'i> {
    pub kind: Kind,
    /// The repository or device.
    pub name: &'i str,
    pub team: &'i str,
    pub commit: Option<&'i str>,
    pub path: &'i str,
    pub server: &'i str,
    pub subject: &'i str,
    pub version: Option<&'i str>,
    /// Absent if it has been removed, or was only in a pull request.
    pub standing: Option<Standing>,
    /// The rules that it broke when it was reported.
    pub rules: &'i [mcpolicy_policy::finding::Rule],
    /// The names of the credentials that it was given, which are to be rotated after an incident.
    pub credentials: BTreeSet<String>,
    pub first_seen: Time,
    pub last_seen: Time,
}

pub struct Uses<'i> {
    /// What was asked, such as "Who has `x`".
    pub title: String,
    found: Vec<(&'i Reporter, &'i Seen)>,
    /// The references that the releases in question mark as secret.
    secrets: BTreeSet<String>,
}

impl<'i> Uses<'i> {
    pub fn answering(
        question: &Question,
        inventory: &'i Inventory,
        standings: &Standings,
        actor: &'i Actor,
    ) -> Result<Self> {
        let (title, is_answer) = question.test(standings, actor)?;
        let counts = |seen: &Seen| seen.is_current || question.is_about_the_past();
        let mut found = Vec::new();
        for reporter in inventory.visible_to(actor) {
            let answers = reporter
                .servers
                .iter()
                .filter(|seen| counts(seen) && is_answer(reporter, &seen.sighting));
            found.extend(answers.map(|seen| (reporter, seen)));
        }
        found.sort_by_key(|(reporter, _)| reporter.kind);
        Ok(Self {
            title,
            found,
            secrets: question.secrets(standings),
        })
    }
    pub fn len(&self) -> usize {
        self.found.len()
    }

    /// Each repository, or each device, once.
    pub fn names(&self, kind: Kind) -> Vec<&'i str> {
        let mut names: Vec<_> = self
            .found
            .iter()
            .filter(|(it, _)| it.kind == kind)
            .map(|(it, _)| it.name.as_str())
            .collect();
        names.dedup();
        names
    }

    fn credentials_of<'s>(&'s self, sighting: &'s Sighting) -> impl Iterator<Item = &'s String> {
        sighting.credentials.iter().chain(
            sighting
                .variables
                .iter()
                .filter(|name| self.secrets.contains(*name)),
        )
    }

    /// The names of all the credentials that any of them was given.
    pub fn credentials(&self) -> BTreeSet<&String> {
        self.found
            .iter()
            .flat_map(|(_, seen)| self.credentials_of(&seen.sighting))
            .collect()
    }

    pub fn rows(&self, standings: &Standings, skip: usize, take: usize) -> Vec<Use<'i>> {
        let row = |&(
            reporter,
            Seen {
                sighting,
                is_current,
                first_seen,
                last_seen,
            },
        ): &(&'i Reporter, &'i Seen)| Use {
            kind: reporter.kind,
            name: &reporter.name,
            team: reporter.team.as_str(),
            commit: reporter.commit.as_deref().filter(|_| *is_current),
            path: &sighting.path,
            server: &sighting.name,
            subject: &sighting.subject,
            version: sighting.version.as_deref(),
            standing: is_current.then(|| standings.standing(reporter, sighting)),
            rules: &sighting.rules,
            credentials: self.credentials_of(sighting).cloned().collect(),
            first_seen: *first_seen,
            last_seen: *last_seen,
        };
        self.found.iter().skip(skip).take(take).map(row).collect()
    }

    pub fn csv(&self, standings: &Standings) -> Result<Vec<u8>> {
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
                row.server.into(),
                row.subject.into(),
                row.version.unwrap_or_default().into(),
                row.standing.map_or("past", Standing::as_str).into(),
                Vec::from_iter(row.credentials).join(" "),
                row.first_seen.to_string(),
                row.last_seen.to_string(),
            ]
        };
        let mut file = spreadsheet::heading(&columns)?;
        file.extend(spreadsheet::rows(
            self.rows(standings, 0, usize::MAX).into_iter().map(cells),
        )?);
        Ok(file)
    }
}
