//! Roo Code, Kilo Code, Junie and Trae, which keep `mcpServers` in a folder of their own. They are scanned, not written.

use super::files::config::Layout;
use super::{Client, USUAL};
use crate::text::template::Spelling;

pub static CLIENT: Client = Client {
    id: "others",
    title: "This client",
    layouts: &[Layout::json(
        &[".roo/mcp.json", ".kilocode/mcp.json", ".junie/mcp/mcp.json", ".trae/mcp.json"],
        &[&["mcpServers"]],
    )],
    also_expands: &[Spelling::Env],
    ..USUAL
};
