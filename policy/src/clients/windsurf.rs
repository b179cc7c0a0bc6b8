//! Windsurf, whose allowlist is typed into a dashboard.

use serde_json::{Value as Json, json};

use super::PerOs;
use super::interface::Enforced::{No, Partly, Yes};
use super::interface::{
    Client, ConfigOptions, Enforcement, Layout, LeftOut, Os, PLACEHOLDER, USUAL,
};
use super::shared::one_identity::{self, Pattern};
use super::shared::write::{Builder, some};
use crate::allowlist::Allowlist;
use crate::read::Meaning::{self, Extra};
use crate::read::Role;
use crate::release::Release;
use crate::release::choices::Blank;
use crate::text::template::Dialect;

pub static CLIENT: Client = Client {
    id: "windsurf",
    title: "Windsurf",
    layouts: &[Layout::json(
        &[
            "mcp_config.json",
            "mcp_config.local.json",
            ".windsurf/mcp.json",
            ".devin/mcp.json",
            ".devin/config.json",
            ".devin/config.local.json",
            ".config/devin/config.json",
        ],
        &[&["mcpServers"]],
    )],
    file_name: "mcp_config.json",
    user_file: Some(PerOs::all(".codeium/windsurf/mcp_config.json")),
    other_user_files: &[
        ".codeium/mcp_config.json",
        ".config/devin/mcp_config.json",
        ".config/devin/config.json",
        "AppData/Roaming/devin/mcp_config.json",
    ],
    own_keys: &[
        ("serverUrl", Meaning::Url),
        ("disabledTools", Extra(Role::DeniedTools)),
    ],

    dialect: Dialect::Editor,
    launch_keys: &["command", "args", "env", "url", "serverUrl", "headers"],
    matches_names: true,
    write,
    admits: |allowlist, grant, spelling| one_identity::admits(allowlist, grant, spelling, can_run),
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
        && !release.has_parameter_in_code()
        && release.spec.header_helper.is_none()
}

fn write(release: &Release, _: ConfigOptions) -> Result<Json, LeftOut> {
    let entry = Builder::new(release, Dialect::Editor)?
        .target("serverUrl")
        .values("env")?;
    Ok(entry
        .with("disabledTools", some(&release.tools_to_deny()))
        .finish())
}

/// It may compare a word before or after it fills in a reference.
fn blank(blank: Blank, name: &str) -> String {
    match blank.is_wildcard() {
        true => format!(r"(?:{}|\$\{{env:{name}\}})", blank.regex()),
        false => ".*".into(),
    }
}

fn dashboard(allowlist: &Allowlist, _: Os) -> String {
    if !allowlist.is_enforced() {
        return "The team is in monitor mode, and Windsurf has no deny list: leave its allowlist empty.\n".into();
    }
    let mut entries: Vec<_> = allowlist
        .servers()
        .filter_map(|grants| {
            let pattern = Pattern::of(allowlist, grants, can_run)?;
            let mut words = pattern
                .words
                .iter()
                .map(|values| pattern.regex(values, blank));
            let config = match pattern.is_url {
                true => json!({ "serverUrl": words.next() }),
                false => json!({ "command": words.next(), "args": words.collect::<Json>() }),
            };
            Some((grants[0].release.alias.as_str(), config))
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
