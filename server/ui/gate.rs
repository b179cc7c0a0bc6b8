//! The gate in front of every page: the sign-in, the form's origin, and the answer's headers.
use super::form::Fields;
use super::form::Seal;
use super::guest;
use super::parts::*;
use super::visit::{Done, Visit};
use crate::app::App;
use crate::change::Actor;
use crate::error::{Error, Result};
use crate::http::sign_in;
use crate::runtime::keys;
use actix_web::cookie_0_18::time::Duration;
use actix_web::cookie_0_18::{Cookie, SameSite};
use actix_web::http::{Method, StatusCode, header};
use actix_web::{HttpRequest, HttpResponse, HttpResponseBuilder, web};
use askama::Template;
use aws_lc_rs::constant_time::verify_slices_are_equal;
use futures_util::future::LocalBoxFuture;

const NOTICE_COOKIE: &str = "mcpolicy-notice";

#[derive(Template)]
#[template(path = "failure.html")]
struct Failure<'a> {
    v: &'a Visit,
    error: &'a Error,
}

pub type Handler<T> = fn(&Visit) -> LocalBoxFuture<'_, Result<T>>;

#[derive(Clone, Copy)]
pub struct Page {
    pub path: &'static str,
    pub show: Handler<String>,
    pub act: Handler<Done>,
}

pub async fn serve(page: Page, request: HttpRequest, payload: web::Payload) -> HttpResponse {
    let mut visit = match admit(&request, payload).await {
        Ok(Admission::Visit(visit)) => *visit,
        Ok(Admission::SignInFirst(posted)) => return guest::sign_in_first(&request, &posted),
        Err(error) => return guest::failure(&error),
    };
    if request.method() == Method::POST {
        let done = match require_own_form(&visit) {
            Ok(()) => (page.act)(&visit).await,
            Err(error) => Err(error),
        };
        match done {
            Ok(Done::Go(address, notice)) => return go(visit.app, &address, &notice),
            Ok(Done::Respond(response)) => return response,
            Ok(Done::Stay) => {}
            Ok(Done::Reveal(revealed)) => {
                (visit.revealed, visit.posted) = (Some(revealed), Fields::default());
                visit.served = visit.app.replica.last_known();
            }
            Err(error) => {
                visit.error = Some(error);
                visit.served = visit.app.replica.last_known();
            }
        }
    }
    let drawn = (page.show)(&visit).await;
    respond(visit, drawn)
}

fn respond(mut visit: Visit, page: Result<String>) -> HttpResponse {
    let (status, text) = match page {
        Ok(text) => (
            visit.error.as_ref().map_or(StatusCode::OK, |it| it.status),
            text,
        ),
        Err(error) => {
            visit.error = None;
            let failure = Failure {
                v: &visit,
                error: &error,
            };
            (error.status, failure.render().unwrap_or_default())
        }
    };
    let mut response = html(status);
    if visit.revealed.is_none() {
        // With `no-store`, Back would lose what was typed. Signing out empties the cache.
        response.insert_header((header::CACHE_CONTROL, "private, no-cache"));
    }
    if !visit.notice.is_empty() {
        response.cookie_0_18(cookie(visit.app, NOTICE_COOKIE, "", 0));
    }
    response.body(text)
}

enum Admission {
    Visit(Box<Visit>),
    /// With the form that was posted.
    SignInFirst(Fields),
}

/// The page is then drawn again with what was typed, so a form survives a new sign-in.
fn require_own_form(visit: &Visit) -> Result<()> {
    let (given, ours) = (visit.posted.raw("form-token"), &visit.seal.token);
    verify_slices_are_equal(given.as_bytes(), ours.as_bytes()).map_err(|_| {
        Error::forbidden("this form is from an earlier sign-in, so nothing was saved; check it and send it again")
    })
}

async fn admit(request: &HttpRequest, payload: web::Payload) -> Result<Admission> {
    let app = App::of(request)?;
    let sign_in = sign_in::of_request(app, &*app.replica.served()?, request).await?;
    let posted = posted_fields(app, request, payload).await;
    let Some(sign_in) = sign_in else {
        return Ok(Admission::SignInFirst(posted.unwrap_or_default()));
    };
    let notice = request.cookie_0_18(NOTICE_COOKIE);
    Ok(Admission::Visit(Box::new(Visit {
        app,
        served: app.replica.served()?,
        actor: Actor::Person(sign_in.person.clone()),
        person: sign_in.person,
        request: request.clone(),
        query: Fields::parse(request.query_string().as_bytes())?,
        posted: posted?,
        error: None,
        notice: notice.map(|it| it.value().to_owned()).unwrap_or_default(),
        revealed: None,
        seal: Seal {
            token: keys::hash(&format!("form {}", sign_in.key)),
            drawing: keys::random_key()?,
        },
        sign_in_key: sign_in.key,
    })))
}

/// The fields of a POST from one of our own pages; none for a GET.
pub async fn posted_fields(
    app: &App,
    request: &HttpRequest,
    payload: web::Payload,
) -> Result<Fields> {
    match *request.method() {
        Method::GET | Method::HEAD => return Ok(Fields::default()),
        Method::POST => {}
        _ => {
            return Err(Error::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "a page takes GET and POST; the API is under `/api/v1`",
            ));
        }
    }
    let header = |name| {
        request
            .headers()
            .get(name)
            .map(|value| value.to_str().unwrap_or_default())
    };
    let is_ours = |origin: &str| {
        origin == app.public_url || origin.split_once("://").map(|(_, host)| host) == header("host")
    };
    if !header("sec-fetch-site").map_or_else(
        || header("origin").is_none_or(is_ours),
        |site| ["same-origin", "none"].contains(&site),
    ) {
        return Err(Error::forbidden("this form was sent from another site"));
    }
    Fields::parse(&crate::http::body::read_body(request, &mut payload.into_inner(), 1).await?)
}

pub fn html(status: StatusCode) -> HttpResponseBuilder {
    let policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
    let mut response = HttpResponse::build(status);
    response
        .content_type("text/html; charset=utf-8")
        .insert_header((header::CONTENT_SECURITY_POLICY, policy));
    response
        .insert_header((header::REFERRER_POLICY, "same-origin"))
        .insert_header((header::CACHE_CONTROL, "no-store"));
    response
}

pub fn redirect(address: &str) -> HttpResponseBuilder {
    let mut response = HttpResponse::SeeOther();
    response.insert_header((header::LOCATION, address));
    response
}

fn go(app: &App, address: &str, notice: &str) -> HttpResponse {
    // Escaped, it must still fit a cookie's 4 KiB.
    let (kept, rest) = notice.split_at(notice.floor_char_boundary(1200));
    let notice = [kept, if rest.is_empty() { "" } else { "…" }].concat();
    redirect(address)
        .cookie_0_18(cookie(app, NOTICE_COOKIE, &notice, 30))
        .finish()
}

pub fn cookie(app: &App, name: &'static str, value: &str, seconds: i64) -> Cookie<'static> {
    let encoded = url::form_urlencoded::byte_serialize(value.as_bytes())
        .collect::<String>()
        .replace('+', "%20");
    let cookie = Cookie::build((name, encoded))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax);
    cookie
        .secure(app.public_url.starts_with("https:"))
        .max_age(Duration::seconds(seconds))
        .build()
}
