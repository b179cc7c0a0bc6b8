//! Claude Desktop.

use serde_json::{Map, Value as Json, json};

use super::PerOs;
use super::interface::Enforced::{No, Partly};
use super::interface::managed::PolicyFile;
use super::interface::mdm::Mdm;
use super::interface::{Client, ConfigOptions, Enforcement, Layout, LeftOut, Os, USUAL};
use super::shared::write::{Builder, NO_REFERENCES, oauth, transport};
use crate::allowlist::{Allowlist, Grant};
use crate::release::{Launch, Release, Transport};
use crate::text::template::Dialect;

pub static CLIENT: Client = Client {
    id: "claude-desktop",
    title: "Claude Desktop",
    layouts: &[Layout::json(
        &["claude_desktop_config.json"],
        &[&["mcpServers"]],
    )],
    file_name: "claude_desktop_config.json",
    user_file: Some(PerOs {
        linux: ".config/Claude/claude_desktop_config.json",
        macos: "Library/Application Support/Claude/claude_desktop_config.json",
        windows: "AppData/Roaming/Claude/claude_desktop_config.json",
    }),
    dialect: Dialect::Literal,
    on_written_secret: NO_REFERENCES,
    packaged_user_file: Some((
        "AppData/Local/Packages/Claude_*",
        "LocalCache/Roaming/Claude/claude_desktop_config.json",
    )),
    write,
    admits,
    policy_files: &[&MANAGED_SETTINGS],
    enforcement: Enforcement {
        version: No,
        arguments: No,
        environment: No,
        tools: Partly,
        two_versions: No,
    },
    gaps: &[
        "It has no allowlist: local servers are all on or all off. The policy turns them off only when the team has none, or by a setting.",
        "Remote servers and their denied tools are pushed only to third-party-inference deployments.",
    ],
    ..USUAL
};

fn write(release: &Release, _: ConfigOptions) -> Result<Json, LeftOut> {
    if release.launch().url().is_some() {
        return Err(
            "its config holds local servers only; a remote one is a connector, or pushed by the policy",
        );
    }
    Ok(Builder::new(release, Dialect::Literal)?
        .target("url")
        .values("env")?
        .finish())
}

fn admits(allowlist: &Allowlist, grant: &Grant, _: &Launch) -> Result<(), LeftOut> {
    let is_off = allowlist.is_enforced() && allowlist.settings.locks.claude_desktop_local_off;
    if is_off && grant.release.launch().url().is_none() {
        Err("the organisation has switched its local servers off")
    } else {
        Ok(())
    }
}

static MANAGED_SETTINGS: PolicyFile = PolicyFile {
    name: "managed-settings.json",
    client: "claude-desktop",
    paths: PerOs {
        linux: Some("/etc/claude-desktop/managed-settings.json"),
        macos: None,
        windows: None,
    },
    content,
    owned: &["managedMcpServers"],
    own_definitions: &[&["managedMcpServers"]],
    mdm: Some(Mdm {
        domain: "com.anthropic.claudefordesktop",
        registry_key: Some(r"SOFTWARE\Policies\Claude"),
        values: |file, _, _| file.as_object().cloned().unwrap_or_default(),
    }),
    ..PolicyFile::JSON
};

fn pushed(release: &Release) -> Option<Json> {
    let transport = transport(release).map(Transport::as_str)?;
    let blocked: Json = release
        .tools_to_deny()
        .into_iter()
        .map(|tool| (tool, "blocked"))
        .collect();
    let entry = Builder::new(release, Dialect::Literal)
        .ok()?
        .with("name", release.alias.as_str())
        .with("transport", transport);
    let entry = entry.target("url").values("env").ok()?.with(
        "oauth",
        json!({ "clientId": oauth(release, Dialect::Literal).client_id }),
    );
    Some(entry.with("toolPolicy", blocked).finish())
}

fn content(allowlist: &Allowlist, _: Os) -> Map<String, Json> {
    let mut file = Map::new();
    if !allowlist.is_enforced() {
        return file;
    }
    let servers: Json = allowlist
        .current()
        .filter(|grant| !grant.optional)
        .filter_map(|grant| pushed(&grant.release))
        .collect();
    file.insert("managedMcpServers".into(), servers.to_string().into());
    if allowlist.grants.iter().all(|grant| {
        CLIENT
            .entry(allowlist, grant, ConfigOptions::default())
            .is_err()
    }) {
        file.insert("isLocalDevMcpEnabled".into(), false.into());
    }
    if allowlist.settings.locks.claude_desktop_local_off {
        file.insert("isDesktopExtensionEnabled".into(), false.into());
    }
    file
}
