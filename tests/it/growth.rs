//! An older command beside a newer service, and an older replica beside a newer one.

use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey};

use crate::support::*;

const NOTES: &str = "npx -y notes@1.0.0";

/// Serves a real snapshot with whatever a test adds to it.
struct NewerService {
    claims: Value,
    sign: Box<dyn Fn(&Value) -> String>,
    /// None during an outage.
    served: Arc<Mutex<Option<String>>>,
    mock: Mock,
}

impl NewerService {
    fn start() -> Self {
        let service = Service::start();
        service.add("web", "notes", NOTES);
        service
            .post("/blocks", json!({ "host": "bad.example.com" }))
            .is(201);
        let signed = service.get("/teams/web/snapshot").text();
        let claims = BASE64_URL_SAFE_NO_PAD
            .decode(signed.split('.').nth(1).unwrap())
            .unwrap();
        let header = jsonwebtoken::decode_header(&signed).unwrap();
        let pair = aws_lc_rs::signature::Ed25519KeyPair::generate().unwrap();
        let key = EncodingKey::from_ed_der(pair.to_pkcs8v1().unwrap().as_ref());
        let public = json!(Jwk::from_encoding_key(&key, Algorithm::EdDSA).unwrap());
        let keys = json!({ "keys": [with(public, json!({ "kid": header.kid }))] });
        let served = Arc::<Mutex<Option<String>>>::default();
        let snapshot = served.clone();
        let mock = Mock::start(move |request| match snapshot.lock().unwrap().clone() {
            None => ("503".into(), String::new()),
            Some(signed) if request.path.ends_with("/snapshot") => ("200".into(), signed),
            Some(_) => ("200".into(), keys.to_string()),
        });
        let sign =
            Box::new(move |claims: &Value| jsonwebtoken::encode(&header, claims, &key).unwrap());
        Self {
            claims: serde_json::from_slice(&claims).unwrap(),
            sign,
            served,
            mock,
        }
    }

    /// Adds fields to the objects at these JSON pointers.
    fn serve(&self, additions: &[(&str, Value)]) {
        let mut claims = self.claims.clone();
        for (pointer, fields) in additions {
            let object = claims.pointer_mut(pointer).unwrap();
            *object = with(object.clone(), fields.clone());
        }
        *self.served.lock().unwrap() = Some((self.sign)(&claims));
    }

    fn project(&self) -> Workspace {
        let project = Workspace::using(&Api::new(&self.mock.url, "token"));
        project.configure("notes", &entry(NOTES));
        project
    }
}

#[test]
fn a_field_that_could_forbid_something_makes_a_command_ask_for_an_upgrade() {
    let service = NewerService::start();
    let project = service.project();
    service.serve(&[]);
    project.run("scan").exits(0, "");
    let places = [
        "",
        "/policy",
        "/policy/settings",
        "/policy/denials",
        "/policy/denials/blocks/0",
        "/policy/grants/0",
        "/policy/grants/0/release",
        "/policy/grants/0/release/launch/stdio",
    ];
    for place in places {
        service.serve(&[(place, json!({ "later": 1 }))]);
        project.run("scan").exits(2, "later`); upgrade mcpolicy");
    }
    service.serve(&[("/policy", json!({ "mode": "later" }))]);
    project.run("scan").exits(2, "upgrade mcpolicy");

    *service.served.lock().unwrap() = None;
    project.run("scan").exits(2, "upgrade mcpolicy");
}

#[test]
fn a_field_that_the_service_calls_ignorable_is_passed_over() {
    let service = NewerService::start();
    service.serve(&[
        ("/policy/grants/0", json!({ "later": 1 })),
        ("", json!({ "ignorable": ["policy.grants.*.later"] })),
    ]);
    service.project().run("scan").exits(0, "");
}

#[test]
fn a_new_lock_leaves_scans_working_and_deploy_installs_the_rest() {
    let service = NewerService::start();
    let project = service.project();
    service.serve(&[("/policy/settings/locks", json!({ "later": false }))]);
    project.run("deploy --root off").exits(0, "wrote");

    service.serve(&[("/policy/settings/locks", json!({ "later": true }))]);
    project.run("scan").exits(0, "");
    project.run("deploy --root on").exits(2, "the lock `later`");
    assert_has(
        &project.read("on/etc/claude-code/managed-settings.json"),
        "notes@1.0.0",
    );
    project.run("doctor --root on").exits(1, "the lock `later`");
}

#[test]
fn input_stays_strict_where_the_stored_type_is_not() {
    let service = Service::start();
    service.add("web", "notes", NOTES);
    service
        .patch("/settings", json!({ "locks": { "later": true } }))
        .fails(422, "locks.later");
    let mut file = service.get("/policy").is(200);
    file["servers"]["notes"]["releases"][0]["teams"]["web"] = json!({ "optinal": true });
    service
        .post("/policy", file)
        .fails(422, "servers.notes.releases[0].teams.web.optinal");
    let sandbox = json!({ "sandbox": { "network": { "deniedDomain": ["example.com"] } } });
    service
        .submit("web", "boxed", &with(entry(NOTES), sandbox))
        .fails(422, "boxed.sandbox");
}

#[test]
#[ignore = "needs TEST_DATABASE_URL"]
fn an_older_replica_reads_newer_records_without_rewriting_them_until_it_is_told_to_stop() {
    let mut service = Service::start();
    let id = service.add("web", "notes", NOTES);
    let newer = r#"
        UPDATE instance SET format = 1000;
        INSERT INTO records VALUES ('later', '1', 1, '{}'), ('person', '999', 1, '{"role": "later"}');
        UPDATE records SET body = jsonb_set(body::jsonb, '{grants,web,terms,later}', '1')::json WHERE kind = 'release';
        UPDATE records SET body = (body::jsonb || '{"later": 1}')::json WHERE kind = 'token'"#;
    service.database.execute(newer).unwrap();
    service.restart();
    assert!(service.check("web", "notes", NOTES).0);
    service
        .step(id, "retire", json!({}))
        .fails(503, "upgrade this replica");
    let report =
        json!({ "kind": "device", "name": "a", "team": "web", "replaces": [], "servers": [] });
    service
        .post("/reports", json!({ "reports": [report] }))
        .fails(503, "upgrade this replica");

    service
        .database
        .execute("UPDATE instance SET oldest_reader = 1000")
        .unwrap();
    eventually("it stops answering", || {
        service.get("/teams/web/snapshot").status == 503
    });
    assert_eq!(Reply::of(service.bare("GET", "/readyz")).status, 503);
}
