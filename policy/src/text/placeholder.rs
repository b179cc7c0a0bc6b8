//! What a README writes where its reader's own value goes: `<project-ref>`, `your-aws-profile` or
//! `/path/to/repo`. `secret::slots` finds those that stand for a credential.

use std::ops::Range;

use super::secret::words;
use super::template;

#[derive(Debug, Clone)]
pub struct Placeholder<'a> {
    pub range: Range<usize>,
    /// The name that it is assigned to within the text; empty if there is none.
    pub label: &'a str,
    /// What its own words say that it stands for.
    pub meaning: String,
}

pub fn find(text: &str) -> Vec<Placeholder<'_>> {
    let mut found = Vec::new();
    // In markup, `<name>` is a tag, and in a regular expression a group.
    let is_markup = text.contains('>') && text.contains("</") && !text.starts_with("</");
    if is_markup || text.contains("(?<") || text.contains("(?P<") {
        return found;
    }
    let mut previous = "";
    for range in values(text) {
        let value = &text[range.clone()];
        let is_assigned = text[..range.start]
            .trim_end_matches([' ', '"'])
            .ends_with(['=', ':']);
        let label = if is_assigned { previous } else { "" };
        if is_example_path(value) {
            let name = value.rsplit(['/', '\\']).next().unwrap_or_default();
            let meaning = if name.contains('.') { "file" } else { "folder" };
            found.push(Placeholder {
                range,
                label,
                meaning: meaning.into(),
            });
        } else {
            found.extend(marks(value).map(|mark| Placeholder {
                label: if mark.len() == value.len() { label } else { "" },
                meaning: meaning(&value[mark.clone()]),
                range: range.start + mark.start..range.start + mark.end,
            }));
        }
        previous = value;
    }
    found
}

/// The names and values of a text, each with any `<a b>` or reference in it whole.
fn values(text: &str) -> Vec<Range<usize>> {
    let mut references = template::references(text).peekable();
    let (mut values, mut start, mut resume) = (Vec::new(), 0, 0);
    let mut is_url = false;
    for (at, c) in text.char_indices() {
        if let Some(reference) = references.next_if(|reference| reference.start <= at) {
            resume = resume.max(reference.end);
        }
        if at < resume {
            continue;
        }
        resume = at + bracketed(&text[at..]).unwrap_or(0);
        is_url |= text[at..].starts_with("://");
        let is_drive = at == start + 1 && text[at + c.len_utf8()..].starts_with(['\\', '/']);
        if c.is_whitespace() || "=,&?;\"".contains(c) || (c == ':' && !is_url && !is_drive) {
            values.push(start..at);
            (start, is_url) = (at + c.len_utf8(), false);
        }
    }
    values.push(start..text.len());
    values.retain(|range| !range.is_empty());
    values
}

/// The length of the `<project ref>` or `[YOUR-KEY]` that a text starts with.
fn bracketed(text: &str) -> Option<usize> {
    if let Some(inner) = text.strip_prefix("{{") {
        let name = &inner[..inner.bytes().take(80).position(|byte| byte == b'}')?];
        let is_shouted = |byte: u8| byte.is_ascii_uppercase() || byte == b'_';
        let is_blank =
            name.len() > 2 && name.bytes().all(is_shouted) && inner[name.len()..].starts_with("}}");
        return is_blank.then_some(name.len() + 4);
    }
    let close = match text.chars().next()? {
        '<' => b'>',
        '[' => b']',
        '{' => b'}',
        _ => return None,
    };
    let end = text.bytes().take(80).position(|byte| byte == close)?;
    let inside = &text[1..end];
    let is_name = inside.starts_with(|c: char| c.is_ascii_alphabetic())
        && !inside.ends_with(' ')
        && inside
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || " -_./\\".contains(c));
    // Square and curly brackets also belong to Python's extras and to servers' own templates.
    let names_an_id = close == b'}'
        && matches!(&words(inside)[..], [_, .., last] if last == "id" || last == "ref");
    (is_name && (close == b'>' || names_an_id || addresses_reader(inside))).then_some(end + 1)
}

/// `your-org`, `yourcompany`, `PROJECT_ID_HERE` or `REPLACE_ME`
fn addresses_reader(word: &str) -> bool {
    const JOINED: [&str; 9] = [
        "username", "user", "name", "company", "domain", "org", "project", "team", "instance",
    ];
    let words = words(word);
    match Vec::from_iter(words.iter().map(String::as_str)).as_slice() {
        ["your", _, ..] | ["replace" | "change", "me" | "this", ..] | ["my", _, "id"] => true,
        ["replace" | "change", "with", next, ..] => {
            ["your", "actual", "real"].contains(next) || !word.contains(char::is_lowercase)
        }
        ["insert" | "enter" | "add" | "put", "your", ..] | [_, _, .., "here"] => true,
        [one] => {
            ["changeme", "replaceme"].contains(one)
                || ((6..=40).contains(&one.len()) && one.bytes().all(|byte| byte == b'x'))
                || one
                    .strip_prefix("your")
                    .is_some_and(|rest| JOINED.contains(&rest))
        }
        _ => false,
    }
}

/// The bracketed names in a value, and its words that address the reader.
fn marks(value: &str) -> impl Iterator<Item = Range<usize>> {
    let mut references = template::references(value).peekable();
    let mut at = 0;
    std::iter::from_fn(move || {
        while let Some(first) = value[at..].chars().next() {
            if let Some(reference) = references.next_if(|reference| reference.start <= at) {
                at = at.max(reference.end);
                continue;
            }
            let (start, rest) = (at, &value[at..]);
            if let Some(length) = bracketed(rest) {
                at += length;
                if is_syntax(&value[..start], &value[start..at]) {
                    continue;
                }
                return Some(start..at);
            }
            let is_word_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
            let length = rest.bytes().take_while(is_word_byte).count();
            at += length.max(first.len_utf8());
            if first != '-' && addresses_reader(&rest[..length]) {
                return Some(start..at);
            }
        }
        None
    })
}

/// A type's parameter, as in `List<String>`.
fn is_syntax(before: &str, bracketed: &str) -> bool {
    let is_type =
        bracketed[1..].starts_with(char::is_uppercase) && !bracketed.contains(['_', '-', ' ']);
    is_type && before.ends_with(char::is_alphanumeric)
}

fn is_example_path(value: &str) -> bool {
    if !value.contains(['/', '\\']) || value.contains("://") || template::has_reference(value) {
        return false;
    }
    let lower = value.to_ascii_lowercase();
    let parts: Vec<_> = lower
        .split(['/', '\\'])
        .filter(|it| !it.is_empty())
        .collect();
    let is_rooted = value.starts_with(['/', '~', '.']) || value.get(1..2) == Some(":");
    let is_example = |pair: &[&str]| {
        matches!(
            pair,
            ["path", "to"]
                | ["absolute" | "full" | "your", "path"]
                | ["users" | "home", "username" | "you"]
        )
    };
    // `/v1/users/me` is a route.
    let is_home = ["/Users/", "/home/", r"\Users\"].iter().any(|homes| {
        let user = value
            .split_once(homes)
            .and_then(|(_, rest)| rest.split(['/', '\\']).next());
        matches!(user, Some("me" | "name"))
    });
    is_home || parts.windows(2).any(is_example) || (is_rooted && marks(value).next().is_some())
}

fn meaning(mark: &str) -> String {
    const FILLER: [&str; 12] = [
        "your", "here", "insert", "enter", "add", "put", "replace", "change", "me", "with", "this",
        "the",
    ];
    let mut words = words(mark);
    words.retain(|word| !FILLER.contains(&word.as_str()));
    words.truncate(4);
    let meaning = words.join("-");
    meaning.strip_prefix("your").unwrap_or(&meaning).to_owned()
}
