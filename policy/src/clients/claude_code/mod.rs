//! Claude Code.

mod project_settings;

use std::collections::BTreeSet;

use serde_json::{Map, Value as Json, json};

use crate::allowlist::Allowlist;
use crate::clients::interface::Enforced::{No, Partly, Yes};
use crate::clients::interface::managed::{Hazard, PolicyFile, require_types};
use crate::clients::interface::mdm::Mdm;
use crate::clients::interface::{Client, Enforcement, Layout, Os};
use crate::clients::shared::argv_lists::{self, ALLOWED, DENIED};
use crate::clients::{PerOs, portable};
use crate::read::Meaning::Extra;
use crate::read::Role;
use crate::read::document::{self, Node, Syntax};
use crate::release::Release;

const LOCK: &str = "allowManagedMcpServersOnly";

pub static CLIENT: Client = Client {
    id: "claude-code",
    title: "Claude Code",
    layouts: &[
        Layout {
            paths: &["managed-mcp.json"],
            ..portable::MCP_JSON
        },
        Layout::json(
            &[".claude.json"],
            &[&["mcpServers"], &["projects", "*", "mcpServers"]],
        ),
        Layout::manifest(
            &[".claude-plugin/plugin.json", ".github/plugin/plugin.json"],
            &portable::CLIENT,
        ),
        Layout::marketplace(
            &[
                ".claude-plugin/marketplace.json",
                ".github/plugin/marketplace.json",
            ],
            &portable::CLIENT,
        ),
        Layout {
            syntax: Syntax::FrontMatter,
            ..Layout::json(&[".claude/agents/**/*.md"], &[&["mcpServers"]])
        },
        Layout {
            settings: Some(project_settings::check),
            ..Layout::json(
                &[".claude/settings.json", ".claude/settings.local.json"],
                &[],
            )
        },
    ],
    file_name: ".mcp.json",
    project_file: Some(".mcp.json"),
    user_file: Some(PerOs::all(".claude.json")),
    other_user_files: &[".claude/agents/**/*.md", ".mcp.json"],
    plugin_folders: &[".claude/plugins/cache/*/*/*"],
    own_keys: &[("alwaysLoad", Extra(Role::Label))],
    moved_by: &[
        (".claude/", "CLAUDE_CONFIG_DIR"),
        (".claude.json", "CLAUDE_CONFIG_DIR"),
    ],
    policy_files: &[&MANAGED_SETTINGS],
    enforcement: Enforcement {
        version: Yes,
        arguments: Yes,
        environment: No,
        tools: Partly,
        two_versions: Yes,
    },
    gaps: &[
        "It does not compare variables, headers or `headersHelper`.",
        "Denied tools hold only while the server keeps its alias, and a list of allowed tools denies only the others that an examination has seen.",
        "A policy from the admin console or MDM takes the place of this file without a warning.",
    ],
    is_tested: true,
    ..portable::READ_BY_CLAUDE_CODE
};

pub static MANAGED_SETTINGS: PolicyFile = PolicyFile {
    name: "managed-settings.json",
    client: "claude-code",
    paths: PerOs {
        linux: Some("/etc/claude-code/managed-settings.json"),
        macos: Some("/Library/Application Support/ClaudeCode/managed-settings.json"),
        windows: Some(r"C:\Program Files\ClaudeCode\managed-settings.json"),
    },
    content,
    owned: &[ALLOWED, DENIED, LOCK],
    denials: &[DENIED],
    hazards: &[
        Hazard::Files {
            pattern: "managed-settings.d/*.json",
            problem: drop_in_problem,
        },
        Hazard::Files {
            pattern: "managed-mcp.json",
            problem: |_| Some("while it exists, its servers skip the allowlist and no others load"),
        },
    ],
    finish: |file| {
        argv_lists::check(file)?;
        if file.get("managedMcpServers").is_some() {
            return Err("`managedMcpServers` would start servers that were never approved".into());
        }
        require_types(
            file,
            "object: permissions env hooks sandbox; array: permissions.deny permissions.allow permissions.ask",
        )
    },
    mdm: Some(Mdm {
        domain: "com.anthropic.claudecode",
        registry_key: Some(r"SOFTWARE\Policies\ClaudeCode"),
        values: |file, _, os| match os {
            // One value holds the whole policy, and the company may have its own there.
            Os::Windows if *file == json!({}) => Map::new(),
            Os::Windows => Map::from_iter([("Settings".into(), file.to_string().into())]),
            _ => file.as_object().cloned().unwrap_or_default(),
        },
    }),
    ..PolicyFile::JSON
};

fn content(allowlist: &Allowlist, os: Os) -> Map<String, Json> {
    let mut file = argv_lists::lists(allowlist, os, false);
    // Without the lock, a repository's own settings widen the list.
    file.extend(allowlist.is_enforced().then(|| (LOCK.into(), true.into())));
    let rules: BTreeSet<_> = allowlist
        .grants
        .iter()
        .flat_map(|grant| denied_tools(&grant.release))
        .collect();
    file.extend((!rules.is_empty()).then(|| ("permissions".into(), json!({ "deny": rules }))));
    file
}

/// A release's denied tools, as permission rules name them.
fn denied_tools(release: &Release) -> impl Iterator<Item = String> {
    let spelt = |tool: &String| tool.replace(['.', '/'], "_");
    let limits = &release.spec.limits;
    // Two names can have one spelling, and an allowed tool must not be denied for another's sake.
    let is_allowed = move |tool: &String| {
        limits
            .allowed_tools
            .iter()
            .flatten()
            .any(|it| limits.allow(it) && spelt(it) == spelt(tool))
    };
    let tools = release
        .tools_to_deny()
        .into_iter()
        .filter(move |it| limits.denied_tools.contains(it) || !is_allowed(it));
    tools.map(move |tool| format!("mcp__{}__{}", release.alias, spelt(&tool)))
}

/// Claude Code merges each drop-in over the policy.
fn drop_in_problem(text: Option<&str>) -> Option<&'static str> {
    if text.is_some_and(|text| text.trim().is_empty()) {
        return None;
    }
    let root = text.and_then(|text| document::parse_strict_json(text).ok());
    let Some(root) = root.filter(Node::is_object) else {
        return Some("this drop-in is not a JSON object, so Claude Code refuses to start");
    };
    if root.get(ALLOWED).is_some_and(Node::is_set) {
        Some("this drop-in widens the allowlist")
    } else if root.get(LOCK).is_some_and(|lock| !lock.is_set()) {
        Some("this drop-in lifts the lock, so a repository can widen the allowlist")
    } else if root.get("managedMcpServers").is_some_and(Node::is_set) {
        Some("this drop-in adds servers that were never approved")
    } else {
        None
    }
}
