//! The values that a report may show, because they are plainly no secret. A password can look like
//! any word, so for most of them the name and the form must both say so.

use super::pieces::Piece;
use crate::resolve::{Fetcher, folders, index, variables};
use crate::text::secret;

/// The last words of the names of settings that are made of words.
const WORDY: &str = "mode level env environment format lang language locale tz timezone transport toolset \
    toolsets tools features browser profile database schema namespace cluster provider type";
/// And of those that have numbers too.
const NUMBERED: &str = "region zone location host hostname domain port timeout limit version model";
/// What services call the folders in their addresses. Any other may be a webhook's key.
const PATH_WORDS: &str = "api rest graphql mcp sse wiki jira confluence grafana gitlab";

fn ends_in(name: &str, endings: &str) -> bool {
    // `PGHOST` and `PGDATABASE` run their words together.
    let last = secret::words(name).pop().unwrap_or_default();
    endings
        .split_whitespace()
        .any(|it| it == last.trim_start_matches("pg") || it == last)
}

/// Whether a variable of this name holds a setting, and so no credential.
pub fn names_setting(name: &str) -> bool {
    !secret::is_secret_name(name) && (ends_in(name, WORDY) || ends_in(name, NUMBERED))
}

pub fn is_plain(text: &str, piece: &Piece) -> bool {
    let (value, label) = (&text[piece.range.clone()], piece.label);
    if value.len() < text.len() && is_glue(value) {
        return true;
    }
    let is_in_folder = piece.after.is_some_and(is_folder) && is_path(value);
    let is_known = || is_switch(value) || is_setting(label, value) || is_address(label, value);
    !label.is_empty() && !secret::is_secret_name(label) && (is_in_folder || is_known())
}

/// What stands around a reference, as in `Bearer ${TOKEN}`.
fn is_glue(text: &str) -> bool {
    let is_scheme =
        |word: &str| ["bearer", "basic", "token", "apikey"].contains(&&*word.to_lowercase());
    let is_punctuation = text.len() <= 3 && text.chars().all(|c| " /:.,;@-_=".contains(c));
    is_punctuation || text.strip_suffix(' ').is_some_and(is_scheme)
}

fn is_folder(name: &str) -> bool {
    folders::is_home(name) || folders::is_plugins(name) || name.starts_with("workspace")
}

fn is_path(text: &str) -> bool {
    text.starts_with('/')
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c))
}

fn is_switch(text: &str) -> bool {
    ["true", "false", "yes", "no", "on", "off", "0", "1"]
        .iter()
        .any(|it| text.eq_ignore_ascii_case(it))
}

fn is_setting(name: &str, text: &str) -> bool {
    let has_numbers = ends_in(name, NUMBERED);
    let is_word = |word: &str| {
        word.len() <= 20
            && word
                .chars()
                .all(|c| c.is_ascii_alphabetic() || (has_numbers && c.is_ascii_digit()))
    };
    names_setting(name) && text.len() <= 100 && text.split([',', '-', '_', '.', '/']).all(is_word)
}

/// A service's address with no login or query, or that of a package index.
fn is_address(name: &str, text: &str) -> bool {
    let Some((_, address)) = text.split_once("://") else {
        return false;
    };
    let is_index =
        |fetcher| variables::effect(name, text, Some(fetcher)) == Some(variables::Effect::Index);
    if Fetcher::ALL.into_iter().any(is_index) {
        return index::listed(text).is_some() && super::keys_in(text).is_empty();
    }
    let is_usual = |folder: &str| {
        let is_version = folder
            .strip_prefix('v')
            .is_some_and(|it| it.parse::<u8>().is_ok());
        folder.is_empty() || is_version || PATH_WORDS.split(' ').any(|word| word == folder)
    };
    let is_origin = |c: char| c.is_ascii_alphanumeric() || ".-:/".contains(c);
    text.chars().all(is_origin) && address.split('/').skip(1).all(is_usual)
}
