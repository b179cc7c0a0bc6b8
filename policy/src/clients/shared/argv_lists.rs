//! `allowedMcpServers` and `deniedMcpServers`, which Copilot, VS Code and Claude Code share.

use indexmap::IndexSet;
use serde::Serialize;
use serde_json::{Map, Value as Json};

use crate::allowlist::Allowlist;
use crate::clients::interface::Os;
use crate::release::Launch;
use crate::resolve::package::{Ecosystem, Package};

pub(crate) const ALLOWED: &str = "allowedMcpServers";
pub(crate) const DENIED: &str = "deniedMcpServers";

/// One entry of a list. Never a name: a name says nothing of what runs.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub(crate) enum Matcher<S> {
    #[serde(rename = "serverCommand")]
    Command(Vec<S>),
    #[serde(rename = "serverUrl")]
    Url(S),
}

fn matchers<'l, S: From<&'l str>>(launch: &'l Launch, os: Os) -> impl Iterator<Item = Matcher<S>> {
    let command = |prefix: &[&'l str]| {
        Matcher::Command(
            prefix
                .iter()
                .copied()
                .chain(launch.words())
                .map(S::from)
                .collect(),
        )
    };
    let bare = launch
        .url()
        .map_or_else(|| command(&[]), |url| Matcher::Url(url.into()));
    [bare]
        .into_iter()
        .chain((os == Os::Windows && launch.has_cmd_spelling()).then(|| command(&["cmd", "/c"])))
}

pub(crate) fn allowed(
    allowlist: &Allowlist,
    os: Os,
    with_sockets: bool,
) -> IndexSet<Matcher<&str>> {
    let launches = allowlist.grants.iter().map(|grant| grant.release.launch());
    launches
        .filter(|launch| with_sockets || !launch.is_socket())
        .flat_map(|launch| matchers(launch, os))
        .collect()
}

/// What has been taken away, most telling first, less anything that would hit a release that one of
/// these teams may run.
pub(crate) fn denied(teams: &[&Allowlist], os: Os) -> IndexSet<Matcher<String>> {
    let mut denied = IndexSet::new();
    let Some(denials) = teams.first().map(|team| &team.denials) else {
        return denied;
    };
    for target in denials.blocks.iter().map(|block| block.coverage.target()) {
        for host in target
            .host
            .iter()
            .flat_map(|host| [host.clone(), format!("*.{host}")])
        {
            denied.extend([format!("*://{host}/*"), format!("*://{host}:*/*")].map(Matcher::Url));
        }
    }
    for release in denials
        .revoked
        .iter()
        .map(|revocation| &revocation.release)
        .chain(&denials.blocked)
    {
        // Claude Code's URL denials ignore the query and a final slash, so one could hit a
        // corrected launch.
        let is_near = |team: &&Allowlist| match release.launch().url() {
            Some(_) => release
                .resolution()
                .subject()
                .is_some_and(|subject| team.of_subject(&subject).next().is_some()),
            None => team
                .exactly(release.launch().words(), false)
                .next()
                .is_some(),
        };
        if !teams.iter().any(is_near) && !release.launch().is_socket() {
            denied.extend(matchers(release.launch(), os));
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
            .map(Matcher::Command),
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

pub(crate) fn to_json<S: Serialize>(list: &IndexSet<Matcher<S>>) -> Json {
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
