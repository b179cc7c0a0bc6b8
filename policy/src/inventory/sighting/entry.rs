//! Makes the sighting of an entry.

use super::{Digests, Sighting, distinct, short};
use crate::allowlist::Allowlist;
use crate::finding::{BLANK, Finding, Rule, Unless};
use crate::inventory::credentials::credentials;
use crate::inventory::evidence::{EntryEvidence, Evidence, Possible, withheld};
use crate::inventory::redact::{Redactor, without_keys};
use crate::judge::launch::written_words;
use crate::judge::{Context, Facts};
use crate::read::entry::Entry;
use crate::release::IdentityDigest;
use crate::resolve::index;
use crate::resolve::package::Package;
use crate::resolve::{Resolution, Taint, Target, without_cmd};
use crate::text::{secret, short_sha256};

impl Sighting {
    /// `findings` is its verdict, and `in_file` has the credentials of its whole file. The context's
    /// `shadows` must trust no index, so that it gives all that some policy would find.
    pub fn of_entry(
        entry: &Entry,
        findings: &[Finding],
        in_file: &secret::Known,
        allowlist: &Allowlist,
        context: Context,
    ) -> Self {
        let (resolution, secrets) = (entry.resolution(), entry.secrets());
        let redactor = Redactor::new(entry, &resolution, &secrets, in_file, allowlist);
        let clean = |text: &str| short(&redactor.name(text));
        let shadows = (context.shadows)(&resolution);
        let text = redactor.entry(entry.node).to_string();
        let has_credential =
            text.contains(BLANK) || secrets.iter().any(|it| !allowlist.is_public(&it.value));
        let (digests, identities) = digests(entry, &resolution, &text, has_credential).unzip();
        // A credential that the release itself has is no finding, and is left to a later scan.
        let is_failed = findings.iter().any(|it| it.rule == Rule::HardcodedSecret);
        let written = secrets
            .iter()
            .filter(|it| is_failed || allowlist.is_public(&it.value));
        let evidence = EntryEvidence {
            client: context.client.id.into(),
            text,
            misplaced: context.misplaced,
            identities: identities.unwrap_or_default(),
            written: distinct(written.map(|it| (clean(&it.field), withheld(&it.value, allowlist)))),
            shadows: Possible::among(&shadows, allowlist),
        };
        let pairs = entry.env.iter().chain(&entry.headers);
        let sighting = Self {
            name: clean(entry.name),
            subject: Self::subject_for(&clean(&subject(entry, &resolution))),
            version: version(&resolution).map(clean),
            packages: distinct(resolution.packages.iter().map(|it| clean(&versioned(it)))),
            tree_variant: resolution.tree_variant(),
            hosts: distinct(
                resolution
                    .hosts
                    .iter()
                    .map(|host| clean_host(host, entry, &clean)),
            ),
            variables: distinct(pairs.map(|pair| clean(pair.name))),
            credentials: distinct(
                credentials(entry, &resolution, &secrets)
                    .iter()
                    .map(|it| clean(it)),
            ),
            indexes: distinct(
                indexes(&resolution, &shadows)
                    .map(|it| clean(&it))
                    .filter(|it| without_keys(it) == *it),
            ),
            rules: distinct(findings.iter().map(|finding| finding.rule)),
            digests,
            ..Self::default()
        };
        sighting.with_evidence(Evidence::Entry(evidence), allowlist)
    }
}

/// The key by which the inventory groups a launch.
fn subject(entry: &Entry, resolution: &Resolution) -> String {
    let words = written_words(entry);
    let command = without_cmd(&words).unwrap_or(&words).first();
    // A quoted value may have spaces, so nothing after an assignment is known to be the program.
    let program = match command.and_then(|it| it.split_whitespace().next()) {
        Some(word) if word.contains('=') => "shell",
        Some(word) => word.rsplit(['/', '\\']).next().unwrap_or_default(),
        None => "none",
    };
    resolution
        .subject()
        .unwrap_or_else(|| format!("command:{program}"))
}

fn version(resolution: &Resolution) -> Option<&str> {
    match &resolution.target {
        Target::Package(package) => package.pinned_version().or(package.version.as_deref()),
        _ => None,
    }
}

fn versioned(package: &Package) -> String {
    match package.pinned_version().or(package.version.as_deref()) {
        Some(version) => format!("{}@{version}", package.purl()),
        None => package.purl(),
    }
}

/// A host is in lower case, in which a credential in its name would not be recognised.
fn clean_host(host: &str, entry: &Entry, clean: &dyn Fn(&str) -> String) -> String {
    let secrets = entry
        .secrets()
        .into_iter()
        .map(|it| it.value.to_lowercase());
    let long = secrets.filter(|value| value.len() >= 12);
    clean(&long.fold(host.to_owned(), |host, value| host.replace(&value, BLANK)))
}

/// Those that could be trusted, which one with a login or a query cannot.
fn indexes<'r>(resolution: &'r Resolution, shadows: &'r [Finding]) -> impl Iterator<Item = String> {
    let own = resolution.taints.iter().filter_map(|taint| match taint {
        Taint::Index { url, .. } => Some(url),
        Taint::Code { .. } => None,
    });
    let around = shadows.iter().filter_map(|finding| match &finding.unless {
        Some(Unless::Trusted(url)) if finding.is_error() => Some(url),
        _ => None,
    });
    own.chain(around)
        .filter_map(|it| index::listed(it))
        .flatten()
}

/// None that would cover a credential, which `redacted` has blanked.
fn digests(
    entry: &Entry,
    resolution: &Resolution,
    redacted: &str,
    has_credential: bool,
) -> Option<(Digests, Vec<IdentityDigest>)> {
    if has_credential
        && super::words_of(redacted)
            .iter()
            .any(|it| it.contains(BLANK))
    {
        return None;
    }
    let mut identities = entry.identities(resolution);
    for identity in &mut identities {
        identity.full.take_if(|_| has_credential);
    }
    let words = written_words(entry);
    let digests = Digests {
        words: short_sha256(without_cmd(&words).unwrap_or(&words).join("\0")),
        core: identities.first()?.core.clone(),
        entry: entry.fingerprint().filter(|_| !has_credential),
    };
    Some((digests, identities))
}
