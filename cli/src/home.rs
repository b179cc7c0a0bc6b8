//! The clients' files under a user's home folder.

use std::path::{Path, PathBuf};

use anyhow::Context;
use mcpolicy_policy::clients::files::Format;
use mcpolicy_policy::clients::{self, Client, Os};

use crate::find_configs::format_of;

/// The systems' own folders, each with the variable that moves it.
const MOVED_BY: [(&str, &str); 3] = [
    ("AppData/Local/", "LOCALAPPDATA"),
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

#[derive(Clone)]
pub struct UserFile {
    pub path: PathBuf,
    pub format: Format,
    /// Whether it is an installed plugin's.
    pub is_installed: bool,
}

fn matching(pattern: &str) -> anyhow::Result<Vec<PathBuf>> {
    let (base, rest) = locate(pattern)?;
    expand(&base, rest)
}

/// The config of a client's packaged build, if that is installed. Such a build reads no other.
pub fn packaged_file(client: &Client) -> anyhow::Result<Option<PathBuf>> {
    let Some((folder, file)) = client.packaged_user_file else {
        return Ok(None);
    };
    let paths = matching(folder)?
        .into_iter()
        .map(|folder| folder.join(file));
    Ok(paths.min_by_key(|path| !path.exists()))
}

/// The user-level files of a client that exist.
pub fn files_of(client: &Client) -> anyhow::Result<Vec<UserFile>> {
    let mut files = Vec::<UserFile>::new();
    let mut add = |path: PathBuf, format, is_installed| {
        if let Some(format) = format
            && files.iter().all(|known| known.path != path)
        {
            files.push(UserFile {
                path,
                format,
                is_installed,
            });
        }
    };
    let usual = client
        .user_file
        .into_iter()
        .flat_map(|paths| Os::ALL.map(|os| paths.on(os)));
    let packaged = client
        .packaged_user_file
        .map(|(folder, file)| format!("{folder}/{file}"));
    for pattern in usual
        .chain(client.other_user_files.iter().copied())
        .chain(packaged.as_deref())
    {
        // A variable may have moved it to a path that says nothing.
        let format = Format::at(&pattern.replace("**/", "").replace('*', ""));
        matching(pattern)?
            .into_iter()
            .for_each(|path| add(path, format, false));
    }
    for plugin in client.plugin_folders {
        for inside in [
            "*.json",
            ".*plugin/plugin.json",
            ".github/plugin/plugin.json",
        ] {
            for path in matching(&format!("{plugin}/{inside}"))? {
                let format = format_of(&path);
                add(path, format, true);
            }
        }
    }
    Ok(files)
}

pub fn files() -> anyhow::Result<Vec<UserFile>> {
    Ok(clients::readers()
        .map(files_of)
        .collect::<Result<Vec<_>, _>>()?
        .concat())
}
