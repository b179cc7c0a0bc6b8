//! `.mcp.json`, which Copilot CLI, VS Code and Claude Code all read.

use serde_json::{Value as Json, json};

use super::files::config::Layout;
use super::write::{Builder, oauth};
use super::{Client, ConfigOptions, LeftOut, USUAL};
use crate::release::Release;
use crate::text::template::Dialect;

pub(super) const MCP_JSON: Layout =
    Layout { flat: true, strict: true, ..Layout::json(&[".mcp.json"], &[&["mcpServers"]]) };

pub static CLIENT: Client = Client {
    id: "portable",
    title: "A portable client",
    layouts: &[MCP_JSON],
    file_name: ".mcp.json",
    project_file: Some(".mcp.json"),
    is_read_by_claude_code: true,
    gaps: &["A config enforces nothing. Ship the policy of each client that reads it."],
    is_tested: true,
    ..USUAL
};

pub(super) fn write(release: &Release, _: ConfigOptions) -> Result<Json, LeftOut> {
    let (limits, oauth) = (&release.spec.limits, oauth(release));
    let scopes = Some(oauth.scopes.join(" ")).filter(|scopes| !scopes.is_empty());
    Ok(Builder::new(release, Dialect::Portable)?
        .typed(None)
        .target("url")
        .values("env")?
        // Copilot CLI reads the first spelling and Claude Code the second; each ignores the other.
        .with("oauthClientId", oauth.client_id.clone())
        .with("oauth", json!({ "clientId": oauth.client_id, "scopes": scopes }))
        .with("tools", limits.allowed_tools.clone())
        .with("timeout", limits.timeout_ms)
        .finish())
}
