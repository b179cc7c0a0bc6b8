//! Tokens, links and signing keys.

use actix_web::web::{Json, Path};
use actix_web::{delete, get, post};
use serde::Deserialize;
use utoipa_actix_web::service_config::ServiceConfig;

use super::answer::{self, Answer};
use super::extract::{Admin, Approver, Auditor, Body};
use crate::access::links::{self, LinkView, NewLink};
use crate::access::signing_keys::{self, KeyView};
use crate::access::tokens::{self, NewToken, TokenView};
use crate::error::Result;
use crate::http::bearer::Caller;
use crate::runtime::clock::Time;
use crate::store::model::Team;

pub fn routes(config: &mut ServiceConfig) {
    config
        .service(list_tokens)
        .service(create_token)
        .service(delete_token);
    config
        .service(list_links)
        .service(create_link)
        .service(delete_link);
    config
        .service(list_keys)
        .service(rotate_key)
        .service(delete_key);
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
struct Rotation {
    /// Now by default. A later time lets those who pin the keys fetch the new one first.
    signs_from: Option<Time>,
}

/// List the tokens
#[utoipa::path(tag = "Tokens", responses((status = OK, body = Vec<TokenView>)))]
#[get("/tokens")]
async fn list_tokens(Auditor(caller): Auditor) -> Json<Vec<TokenView>> {
    Json(tokens::list(&caller.served, &caller.actor))
}

/// Create a token, which is shown this once
#[utoipa::path(tag = "Tokens", request_body = NewToken, responses((status = CREATED, body = TokenView)))]
#[post("/tokens")]
async fn create_token(Admin(caller): Admin, Body(new): Body<NewToken>) -> Answer {
    caller
        .change(|change| tokens::create(change, &new))
        .await
        .map(answer::created)
}

/// Delete a token
#[utoipa::path(tag = "Tokens", responses((status = NO_CONTENT)))]
#[delete("/tokens/{id}")]
async fn delete_token(Admin(caller): Admin, id: Path<i64>) -> Answer {
    caller
        .change(|change| tokens::delete(change, *id))
        .await
        .map(answer::no_content)
}

/// List a team's links
#[utoipa::path(tag = "Tokens", responses((status = OK, body = Vec<LinkView>)))]
#[get("/teams/{team}/links")]
async fn list_links(
    Caller { actor, served, .. }: Caller,
    team: Path<String>,
) -> Result<Json<Vec<LinkView>>> {
    actor
        .require_auditor()
        .or_else(|_| actor.require_approver(&team))?;
    served.get::<Team>(team.as_str())?;
    Ok(Json(
        served
            .links
            .values()
            .filter(|link| link.team == *team)
            .map(|link| (&**link).into())
            .collect(),
    ))
}

/// Create a read-only URL for one team, which is shown this once
#[utoipa::path(tag = "Tokens", request_body = NewLink, responses((status = CREATED, body = LinkView)))]
#[post("/teams/{team}/links")]
async fn create_link(
    Approver(caller): Approver,
    team: Path<String>,
    Body(new): Body<NewLink>,
) -> Answer {
    caller
        .change(|change| links::create(change, &team, &new, &caller.app.public_url))
        .await
        .map(answer::created)
}

/// Delete a link
#[utoipa::path(tag = "Tokens", responses((status = NO_CONTENT)))]
#[delete("/links/{id}")]
async fn delete_link(Approver(caller): Approver, id: Path<i64>) -> Answer {
    caller
        .change(|change| links::delete(change, *id))
        .await
        .map(answer::no_content)
}

/// List the keys that sign snapshots
#[utoipa::path(tag = "Signing keys", responses((status = OK, body = Vec<KeyView>)))]
#[get("/keys")]
async fn list_keys(Auditor(caller): Auditor) -> Json<Vec<KeyView>> {
    Json(signing_keys::list(&caller.served))
}

/// Add a signing key
///
/// The old one stays published until its last snapshot has expired.
#[utoipa::path(tag = "Signing keys", request_body = Rotation, responses((status = CREATED, body = KeyView)))]
#[post("/keys")]
async fn rotate_key(Admin(caller): Admin, Body(rotation): Body<Rotation>) -> Answer {
    let rotated = caller
        .change(|change| signing_keys::rotate(change, rotation.signs_from))
        .await?;
    Ok(rotated.map(|done| {
        answer::created_with(
            signing_keys::list(&done.served)
                .into_iter()
                .find(|key| key.id == done.value),
        )
    }))
}

/// Stop publishing a key that no longer signs
#[utoipa::path(tag = "Signing keys", responses((status = NO_CONTENT)))]
#[delete("/keys/{id}")]
async fn delete_key(Admin(caller): Admin, id: Path<i64>) -> Answer {
    caller
        .change(|change| signing_keys::delete(change, *id))
        .await
        .map(answer::no_content)
}
