//! Whether what a config writes is one of a release's choices.

use std::borrow::Cow;

use super::{Blank, Choices, Piece, pieces};
use crate::release::{Launch, Release};
use crate::text::template::{self, Reference};

impl Release {
    /// The spelling that these words, in canonical spelling, are. They may keep a reference that has
    /// choices, since clients fill it in before they compare. `fills_parameters` is for a client
    /// whose configs have text in place of each parameter.
    pub fn spelling_for(
        &self,
        words: &[Cow<str>],
        is_url: bool,
        fills_parameters: bool,
    ) -> Option<&Launch> {
        if self.spec.launch.url().is_some() != is_url {
            return None;
        }
        let settle = |(at, word): (usize, _)| self.spec.choices.settle(&self.spec.launch, at, word);
        let words = words.iter().map(|word| &**word).enumerate();
        let words: Vec<_> = words.map(settle).collect::<Option<_>>()?;
        let is_open = |blank: Blank| fills_parameters || blank.is_wildcard();
        self.spellings().iter().find(|spelling| {
            let mut pairs = spelling.words().zip(&words);
            spelling.words().count() == words.len()
                && pairs
                    .all(|(pattern, word)| pattern == word || fits(pattern, word, is_url, is_open))
        })
    }
}

impl Choices {
    /// The word with a value for each reference that has choices. None if it has one where the
    /// release does not.
    fn settle<'w>(&self, launch: &Launch, at: usize, word: &'w str) -> Option<Cow<'w, str>> {
        let value_of = |reference: &Reference| {
            let default = reference.default.map(str::to_owned);
            match self.lists.get(reference.name) {
                Some(list) => default.or(list.first().cloned()),
                None => default.filter(|_| self.any.contains(reference.name)),
            }
        };
        let settled = template::replace(word, value_of);
        if settled == word {
            return Some(settled);
        }
        let bare = without_defaults(word);
        let is_in_place = match launch.words().nth(at) {
            Some(own) => own == bare || self.pasted_url.as_deref() == Some(&bare),
            None => self.optional_args.iter().flatten().any(|own| *own == bare),
        };
        is_in_place.then_some(settled)
    }

    /// Whether a variable's or header's value is what the release's template allows.
    pub fn accepts(&self, approved: &str, value: &str, is_header: bool) -> bool {
        if approved == value {
            return true;
        }
        // Another name in a header would send another secret, and would get round a list.
        let has_list = template::references(approved).any(|it| self.lists.contains_key(it.name));
        let keeps_names = is_header || has_list;
        let is_allowed = |value: &str| {
            let is_it = |approved: &str| {
                is_same(approved, value, keeps_names) || self.fills_in(approved, value)
            };
            is_it(approved) || (has_list && self.expand(&[approved]).iter().any(|it| is_it(&it[0])))
        };
        let unset = template::with_defaults(value);
        is_allowed(&unset) && (unset == value || is_allowed(&without_defaults(value)))
    }

    /// Whether the value has plain text in place of a reference for which any will do.
    fn fills_in(&self, approved: &str, value: &str) -> bool {
        let Some(open) = template::references(approved).find(|it| self.any.contains(it.name))
        else {
            return false;
        };
        let text = value.strip_prefix(&approved[..open.start]);
        let text = text.and_then(|rest| rest.strip_suffix(&approved[open.end..]));
        text.is_some_and(|text| !template::has_reference(text) && !text.contains(char::is_control))
    }
}

fn without_defaults(text: &str) -> Cow<'_, str> {
    template::replace(text, |it| it.default.map(|_| format!("${{{}}}", it.name)))
}

fn is_same(approved: &str, value: &str, keeps_names: bool) -> bool {
    let names = |text| template::references(text).map(|it| template::variable_name(it.name));
    template::shape(approved) == template::shape(value)
        && (!keeps_names || names(approved).eq(names(value)))
}

/// Whether the word has acceptable text in each of the pattern's open blanks, and is otherwise the
/// same.
fn fits(pattern: &str, word: &str, is_url: bool, is_open: impl Fn(Blank) -> bool) -> bool {
    if !pattern.contains('$') {
        return false;
    }
    let pieces = pieces(pattern, is_url);
    let mut rest = word;
    for (at, piece) in pieces.iter().enumerate() {
        let length = match (piece, &pieces[at + 1..]) {
            (Piece::Text(text), _) => rest.starts_with(text).then_some(text.len()),
            (Piece::Blank(_, name), _) if rest.starts_with(&format!("${{{name}}}")) => {
                Some(name.len() + 3)
            }
            (Piece::Blank(blank, _), following) if is_open(*blank) => {
                let end = match following {
                    [Piece::Text(last)] => rest.strip_suffix(last).map(str::len),
                    [Piece::Text(next), ..] => rest.find(next),
                    _ => None,
                };
                end.filter(|end| {
                    blank.accepts(&rest[..*end]) && !template::has_reference(&rest[..*end])
                })
            }
            (Piece::Blank(..), _) => None,
        };
        let Some(length) = length else { return false };
        rest = &rest[length..];
    }
    rest.is_empty()
}
