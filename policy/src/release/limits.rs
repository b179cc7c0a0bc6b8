//! What a release may do once it runs, and how it signs in.

use serde::{Deserialize, Serialize};

use crate::read::Role;
use crate::read::document::{Member, Node};
use crate::read::entry::Entry;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Limits {
    /// Only these tools; all of them if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowed_tools: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub denied_tools: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Sandbox>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub startup_timeout_ms: Option<u32>,
}

impl Limits {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn allow(&self, tool: &str) -> bool {
        let has_it = |list: &Vec<String>| list.iter().any(|it| it == tool);
        self.allowed_tools.as_ref().is_none_or(has_it) && !has_it(&self.denied_tools)
    }

    pub fn limit_tools(&self) -> bool {
        self.allowed_tools.is_some() || !self.denied_tools.is_empty()
    }
}

/// Whether a name keeps to what the protocol asks of one.
pub fn is_tool_name(name: &str) -> bool {
    (1..=128).contains(&name.len())
        && name
            .bytes()
            .all(|it| it.is_ascii_alphanumeric() || b"_.-".contains(&it))
}

/// VS Code's sandbox rules.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Sandbox {
    pub filesystem: FilesystemRules,
    pub network: NetworkRules,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct FilesystemRules {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow_write: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deny_read: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deny_write: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct NetworkRules {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allowed_domains: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub denied_domains: Vec<String>,
}

impl Sandbox {
    /// An entry's rules; empty ones if it has none. A rule that is misspelt would not apply, so it
    /// is refused.
    pub fn of(entry: &Entry) -> Result<Self, String> {
        let Some(rules) = entry.extra(Role::SandboxRules).next() else {
            return Ok(Self::default());
        };
        let mut unknown = None;
        let sandbox = serde_ignored::deserialize(rules.node.to_json(), |path| {
            unknown = Some(path.to_string())
        });
        match unknown {
            Some(path) => Err(format!("unknown field `{path}`")),
            None => sandbox.map_err(|error| error.to_string()),
        }
    }

    /// Each list with its name, and whether it allows or denies.
    pub fn lists(&self) -> [(&'static str, &[String], bool); 5] {
        [
            ("allowWrite", &self.filesystem.allow_write, true),
            ("denyRead", &self.filesystem.deny_read, false),
            ("denyWrite", &self.filesystem.deny_write, false),
            ("allowedDomains", &self.network.allowed_domains, true),
            ("deniedDomains", &self.network.denied_domains, false),
        ]
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct OAuth {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    /// A reference.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_secret: Option<String>,
    /// For a provider that takes only one redirect address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub callback_port: Option<u16>,
}

impl OAuth {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// An entry's OAuth settings in any client's spelling, and the other OAuth keys that
    /// could send a sign-in elsewhere.
    pub fn of<'a>(entry: &Entry<'a>) -> (Self, Vec<&'a Member<'a>>) {
        let (mut oauth, mut others) = (Self::default(), Vec::new());
        let flattened = entry
            .extra(Role::OAuth)
            .flat_map(|member| match &*member.key {
                "oauth" | "auth" => member.node.members(),
                _ => std::slice::from_ref(member),
            });
        for member in flattened {
            match &*member.key {
                "clientId" | "client_id" | "CLIENT_ID" | "oauthClientId" => {
                    oauth.client_id = member.node.scalar().map(str::to_owned)
                }
                "scopes" | "scope" => oauth.scopes.extend(
                    strings(&member.node)
                        .flat_map(str::split_whitespace)
                        .map(str::to_owned),
                ),
                "clientSecret" | "client_secret" | "CLIENT_SECRET" => {
                    oauth.client_secret = member.node.scalar().map(str::to_owned)
                }
                "callbackPort" | "callback_port" => {
                    oauth.callback_port = member.node.scalar().and_then(|it| it.parse().ok());
                    others.extend(oauth.callback_port.is_none().then_some(member));
                }
                "enabled" | "enterpriseManaged" => {}
                _ => others.push(member),
            }
        }
        oauth.scopes.sort();
        oauth.scopes.dedup();
        (oauth, others)
    }
}

/// A string, or each string of a list.
pub(super) fn strings<'a>(node: &'a Node) -> impl Iterator<Item = &'a str> {
    node.as_str()
        .into_iter()
        .chain(node.items().iter().filter_map(Node::as_str))
}
