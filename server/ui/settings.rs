//! The organisation's settings, and the policy as a file.

use std::sync::Arc;

use askama::Template;
use mcpolicy_policy::allowlist::settings::{Locks, Settings};
use mcpolicy_policy::clients;

use super::form::{Fields, unknown_action};
use super::parts::*;
use super::visit::{Done, Visit};
use crate::catalogue::settings;
use crate::change::Change;
use crate::error::{Error, Result};
use crate::runtime::input;
use crate::workflows::policy_file::{self, Plan};

#[derive(Template)]
#[template(path = "settings.html")]
struct Page<'a> {
    v: &'a Visit,
    settings: Arc<Settings>,
    clients: Vec<(&'static str, &'static str)>,
    used: Vec<&'static str>,
    /// With the one that a scanner's link proposes.
    indexes: String,
    extra_keys: String,
    plan: Option<Plan>,
}

fn apply_file(change: &mut Change, form: &Fields) -> Result<Plan> {
    let in_field = |error: Error| {
        if error.status.is_client_error() {
            Error::invalid("file", error.detail)
        } else {
            error
        }
    };
    let file = input::read(form.raw("file").as_bytes()).map_err(in_field)?;
    policy_file::apply(change, &file, form.raw("reason")).map_err(in_field)
}

pub async fn show(v: &Visit) -> Result<String> {
    v.actor.require_auditor()?;
    let settings = v.served.settings();
    let is_planned = v.posted.action().0 == "apply" && v.error.is_none();
    let page = Page {
        v,
        clients: clients::ALL.map(|client| (client.id, client.title)).into(),
        used: clients::ALL
            .iter()
            .filter(|client| client.is_in_use(&settings))
            .map(|client| client.id)
            .collect(),
        indexes: settings
            .trusted_indexes
            .iter()
            .cloned()
            .chain(v.query.optional("trust"))
            .collect::<Vec<_>>()
            .join("\n"),
        extra_keys: if settings.extra_keys.is_empty() {
            String::new()
        } else {
            serde_json::to_string_pretty(&settings.extra_keys)?
        },
        plan: is_planned
            .then(|| apply_file(&mut Change::new(&v.served, &v.actor), &v.posted))
            .transpose()?,
        settings,
    };
    Ok(page.render()?)
}

pub async fn act(v: &Visit) -> Result<Done> {
    let form = &v.posted;
    let edit = |settings: &mut Settings| {
        match form.action().0 {
            "clients" => {
                let used: Vec<_> = form.all("clients").into_iter().collect();
                settings.clients = Some(used).filter(|used| used.len() < clients::ALL.len());
                settings.locks = Locks {
                    newer: Default::default(),
                    copilot_sandbox: form.is_ticked("copilot_sandbox"),
                    vscode_mcp_off: form.is_ticked("vscode_mcp_off"),
                    codex_plugins_off: form.is_ticked("codex_plugins_off"),
                    claude_desktop_local_off: form.is_ticked("claude_desktop_local_off"),
                };
                let keys = input::read(form.raw("extra_keys").as_bytes());
                settings.extra_keys =
                    keys.map_err(|error| Error::invalid("extra_keys", error.detail))?;
            }
            "indexes" => settings.trusted_indexes = form.words("trusted_indexes"),
            "review" => {
                (settings.second_person, settings.block_malware) = (
                    form.is_ticked("second_person"),
                    form.is_ticked("block_malware"),
                );
                settings.minimum_age_days = form
                    .number("minimum_age_days")?
                    .unwrap_or(settings.minimum_age_days);
                settings.inventory_days = form
                    .number("inventory_days")?
                    .unwrap_or(settings.inventory_days);
            }
            _ => return Err(unknown_action()),
        }
        Ok(())
    };
    match form.action().0 {
        "apply" if form.raw("planned") == crate::runtime::keys::hash(form.raw("file")) => {
            Ok(Done::went(
                "/settings",
                v.submit(|change| apply_file(change, form)).await?,
            ))
        }
        "apply" => apply_file(&mut Change::new(&v.served, &v.actor), form).map(|_| Done::Stay),
        _ => {
            let replace = |change: &mut Change| {
                let mut settings = Settings::clone(&change.settings());
                edit(&mut settings).and_then(|()| settings::replace(change, settings))
            };
            v.apply(replace).await
        }
    }
}
