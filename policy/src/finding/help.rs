//! What the service can do about a finding.

use serde_json::Value as Json;
use url::form_urlencoded::Serializer;

use crate::text::secret;

/// Proxies refuse long addresses, so past this the form opens empty.
const SNIPPET_BYTES: usize = 2000;

/// Stands for a credential in a snippet. The review turns it into a reference.
pub(crate) const BLANK: &str = "<secret>";

/// Its texts hold no credential.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Help {
    /// Ask for the entry in this snippet.
    Request { team: String, snippet: Json },
    /// Have an admin trust this index.
    TrustIndex(String),
}

impl Help {
    pub fn trust_index(address: &str) -> Self {
        Self::TrustIndex(secret::mask(address).into_owned())
    }

    /// Takes out the credentials that only another field shows to be one.
    pub(crate) fn conceal(&mut self, known: &secret::Known) {
        let mut pending = match self {
            Self::Request { snippet, .. } => vec![snippet],
            Self::TrustIndex(address) => {
                return *address = known.replace(address, secret::MASK).into();
            }
        };
        while let Some(json) = pending.pop() {
            match json {
                Json::Array(items) => pending.extend(items),
                Json::Object(members) => pending.extend(members.values_mut()),
                Json::String(text) => {
                    *text = secret::replace(text, &known.in_value(text), BLANK).into()
                }
                _ => {}
            }
        }
    }

    /// The page with the form for it, filled in.
    pub fn link(&self, service_url: &str) -> String {
        let mut query = Serializer::new(String::new());
        let path = match self {
            Self::Request { team, snippet } => {
                query.append_pair("team", team);
                let snippet = snippet.to_string();
                if snippet.len() < SNIPPET_BYTES {
                    query.append_pair("snippet", &snippet);
                }
                "/add"
            }
            Self::TrustIndex(address) => {
                query.append_pair("trust", address);
                "/settings"
            }
        };
        format!("{service_url}{path}?{}", query.finish())
    }
}
