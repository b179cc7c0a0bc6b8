//! OpenCode. Configs are written in its first format, and the policy in its second, the only one
//! that has policies.

use serde_json::{Map, Value as Json, json};

use super::PerOs;
use super::interface::Enforced::{No, Partly};
use super::interface::managed::{Definitions, PolicyFile, require_types};
use super::interface::mdm::{Mdm, is_forbidden_in_xml};
use super::interface::{Client, ConfigOptions, Enforcement, Layout, LeftOut, Os, Selection, USUAL};
use super::shared::by_name;
use super::shared::write::{Builder, oauth};
use crate::allowlist::Allowlist;
use crate::read::Meaning;
use crate::release::Release;
use crate::text::template::Dialect;

pub static CLIENT: Client = Client {
    id: "opencode",
    title: "OpenCode",
    layouts: &[Layout::json(
        &["opencode.json", "opencode.jsonc"],
        &[&["mcp"], &["mcp", "servers"]],
    )],
    file_name: "opencode.json",
    project_file: Some("opencode.json"),
    user_file: Some(PerOs::all(".config/opencode/opencode.json")),
    other_user_files: &[".config/opencode/opencode.jsonc"],
    own_keys: &[("environment", Meaning::Env)],
    other_folders: &[".opencode"],
    other_project_file: Some("opencode.jsonc"),
    reserves_name: |name| {
        (name == "servers").then_some("OpenCode would take this name for its own key")
    },
    dialect: Dialect::OpenCode,
    launch_keys: &["command[]", "environment", "url", "headers"],
    matches_names: true,
    write,
    respell,
    top_level_keys: tool_switches,
    admits: by_name::admits,
    policy_files: &[&MANAGED],
    enforcement: Enforcement {
        version: Partly,
        arguments: Partly,
        environment: No,
        tools: Partly,
        two_versions: No,
    },
    gaps: &[
        "It matches names only, so the policy defines each current server, and all of them start for every user.",
        "The policy needs OpenCode 2. Layers are merged, so a project can still add variables. Tool limits are a default in the config.",
    ],
    is_tested: true,
    ..USUAL
};

fn write(release: &Release, _: ConfigOptions) -> Result<Json, LeftOut> {
    let entry = Builder::new(release, Dialect::OpenCode)?;
    let launch = release.launch();
    let mut texts = launch
        .words()
        .chain(launch.values().values().map(String::as_str));
    if texts.any(|text| text.contains(is_forbidden_in_xml)) {
        return Err("it has a character that no macOS profile can hold");
    }
    let words = entry.words();
    let entry = match release.launch().url() {
        Some(_) => entry.with("type", "remote").target("url"),
        None => entry.with("type", "local").with("command", words),
    };
    let oauth = oauth(release, Dialect::OpenCode);
    let scope = Some(oauth.scopes.join(" ")).filter(|scope| !scope.is_empty());
    Ok(entry
        .values("environment")?
        .with(
            "oauth",
            json!({ "clientId": oauth.client_id, "clientSecret": oauth.client_secret, "callbackPort": oauth.callback_port, "scope": scope }),
        )
        .finish())
}

const SECOND_FORMAT: &[&str] = &["mcp", "servers"];

/// The second format has other names for the OAuth keys, and drops the first's without a word.
fn respell(home: &[&str], mut entry: Json) -> Json {
    let oauth = entry.get_mut("oauth").and_then(Json::as_object_mut);
    if let Some(oauth) = oauth.filter(|_| home == SECOND_FORMAT) {
        for (first, second) in [
            ("clientId", "client_id"),
            ("clientSecret", "client_secret"),
            ("callbackPort", "callback_port"),
        ] {
            let value = oauth.shift_remove(first);
            oauth.extend(value.map(|value| (second.into(), value)));
        }
    }
    entry
}

/// A tool is named `alias_tool`, and the last matching switch wins.
fn tool_switches(selection: &Selection) -> Map<String, Json> {
    let mut tools = Map::new();
    for release in selection.entries.iter().map(|(grant, _)| &grant.release) {
        let limits = &release.spec.limits;
        let mut switch = |tool: &str, on: bool| {
            tools.insert(
                format!("{}_{}", release.alias, tool.replace(['.', '/'], "_")),
                on.into(),
            )
        };
        if let Some(allowed) = &limits.allowed_tools {
            switch("*", false);
            allowed.iter().for_each(|tool| drop(switch(tool, true)));
        }
        limits
            .denied_tools
            .iter()
            .for_each(|tool| drop(switch(tool, false)));
    }
    (!tools.is_empty())
        .then(|| ("tools".into(), tools.into()))
        .into_iter()
        .collect()
}

static MANAGED: PolicyFile = PolicyFile {
    name: "opencode.json",
    client: "opencode",
    paths: PerOs {
        linux: Some("/etc/opencode/opencode.json"),
        macos: Some("/Library/Application Support/opencode/opencode.json"),
        windows: Some(r"C:\ProgramData\opencode\opencode.json"),
    },
    content,
    owned: &["mcp.servers.*"],
    definitions: Some(Definitions {
        homes: &[&["mcp", "servers"], &["mcp"]],
        has_allowlist: true,
    }),
    finish: |file| require_types(file, "object: mcp mcp.servers; array: policies"),
    mdm: Some(Mdm {
        domain: "ai.opencode.managed",
        registry_key: None,
        values: |file, _, _| file.as_object().cloned().unwrap_or_default(),
    }),
    ..PolicyFile::JSON
};

fn content(allowlist: &Allowlist, _: Os) -> Map<String, Json> {
    let statement = |name: &str, effect: &str| json!({ "action": "mcp.use", "resource": name, "effect": effect });
    if !allowlist.is_enforced() {
        return Map::from_iter([(
            "policies".into(),
            by_name::denied_names(allowlist)
                .iter()
                .map(|name| statement(name, "deny"))
                .collect(),
        )]);
    }
    let servers = by_name::servers(&CLIENT, allowlist).into_iter();
    let servers: Map<_, _> = servers
        .map(|(name, entry)| (name, respell(SECOND_FORMAT, entry)))
        .collect();
    let policies = [statement("*", "deny")]
        .into_iter()
        .chain(servers.keys().map(|name| statement(name, "allow")))
        .collect();
    Map::from_iter([
        ("policies".into(), policies),
        ("mcp".into(), json!({ "servers": servers })),
    ])
}
