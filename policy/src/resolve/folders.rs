//! The references that stand for a folder which everyone has, each in another place.

use std::borrow::Cow;

use super::flags::among;
use crate::text::template::{self, Spelling};

/// Whether it names a folder of the user's.
pub fn is_home(name: &str) -> bool {
    among("HOME userHome USERPROFILE APPDATA LOCALAPPDATA", name)
}

/// Whether it names a folder of the plugin that defines the server. A client fills that in for the
/// plugin alone, and not in its policy.
pub fn is_plugins(name: &str) -> bool {
    among(
        "CLAUDE_PLUGIN_ROOT CLAUDE_PLUGIN_DATA CURSOR_PLUGIN_ROOT PLUGIN_ROOT PLUGIN_DATA",
        name,
    )
}

pub(super) fn starts_at_home(path: &str) -> bool {
    path.starts_with(['$', '{'])
        && template::references(path).next().is_some_and(|it| {
            it.start == 0 && is_home(it.name) && path[it.end..].starts_with(['/', '\\'])
        })
}

/// The text with an editor's names for folders replaced by what a policy can match. Clients start a
/// server in the project, so that is `.`.
pub fn translate(text: &str) -> Cow<'_, str> {
    template::replace(text, |reference| {
        let is_editors = reference.spelling == Spelling::Other;
        match reference.name {
            "workspaceFolder" | "workspaceRoot" | "cwd" if is_editors => Some(".".into()),
            "CLAUDE_PROJECT_DIR" if reference.default.is_none_or(|it| it == ".") => {
                Some(".".into())
            }
            "userHome" if is_editors => Some("${HOME}".into()),
            "pathSeparator" | "/" if is_editors => Some("/".into()),
            _ => None,
        }
    })
}

/// Whether a `cwd` is where a client would start the server in any case.
pub fn is_default_directory(path: &str) -> bool {
    matches!(&*translate(path), "" | "." | "./")
}
