//! A command with its variables, or a URL with its headers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::OAuth;
use super::choices::{Blank, Piece, pieces};
use crate::resolve::{self, Resolution};
use crate::text::command_line;
use crate::text::template::{self, Reference, Spelling};

/// Variables or headers, with references in canonical spelling.
pub type Values = BTreeMap<String, String>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    Http,
    Sse,
}

impl Transport {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Sse => "sse",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum Launch {
    Stdio {
        argv: Vec<String>,
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        env: BTreeMap<String, String>,
    },
    Remote {
        url: String,
        transport: Transport,
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        headers: BTreeMap<String, String>,
        #[serde(default, skip_serializing_if = "OAuth::is_empty")]
        oauth: OAuth,
    },
}

impl Launch {
    /// Empty for a remote server.
    pub fn argv(&self) -> &[String] {
        match self {
            Self::Stdio { argv, .. } => argv,
            Self::Remote { .. } => &[],
        }
    }

    pub fn url(&self) -> Option<&str> {
        match self {
            Self::Stdio { .. } => None,
            Self::Remote { url, .. } => Some(url),
        }
    }

    /// The variables of a local server, or the headers of a remote one.
    pub fn values(&self) -> &Values {
        match self {
            Self::Stdio { env, .. } => env,
            Self::Remote { headers, .. } => headers,
        }
    }

    /// The command line or URL, for people to read.
    pub fn line(&self) -> String {
        self.url()
            .map_or_else(|| command_line(self.argv()), str::to_owned)
    }

    /// What clients compare: each argument, or the URL.
    pub fn words(&self) -> impl Iterator<Item = &str> + Clone {
        self.argv().iter().map(String::as_str).chain(self.url())
    }

    /// The references in its words that a client fills in. A bare `$NAME` is a shell's.
    pub fn parameters(&self) -> impl Iterator<Item = Reference<'_>> {
        let references = self.words().flat_map(template::references);
        references.filter(|reference| reference.spelling == Spelling::Braced)
    }

    pub fn has_parameter(&self) -> bool {
        self.parameters().next().is_some()
    }

    /// The URL with this in each place that clients match by a wildcard.
    pub fn url_with(&self, fill: impl Fn(Blank) -> &'static str) -> Option<String> {
        let piece = |piece| match piece {
            Piece::Text(text) => text.to_owned(),
            Piece::Blank(blank, _) if blank.is_wildcard() => fill(blank).into(),
            Piece::Blank(_, name) => format!("${{{name}}}"),
        };
        Some(pieces(self.url()?, true).into_iter().map(piece).collect())
    }

    pub fn has_wildcard(&self) -> bool {
        self.has_parameter() && self.url_with(|_| "").as_deref() != self.url()
    }

    /// The same kind of launch, with other words and values.
    pub(crate) fn respelt(&self, words: Vec<String>, values: Values) -> Self {
        match self {
            Self::Stdio { .. } => Self::Stdio {
                argv: words,
                env: values,
            },
            Self::Remote {
                transport, oauth, ..
            } => Self::Remote {
                url: words.concat(),
                transport: *transport,
                headers: values,
                oauth: oauth.clone(),
            },
        }
    }

    /// Whether it is reached through a socket or pipe, which only VS Code can do.
    pub fn is_socket(&self) -> bool {
        self.url().is_some_and(|url| !url.starts_with("http"))
    }

    /// Whether `cmd /c` in front of the argv starts the same thing. cmd would reinterpret some
    /// characters, and whatever a parameter holds.
    pub fn has_cmd_spelling(&self) -> bool {
        let is_plain = |word: &String| {
            !word.is_empty()
                && !word.contains(|c: char| c.is_control() || "&|<>^%\"()!$".contains(c))
        };
        !self.argv().is_empty() && self.argv().iter().all(is_plain)
    }

    pub fn resolve(&self) -> Resolution {
        match self {
            Self::Stdio { argv, env } => resolve::command(
                argv.iter().map(String::as_str),
                env.iter().map(|(name, value)| (&**name, &**value)),
            ),
            Self::Remote { url, .. } => resolve::url(url),
        }
    }
}
