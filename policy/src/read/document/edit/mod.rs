//! Changes to a document that keep its comments, order and line ends.

mod json;
mod toml;
mod yaml;

use serde_json::Value as Json;

use crate::read::document::{Syntax, parse};

/// Why a document was left as it was.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EditError(pub String);

impl EditError {
    fn not_an_object(key: &str) -> Self {
        Self(format!("`{key}` is not an object"))
    }

    fn unreadable(error: impl std::fmt::Display) -> Self {
        Self(
            error
                .to_string()
                .lines()
                .next()
                .unwrap_or_default()
                .to_owned(),
        )
    }
}

/// One change, at a path of keys from the root.
#[derive(Debug, Clone)]
pub enum Edit {
    /// Makes the value equal to this one, touching only the parts that differ. Missing parents are
    /// created. In TOML an empty path is the whole document.
    Set(Vec<String>, Json),
    /// Gives the last key of the path another name.
    Rename(Vec<String>, String),
    /// Moves the members of a top-level object into the object at a path.
    Move(String, Vec<String>),
}

/// A path as [`Edit`] takes it.
pub fn path<S: AsRef<str>>(parents: &[S], key: &str) -> Vec<String> {
    parents
        .iter()
        .map(AsRef::as_ref)
        .chain([key])
        .map(str::to_owned)
        .collect()
}

/// Applies the edits in order, then reads the result back to be sure that it holds each value that
/// was set.
pub fn apply(text: &str, syntax: Syntax, edits: &[Edit]) -> Result<String, EditError> {
    if edits.is_empty() {
        return Ok(text.to_owned());
    }
    let edited = match syntax {
        Syntax::Json => json::apply(text, edits)?,
        Syntax::Toml => toml::apply(text, edits)?,
        Syntax::FrontMatter => edits
            .iter()
            .try_fold(text.to_owned(), |text, edit| yaml::apply(&text, edit))?,
        Syntax::Dotenv => return Err(EditError("it holds variables, and no servers".into())),
    };
    let uncertain = || EditError("its layout cannot be edited with certainty".into());
    let result = parse(&edited, syntax).map_err(|_| uncertain())?.to_json();
    let holds = |edit: &Edit| match edit {
        Edit::Set(path, value) => {
            path.iter().try_fold(&result, |node, key| child(node, key)) == Some(value)
        }
        Edit::Rename(..) | Edit::Move(..) => true,
    };
    if edits.iter().all(holds) {
        Ok(edited)
    } else {
        Err(uncertain())
    }
}

/// Writes an object as a new document.
pub fn render(value: &Json, syntax: Syntax) -> String {
    match syntax {
        Syntax::Json => format!("{value:#}\n"),
        Syntax::Toml => toml::render(value),
        Syntax::FrontMatter => format!("---\n{}\n---\n", yaml::block(value, 0, "\n").trim_start()),
        Syntax::Dotenv => String::new(),
    }
}

fn line_end(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// A member of an object, or of an object in a list.
fn child<'j>(parent: &'j Json, key: &str) -> Option<&'j Json> {
    parent
        .get(key)
        .or_else(|| parent.as_array()?.iter().find_map(|item| item.get(key)))
}
