//! Tokens. Each is shown once and stored as a hash.

use std::collections::BTreeSet;

use mcpolicy_policy::allowlist::ORG;
use serde::{Deserialize, Serialize};

use crate::change::{Actor, Change, EVERY_TEAM};
use crate::error::{Error, Result};
use crate::runtime::clock::{DAY, Time};
use crate::runtime::keys::{hash, random_key};
use crate::runtime::secret::Secret;
use crate::runtime::text;
use crate::store::Catalog;
use crate::store::model::{Action, Stamp, Token, TokenScope};

#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    pub name: String,
    pub scopes: BTreeSet<TokenScope>,
    /// Every token reads `org`. `*` stands for every team.
    #[serde(default)]
    pub teams: BTreeSet<String>,
    /// In 90 days by default, and in two years at most.
    pub expires: Option<Time>,
    /// A service token belongs to no person, and keeps working when its maker is disabled. Only
    /// admins make them. A token that a service token makes is always one.
    #[serde(default)]
    pub service: bool,
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Token)]
pub struct TokenView {
    pub id: i64,
    pub name: String,
    pub scopes: BTreeSet<TokenScope>,
    pub teams: BTreeSet<String>,
    /// Whether it may do all that an admin may, or that its owner may.
    pub is_admin: bool,
    /// The email address of a personal token's owner.
    pub owner: Option<String>,
    pub expires: Time,
    pub made: Stamp,
    /// Only in the answer that creates it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

impl TokenView {
    fn new(catalog: &Catalog, token: &Token) -> Self {
        let Token {
            id,
            name,
            scopes,
            teams,
            owner,
            expires,
            made,
            ..
        } = token.clone();
        let owner = owner
            .and_then(|id| catalog.people.get(&id))
            .map(|person| person.email.clone());
        Self {
            id,
            name,
            scopes,
            teams,
            is_admin: token.is_admin(),
            owner,
            expires,
            made,
            token: None,
        }
    }
}

/// A token could otherwise renew or widen itself.
pub fn require_token_manager(actor: &Actor) -> Result<()> {
    if matches!(actor, Actor::Person(_)) {
        Ok(())
    } else {
        actor.require_admin()
    }
}

fn owns(actor: &Actor, token: &Token) -> bool {
    actor
        .person()
        .is_some_and(|person| token.owner == Some(person.id))
}

/// Newest first.
pub fn list(catalog: &Catalog, actor: &Actor) -> Vec<TokenView> {
    let visible = catalog
        .tokens
        .values()
        .rev()
        .filter(|token| actor.audits() || owns(actor, token));
    visible
        .map(|token| TokenView::new(catalog, token))
        .collect()
}

pub fn create(change: &mut Change, new: &NewToken) -> Result<TokenView> {
    let key = format!("mcp_pat_{}", random_key()?);
    create_with_key(change, new, &key)
}

pub fn create_with_key(change: &mut Change, new: &NewToken, key: &str) -> Result<TokenView> {
    let actor = change.actor;
    require_token_manager(actor)?;
    if new.service {
        actor.require_admin()?;
    }
    if new.scopes.is_empty() {
        return Err(Error::invalid(
            "scopes",
            "give at least one of `read`, `report`, `audit`, `examine`, `approve` and `admin`",
        ));
    }
    new.teams
        .iter()
        .try_for_each(|team| actor.require_reader(team))?;
    change.require_teams("teams", new.teams.iter().filter(|team| *team != EVERY_TEAM))?;
    for scope in &new.scopes {
        match scope {
            TokenScope::Read => {}
            TokenScope::Report => actor.require_reporter(ORG)?,
            TokenScope::Audit => actor.require_auditor()?,
            TokenScope::Examine => actor.require_admin()?,
            TokenScope::Admin if new.teams.is_empty() => actor.require_admin()?,
            TokenScope::Approve if new.teams.is_empty() => {
                return Err(Error::invalid(
                    "teams",
                    "name the teams for which it approves",
                ));
            }
            TokenScope::Approve | TokenScope::Admin => new
                .teams
                .iter()
                .try_for_each(|team| actor.require_approver(team))?,
        }
    }
    let expires = new.expires.unwrap_or(change.now.plus(90 * DAY));
    if expires <= change.now || change.now.plus(732 * DAY) < expires {
        return Err(Error::invalid(
            "expires",
            "give a time within the next two years",
        ));
    }
    let id = change.next_id();
    let token = Token {
        id,
        name: text::name("name", &new.name)?,
        scopes: new.scopes.clone(),
        teams: new.teams.clone(),
        owner: actor
            .person()
            .filter(|_| !new.service)
            .map(|person| person.id),
        maker: if matches!(actor, Actor::System(_)) {
            id
        } else {
            actor.principal()
        },
        expires,
        made: change.stamp(),
        secret: Secret::new(hash(key)),
    };
    change.log_step(
        Action::TokenCreated,
        format!("created the token `{}`", token.name),
    );
    let view = TokenView {
        token: Some(key.into()),
        ..TokenView::new(change, &token)
    };
    change.put(token);
    Ok(view)
}

pub fn delete(change: &mut Change, id: i64) -> Result<()> {
    require_token_manager(change.actor)?;
    let token = change.remove::<Token>(id)?;
    if !owns(change.actor, &token) {
        change.actor.require_admin()?;
    }
    change.log_step(
        Action::TokenDeleted,
        format!("deleted the token `{}`", token.name),
    );
    Ok(())
}
