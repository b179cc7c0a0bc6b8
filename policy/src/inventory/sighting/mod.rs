//! One line of a report: an entry, or a file that some policy fails.

mod entry;
mod file;

use std::collections::BTreeSet;
use std::hash::Hash;
use std::hash::Hasher;

use serde::{Deserialize, Serialize};

use super::credentials::credentials;
use super::{Evidence, redact, seal};
use crate::allowlist::Allowlist;
use crate::allowlist::block::Coverage;
use crate::clients::read_entry;
use crate::finding::Rule;
use crate::judge::launch::written_words;
use crate::read::document::{self, Syntax};
use crate::release::{Choices, Release, Spec};
use crate::resolve::cutoff::tree_key;
use crate::resolve::package::{Package, is_hex, split_purl};
use crate::text::{Span, command_line, secret, short_sha256};

/// Stored as it is serialised here, so add fields with defaults and rename none.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Sighting {
    pub path: String,
    /// The project that it is for, in a file that has servers for each.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// Whether git does not have its file, so that it counts only for exposure.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_untracked: bool,
    pub name: String,
    /// A package URL without a version, a URL without a query, `command:` and a program's name, or
    /// `file:` and a rule that the file itself can break.
    pub subject: String,
    pub version: Option<String>,
    /// Only in reports without evidence: the argv or URL, with references in place of values.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub launch: Vec<String>,
    /// Every package in it, as a package URL with the version as written.
    pub packages: Vec<String>,
    /// A digest of what else picks their dependencies, such as the time at which it is frozen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tree_variant: Option<String>,
    pub hosts: Vec<String>,
    /// The names of its variables or headers.
    pub variables: Vec<String>,
    /// The names under which it may be given a credential.
    pub credentials: Vec<String>,
    /// The package indexes that it names, or that a file beside it does.
    pub indexes: Vec<String>,
    /// The rules that it broke when it was reported.
    pub rules: Vec<Rule>,
    /// Only in reports without evidence: whether a file beside it changes what it runs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_shadowed: bool,
    /// Absent if a credential is written out in the argv or URL, since a weak one could be guessed
    /// from a digest.
    pub digests: Option<Digests>,
    /// What the judge decides from. Without it, how the entry stands is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub evidence: Option<Box<Evidence>>,
    /// With a blanked credential, the seals of the public texts that it is known not to be.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ruled_out: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Digests {
    /// Of the argv or URL.
    pub words: String,
    /// Of the launch whatever its spelling.
    pub core: String,
    /// Of the whole entry, which an exemption matches. Absent if a credential is written out
    /// anywhere in it.
    pub entry: Option<String>,
}

/// The rest of a sighting nearly always follows from these.
impl Hash for Sighting {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (
            &self.path,
            &self.project,
            &self.name,
            &self.subject,
            &self.digests,
        )
            .hash(state);
    }
}

fn distinct<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.collect::<BTreeSet<_>>().into_iter().collect()
}

/// Cuts a text to what the service takes.
fn short(text: &str) -> String {
    text.chars().filter(|c| !c.is_control()).take(500).collect()
}

pub(super) fn public_seals(allowlist: &Allowlist) -> Vec<String> {
    let texts = allowlist
        .grants
        .iter()
        .flat_map(|it| &it.release.spec.public);
    distinct(texts.map(|text| seal::seal(text)))
}

impl Sighting {
    fn with_evidence(self, evidence: Evidence, allowlist: &Allowlist) -> Self {
        let ruled_out = evidence
            .has_blanked_credential()
            .then(|| public_seals(allowlist));
        Self {
            ruled_out: ruled_out.unwrap_or_default(),
            evidence: evidence.is_fit_to_keep().then(|| evidence.into()),
            ..self
        }
    }

    /// Takes out any credential. The commands send none, but anyone can send a report.
    pub fn conceal(&mut self) {
        self.evidence.take_if(|it| !it.is_fit_to_keep());
        self.tree_variant.take_if(|it| !is_hex(it, 32));
        let lists = [
            &mut self.launch,
            &mut self.packages,
            &mut self.hosts,
            &mut self.variables,
            &mut self.credentials,
            &mut self.indexes,
        ];
        let texts = lists
            .into_iter()
            .flatten()
            .chain([&mut self.path, &mut self.name, &mut self.subject])
            .chain(self.version.iter_mut().chain(&mut self.project))
            .chain(self.evidence.iter_mut().flat_map(|it| it.texts()));
        for text in texts {
            *text = secret::mask(text).into_owned();
        }
    }

    /// A launch's subject as a sighting has it, with no login, query or key.
    pub fn subject_for(subject: &str) -> String {
        if subject.starts_with("pkg:") {
            return subject.into();
        }
        let address = subject.split('?').next().unwrap_or_default();
        let without_login = address.split_once("://").and_then(|(scheme, rest)| {
            let at = rest.split('/').next()?.rfind('@')?;
            Some(format!("{scheme}://{}", &rest[at + 1..]))
        });
        redact::without_keys(without_login.as_deref().unwrap_or(address))
    }

    pub fn is_server(&self) -> bool {
        !self.subject.starts_with("file:")
    }

    /// What an exemption of it would match.
    pub fn fingerprint(&self) -> Option<&str> {
        self.digests.as_ref()?.entry.as_deref()
    }

    /// The command line or URL, as far as it was reported.
    pub fn line(&self) -> String {
        let words = match self.evidence.as_deref() {
            Some(Evidence::Entry(evidence)) => words_of(&evidence.text),
            _ => self.launch.clone(),
        };
        match &words[..] {
            [] => self.subject.clone(),
            [url] if url.contains("://") => url.clone(),
            words => command_line(words),
        }
    }

    pub(super) fn parsed_packages(&self) -> impl Iterator<Item = Package> {
        self.packages
            .iter()
            .filter_map(|it| Package::from_purl(it).ok())
    }

    pub fn is_covered_by(&self, coverage: &Coverage) -> bool {
        // Most differ in their first letters, and need no parsing.
        let could_be = |purl: &String| {
            let starts_so = |text: &String| {
                text.get(..purl.len())
                    .is_some_and(|it| it.eq_ignore_ascii_case(purl))
            };
            self.packages.iter().any(starts_so)
        };
        let has_package = coverage.target().package.as_ref().is_some_and(could_be)
            && self
                .parsed_packages()
                .any(|it| coverage.covers_package(&it));
        has_package
            || self.hosts.iter().any(|host| coverage.covers_host(host))
            || self.has_tree_in(coverage)
    }

    fn has_tree_in(&self, coverage: &Coverage) -> bool {
        let may_be = !coverage.through().is_empty()
            && self
                .packages
                .iter()
                .any(|it| coverage.reaches_a_tree_of(split_purl(it)));
        may_be
            && coverage.through().contains_key(&tree_key(
                &Vec::from_iter(self.parsed_packages()),
                self.tree_variant.as_deref(),
            ))
    }

    /// The names under which a release's usual config may be given a credential.
    pub fn credentials_of(release: &Release) -> BTreeSet<String> {
        let usual = Spec {
            launch: release.launch().clone(),
            choices: Choices::default(),
            ..release.spec.clone()
        };
        let json = usual.to_entry();
        let node = document::Node::from(&json);
        let names = credentials(
            &read_entry("", Span::default(), &node),
            release.resolution(),
            &[],
        );
        names
            .into_iter()
            .chain(release.spec.secrets.iter().cloned())
            .collect()
    }

    /// A test of whether a sighting starts this release, in any spelling and with any of its choices.
    pub fn starting(release: &Release) -> impl Fn(&Self) -> bool + use<> {
        let cores = distinct(release.identities().map(|it| short_sha256(&it.core)));
        move |sighting| {
            sighting
                .digests
                .as_ref()
                .is_some_and(|it| cores.contains(&it.core))
        }
    }
}

fn words_of(entry: &str) -> Vec<String> {
    let Ok(node) = document::parse(entry, Syntax::Json) else {
        return Vec::new();
    };
    let words = written_words(&read_entry("", Span::default(), &node));
    words.into_iter().map(|it| seal::shown(it).into()).collect()
}
