//! The kinds of file in which clients find servers.

use crate::allowlist::Allowlist;
use crate::finding::Finding;
use crate::read::document::{Node, Syntax};

/// Checks the settings that stand beside a file's servers.
pub type SettingsCheck = fn(&Node, &Allowlist, &mut Vec<Finding>);

/// One kind of file in which a client finds servers or settings.
#[derive(Debug, Clone, Copy)]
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
    /// How a plugin's manifest may spell its own folder, where it names another file for its
    /// servers.
    pub plugin_root: &'static str,
    pub settings: Option<SettingsCheck>,
}

impl Layout {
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
            plugin_root: "",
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
