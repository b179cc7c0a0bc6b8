//! Single sign-on: its settings, and what a person's groups make of them.

use std::collections::BTreeSet;
use std::sync::Arc;

use mcpolicy_policy::allowlist::ORG;
use serde::{Deserialize, Serialize};

use super::claims::PersonClaims;
use super::people;
use crate::change::Change;
use crate::error::{Error, Result};
use crate::runtime::secret::Secret;
use crate::runtime::{outbound, text};
use crate::store::model::{Action, GroupRule, Person, Role, SingleSignOn};

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SsoSettings {
    pub issuer: String,
    pub client_id: String,
    /// Never sent back. Left out, it stays as it is, unless the issuer's host changes. `""` removes
    /// it.
    #[serde(default, skip_serializing)]
    #[schema(write_only)]
    pub client_secret: Option<String>,
    /// `openid email profile` by default.
    pub scopes: Option<String>,
    /// The claim that lists a person's groups; `groups` by default.
    pub groups_claim: Option<String>,
    /// A person gets the highest role and all the teams of their groups. With none of them, they
    /// cannot sign in.
    pub groups: Vec<GroupRule>,
}

impl From<&SingleSignOn> for SsoSettings {
    fn from(stored: &SingleSignOn) -> Self {
        let SingleSignOn {
            issuer,
            client_id,
            scopes,
            groups_claim,
            groups,
            secret: _,
        } = stored.clone();
        Self {
            issuer,
            client_id,
            client_secret: None,
            scopes: Some(scopes),
            groups_claim: Some(groups_claim),
            groups,
        }
    }
}

pub fn configure(change: &mut Change, new: &SsoSettings) -> Result<()> {
    change.actor.require_admin()?;
    outbound::address("issuer", &new.issuer)?;
    if new.groups.is_empty() {
        return Err(Error::invalid(
            "groups",
            "map at least one group, or `*` for everyone, or nobody could sign in",
        ));
    }
    for (at, rule) in new.groups.iter().enumerate() {
        text::name(&format!("groups[{at}].group"), &rule.group)?;
        change.require_teams(&format!("groups[{at}].teams"), &rule.teams)?;
    }
    let issuer = new.issuer.trim().to_owned();
    let kept = change
        .sso()
        .filter(|old| outbound::is_same_origin(&old.issuer, &issuer))
        .and_then(|old| old.secret.clone());
    let scopes = text::name(
        "scopes",
        new.scopes.as_deref().unwrap_or("openid email profile"),
    )?;
    if !scopes.split(' ').any(|scope| scope == "openid") {
        return Err(Error::invalid("scopes", "the scopes must include `openid`"));
    }
    change.log_step(
        Action::SsoChanged,
        format!("set up single sign-on with `{issuer}`"),
    );
    let secret = new.client_secret.clone().map(Secret::new).or(kept);
    let secret = secret.filter(|secret| !secret.expose().is_empty());
    if secret.is_none() && change.sso().is_some_and(|old| old.secret.is_some()) {
        change.log_step(Action::SsoChanged, "removed the client secret".into());
    }
    change.put(SingleSignOn {
        issuer,
        client_id: text::required("client_id", new.client_id.trim().into())?,
        scopes,
        groups_claim: text::name(
            "groups_claim",
            new.groups_claim.as_deref().unwrap_or("groups"),
        )?,
        groups: new.groups.clone(),
        secret,
    });
    Ok(())
}

pub fn switch_off(change: &mut Change) -> Result<()> {
    change.actor.require_admin()?;
    change.remove::<SingleSignOn>(ORG)?;
    if !change.admins().any(|admin| admin.secret.is_some()) && change.admins().next().is_some() {
        return Err(Error::conflict(
            "no admin has a password, so nobody could sign in; add an admin who has one first, or run `mcpolicy recover` on the server",
        ));
    }
    change.log_step(Action::SsoRemoved, "switched single sign-on off".into());
    Ok(())
}

/// Brings the person's record in line with their groups. A refusal is the inner error, because what
/// it took away from them must still be committed.
pub fn admit(
    change: &mut Change,
    sso: &SingleSignOn,
    claims: &PersonClaims,
) -> Result<Result<Arc<Person>>> {
    let identity = Some((sso.issuer.clone(), claims.subject.clone()));
    let mut person = match change
        .people
        .values()
        .find(|person| person.identity == identity)
        .cloned()
    {
        Some(known) => Person::clone(&known),
        None => first_visit(change, sso, claims)?,
    };
    if person.disabled {
        return Err(Error::forbidden(
            "your account has been disabled; ask an admin",
        ));
    }
    let groups = claims.groups.as_deref().unwrap_or_default();
    let rules: Vec<_> = sso
        .groups
        .iter()
        .filter(|rule| rule.group == "*" || groups.contains(&rule.group))
        .collect();
    let refusal = Error::forbidden("none of your groups has access; ask an admin");
    if rules.is_empty() && person.identity != identity {
        return Err(refusal);
    }
    let teams_of = |wanted: fn(Role) -> bool| -> BTreeSet<_> {
        let teams = rules
            .iter()
            .filter(|rule| wanted(rule.role))
            .flat_map(|rule| &rule.teams);
        teams
            .filter(|team| change.teams.contains_key(*team))
            .cloned()
            .collect()
    };
    let is_last_admin = person.is_active_admin()
        && change
            .admins_who_can_sign_in()
            .all(|admin| admin.id == person.id);
    let role = if is_last_admin {
        Role::Admin
    } else {
        rules.iter().map(|rule| rule.role).max().unwrap_or_default()
    };
    (person.teams, person.approves) = (teams_of(|_| true), teams_of(|role| role == Role::Approver));
    // Whatever a password or a link has opened ends when the provider takes over.
    let takes_over = person.identity != identity || person.is_recovered;
    person.generation += i64::from(takes_over);
    (person.role, person.identity, person.is_recovered) = (role, identity, false);
    if let Some(name) = claims
        .name
        .as_deref()
        .and_then(|name| text::name("name", name).ok())
    {
        person.name = name;
    }
    let id = person.id;
    change.log_step(
        Action::PersonSynced,
        format!(
            "`{}` is {} by their groups",
            person.email,
            people::standing(&person)
        ),
    );
    change.put(person);
    if rules.is_empty() && !is_last_admin {
        change.update::<Person>(id, |person| person.secret = None)?;
        people::end_credentials(change, id)?;
        return Ok(Err(refusal));
    }
    Ok(change.get::<Person>(id))
}

/// The person with this email address, if the provider vouches for it, or else a new one.
fn first_visit(change: &mut Change, sso: &SingleSignOn, claims: &PersonClaims) -> Result<Person> {
    let email = claims
        .email
        .as_deref()
        .and_then(|email| people::email(email).ok());
    let email = email.ok_or_else(|| {
        Error::forbidden("the identity provider sent no email address; ask an admin")
    })?;
    let Some(known) = change.person_by_email(&email) else {
        return Ok(Person {
            id: change.next_id(),
            email,
            ..Person::default()
        });
    };
    let is_taken = known
        .identity
        .as_ref()
        .is_some_and(|(issuer, _)| *issuer == sso.issuer);
    if is_taken || !claims.email_verified {
        return Err(Error::forbidden(format!(
            "`{email}` already has an account here, and the identity provider has not shown it to be yours"
        )));
    }
    Ok(Person::clone(known))
}
