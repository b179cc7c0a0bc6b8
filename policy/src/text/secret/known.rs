//! Credentials that have been found in one place, and may be repeated where nothing marks them.

use std::borrow::Cow;
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};

#[derive(Default)]
pub struct Known(Option<AhoCorasick>);

impl Known {
    pub fn new<'a>(values: impl IntoIterator<Item = &'a str>) -> Self {
        let values: Vec<_> = values.into_iter().collect();
        if values.is_empty() {
            return Self(None);
        }
        let searcher = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(values);
        Self(searcher.ok())
    }

    /// Where a value repeats one. A password such as `postgres` counts only as the whole value,
    /// and a short one not inside a longer word.
    pub fn in_value(&self, text: &str) -> Vec<Range<usize>> {
        let is_repeat = |found: &Range<usize>| {
            let is_word = text[found.clone()]
                .bytes()
                .all(|byte| byte.is_ascii_lowercase());
            let is_apart = !text[..found.start].ends_with(char::is_alphanumeric)
                && !text[found.end..].starts_with(char::is_alphanumeric);
            found.len() == text.len() || found.len() >= 12 || (is_apart && !is_word)
        };
        self.anywhere(text).filter(is_repeat).collect()
    }

    /// For text that is only shown, where hiding too much does no harm.
    pub fn anywhere(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let found = self
            .0
            .iter()
            .flat_map(move |searcher| searcher.find_iter(text));
        found.map(|found| found.range())
    }

    pub fn replace<'t>(&self, text: &'t str, with: &str) -> Cow<'t, str> {
        super::replace(text, &Vec::from_iter(self.anywhere(text)), with)
    }
}
