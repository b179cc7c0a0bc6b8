//! The indexes that npm and pip use on the machine that the service runs on.

use std::process::{Command, Stdio};

use mcpolicy_policy::resolve::index::index_name;
use serde::Serialize;

use crate::error::Result;
use crate::store::model::SourceKind;

#[derive(Serialize, utoipa::ToSchema)]
pub struct Suggestion {
    pub kind: SourceKind,
    /// Without any credential.
    pub url: String,
}

fn output(program: &str, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new(program);
    command
        .args(arguments)
        .stdin(Stdio::null())
        .env("COLUMNS", "1000")
        .env("npm_config_update_notifier", "false");
    String::from_utf8(command.output().ok()?.stdout).ok()
}

/// Each tool is asked, since only it knows all of its files and its own default.
pub async fn suggestions() -> Result<Vec<Suggestion>> {
    let ask = || {
        let help = output("pip3", &["download", "--help"]).unwrap_or_default();
        let pip = help
            .split_once("--index-url <url>")
            .and_then(|(_, rest)| rest.split_once("(default ")?.1.split(')').next());
        [
            (
                SourceKind::Npm,
                output("npm", &["config", "get", "registry"]),
            ),
            (SourceKind::Pypi, pip.map(str::to_owned)),
        ]
    };
    let suggestion = |(kind, text): (SourceKind, Option<String>)| {
        Some(Suggestion {
            kind,
            url: index_name(text?.trim()).filter(|url| url.starts_with("http"))?,
        })
    };
    Ok(actix_web::web::block(ask)
        .await?
        .into_iter()
        .filter_map(suggestion)
        .collect())
}
