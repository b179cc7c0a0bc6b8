//! What the service can do about a finding.

use url::form_urlencoded::Serializer;

use crate::text::secret;

/// Proxies refuse long addresses, so past this the form opens empty.
const SNIPPET_BYTES: usize = 2000;

/// Its texts hold no credential.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Help {
    /// Ask for the entry in this snippet.
    Request { team: String, snippet: String },
    /// Have an admin trust this index.
    TrustIndex(String),
}

impl Help {
    pub fn trust_index(address: &str) -> Self {
        Self::TrustIndex(secret::mask(address).into_owned())
    }

    /// The page with the form for it, filled in.
    pub fn link(&self, service_url: &str) -> String {
        let mut query = Serializer::new(String::new());
        let path = match self {
            Self::Request { team, snippet } => {
                query.append_pair("team", team);
                if snippet.len() < SNIPPET_BYTES {
                    query.append_pair("snippet", snippet);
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
