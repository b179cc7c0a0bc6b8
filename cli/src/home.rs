//! The clients' files under a user's home folder.

use std::path::{Path, PathBuf};

use anyhow::Context;
use mcpolicy_policy::clients::files::config::Format;
use mcpolicy_policy::clients::{self, Client};

/// Variables that move a folder out of the home folder.
const MOVED_BY: [(&str, &str); 6] = [
    (".copilot/", "COPILOT_HOME"),
    (".codex/", "CODEX_HOME"),
    (".claude/", "CLAUDE_CONFIG_DIR"),
    (".config/", "XDG_CONFIG_HOME"),
    ("AppData/Roaming/", "APPDATA"),
    (".claude.json", "CLAUDE_CONFIG_DIR"),
];

/// Where a path that is relative to the home folder begins on this machine, and the rest of it.
fn locate(relative: &str) -> anyhow::Result<(PathBuf, &str)> {
    let moved = MOVED_BY.iter().find_map(|(prefix, variable)| {
        let rest = relative.strip_prefix(prefix)?;
        Some((
            std::env::var_os(variable).filter(|value| !value.is_empty())?.into(),
            if rest.is_empty() { relative } else { rest },
        ))
    });
    moved.or_else(|| Some((dirs::home_dir()?, relative))).context("the home folder is unknown; set HOME")
}

pub fn path(relative: &str) -> anyhow::Result<PathBuf> {
    locate(relative).map(|(base, rest)| base.join(rest))
}

fn expand(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let (first, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
    let mut matches: Vec<_> = match first.split_once('*') {
        None => vec![folder.join(first)],
        Some((start, end)) => {
            let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
            entries
                .filter(|entry| {
                    entry.file_name().to_str().is_some_and(|name| name.starts_with(start) && name.ends_with(end))
                })
                .map(|entry| entry.path())
                .collect()
        }
    };
    matches.retain(|path| path.symlink_metadata().is_ok());
    matches.sort();
    if rest.is_empty() { matches } else { matches.iter().flat_map(|inner| expand(inner, rest)).collect() }
}

/// The user-level files of a client that exist.
pub fn files_of(client: &Client) -> anyhow::Result<Vec<(PathBuf, Format)>> {
    let mut files = Vec::new();
    for pattern in client.user_file.iter().flatten().chain(client.other_user_files) {
        let Some(format) = Format::at(&pattern.replace('*', "")) else { continue };
        let (base, rest) = locate(pattern)?;
        for path in expand(&base, rest) {
            if files.iter().all(|(known, _)| *known != path) {
                files.push((path, format));
            }
        }
    }
    Ok(files)
}

pub fn files() -> anyhow::Result<Vec<(PathBuf, Format)>> {
    Ok(clients::readers().map(files_of).collect::<Result<Vec<_>, _>>()?.concat())
}
