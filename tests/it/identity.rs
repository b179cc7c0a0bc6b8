//! ID tokens, from CI jobs and from single sign-on, against an issuer on loopback.

use std::collections::HashMap;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use sha2::{Digest, Sha256};

use crate::support::*;

struct Issuer {
    mock: Mock,
    key: EncodingKey,
}

fn new_key() -> EncodingKey {
    EncodingKey::from_ec_der(
        EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING)
            .unwrap()
            .to_pkcs8v1()
            .unwrap()
            .as_ref(),
    )
}

fn sign(algorithm: Algorithm, key: &EncodingKey, claims: &Value) -> String {
    let mut header = Header::new(algorithm);
    header.kid = Some("one".into());
    jsonwebtoken::encode(&header, claims, key).unwrap()
}

fn pairs(text: &str) -> HashMap<String, String> {
    url::form_urlencoded::parse(text.rsplit('?').next().unwrap().as_bytes())
        .into_owned()
        .collect()
}

impl Issuer {
    /// Its token endpoint gives back the code as the ID token.
    fn start() -> Self {
        let key = new_key();
        let public = with(
            json!(Jwk::from_encoding_key(&key, Algorithm::ES256).unwrap()),
            json!({ "kid": "one" }),
        );
        let mock = Mock::start(move |request: &Received| {
            let url = format!("http://{}", request.headers["host"]);
            let body = match request.path.as_str() {
                "/keys" => json!({ "keys": [{ "kty": "future" }, public] }),
                "/token" => json!({ "id_token": pairs(&request.body)["code"] }),
                _ => {
                    json!({ "issuer": url, "jwks_uri": url.clone() + "/keys", "authorization_endpoint": url, "token_endpoint": url.clone() + "/token" })
                }
            };
            ("200".into(), body.to_string())
        });
        Self { mock, key }
    }

    fn claims(&self, audience: &str, more: Value) -> Value {
        with(
            json!({ "iss": self.mock.url, "aud": audience, "sub": "1", "exp": now() + 300 }),
            more,
        )
    }

    fn token(&self, claims: &Value) -> String {
        sign(Algorithm::ES256, &self.key, claims)
    }

    /// Tokens that differ from a good one in one way each.
    fn bad_tokens(&self, good: &Value) -> Vec<String> {
        let changes = [
            json!({ "iss": "https://other.example.com" }),
            json!({ "aud": "other" }),
            json!({ "exp": now() - 300 }),
        ];
        let changes = changes
            .into_iter()
            .chain([json!({ "exp": null }), json!({ "nbf": now() + 300 })]);
        let [header, claims] = [json!({ "alg": "none" }), good.clone()]
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
        let forged = [
            sign(Algorithm::ES256, &new_key(), good),
            sign(
                Algorithm::HS256,
                &EncodingKey::from_secret(b"secret").unwrap(),
                good,
            ),
            format!("{header}.{claims}."),
        ];
        changes
            .map(|change| self.token(&with(good.clone(), change)))
            .chain(forged)
            .collect()
    }
}

#[test]
#[ignore = "needs curl and jq"]
fn the_actions_script_scans_with_the_jobs_id_token() {
    let (service, issuer) = (Service::start(), Issuer::start());
    service
        .post(
            "/trust-rules",
            json!({ "issuer": issuer.mock.url, "owner": "acme", "team": "web" }),
        )
        .is(201);
    let token = issuer.token(&issuer.claims(&service.url, json!({ "repository": "acme/app" })));
    let runner = Mock::start(move |_| ("200".into(), json!({ "value": token }).to_string()));
    let mut project = Workspace::using(&Api::new(&service.url, ""));
    project.configure("notes", &entry("npx -y notes@1.0.0"));
    project.write("a fixture/.mcp.json", "{");
    for (name, value) in [
        (
            "ACTIONS_ID_TOKEN_REQUEST_URL",
            &*format!("{}/?api-version=2", runner.url),
        ),
        ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "of-the-runner"),
        ("MCPOLICY_PROGRAM", env!("CARGO_BIN_EXE_mcpolicy")),
        ("SCAN_EXCLUDE", "a fixture\n$(touch x)"),
        ("SCAN_SARIF", "findings.sarif"),
        ("SCAN_REPORT", "true"),
    ] {
        project.set(name, value);
    }
    let run = Run::of(&mut project.command(concat!(env!("CARGO_MANIFEST_DIR"), "/action/scan")))
        .exits(1, "sent 1 report");
    assert_eq!(
        (
            run.out.matches("::error file=").count(),
            runner.received()[0].query("audience")
        ),
        (1, service.url.clone())
    );
    assert!(project.read("findings.sarif").contains("not-approved") && !project.path("x").exists());
}

#[test]
fn a_ci_job_scans_with_its_id_token_and_gets_only_its_own_repositorys_exemptions() {
    let (service, issuer) = (Service::start(), Issuer::start());
    service
        .post(
            "/trust-rules",
            json!({ "issuer": issuer.mock.url, "owner": "Acme", "team": "web" }),
        )
        .is(201);
    let line = "npx -y legacy@latest";
    service
        .post(
            "/exemptions",
            json!({ "repository": "acme/app", "entry": entry(line), "until": in_seconds(9999), "reason": "r" }),
        )
        .is(201);
    let job = |claims| {
        Api::new(
            &service.url,
            &issuer.token(&issuer.claims(&service.url, claims)),
        )
    };
    for (claims, code) in [
        (json!({ "repository": "acme/app" }), 0),
        (json!({ "project_path": "acme/app" }), 0),
        (json!({ "repository": "acme/other" }), 1),
    ] {
        let mut project = Workspace::using(&job(claims));
        project.set("GITHUB_REPOSITORY", "acme/app");
        project.configure("legacy", &entry(line));
        assert_eq!(project.scan().0, code);
    }
    let project = Workspace::using(&job(
        json!({ "repository": "acme/app", "event_name": "push" }),
    ));
    project.configure("legacy", &entry(line));
    project.git("init --initial-branch main");
    project.run("scan --report").exits(0, "sent 1 report");
    let name = service
        .get("/inventory/uses?subject=pkg:npm/legacy")
        .is(200)["uses"][0]["name"]
        .take();
    let emptied = json!({ "reports": [{ "kind": "repository", "name": name, "team": "web", "replaces": [""], "servers": [] }] });
    job(json!({ "repository": "acme/other" }))
        .post("/reports", emptied.clone())
        .fails(403, "reports only for");
    job(json!({ "repository": "acme/app", "event_name": "pull_request" }))
        .post("/reports", emptied)
        .is(204);
    assert_eq!(service.get("/inventory").is(200)["total"], 1);
    job(json!({ "repository": "acme/app" }))
        .get("/teams/data/snapshot")
        .is(403);
    job(json!({ "repository": "acme-fork/app" }))
        .get("/teams/web/snapshot")
        .fails(401, "no trust rule");
    for token in
        issuer.bad_tokens(&issuer.claims(&service.url, json!({ "repository": "acme/app" })))
    {
        Api::new(&service.url, &token)
            .get("/teams/web/snapshot")
            .is(401);
    }
    assert_eq!(
        issuer
            .mock
            .received()
            .iter()
            .filter(|request| request.path == "/keys")
            .count(),
        1
    );
}

#[test]
fn the_action_asks_for_an_id_token_and_annotates_the_line() {
    let (service, issuer) = (Service::start(), Issuer::start());
    service
        .post(
            "/trust-rules",
            json!({ "issuer": issuer.mock.url, "owner": "acme", "team": "web" }),
        )
        .is(201);
    let token = issuer.token(&issuer.claims(&service.url, json!({ "repository": "acme/app" })));
    let runner = Mock::start(move |_| ("200".into(), json!({ "value": token }).to_string()));
    let mut project = Workspace::new();
    project.write(
        "sub folder/.mcp.json",
        json!({ "mcpServers": { "notes": entry("npx -y notes@1.0.0") } }).to_string(),
    );
    project.set(
        "ACTIONS_ID_TOKEN_REQUEST_URL",
        &format!("{}/token?api-version=2.0", runner.url),
    );
    project.set("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "runner");
    project.set("MCPOLICY_URL", &format!("{}/", service.url));
    project.set("MCPOLICY_PROGRAM", env!("CARGO_BIN_EXE_mcpolicy"));
    project.set("SCAN_PATHS", "sub folder\n");
    project.set("SCAN_SARIF", "../report.sarif");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/action/scan");
    Run::of(&mut project.command(script)).exits(1, "::error file=sub folder/.mcp.json,line=1");
    assert_has(&project.read("../report.sarif"), "not-approved");
    assert_eq!(pairs(&runner.received()[0].path)["audience"], service.url);
}

/// Goes to the provider, and comes back with the code that `code` makes from the nonce.
fn sign_in(service: &Service, issuer: &Issuer, code: impl Fn(Value) -> String) -> (Browser, Reply) {
    let browser = Browser::new(&service.url);
    let asked = pairs(browser.open("/sso/start?next=/teams").header("location"));
    let code = code(issuer.claims(
        "client",
        json!({ "nonce": asked["nonce"], "email": "ada@example.com", "groups": ["leads"] }),
    ));
    let callback = format!("/sso/callback?state={}&code={code}", asked["state"]);
    Browser::new(&service.url).open(&callback).is(401);
    let reply = browser.open(&callback);
    let verifier = &pairs(
        &issuer
            .mock
            .received()
            .iter()
            .rfind(|request| request.path == "/token")
            .unwrap()
            .body,
    )["code_verifier"];
    assert_eq!(
        BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier)),
        asked["code_challenge"]
    );
    browser.open(&callback).is(401);
    (browser, reply)
}

fn set_up(service: &Service, issuer: &str) {
    let groups = json!([{ "group": "leads", "role": "approver", "teams": ["web"] }, { "group": "staff", "role": "member", "teams": ["data"] }]);
    service
        .send(
            "PUT",
            "/sso",
            json!({ "issuer": issuer, "client_id": "client", "client_secret": "hush-hush", "groups": groups }),
        )
        .is(200);
}

#[test]
fn groups_give_roles_and_teams_anew_at_each_sign_in() {
    let (service, issuer) = (Service::start(), Issuer::start());
    set_up(&service, &issuer.mock.url);
    let with_groups = |groups: Value| {
        sign_in(&service, &issuer, |claims| {
            issuer.token(&with(claims, json!({ "groups": groups })))
        })
    };
    let standing = || {
        ["role", "teams", "approves"]
            .map(|field| column(&service.get("/people").is(200), field).concat())
    };
    with_groups(json!(["strangers"])).1.is(403);
    let (first, reply) = with_groups(json!(["leads", "staff"]));
    assert_eq!(
        (reply.header("location"), standing()),
        (
            "/teams",
            ["approver", r#"["data","web"]"#, r#"["web"]"#].map(String::from)
        )
    );
    with_groups(json!("staff"));
    assert_eq!(standing(), ["member", r#"["data"]"#, "[]"]);
    with_groups(json!([])).1.is(403);
    assert!(!first.is_signed_in());
    assert!(
        ![service.get("/sso").text(), service.get("/audit").text()]
            .concat()
            .contains("hush-hush")
    );
}

#[test]
fn a_sign_in_with_a_wrong_id_token_or_an_unverified_known_address_is_refused() {
    let (service, issuer) = (Service::start(), Issuer::start());
    set_up(&service, &issuer.mock.url);
    let changed = |change: Value| {
        sign_in(&service, &issuer, |claims| {
            issuer.token(&with(claims, change.clone()))
        })
        .1
    };
    for at in 0..issuer.bad_tokens(&json!({})).len() {
        sign_in(&service, &issuer, |claims| {
            issuer.bad_tokens(&claims).remove(at)
        })
        .1
        .is(401);
    }
    for change in [
        json!({ "nonce": "other" }),
        json!({ "azp": "other" }),
        json!({ "aud": ["client", "other"] }),
    ] {
        changed(change).is(401);
    }
    assert_eq!(service.get("/people").is(200), json!([]));
    service.person("ada", "member", &[]);
    changed(json!({})).is(403);
    changed(json!({ "email_verified": true })).is(303);
    changed(json!({ "email_verified": true, "sub": "2" })).is(403);
}

#[test]
fn an_identity_provider_that_is_down_breaks_nothing_else() {
    let (service, down) = (
        Service::start(),
        Mock::start(|_| ("502".into(), String::new())),
    );
    set_up(&service, &down.url);
    let browser = service.person("ada", "admin", &[]);
    assert_has(
        &browser.open("/sso/start").text(),
        "cannot be used: it answered 502",
    );
    browser
        .submit(
            "/login",
            "login",
            &[
                ("email", "ada@example.com"),
                ("password", Browser::PASSWORD),
            ],
        )
        .is(303);
    service.add("web", "notes", "npx -y notes@1.0.0");
}

#[test]
fn single_sign_on_ends_a_password_and_spares_the_only_admin_who_can_sign_in() {
    let (mut service, issuer) = (Service::start(), Issuer::start());
    let by_password = service.person("ada", "admin", &[]);
    service
        .post(
            "/people",
            json!({ "email": "never@example.com", "role": "admin" }),
        )
        .is(201);
    set_up(&service, &issuer.mock.url);
    let verified = |claims| issuer.token(&with(claims, json!({ "email_verified": true })));
    let (browser, _) = sign_in(&service, &issuer, verified);
    browser.open("/people").is(200);
    assert!(!by_password.is_signed_in());
    assert_has(&by_password.sign_in("ada").text(), "uses single sign-on");
    service
        .post(&format!("/people/{}/invitation", by_password.id), json!({}))
        .fails(409, "mcpolicy recover");

    service.kill();
    let recover = Run::of(Service::command(&service.database).args(["recover", "ada@example.com"]));
    let key = recover
        .exits(0, "")
        .out
        .rsplit('/')
        .next()
        .unwrap()
        .trim()
        .to_owned();
    service.restart();
    let browser = Browser::new(&service.url);
    browser
        .submit(
            &format!("/welcome/{key}"),
            "welcome",
            &[("password", Browser::PASSWORD)],
        )
        .is(303);
    browser.sign_in("ada").is(303);
}
