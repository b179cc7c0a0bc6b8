//! Zed.

use serde_json::{Value as Json, json};

use super::files::config::Layout;
use super::write::{Builder, NO_SSE, oauth, transport};
use super::{Client, ConfigOptions, LeftOut, USUAL};
use crate::release::{Release, Transport};
use crate::text::template::Dialect;

pub static CLIENT: Client = Client {
    id: "zed",
    title: "Zed",
    layouts: &[Layout::json(
        &[".zed/settings.json", ".config/zed/settings.json", "roaming/zed/settings.json"],
        &[&["context_servers"]],
    )],
    file_name: "settings.json",
    project_file: Some(".zed/settings.json"),
    user_file: Some([".config/zed/settings.json", ".config/zed/settings.json", "AppData/Roaming/Zed/settings.json"]),
    dialect: Dialect::Literal,
    keys: &["command", "command{}", "args", "env", "url", "headers"],
    write,
    gaps: &["It has no managed policy. Only the scanner governs it."],
    ..USUAL
};

fn write(release: &Release, _: ConfigOptions) -> Result<Json, LeftOut> {
    if transport(release) == Some(Transport::Sse) {
        return Err(NO_SSE);
    }
    let entry = Builder::new(release, Dialect::Literal)?.target("url").values("env")?;
    Ok(entry.with("oauth", json!({ "client_id": oauth(release).client_id })).finish())
}
