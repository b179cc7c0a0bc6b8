//! Plugins that have files of their own kinds. They are scanned, not written.

use super::interface::{Client, Layout, USUAL};
use super::{codex, portable};
use crate::text::template::Spelling;

const fn servers_beside(
    name: &'static [&'static str],
    manifests: &'static [&'static str],
) -> Layout {
    Layout {
        flat: true,
        beside: manifests,
        ..Layout::json(name, &[&["mcpServers"]])
    }
}

/// Cursor's plugins, and Agent Plugins, which several clients load.
pub static AGENT: Client = Client {
    id: "plugin",
    title: "A plugin's client",
    layouts: &[
        servers_beside(
            &["mcp.json"],
            &[
                ".cursor-plugin/plugin.json",
                ".plugin/plugin.json",
                "plugin.json",
                // A marketplace's entry may stand in for a manifest.
                "../.cursor-plugin/marketplace.json",
                "../../.cursor-plugin/marketplace.json",
            ],
        ),
        Layout::manifest(
            &[".cursor-plugin/plugin.json", ".plugin/plugin.json"],
            &AGENT,
        ),
        Layout::marketplace(&[".cursor-plugin/marketplace.json"], &AGENT),
        Layout {
            needs_word: Some("mcpServers"),
            ..Layout::manifest(&["plugin.json"], &AGENT)
        },
    ],
    also_expands: &[Spelling::Env],
    write: |release, options| {
        let mut entry = portable::write(release, options)?;
        // The schema of Agent Plugins has no type `http`.
        if entry["type"] == "http" {
            entry["type"] = "streamable-http".into();
        }
        Ok(entry)
    },
    ..USUAL
};

/// Such a file often serves Claude Code too, so it may have either client's keys.
pub static CODEX: Client = Client {
    id: "codex-plugin",
    title: "Codex",
    layouts: &[
        Layout {
            homes: &[&["mcpServers"], &["mcp_servers"]],
            ..servers_beside(&[".mcp.json"], &[".codex-plugin/plugin.json"])
        },
        Layout::manifest(&[".codex-plugin/plugin.json"], &CODEX),
    ],
    launch_keys: &[
        "command",
        "args",
        "env",
        "env_vars",
        "url",
        "headers",
        "http_headers",
        "env_http_headers",
        "bearer_token_env_var",
    ],
    write: |release, options| (codex::CLIENT.write)(release, options),
    ..USUAL
};
