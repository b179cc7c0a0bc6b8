//! The organisation's settings. They travel in the snapshot.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use crate::clients::{self, Client};
use crate::release::Problem;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Settings {
    /// The ids of the clients in use; all of them if absent.
    pub clients: Option<Vec<String>>,
    /// The package indexes that a flag, a variable or `.npmrc` may name.
    pub trusted_indexes: Vec<String>,
    pub locks: Locks,
    /// Other managed keys, by client id, which are merged into that client's policy.
    #[cfg_attr(feature = "openapi", schema(value_type = BTreeMap<String, Object>))]
    pub extra_keys: BTreeMap<String, Map<String, Json>>,
    /// Whether admins, too, need a second person to approve what they ask for.
    pub second_person: bool,
    /// A version that its index shows to be younger than this needs `accept_young`. At most 365.
    pub minimum_age_days: u16,
    /// Whether a `MAL-` advisory on an approved release blocks that version at once.
    pub block_malware: bool,
    /// How long the inventory keeps what has not been reported again. From 1 to 3650.
    pub inventory_days: u16,
}

impl Default for Settings {
    fn default() -> Self {
        let (clients, trusted_indexes, locks, extra_keys) = Default::default();
        Self {
            clients,
            trusted_indexes,
            locks,
            extra_keys,
            second_person: false,
            minimum_age_days: 3,
            block_malware: true,
            inventory_days: 90,
        }
    }
}

/// What else the clients can lock around MCP.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Locks {
    /// Runs Copilot's commands and MCP servers in its sandbox. Locks out Copilot CLI before 1.0.93 and VS Code before
    /// 1.141.
    pub copilot_sandbox: bool,
    /// Switches MCP off in VS Code's own client.
    pub vscode_mcp_off: bool,
    /// Switches Codex plugins off altogether. Their servers are locked in any case.
    pub codex_plugins_off: bool,
    /// Switches off Claude Desktop's local servers and extensions, for which it has no allowlist.
    pub claude_desktop_local_off: bool,
}

fn index_key(url: &str) -> Option<String> {
    let url = url::Url::parse(url.trim()).ok()?;
    let is_plain =
        url.username().is_empty() && url.password().is_none() && url.query().is_none() && url.fragment().is_none();
    (is_plain && matches!(url.scheme(), "https" | "http") && !url.as_str().contains('$'))
        .then(|| url.as_str().trim_end_matches('/').to_owned())
}

impl Settings {
    pub fn uses(&self, client: &Client) -> bool {
        self.clients.as_ref().is_none_or(|ids| ids.iter().any(|id| id == client.id))
    }

    /// Whether every index in a value, which may list several, is trusted. An index is its whole URL: another path on
    /// the same host may be anybody's feed.
    pub fn trusts(&self, indexes: &str) -> bool {
        let is_trusted = |url: &str| index_key(url).is_some_and(|key| self.trusted_indexes.contains(&key));
        !indexes.trim().is_empty() && indexes.split([' ', ',', '|']).filter(|url| !url.is_empty()).all(is_trusted)
    }

    /// The settings in their one spelling, or the first thing that is wrong with them.
    pub fn checked(mut self) -> Result<Self, Problem> {
        let problem = |field: &str, message: String| Problem { field: field.into(), message };
        if self.minimum_age_days > 365 {
            return Err(problem("minimum_age_days", "give a number from 0 to 365".into()));
        }
        if !(1..=3650).contains(&self.inventory_days) {
            return Err(problem("inventory_days", "give a number from 1 to 3650".into()));
        }
        if let Some(ids) = &mut self.clients {
            if ids.iter().any(|id| clients::by_id(id).is_none()) {
                return Err(problem("clients", clients::unknown_id()));
            }
            *ids = clients::ALL.iter().map(|client| client.id.to_owned()).filter(|id| ids.contains(id)).collect();
        }
        let keys =
            self.trusted_indexes.iter().map(|url| index_key(url)).collect::<Option<std::collections::BTreeSet<_>>>();
        let advice =
            || problem("trusted_indexes", "write each index as an `https://` URL with no credentials or query".into());
        self.trusted_indexes = keys.ok_or_else(advice)?.into_iter().collect();
        self.extra_keys.retain(|_, keys| !keys.is_empty());
        for (id, keys) in &self.extra_keys {
            clients::managed::check_extra_keys(id, keys)
                .map_err(|message| problem(&format!("extra_keys.{id}"), message))?;
        }
        Ok(self)
    }
}
