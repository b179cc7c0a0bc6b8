//! Junie and Trae, which keep `mcpServers` in a folder of their own. They are scanned, not written.

use super::interface::{Client, Layout, USUAL};
use super::portable;
use crate::read::Meaning::Extra;
use crate::read::Role;
use crate::text::template::Spelling;

pub static CLIENT: Client = Client {
    id: "others",
    title: "This client",
    layouts: &[Layout::json(
        &[".junie/mcp/mcp.json", ".trae/mcp.json"],
        &[&["mcpServers"]],
    )],
    own_keys: &[("transportType", Extra(Role::Label))],
    write: portable::write,
    also_expands: &[Spelling::Env],
    ..USUAL
};
