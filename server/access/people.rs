//! People, their roles and their teams.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sqlx::PgPool;

use super::ticket::{Holder, Ticket};
use crate::change::{Change, who_can_act_as};
use crate::error::{Error, Result};
use crate::runtime::secret::Secret;
use crate::runtime::text;
use crate::store::model::{Action, Person, Role, Token};

#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPerson {
    pub email: String,
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub role: Role,
    #[serde(default)]
    pub teams: BTreeSet<String>,
    /// The teams for which an approver decides; those that they belong to by default.
    pub approves: Option<BTreeSet<String>>,
}

/// What is left out stays as it is.
#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PersonEdit {
    pub name: Option<String>,
    pub role: Option<Role>,
    pub teams: Option<BTreeSet<String>>,
    pub approves: Option<BTreeSet<String>>,
    /// Disabling ends their sign-ins and personal tokens.
    pub disabled: Option<bool>,
    pub reason: String,
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Person)]
pub struct PersonView {
    pub id: i64,
    pub email: String,
    pub name: String,
    pub role: Role,
    pub teams: BTreeSet<String>,
    pub approves: BTreeSet<String>,
    pub disabled: bool,
    pub has_password: bool,
    /// Whether they use single sign-on, which sets their role and teams each time.
    pub uses_sso: bool,
}

impl From<&Person> for PersonView {
    fn from(person: &Person) -> Self {
        let Person {
            id,
            email,
            name,
            role,
            teams,
            approves,
            disabled,
            identity,
            secret,
            ..
        } = person.clone();
        Self {
            id,
            email,
            name,
            role,
            teams,
            approves,
            disabled,
            has_password: secret.is_some(),
            uses_sso: identity.is_some(),
        }
    }
}

pub fn email(text: &str) -> Result<String> {
    let email = text.trim().to_lowercase();
    let has_parts = email
        .split_once('@')
        .is_some_and(|(user, host)| !user.is_empty() && !host.is_empty() && !host.contains('@'));
    if !has_parts
        || email.len() > 254
        || email.contains(|c: char| c.is_whitespace() || c.is_control() || "`()<>".contains(c))
    {
        return Err(Error::invalid(
            "email",
            "write an address such as `name@example.com`",
        ));
    }
    Ok(email)
}

/// Such as "a member of `web`".
pub fn standing(person: &Person) -> String {
    match person.role {
        Role::Member if person.teams.is_empty() => "a member".into(),
        Role::Member => format!("a member of {}", text::list(&person.teams)),
        Role::Approver if !person.approves.is_empty() => {
            format!("an approver for {}", text::list(&person.approves))
        }
        role => format!("an {}", role.as_str()),
    }
}

fn save(change: &mut Change, mut person: Person) -> Result<Arc<Person>> {
    change.require_teams("teams", &person.teams)?;
    change.require_teams("approves", &person.approves)?;
    person.name = text::line("name", &person.name)?;
    if person.role != Role::Approver {
        person.approves.clear();
    }
    let id = person.id;
    change.put(person);
    change.get(id)
}

pub fn add(change: &mut Change, new: &NewPerson) -> Result<Arc<Person>> {
    change.actor.require_admin()?;
    let email = email(&new.email)?;
    let (id, approves) = (
        change.next_id(),
        new.approves.as_ref().unwrap_or(&new.teams).clone(),
    );
    let person = Person {
        id,
        email,
        name: new.name.clone(),
        role: new.role,
        teams: new.teams.clone(),
        approves,
        ..Person::default()
    };
    // One who may decide is held as a proposal, and gets their link later.
    let person = save(
        change,
        if new.role < Role::Approver {
            invited(change, person)
        } else {
            person
        },
    )?;
    change.log_step(
        Action::PersonAdded,
        format!("added `{}` as {}", person.email, standing(&person)),
    );
    Ok(person)
}

pub fn edit(change: &mut Change, id: i64, edit: &PersonEdit) -> Result<Arc<Person>> {
    change.actor.require_admin()?;
    change.set_reason(&edit.reason)?;
    let old = change.get::<Person>(id)?;
    let teams = edit.teams.as_ref().unwrap_or(&old.teams);
    let person = Person {
        name: edit.name.as_ref().unwrap_or(&old.name).clone(),
        role: edit.role.unwrap_or(old.role),
        teams: teams.clone(),
        approves: edit
            .approves
            .as_ref()
            .unwrap_or(if old.role == Role::Approver {
                &old.approves
            } else {
                teams
            })
            .clone(),
        disabled: edit.disabled.unwrap_or(old.disabled),
        ..Person::clone(&old)
    };
    let person = save(change, person)?;
    match (old.disabled, person.disabled) {
        (false, true) => {
            change.log_step(
                Action::PersonDisabled,
                format!("disabled `{}`", person.email),
            );
            return end_credentials(change, id);
        }
        (true, false) => change.log_step(
            Action::PersonEnabled,
            format!("enabled `{}` as {}", person.email, standing(&person)),
        ),
        _ => change.log_step(
            Action::PersonChanged,
            format!("`{}` is now {}", person.email, standing(&person)),
        ),
    }
    Ok(person)
}

/// Ends a person's sign-ins, invitations and personal tokens for good.
pub fn end_credentials(change: &mut Change, id: i64) -> Result<Arc<Person>> {
    let personal: Vec<_> = change
        .tokens
        .values()
        .filter(|token| token.owner == Some(id))
        .map(|token| token.id)
        .collect();
    for token in personal {
        change.remove::<Token>(token)?;
    }
    change.update::<Person>(id, |person| person.generation += 1)
}

/// Ends a person's password and all that may have been got with it, before they get a new link.
pub fn reinvite(change: &mut Change, id: i64) -> Result<Arc<Person>> {
    change.actor.require_admin()?;
    let person = change.get::<Person>(id)?;
    if person.disabled {
        return Err(Error::conflict(format!(
            "`{}` is disabled; enable them first",
            person.email
        )));
    }
    if change.must_use_sso(&person) {
        return Err(Error::conflict(format!(
            "`{}` uses single sign-on, and a password would get round their groups; if the provider is down, run `mcpolicy recover` on the server",
            person.email
        )));
    }
    let is_in_use = person.secret.is_some() || person.identity.is_some();
    if change.settings().second_person && person.role >= Role::Approver && is_in_use {
        return Err(Error::conflict(
            "this link would let you act as a second person; run `mcpolicy recover` on the server instead",
        ));
    }
    change.log_step(
        Action::PersonInvited,
        format!("made a link for `{}` to set a password", person.email),
    );
    save(
        change,
        invited(
            change,
            Person {
                secret: None,
                ..Person::clone(&person)
            },
        ),
    )?;
    end_credentials(change, id)
}

fn invited(change: &Change, mut person: Person) -> Person {
    if change.settings().second_person {
        person
            .invited_by
            .extend(who_can_act_as(change, change.actor.principal()));
    }
    person
}

/// The one-time link at which a person sets their password.
pub async fn invitation(pool: &PgPool, public_url: &str, person: &Person) -> Result<String> {
    Ok(format!(
        "{public_url}/welcome/{}",
        Ticket::Invitation(Holder::of(person)).issue(pool).await?
    ))
}

/// Also ends their sign-ins and invitations.
pub fn set_password(change: &mut Change, holder: &Holder, hash: Secret) -> Result<Arc<Person>> {
    let person = holder
        .person(change)
        .ok_or_else(|| Error::missing("such link any more; ask an admin for a new one"))?;
    change.log_step(
        Action::PersonPasswordSet,
        format!("`{}` set a password", person.email),
    );
    change.update::<Person>(person.id, |person| {
        (person.secret, person.generation) = (Some(hash), person.generation + 1)
    })
}

/// Makes the first admin.
pub fn set_up(change: &mut Change, email: &str, name: &str, hash: Secret) -> Result<Arc<Person>> {
    if change.admins().next().is_some() {
        return Err(Error::missing("set-up to do any more; sign in"));
    }
    let person = recover(change, email, Role::Admin, Action::PersonAdded)?;
    let name = text::line("name", name)?;
    change.update::<Person>(person.id, |person| {
        (person.name, person.secret) = (name, Some(hash))
    })
}

/// Gives an address an account with at least this role and with no credential, whatever it had
/// before.
pub fn recover(
    change: &mut Change,
    address: &str,
    role: Role,
    action: Action,
) -> Result<Arc<Person>> {
    let email = email(address)?;
    let known = change
        .person_by_email(&email)
        .map(|person| Person::clone(person));
    let known = known.unwrap_or_else(|| Person {
        id: change.next_id(),
        email,
        ..Person::default()
    });
    let person = save(
        change,
        Person {
            role: role.max(known.role),
            disabled: false,
            is_recovered: known.identity.is_some(),
            secret: None,
            ..known
        },
    )?;
    change.log_step(
        action,
        format!("gave `{}` access as {}", person.email, standing(&person)),
    );
    end_credentials(change, person.id)
}
