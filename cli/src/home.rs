//! The clients' files under a user's home folder.

use std::path::{Path, PathBuf};

use anyhow::Context;
use mcpolicy_policy::clients::files::Format;
use mcpolicy_policy::clients::{self, Client, Os};

/// The systems' own folders, each with the variable that moves it.
const MOVED_BY: [(&str, &str); 2] = [
    (".config/", "XDG_CONFIG_HOME"),
    ("AppData/Roaming/", "APPDATA"),
];

/// Where a path that is relative to the home folder begins on this machine, and the rest of it.
fn locate(relative: &str) -> anyhow::Result<(PathBuf, &str)> {
    let movable = clients::readers()
        .flat_map(|client| client.moved_by)
        .chain(&MOVED_BY);
    for (start, variable) in movable {
        let Some(rest) = relative.strip_prefix(start) else {
            continue;
        };
        if let Some(folder) = std::env::var_os(variable).filter(|value| !value.is_empty()) {
            // A single file keeps its name in the other folder.
            return Ok((folder.into(), if rest.is_empty() { relative } else { rest }));
        }
    }
    Ok((
        dirs::home_dir().context("the home folder is unknown; set HOME")?,
        relative,
    ))
}

pub fn path(relative: &str) -> anyhow::Result<PathBuf> {
    locate(relative).map(|(base, rest)| base.join(rest))
}

/// The paths below a folder that match a glob, in order.
pub fn expand(folder: &Path, pattern: &str) -> anyhow::Result<Vec<PathBuf>> {
    let start = folder
        .to_str()
        .with_context(|| format!("`{}` is not a Unicode path", folder.display()))?;
    Ok(
        glob::glob(&format!("{}/{pattern}", glob::Pattern::escape(start)))?
            .flatten()
            .collect(),
    )
}

/// The user-level files of a client that exist.
pub fn files_of(client: &Client) -> anyhow::Result<Vec<(PathBuf, Format)>> {
    let mut files = Vec::new();
    let usual = client
        .user_file
        .into_iter()
        .flat_map(|paths| Os::ALL.map(|os| paths.on(os)));
    for pattern in usual.chain(client.other_user_files.iter().copied()) {
        let Some(format) = Format::at(&pattern.replace('*', "")) else {
            continue;
        };
        let (base, rest) = locate(pattern)?;
        for path in expand(&base, rest)? {
            if files.iter().all(|(known, _)| *known != path) {
                files.push((path, format));
            }
        }
    }
    Ok(files)
}

pub fn files() -> anyhow::Result<Vec<(PathBuf, Format)>> {
    Ok(clients::readers()
        .map(files_of)
        .collect::<Result<Vec<_>, _>>()?
        .concat())
}
