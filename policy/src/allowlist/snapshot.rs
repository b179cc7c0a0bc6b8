//! A team's policy as it travels to the commands.

use serde::{Deserialize, Serialize};

use super::{Policy, Timestamp};

/// The claims of the signed snapshot.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Snapshot {
    /// The id of the instance.
    pub iss: String,
    /// Goes up with each restore, after which revisions may repeat.
    pub epoch: i64,
    pub iat: Timestamp,
    pub exp: Timestamp,
    /// The repository that the credential names, if it names one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    pub policy: Policy,
}

impl Snapshot {
    /// The `typ` of its header. A new format gets a new one, so that an older scanner refuses what it cannot judge.
    pub const TYPE: &str = "mcpolicy-snapshot-1+jwt";
    pub const LIFETIME_SECONDS: i64 = 7 * 24 * 3600;
}
