//! `allowedMcpServers` and `deniedMcpServers`, which Copilot, VS Code and Claude Code share.

use std::borrow::Cow;

use indexmap::IndexSet;
use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde_json::{Map, Value as Json};

use crate::allowlist::Allowlist;
use crate::clients::interface::Os;
use crate::release::{Launch, lacks_path};
use crate::resolve::package::{Ecosystem, Package};

pub(crate) const ALLOWED: &str = "allowedMcpServers";
pub(crate) const DENIED: &str = "deniedMcpServers";

/// One entry of a list. Never a name: a name says nothing of what runs.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub(crate) enum Matcher<'l> {
    #[serde(rename = "serverCommand")]
    Command(Vec<Cow<'l, str>>),
    #[serde(rename = "serverUrl")]
    Url(Cow<'l, str>),
}

fn matchers(launch: &Launch, os: Os) -> Vec<Matcher<'_>> {
    if launch.url().is_some() {
        return url_patterns(launch)
            .map(|url| Matcher::Url(url.into()))
            .collect();
    }
    let command = |prefix: &[&'static str]| {
        let words = prefix.iter().copied().map(Cow::from);
        Matcher::Command(words.chain(launch.words().map(Cow::from)).collect())
    };
    let wrapped = (os == Os::Windows && launch.has_cmd_spelling()).then(|| command(&["cmd", "/c"]));
    [command(&[])].into_iter().chain(wrapped).collect()
}

/// An entry with no path would admit every path, and the one that ends in `/` admits that spelling
/// too. VS Code compares a URL once it is decoded.
fn url_patterns(launch: &Launch) -> impl Iterator<Item = String> {
    let url = launch.url_with(|_| "*").filter(|url| !lacks_path(url));
    let decoded = url.as_ref().filter(|url| url.contains('%'));
    let decoded = decoded.map(|url| percent_decode_str(url).decode_utf8_lossy().into_owned());
    url.into_iter().chain(decoded)
}

/// Copilot CLI matches raw text, so `*` would admit `../admin` at the end of a path, and
/// `other.example\` for a subdomain.
fn guards(spelling: &Launch) -> Vec<String> {
    let url = spelling.url_with(|_| "*").unwrap_or_default();
    let dots = ["..", "%2e", "%2E"]
        .into_iter()
        .filter(|_| url.ends_with('*'));
    let backslash = url
        .contains("://*")
        .then(|| url.replacen("://*", r"://*\*", 1));
    dots.map(|dots| format!("{url}{dots}*"))
        .chain(backslash)
        .collect()
}

pub(crate) fn allowed(allowlist: &Allowlist, os: Os, with_sockets: bool) -> IndexSet<Matcher<'_>> {
    let launches = allowlist
        .grants
        .iter()
        .flat_map(|grant| grant.release.spellings());
    launches
        .filter(|launch| with_sockets || !launch.is_socket())
        .flat_map(|launch| matchers(launch, os))
        .collect()
}

/// What has been taken away, most telling first, less anything that would hit a release that one of
/// these teams may run.
pub(crate) fn denied<'p>(teams: &[&'p Allowlist], os: Os) -> IndexSet<Matcher<'p>> {
    let enforced = teams.iter().filter(|team| team.is_enforced());
    let open = enforced.flat_map(|team| team.with_references());
    let guards = open
        .flat_map(|grant| grant.release.spellings())
        .flat_map(guards);
    let mut denied: IndexSet<_> = guards.map(|url| Matcher::Url(url.into())).collect();
    let Some(denials) = teams.first().map(|team| &team.denials) else {
        return denied;
    };
    for target in denials.blocks.iter().map(|block| block.coverage.target()) {
        for host in target
            .host
            .iter()
            .flat_map(|host| [host.clone(), format!("*.{host}")])
        {
            denied.extend(
                [format!("*://{host}/*"), format!("*://{host}:*/*")]
                    .map(|url| Matcher::Url(url.into())),
            );
        }
    }
    let revoked = denials.revoked.iter().map(|revocation| &revocation.release);
    for spelling in revoked
        .chain(&denials.blocked)
        .flat_map(|release| release.spellings())
    {
        // Claude Code's URL denials ignore the query and a final slash, so one could hit a
        // corrected launch, and a wildcard could hit anything.
        let subject = spelling.url().and_then(|_| spelling.resolve().subject());
        let is_near = |team: &&Allowlist| match &subject {
            Some(subject) => team.of_subject(subject).next().is_some(),
            None => team.exactly(spelling.words(), false).next().is_some(),
        };
        if !teams.iter().any(is_near) && !spelling.is_socket() && !spelling.has_wildcard() {
            denied.extend(matchers(spelling, os));
        }
    }
    let packages = denials.blocks.iter().filter_map(|block| {
        let target = block.coverage.target();
        let id = Package::from_purl(target.package.as_deref()?).ok()?;
        Some(Package::new(
            id.ecosystem,
            &id.id,
            target.versions.as_deref(),
        ))
    });
    denied.extend(
        packages
            .flat_map(|package| usual_launches(&package))
            .map(|argv| Matcher::Command(argv.into_iter().map(Cow::from).collect())),
    );
    denied
}

/// How READMEs start a package. No list can hold every spelling.
fn usual_launches(package: &Package) -> Vec<Vec<String>> {
    let launchers: &[&[&str]] = match package.ecosystem {
        Ecosystem::Npm => &[&["npx", "-y"], &["npx"]],
        Ecosystem::Pypi => &[&["uvx"]],
        Ecosystem::Oci | Ecosystem::Nuget | Ecosystem::Go => &[],
    };
    let specs = [package.id.clone(), format!("{}@latest", package.id)]
        .into_iter()
        .chain(package.exact.as_ref().map(|_| package.to_string()));
    let launch = |launcher: &[&str], spec: &String| {
        launcher
            .iter()
            .map(|word| (*word).to_owned())
            .chain([spec.clone()])
            .collect()
    };
    specs
        .flat_map(|spec| {
            launchers
                .iter()
                .map(move |launcher| launch(launcher, &spec))
        })
        .collect()
}

pub(crate) fn to_json(list: &IndexSet<Matcher>) -> Json {
    serde_json::to_value(list).unwrap_or_default()
}

/// Both lists. Under `enforce` the allowlist is there even if empty, since a missing one allows
/// everything.
pub(crate) fn lists(allowlist: &Allowlist, os: Os, with_sockets: bool) -> Map<String, Json> {
    let allowed = allowlist.is_enforced().then(|| {
        (
            ALLOWED.into(),
            to_json(&allowed(allowlist, os, with_sockets)),
        )
    });
    let denied = Some(denied(&[allowlist], os)).filter(|denied| !denied.is_empty());
    allowed
        .into_iter()
        .chain(denied.map(|denied| (DENIED.into(), to_json(&denied))))
        .collect()
}

/// The checks that both clients' files need.
pub(crate) fn check(file: &Json) -> Result<(), String> {
    let plugins_only = &file["strictPluginOnlyCustomization"];
    if *plugins_only == true
        || plugins_only
            .as_array()
            .is_some_and(|kinds| kinds.iter().any(|kind| kind == "mcp"))
    {
        return Err("`strictPluginOnlyCustomization` for MCP blocks every approved server".into());
    }
    crate::clients::interface::managed::require_types(file, "array: deniedMcpServers")
}
