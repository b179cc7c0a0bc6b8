//! VS Code's own MCP client, and dev containers, which hold the same entries.

mod project_settings;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value as Json, json};

use crate::allowlist::Allowlist;
use crate::clients::interface::Enforced::{No, Yes};
use crate::clients::interface::managed::{PolicyFile, require_types};
use crate::clients::interface::mdm::Mdm;
use crate::clients::interface::{
    Client, ConfigOptions, Enforcement, Layout, LeftOut, Os, Selection, USUAL,
};
use crate::clients::shared::argv_lists;
use crate::clients::shared::write::{Builder, NO_HELPER, oauth};
use crate::clients::{PerOs, copilot};
use crate::read::Meaning::{self, Extra};
use crate::read::Role;
use crate::release::Release;
use crate::text::template::{self, Dialect, Spelling};
use crate::text::{command_line, escape_json};

const fn layout(
    paths: &'static [&'static str],
    homes: &'static [&'static [&'static str]],
) -> Layout {
    Layout {
        settings: Some(project_settings::check),
        ..Layout::json(paths, homes)
    }
}

const EDITOR: Client = Client {
    dialect: Dialect::Editor,
    also_expands: &[Spelling::Input],
    launch_keys: &["command", "args", "env", "url", "headers", "config"],
    admits: |allowlist, _, spelling| {
        let mut references = spelling.words().flat_map(template::references);
        match allowlist.is_enforced() && references.any(|it| it.spelling == Spelling::Bare) {
            true => Err(
                "it fills in a shell's `$NAME` in its policy but not in its own config, so the two never match",
            ),
            false => Ok(()),
        }
    },
    sandbox_caveat: Some(
        "sandboxes work on macOS and Linux only, and VS Code approves a sandboxed server's tool calls without asking",
    ),
    ..USUAL
};

pub static CLIENT: Client = Client {
    id: "vscode",
    title: "VS Code",
    layouts: &[
        layout(
            &[
                ".vscode/mcp.json",
                "user/mcp.json",
                "user/profiles/*/mcp.json",
            ],
            &[&["servers"]],
        ),
        layout(
            &[".vscode/settings.json", "code/user/settings.json"],
            &[&["mcp", "servers"]],
        ),
        layout(
            &["*.code-workspace"],
            &[&["settings", "mcp", "servers"], &["mcp", "servers"]],
        ),
    ],
    project_file: Some(".vscode/mcp.json"),
    user_file: Some(PerOs {
        linux: ".config/Code/User/mcp.json",
        macos: "Library/Application Support/Code/User/mcp.json",
        windows: "AppData/Roaming/Code/User/mcp.json",
    }),
    other_user_files: &[
        ".config/Code*/User/mcp.json",
        ".config/Code/User/profiles/*/mcp.json",
        ".config/Code/User/settings.json",
        "Library/Application Support/Code*/User/mcp.json",
        "Library/Application Support/Code/User/profiles/*/mcp.json",
        "Library/Application Support/Code/User/settings.json",
        "AppData/Roaming/Code*/User/mcp.json",
        "AppData/Roaming/Code/User/profiles/*/mcp.json",
        "AppData/Roaming/Code/User/settings.json",
        ".vscode-server/data/User/mcp.json",
    ],
    own_keys: &[
        ("config", Meaning::NestedEntry),
        ("envFile", Extra(Role::Environment)),
        ("dev", Extra(Role::Command)),
        ("sandboxEnabled", Extra(Role::SandboxSwitch)),
        ("gallery", Extra(Role::Label)),
        ("version", Extra(Role::Label)),
    ],
    write,
    top_level_keys: inputs,
    policy_files: &[&copilot::MANAGED_SETTINGS, &POLICY_JSON],
    enforcement: Enforcement {
        version: Yes,
        arguments: Yes,
        environment: No,
        tools: No,
        two_versions: Yes,
    },
    gaps: &[
        "It does not compare variables, headers, `envFile` or the sandbox, and takes no tool limits.",
        "`policy.json` only partly holds in agent sessions, so it is no substitute for Copilot's file.",
        "Under an allowlist, version 1.151 blocks every sandboxed server: it compares the sandbox's own command line.",
        "A sandbox works on macOS and Linux only, and VS Code approves a sandboxed server's tool calls without asking.",
    ],
    is_tested: true,
    ..EDITOR
};

pub static DEVCONTAINER: Client = Client {
    id: "devcontainer",
    title: "A dev container",
    layouts: &[layout(
        &[
            "devcontainer.json",
            ".devcontainer.json",
            "devcontainer-feature.json",
        ],
        &[
            &["customizations", "vscode", "mcp", "servers"],
            &["customizations", "vscode", "settings", "mcp", "servers"],
        ],
    )],
    other_folders: &[".devcontainer"],
    file_name: "devcontainer.json",
    project_file: Some(".devcontainer/devcontainer.json"),
    write: |release, _| write(release, ConfigOptions::default()),
    gaps: &["VS Code's policy governs these servers."],
    ..EDITOR
};

fn write(release: &Release, options: ConfigOptions) -> Result<Json, LeftOut> {
    if release.spec.header_helper.is_some() {
        return Err(NO_HELPER);
    }
    let sandbox = release.spec.limits.sandbox.as_ref();
    let mut entry = Builder::any(release, Dialect::Editor)
        .typed(Some("stdio"))
        .target("url")
        .values("env")?
        .with(
            "oauth",
            json!({ "clientId": oauth(release, Dialect::Editor).client_id }),
        )
        .with("sandboxEnabled", sandbox.map(|_| true))
        .with("sandbox", sandbox.map(|rules| json!(rules)))
        .finish();
    // Only values prompt: VS Code matches arguments against the policy before it asks for anything.
    for group in ["env", "headers"].into_iter().filter(|_| options.inputs) {
        for value in entry
            .get_mut(group)
            .and_then(Json::as_object_mut)
            .into_iter()
            .flat_map(Map::values_mut)
        {
            let prompt = |reference: &template::Reference| {
                release
                    .spec
                    .secrets
                    .contains(reference.name)
                    .then(|| format!("${{input:{}}}", reference.name))
            };
            *value = template::replace(value.as_str().unwrap_or_default(), prompt).into();
        }
    }
    Ok(entry)
}

fn inputs_of<'e>(entries: impl Iterator<Item = &'e Json>) -> Map<String, Json> {
    let values = entries
        .flat_map(|entry| [&entry["env"], &entry["headers"]])
        .filter_map(Json::as_object)
        .flat_map(Map::values);
    let references = values
        .filter_map(Json::as_str)
        .flat_map(template::references);
    let ids: std::collections::BTreeSet<_> = references
        .filter(|r| r.spelling == Spelling::Input)
        .map(|r| r.name)
        .collect();
    let inputs: Vec<_> = ids
        .into_iter()
        .map(|id| json!({ "id": id, "type": "promptString", "description": id, "password": true }))
        .collect();
    (!inputs.is_empty())
        .then(|| ("inputs".into(), inputs.into()))
        .into_iter()
        .collect()
}

fn inputs(selection: &Selection) -> Map<String, Json> {
    inputs_of(selection.entries.iter().map(|(_, entry)| entry))
}

/// Two ways to add a release to a user's VS Code profile.
#[derive(Debug, serde::Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Install {
    /// A `vscode:` link.
    pub link: String,
    /// For a POSIX shell or PowerShell 7.
    pub command: String,
}

pub fn install(release: &Release, options: ConfigOptions) -> Result<Install, LeftOut> {
    let entry = write(release, options)?;
    let mut server = Map::from_iter([("name".into(), release.alias.as_str().into())]);
    server.extend(entry.as_object().cloned().unwrap_or_default());
    server.extend(inputs_of([&entry].into_iter()));
    // Some versions decode the link twice, no two shells quote an apostrophe alike, and PowerShell
    // takes `’` for one.
    let is_unsafe = |c: char| matches!(c, '%' | '\'') || !c.is_ascii();
    let text = escape_json(&Json::from(server).to_string(), is_unsafe);
    Ok(Install {
        link: format!(
            "vscode:mcp/install?{}",
            utf8_percent_encode(&text, NON_ALPHANUMERIC)
        ),
        command: command_line(&["code", "--add-mcp", &text]),
    })
}

static POLICY_JSON: PolicyFile = PolicyFile {
    name: "policy.json",
    client: "vscode",
    paths: PerOs {
        linux: Some("/etc/vscode/policy.json"),
        macos: None,
        windows: None,
    },
    content,
    owned: &[
        "ChatAllowedMcpServers",
        "ChatDeniedMcpServers",
        "ChatAllowManagedMcpServersOnly",
    ],
    finish: |file| {
        // An access level that an admin has set stays.
        file.as_object_mut()
            .map(|members| members.entry("ChatMCP").or_insert("all".into()));
        require_types(file, "string: ChatMCP McpGalleryServiceUrl")
    },
    mdm: Some(Mdm {
        domain: "com.microsoft.VSCode",
        registry_key: Some(r"SOFTWARE\Policies\Microsoft\VSCode"),
        values: |file, _, _| {
            let mut values = file.as_object().cloned().unwrap_or_default();
            // With no allowlist of ours, this would lift the company's own access level.
            if file["ChatMCP"] == "all" && !values.contains_key("ChatAllowedMcpServers") {
                values.shift_remove("ChatMCP");
            }
            values
        },
    }),
    ..PolicyFile::JSON
};

fn content(allowlist: &Allowlist, os: Os) -> Map<String, Json> {
    let lists = argv_lists::lists(allowlist, os, true);
    let as_text = |key: &str| lists.get(key).map(|list| Json::from(list.to_string()));
    let values = [
        (
            "ChatMCP",
            allowlist
                .settings
                .locks
                .vscode_mcp_off
                .then(|| "none".into()),
        ),
        (
            "McpGalleryServiceUrl",
            allowlist.gallery_url.as_deref().map(Json::from),
        ),
        ("ChatAllowedMcpServers", as_text(argv_lists::ALLOWED)),
        ("ChatDeniedMcpServers", as_text(argv_lists::DENIED)),
        (
            "ChatAllowManagedMcpServersOnly",
            allowlist.is_enforced().then_some(true.into()),
        ),
    ];
    values
        .into_iter()
        .filter_map(|(key, value)| Some((key.into(), value?)))
        .collect()
}
