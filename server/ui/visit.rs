//! The gate in front of every page, and what a page is given.

use std::sync::Arc;

use actix_web::cookie_0_18::time::Duration;
use actix_web::cookie_0_18::{Cookie, SameSite};
use actix_web::http::{Method, StatusCode, header};
use actix_web::{HttpRequest, HttpResponse, HttpResponseBuilder, web};
use askama::Template;
use aws_lc_rs::constant_time::verify_slices_are_equal;

use super::form::{Fields, Form};
use super::guest;
use super::parts::*;
use crate::app::App;
use crate::change::{Actor, Change};
use crate::commit::{Committed, Outcome, Proposed};
use crate::delivery::Served;
use crate::error::{Error, Result};
use crate::http::sign_in;
use crate::inventory::Inventory;
use crate::runtime::keys;
use crate::store::model::Person;
use crate::workflows::submission;

const NOTICE_COOKIE: &str = "mcpolicy-notice";

pub struct Visit {
    pub app: &'static App,
    pub served: Arc<Served>,
    pub actor: Actor,
    pub person: Arc<Person>,
    pub request: HttpRequest,
    pub query: Fields,
    /// The form that was posted; empty for a GET.
    pub posted: Fields,
    /// Why that form failed.
    pub error: Option<Error>,
    /// What the last form did.
    pub notice: String,
    pub revealed: Option<Revealed>,
    pub sign_in_key: String,
    form_token: String,
}

/// A credential that is shown once.
pub struct Revealed {
    pub title: String,
    pub value: String,
    pub advice: String,
}

/// How a form ended.
pub enum Done {
    /// Go to this address, and show this notice there.
    Go(String, String),
    /// Show the page again, with the form as it was posted.
    Stay,
    Reveal(Revealed),
    Respond(HttpResponse),
}

impl Done {
    /// Goes on from a change that is in force. One that waits for a second admin leads to the page
    /// that lists those.
    pub fn after<T>(outcome: Outcome<T>, then: impl FnOnce(T) -> Self) -> Self {
        match outcome {
            Outcome::Done(done) => then(done),
            Outcome::Proposed(proposed) => proposed.into(),
        }
    }

    /// Goes to an address with a change's summary.
    pub fn went<T>(address: &str, outcome: Outcome<Committed<T>>) -> Self {
        Self::after(outcome, |done| Self::Go(address.into(), done.notice()))
    }
}

impl From<Proposed> for Done {
    fn from(proposed: Proposed) -> Self {
        Self::Go("/requests".into(), proposed.to_string())
    }
}

#[derive(Template)]
#[template(path = "failure.html")]
struct Failure<'a> {
    v: &'a Visit,
    error: &'a Error,
}

impl Visit {
    pub fn param(&self, name: &str) -> &str {
        self.request.match_info().query(name)
    }

    pub fn id(&self, name: &str) -> Result<i64> {
        self.param(name)
            .parse()
            .map_err(|_| Error::missing("page at this address"))
    }

    /// The fields of the form with this action.
    pub fn form(&self, action: impl ToString) -> Form<'_> {
        Form::new(
            action.to_string(),
            &self.form_token,
            &self.posted,
            self.error.as_ref(),
        )
    }

    /// The fields of a form that lives in the URL.
    pub fn filters(&self) -> Form<'_> {
        Form::of_query(&self.query)
    }

    pub async fn change<T>(
        &self,
        use_case: impl FnOnce(&mut Change) -> Result<T>,
    ) -> Result<Outcome<Committed<T>>> {
        self.app.replica.change(&self.actor, use_case).await
    }

    /// Makes a change, and comes back to this page with its summary.
    pub async fn apply<T>(&self, use_case: impl FnOnce(&mut Change) -> Result<T>) -> Result<Done> {
        self.apply_and_go(self.request.path(), use_case).await
    }

    pub async fn apply_and_go<T>(
        &self,
        address: &str,
        use_case: impl FnOnce(&mut Change) -> Result<T>,
    ) -> Result<Done> {
        Ok(Done::went(address, self.change(use_case).await?))
    }

    /// Makes a change that may request or approve releases.
    pub async fn submit<T>(
        &self,
        use_case: impl Fn(&mut Change) -> Result<T>,
    ) -> Result<Outcome<Committed<T>>> {
        submission::commit(
            self.app,
            &self.actor,
            self.posted.is_ticked("accept_young"),
            use_case,
        )
        .await
    }

    /// Empty for those who may see none of it.
    pub async fn inventory(&self) -> Result<Arc<Inventory>> {
        if self.actor.oversees(&self.served) {
            self.app.inventory().await
        } else {
            Ok(Arc::default())
        }
    }

    /// The slugs of the teams that pass a test of the visitor's rights, `org` first.
    pub fn teams(&self, may: fn(&Actor, &str) -> bool) -> Vec<String> {
        let mut teams: Vec<_> = self
            .served
            .teams
            .keys()
            .filter(|team| may(&self.actor, team))
            .cloned()
            .collect();
        teams.sort_by_key(|team| team != mcpolicy_policy::allowlist::ORG);
        teams
    }

    /// The team that the URL or the form names, or else the visitor's own.
    pub fn chosen_team(&self) -> String {
        let named = self.posted.optional("team").or(self.query.optional("team"));
        named
            .or(self.person.teams.first().cloned())
            .unwrap_or(mcpolicy_policy::allowlist::ORG.into())
    }

    /// Whether a link of the menu leads to this page or to one above it.
    pub fn is_at(&self, path: &str) -> bool {
        let here = self
            .request
            .path()
            .replace("/releases/", "/servers/")
            .replace("/discover", "/servers");
        here == path
            || here
                .strip_prefix(path)
                .is_some_and(|rest| rest.starts_with('/'))
    }

    /// How many things wait for the visitor's decision.
    pub fn to_decide(&self) -> usize {
        let is_theirs = |record: &&Arc<_>| {
            !crate::catalogue::releases::decide::decidable(&self.actor, &self.served, record)
                .is_empty()
        };
        let proposals = self
            .served
            .proposals
            .values()
            .filter(|it| self.actor.is_admin() && it.proposer != self.person.id);
        self.served.waiting().filter(is_theirs).count() + proposals.count()
    }
}

pub async fn serve(
    request: HttpRequest,
    payload: web::Payload,
    show: impl AsyncFn(&Visit) -> Result<String>,
    act: impl AsyncFn(&Visit) -> Result<Done>,
) -> HttpResponse {
    let mut visit = match admit(&request, payload).await {
        Ok(Some(visit)) => visit,
        Ok(None) => {
            return redirect(&address("/login", [("next", request.uri().to_string())])).finish();
        }
        Err(error) => return guest::failure(&error),
    };
    let mut status = StatusCode::OK;
    if request.method() == Method::POST {
        match act(&visit).await {
            Ok(Done::Go(address, notice)) => return go(visit.app, &address, &notice),
            Ok(Done::Respond(response)) => return response,
            Ok(Done::Stay) => {}
            Ok(Done::Reveal(revealed)) => {
                (visit.revealed, visit.posted, visit.served) = (
                    Some(revealed),
                    Fields::default(),
                    visit.app.replica.last_known(),
                );
            }

            Err(error) => (status, visit.error) = (error.status, Some(error)),
        }
    }
    let (status, text) = match show(&visit).await {
        Ok(text) => (status, text),
        Err(error) => {
            visit.error = None;
            (
                error.status,
                Failure {
                    v: &visit,
                    error: &error,
                }
                .render()
                .unwrap_or_default(),
            )
        }
    };
    let mut response = html(status);
    if !visit.notice.is_empty() {
        response.cookie_0_18(cookie(visit.app, NOTICE_COOKIE, "", 0));
    }
    response.body(text)
}

async fn admit(request: &HttpRequest, payload: web::Payload) -> Result<Option<Visit>> {
    let app = App::of(request)?;
    let Some(sign_in) = sign_in::of_request(app, &*app.replica.served()?, request).await? else {
        return Ok(None);
    };
    let form_token = keys::hash(&format!("form {}", sign_in.key));
    let posted = posted_fields(app, request, payload).await?;
    if request.method() == Method::POST
        && verify_slices_are_equal(posted.raw("form-token").as_bytes(), form_token.as_bytes())
            .is_err()
    {
        return Err(Error::forbidden(
            "this form is from an earlier sign-in; go back, reload the page and try again",
        ));
    }
    Ok(Some(Visit {
        app,
        served: app.replica.served()?,
        actor: Actor::Person(sign_in.person.clone()),
        person: sign_in.person,
        request: request.clone(),
        query: Fields::parse(request.query_string().as_bytes())?,
        posted,
        error: None,
        notice: request
            .cookie_0_18(NOTICE_COOKIE)
            .map(|cookie| cookie.value().to_owned())
            .unwrap_or_default(),
        revealed: None,
        sign_in_key: sign_in.key,
        form_token,
    }))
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
    let notice: String = notice.chars().take(300).collect();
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
