//! The answers of handlers that change something.

use actix_web::body::BoxBody;
use actix_web::http::{StatusCode, header};
use actix_web::{HttpRequest, HttpResponse, Responder};
use serde::Serialize;

use crate::commit::{Committed, Outcome};
use crate::error::{Result, problem_response};

pub type Answer = Result<Outcome<HttpResponse>>;

impl Responder for Outcome<HttpResponse> {
    type Body = BoxBody;

    fn respond_to(self, _: &HttpRequest) -> HttpResponse {
        match self {
            Self::Done(response) => response,
            Self::Proposed(proposed) => {
                problem_response(StatusCode::ACCEPTED, &proposed.to_string(), &[])
            }
        }
    }
}

pub fn ok(outcome: Outcome<Committed<impl Serialize>>) -> Outcome<HttpResponse> {
    outcome.map(|done| ok_with(done.value))
}

pub fn created(outcome: Outcome<Committed<impl Serialize>>) -> Outcome<HttpResponse> {
    outcome.map(|done| created_with(done.value))
}

pub fn no_content<T>(outcome: Outcome<T>) -> Outcome<HttpResponse> {
    outcome.map(|_| HttpResponse::NoContent().finish())
}

pub fn ok_with(body: impl Serialize) -> HttpResponse {
    HttpResponse::Ok().json(body)
}

pub fn created_with(body: impl Serialize) -> HttpResponse {
    // Several of these answers show a credential.
    HttpResponse::Created()
        .insert_header((header::CACHE_CONTROL, "no-store"))
        .json(body)
}
