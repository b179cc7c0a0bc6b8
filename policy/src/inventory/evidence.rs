//! What a report holds so that the judge can decide again. It is stored as it is serialised here.

use serde::{Deserialize, Serialize};
use std::collections::HashMap;

use super::redact;
use super::seal::seal;
use crate::allowlist::Allowlist;
use crate::clients::read_entry;
use crate::finding::{BLANK, Finding, Rule, Unless};
use crate::judge::shadow::{Modules, Shadow};
use crate::read::document::{self, Syntax};
use crate::release::IdentityDigest;
use crate::text::{Span, secret};

/// Past these, a sighting goes without evidence.
const ENTRY_BYTES: usize = 32 << 10;
const ITEMS: usize = 5000;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    Entry(EntryEvidence),
    /// What is wrong with a config beside its servers.
    File {
        client: String,
        errors: Vec<Possible>,
    },
    /// The lines of a file such as `.npmrc`, at the top of a repository.
    Lines {
        file_name: String,
        lines: Vec<Shadow>,
    },
    Modules(Modules),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct EntryEvidence {
    pub client: String,
    /// The entry as JSON, with seals and blanks.
    pub text: String,
    /// Whether it stands under another client's key.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub misplaced: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub identities: Vec<IdentityDigest>,
    /// Each field that has a credential written out, with a blank or, for a public text, a seal.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub written: Vec<(String, String)>,
    /// What the files around it do to its launch.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shadows: Vec<Possible>,
}

/// An error that some policy finds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Possible {
    pub rule: Rule,
    pub problem: String,
    pub remedy: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unless: Option<Unless>,
}

/// A credential as a report has it.
pub(super) fn withheld(credential: &str, allowlist: &Allowlist) -> String {
    if allowlist.is_public(credential) {
        seal(credential)
    } else {
        BLANK.into()
    }
}

impl Possible {
    /// The errors among these findings.
    pub(super) fn among(findings: &[Finding], allowlist: &Allowlist) -> Vec<Self> {
        let mut counts = HashMap::new();
        // One more of a kind changes no verdict, and a few are enough to show.
        let is_telling = |it: &&Finding| {
            let count = counts.entry((it.rule, it.unless.clone())).or_insert(0);
            *count += 1;
            *count <= 3
        };
        let errors = findings
            .iter()
            .filter(|it| it.is_error())
            .filter(is_telling);
        errors
            .take(ITEMS + 1)
            .map(|it| Self::of(it, allowlist))
            .collect()
    }

    fn of(finding: &Finding, allowlist: &Allowlist) -> Self {
        let mut problem = finding.problem.clone();
        let unless = finding.unless.as_ref().map(|unless| match unless {
            Unless::Trusted(value) => {
                let indexes = redact::indexes(value);
                problem = problem.replace(&*secret::mask(value), indexes.trim_end_matches('?'));
                Unless::Trusted(indexes)
            }
            Unless::Public(text) => Unless::Public(withheld(text, allowlist)),
            Unless::Defined(names) => {
                Unless::Defined(names.iter().map(|it| secret::mask(it).into()).collect())
            }
        });
        let problem = secret::mask(&problem).chars().take(500).collect();
        Self {
            rule: finding.rule,
            problem,
            remedy: finding.remedy.clone(),
            unless,
        }
    }

    pub(super) fn finding(&self) -> Finding {
        Finding::new(self.rule, Span::default(), &self.problem, &self.remedy)
    }

    fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let conditions = match &mut self.unless {
            Some(Unless::Trusted(text) | Unless::Public(text)) => std::slice::from_mut(text),
            Some(Unless::Defined(names)) => names,
            None => &mut [],
        };
        [&mut self.problem, &mut self.remedy]
            .into_iter()
            .chain(conditions)
    }
}

impl Evidence {
    /// Whether a credential was blanked whose text an approver could make public.
    pub(super) fn has_blanked_credential(&self) -> bool {
        let is_blank =
            |it: &Possible| matches!(&it.unless, Some(Unless::Public(text)) if text == BLANK);
        match self {
            Self::Entry(entry) => entry.written.iter().any(|(_, value)| value == BLANK),
            Self::File { errors, .. } => errors.iter().any(is_blank),
            Self::Lines { .. } | Self::Modules(_) => false,
        }
    }

    /// Its texts, but for an entry's own.
    pub(super) fn texts(&mut self) -> Vec<&mut String> {
        match self {
            Self::Entry(EntryEvidence {
                written, shadows, ..
            }) => {
                let written = written.iter_mut().flat_map(|(field, value)| [field, value]);
                written
                    .chain(shadows.iter_mut().flat_map(Possible::texts))
                    .collect()
            }
            Self::File { errors, .. } => errors.iter_mut().flat_map(Possible::texts).collect(),
            Self::Lines { lines, .. } => lines.iter_mut().flat_map(Shadow::texts).collect(),
            Self::Modules(_) => Vec::new(),
        }
    }

    /// Whether it is small enough to keep, can be read, and has no credential in an entry's text.
    pub(super) fn is_fit_to_keep(&self) -> bool {
        let is_clean = |text: &str| {
            let node = document::parse(text, Syntax::Json);
            node.is_ok_and(|node| read_entry("", Span::default(), &node).secrets().is_empty())
        };
        match self {
            Self::Entry(it) => {
                it.text.len() <= ENTRY_BYTES && it.shadows.len() <= ITEMS && is_clean(&it.text)
            }
            Self::File { errors, .. } => errors.len() <= ITEMS,
            Self::Lines { lines, .. } => lines.len() <= ITEMS,
            Self::Modules(modules) => modules.paths.len() + modules.claims.len() <= ITEMS,
        }
    }
}
