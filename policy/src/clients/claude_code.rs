//! Claude Code.

use std::collections::BTreeSet;

use serde_json::{Map, Value as Json, json};

use super::Enforced::{No, Partly, Yes};
use super::argv_lists::{self, ALLOWED, DENIED};
use super::files::config::Layout;
use super::managed::{PolicyFile, require_types};
use super::mdm::Mdm;
use super::{Client, Enforcement, Os, USUAL, portable};
use crate::allowlist::Allowlist;
use crate::judge::overrides;
use crate::read::document::Syntax;

/// Servers of these names never load.
pub const RESERVED_NAMES: [&str; 3] = ["workspace", "claude-in-chrome", "computer-use"];

const LOCK: &str = "allowManagedMcpServersOnly";

pub static CLIENT: Client = Client {
    id: "claude-code",
    title: "Claude Code",
    layouts: &[
        Layout { paths: &["managed-mcp.json"], ..portable::MCP_JSON },
        Layout::json(&[".claude.json"], &[&["mcpServers"], &["projects", "*", "mcpServers"]]),
        Layout::json(&[".claude-plugin/plugin.json", ".github/plugin/plugin.json"], &[&["mcpServers"]]),
        Layout { syntax: Syntax::FrontMatter, ..Layout::json(&[".claude/agents/**/*.md"], &[&["mcpServers"]]) },
        Layout {
            settings: Some(overrides::claude_code),
            ..Layout::json(&[".claude/settings.json", ".claude/settings.local.json"], &[])
        },
    ],
    file_name: ".mcp.json",
    project_file: Some(".mcp.json"),
    user_file: Some([".claude.json"; 3]),
    other_user_files: &[".claude/agents/*.md", ".mcp.json"],
    is_read_by_claude_code: true,
    policy_files: &[&MANAGED_SETTINGS],
    enforcement: Enforcement::new([Yes, Yes, No, Partly, Yes]),
    gaps: &[
        "It does not compare variables, headers or `headersHelper`.",
        "Denied tools hold only while the server keeps its alias, and a list of allowed tools does not reach it.",
        "A policy from the admin console or MDM takes the place of this file without a warning.",
    ],
    is_tested: true,
    ..USUAL
};

pub static MANAGED_SETTINGS: PolicyFile = PolicyFile {
    name: "managed-settings.json",
    client: "claude-code",
    paths: [
        Some("/etc/claude-code/managed-settings.json"),
        Some("/Library/Application Support/ClaudeCode/managed-settings.json"),
        Some(r"C:\Program Files\ClaudeCode\managed-settings.json"),
    ],
    content,
    owned: &[ALLOWED, DENIED, LOCK],
    denials: &[DENIED],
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
        .flat_map(|grant| {
            grant
                .release
                .spec
                .limits
                .denied_tools
                .iter()
                .map(|tool| format!("mcp__{}__{}", grant.release.alias, tool.replace(['.', '/'], "_")))
        })
        .collect();
    file.extend((!rules.is_empty()).then(|| ("permissions".into(), json!({ "deny": rules }))));
    file
}
