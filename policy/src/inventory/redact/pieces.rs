//! The stretches of a text that could be private.

use std::ops::Range;

use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::text::template::{self, Reference, Spelling};

/// Where a text stands in its entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// It names something, such as a tool.
    Name,
    /// It is a URL, or an argument of a package or image.
    Word,
    /// It is a variable's or header's value.
    Value,
    /// Nothing is known of it, as of a local program's arguments.
    Hidden,
}

pub struct Piece<'t> {
    pub range: Range<usize>,
    /// The name that it is the value of, if it has one.
    pub label: &'t str,
    /// The name of the reference that it follows.
    pub after: Option<&'t str>,
}

/// A text's references, less those that may be part of a password, as in `pa$word`.
pub fn references(text: &str) -> impl Iterator<Item = Reference<'_>> {
    template::references(text).filter(move |it| {
        let is_apart = !text[..it.start].ends_with(char::is_alphanumeric);
        let is_name = it.name.chars().all(|c| c.is_ascii_uppercase() || c == '_')
            || (it.name.contains('_') && !it.name.contains(char::is_lowercase));
        it.spelling != Spelling::Bare || (is_apart && is_name)
    })
}

/// No piece holds a reference, and each reference's default is one.
pub fn pieces<'t>(text: &'t str, key: &'t str, place: Place) -> Vec<Piece<'t>> {
    let references: Vec<_> = references(text).collect();
    let values = match place {
        Place::Name => Vec::new(),
        Place::Word => values_in_word(&outline(text, &references), 0),
        Place::Value => vec![(0..0, 0..text.len())],
        // A parameter takes no flag, so the dashes have to stay.
        Place::Hidden => vec![(
            0..0,
            text.len() - text.trim_start_matches('-').len()..text.len(),
        )],
    };
    let mut pieces = Vec::new();
    for (name, value) in values {
        let label = if place == Place::Value {
            key
        } else {
            &text[name]
        };
        let (mut start, mut after) = (value.start, None);
        for reference in references.iter().filter(|it| value.contains(&it.start)) {
            pieces.push(Piece {
                range: start..reference.start,
                label,
                after,
            });
            (start, after) = (reference.end, Some(reference.name));
        }
        pieces.push(Piece {
            range: start..value.end,
            label,
            after,
        });
    }
    if place == Place::Word {
        let keys = keys_in(&outline(text, &references)).into_iter();
        pieces.extend(keys.map(|range| Piece {
            range,
            label: "",
            after: None,
        }));
    }
    for reference in references {
        let (end, length) = (reference.end - 1, reference.default.map_or(0, str::len));
        pieces.push(Piece {
            range: end - length..end,
            label: reference.name,
            after: None,
        });
    }
    pieces.retain(|piece| !piece.range.is_empty());
    pieces
}

/// The stretches that may be a key, though the scanner is not sure enough to fail them: a UUID, or a
/// long run of letters and digits. A host, a commit and an image's digest are none.
pub fn keys_in(text: &str) -> Vec<Range<usize>> {
    let after_host = |at: usize| {
        text[at + 3..]
            .find('/')
            .map_or(text.len(), |path| at + 3 + path)
    };
    let start = text.find("://").map_or(0, after_host);
    let is_run = |part: &str| {
        part.len() >= 16 && part.contains(char::is_numeric) && part.contains(char::is_alphabetic)
    };
    let is_uuid = |word: &str| word.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    let mut keys = Vec::new();
    for word in text[start..].split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)) {
        let Some(range) = text.substr_range(word) else {
            continue;
        };
        let is_pin = text[..range.start].ends_with(['@', '#', ':'])
            && word.bytes().all(|it| it.is_ascii_hexdigit());
        let is_seal = text[..range.start].ends_with('<');
        keys.extend(
            (!is_pin && !is_seal && (is_uuid(word) || word.split(['-', '_']).any(is_run)))
                .then_some(range.start..range.end),
        );
    }
    keys
}

/// What a report may seal of this text, wherever it stands.
pub fn possible_seals(text: &str) -> impl Iterator<Item = &str> {
    let all = [Place::Word, Place::Value, Place::Hidden].into_iter();
    all.flat_map(|place| pieces(text, "", place))
        .map(|piece| &text[piece.range])
}

/// The text with each reference blotted out, so that every client's spelling is cut alike.
fn outline(text: &str, references: &[Reference]) -> String {
    let mut outline = text.to_owned();
    for Reference { start, end, .. } in references {
        outline.replace_range(start..end, &"$".repeat(end - start));
    }
    outline
}

/// The name and the value of each assignment, header or query's pair in a word, from an offset on.
/// Where those cannot be told from the rest, as in a shell line, all of it is one value.
fn values_in_word(word: &str, start: usize) -> Vec<(Range<usize>, Range<usize>)> {
    let rest = &word[start..];
    let is_bare = |text: &str| !text.contains(|c: char| c.is_whitespace() || "=:".contains(c));
    let is_path = rest.starts_with(['/', '.', '~', '$']) || rest.get(1..3) == Some(":\\");
    let is_time = || OffsetDateTime::parse(rest, &Rfc3339).is_ok();
    if is_bare(rest) || is_time() || (is_path && is_bare(&rest.replace(':', ""))) {
        return Vec::new();
    }
    let whole = vec![(0..0, start..word.len())];
    let Some((name, value)) = rest
        .split_once(['=', ':'])
        .filter(|(name, _)| is_bare(name))
    else {
        return whole;
    };
    let after_name = start + name.len();
    match &word[after_name..] {
        address if address.starts_with("://") && address.contains(char::is_whitespace) => whole,
        address if address.starts_with("://") || name.contains('?') => {
            values_in_address(word, start)
        }
        // `--flag=value` says no more than `--flag value` does.
        assigned if start == 0 && name.starts_with("--") && assigned.starts_with('=') => {
            values_in_word(word, after_name + 1)
        }
        _ => vec![(
            start..after_name,
            word.len() - value.trim_start().len()..word.len(),
        )],
    }
}

/// Its login, its query's values and its fragment.
fn values_in_address(word: &str, start: usize) -> Vec<(Range<usize>, Range<usize>)> {
    let find = |mark, end| word[start..end].find(mark).map_or(end, |at| start + at);
    let fragment = find('#', word.len());
    let mut at = find('?', fragment) + 1;
    let mut values = vec![(0..0, (fragment + 1).min(word.len())..word.len())];
    let host = word[start..]
        .find("://")
        .map_or(word.len(), |at| start + at + 3);
    let authority = word[host..]
        .split(['/', '?', '#'])
        .next()
        .unwrap_or_default();
    let login = authority
        .rsplit_once('@')
        .filter(|(login, _)| *login != "git");
    values.extend(login.map(|(login, _)| (0..0, host..host + login.len())));
    for pair in word
        .get(at..fragment)
        .into_iter()
        .flat_map(|it| it.split('&'))
    {
        let end = at + pair.len();
        values.push(match pair.find('=') {
            Some(length) => (at..at + length, at + length + 1..end),
            None => (0..0, at..end),
        });
        at = end + 1;
    }
    values
}
