//! The cookie of someone who has signed in.

use std::sync::Arc;

use actix_web::HttpRequest;

use crate::access::ticket::Ticket;
use crate::app::App;
use crate::error::Result;
use crate::store::Catalog;
use crate::store::model::Person;

pub const SIGN_IN_COOKIE: &str = "mcpolicy";

pub struct SignIn {
    pub person: Arc<Person>,
    pub key: String,
}

pub async fn of_request(
    app: &App,
    catalog: &Catalog,
    request: &HttpRequest,
) -> Result<Option<SignIn>> {
    let Some(key) = request
        .cookie_0_18(SIGN_IN_COOKIE)
        .map(|cookie| cookie.value().to_owned())
    else {
        return Ok(None);
    };
    let Some(Ticket::SignIn(holder)) = Ticket::find(&app.database.pool, &key).await? else {
        return Ok(None);
    };
    let mut person = holder.person(catalog);
    if person.is_none() {
        // Another replica may have only just made or changed them.
        app.replica.refresh().await?;
        person = holder.person(&app.replica.last_known());
    }
    Ok(person.map(|person| SignIn { person, key }))
}
