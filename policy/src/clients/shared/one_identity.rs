//! For clients whose policy has one pattern for each name. Spellings fit into it only as far as every
//! mix of their words is itself allowed.

use std::collections::HashSet;

use crate::allowlist::{Allowlist, Grant};
use crate::clients::interface::LeftOut;
use crate::release::choices::{Blank, Piece, pieces};
use crate::release::{Launch, Release};

pub(crate) const NO_DENY_LIST: LeftOut =
    "it has no deny list, and something under this wildcard is blocked or revoked";

/// The one launch that a name stands for.
pub(crate) struct Pattern<'g> {
    pub is_url: bool,
    /// For each word, the values that it may have.
    pub words: Vec<Vec<&'g str>>,
}

impl<'g> Pattern<'g> {
    /// From a server's grants, current first. None if the client can run no release of it.
    pub fn of(
        allowlist: &Allowlist,
        grants: &'g [Grant],
        can_run: fn(&Release) -> bool,
    ) -> Option<Self> {
        let is_safe = |grant: &&Grant| !allowlist.denials.are_under_wildcard_of(&grant.release);
        let runnable = grants
            .iter()
            .filter(is_safe)
            .filter(|grant| can_run(&grant.release));
        let mut spellings: Vec<_> = runnable
            .flat_map(|grant| grant.release.spellings())
            .collect();
        let first = *spellings.first()?;
        spellings.retain(|other| {
            other.argv().len() == first.argv().len() && other.argv().first() == first.argv().first()
        });
        let allowed: HashSet<Vec<_>> = spellings.iter().map(|it| it.words().collect()).collect();
        let mut pattern = Self {
            is_url: first.url().is_some(),
            words: first.words().map(|word| vec![word]).collect(),
        };
        for spelling in &spellings[1..] {
            let wider = pattern.with(spelling);
            let mixes = wider
                .words
                .iter()
                .map(Vec::len)
                .fold(1, usize::saturating_mul);
            if mixes == allowed.iter().filter(|it| wider.has(it)).count() {
                pattern = wider;
            }
        }
        Some(pattern)
    }

    fn with(&self, spelling: &'g Launch) -> Self {
        let mut words = self.words.clone();
        for (values, word) in words.iter_mut().zip(spelling.words()) {
            if !values.contains(&word) {
                values.push(word);
            }
        }
        Self { words, ..*self }
    }

    fn has(&self, words: &[&str]) -> bool {
        self.words.len() == words.len()
            && self
                .words
                .iter()
                .zip(words)
                .all(|(values, word)| values.contains(word))
    }

    /// A word's values as a regular expression, given the one for a blank of some name.
    pub fn regex(&self, values: &[&'g str], blank: fn(Blank, &str) -> String) -> String {
        let piece = |piece| match piece {
            Piece::Text(text) => escape(text),
            Piece::Blank(kind, name) => blank(kind, name),
        };
        let value = |word: &&'g str| {
            pieces(word, self.is_url)
                .into_iter()
                .map(piece)
                .collect::<String>()
        };
        match values {
            [only] => value(only),
            _ => format!("(?:{})", Vec::from_iter(values.iter().map(value)).join("|")),
        }
    }
}

pub(crate) fn admits(
    allowlist: &Allowlist,
    grant: &Grant,
    spelling: &Launch,
    can_run: fn(&Release) -> bool,
) -> Result<(), LeftOut> {
    let words: Vec<_> = spelling.words().collect();
    let is_url = spelling.url().is_some();
    let pattern = Pattern::of(allowlist, allowlist.server(&grant.release.alias), can_run);
    if !allowlist.is_enforced() || pattern.is_some_and(|it| it.is_url == is_url && it.has(&words)) {
        Ok(())
    } else if allowlist.denials.are_under_wildcard_of(&grant.release) {
        Err(NO_DENY_LIST)
    } else if !can_run(&grant.release) {
        Err("it cannot express this release, so its policy leaves it out")
    } else if spelling.argv().len() > grant.release.launch().argv().len() {
        Err("its policy fixes the number of arguments, so it takes no optional ones")
    } else {
        Err(
            "it holds one launch for a name, and this release differs from the current one in more than one argument",
        )
    }
}

/// A text as a regular expression that matches only itself, in every common syntax.
fn escape(text: &str) -> String {
    text.chars().fold(String::new(), |mut pattern, c| {
        pattern.extend(r"\.+*?()|[]{}^$".contains(c).then_some('\\'));
        pattern.push(c);
        pattern
    })
}
