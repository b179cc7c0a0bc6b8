//! Decides whether a snapshot can be trusted.

use anyhow::{Context, anyhow, ensure};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jsonwebtoken::jwk::{Jwk, JwkSet};
use jsonwebtoken::{Algorithm, DecodingKey};
use mcpolicy_policy::allowlist::snapshot::Snapshot;
use mcpolicy_policy::allowlist::{Teams, date};

fn key_for(signed: &str, keys: &str) -> anyhow::Result<Jwk> {
    let header = jsonwebtoken::decode_header(signed)
        .map_err(|_| anyhow!("the policy is not a signed snapshot"))?;
    ensure!(
        header.alg == Algorithm::EdDSA,
        "the policy is not signed with EdDSA"
    );
    ensure!(
        header.typ.as_deref() == Some(Snapshot::TYPE),
        "the policy is in a format that this version does not know; upgrade mcpolicy"
    );
    let keys: JwkSet = serde_json::from_str(keys).context("the keys are not a JWKS")?;
    let key = header.kid.and_then(|id| keys.find(&id).cloned());
    key.context(
        "the policy is signed by a key that is not trusted; after a rotation, fetch `/.well-known/jwks.json` again",
    )
}

pub fn has_key_for(signed: &str, keys: &str) -> bool {
    key_for(signed.trim(), keys).is_ok()
}

/// The payload, once its signature holds.
fn claims(signed: &str, key: &DecodingKey) -> anyhow::Result<Vec<u8>> {
    let altered = "the policy has been altered, or its signature is wrong";
    let (message, signature) = signed.rsplit_once('.').context(altered)?;
    let holds = jsonwebtoken::crypto::verify(signature, message.as_bytes(), key, Algorithm::EdDSA);
    ensure!(holds.unwrap_or(false), altered);
    let (_, payload) = message.split_once('.').context(altered)?;
    BASE64_URL_SAFE_NO_PAD.decode(payload).context(altered)
}

pub fn verify(
    signed: &str,
    keys: &str,
    team: Option<&Teams>,
    now: i64,
) -> anyhow::Result<Snapshot> {
    let signed = signed.trim();
    let key = DecodingKey::from_jwk(&key_for(signed, keys)?).context("the key is unreadable")?;
    let snapshot = Snapshot::read(&claims(signed, &key)?)?;
    ensure!(
        now < snapshot.exp,
        "the policy expired on {}; fetch a new one",
        date(snapshot.exp)
    );
    if let Some(asked) = team {
        let actual = &snapshot.policy.team;
        ensure!(
            asked == actual,
            "the policy is for the team `{actual}`, not `{asked}`"
        );
    }
    Ok(snapshot)
}
