//! `.mcp.json`, which Copilot CLI, VS Code and Claude Code all read.

use serde_json::{Value as Json, json};

use super::interface::{Client, ConfigOptions, Layout, LeftOut, Strictness, USUAL};
use super::shared::write::{Builder, oauth};
use crate::release::Release;
use crate::text::template::Dialect;

pub(super) const MCP_JSON: Layout = Layout {
    flat: true,
    strict: Some(Strictness {
        on_comment: "a comment or trailing comma makes Copilot CLI and Claude Code load none of this file's servers",
        on_byte_order_mark: "a byte-order mark makes Copilot CLI load none of this file's servers",
    }),
    ..Layout::json(&[".mcp.json"], &[&["mcpServers"]])
};

/// Of the clients that read this format, Claude Code asks the most of an entry.
pub(super) const READ_BY_CLAUDE_CODE: Client = Client {
    reserves_name: |name| {
        let is_reserved = ["workspace", "claude-in-chrome", "computer-use"].contains(&name);
        is_reserved.then_some("Claude Code reserves this name")
    },
    on_untyped_url: Some("Claude Code skips a `url` that has no `type`"),
    write,
    ..USUAL
};

pub static CLIENT: Client = Client {
    id: "portable",
    title: "A portable client",
    layouts: &[MCP_JSON],
    file_name: ".mcp.json",
    project_file: Some(".mcp.json"),
    gaps: &["A config enforces nothing. Ship the policy of each client that reads it."],
    is_tested: true,
    ..READ_BY_CLAUDE_CODE
};

pub(super) fn write(release: &Release, _: ConfigOptions) -> Result<Json, LeftOut> {
    let (limits, oauth) = (&release.spec.limits, oauth(release, Dialect::Portable));
    let scopes = Some(oauth.scopes.join(" ")).filter(|scopes| !scopes.is_empty());
    Ok(Builder::over_http(release, Dialect::Portable)?
        .typed(None)
        .target("url")
        .values("env")?
.with("headersHelper", release.spec.header_helper.clone())
        // Copilot CLI reads the first spelling and Claude Code the second; each ignores the other.
        .with("oauthClientId", oauth.client_id.clone())
        .with(
            "oauth",
            json!({ "clientId": oauth.client_id, "callbackPort": oauth.callback_port, "scopes": scopes }),
        )
        .with("tools", limits.allowed_tools.clone())
        .with("timeout", limits.timeout_ms)
        .finish())
}
