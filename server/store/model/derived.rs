//! Records that follow from the others and say when they last changed. They stay out of the audit
//! log.

use std::collections::BTreeSet;

use mcpolicy_policy::allowlist::Formerly;
use serde::{Deserialize, Serialize};

use crate::runtime::clock::Time;

/// What a registry needs to tell its readers of one server's changes.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Listing {
    pub alias: String,
    pub updated: Time,
    pub former_names: BTreeSet<String>,
    /// Releases with the teams that once could run them.
    pub former_grants: BTreeSet<(i64, String)>,
}

/// The last revision that changed one team's own part of the policy.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Freshness {
    pub team: String,
    pub revision: i64,
}

/// What one team's managed settings once held. That of `org` counts for every team, but for its
/// mode.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Footprint {
    pub team: String,
    pub formerly: Formerly,
}
