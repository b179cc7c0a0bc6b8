//! People.

use super::form::Fields;
use crate::change::Change;
use std::sync::Arc;

use askama::Template;

use super::form::{Shown, unknown_action};
use super::parts::*;
use super::visit::{Done, Revealed, Visit};
use crate::access::people::{self, NewPerson, PersonEdit};
use crate::change::Actor;
use crate::commit::{Committed, Outcome};
use crate::error::Result;
use crate::store::model::Person;

const ROLES: [(&str, &str); 4] = [
    (
        "member",
        "Member: uses their teams' servers, and asks for more",
    ),
    (
        "approver",
        "Approver: also decides requests for their teams",
    ),
    ("auditor", "Auditor: reads everything, changes nothing"),
    ("admin", "Admin: does everything"),
];

#[derive(Template)]
#[template(path = "people.html")]
struct List<'a> {
    v: &'a Visit,
    people: Paged<&'a Arc<Person>>,
    teams: Vec<String>,
}

#[derive(Template)]
#[template(path = "person.html")]
struct Page<'a> {
    v: &'a Visit,
    person: Arc<Person>,
    teams: Vec<String>,
}

pub async fn list(v: &Visit) -> Result<String> {
    v.actor.require_auditor()?;
    let wanted = v.query.text("q").to_lowercase();
    let is_wanted = |person: &&Arc<Person>| {
        person.email.contains(&wanted)
            || person.name.to_lowercase().contains(&wanted)
            || person.role.as_str() == wanted
            || person.teams.contains(&wanted)
    };
    let mut people: Vec<_> = v.served.people.values().filter(is_wanted).collect();
    people.sort_by_key(|person| (person.disabled, &person.email));
    Ok(List {
        v,
        people: paged(&v.query, people),
        teams: v.teams(Actor::reads),
    }
    .render()?)
}

async fn invitation(v: &Visit, outcome: Outcome<Committed<Arc<Person>>>) -> Result<Done> {
    let person = match outcome {
        Outcome::Done(done) => done.value,
        Outcome::Proposed(proposed) => return Ok(proposed.into()),
    };
    Ok(Done::Reveal(Revealed {
        title: format!("The link for `{}`", person.email),
        value: people::invitation(&v.app.database.pool, &v.app.public_url, &person).await?,
        advice: "Send it to them. It sets their password, and works once, for 7 days.".into(),
    }))
}

pub async fn add(v: &Visit) -> Result<Done> {
    let form = &v.posted;
    let new = NewPerson {
        email: form.text("email"),
        name: form.text("name"),
        role: form.required("role")?,
        teams: form.all("teams"),
        approves: None,
    };
    invitation(v, v.change_once(|change| people::add(change, &new)).await?).await
}

pub async fn show(v: &Visit) -> Result<String> {
    v.actor.require_admin()?;
    Ok(Page {
        v,
        person: v.served.get(v.id("id")?)?,
        teams: v.teams(Actor::reads),
    }
    .render()?)
}

pub async fn act(v: &Visit) -> Result<Done> {
    let (form, id) = (&v.posted, v.id("id")?);
    let edit = match form.action().0 {
        "invite" => {
            return invitation(
                v,
                v.change_once(|change| people::reinvite(change, id)).await?,
            )
            .await;
        }
        "edit" => return v.apply(|change| save(change, id, form)).await,
        verb @ ("disable" | "enable") => PersonEdit {
            disabled: Some(verb == "disable"),
            reason: form.text("reason"),
            ..PersonEdit::default()
        },
        _ => return Err(unknown_action()),
    };
    v.apply(|change| people::edit(change, id, &edit)).await
}

fn shown(person: &Person) -> Shown {
    Shown::default()
        .text("name", &person.name)
        .text("role", person.role.as_str())
        .checkboxes("teams", &person.teams)
        .checkboxes("approves", &person.approves)
}

fn save(change: &mut Change, id: i64, posted: &Fields) -> Result<Arc<Person>> {
    change.actor.require_admin()?;
    let form = shown(&*change.get(id)?).merge(posted)?;
    let edit = PersonEdit {
        name: Some(form.text("name")),
        role: Some(form.required("role")?),
        teams: Some(form.all("teams")),
        approves: Some(form.all("approves")),
        ..PersonEdit::default()
    };
    people::edit(change, id, &edit)
}
