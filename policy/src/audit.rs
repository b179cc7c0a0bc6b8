//! The audit log's hash chain, which the service writes and anyone with an export can verify.

use crate::text::sha256;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

// The hash covers exactly these fields, so one more would be a forgery. Only the records in
// `changes` can grow.
/// One change to the policy, the people or their credentials.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Event {
    pub revision: i64,
    /// RFC 3339, in UTC.
    pub at: String,
    pub actor: String,
    /// Such as `release.approved`.
    pub action: String,
    pub summary: String,
    pub reason: String,
    /// What it bears on, such as `team:payments` and `server:playwright`.
    pub subjects: Vec<String>,
    pub changes: Vec<Edit>,
    /// The hash of the event before; empty for the first.
    pub previous: String,
    pub hash: String,
}

/// One record before and after a change. `null` means that it did not exist.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Edit {
    pub kind: String,
    pub key: String,
    pub before: Json,
    pub after: Json,
}

impl Event {
    /// SHA-256 over every other field, as one compact JSON array.
    pub fn digest(&self) -> String {
        let Self {
            revision,
            at,
            actor,
            action,
            summary,
            reason,
            subjects,
            changes,
            previous,
            hash: _,
        } = self;
        let fields = json!([
            previous, revision, at, actor, action, summary, reason, subjects, changes
        ]);
        sha256(fields.to_string())
    }
}

/// Follows the events from the first on.
#[derive(Debug, Default)]
pub struct Chain {
    /// A hash noted earlier that has not come by yet.
    awaited: Option<String>,
    pub revision: i64,
    pub head: String,
}

impl Chain {
    pub fn new(noted_head: Option<&str>) -> Self {
        Self {
            awaited: noted_head.map(|hash| hash.trim().to_ascii_lowercase()),
            ..Self::default()
        }
    }

    pub fn follow(&mut self, event: &Event) -> Result<(), String> {
        let expected = self.revision + 1;
        if event.revision != expected {
            return Err(format!("the event of revision {expected} is missing"));
        }
        if event.digest() != event.hash {
            return Err(format!("the event of revision {expected} has been edited"));
        }
        if event.previous != self.head {
            return Err(format!(
                "the event of revision {expected} does not follow the one before; one was replaced"
            ));
        }
        self.awaited.take_if(|awaited| *awaited == event.hash);
        (self.revision, self.head) = (event.revision, event.hash.clone());
        Ok(())
    }

    pub fn finish(&self) -> Result<(), String> {
        match self.awaited {
            Some(_) => Err(format!(
                "none of the {} events has the noted hash, so the log was cut short or rewritten",
                self.revision
            )),
            None => Ok(()),
        }
    }
}
