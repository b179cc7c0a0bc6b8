//! cosh (copilot-shell).

use serde_json::{Map, Value as Json, json};

use super::PerOs;
use super::interface::managed::{Definitions, PolicyFile};
use super::interface::{Client, ConfigOptions, Layout, LeftOut, USUAL};
use super::shared::by_name;
use super::shared::write::{Builder, NO_SSE, bearer_variable, oauth, some, transport};
use crate::read::Meaning::{self, Extra};
use crate::read::Role;
use crate::read::document::Syntax;
use crate::release::{Release, Transport};
use crate::text::template::Dialect;

pub static CLIENT: Client = Client {
    id: "cosh",
    title: "cosh",
    layouts: &[Layout {
        syntax: Syntax::Toml,
        ..Layout::json(&["*copilot-shell/config.toml"], &[&["mcp", "servers"]])
    }],
    file_name: "config.toml",
    ignores_project_servers: true,
    user_file: Some(PerOs::all(".copilot-shell/config.toml")),
    own_keys: &[
        ("bearer_token", Meaning::BearerToken),
        ("allowed_tools", Extra(Role::AllowedTools)),
        ("timeout_ms", Extra(Role::TOOL_TIMEOUT_MS)),
    ],
    dialect: Dialect::NoDefault,
    launch_keys: &["command", "args", "env", "url", "bearer_token"],
    write,
    policy_files: &[&SYSTEM_DEFAULTS],
    gaps: &[
        "It has no allowlist. The system file holds defaults, which a user can replace or add to.",
    ],
    ..USUAL
};

fn write(release: &Release, _: ConfigOptions) -> Result<Json, LeftOut> {
    let entry = Builder::new(release, Dialect::NoDefault)?.target("url");
    let entry = match transport(release) {
        None => entry.values("env")?,
        Some(Transport::Sse) => return Err(NO_SSE),
        Some(Transport::Http) => {
            let tokens = release.launch().values().iter().map(|(name, value)| {
                bearer_variable(name, value).ok_or("it sends no custom headers")
            });
            let token = tokens
                .collect::<Result<Vec<_>, _>>()?
                .first()
                .map(|variable| format!("${{{variable}}}"));
            let oauth = oauth(release, Dialect::NoDefault);
            let oauth = token
                .is_none()
                .then(|| json!({ "client_id": oauth.client_id, "scopes": some(&oauth.scopes) }));
            entry.with("bearer_token", token).with("oauth", oauth)
        }
    };
    let limits = &release.spec.limits;
    Ok(entry
        .with("allowed_tools", limits.allowed_tools.clone())
        .with("timeout_ms", limits.timeout_ms)
        .with("startup_timeout_ms", limits.startup_timeout_ms)
        .finish())
}

static SYSTEM_DEFAULTS: PolicyFile = PolicyFile {
    name: "config.toml",
    client: "cosh",
    paths: PerOs {
        linux: Some("/etc/copilot-shell/config.toml"),
        macos: Some("/etc/copilot-shell/config.toml"),
        windows: None,
    },
    syntax: Syntax::Toml,
    content: |allowlist, _| {
        Map::from_iter([(
            "mcp".into(),
            json!({ "servers": by_name::servers(&CLIENT, allowlist) }),
        )])
    },
    owned: &["mcp.servers.*"],
    definitions: Some(Definitions {
        homes: &[&["mcp", "servers"]],
        has_allowlist: false,
    }),
    ..PolicyFile::JSON
};
