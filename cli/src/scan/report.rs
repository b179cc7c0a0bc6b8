//! What a scan found. Serialised, it is the JSON format.

use std::path::PathBuf;

use mcpolicy_policy::allowlist::{Allowlist, Teams};
use mcpolicy_policy::finding::{Finding, Level, Rule};
use mcpolicy_policy::fix::Change;
use mcpolicy_policy::inventory::Sighting;
use mcpolicy_policy::text::secret;
use serde::Serialize;

use super::excerpt::{Excerpt, Excerpts};
use crate::count;

#[derive(Serialize)]
pub struct Report<'a> {
    pub team: &'a Teams,
    pub revision: i64,
    pub findings: Vec<Located>,
    pub files: usize,
    pub servers: usize,
    pub fixed: Vec<Fixed>,
    pub skipped: Vec<String>,
    /// By file, for `--report`.
    #[serde(skip)]
    pub sightings: Vec<(PathBuf, Vec<Sighting>)>,
    #[serde(skip)]
    allowlist: &'a Allowlist,
}

#[derive(Serialize)]
pub struct Located {
    pub rule: Rule,
    pub level: Level,
    pub path: String,
    pub line: usize,
    pub column: usize,
    pub server: Option<String>,
    /// Problem, remedy and link.
    pub message: String,
    pub link: Option<String>,
    #[serde(skip)]
    pub problem: String,
    #[serde(skip)]
    pub remedy: String,
    #[serde(skip)]
    pub excerpt: Option<Excerpt>,
}

#[derive(Serialize)]
pub struct Fixed {
    pub path: String,
    pub summary: String,
    pub dropped: Vec<String>,
}

impl<'a> Report<'a> {
    pub fn new(allowlist: &'a Allowlist, skipped: Vec<String>) -> Self {
        let (team, revision) = (&allowlist.team, allowlist.revision);
        let (findings, fixed, sightings) = Default::default();
        Self {
            team,
            revision,
            findings,
            files: 0,
            servers: 0,
            fixed,
            skipped,
            sightings,
            allowlist,
        }
    }

    pub fn add(&mut self, path: &str, excerpts: &Excerpts, server: Option<&str>, finding: Finding) {
        let (line, column) = excerpts.lines.position(finding.span.start);
        let service_url = &self.allowlist.service_url;
        self.findings.push(Located {
            rule: finding.rule,
            level: finding.level,
            path: path.to_owned(),
            line,
            column,
            server: server.map(|name| secret::mask(name).into_owned()),
            message: finding.message_with_link(service_url),
            link: finding.link(service_url),
            excerpt: excerpts.of(&finding),
            problem: finding.problem,
            remedy: finding.remedy,
        });
    }

    /// Records changes, and says them on standard error, so that no output format hides what was
    /// dropped.
    pub fn add_fixes(&mut self, path: &str, changes: Vec<Change>) {
        for Change { summary, dropped } in changes {
            crate::tell("fixed", &format!("{path}: {summary}"));
            if !dropped.is_empty() {
                crate::tell(
                    "warning",
                    &format!(
                        "{path}: this dropped {}; check that nothing in that restricted the server",
                        dropped.join(", ")
                    ),
                );
            }
            self.fixed.push(Fixed {
                path: path.to_owned(),
                summary,
                dropped,
            });
        }
    }

    pub fn errors(&self) -> usize {
        self.findings
            .iter()
            .filter(|finding| finding.level == Level::Error)
            .count()
    }

    pub fn summary(&self) -> String {
        let (errors, warnings) = (
            count(self.errors(), "error"),
            count(self.findings.len() - self.errors(), "warning"),
        );
        let mode = if self.allowlist.is_enforced() {
            ""
        } else {
            ", in monitor mode"
        };
        let scope = format!(
            "{} in {}",
            count(self.servers, "server"),
            count(self.files, "file")
        );
        format!(
            "{errors}, {warnings}: {scope}, against `{}` at revision {}{mode}\n",
            self.team, self.revision
        )
    }
}
