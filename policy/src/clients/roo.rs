//! Roo Code and Kilo Code, whose files are scanned but not written.

use serde_json::Value as Json;

use super::interface::{Client, ConfigOptions, Layout, LeftOut, USUAL};
use super::shared::write::{Builder, some, transport};
use crate::read::Meaning::Extra;
use crate::read::Role;
use crate::release::{Release, Transport};
use crate::text::template::Dialect;

pub static CLIENT: Client = Client {
    id: "roo",
    title: "Roo Code or Kilo Code",
    layouts: &[Layout::json(
        &[".roo/mcp.json", ".kilocode/mcp.json"],
        &[&["mcpServers"]],
    )],
    own_keys: &[("alwaysAllow", Extra(Role::SkipsConfirmation))],
    dialect: Dialect::Editor,
    keeps_folder_names: true,
    write,
    ..USUAL
};

fn write(release: &Release, _: ConfigOptions) -> Result<Json, LeftOut> {
    // It refuses the type `http`.
    let kind = transport(release).map(|transport| match transport {
        Transport::Http => "streamable-http",
        Transport::Sse => "sse",
    });
    Ok(Builder::new(release, Dialect::Editor)?
        .with("type", kind)
        .target("url")
        .values("env")?
        .with("disabledTools", some(&release.tools_to_deny()))
        .finish())
}
