//! Signs a team's policy, for the commands to decide from.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use mcpolicy_policy::allowlist::Policy;
use mcpolicy_policy::allowlist::snapshot::Snapshot;

use crate::access::signing_keys::signer;
use crate::error::{Error, Result};
use crate::runtime::clock::{HOUR, Time};
use crate::store::Catalog;

/// The date of a snapshot of a state that was last confirmed at this time. Every replica arrives at
/// the same one, and so at the same bytes.
pub fn issue_time(catalog: &Catalog, confirmed: Time) -> Time {
    Time(confirmed.0 - confirmed.0.rem_euclid(HOUR)).max(catalog.head.changed_at)
}

pub fn sign(
    catalog: &Catalog,
    policy: Policy,
    issued: Time,
    repository: Option<&str>,
) -> Result<String> {
    let key = signer(catalog, issued).ok_or_else(|| Error::internal("there is no signing key"))?;
    let mut header = Header::new(Algorithm::EdDSA);
    (header.typ, header.kid) = (
        Some(Snapshot::TYPE.into()),
        key.public.common.key_id.clone(),
    );
    let snapshot = Snapshot {
        iss: catalog.head.id.clone(),
        epoch: catalog.head.epoch,
        iat: issued.0,
        exp: issued.0 + Snapshot::LIFETIME_SECONDS,
        repository: repository.map(str::to_owned),
        policy,
        ignorable: Snapshot::IGNORABLE
            .iter()
            .map(|field| (*field).into())
            .collect(),
    };
    let private = BASE64_STANDARD
        .decode(key.secret.expose())
        .map_err(Error::internal)?;
    jsonwebtoken::encode(&header, &snapshot, &EncodingKey::from_ed_der(&private))
        .map_err(Error::internal)
}
