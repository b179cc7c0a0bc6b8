//! Kiro and Amazon Q Developer, whose files are scanned but not written.

use super::interface::{Client, Layout, USUAL};
use super::portable;
use crate::read::Meaning::Extra;
use crate::read::Role;

pub static CLIENT: Client = Client {
    id: "kiro",
    title: "Kiro or Amazon Q",
    layouts: &[
        Layout::json(
            &[
                ".kiro/settings/mcp.json",
                ".kiro/agents/*.json",
                "*amazonq/mcp.json",
                "*amazonq/default.json",
                "*amazonq/*agents/*.json",
            ],
            &[&["mcpServers"]],
        ),
        Layout {
            beside: &["POWER.md"],
            ..Layout::json(&["mcp.json"], &[&["mcpServers"]])
        },
    ],
    plugin_folders: &[".kiro/powers/installed/*"],
    other_user_files: &[
        ".kiro/settings/mcp.json",
        ".kiro/agents/*.json",
        ".aws/amazonq/mcp.json",
        ".aws/amazonq/default.json",
        ".aws/amazonq/*agents/*.json",
    ],
    own_keys: &[("autoApprove", Extra(Role::SkipsConfirmation))],
    write: portable::write,
    ..USUAL
};
