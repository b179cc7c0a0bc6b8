//! What an entry keeps of its own when it is rewritten.

use serde_json::{Map, Value as Json};

use crate::clients;
use crate::judge::{Context, environment};
use crate::read::Role;
use crate::read::entry::Entry;
use crate::release::Release;
use crate::text::secret;

type Members = Map<String, Json>;

/// The generated entry, with what the old one may keep: its labels, its own tighter limits, and
/// references that it points at other variables.
pub fn merge(old: &Entry, release: &Release, generated: Json, context: Context) -> Json {
    let Json::Object(mut merged) = generated else {
        return generated;
    };
    keep_extras(old, &mut merged);
    keep_references(old, release, context, &mut merged);
    keep_type(old, release, context, &mut merged);
    merged.into()
}

fn keep_extras(old: &Entry, merged: &mut Members) {
    for (role, member) in &old.extras {
        let stays = match role {
            Role::Label
            | Role::Switch
            | Role::Timeout { .. }
            | Role::DeniedTools
            | Role::Unknown => true,
            Role::AllowedTools => !clients::skips_confirmation(*role, member),
            Role::SkipsConfirmation => !member.node.is_set(),
            Role::Environment
            | Role::Command
            | Role::SandboxRules
            | Role::SandboxSwitch
            | Role::OAuth => false,
        };
        let value = member.node.to_json();
        let is_own_list = *role == Role::AllowedTools
            && merged.get(&*member.key) == Some(&serde_json::json!(["*"]));
        if stays
            && (is_own_list || !merged.contains_key(&*member.key))
            && !value.is_null()
            && secret::find(&member.key, &value.to_string()).is_empty()
        {
            merged.insert(member.key.to_string(), value);
        }
    }
}

fn keep_references(old: &Entry, release: &Release, context: Context, merged: &mut Members) {
    for (key, pairs) in [
        ("env", &old.env),
        ("environment", &old.env),
        ("headers", &old.headers),
    ] {
        let Some(values) = merged.get_mut(key).and_then(Json::as_object_mut) else {
            continue;
        };
        for pair in pairs
            .iter()
            .filter(|pair| !pair.forwarded && environment::is_expanded(&pair.value, context))
        {
            let is_accepted = release
                .launch()
                .values()
                .get(pair.name)
                .is_some_and(|approved| {
                    environment::accepts(approved, &pair.value, key == "headers")
                });
            if let (Some(value), true) = (values.get_mut(pair.name), is_accepted) {
                *value = Json::from(&*pair.value);
            }
        }
    }
}

/// A `type` that only says what the entry already is stays as the file has it, or leaves it out.
fn keep_type(old: &Entry, release: &Release, context: Context, merged: &mut Members) {
    if release.launch().url().is_none()
        && old.url().is_none()
        && !context.client.launch_keys.contains(&"command[]")
    {
        match old.kind.map(|kind| kind.value) {
            Some(kind @ ("stdio" | "local")) => drop(merged.insert("type".into(), kind.into())),
            None => drop(merged.shift_remove("type")),
            Some(_) => {}
        }
    }
}
