//! The address of a remote server.

use url::{Position, Url};

use crate::text::template;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Endpoint {
    /// As written.
    pub url: String,
    /// Without user, default port, query, fragment or final slash. None if the host is a variable
    /// or unreadable.
    pub id: Option<String>,
    pub host: Option<String>,
}

/// Stands for a reference while a URL is parsed.
const VARIABLE: &str = "mcpolicy-variable";

impl Endpoint {
    pub fn read(text: &str) -> Self {
        // With its variables unset, a URL goes where its defaults say.
        let with_defaults =
            template::replace(text, |reference| reference.default.map(str::to_owned));
        let host = |url: &Url| url.host_str().and_then(host_name);
        let mut variables = Vec::new();
        let marked = template::replace(text, |reference| {
            variables.push(&text[reference.start..reference.end]);
            Some(VARIABLE.into())
        });
        let parsed = Url::parse(&marked)
            .ok()
            .filter(|url| !url[Position::BeforeHost..Position::AfterPort].contains(VARIABLE));
        let id = parsed.as_ref().map(|url| {
            let skipped = url[..Position::BeforeHost].matches(VARIABLE).count();
            let mut variables = variables.iter().skip(skipped).copied().chain([""]);
            let path = url.path().trim_end_matches('/').split(VARIABLE).enumerate();
            let path: String = path
                .flat_map(|(i, part)| {
                    [
                        if i == 0 {
                            ""
                        } else {
                            variables.next().unwrap_or("")
                        },
                        part,
                    ]
                })
                .collect();
            let name = url.host_str().unwrap_or_default().trim_end_matches('.');
            format!(
                "{}://{name}{}{path}",
                url.scheme(),
                &url[Position::AfterHost..Position::AfterPort]
            )
        });
        let host = parsed
            .as_ref()
            .and_then(host)
            .or_else(|| host(&Url::parse(&with_defaults).ok()?));
        Self {
            url: text.to_owned(),
            id,
            host,
        }
    }

    /// The query's pairs in order of name, with references reduced to their shape.
    pub fn query(&self) -> Vec<String> {
        let query = self
            .url
            .split('#')
            .next()
            .and_then(|url| url.split_once('?'))
            .map_or("", |(_, query)| query);
        let decode = |pair| {
            percent_encoding::percent_decode_str(&template::shape(pair))
                .decode_utf8_lossy()
                .into_owned()
        };
        let mut pairs: Vec<_> = query
            .split('&')
            .filter(|pair| !pair.is_empty())
            .map(decode)
            .collect();
        pairs.sort();
        pairs
    }
}

/// A host in the one spelling that blocks compare: lower case, ASCII, no escapes and no final dot.
pub fn host_name(text: &str) -> Option<String> {
    let host = url::Host::parse(text).ok()?.to_string();
    let host = host.trim_end_matches('.');
    (!host.is_empty() && !host.contains(['$', '{', '*'])).then(|| host.to_owned())
}

/// The host of every URL in a text.
pub(super) fn hosts_in(text: &str) -> impl Iterator<Item = String> {
    text.split("://").skip(1).filter_map(|rest| {
        // A login is often made of references, whose braces end nothing.
        let rest = template::replace(rest, |_| Some("$".into()));
        let end = rest.find(|c: char| c.is_whitespace() || "/\\?#\"',;|&)}".contains(c));
        let address = rest[..end.unwrap_or(rest.len())].rsplit('@').next()?;
        host_name(
            address
                .find(']')
                .map_or(address.split(':').next()?, |bracket| &address[..=bracket]),
        )
    })
}
