//! Which client's file a path is.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use glob::{MatchOptions, Pattern};

use crate::clients::{self, Client, Layout};
use crate::read::document::{self, Node, Syntax, find};

/// A kind of file, and the client that reads it.
#[derive(Clone, Copy)]
pub struct Format {
    pub client: &'static Client,
    pub layout: &'static Layout,
}

/// One of a layout's paths, ready to match.
struct KnownPath {
    /// The text after the last wildcard. Every file of a tree is tried, and this rules nearly all
    /// of them out.
    ending: &'static str,
    glob: Pattern,
    format: Format,
}

static KNOWN_PATHS: LazyLock<Vec<KnownPath>> = LazyLock::new(|| {
    let mut known = Vec::new();
    for format in Format::all().filter(|it| it.layout.beside.is_empty()) {
        for path in format.layout.paths {
            let ending = path.rsplit('*').next().unwrap_or(path);
            let glob = Pattern::new(&format!("**/{path}")).unwrap_or_default();
            known.push(KnownPath {
                ending,
                glob,
                format,
            });
        }
    }
    known
});

impl Format {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        clients::readers().flat_map(|client| {
            client
                .layouts
                .iter()
                .map(move |layout| Self { client, layout })
        })
    }

    /// The format in which a client's config is written.
    pub fn of(client: &'static Client) -> Self {
        Self {
            client,
            layout: &client.layouts[0],
        }
    }

    /// The format that clients expect at a path, whose separator is `/`. Case is ignored, as macOS
    /// and Windows do.
    pub fn at(path: &str) -> Option<Self> {
        let path = path.to_ascii_lowercase();
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        let mut candidates = KNOWN_PATHS
            .iter()
            .filter(|known| path.ends_with(known.ending));
        candidates
            .find(|known| known.glob.matches_with(&path, options))
            .map(|known| known.format)
    }

    /// The same for a file whose folder can be asked whether it has some path, as a plugin's can.
    pub fn among(path: &str, has_neighbour: impl Fn(&str) -> bool) -> Option<Self> {
        static BY_NEIGHBOUR: LazyLock<Vec<Format>> = LazyLock::new(|| {
            Format::all()
                .filter(|it| !it.layout.beside.is_empty())
                .collect()
        });
        let name = path.rsplit('/').next().unwrap_or(path);
        let is_it = |format: &&Self| {
            format
                .layout
                .paths
                .iter()
                .any(|own| own.eq_ignore_ascii_case(name))
                && format
                    .layout
                    .beside
                    .iter()
                    .any(|marker| has_neighbour(marker))
        };
        // A client's own folder says more than a neighbour does.
        let by_path = Self::at(path);
        let by_neighbour = || BY_NEIGHBOUR.iter().find(is_it).copied();
        match by_path {
            Some(format) if !name.starts_with('.') => Some(format),
            _ => by_neighbour().or(by_path),
        }
    }

    /// Whether a folder of this name is one in which some client looks, such as `.vscode`.
    pub fn is_client_folder(name: &str) -> bool {
        let Some(bare) = name.strip_prefix('.') else {
            return false;
        };
        let paths = Self::all().flat_map(|format| format.layout.paths);
        let mut first_folders = paths.filter_map(|path| Some(path.split_once('/')?.0));
        first_folders.any(|folder| {
            folder
                .trim_start_matches(['*', '.'])
                .eq_ignore_ascii_case(bare)
        }) || clients::readers().any(|client| client.other_folders.contains(&name))
    }

    /// The format of a file with an unknown name, from its extension and from where its servers
    /// are.
    pub fn guess(path: &str, text: &str) -> Self {
        let syntax = guess_syntax(path, text);
        let mut formats = Self::all()
            .filter(|format| format.layout.syntax == syntax)
            .peekable();
        let fallback = formats
            .peek()
            .copied()
            .unwrap_or(Self::of(&clients::portable::CLIENT));
        let Ok(root) = document::parse(text, syntax) else {
            return fallback;
        };
        formats
            .find(|format| format.finds_servers_in(&root))
            .unwrap_or(fallback)
    }

    fn finds_servers_in(&self, root: &Node) -> bool {
        let maps = self.layout.homes.iter().flat_map(|home| find(root, home));
        maps.flat_map(|map| map.node.members())
            .any(|member| clients::vocabulary().is_entry(&member.node))
    }
}

fn guess_syntax(path: &str, text: &str) -> Syntax {
    let start = text.trim_start();
    match path.rsplit_once('.').map(|(_, extension)| extension) {
        Some("toml") => Syntax::Toml,
        _ if start.starts_with("---") => Syntax::FrontMatter,
        Some("json" | "jsonc") => Syntax::Json,
        _ if start.starts_with(['{', '/']) || document::parse(text, Syntax::Toml).is_err() => {
            Syntax::Json
        }
        _ => Syntax::Toml,
    }
}

/// The top-level keys under which one client or another lists servers.
pub(super) fn wrapper_keys() -> &'static [&'static str] {
    static KEYS: LazyLock<Vec<&str>> = LazyLock::new(|| {
        let homes = Format::all().flat_map(|format| format.layout.homes);
        let keys: BTreeSet<_> = homes
            .filter(|home| home.len() == 1)
            .map(|home| home[0])
            .collect();
        keys.into_iter().collect()
    });
    &KEYS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_layouts_paths_lead_to_it_and_to_no_other() {
        for KnownPath { glob, format, .. } in KNOWN_PATHS.iter() {
            let path = glob
                .as_str()
                .replace("**", "/some/folder")
                .replace('*', "x")
                .replace("//", "/");
            assert!(
                Format::at(&path).is_some_and(|found| std::ptr::eq(found.layout, format.layout)),
                "{path}"
            );
        }
    }
}
