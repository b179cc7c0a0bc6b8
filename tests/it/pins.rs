//! What the indexes say of a launch, and what follows from it.

use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::Digest;

use crate::support::*;

fn review(service: &Service, snippet: &str) -> Value {
    service
        .post("/reviews", json!({ "snippet": snippet }))
        .is(200)[0]
        .take()
}

/// Without the alias of a frozen launch.
fn last_argument(review: &Value) -> &str {
    let last = review["entry"]["args"].as_array().unwrap().last().unwrap();
    last.as_str().unwrap().rsplit("@npm:").next().unwrap()
}

fn why_unverified(service: &Service, snippet: &str) -> String {
    review(service, snippet)["packages"][0]["unverified"].to_string()
}

#[test]
fn a_tag_or_range_becomes_an_exact_version_with_what_the_index_knows_of_it() {
    let service = Service::start();
    assert_has(
        &review(&service, "npx -y @acme/notes@latest")["problems"].to_string(),
        "not pinned",
    );
    let indexes = Indexes::of(&service);
    let hash = format!(
        "sha512-{}",
        BASE64_STANDARD.encode(sha2::Sha512::digest("notes"))
    );
    let details = json!({
        "_npmUser": { "name": "acme-bot" }, "license": { "type": "MIT" }, "repository": { "url": "git+https://code.example.com/n" },
        "scripts": { "postinstall": "node fetch.js", "test": "x" }, "deprecated": "use memo", "dist": { "integrity": hash },
    });
    indexes.npm(
        "@acme/notes",
        &[
            ("1.9.0", 60, json!({})),
            ("1.10.0", 50, json!({})),
            ("3.0.0", 9, json!({})),
            ("2.0.0", 10, details),
        ],
    );
    let latest = review(&service, "npx -y @acme/notes@latest");
    assert_eq!(
        (last_argument(&latest), &latest["problems"]),
        ("@acme/notes@2.0.0", &json!([]))
    );
    let mut provenance = latest["packages"][0]["provenance"].clone();
    assert_eq!(
        provenance["published"].take().as_str().unwrap()[..7],
        in_seconds(-10 * 86_400)[..7]
    );
    let expected = json!({
        "package": "pkg:npm/@acme/notes", "version": "2.0.0", "hashes": [hash], "published": null, "publisher": "acme-bot",
        "licence": "MIT", "source": "git+https://code.example.com/n", "install_scripts": ["postinstall: node fetch.js"],
        "withdrawn": "deprecated: use memo",
    });
    assert_eq!(provenance, expected);
    assert_eq!(
        last_argument(&review(&service, "npx -y @acme/notes@^1")),
        "@acme/notes@1.10.0"
    );

    indexes.pypi(
        "my-time",
        &[
            ("my_time-1.0-py3-none-any.whl", json!(false)),
            ("my-time-1.1.tar.gz", json!(false)),
            ("my_time-1.2.tar.gz", json!("broken")),
        ],
    );
    indexes.answer(
        "/py/pypi/my-time/1.1/json",
        "200",
        json!({ "info": { "author": "Acme", "license": "BSD" } }),
    );
    let python = review(&service, "uvx My_Time");
    assert_eq!(
        (
            last_argument(&python),
            &python["packages"][0]["provenance"]["licence"]
        ),
        ("My_Time==1.1", &json!("BSD"))
    );
    assert_has(&python.to_string(), "no wheel");
    assert_has(
        &review(&service, "uvx my-time==1.2.0").to_string(),
        "yanked: broken",
    );

    let admin = service.person("admin", "admin", &[]);
    let page = admin
        .submit("/add", "read", &[("snippet", "npx -y @acme/notes@latest")])
        .text();
    [
        "npx -y @acme/notes@2.0.0</textarea>",
        "10 days ago",
        "acme-bot",
        "node fetch.js",
    ]
    .iter()
    .for_each(|it| assert_has(&page, it));
    let id = service.add("web", "notes", "npx -y @acme/notes@2.0.0");
    assert_eq!(
        service.get(&format!("/releases/{id}")).is(200)["packages"],
        latest["packages"]
    );
}

#[test]
fn a_missing_version_is_refused_and_a_young_one_needs_an_override_by_every_path() {
    let service = Service::start();
    let indexes = Indexes::of(&service);
    indexes.npm(
        "notes",
        &[
            ("1.0.0", 1, json!({})),
            ("1.0.1", 1, json!({})),
            ("1.0.2", 1, json!({})),
        ],
    );
    indexes.npm("empty", &[]);
    let revision = service.revision();
    for line in [
        "npx -y notes@9.0.0",
        "npx -y nothing@1.0.0",
        "npx -y empty@1.0.0",
        "uvx nothing==1",
    ] {
        service
            .submit("web", "notes", &entry(line))
            .fails(422, "the index has no");
    }
    service
        .submit("web", "notes", &entry("npx -y notes@1.0.0"))
        .fails(422, "accept_young");
    let mut file = service.get("/policy").is(200);
    file["servers"]["notes"] =
        json!({ "releases": [{ "entry": entry("npx -y notes@1.0.0"), "teams": { "web": {} } }] });
    service
        .post("/policy", file.clone())
        .fails(422, "accept_young");
    assert_eq!(service.revision(), revision);
    service.post("/policy?accept_young=true", file).is(200);

    let id = service
        .token("report", &["web"])
        .add("web", "notes", "npx -y notes@1.0.1");
    indexes.answer("/npm/notes", "503", json!({}));
    service
        .step(id, "approve", json!({}))
        .fails(422, "3 days old");
    service
        .step(id, "approve", json!({ "accept_young": true }))
        .is(200);
    assert_has(&service.get("/audit?limit=1").text(), "younger than 3 days");

    indexes.npm("notes", &[("1.0.2", 1, json!({}))]);
    service
        .patch("/settings", json!({ "minimum_age_days": 0 }))
        .is(200);
    service.add("web", "notes", "npx -y notes@1.0.2");
}

#[test]
fn files_that_change_between_the_request_and_its_approval_need_the_override() {
    let service = Service::start();
    let indexes = Indexes::of(&service);
    indexes.npm("notes", &[("1.0.0", 30, json!({}))]);
    let id = service
        .token("report", &["web"])
        .add("web", "notes", "npx -y notes@1.0.0");
    indexes.npm(
        "notes",
        &[(
            "1.0.0",
            30,
            json!({ "dist": { "integrity": "sha512-other" } }),
        )],
    );
    service
        .token("report", &["data"])
        .add("data", "notes", "npx -y notes@1.0.0");
    service
        .step(id, "approve", json!({ "teams": ["web"] }))
        .fails(422, "have changed");
    assert_has(
        &service
            .step(id, "approve", json!({ "accept_young": true }))
            .text(),
        "sha512-other",
    );
}

#[test]
fn with_an_index_that_fails_or_hangs_an_approval_must_accept_that_it_is_unverified() {
    let service = Service::start();
    let unverified = |alias: &str| {
        let servers = json!({ alias: entry(&format!("npx -y {alias}@1.0.0")) });
        let submit = |more| {
            service.post(
                "/releases",
                with(json!({ "teams": ["web"], "mcpServers": servers }), more),
            )
        };
        let mut accepted = json!({});
        if alias != "unset" {
            submit(json!({})).fails(422, "set `accept_unverified`");
            submit(json!({ "accept_unverified": true })).fails(422, "give a reason");
            accepted = json!({ "accept_unverified": true, "reason": "urgent" });
        }
        let id = &submit(accepted).is(201)["releases"][0]["id"];
        service.get(&format!("/releases/{id}")).is(200)["packages"][0]["unverified"].is_string()
    };
    assert!(unverified("unset"));
    let index = Mock::start(|request| match request.path.as_str() {
        "/hangs" => {
            std::thread::sleep(std::time::Duration::from_secs(30));
            ("200".into(), String::new())
        }
        "/page" => ("200".into(), "<html>".into()),
        "/blank" => ("200".into(), "{}".into()),
        _ => ("500".into(), String::new()),
    });
    service
        .post("/sources", json!({ "kind": "npm", "url": index.url }))
        .is(201);
    assert!(
        ["fails", "page", "blank", "hangs"]
            .into_iter()
            .all(unverified)
    );
    assert_has(
        &service.get("/audit?limit=1").text(),
        "is unverified, because the npm index cannot be used",
    );
}

#[test]
fn calls_back_off_on_429_and_a_credential_stays_with_its_host() {
    let service = Service::start();
    let (elsewhere, calls) = (
        Mock::start(|_| ("200".into(), "{}".into())),
        AtomicUsize::new(0),
    );
    let away = format!("302\r\nlocation: {}/notes", elsewhere.url);
    let index = Mock::start(move |request| match request.path.as_str() {
        "/busy" if calls.fetch_add(1, Ordering::Relaxed) == 0 => {
            ("429\r\nretry-after: 1".into(), String::new())
        }
        "/busy" => ("301\r\nlocation: /moved".into(), String::new()),
        "/moved" => (
            "200".into(),
            json!({ "versions": { "1.0.0": {} } }).to_string(),
        ),
        "/away" => (away.clone(), String::new()),
        _ => ("429\r\nretry-after: 600".into(), String::new()),
    });
    let password = "a-password-of-the-index";
    service
        .post(
            "/sources",
            json!({ "kind": "npm", "url": index.url, "password": password }),
        )
        .is(201);
    assert_eq!(last_argument(&review(&service, "npx busy")), "busy@1.0.0");
    assert!(
        index
            .received()
            .iter()
            .all(|request| request.headers["authorization"] == format!("Bearer {password}"))
    );
    assert_has(&why_unverified(&service, "npx away@1.0.0"), "another host");
    // Nor does a launch choose the host that is called.
    assert_has(
        &why_unverified(
            &service,
            &format!("npx --registry {} busy@1.0.0", elsewhere.url),
        ),
        "another index",
    );
    assert_has(
        &why_unverified(
            &service,
            &format!("docker run -i {}/a/b:1", &elsewhere.url[7..]),
        ),
        "no index is set",
    );
    assert!(elsewhere.received().is_empty());

    assert_has(&why_unverified(&service, "npx flooded@1.0.0"), "429");
    let asked = index.received().len();
    assert_has(&why_unverified(&service, "npx busy@1.0.0"), "left alone");
    assert_eq!(index.received().len(), asked);
    assert!(
        ![
            service.get("/sources").text(),
            service.get("/audit").text(),
            service.log()
        ]
        .concat()
        .contains(password)
    );
}

#[test]
fn an_images_tag_becomes_its_digest_through_the_token_flow() {
    let service = Service::start();
    let manifest =
        json!({ "schemaVersion": 2, "annotations": { "org.opencontainers.image.licenses": "MIT" } }).to_string();
    let digest = format!("sha256:{}", mcpolicy_policy::text::sha256(&manifest));
    let tokens = Mock::start(|request| {
        (
            "200".into(),
            json!({ "access_token": request.query("scope") }).to_string(),
        )
    });
    let challenge = format!(
        "401\r\nwww-authenticate: Bearer realm=\"{}/token\",service=\"images\"",
        tokens.url
    );
    let known =
        [digest.clone(), "1.2".into()].map(|name| format!("/v2/acme/tools/manifests/{name}"));
    let registry = Mock::start(move |request| match &request.headers["authorization"] {
        token if token != "Bearer repository:acme/tools:pull" => (challenge.clone(), String::new()),
        _ if known.contains(&request.path) && request.headers["accept"].contains("image.index") => {
            ("200".into(), manifest.clone())
        }
        _ => ("404".into(), String::new()),
    });
    let source = json!({ "kind": "oci", "url": registry.url, "images": "images.example.com", "username": "u", "password": "p" });
    service.post("/sources", source.clone()).is(201);
    let line = "docker run -i --rm images.example.com/acme/tools:1.2";
    assert_has(
        &why_unverified(&service, line),
        "set that as its token address",
    );
    assert!(tokens.received().is_empty());

    service
        .post("/sources", with(source, json!({ "token_url": tokens.url })))
        .is(201);
    let pinned = review(&service, line);
    assert_eq!(
        last_argument(&pinned),
        format!("images.example.com/acme/tools:1.2@{digest}")
    );
    assert_eq!(pinned["packages"][0]["provenance"]["licence"], "MIT");
    assert_eq!(
        (
            &*tokens.received()[0].headers["authorization"],
            &*tokens.received()[0].query("service")
        ),
        ("Basic dTpw", "images")
    );
    service.submit("web", "tools", &pinned["entry"]).is(201);
    service
        .submit("web", "tools", &entry(&format!("{line}@{DIGEST}")))
        .fails(422, "the index has no");
    service.post("/watch", json!({})).is(200);
    assert_eq!(service.get("/alerts").is(200), json!([]));
}
