//! The kinds of file in which clients find servers.

use super::Client;

use crate::finding::Finding;
use crate::read::document::{EACH_ITEM, Node, Syntax};

/// Checks the settings that stand beside a file's servers.
pub type SettingsCheck = fn(&Node, &mut Vec<Finding>);

/// One kind of file in which a client finds servers or settings.
#[derive(Clone, Copy)]
pub struct Layout {
    /// The ends of its paths, in lower case. `*` stands for part of a name and `**` for any
    /// folders.
    pub paths: &'static [&'static str],
    pub syntax: Syntax,
    /// The keys that lead to its maps of servers, the usual one first. `*` stands for a project's
    /// path.
    pub homes: &'static [&'static [&'static str]],
    /// Whether servers may also stand at the top level.
    pub flat: bool,
    pub strict: Option<Strictness>,
    /// If not empty, a file of its name is one only where one of these is in the same folder.
    pub beside: &'static [&'static str],
    /// For a name that other tools use too, a word without which the file is not read.
    pub needs_word: Option<&'static str>,
    /// For a plugin's manifest, the client as whose config the files that it names are read.
    pub includes_for: Option<&'static Client>,
    pub settings: Option<SettingsCheck>,
}

impl Layout {
    /// A plugin's manifest, which holds servers or names the files that do.
    pub const fn manifest(paths: &'static [&'static str], includes_for: &'static Client) -> Self {
        Self {
            includes_for: Some(includes_for),
            ..Self::json(paths, &[&["mcpServers"]])
        }
    }

    /// A list of plugins, each of which may define servers as its manifest would.
    pub const fn marketplace(
        paths: &'static [&'static str],
        includes_for: &'static Client,
    ) -> Self {
        Self {
            homes: &[&["plugins", EACH_ITEM, "mcpServers"]],
            ..Self::manifest(paths, includes_for)
        }
    }

    /// An edit finds its place by keys alone.
    pub fn can_be_edited(&self) -> bool {
        !self.homes.iter().any(|home| home.contains(&EACH_ITEM))
    }
    pub const fn json(
        paths: &'static [&'static str],
        homes: &'static [&'static [&'static str]],
    ) -> Self {
        Self {
            paths,
            syntax: Syntax::Json,
            homes,
            flat: false,
            strict: None,
            beside: &[],
            needs_word: None,
            includes_for: None,
            settings: None,
        }
    }
}

/// What a client that takes only strict JSON makes of anything else.
#[derive(Debug, Clone, Copy)]
pub struct Strictness {
    /// For a comment or a trailing comma.
    pub on_comment: &'static str,
    pub on_byte_order_mark: &'static str,
}
