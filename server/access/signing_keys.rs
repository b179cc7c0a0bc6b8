//! The keys that sign snapshots.

use std::sync::Arc;

use aws_lc_rs::signature::Ed25519KeyPair;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jsonwebtoken::jwk::{Jwk, JwkSet, PublicKeyUse, ThumbprintHash};
use jsonwebtoken::{Algorithm, EncodingKey};
use mcpolicy_policy::allowlist::snapshot::Snapshot;
use serde::Serialize;

use crate::change::Change;
use crate::error::{Error, Result};
use crate::runtime::clock::{DAY, Time};
use crate::runtime::secret::Secret;
use crate::store::Catalog;
use crate::store::model::{Action, SigningKey};

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = SigningKey)]
pub struct KeyView {
    pub id: i64,
    /// Its id in the JWKS.
    pub kid: String,
    pub signs_from: Time,
    pub is_signing: bool,
}

pub fn list(catalog: &Catalog) -> Vec<KeyView> {
    let signer = signer(catalog, Time::now()).map(|key| key.id);
    let view = |key: &Arc<SigningKey>| KeyView {
        id: key.id,
        kid: key.public.common.key_id.clone().unwrap_or_default(),
        signs_from: key.signs_from,
        is_signing: Some(key.id) == signer,
    };
    catalog.keys.values().rev().map(view).collect()
}

pub fn generate(id: i64, signs_from: Time) -> Result<SigningKey> {
    let private = Ed25519KeyPair::generate()?.to_pkcs8v1()?;
    let mut public = Jwk::from_encoding_key(
        &EncodingKey::from_ed_der(private.as_ref()),
        Algorithm::EdDSA,
    )
    .map_err(Error::internal)?;
    public.common.key_id = Some(
        public
            .thumbprint(ThumbprintHash::SHA256)
            .map_err(Error::internal)?,
    );
    public.common.public_key_use = Some(PublicKeyUse::Signature);
    Ok(SigningKey {
        id,
        public,
        signs_from,
        secret: Secret::new(BASE64_STANDARD.encode(private.as_ref())),
    })
}

/// Publishes a new key. A later `signs_from` gives those who pin the keys time to fetch it.
pub fn rotate(change: &mut Change, signs_from: Option<Time>) -> Result<i64> {
    change.actor.require_admin()?;
    let key = generate(
        change.next_id(),
        signs_from.unwrap_or_default().max(change.now),
    )?;
    let id = key.id;
    change.log_step(
        Action::KeyCreated,
        format!(
            "added a signing key that signs from {}",
            key.signs_from.readable()
        ),
    );
    change.put(key);
    Ok(id)
}

pub fn delete(change: &mut Change, id: i64) -> Result<()> {
    change.actor.require_admin()?;
    if signer(change, change.now).is_some_and(|key| key.id == id) {
        return Err(Error::conflict("this key is signing; add a new one first"));
    }
    change.remove::<SigningKey>(id)?;
    change.log_step(Action::KeyDeleted, format!("withdrew signing key {id}"));
    Ok(())
}

/// Withdraws the keys whose last snapshots have expired.
pub fn expire(change: &mut Change) -> Result<()> {
    let Some(settled) = signer(change, change.now.plus(-Snapshot::LIFETIME_SECONDS - DAY)).cloned()
    else {
        return Ok(());
    };
    let spent: Vec<_> = change
        .keys
        .values()
        .filter(|key| key.signs_from < settled.signs_from)
        .map(|key| key.id)
        .collect();
    spent.into_iter().try_for_each(|id| delete(change, id))
}

pub fn signer(catalog: &Catalog, time: Time) -> Option<&Arc<SigningKey>> {
    catalog
        .keys
        .values()
        .filter(|key| key.signs_from <= time)
        .max_by_key(|key| (key.signs_from, key.id))
}

pub fn public_keys(catalog: &Catalog) -> JwkSet {
    JwkSet {
        keys: catalog
            .keys
            .values()
            .rev()
            .map(|key| key.public.clone())
            .collect(),
    }
}
