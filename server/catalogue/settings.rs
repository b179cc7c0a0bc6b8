//! The organisation's settings.

use std::sync::Arc;

use mcpolicy_policy::allowlist::settings::Settings;
use mcpolicy_policy::clients::checked_settings;
use serde_json::{Map, Value as Json};

use crate::change::Change;
use crate::error::{Error, Result};
use crate::runtime::text;
use crate::store::model::{Action, Organisation};

fn members(settings: &Settings) -> Result<Map<String, Json>> {
    Ok(serde_json::from_value(serde_json::to_value(settings)?)?)
}

/// The settings with some of their top-level keys replaced.
pub fn merged(settings: &Settings, patch: &Map<String, Json>) -> Result<Settings> {
    let mut members = members(settings)?;
    if let Some(unknown) = patch.keys().find(|key| !members.contains_key(*key)) {
        return Err(Error::invalid(
            unknown,
            format!(
                "this setting is unknown; use {}",
                text::list(members.keys())
            ),
        ));
    }
    members.extend(patch.clone());
    crate::runtime::input::typed(members.into())
}

pub fn replace(change: &mut Change, settings: Settings) -> Result<Arc<Settings>> {
    change.actor.require_admin()?;
    let (old, new) = (change.settings(), Arc::new(checked_settings(settings)?));
    if new.second_person && !old.second_person && change.admins_who_can_sign_in().count() < 2 {
        return Err(Error::invalid(
            "second_person",
            "this needs two admins who have signed in, or nobody could confirm a change; add another first",
        ));
    }
    let (before, after) = (members(&old)?, members(&new)?);
    let changed: Vec<_> = after
        .iter()
        .filter(|(key, value)| before.get(*key) != Some(value))
        .map(|(key, _)| key)
        .collect();
    if !changed.is_empty() {
        change.log_step(
            Action::SettingsChanged,
            format!("changed the settings {}", text::list(changed)),
        );
        change.put(Organisation(new.clone()));
    }
    Ok(new)
}
