//! Verifies ID tokens against the published keys of the issuers that an admin has set.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Validation};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::error::{Error, Result};
use crate::runtime::clock::{DAY, HOUR, Time};
use crate::runtime::outbound::{self, Outbound};

/// An unknown key id causes a new fetch, but no more often than this.
const REFETCH_SECONDS: i64 = 10;

/// What an issuer publishes.
#[derive(Deserialize)]
pub struct Discovery {
    issuer: String,
    jwks_uri: String,
    pub authorization_endpoint: Option<String>,
    pub token_endpoint: Option<String>,
    pub userinfo_endpoint: Option<String>,
    #[serde(skip)]
    keys: Vec<Jwk>,
    #[serde(skip)]
    fetched_at: Time,
}

#[derive(Default)]
struct Slot {
    known: Mutex<Option<Arc<Discovery>>>,
    /// When the last fetch ended, and why it failed. Held during a fetch, so that one serves all
    /// who wait.
    last_fetch: tokio::sync::Mutex<(Time, Option<String>)>,
}

#[derive(Default)]
pub struct Issuers(Mutex<HashMap<String, Arc<Slot>>>);

impl Slot {
    fn known(&self, max_age: i64) -> Option<Arc<Discovery>> {
        let known = self
            .known
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        known.filter(|known| Time::now() < known.fetched_at.plus(max_age))
    }
}

impl Issuers {
    /// The issuer's endpoints and keys, fetched anew if they are old or lack `key_id`.
    pub async fn discover(
        &self,
        outbound: &Outbound,
        issuer: &str,
        key_id: Option<&str>,
    ) -> Result<Arc<Discovery>> {
        let slot = self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(issuer.into())
            .or_default()
            .clone();
        if let Some(known) = slot
            .known(HOUR)
            .filter(|known| key_id.is_none() || known.key(key_id).is_some())
        {
            return Ok(known);
        }
        let mut last_fetch = slot.last_fetch.lock().await;
        if last_fetch.0.plus(REFETCH_SECONDS) <= Time::now() {
            let fetched = fetch(outbound, issuer).await;
            let keep = |new| {
                *slot.known.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(new))
            };
            *last_fetch = (Time::now(), fetched.map(keep).err());
        }
        let why = last_fetch.1.as_deref().unwrap_or_default();
        slot.known(DAY).ok_or_else(|| {
            Error::unavailable(format!(
                "the identity provider `{issuer}` cannot be used: {why}"
            ))
        })
    }

    /// The claims of a token that this issuer signed for this audience, and that has not expired.
    pub async fn verify<Claims: DeserializeOwned>(
        &self,
        outbound: &Outbound,
        token: &str,
        issuer: &str,
        audience: &str,
    ) -> Result<Claims> {
        let refused = |why: &str| Error::unauthenticated(format!("the ID token is refused: {why}"));
        let header =
            jsonwebtoken::decode_header(token).map_err(|_| refused("it is not a signed JWT"))?;
        if AlgorithmFamily::Hmac.algorithms().contains(&header.alg) {
            return Err(refused("it is not signed with a public-key algorithm"));
        }
        let discovery = self
            .discover(outbound, issuer, header.kid.as_deref())
            .await?;
        let jwk = discovery
            .key(header.kid.as_deref())
            .ok_or_else(|| refused("the issuer does not publish its key"))?;
        if jwk
            .common
            .key_algorithm
            .is_some_and(|named| named.to_string().parse::<Algorithm>().ok() != Some(header.alg))
        {
            return Err(refused("its algorithm is not that of its key"));
        }
        let key = DecodingKey::from_jwk(jwk).map_err(|_| refused("its key is unreadable"))?;
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[issuer]);
        validation.set_audience(&[audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        (validation.validate_nbf, validation.leeway) = (true, 30);
        let decoded = jsonwebtoken::decode::<Claims>(token, &key, &validation);
        decoded
            .map(|data| data.claims)
            .map_err(|error| refused(&error.to_string()))
    }
}

impl Discovery {
    fn key(&self, id: Option<&str>) -> Option<&Jwk> {
        match (id, self.keys.as_slice()) {
            (None, [only]) => Some(only),
            _ => self
                .keys
                .iter()
                .find(|key| id.is_some() && key.common.key_id.as_deref() == id),
        }
    }
}

async fn fetch(outbound: &Outbound, issuer: &str) -> Result<Discovery, String> {
    let address = format!(
        "{}/.well-known/openid-configuration",
        issuer.trim_end_matches('/')
    );
    let mut discovery: Discovery = outbound.get(&address).json().await?;
    if discovery.issuer != issuer {
        return Err(format!(
            "it calls itself `{}`; set exactly that as the issuer",
            discovery.issuer
        ));
    }
    let Discovery {
        jwks_uri,
        authorization_endpoint,
        token_endpoint,
        userinfo_endpoint,
        ..
    } = &discovery;
    for endpoint in [authorization_endpoint, token_endpoint, userinfo_endpoint]
        .into_iter()
        .flatten()
        .chain([jwks_uri])
    {
        outbound::address("endpoint", endpoint).map_err(|error| error.detail)?;
    }
    let published: Json = outbound.get(jwks_uri).json().await?;
    // A set may also hold keys of kinds that are of no use here.
    let keys = published["keys"].as_array().into_iter().flatten();
    discovery.keys = keys.filter_map(|key| Jwk::deserialize(key).ok()).collect();
    discovery.fetched_at = Time::now();
    Ok(discovery)
}
