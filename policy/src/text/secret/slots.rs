//! The places in a text where a credential stands, or where a README leaves room for one.

use std::ops::Range;

use super::login;
use super::names::{Naming, is_connection_name, is_identifier_name};
use super::values::{has_vendor_shape, is_credential, is_placeholder, looks_random};
use crate::text::{bounds, template};

#[derive(Debug, Clone)]
pub struct Slot<'a> {
    pub range: Range<usize>,
    /// The name that introduces it; empty if only its shape shows it.
    pub label: &'a str,
    pub is_placeholder: bool,
}

/// The slots in a value, given the name of its variable, header or flag if it has one. Also reads
/// the URLs, JSON, flags and assignments inside it. Slots may overlap.
pub fn slots<'a>(name: &'a str, text: &'a str) -> Vec<Slot<'a>> {
    let mut search = Search {
        name,
        text,
        slots: Vec::new(),
        judged: 0,
    };
    if !name.is_empty() && text.len() >= 3 && !text.starts_with("{\"") {
        search.value(name, Naming::of(name), 0..text.len());
    }
    let (bytes, mut start, mut previous) = (text.as_bytes(), 0, name);
    while start < bytes.len() {
        let length = bytes[start..]
            .iter()
            .take_while(|byte| is_word_byte(**byte))
            .count();
        if length > 0 {
            search.word(start..start + length, previous);
            previous = &text[start..start + length];
        }
        start += length.max(1);
    }
    let key = text.find("PRIVATE KEY-----");
    if let Some(start) = key.filter(|start| text.len() > start + 80) {
        search.secret("private key", start..text.len());
    }
    search.slots
}

struct Search<'a> {
    name: &'a str,
    text: &'a str,
    slots: Vec<Slot<'a>>,
    /// Where the last assigned value ended.
    judged: usize,
}

impl<'a> Search<'a> {
    fn secret(&mut self, label: &'a str, range: Range<usize>) {
        self.slots.push(Slot {
            range,
            label,
            is_placeholder: false,
        });
    }

    /// A word may be a credential itself, or introduce one.
    fn word(&mut self, place: Range<usize>, previous: &str) {
        let (word, after) = (&self.text[place.clone()], &self.text[place.end..]);
        let shifted = |range: Range<usize>, by: usize| by + range.start..by + range.end;
        let is_random = word.split(['-', '_', '.']).any(looks_random);
        if has_vendor_shape(word) || (is_random && !is_identifier_name(previous)) {
            return self.secret("", place);
        }
        if let Some(address) = after.strip_prefix("://") {
            if let Some(password) = login::in_url(word, address) {
                let range = shifted(password, place.end + 3);
                if &self.text[range.clone()] == "password" {
                    self.slots.push(Slot {
                        range,
                        label: "password",
                        is_placeholder: true,
                    });
                } else {
                    self.value("password", Naming::Password, range);
                }
            }
            // The user part has been read.
            self.judged = self.judged.max(place.end + 4);
            return;
        }
        let before = &self.text[..place.start];
        if place.start < self.judged || after.is_empty() || before.ends_with(['/', '@']) {
            return;
        }
        let is_flag = word.starts_with("--") || word == "Bearer";
        let may_assign = is_flag
            || after
                .trim_start_matches(['\\', '"', '\'', ' '])
                .starts_with([':', '=']);
        let naming = if may_assign {
            Naming::of(word)
        } else {
            Naming::Plain
        };
        if naming != Naming::Plain
            && let Some(value) = assigned(after, is_flag)
        {
            self.judged = place.end + value.end;
            self.value(word, naming, shifted(value, place.end));
        } else if after.starts_with([':', '/']) && !login::is_bare_scheme(word) {
            let is_connection = after.as_bytes().iter().take(512).any(|byte| *byte == b'@')
                && [self.name, previous].into_iter().any(is_connection_name);
            if let Some(password) = login::without_scheme(after, is_connection) {
                self.value("password", Naming::Password, shifted(password, place.end));
            }
        }
    }

    /// What a credential's name introduces: a reference's default, or the value less its scheme.
    fn value(&mut self, label: &'a str, naming: Naming, place: Range<usize>) {
        if naming == Naming::Plain {
            return;
        }
        let bare = without_scheme(&self.text[place.clone()]);
        let start = place.end - bare.len();
        // A `$` inside a password starts no reference.
        let is_meant =
            |r: &template::Reference| r.spelling != template::Spelling::Bare || r.start == 0;
        let mut references = template::references(bare).filter(is_meant).peekable();
        if references.peek().is_none() {
            let (value, range) = (bare.trim_end(), start..start + bare.trim_end().len());
            if is_credential(value, naming) {
                self.secret(label, range);
            } else if naming.is_secret() && value.len() >= 3 && is_placeholder(value) {
                self.slots.push(Slot {
                    range,
                    label,
                    is_placeholder: true,
                });
            }
        }
        for reference in references {
            if let Some(default) = reference.default.filter(|it| is_credential(it, naming)) {
                let end = start + reference.end - 1;
                self.secret(label, end - default.len()..end);
            }
        }
    }
}

/// `abc` of `Bearer abc`
fn without_scheme(value: &str) -> &str {
    let is_scheme = |word: &str| {
        ["bearer", "basic", "token", "apikey", "bot"]
            .iter()
            .any(|scheme| word.eq_ignore_ascii_case(scheme))
    };
    match value.trim_start().split_once(' ') {
        Some((word, rest)) if is_scheme(word) => rest.trim_start(),
        _ => value.trim_start(),
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

/// The value that `after` assigns to the word before it: `=v`, `: v`, `": "v"`, `:-v}`, or ` v`
/// after a flag.
fn assigned(after: &str, is_flag: bool) -> Option<Range<usize>> {
    let closed = after.trim_start_matches(['\\', '"', '\'']);
    let spaced = closed.trim_start();
    let separated = match spaced
        .strip_prefix(":-")
        .or_else(|| spaced.strip_prefix(['=', ':']))
    {
        Some(rest) => rest.trim_start(),
        None if is_flag && (spaced.len() < closed.len() || spaced.starts_with(',')) => {
            spaced.trim_start_matches([',', ' '])
        }
        None => return None,
    };
    let value = separated.trim_start_matches(['\\', '"', '\'']);
    let quote = separated[..separated.len() - value.len()]
        .chars()
        .next_back();
    if quote.is_none() && value.starts_with(['-', '{', '[']) && !value.starts_with("{env:") {
        return None;
    }
    let scheme = ["bearer ", "basic ", "token "].iter().find(|s| {
        value
            .get(..s.len())
            .is_some_and(|v| v.eq_ignore_ascii_case(s))
    });
    let from = scheme.map_or(0, |scheme| scheme.len());
    let rest = &value[from..value.floor_char_boundary(bounds::STRING_BYTES)];
    let length = match (
        quote,
        template::references(rest)
            .next()
            .filter(|reference| reference.start == 0),
    ) {
        (Some(quote), _) => rest
            .find(quote)
            .map(|end| rest[..end].trim_end_matches('\\').len()),
        (None, Some(reference)) => Some(reference.end),
        (None, None) if rest.starts_with('<') => rest.find('>').map(|end| end + 1),
        (None, None) => rest.find(|c: char| {
            c.is_whitespace() || matches!(c, '"' | '\'' | '&' | ';' | ',' | '}' | '\\')
        }),
    };
    let start = after.len() - value.len();
    Some(start..start + from + length.unwrap_or(rest.len()))
}
