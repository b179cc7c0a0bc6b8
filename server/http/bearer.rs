//! The gate in front of the whole API.

use std::sync::Arc;

use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::{Method, header};
use actix_web::middleware::Next;
use actix_web::{HttpMessage, HttpRequest};

use super::sign_in;
use crate::access::ci;
use crate::app::App;
use crate::change::Actor;
use crate::delivery::Served;
use crate::error::{Error, Result};
use crate::runtime::clock::Time;
use crate::runtime::keys::hash;
use crate::store::model::Token;

/// An authenticated request: who sent it, and the one state from which it is answered.
#[derive(Clone)]
pub struct Caller {
    pub app: &'static App,
    pub actor: Actor,
    pub served: Arc<Served>,
}

pub async fn require_credential(
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, actix_web::Error> {
    match caller(request.request()).await {
        Ok(caller) => {
            request.extensions_mut().insert(caller);
            next.call(request).await
        }
        Err(error) => Ok(request.error_response(error)),
    }
}

async fn caller(request: &HttpRequest) -> Result<Caller> {
    let app = App::of(request)?;
    let served = app.replica.served()?;
    let actor = match known_token(request, &served) {
        Some(actor) => actor?,
        // Boxed, so that the common case does not pay for the size of the rare one.
        None => Box::pin(identify(app, request, &served)).await?,
    };
    Ok(Caller { app, actor, served })
}

fn credential(request: &HttpRequest) -> Option<&str> {
    let (scheme, credential) = request
        .headers()
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    scheme
        .eq_ignore_ascii_case("bearer")
        .then(|| credential.trim())
}

fn known_token(request: &HttpRequest, served: &Served) -> Option<Result<Actor>> {
    let token = served.by_hash::<Token>(&hash(credential(request)?))?;
    if token.expires <= Time::now() {
        return Some(Err(Error::unauthenticated(format!(
            "the token expired on {}; create a new one",
            token.expires.date()
        ))));
    }
    Actor::of_token(served, token).map(Ok)
}

async fn identify(app: &App, request: &HttpRequest, served: &Served) -> Result<Actor> {
    match credential(request) {
        Some(id_token) if id_token.starts_with("eyJ") => {
            ci::identify(&app.issuers, &app.outbound, served, id_token).await
        }
        Some(_) => Err(Error::unauthenticated(
            "the token is unknown, or has been deleted",
        )),
        None => {
            // The UI's download links lead here. A cookie only ever reads, so another site can
            // forge no change with it.
            let is_read = request.method() == Method::GET;
            let sign_in = if is_read {
                sign_in::of_request(app, served, request).await?
            } else {
                None
            };
            let advice = || Error::unauthenticated("send a token as `Authorization: Bearer TOKEN`");
            sign_in
                .map(|sign_in| Actor::Person(sign_in.person))
                .ok_or_else(advice)
        }
    }
}
