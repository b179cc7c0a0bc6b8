//! A team's policy as it travels to the commands.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_ignored::Path;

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
    /// The fields that a command may pass over if it does not know them, as `policy.settings.NAME`
    /// or `policy.grants.*.NAME`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignorable: Vec<String>,
}

impl Snapshot {
    /// The `typ` of its header. A new format gets a new one, so that an older scanner refuses what
    /// it cannot judge.
    pub const TYPE: &str = "mcpolicy-snapshot-1+jwt";
    pub const LIFETIME_SECONDS: i64 = 7 * 24 * 3600;
    /// List a new field here if a command that lacks it still passes nothing that the policy
    /// forbids.
    pub const IGNORABLE: &[&str] = &[
        "policy.grants.*.release.other_tools",
        "policy.denials.revoked.*.release.other_tools",
        "policy.denials.blocked.*.other_tools",
    ];

    /// Reads claims whose signature has been verified. Whatever is not understood in them comes
    /// from a newer service and could forbid something, so they are then refused.
    pub fn read(claims: &[u8]) -> Result<Self, TooNew> {
        let mut unknown = BTreeSet::new();
        let mut json = serde_json::Deserializer::from_slice(claims);
        let snapshot: Self = serde_ignored::deserialize(&mut json, |path| {
            unknown.insert(pattern(&path));
        })
        .map_err(|error| TooNew(error.to_string()))?;
        match unknown
            .iter()
            .find(|field| !snapshot.ignorable.contains(field))
        {
            Some(field) => Err(TooNew(format!("it has `{field}`"))),
            None => Ok(snapshot),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the policy is from a newer service ({0}); upgrade mcpolicy")]
pub struct TooNew(String);

/// A field's path, with `*` for every place in a list.
fn pattern(path: &Path) -> String {
    let (parent, step) = match path {
        Path::Root => return String::new(),
        Path::Map { parent, key } => (parent, key.as_str()),
        Path::Seq { parent, .. } => (parent, "*"),
        Path::Some { parent }
        | Path::NewtypeStruct { parent }
        | Path::NewtypeVariant { parent } => return pattern(parent),
    };
    format!("{}.{step}", pattern(parent))
        .trim_start_matches('.')
        .into()
}
