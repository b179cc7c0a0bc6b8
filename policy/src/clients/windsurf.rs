//! Windsurf, whose allowlist is typed into a dashboard.

use serde_json::{Value as Json, json};

use super::PerOs;
use super::interface::Enforced::{No, Partly, Yes};
use super::interface::{
    Client, ConfigOptions, Enforcement, Layout, LeftOut, Os, PLACEHOLDER, USUAL,
};
use super::shared::one_identity;
use super::shared::write::{Builder, some};
use crate::allowlist::Allowlist;
use crate::read::Meaning::{self, Extra};
use crate::read::Role;
use crate::release::Release;
use crate::text::template::{self, Dialect};

pub static CLIENT: Client = Client {
    id: "windsurf",
    title: "Windsurf",
    layouts: &[Layout::json(
        &[
            "mcp_config.json",
            "mcp_config.local.json",
            ".windsurf/mcp.json",
        ],
        &[&["mcpServers"]],
    )],
    file_name: "mcp_config.json",
    user_file: Some(PerOs::all(".codeium/windsurf/mcp_config.json")),
    other_user_files: &[".codeium/mcp_config.json", ".config/devin/mcp_config.json"],
    own_keys: &[
        ("serverUrl", Meaning::Url),
        ("disabledTools", Extra(Role::DeniedTools)),
    ],
    other_folders: &[".devin"],
    dialect: Dialect::Editor,
    launch_keys: &["command", "args", "env", "url", "serverUrl", "headers"],
    matches_names: true,
    write,
    admits: |allowlist, grant| match allowlist.is_enforced() {
        true => one_identity::admits(allowlist.server(&grant.release.alias), grant, can_run),
        false => Ok(()),
    },
    dashboard: Some(dashboard),
    enforcement: Enforcement {
        version: Yes,
        arguments: Yes,
        environment: No,
        tools: No,
        two_versions: Partly,
    },
    gaps: &[
        "No file carries its policy: paste the text into the dashboard after every change.",
        "It does not compare variables or headers. Denied tools are a default in the config.",
        "It holds one launch for a name: two releases are allowed together only if one argument differs.",
    ],
    ..USUAL
};

fn can_run(release: &Release) -> bool {
    !release.launch().is_socket()
}

fn write(release: &Release, _: ConfigOptions) -> Result<Json, LeftOut> {
    let entry = Builder::new(release, Dialect::Editor)?
        .target("serverUrl")
        .values("env")?;
    Ok(entry
        .with("disabledTools", some(&release.spec.limits.denied_tools))
        .finish())
}

/// A word as a regular expression, in which a parameter matches anything.
fn pattern(word: &str) -> String {
    template::shape(word)
        .split("${}")
        .map(one_identity::escape)
        .collect::<Vec<_>>()
        .join(".*")
}

fn dashboard(allowlist: &Allowlist, _: Os) -> String {
    if !allowlist.is_enforced() {
        return "The team is in monitor mode, and Windsurf has no deny list: leave its allowlist empty.\n".into();
    }
    let mut entries: Vec<_> = allowlist
        .servers()
        .filter_map(|grants| {
            let release = &grants.iter().find(|grant| can_run(&grant.release))?.release;
            let words = one_identity::alternatives(grants, can_run);
            let mut patterns = words
                .iter()
                .map(|values| one_identity::either(values.iter().map(|value| pattern(value))));
            let config = match release.launch().url() {
                Some(_) => json!({ "serverUrl": patterns.next() }),
                None => json!({ "command": patterns.next(), "args": patterns.collect::<Json>() }),
            };
            Some((release.alias.as_str(), config))
        })
        .collect();
    // An empty list allows everything.
    if entries.is_empty() {
        entries.push((PLACEHOLDER, json!({ "command": PLACEHOLDER, "args": [] })));
    }
    let heading = String::from(
        "Make the MCP allowlist in Windsurf's dashboard hold exactly these entries. Never leave a config empty.\n",
    );
    entries.iter().fold(heading, |text, (id, config)| {
        format!("{text}\nServer ID: {id}\nServer config: {config}\n")
    })
}
