//! Zed.

use serde_json::{Value as Json, json};

use super::PerOs;
use super::interface::{Client, ConfigOptions, Layout, LeftOut, USUAL};
use super::shared::write::{Builder, NO_REFERENCES, NO_SSE, oauth, transport};
use crate::read::Meaning::{self, Extra};
use crate::read::Role;
use crate::release::{Release, Transport};
use crate::text::template::Dialect;

pub static CLIENT: Client = Client {
    id: "zed",
    title: "Zed",
    layouts: &[Layout::json(
        &[
            ".zed/settings.json",
            ".config/zed/settings.json",
            "roaming/zed/settings.json",
        ],
        &[&["context_servers"]],
    )],
    file_name: "settings.json",
    project_file: Some(".zed/settings.json"),
    user_file: Some(PerOs {
        linux: ".config/zed/settings.json",
        macos: ".config/zed/settings.json",
        windows: "AppData/Roaming/Zed/settings.json",
    }),
    own_keys: &[
        ("path", Meaning::Program),
        ("source", Extra(Role::Label)),
        ("settings", Extra(Role::Label)),
    ],
    dialect: Dialect::Literal,
    on_written_secret: NO_REFERENCES,
    launch_keys: &["command", "command{}", "args", "env", "url", "headers"],
    write,
    gaps: &["It has no managed policy. Only the scanner governs it."],
    ..USUAL
};

fn write(release: &Release, _: ConfigOptions) -> Result<Json, LeftOut> {
    if transport(release) == Some(Transport::Sse) {
        return Err(NO_SSE);
    }
    let entry = Builder::new(release, Dialect::Literal)?
        .target("url")
        .values("env")?;
    Ok(entry
        .with(
            "oauth",
            json!({ "client_id": oauth(release, Dialect::Literal).client_id }),
        )
        .finish())
}
