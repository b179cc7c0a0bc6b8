//! Gemini CLI.

use serde_json::{Map, Value as Json, json};

use super::Enforced::{No, Partly, Yes};
use super::files::config::Layout;
use super::managed::{PolicyFile, require_types};
use super::write::{Builder, oauth, some};
use super::{Client, ConfigOptions, Enforcement, LeftOut, Os, PLACEHOLDER, USUAL, defined};
use crate::allowlist::{Allowlist, Grant};
use crate::judge::overrides;
use crate::read::document::Syntax;
use crate::release::Release;
use crate::text::template::{Dialect, Spelling};

pub static CLIENT: Client = Client {
    id: "gemini",
    title: "Gemini CLI",
    layouts: &[
        Layout { settings: Some(overrides::gemini), ..Layout::json(&[".gemini/settings.json"], &[&["mcpServers"]]) },
        Layout {
            syntax: Syntax::Dotenv,
            settings: Some(overrides::gemini_variables),
            ..Layout::json(&[".gemini/.env"], &[])
        },
        Layout::json(&["gemini-extension.json"], &[&["mcpServers"]]),
        Layout {
            syntax: Syntax::FrontMatter,
            ..Layout::json(&[".gemini/agents/*.md"], &[&["mcpServers"], &["mcp_servers"]])
        },
    ],
    file_name: "settings.json",
    project_file: Some(".gemini/settings.json"),
    user_file: Some([".gemini/settings.json"; 3]),
    other_user_files: &[".gemini/extensions/*/gemini-extension.json", ".gemini/agents/*.md"],
    also_expands: &[Spelling::Bare],
    keys: &["command", "args", "env", "url", "httpUrl", "headers"],
    matches_names: true,
    loads_dotenv: true,
    write,
    admits: defined::admits,
    policy_files: &[&SYSTEM_SETTINGS, &TOOL_POLICY],
    enforcement: Enforcement::new([Partly, Partly, Partly, Yes, No]),
    gaps: &[
        "It matches names only, so the policy defines each current server, and all of them start for every user.",
        "It guards against accidents: a command-line flag, a variable or a user's own `mcp.allowed` gets round it.",
        "Install the tool policy too. Without it, Gemini approves the tool calls of listed servers without asking.",
    ],
    is_tested: true,
    ..USUAL
};

/// Whether the system settings define this grant.
pub(crate) fn defines(allowlist: &Allowlist, grant: &Grant) -> bool {
    CLIENT.entry(allowlist, grant, ConfigOptions::default()).is_ok()
}

fn write(release: &Release, _: ConfigOptions) -> Result<Json, LeftOut> {
    let (limits, oauth) = (&release.spec.limits, oauth(release));
    Ok(Builder::new(release, Dialect::Portable)?
        .typed(None)
        .target("url")
        .values("env")?
        .with("oauth", json!({ "enabled": (!oauth.is_empty()).then_some(true), "clientId": oauth.client_id, "scopes": some(&oauth.scopes) }))
        .with("includeTools", limits.allowed_tools.clone())
        .with("excludeTools", some(&limits.denied_tools))
        .with("timeout", limits.timeout_ms)
        .finish())
}

static SYSTEM_SETTINGS: PolicyFile = PolicyFile {
    name: "settings.json",
    client: "gemini",
    paths: [
        Some("/etc/gemini-cli/settings.json"),
        Some("/Library/Application Support/GeminiCli/settings.json"),
        Some(r"C:\ProgramData\gemini-cli\settings.json"),
    ],
    content,
    owned: &["mcp.allowed", "mcpServers.*"],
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
    let mut excluded = defined::denied_names(allowlist);
    if allowlist.is_enforced() {
        servers = defined::servers(&CLIENT, allowlist);
        if servers.is_empty() {
            // An empty list allows everything. The name is defined and excluded, so that nobody can take it.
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
    paths: [
        Some("/etc/gemini-cli/policies/mcpolicy.toml"),
        Some("/Library/Application Support/GeminiCli/policies/mcpolicy.toml"),
        Some(r"C:\ProgramData\gemini-cli\policies\mcpolicy.toml"),
    ],
    syntax: Syntax::Toml,
    content: |allowlist, _| {
        // Listing a server approves its tool calls. The lowest priority undoes that and yields to an admin's own rules.
        let rule = json!([{ "mcpName": "*", "toolName": "*", "decision": "ask_user", "priority": 0 }]);
        allowlist.is_enforced().then(|| ("rule".into(), rule)).into_iter().collect()
    },
    owned: &["rule"],
    is_optional: true,
    ..PolicyFile::JSON
};
