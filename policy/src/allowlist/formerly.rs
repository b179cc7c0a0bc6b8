//! What a team's managed settings may once have held. An import into the Windows registry only
//! adds, so a value that has gone must be deleted by name. Any other may be the company's own.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::block::{Block, BlockTarget};
use super::settings::{Locks, Settings};
use super::{Allowlist, Denials, Mode, Policy};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Formerly {
    pub was_enforced: bool,
    pub had_gallery: bool,
    pub had_denials: bool,
    locks: Locks,
    extra_keys: BTreeMap<String, Map<String, Json>>,
}

impl Formerly {
    pub fn add_settings(&mut self, settings: &Settings) {
        self.add(&Self {
            locks: settings.locks.clone(),
            extra_keys: settings.extra_keys.clone(),
            ..Self::default()
        });
    }

    pub fn add(&mut self, other: &Self) {
        self.was_enforced |= other.was_enforced;
        self.had_gallery |= other.had_gallery;
        self.had_denials |= other.had_denials;
        let Locks {
            copilot_sandbox,
            vscode_mcp_off,
            codex_plugins_off,
            claude_desktop_local_off,
            newer: _,
        } = other.locks;
        self.locks.copilot_sandbox |= copilot_sandbox;
        self.locks.vscode_mcp_off |= vscode_mcp_off;
        self.locks.codex_plugins_off |= codex_plugins_off;
        self.locks.claude_desktop_local_off |= claude_desktop_local_off;
        for (client, keys) in &other.extra_keys {
            add_keys(self.extra_keys.entry(client.clone()).or_default(), keys);
        }
    }
}

fn add_keys(known: &mut Map<String, Json>, more: &Map<String, Json>) {
    for (key, value) in more {
        match (known.get_mut(key), value) {
            (Some(Json::Object(known)), Json::Object(more)) => add_keys(known, more),
            _ => drop(known.insert(key.clone(), value.clone())),
        }
    }
}

impl Allowlist {
    /// A made-up policy whose files have every key that this team's may ever have had.
    pub(crate) fn with_every_former_key(&self) -> Self {
        let mut formerly = self.formerly.clone();
        formerly.add_settings(&self.settings);
        let has_denials = formerly.had_denials
            || !self.denials.blocks.is_empty()
            || !self.denials.revoked.is_empty();
        let target = BlockTarget {
            host: Some("example.invalid".into()),
            package: None,
            versions: None,
        };
        let coverage = target.try_into().ok().filter(|_| has_denials);
        let block = coverage.map(|coverage| Block {
            id: 0,
            coverage,
            reason: String::new(),
        });
        let settings = Settings {
            locks: formerly.locks.clone(),
            extra_keys: formerly.extra_keys.clone(),
            ..Settings::default()
        };
        let policy = Policy {
            mode: if formerly.was_enforced {
                Mode::Enforce
            } else {
                self.mode
            },
            denials: Arc::new(Denials::new(Vec::from_iter(block), Vec::new(), Vec::new())),
            settings: Arc::new(settings),
            gallery_url: formerly.had_gallery.then(String::new),
            ..Policy::default()
        };
        Self::new(policy, 0)
    }
}
