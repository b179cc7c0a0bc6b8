//! People.

use actix_web::web::{Json, Path};
use actix_web::{HttpResponse, get, patch, post};
use serde::Serialize;
use utoipa_actix_web::service_config::ServiceConfig;

use super::extract::{Admin, Auditor, Body};
use crate::access::people::{self, NewPerson, PersonEdit, PersonView};
use crate::error::Result;
use crate::http::bearer::Caller;
use crate::store::model::Person;

pub fn routes(config: &mut ServiceConfig) {
    config.service(list_people).service(add_person).service(edit_person).service(invite_person);
}

#[derive(Serialize, utoipa::ToSchema)]
struct Invited {
    #[serde(flatten)]
    person: PersonView,
    /// The link at which they set a password. It works once, for 7 days.
    invitation: String,
}

async fn invited(Caller { app, .. }: Caller, person: &Person) -> Result<HttpResponse> {
    super::created(Invited {
        person: person.into(),
        invitation: people::invitation(&app.database.pool, &app.public_url, person).await?,
    })
}

/// List the people
#[utoipa::path(tag = "People", responses((status = OK, body = Vec<PersonView>)))]
#[get("/people")]
async fn list_people(Auditor(caller): Auditor) -> Json<Vec<PersonView>> {
    Json(caller.served.people.values().map(|person| (&**person).into()).collect())
}

/// Add a person
#[utoipa::path(tag = "People", request_body = NewPerson, responses((status = CREATED, body = Invited)))]
#[post("/people")]
async fn add_person(Admin(caller): Admin, Body(new): Body<NewPerson>) -> Result<HttpResponse> {
    let person = caller.change(|change| people::add(change, &new)).await?.value;
    invited(caller, &person).await
}

/// Change a person's role or teams, or disable them
#[utoipa::path(tag = "People", request_body = PersonEdit, responses((status = OK, body = PersonView)))]
#[patch("/people/{id}")]
async fn edit_person(Admin(caller): Admin, id: Path<i64>, Body(edit): Body<PersonEdit>) -> Result<Json<PersonView>> {
    Ok(Json((&*caller.change(|change| people::edit(change, *id, &edit)).await?.value).into()))
}

/// Make a new link at which a person sets a password, and end their sign-ins
#[utoipa::path(tag = "People", responses((status = CREATED, body = Invited)))]
#[post("/people/{id}/invitation")]
async fn invite_person(Admin(caller): Admin, id: Path<i64>) -> Result<HttpResponse> {
    let person = caller.change(|change| people::reinvite(change, *id)).await?.value;
    invited(caller, &person).await
}
