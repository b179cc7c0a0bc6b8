//! The only pages that need no sign-in: signing in, and the one-time links that set a password.

use actix_web::http::{Method, StatusCode};
use actix_web::{HttpRequest, HttpResponse, web};
use askama::Template;

use super::form::{Fields, Form};
use super::gate::{cookie, html, posted_fields, redirect};
use super::parts::*;
use crate::access::people;
use crate::access::ticket::{Holder, Ticket};
use crate::app::App;
use crate::change::Actor;
use crate::error::{Error, Result};
use crate::http::sign_in::SIGN_IN_COOKIE;
use crate::runtime::clock::MINUTE;
use crate::store::model::Person;
use crate::workflows::sign_on;

/// Ties the return from the identity provider to the browser that left.
const ATTEMPT_COOKIE: &str = "mcpolicy-sso";

pub fn configure(config: &mut web::ServiceConfig) {
    config
        .route(
            "/login",
            web::to(|request, payload| shown(login(request, payload))),
        )
        .route(
            "/welcome/{key}",
            web::to(|request, payload| shown(welcome(request, payload))),
        )
        .route(
            "/sso/start",
            web::get().to(|request| shown(leave_for_provider(request))),
        )
        .route(
            sign_on::CALLBACK_PATH,
            web::get().to(|request| shown(return_from_provider(request))),
        );
}

async fn shown(page: impl Future<Output = Result<HttpResponse>>) -> HttpResponse {
    page.await.unwrap_or_else(|error| failure(&error))
}

#[derive(Template)]
#[template(path = "guest/failure.html")]
struct Failure<'a> {
    error: &'a Error,
}

pub fn failure(error: &Error) -> HttpResponse {
    html(error.status).body(Failure { error }.render().unwrap_or_default())
}

#[derive(Template)]
#[template(path = "guest/resume.html")]
struct Resume {
    typed: Fields,
}

/// For a visitor with no sign-in. A form that they have sent stays in their own browser meanwhile,
/// since it may hold a credential.
pub fn sign_in_first(request: &HttpRequest, posted: &Fields) -> HttpResponse {
    if !posted.is_ticked("form-token") || posted.action().0 == "sign-out" {
        return redirect(&address("/login", [("next", request.uri().to_string())])).finish();
    }
    let typed = posted
        .without("password")
        .without("current")
        .without("client_secret");
    html(StatusCode::UNAUTHORIZED).body(Resume { typed }.render().unwrap_or_default())
}

#[derive(Template)]
#[template(path = "guest/login.html")]
struct Login<'a> {
    form: Form<'a>,
    error: Option<&'a Error>,
    sso_address: Option<String>,
    has_admin: bool,
}

#[derive(Template)]
#[template(path = "guest/welcome.html")]
struct Welcome<'a> {
    form: Form<'a>,
    error: Option<&'a Error>,
    /// Absent for the first admin.
    email: Option<String>,
}

/// The page that the URL says to go on to, if it is one of ours.
fn next_page(request: &HttpRequest) -> Result<String> {
    let next = Fields::parse(request.query_string().as_bytes())?.text("next");
    let is_ours = next.starts_with('/')
        && !next[1..].starts_with(['/', '\\'])
        && next.bytes().all(|byte| byte.is_ascii_graphic());
    Ok(if is_ours { next } else { "/".into() })
}

pub async fn sign_in(app: &App, person: &Person, next: &str) -> Result<HttpResponse> {
    let ticket = Ticket::SignIn(Holder::of(person));
    let key = ticket.issue(&app.database.pool).await?;
    Ok(redirect(next)
        .cookie_0_18(cookie(app, SIGN_IN_COOKIE, &key, ticket.lifetime()))
        .finish())
}

fn status(error: Option<&Error>) -> StatusCode {
    error.map_or(StatusCode::OK, |error| error.status)
}

async fn login(request: HttpRequest, payload: web::Payload) -> Result<HttpResponse> {
    let (app, next) = (App::of(&request)?, next_page(&request)?);
    let (posted, served) = (
        posted_fields(app, &request, payload).await?,
        app.replica.served()?,
    );
    let mut error = None;
    if request.method() == Method::POST {
        match app
            .passwords
            .verify(
                &served,
                app.client_address(&request),
                posted.raw("email"),
                posted.raw("password"),
            )
            .await
        {
            Ok(person) => return sign_in(app, &person, &next).await,
            Err(refusal) => error = Some(refusal),
        }
    }
    let page = Login {
        form: Form::new("login".into(), None, &posted, None),
        error: error.as_ref(),
        sso_address: served
            .sso()
            .map(|_| address("/sso/start", [("next", next)])),
        has_admin: served.admins().next().is_some(),
    };
    Ok(html(status(page.error)).body(page.render()?))
}

async fn welcome(request: HttpRequest, payload: web::Payload) -> Result<HttpResponse> {
    let app = App::of(&request)?;
    let posted = posted_fields(app, &request, payload).await?;
    let ticket = Ticket::find(&app.database.pool, request.match_info().query("key")).await?;
    app.replica.refresh().await?;
    let served = app.replica.served()?;
    let spent = || {
        Error::new(
            StatusCode::NOT_FOUND,
            "this link has been used or has expired; sign in, or ask an admin for a new one",
        )
    };
    let invited = match ticket {
        Some(Ticket::SetUp) if served.admins().next().is_none() => None,
        Some(Ticket::Invitation(holder)) => Some(holder.person(&served).ok_or_else(spent)?),
        _ => return Err(spent()),
    };
    let mut error = None;
    if request.method() == Method::POST {
        match set_password(app, invited.clone(), &posted).await {
            Ok(response) => return Ok(response),
            Err(refusal) => error = Some(refusal),
        }
    }
    let form = Form::new("welcome".into(), None, &posted, error.as_ref());
    let page = Welcome {
        form,
        error: error.as_ref(),
        email: invited.map(|person| person.email.clone()),
    };
    Ok(html(status(page.error)).body(page.render()?))
}

async fn set_password(
    app: &App,
    invited: Option<std::sync::Arc<Person>>,
    posted: &Fields,
) -> Result<HttpResponse> {
    let hash = app.passwords.hash(posted.raw("password")).await?;
    let done = match invited {
        Some(person) => {
            app.replica
                .change_at_once(&Actor::Person(person.clone()), |change| {
                    people::set_password(change, &Holder::of(&person), hash)
                })
                .await
        }
        None => {
            let (email, name) = (posted.raw("email"), posted.raw("name"));
            app.replica
                .change_at_once(&Actor::System("the set-up link"), |change| {
                    people::set_up(change, email, name, hash)
                })
                .await
        }
    };
    sign_in(app, &done?.value, "/").await
}

async fn leave_for_provider(request: HttpRequest) -> Result<HttpResponse> {
    let app = App::of(&request)?;
    app.passwords.admit(app.client_address(&request))?;
    let (address, state) = sign_on::begin(app, &next_page(&request)?).await?;
    Ok(redirect(&address)
        .cookie_0_18(cookie(app, ATTEMPT_COOKIE, &state, 10 * MINUTE))
        .finish())
}

async fn return_from_provider(request: HttpRequest) -> Result<HttpResponse> {
    let (app, query) = (
        App::of(&request)?,
        Fields::parse(request.query_string().as_bytes())?,
    );
    if request
        .cookie_0_18(ATTEMPT_COOKIE)
        .is_none_or(|cookie| cookie.value() != query.raw("state"))
    {
        return Err(Error::unauthenticated(
            "this sign-in was started in another browser, or has expired; start again",
        ));
    }
    if let Some(code) = query.optional("error") {
        return Err(Error::unauthenticated(format!(
            "the identity provider refused the sign-in with `{code:.64}`"
        )));
    }
    let (person, next) = sign_on::finish(app, query.raw("state"), query.raw("code")).await?;
    sign_in(app, &person, &next).await
}
