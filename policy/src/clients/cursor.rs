//! Cursor, whose allowlist is typed into a dashboard.

use super::shared::one_identity::NO_DENY_LIST;
use std::fmt::Write;

use serde_json::{Value as Json, json};

use super::PerOs;
use super::interface::Enforced::{No, Partly, Yes};
use super::interface::{
    Client, ConfigOptions, Enforcement, Layout, LeftOut, Os, PLACEHOLDER, USUAL,
};
use super::shared::write::{Builder, oauth, some};
use crate::allowlist::{Allowlist, Grant};
use crate::read::Meaning::Extra;
use crate::read::Role;
use crate::release::choices::Blank;
use crate::release::{Launch, Release};
use crate::text::template::{self, Dialect, Spelling};

pub static CLIENT: Client = Client {
    id: "cursor",
    title: "Cursor",
    layouts: &[Layout::json(&[".cursor/mcp.json"], &[&["mcpServers"]])],
    project_file: Some(".cursor/mcp.json"),
    user_file: Some(PerOs::all(".cursor/mcp.json")),
    plugin_folders: &[".cursor/plugins/cache/*/*/*", ".cursor/plugins/local/*"],
    own_keys: &[("auth", Extra(Role::OAuth))],
    dialect: Dialect::Editor,
    keeps_folder_names: true,
    write,
    admits,
    dashboard: Some(dashboard),
    enforcement: Enforcement {
        version: Partly,
        arguments: Partly,
        environment: No,
        tools: Partly,
        two_versions: Yes,
    },
    gaps: &[
        "No file carries its policy: paste the text into the dashboard after every change.",
        "Where a config has `${workspaceFolder}` for a release's `.`, it may compare the full path and block the server.",
        "It matches a glob on the joined command line, so any folder's program of that name passes, and a parameter can hold more arguments.",
    ],
    ..USUAL
};

fn write(release: &Release, _: ConfigOptions) -> Result<Json, LeftOut> {
    let oauth = oauth(release, Dialect::Editor);
    let auth = oauth.client_id.map(|id| {
        json!({ "CLIENT_ID": id, "CLIENT_SECRET": oauth.client_secret, "scopes": some(&oauth.scopes) })
    });
    Ok(Builder::new(release, Dialect::Editor)?
        .target("url")
        .values("env")?
        .with("auth", auth)
        .finish())
}

fn admits(allowlist: &Allowlist, grant: &Grant, launch: &Launch) -> Result<(), LeftOut> {
    if allowlist.is_enforced() && allowlist.denials.are_under_wildcard_of(&grant.release) {
        return Err(NO_DENY_LIST);
    }
    // A `*` for a subdomain or port would run on into another host's path.
    let has_open_host = launch
        .url_with(|blank| if blank == Blank::PathEnd { "" } else { "*" })
        .is_some_and(|url| url.contains('*'));
    if launch.is_socket()
        || has_open_host
        || grant.release.has_parameter_in_code()
        || launch.words().any(|word| word.contains(['*', '\n']))
    {
        return Err("its one-line globs cannot match this launch exactly");
    }
    Ok(())
}

fn dashboard(allowlist: &Allowlist, os: Os) -> String {
    if !allowlist.is_enforced() {
        return "The team is in monitor mode, and Cursor has no deny list: leave its allowlist off.\n".into();
    }
    let mut text =
        String::from("Make the MCP allowlist in Cursor's dashboard hold exactly these entries.\n");
    let mut admitted = Vec::new();
    for grant in &allowlist.grants {
        let spellings = grant.release.spellings().iter();
        let spellings = spellings.filter(|it| admits(allowlist, grant, it).is_ok());
        admitted.extend(spellings.map(|launch| (&grant.release, launch)));
    }
    for (release, launch) in &admitted {
        let glob = |word| {
            template::replace(word, |it| {
                (it.spelling == Spelling::Braced).then(|| "*".into())
            })
        };
        let words: Vec<_> = launch.words().map(glob).collect();
        let (kind, line) = (
            if launch.url().is_some() {
                "URL"
            } else {
                "Command"
            },
            words.join(" "),
        );
        let _ = writeln!(text, "\n{}\n  {kind}: {line}", release.alias);
        // Cursor may resolve the command to its full path first.
        if release.launch().url().is_none() && !words[0].contains(['/', '\\']) {
            let _ = match os {
                Os::Windows => ["cmd", "exe"].iter().try_for_each(|ending| {
                    writeln!(
                        text,
                        "  Command: *\\{}.{ending}{}",
                        words[0],
                        &line[words[0].len()..]
                    )
                }),
                _ => writeln!(text, "  Command: */{line}"),
            };
        }
        if let Some(tools) = &release.spec.limits.allowed_tools {
            // An empty list would allow every tool.
            let _ = writeln!(
                text,
                "  Tools: {}",
                if tools.is_empty() {
                    PLACEHOLDER.into()
                } else {
                    tools.join(", ")
                }
            );
        }
    }
    if admitted.is_empty() {
        let _ = writeln!(
            text,
            "\nNothing is approved; this entry keeps the list from being empty.\n  URL: https://{PLACEHOLDER}.invalid/"
        );
    }
    text
}
