//! People.

use std::sync::Arc;

use actix_web::web::{Json, Path};
use actix_web::{get, patch, post};
use serde::Serialize;
use utoipa_actix_web::service_config::ServiceConfig;

use super::answer::{self, Answer};
use super::extract::{Admin, Auditor, Body};
use crate::access::people::{self, NewPerson, PersonEdit, PersonView};
use crate::app::App;
use crate::commit::{Committed, Outcome};
use crate::store::model::Person;

pub fn routes(config: &mut ServiceConfig) {
    config
        .service(list_people)
        .service(add_person)
        .service(edit_person)
        .service(invite_person);
}

#[derive(Serialize, utoipa::ToSchema)]
struct Invited {
    #[serde(flatten)]
    person: PersonView,
    /// The link at which they set a password. It works once, for 7 days.
    invitation: String,
}

async fn with_invitation(app: &App, outcome: Outcome<Committed<Arc<Person>>>) -> Answer {
    let person = match outcome {
        Outcome::Done(done) => done.value,
        Outcome::Proposed(proposed) => return Ok(Outcome::Proposed(proposed)),
    };
    let invitation = people::invitation(&app.database.pool, &app.public_url, &person).await?;
    Ok(Outcome::Done(answer::created_with(Invited {
        person: (&*person).into(),
        invitation,
    })))
}

/// List the people
#[utoipa::path(tag = "People", responses((status = OK, body = Vec<PersonView>)))]
#[get("/people")]
async fn list_people(Auditor(caller): Auditor) -> Json<Vec<PersonView>> {
    Json(
        caller
            .served
            .people
            .values()
            .map(|person| (&**person).into())
            .collect(),
    )
}

/// Add a person
#[utoipa::path(tag = "People", request_body = NewPerson, responses((status = CREATED, body = Invited)))]
#[post("/people")]
async fn add_person(Admin(caller): Admin, Body(new): Body<NewPerson>) -> Answer {
    let outcome = caller.change(|change| people::add(change, &new)).await?;
    with_invitation(caller.app, outcome).await
}

/// Change a person's role or teams, or disable them
#[utoipa::path(tag = "People", request_body = PersonEdit, responses((status = OK, body = PersonView)))]
#[patch("/people/{id}")]
async fn edit_person(Admin(caller): Admin, id: Path<i64>, Body(edit): Body<PersonEdit>) -> Answer {
    let edited = caller
        .change(|change| people::edit(change, *id, &edit))
        .await?;
    Ok(edited.map(|done| answer::ok_with(PersonView::from(&*done.value))))
}

/// Make a new link at which a person sets a password, and end their sign-ins
#[utoipa::path(tag = "People", responses((status = CREATED, body = Invited)))]
#[post("/people/{id}/invitation")]
async fn invite_person(Admin(caller): Admin, id: Path<i64>) -> Answer {
    let outcome = caller
        .change(|change| people::reinvite(change, *id))
        .await?;
    with_invitation(caller.app, outcome).await
}
