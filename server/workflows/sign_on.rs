//! A visit to the identity provider: OpenID Connect's code flow with PKCE.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value as Json;
use url::form_urlencoded::byte_serialize;

use crate::access::claims::PersonClaims;
use crate::access::sso;
use crate::access::ticket::{Attempt, Ticket};
use crate::app::App;
use crate::change::Actor;
use crate::error::{Error, Result};
use crate::runtime::keys::{hash, random_key};
use crate::runtime::outbound;
use crate::store::model::{Person, SingleSignOn};

pub const CALLBACK_PATH: &str = "/sso/callback";

fn settings(app: &App) -> Result<Arc<SingleSignOn>> {
    app.replica
        .served()?
        .sso()
        .cloned()
        .ok_or_else(|| Error::missing("single sign-on here"))
}

fn endpoint(address: Option<&String>) -> Result<&str> {
    address
        .map(String::as_str)
        .ok_or_else(|| Error::unavailable("the issuer does not offer the code flow"))
}

/// The provider's address to send the browser to, and the state that must come back with it.
pub async fn begin(app: &App, next: &str) -> Result<(String, String)> {
    let sso = settings(app)?;
    let provider = app
        .issuers
        .discover(&app.outbound, &sso.issuer, None)
        .await?;
    let mut address = outbound::address(
        "issuer",
        endpoint(provider.authorization_endpoint.as_ref())?,
    )?;
    let attempt = Attempt {
        nonce: random_key()?,
        verifier: random_key()?,
        next: next.into(),
    };
    address.query_pairs_mut().extend_pairs([
        ("response_type", "code"),
        ("client_id", &sso.client_id),
        (
            "redirect_uri",
            &format!("{}{CALLBACK_PATH}", app.public_url),
        ),
        ("scope", &sso.scopes),
        ("nonce", &attempt.nonce),
        ("code_challenge", &hash(&attempt.verifier)),
        ("code_challenge_method", "S256"),
    ]);
    let state = Ticket::Attempt(attempt).issue(&app.database.pool).await?;
    address.query_pairs_mut().append_pair("state", &state);
    Ok((address.into(), state))
}

/// The person who has come back, and the page that they were going to.
pub async fn finish(app: &App, state: &str, code: &str) -> Result<(Arc<Person>, String)> {
    let Some(Ticket::Attempt(attempt)) = Ticket::take(&app.database.pool, state).await? else {
        return Err(Error::unauthenticated(
            "this sign-in has expired or was already used; start again",
        ));
    };
    let sso = settings(app)?;
    let claims = redeem(app, &sso, &attempt, code).await?;
    let committed = app
        .replica
        .change_at_once(&Actor::System("single sign-on"), |change| {
            sso::admit(change, &sso, &claims)
        })
        .await?;
    Ok((committed.value?, attempt.next))
}

#[derive(Deserialize)]
struct Tokens {
    #[serde(default)]
    id_token: String,
    access_token: Option<String>,
}

fn unconfirmed(why: String) -> Error {
    Error::unauthenticated(format!(
        "the identity provider did not confirm the sign-in: {why}"
    ))
}

/// What the provider says of the person whom it gave this code.
async fn redeem(
    app: &App,
    sso: &SingleSignOn,
    attempt: &Attempt,
    code: &str,
) -> Result<PersonClaims> {
    let provider = app
        .issuers
        .discover(&app.outbound, &sso.issuer, None)
        .await?;
    let tokens = exchange(
        app,
        sso,
        endpoint(provider.token_endpoint.as_ref())?,
        attempt,
        code,
    )
    .await?;
    let signed: Json = app
        .issuers
        .verify(&app.outbound, &tokens.id_token, &sso.issuer, &sso.client_id)
        .await?;
    let claims = PersonClaims::read(&signed, &sso.groups_claim);
    let Some(mut claims) = claims.filter(|claims| claims.is_for(&sso.client_id, &attempt.nonce))
    else {
        return Err(Error::unauthenticated(
            "the ID token is refused: it was made for another sign-in",
        ));
    };

    // Some providers keep the ID token small and give the rest only on request.
    if !claims.is_complete()
        && let (Some(address), Some(token)) = (&provider.userinfo_endpoint, &tokens.access_token)
    {
        let call = app
            .outbound
            .get(address)
            .with(|request| request.bearer_auth(token));
        let userinfo: Json = call.json().await.map_err(unconfirmed)?;
        claims.add(PersonClaims::read(&userinfo, &sso.groups_claim).unwrap_or_default());
    }
    Ok(claims)
}

async fn exchange(
    app: &App,
    sso: &SingleSignOn,
    address: &str,
    attempt: &Attempt,
    code: &str,
) -> Result<Tokens> {
    let redirect_uri = format!("{}{CALLBACK_PATH}", app.public_url);
    let mut form = vec![
        ("grant_type", "authorization_code"),
        ("code", code),
        ("redirect_uri", &redirect_uri),
        ("code_verifier", &attempt.verifier),
    ];
    let mut call = app.outbound.post(address);
    // OAuth has both halves form-encoded before they go into the header.
    let encoded = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
    match &sso.secret {
        Some(secret) => {
            call = call.with(|request| {
                request.basic_auth(encoded(&sso.client_id), Some(encoded(secret.expose())))
            })
        }
        None => form.push(("client_id", &sso.client_id)),
    }
    call.with(|request| request.form(&form))
        .json()
        .await
        .map_err(unconfirmed)
}
