//! Single sign-on, CI trust rules, webhooks and signing keys.

use super::form::Shown;
use crate::change::Change;
use askama::Template;

use super::form::{Fields, unknown_action};
use super::parts::*;
use super::visit::{Done, Revealed, Visit};
use crate::access::ci::{self, NewTrustRule};
use crate::access::signing_keys::{self, KeyView};
use crate::access::sso::{self, SsoSettings};
use crate::audit::webhooks::{self, NewWebhook, WebhookView};
use crate::change::Actor;
use crate::commit::Committed;
use crate::error::{Error, Result};
use crate::store::model::{GroupRule, Role, SingleSignOn};

#[derive(Template)]
#[template(path = "integrations.html")]
struct Page<'a> {
    v: &'a Visit,
    sso: SingleSignOn,
    /// One rule a line.
    groups: String,
    teams: Vec<String>,
    webhooks: Vec<WebhookView>,
    keys: Vec<KeyView>,
}

pub async fn show(v: &Visit) -> Result<String> {
    v.actor.require_auditor()?;
    let sso = v
        .served
        .sso()
        .map(|sso| SingleSignOn::clone(sso))
        .unwrap_or_default();
    let groups = group_lines(&sso);
    let webhooks = webhooks::list(&v.app.database.pool, &v.served).await?;
    Ok(Page {
        v,
        sso,
        groups,
        teams: v.teams(Actor::reads),
        webhooks,
        keys: signing_keys::list(&v.served),
    }
    .render()?)
}

fn group_lines(sso: &SingleSignOn) -> String {
    let line = |rule: &GroupRule| {
        let teams = Vec::from_iter(rule.teams.clone()).join(" ");
        let line = format!("{} = {} {teams}", rule.group, rule.role.as_str());
        line.trim_end().to_owned() + "\n"
    };
    sso.groups.iter().map(line).collect()
}

fn shown(sso: &SingleSignOn) -> Shown {
    Shown::default()
        .text("issuer", &sso.issuer)
        .text("client_id", &sso.client_id)
        .text("scopes", &sso.scopes)
        .text("groups_claim", &sso.groups_claim)
        .text("groups", group_lines(sso))
}

/// `GROUP = ROLE TEAM…` on each line. A directory's group names may themselves hold `=`.
fn group_rules(text: &str) -> Result<Vec<GroupRule>> {
    let rule = |line: &str| {
        let (group, rest) = line.rsplit_once('=')?;
        let mut words = rest.split([' ', ',']).filter(|word| !word.is_empty());
        let role = words
            .next()
            .and_then(|name| Role::ALL.into_iter().find(|role| role.as_str() == name))?;
        Some(GroupRule {
            group: group.trim().into(),
            role,
            teams: words.map(str::to_owned).collect(),
        })
    };
    let advice = |line| {
        Error::invalid(
            "groups",
            format!(
                "`{line}` is not `GROUP = ROLE TEAM…`; a role is member, approver, auditor or admin"
            ),
        )
    };
    text.lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .map(|line| rule(line).ok_or_else(|| advice(line)))
        .collect()
}

fn save_sso(change: &mut Change, posted: &Fields) -> Result<()> {
    change.actor.require_admin()?;
    let old = change.sso().cloned().unwrap_or_default();
    let form = shown(&old).merge(posted)?;
    let removal = form.is_ticked("no_secret").then(String::new);
    let new = SsoSettings {
        issuer: form.text("issuer"),
        client_id: form.text("client_id"),
        client_secret: form.optional("client_secret").or(removal),
        scopes: form.optional("scopes"),
        groups_claim: form.optional("groups_claim"),
        groups: group_rules(form.raw("groups"))?,
    };
    sso::configure(change, &new)?;
    let has_secret = change.sso().is_some_and(|sso| sso.secret.is_some());
    if old.secret.is_some() && !has_secret && new.client_secret.is_none() {
        return Err(Error::invalid(
            "client_secret",
            "the stored secret is for another host; give the one for this issuer, or tick that it is to be removed",
        ));
    }
    Ok(())
}

pub async fn act(v: &Visit) -> Result<Done> {
    let form = &v.posted;
    match form.action() {
        ("sso", _) => v.apply(|change| save_sso(change, form)).await,
        ("sso-off", _) => v.apply(sso::switch_off).await,
        ("trust", _) => {
            let [audience, owner_id, repository] =
                ["audience", "owner_id", "repository"].map(|name| form.optional(name));
            let new = NewTrustRule {
                issuer: form.text("issuer"),
                audience,
                owner: form.text("owner"),
                owner_id,
                repository,
                team: form.text("team"),
            };
            v.apply(|change| ci::trust(change, &new, &v.app.public_url))
                .await
        }
        ("distrust", id) => v.apply(|change| ci::distrust(change, id)).await,
        ("webhook", _) if form.all("events").is_empty() => {
            Err(Error::invalid("events", "tick at least one event"))
        }
        ("webhook", _) => {
            let new = NewWebhook {
                name: form.text("name"),
                url: form.text("url"),
                format: form.required("format")?,
                events: form.all("events"),
            };
            Ok(Done::after(
                v.change_once(|change| webhooks::create(change, &new))
                    .await?,
                reveal_signing_secret,
            ))
        }
        ("unhook", id) => v.apply(|change| webhooks::delete(change, id)).await,
        ("rotate", _) => {
            v.apply(|change| signing_keys::rotate(change, form.parsed("signs_from")?))
                .await
        }
        ("drop-key", id) => v.apply(|change| signing_keys::delete(change, id)).await,
        _ => Err(unknown_action()),
    }
}

fn reveal_signing_secret(done: Committed<WebhookView>) -> Done {
    let Some(value) = done.value.secret else {
        return Done::Go("/integrations".into(), done.summary);
    };
    Done::Reveal(Revealed {
        title: format!("The signing secret of `{}`", done.value.name),
        value,
        advice: "Give it to the receiver, which checks each delivery's signature with it.".into(),
    })
}
