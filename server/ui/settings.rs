//! The organisation's settings, and the policy as a file.

use super::form::Shown;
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

    /// With the one that a scanner's link proposes.
    indexes: String,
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
        indexes: settings
            .trusted_indexes
            .iter()
            .cloned()
            .chain(v.query.optional("trust"))
            .collect::<Vec<_>>()
            .join("\n"),

        plan: is_planned
            .then(|| apply_file(&mut Change::new(&v.served, &v.actor), &v.posted))
            .transpose()?,
        settings,
    };
    Ok(page.render()?)
}

fn shown_indexes(settings: &Settings) -> Shown {
    Shown::default().text("trusted_indexes", settings.trusted_indexes.join("\n"))
}

fn shown_clients(settings: &Settings) -> Shown {
    let used = clients::ALL
        .iter()
        .filter(|client| client.is_in_use(settings));
    let extra_keys = match settings.extra_keys.is_empty() {
        true => String::new(),
        false => format!("{:#}", serde_json::json!(settings.extra_keys)),
    };
    let locks = &settings.locks;
    Shown::default()
        .checkboxes("clients", used.map(|client| client.id))
        .checkbox("copilot_sandbox", locks.copilot_sandbox)
        .checkbox("vscode_mcp_off", locks.vscode_mcp_off)
        .checkbox("codex_plugins_off", locks.codex_plugins_off)
        .checkbox("claude_desktop_local_off", locks.claude_desktop_local_off)
        .text("extra_keys", extra_keys)
}

fn shown_review(settings: &Settings) -> Shown {
    Shown::default()
        .checkbox("second_person", settings.second_person)
        .checkbox("block_malware", settings.block_malware)
        .text("minimum_age_days", settings.minimum_age_days)
        .text("inventory_days", settings.inventory_days)
}

fn edited(mut settings: Settings, posted: &Fields) -> Result<Settings> {
    match posted.action().0 {
        "indexes" => {
            settings.trusted_indexes = shown_indexes(&settings)
                .merge(posted)?
                .words("trusted_indexes")
        }
        "clients" => {
            let form = shown_clients(&settings).merge(posted)?;
            let used = Vec::from_iter(form.all("clients"));
            settings.clients = Some(used).filter(|used| used.len() < clients::ALL.len());
            settings.locks = Locks {
                copilot_sandbox: form.is_ticked("copilot_sandbox"),
                vscode_mcp_off: form.is_ticked("vscode_mcp_off"),
                codex_plugins_off: form.is_ticked("codex_plugins_off"),
                claude_desktop_local_off: form.is_ticked("claude_desktop_local_off"),
                ..settings.locks
            };
            let keys = input::read(form.raw("extra_keys").as_bytes());
            settings.extra_keys =
                keys.map_err(|error| Error::invalid("extra_keys", error.detail))?;
        }
        "review" => {
            let form = shown_review(&settings).merge(posted)?;
            let days = |name, old| form.number(name).map(|new| new.unwrap_or(old));
            settings.second_person = form.is_ticked("second_person");
            settings.block_malware = form.is_ticked("block_malware");
            settings.minimum_age_days = days("minimum_age_days", settings.minimum_age_days)?;
            settings.inventory_days = days("inventory_days", settings.inventory_days)?;
        }
        _ => return Err(unknown_action()),
    }
    Ok(settings)
}

pub async fn act(v: &Visit) -> Result<Done> {
    v.actor.require_admin()?;
    let form = &v.posted;
    match form.action().0 {
        "apply" if form.raw("planned") == crate::runtime::keys::hash(form.raw("file")) => {
            let outcome = v.submit(|change| apply_file(change, form)).await?;
            Ok(Done::went("/settings", outcome))
        }
        "apply" => apply_file(&mut Change::new(&v.served, &v.actor), form).map(|_| Done::Stay),
        _ => {
            v.apply(|change| {
                settings::replace(change, edited(Settings::clone(&change.settings()), form)?)
            })
            .await
        }
    }
}
