//! Records for tests.

use std::sync::Arc;

use mcpolicy_policy::release::Release;
use serde_json::json;

use super::{GrantRecord, ReleaseRecord, Stamp, State, Terms};
use crate::runtime::clock::Time;

impl ReleaseRecord {
    /// A release of `notes` that was approved for these teams at the revision `id`.
    pub fn example<'t>(id: i64, grants: impl IntoIterator<Item = (&'t str, Terms)>) -> Self {
        let argv = ["npx", &format!("notes-mcp@1.0.{id}")];
        let spec = serde_json::from_value(json!({ "launch": { "stdio": { "argv": argv } } }));
        let release = Release::new(id, "notes".into(), spec.unwrap());
        let approved = Stamp {
            by: "test".into(),
            at: Time(0),
            revision: id,
            reason: String::new(),
        };
        let grant = |terms| {
            Arc::new(GrantRecord {
                terms,
                approved: approved.clone(),
            })
        };
        Self {
            release: Arc::new(release),
            state: State::Approved,
            sunset: None,
            grants: grants
                .into_iter()
                .map(|(team, terms)| (team.into(), grant(terms)))
                .collect(),
            requests: Vec::new(),
            provenance: Vec::new(),
            entered: approved,
        }
    }
}
