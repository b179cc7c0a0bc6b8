//! The organisation's settings. They travel in the snapshot.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use crate::release::Problem;
use crate::resolve::index;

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
#[serde(default)]
pub struct Locks {
    /// Runs Copilot's commands and MCP servers in its sandbox. Locks out Copilot CLI before 1.0.93
    /// and VS Code before 1.141.
    pub copilot_sandbox: bool,
    /// Switches MCP off in VS Code's own client.
    pub vscode_mcp_off: bool,
    /// Switches Codex plugins off altogether. Their servers are locked in any case.
    pub codex_plugins_off: bool,
    /// Switches off Claude Desktop's local servers and extensions, for which it has no allowlist.
    pub claude_desktop_local_off: bool,
    /// The locks of a newer version. They are passed on as they are.
    #[serde(flatten)]
    #[cfg_attr(feature = "openapi", schema(ignore))]
    pub newer: BTreeMap<String, Json>,
}

impl Locks {
    /// Why this version cannot write all of the managed policy, if it cannot.
    pub fn need_upgrade(&self) -> Option<String> {
        let is_on = |value: &Json| !matches!(value, Json::Null | Json::Bool(false));
        let (name, _) = self.newer.iter().find(|(_, value)| is_on(value))?;
        Some(format!(
            "the policy has the lock `{name}`, which this version does not know; upgrade mcpolicy"
        ))
    }
}

impl Settings {
    /// Whether every index in a value, which may list several, is trusted.
    pub fn trusts(&self, indexes: &str) -> bool {
        index::is_trusted(&self.trusted_indexes, indexes)
    }

    /// The settings in their one spelling, or the first thing that is wrong with them. Those that
    /// name clients are left to [`crate::clients::checked_settings`].
    pub(crate) fn checked(mut self) -> Result<Self, Problem> {
        if let Some(name) = self.locks.newer.keys().next() {
            return Err(Problem::new(
                format!("locks.{name}"),
                "this lock is unknown; check its spelling",
            ));
        }
        if self.minimum_age_days > 365 {
            return Err(Problem::new(
                "minimum_age_days",
                "give a number from 0 to 365",
            ));
        }
        if !(1..=3650).contains(&self.inventory_days) {
            return Err(Problem::new(
                "inventory_days",
                "give a number from 1 to 3650",
            ));
        }
        let indexes: Option<BTreeSet<_>> = self
            .trusted_indexes
            .iter()
            .map(|url| index::canonical(url))
            .collect();
        let Some(indexes) = indexes else {
            let advice = "write each index as an `https://` URL with no credentials or query";
            return Err(Problem::new("trusted_indexes", advice));
        };
        self.trusted_indexes = indexes.into_iter().collect();
        Ok(self)
    }
}
