//! Tokens.

use crate::store::model::TokenScope;
use askama::Template;

use super::form::unknown_action;
use super::parts::*;
use super::visit::{Done, Revealed, Visit};
use crate::access::tokens::{self, NewToken, TokenView};
use crate::change::{Actor, EVERY_TEAM};
use crate::error::Result;
use crate::runtime::clock::{DAY, Time};

#[derive(Template)]
#[template(path = "tokens.html")]
struct Page<'a> {
    v: &'a Visit,
    tokens: Paged<TokenView>,
    scopes: Vec<(&'static str, &'static str)>,
    teams: Vec<(String, String)>,
    /// Ticked at first. Not for an admin, whose `admin` token they would confine.
    own_teams: Vec<&'a String>,
    now: Time,
}

pub async fn show(v: &Visit) -> Result<String> {
    let scopes = [
        (true, ("read", "Read: scan, check, pull and deploy")),
        (
            v.actor.reports(mcpolicy_policy::allowlist::ORG),
            ("report", "Report: also file requests and reports"),
        ),
        (
            v.actor.audits(),
            ("audit", "Audit: also read the audit log"),
        ),
        (
            v.actor.is_admin(),
            ("examine", "Examine: take launches and upload examinations"),
        ),
        (
            v.actor.approves_any(&v.served),
            ("approve", "Approve: also decide for the ticked teams"),
        ),
        (
            v.actor.is_admin(),
            ("admin", "Admin: everything, if no team is ticked"),
        ),
    ];
    let teams = v
        .teams(Actor::reads)
        .into_iter()
        .map(|team| (team.clone(), team));
    let page = Page {
        v,
        tokens: paged(&v.query, tokens::list(&v.served, &v.actor)),
        scopes: scopes
            .into_iter()
            .filter_map(|(may, scope)| may.then_some(scope))
            .collect(),
        teams: teams
            .chain(
                v.actor
                    .reads_every_team()
                    .then(|| (EVERY_TEAM.into(), "every team".into())),
            )
            .collect(),
        own_teams: v
            .person
            .teams
            .iter()
            .filter(|_| !v.actor.is_admin())
            .collect(),
        now: Time::now(),
    };
    Ok(page.render()?)
}

pub async fn act(v: &Visit) -> Result<Done> {
    let form = &v.posted;
    match form.action() {
        ("create", _) => {
            let teams = form.all("teams");
            // Whoever ticks a team means to confine the token, also if that team is `org`.
            let scope = match form.required("scopes")? {
                TokenScope::Admin if !teams.is_empty() => TokenScope::Approve,
                scope => scope,
            };
            let new = NewToken {
                name: form.text("name"),
                scopes: [scope].into(),
                teams,
                expires: form.parsed("expires")?,
                service: form.is_ticked("service"),
            };
            let outcome = v.change_once(|change| tokens::create(change, &new)).await?;
            Ok(Done::after(outcome, |done| reveal(v, done.value)))
        }
        ("delete", id) => v.apply(|change| tokens::delete(change, id)).await,
        _ => Err(unknown_action()),
    }
}

fn reveal(v: &Visit, token: TokenView) -> Done {
    Done::Reveal(Revealed {
        title: format!("The token `{}`", token.name),
        value: token.token.unwrap_or_default(),
        advice: format!(
            "Set it as `MCPOLICY_TOKEN`, and set `MCPOLICY_URL` to `{}`.",
            v.app.public_url
        ),
    })
}
