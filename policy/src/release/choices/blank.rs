//! The places in a spelling that stay open, and what may be written there.

use crate::text::template::{self, Spelling};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Blank {
    Subdomain,
    Port,
    PathEnd,
    QueryValue,
    WholeArgument,
    PartOfArgument,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Piece<'w> {
    Text(&'w str),
    /// With the name of its reference.
    Blank(Blank, &'w str),
}

/// A word of a spelling. A reference in a place that cannot stay open counts as text.
pub fn pieces(word: &str, is_url: bool) -> Vec<Piece<'_>> {
    let (mut pieces, mut copied) = (Vec::new(), 0);
    for reference in template::references(word).filter(|it| it.spelling == Spelling::Braced) {
        let (before, after) = (&word[..reference.start], &word[reference.end..]);
        if let Some(blank) = Blank::between(before, after, is_url) {
            pieces.extend([
                Piece::Text(&before[copied..]),
                Piece::Blank(blank, reference.name),
            ]);
            copied = reference.end;
        }
    }
    pieces.push(Piece::Text(&word[copied..]));
    pieces
}

impl Blank {
    fn between(before: &str, after: &str, is_url: bool) -> Option<Self> {
        if !is_url {
            let is_whole = before.is_empty() && after.is_empty();
            return Some(if is_whole {
                Self::WholeArgument
            } else {
                Self::PartOfArgument
            });
        }
        let (_, address) = before.split_once("://")?;
        let has_fixed_domain = || {
            let domain = after
                .strip_prefix('.')
                .and_then(|rest| rest.split(['/', ':']).next());
            domain.is_some_and(|domain| domain.contains('.') && !domain.contains('$'))
        };
        if address.contains('?') {
            Some(Self::QueryValue)
        } else if address.is_empty() && has_fixed_domain() {
            Some(Self::Subdomain)
        } else if ["localhost:", "127.0.0.1:", "[::1]:"].contains(&address)
            && after.starts_with('/')
        {
            Some(Self::Port)
        } else {
            (address.ends_with('/') && after.is_empty()).then_some(Self::PathEnd)
        }
    }

    /// Whether clients match it by a wildcard. The others are parameters, which they fill in.
    pub fn is_wildcard(self) -> bool {
        matches!(self, Self::Subdomain | Self::Port | Self::PathEnd)
    }

    /// The texts that [`Self::accepts`], as a regular expression.
    pub fn regex(self) -> &'static str {
        match self {
            Self::Subdomain => r"[a-z0-9-]+(?:\.[a-z0-9-]+)*",
            Self::Port => "[0-9]{1,5}",
            Self::PathEnd => r"[\w~@-][\w.~@-]*(?:/[\w~@-][\w.~@-]*)*/?",
            Self::QueryValue => "[^&#]*",
            Self::WholeArgument => "[^-].*",
            Self::PartOfArgument => ".*",
        }
    }

    pub fn accepts(self, text: &str) -> bool {
        let is_made_of = |part: &str, is_allowed: fn(u8) -> bool| {
            !part.is_empty() && part.bytes().all(is_allowed)
        };
        let is_label =
            |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        let is_segment = |byte: u8| byte.is_ascii_alphanumeric() || b"_.~@-".contains(&byte);
        match self {
            Self::Subdomain => text.split('.').all(|label| is_made_of(label, is_label)),
            Self::Port => text.len() <= 5 && is_made_of(text, |byte| byte.is_ascii_digit()),
            Self::PathEnd => {
                let mut segments = text.strip_suffix('/').unwrap_or(text).split('/');
                segments.all(|it| {
                    is_made_of(it, is_segment) && !it.starts_with('.') && !it.contains("..")
                })
            }
            Self::QueryValue => !text.contains(['&', '#', '\n']),
            Self::WholeArgument => {
                !text.is_empty() && !text.starts_with('-') && !text.contains('\n')
            }
            Self::PartOfArgument => !text.contains('\n'),
        }
    }

    /// A text that fits, for checking the rest of a URL.
    pub(crate) fn sample(self) -> &'static str {
        if self == Self::Port {
            "49152"
        } else {
            "any-name"
        }
    }

    pub(super) fn meaning(self) -> &'static str {
        match self {
            Self::Subdomain => "any name under that domain, whoever runs it",
            Self::Port => "any port, so any program that listens on the user's machine",
            Self::PathEnd => {
                "any path from there on, so any account or project that the host serves there"
            }
            Self::QueryValue | Self::WholeArgument | Self::PartOfArgument => "any text",
        }
    }
}
