//! What `scan --report`, `deploy` and `doctor` tell the service. It holds no credential and no
//! variable's value.

mod launch;

use crate::release::Launch;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::allowlist::Teams;
use crate::clients::files::Contents;
use crate::finding::{BLANK, Finding, Level, Rule};
use crate::judge::{Context, FileVerdict};
use crate::read::entry::Entry;
use crate::release::{Identity, Release, fingerprint};
use crate::resolve::index::index_name;
use crate::resolve::package::{Package, is_hex};
use crate::resolve::{self, Taint, Target, without_cmd};
use crate::text::{secret, short_sha256, template};
use launch::{launch, subject};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = ReporterKind))]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Repository,
    Device,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Repository => "repository",
            Self::Device => "device",
        }
    }
}

/// What one repository or device has.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Report {
    pub kind: Kind,
    /// `host/owner/name`, or the device's host name.
    pub name: String,
    /// A slug, or several joined by `+`.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub team: Teams,
    #[serde(default)]
    pub commit: Option<String>,
    /// The restore epoch and revision of a device's managed policy.
    #[serde(default)]
    pub deployed: Option<Deployed>,
    /// The files and folders whose earlier servers this replaces; `""` is the whole repository.
    /// Servers outside them, such as a pull request's, are kept only as a record of exposure.
    pub replaces: Vec<String>,
    pub servers: Vec<Sighting>,
}

/// Whether a text is the id of a git commit.
pub fn is_commit(text: &str) -> bool {
    is_hex(text, 40) || is_hex(text, 64)
}

impl Report {
    pub fn replaces_path(&self, path: &str) -> bool {
        let is_under = |place: &String| {
            path.strip_prefix(place)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.replaces
            .iter()
            .any(|place| place.is_empty() || is_under(place))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Deployed {
    pub epoch: i64,
    pub revision: i64,
}

/// One entry of one file.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Sighting {
    pub path: String,
    pub name: String,
    /// A package URL without a version, a URL without a query, `command:` and a program's name, or
    /// `file:` and a rule that the file itself breaks.
    pub subject: String,
    pub version: Option<String>,
    /// The argv or URL, with references in place of values. Empty if it is no package, image or
    /// URL.
    pub launch: Vec<String>,
    /// Every package in it, as a package URL with the version as written.
    pub packages: Vec<String>,
    pub hosts: Vec<String>,
    /// The names of its variables or headers.
    pub variables: Vec<String>,
    /// The names under which it is given a credential.
    pub credentials: Vec<String>,
    /// The package indexes that it names, and the untrusted ones that a file beside it names.
    pub indexes: Vec<String>,
    /// Whether a file beside it changes what it runs in another way. Unlike the rule, this holds
    /// for unapproved entries too.
    pub is_shadowed: bool,
    pub rules: Vec<Rule>,
    /// Absent if a credential is written out in the argv or URL, since a weak one could be guessed
    /// from a digest.
    pub digests: Option<Digests>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Digests {
    /// Of the argv or URL, which clients compare.
    pub words: String,
    /// Of the launch whatever its spelling, which a revocation matches.
    pub core: String,
    /// Of the whole entry, which an exemption matches. Absent if a credential is written out
    /// anywhere in it.
    pub entry: Option<String>,
}

/// The [`Digests::words`] of the entries that are this spelling of a release.
pub fn words_digest(spelling: &Launch) -> String {
    short_sha256(spelling.words().collect::<Vec<_>>().join("\0"))
}

/// The [`Digests::core`] of the entries that start this release in any spelling.
pub fn core_digest(release: &Release) -> String {
    short_sha256(&release.identity().core)
}

fn distinct<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.collect::<BTreeSet<_>>().into_iter().collect()
}

/// Cuts a text to what the service takes.
fn short(text: &str) -> String {
    secret::mask(text)
        .chars()
        .filter(|c| !c.is_control())
        .take(500)
        .collect()
}

/// The references and fixed values that, by their names, hold a credential.
fn credential_names<'e>(entry: &'e Entry, words: &[&'e str]) -> Vec<&'e str> {
    let referenced = |text| template::references(text).map(|reference| reference.name);
    let mut names: Vec<_> = words.iter().copied().flat_map(referenced).collect();
    names.retain(|name| secret::is_secret_name(name));
    for pair in entry.env.iter().chain(&entry.headers) {
        let is_secret = secret::is_secret_name(pair.name);
        if is_secret && !template::has_reference(&pair.value) {
            names.push(pair.name);
        }
        names.extend(
            referenced(&pair.value).filter(|name| is_secret || secret::is_secret_name(name)),
        );
    }
    names
}

impl Sighting {
    /// Stands for a file that would fail whatever is approved: a setting in it overrides the
    /// policy, or it is unreadable.
    pub fn of_file<'f>(
        path: &str,
        findings: impl IntoIterator<Item = &'f Finding>,
    ) -> Option<Self> {
        let rules = distinct(
            findings
                .into_iter()
                .map(|finding| finding.rule)
                .filter(|rule| rule.level() == Level::Error),
        );
        let subject = format!("file:{}", rules.first()?.id());
        Some(Self {
            path: short(path),
            subject,
            rules,
            ..Self::default()
        })
    }

    pub fn is_server(&self) -> bool {
        !self.subject.starts_with("file:")
    }

    /// The servers of a judged file.
    pub fn all(
        path: &str,
        contents: &Contents,
        verdict: &FileVerdict,
        context: Context,
    ) -> Vec<Self> {
        let judged = contents
            .servers
            .iter()
            .map(|server| &server.entry)
            .zip(&verdict.servers);
        let launches = judged.filter(|(entry, _)| !entry.argv.is_empty() || !entry.urls.is_empty());
        launches
            .map(|(entry, own)| Self::of(path, entry, &own.findings, &verdict.secrets, context))
            .collect()
    }

    fn of(
        path: &str,
        entry: &Entry,
        findings: &[Finding],
        in_file: &secret::Known,
        context: Context,
    ) -> Self {
        let (resolution, secrets) = (resolve::entry(entry), entry.secrets());
        let words: Vec<_> = match entry.url() {
            Some(url) => vec![url.value],
            None => entry.argv.iter().map(|word| word.value).collect(),
        };
        let words = without_cmd(&words).unwrap_or(&words);
        let clean = |text: &str| {
            let text = secrets
                .iter()
                .fold(text.to_owned(), |text, it| text.replace(&it.value, BLANK));
            short(&secret::replace(&text, &in_file.in_value(&text), BLANK))
        };
        let (launch, subject) = (
            launch(words, &resolution),
            subject(&resolution, words.first().unwrap_or(&"")),
        );
        // A host may have come from a variable's value.
        let shown = if launch.is_empty() && !words.concat().contains('=') {
            words.join(" ")
        } else {
            launch.join(" ")
        };
        let shown = [shown, subject.clone()].concat().to_lowercase();
        let shadows = (context.shadows)(&resolution);
        let untrusted_index = |finding: &Finding| index_name(finding.index_to_trust()?);
        let untrusted_indexes = shadows.iter().filter_map(untrusted_index);
        let named_indexes = resolution.taints.iter().filter_map(|taint| match taint {
            Taint::Index { url, .. } => index_name(url),
            Taint::Code { .. } => None,
        });
        let is_in_launch = |secret: &str| {
            let mut words = entry.argv.iter().chain(&entry.urls);
            words.any(|word| word.value.contains(secret))
        };
        let has_secret_word = secrets.iter().any(|it| is_in_launch(&it.value))
            || words.iter().any(|word| !in_file.in_value(word).is_empty());
        let pairs = entry.env.iter().chain(&entry.headers);
        let written = secrets.iter().map(|found| match &*found.label {
            "" => &*found.field,
            label => label,
        });
        let credentials = credential_names(entry, words).into_iter().chain(written);
        let versioned = |package: &Package| match &package.version {
            Some(version) => format!("{}@{version}", package.purl()),
            None => package.purl(),
        };
        Self {
            path: short(path),
            name: clean(entry.name),
            subject: clean(&subject),
            version: match &resolution.target {
                Target::Package(package) => package
                    .pinned_version()
                    .or(package.version.as_deref())
                    .map(clean),
                _ => None,
            },
            launch: launch.iter().map(|word| clean(word)).collect(),
            packages: distinct(
                resolution
                    .packages
                    .iter()
                    .map(|package| clean(&versioned(package))),
            ),
            hosts: distinct(
                resolution
                    .hosts
                    .iter()
                    .filter(|host| shown.contains(*host))
                    .map(|host| clean(host)),
            ),
            variables: distinct(pairs.map(|pair| clean(pair.name))),
            credentials: distinct(credentials.map(clean)),
            indexes: distinct(
                untrusted_indexes
                    .chain(named_indexes)
                    .map(|url| clean(&url)),
            ),
            is_shadowed: shadows
                .iter()
                .any(|finding| untrusted_index(finding).is_none()),
            rules: distinct(findings.iter().map(|finding| finding.rule)),
            digests: (!has_secret_word).then(|| Digests {
                words: short_sha256(words.join("\0")),
                core: short_sha256(&Identity::of_entry(entry, &resolution).core),
                entry: secrets.is_empty().then(|| fingerprint(entry)),
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clients::read_entry;
    use crate::read::document::Node;
    use crate::text::Span;

    fn sighting(json: &serde_json::Value) -> Sighting {
        let (node, context) = (
            Node::from(json),
            Context::bare(&crate::clients::portable::CLIENT),
        );
        Sighting::of(
            "",
            &read_entry("", Span::default(), &node),
            &[],
            &Default::default(),
            context,
        )
    }

    fn of_line(line: &str) -> Sighting {
        sighting(&crate::snippet::read(line).unwrap()[0].1)
    }

    #[test]
    fn no_value_is_reported_however_it_is_given() {
        let lines = [
            "docker run -e HOOK=https://private.example.com/private?x=1 -e Q==private --env=B=private -eC=private tools:1",
            "env DB=postgres://app@db.example.com/private?ssl=private npx notes",
            "npx mcp-remote 'https://m.example.com/?a=private&private#k=private' --header 'Referer: https://x.example.com/private?a=b'",
            r#"bash -c "npx mcp-remote --header 'X-Tenant: private' https://m.example.com/mcp?a=b""#,
            "npx notes --set=TENANT=private --headers=X-Tenant:private '${TENANT:-private}' '{\"a\":\"private\"}'",
            "API=https://private.example.com node server.js private",
        ];
        let joined = sighting(&serde_json::json!({ "command": "FOO='a private' node server.js" }));
        for found in lines.map(of_line).into_iter().chain([joined]) {
            assert!(!format!("{found:?}").contains("private"), "{found:?}");
        }
    }

    #[test]
    fn an_ordinary_launch_is_reported_as_it_is() {
        for line in [
            "uvx time-mcp==1.0 --zone=UTC",
            "docker run -i -e A -v /srv:/data images.example.com:5000/tools:1",
        ] {
            assert_eq!(of_line(line).launch.join(" "), line);
        }
    }
}
