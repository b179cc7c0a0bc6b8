//! One's own password, and signing out.

use askama::Template;

use super::form::unknown_action;
use super::gate::{cookie, redirect};
use super::parts::*;
use super::visit::{Done, Visit};
use crate::access::people;
use crate::access::ticket::{Holder, Ticket};
use crate::error::{Error, Result};
use crate::http::sign_in::SIGN_IN_COOKIE;

#[derive(Template)]
#[template(path = "account.html")]
struct Page<'a> {
    v: &'a Visit,
}

pub async fn show(v: &Visit) -> Result<String> {
    Ok(Page { v }.render()?)
}

pub async fn act(v: &Visit) -> Result<Done> {
    let app = v.app;
    match v.posted.action().0 {
        "sign-out" => {
            Ticket::take(&app.database.pool, &v.sign_in_key).await?;
            Ok(Done::Respond(
                redirect("/login")
                    .insert_header(("clear-site-data", "\"cache\""))
                    .cookie_0_18(cookie(app, SIGN_IN_COOKIE, "", 0))
                    .finish(),
            ))
        }
        "password" => {
            let known = app
                .passwords
                .verify(
                    &v.served,
                    app.client_address(&v.request),
                    &v.person.email,
                    v.posted.raw("current"),
                )
                .await;
            known.map_err(|error| {
                if error.status == 401 {
                    Error::invalid("current", "this is not your password")
                } else {
                    error
                }
            })?;
            let hash = app.passwords.hash(v.posted.raw("password")).await?;
            let person = app
                .replica
                .change_at_once(&v.actor, |change| {
                    people::set_password(change, &Holder::of(&v.person), hash)
                })
                .await?
                .value;
            super::guest::sign_in(app, &person, "/")
                .await
                .map(Done::Respond)
        }
        _ => Err(unknown_action()),
    }
}
