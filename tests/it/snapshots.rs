//! Deciding while the service is away, and refusing a policy that cannot be trusted.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey};

use crate::support::*;

const NOTES: &str = "npx -y notes@1.0.0";

fn keys(service: &Service) -> String {
    Reply::of(service.bare("GET", "/.well-known/jwks.json")).text()
}

#[test]
fn a_scan_falls_back_to_its_cache_on_an_outage_and_never_on_a_refusal() {
    let service = Service::start();
    service.add("web", "notes", NOTES);
    let (status, snapshot, keys) = (
        Arc::new(AtomicU16::new(503)),
        service.get("/teams/web/snapshot").text(),
        keys(&service),
    );
    let answered = status.clone();
    let front = Mock::start(move |request| {
        (
            answered.load(Ordering::SeqCst).to_string(),
            if request.path.ends_with("/snapshot") {
                snapshot.clone()
            } else {
                keys.clone()
            },
        )
    });
    let project = Workspace::using(&Api::new(&front.url, "token"));
    project.configure("notes", &entry(NOTES));
    for (answer, code, message) in [
        (503, 2, "no policy is cached"),
        (200, 0, ""),
        (502, 0, "using the cached policy of revision 4"),
        (401, 2, "401"),
    ] {
        status.store(answer, Ordering::SeqCst);
        project.run("scan").exits(code, message);
    }
}

#[test]
fn a_cached_snapshot_outlives_a_key_rotation_and_the_service() {
    let mut service = Service::start();
    service.add("web", "notes", NOTES);
    let (before, after) = (service.workspace("web"), service.workspace("web"));
    before.run("pull").exits(0, "");
    after.run("pull").exits(0, "");
    let (saved, old_key) = (
        service.get("/teams/web/snapshot").text(),
        service.get("/keys").is(200)[0]["id"].clone(),
    );
    service
        .delete(&format!("/keys/{old_key}"))
        .fails(409, "signing");
    service.post("/keys", json!({})).is(201);
    after.run("scan").exits(0, "");
    before.write("../saved.jws", saved);
    before.run("scan --policy ../saved.jws").exits(0, "");

    service.kill();
    for project in [before, after] {
        project.run("scan").exits(0, "using the cached policy");
        project.configure("notes", &entry("npx -y notes@2.0.0"));
        project.run("scan").exits(1, "version-not-approved");
    }
}

#[test]
fn a_snapshot_that_cannot_be_trusted_is_exit_2() {
    let service = Service::start();
    let id = service.add("web", "notes", NOTES);
    let signed = service.get("/teams/web/snapshot").text();
    let project = Workspace::new();
    project.configure("notes", &entry(NOTES));
    let scan = |signed: &str, keys: &str| {
        project.write("../policy.jws", signed);
        project.write("../keys.json", keys);
        project.run("scan --team web --policy ../policy.jws --key ../keys.json")
    };
    let (published, parts) = (keys(&service), signed.split('.').collect::<Vec<_>>());
    scan(&format!("{signed}\r\n"), &published).exits(0, "");

    let claims: Value =
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(parts[1]).unwrap()).unwrap();
    let altered = BASE64_URL_SAFE_NO_PAD.encode(claims.to_string().replace("enforce", "monitor"));
    scan(&[parts[0], &altered, parts[2]].join("."), &published).exits(2, "altered");
    scan(&service.get("/teams/data/snapshot").text(), &published).exits(2, "for the team `data`");

    let mut header = jsonwebtoken::decode_header(&signed).unwrap();
    let pair = aws_lc_rs::signature::Ed25519KeyPair::generate()
        .unwrap()
        .to_pkcs8v1()
        .unwrap();
    let key = EncodingKey::from_ed_der(pair.as_ref());
    let own_keys = json!({ "keys": [with(json!(Jwk::from_encoding_key(&key, Algorithm::EdDSA).unwrap()), json!({ "kid": header.kid }))] });
    scan(
        &jsonwebtoken::encode(&header, &claims, &key).unwrap(),
        &published,
    )
    .exits(2, "signature");
    let expired = with(claims.clone(), json!({ "exp": now() - 1 }));
    scan(
        &jsonwebtoken::encode(&header, &expired, &key).unwrap(),
        &own_keys.to_string(),
    )
    .exits(2, "expired");
    header.alg = Algorithm::HS256;
    scan(
        &jsonwebtoken::encode(
            &header,
            &claims,
            &EncodingKey::from_secret(published.as_bytes()).unwrap(),
        )
        .unwrap(),
        &published,
    )
    .exits(2, "EdDSA");

    service.step(id, "revoke", json!({})).is(200);
    scan(&service.get("/teams/web/snapshot").text(), &published).exits(1, "revoked");
    scan(&signed, &published).exits(2, "older than revision 5");
}

#[test]
fn a_cache_inside_the_scanned_tree_is_not_believed() {
    let mut service = Service::start();
    let mut project = service.workspace("web");
    project.set(
        "MCPOLICY_CACHE_DIR",
        project.path("cache").to_str().unwrap(),
    );
    project.run("check pkg:npm/notes@1.0.0").exits(1, "");
    service.kill();
    project.run("scan").exits(2, "inside the scanned folder");
}
