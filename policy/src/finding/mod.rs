//! What the rules report.

mod help;
mod rule;

pub(crate) use help::BLANK;
pub use help::Help;
pub use rule::{Level, Rule, Rules};

use crate::text::{Span, secret};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub rule: Rule,
    pub level: Level,
    pub span: Span,
    /// What is wrong.
    pub problem: String,
    /// What to do about it.
    pub remedy: String,
    pub help: Option<Help>,
    pub unless: Option<Unless>,
}

/// What a policy must say for a finding about a file not to hold.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unless {
    /// It trusts these indexes.
    Trusted(String),
    /// An approver has said that this text is no credential.
    Public(String),
    /// The client's managed file defines a server under one of these names.
    Defined(Vec<String>),
}

impl Finding {
    pub fn new(
        rule: Rule,
        span: Span,
        problem: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self {
            rule,
            level: rule.level(),
            span,
            problem: problem.into(),
            remedy: remedy.into(),
            help: None,
            unless: None,
        }
    }

    pub fn unless(self, condition: Unless) -> Self {
        Self {
            unless: Some(condition),
            ..self
        }
    }

    pub fn is_error(&self) -> bool {
        self.level == Level::Error
    }

    /// Problem and remedy on one line.
    pub fn message(&self) -> String {
        [&self.problem, "; ", &self.remedy].concat()
    }

    /// The address of the page that helps.
    pub fn link(&self, service_url: &str) -> Option<String> {
        self.help.as_ref().map(|help| help.link(service_url))
    }

    /// Problem, remedy and link on one line.
    pub fn message_with_link(&self, service_url: &str) -> String {
        match self.link(service_url) {
            Some(link) => format!("{}: {link}", self.message()),
            None => self.message(),
        }
    }

    /// The index that it offers to have trusted.
    pub fn index_to_trust(&self) -> Option<&str> {
        match &self.help {
            Some(Help::TrustIndex(address)) => Some(address),
            Some(Help::Request { .. }) | None => None,
        }
    }

    pub(crate) fn conceal(&mut self, known: &secret::Known) {
        self.problem = known.replace(&self.problem, secret::MASK).into();
        if let Some(help) = &mut self.help {
            help.conceal(known);
        }
    }

    pub fn soften_for_monitor_mode(&mut self) {
        if self.rule.yields_to_monitor_mode() {
            self.soften("monitor mode");
        }
    }

    /// Lowers an error to a warning, and says why.
    pub fn soften(&mut self, why: &str) {
        if self.is_error() {
            self.level = Level::Warning;
            self.problem = format!("{} ({why})", self.problem);
        }
    }
}
