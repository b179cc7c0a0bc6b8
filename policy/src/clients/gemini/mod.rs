//! Gemini CLI.

mod project_settings;

use serde_json::{Map, Value as Json, json};

use crate::allowlist::Allowlist;
use crate::clients::PerOs;
use crate::clients::interface::Enforced::{No, Partly, Yes};
use crate::clients::interface::managed::{Definitions, Hazard, PolicyFile, require_types};
use crate::clients::interface::{
    Client, ConfigOptions, Enforcement, Layout, LeftOut, Os, PLACEHOLDER, USUAL,
};
use crate::clients::shared::by_name;
use crate::clients::shared::write::{Builder, oauth, some};
use crate::read::Meaning::{self, Extra};
use crate::read::Role;
use crate::read::document::Syntax;
use crate::release::Release;
use crate::text::template::{Dialect, Spelling};

pub static CLIENT: Client = Client {
    id: "gemini",
    title: "Gemini CLI",
    layouts: &[
        Layout {
            settings: Some(project_settings::check),
            ..Layout::json(&[".gemini/settings.json"], &[&["mcpServers"]])
        },
        Layout {
            syntax: Syntax::Dotenv,
            settings: Some(project_settings::check_variables),
            ..Layout::json(&[".gemini/.env"], &[])
        },
        Layout::json(&["gemini-extension.json"], &[&["mcpServers"]]),
        Layout {
            syntax: Syntax::FrontMatter,
            ..Layout::json(
                &[".gemini/agents/*.md"],
                &[&["mcpServers"], &["mcp_servers"]],
            )
        },
    ],
    file_name: "settings.json",
    project_file: Some(".gemini/settings.json"),
    user_file: Some(PerOs::all(".gemini/settings.json")),
    other_user_files: &[
        ".gemini/extensions/*/gemini-extension.json",
        ".gemini/agents/*.md",
    ],
    own_keys: &[
        ("httpUrl", Meaning::Url),
        ("tcp", Extra(Role::Environment)),
        ("trust", Extra(Role::SkipsConfirmation)),
        ("includeTools", Extra(Role::AllowedTools)),
        ("excludeTools", Extra(Role::DeniedTools)),
        ("authProviderType", Extra(Role::Label)),
    ],
    also_expands: &[Spelling::Bare],
    launch_keys: &["command", "args", "env", "url", "httpUrl", "headers"],
    matches_names: true,
    loads_dotenv: true,
    write,
    admits: by_name::admits,
    policy_files: &[&SYSTEM_SETTINGS, &TOOL_POLICY],
    enforcement: Enforcement {
        version: Partly,
        arguments: Partly,
        environment: Partly,
        tools: Yes,
        two_versions: No,
    },
    gaps: &[
        "It matches names only, so the policy defines each current server, and all of them start for every user.",
        "It guards against accidents: a command-line flag, a variable or a user's own `mcp.allowed` gets round it.",
        "Install the tool policy too. Without it, Gemini approves the tool calls of listed servers without asking.",
    ],
    is_tested: true,
    ..USUAL
};

fn write(release: &Release, _: ConfigOptions) -> Result<Json, LeftOut> {
    let (limits, oauth) = (&release.spec.limits, oauth(release, Dialect::Portable));
    let sign_in = json!({
        "enabled": (!oauth.is_empty()).then_some(true),
        "clientId": oauth.client_id,
        "clientSecret": oauth.client_secret,
        "scopes": some(&oauth.scopes),
    });
    Ok(Builder::new(release, Dialect::Portable)?
        .typed(None)
        .target("url")
        .values("env")?
        .with("oauth", sign_in)
        .with("includeTools", limits.allowed_tools.clone())
        .with("excludeTools", some(&limits.denied_tools))
        .with("timeout", limits.timeout_ms)
        .finish())
}

const OPEN_FOLDER: Hazard = Hazard::OpenFolder {
    effect: "Gemini CLI skips what is in it",
};

static SYSTEM_SETTINGS: PolicyFile = PolicyFile {
    name: "settings.json",
    client: "gemini",
    paths: PerOs {
        linux: Some("/etc/gemini-cli/settings.json"),
        macos: Some("/Library/Application Support/GeminiCli/settings.json"),
        windows: Some(r"C:\ProgramData\gemini-cli\settings.json"),
    },
    content,
    owned: &["mcp.allowed", "mcpServers.*"],
    definitions: Some(Definitions {
        homes: &[&["mcpServers"]],
        has_allowlist: true,
    }),
    allows_comments: true,
    hazards: &[
        OPEN_FOLDER,
        Hazard::Variable {
            name: "GEMINI_CLI_SYSTEM_SETTINGS_PATH",
            effect: "makes Gemini CLI read another file",
        },
    ],
    finish: |file| {
        if !file["mcp"]["serverCommand"].is_null() {
            return Err("`mcp.serverCommand` would start a server that was never approved".into());
        }
        require_types(file, "object: mcp mcpServers; array: mcp.excluded")
    },
    ..PolicyFile::JSON
};

fn content(allowlist: &Allowlist, _: Os) -> Map<String, Json> {
    let (mut mcp, mut servers) = (Map::new(), Map::new());
    let mut excluded = by_name::denied_names(allowlist);
    if allowlist.is_enforced() {
        servers = by_name::servers(&CLIENT, allowlist);
        if servers.is_empty() {
            // An empty list allows everything. The name is defined and excluded, so that nobody can
            // take it.
            servers.insert(PLACEHOLDER.into(), json!({ "command": "false" }));
            excluded.insert(PLACEHOLDER);
        }
        mcp.insert("allowed".into(), servers.keys().cloned().collect());
    }
    mcp.extend((!excluded.is_empty()).then(|| ("excluded".into(), json!(excluded))));
    [("mcp", mcp), ("mcpServers", servers)]
        .into_iter()
        .filter(|(_, part)| !part.is_empty())
        .map(|(key, part)| (key.into(), part.into()))
        .collect()
}

static TOOL_POLICY: PolicyFile = PolicyFile {
    name: "mcpolicy.toml",
    client: "gemini",
    takes_extra_keys: false,
    paths: PerOs {
        linux: Some("/etc/gemini-cli/policies/mcpolicy.toml"),
        macos: Some("/Library/Application Support/GeminiCli/policies/mcpolicy.toml"),
        windows: Some(r"C:\ProgramData\gemini-cli\policies\mcpolicy.toml"),
    },
    syntax: Syntax::Toml,
    content: |allowlist, _| {
        // Listing a server approves its tool calls. The lowest priority undoes that and yields to
        // an admin's own rules.
        let rule =
            json!([{ "mcpName": "*", "toolName": "*", "decision": "ask_user", "priority": 0 }]);
        allowlist
            .is_enforced()
            .then(|| ("rule".into(), rule))
            .into_iter()
            .collect()
    },
    owned: &["rule"],
    hazards: &[OPEN_FOLDER],
    is_optional: true,
    ..PolicyFile::JSON
};
