//! A release's choices in the form, the policy file and the ways of taking away.

use crate::support::*;

fn notes_with(choices: Value) -> Value {
    with(entry("npx -y notes@1.0.0"), choices)
}

fn submitted(service: &Service, alias: &str, entry: &Value) -> i64 {
    service.submit("web", alias, entry).is(201)["releases"][0]["id"]
        .as_i64()
        .unwrap()
}

#[test]
fn choices_are_typed_into_the_form_and_explained_there() {
    let service = Service::start();
    let admin = service.person("admin", "admin", &[]);
    let snippet = [("snippet", "ZONE=${ZONE} npx -y notes@1.0.0")];
    let form = Form::in_page(
        "/add",
        &admin.submit("/add", "read", &snippet).text(),
        "submit",
    );
    let form = form
        .set("optional-args-0", "--headless\n--tag 'a b'")
        .set("choices-0", "ZONE=eu us")
        .set("teams", "web");
    let checked = admin.post(&form.set("only-check", "on")).text();
    for part in [
        "may append <code>--headless",
        "<code>ZONE</code> may be <code>eu</code> or <code>us",
        "Codex does not allow every choice",
    ] {
        assert_has(&checked, part);
    }
    admin.save(&Form::in_page("/add", &checked, "submit"));
    assert!(
        service
            .check("web", "notes", "ZONE=us npx -y notes@1.0.0 --tag 'a b'")
            .0
    );

    let (file, revision) = (service.get("/policy").is(200), service.revision());
    assert_eq!(
        file["servers"]["notes"]["releases"][0]["entry"]["values"],
        json!({ "ZONE": ["eu", "us"] })
    );
    service.post("/policy", file).is(200);
    assert_eq!(service.revision(), revision);
}

#[test]
fn a_revoked_launch_is_in_no_choice_and_a_revoked_choice_can_be_corrected() {
    let service = Service::start();
    let writing = notes_with(json!({ "optionalArgs": [["--write"], ["--quiet"]] }));
    let id = submitted(&service, "notes", &writing);
    service.step(id, "revoke", json!({})).is(200);
    assert_eq!(
        service
            .check("web", "notes", "npx -y notes@1.0.0 --write")
            .1,
        "revoked"
    );
    let quiet = notes_with(json!({ "optionalArgs": [["--quiet"]] }));
    let corrected = submitted(&service, "notes", &quiet);
    assert!(
        service
            .check("web", "notes", "npx -y notes@1.0.0 --quiet")
            .0
    );
    assert_eq!(
        service
            .check("web", "notes", "npx -y notes@1.0.0 --write")
            .1,
        "revoked"
    );

    let plain = service.add("data", "notes", "npx -y notes@1.0.0 --quiet");
    service.step(plain, "revoke", json!({})).is(200);
    assert_eq!(service.release(corrected)["state"], "revoked");
    service.submit("web", "other", &quiet).fails(409, "revoked");
}

#[test]
fn a_block_reaches_a_host_in_a_list_or_under_a_wildcard() {
    let service = Service::start();
    for (alias, url, values) in [
        ("listed", "https://${R}.a.example/mcp", json!(["eu", "us"])),
        ("open", "https://${R}.b.example/mcp", json!("*")),
    ] {
        submitted(
            &service,
            alias,
            &json!({ "url": url, "values": { "R": values } }),
        );
    }
    for host in ["us.a.example", "bad.b.example"] {
        service.post("/blocks", json!({ "host": host })).is(201);
    }
    let allowed = |host: &str| {
        service
            .check("web", "x", &format!("https://{host}.example/mcp"))
            .0
    };
    assert_eq!(
        ["us.a", "bad.b", "good.b"].map(allowed),
        [false, false, true]
    );
    assert_lacks(&service.get("/teams/web/managed/codex").text(), "example");
}

#[test]
fn an_index_that_is_a_source_is_trusted() {
    let service = Service::start();
    let indexes = Indexes::of(&service);
    indexes.npm("notes", &[("1.0.0", 30, json!({}))]);
    let sources = service.get("/sources").is(200);
    let npm = sources
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["kind"] == "npm")
        .unwrap();
    service.add(
        "web",
        "notes",
        &format!(
            "npx -y --registry {} notes@1.0.0",
            npm["url"].as_str().unwrap()
        ),
    );
    service
        .delete(&format!("/sources/{}", npm["id"]))
        .fails(409, "fetches from");
}

#[test]
fn neither_a_default_nor_a_listed_value_gets_round_a_revocation() {
    let service = Service::start();
    for line in ["https://h.example/p/admin", "MODE=write npx -y notes@1.0.0"] {
        service
            .step(service.add("data", "old", line), "revoke", json!({}))
            .is(200);
    }
    submitted(
        &service,
        "open",
        &json!({ "url": "https://h.example/p/${P}", "values": { "P": "*" } }),
    );
    assert_eq!(
        service
            .check("web", "open", "https://h.example/p/${P:-admin}")
            .1,
        "revoked"
    );
    for client in ["codex", "cursor", "windsurf"] {
        assert_lacks(
            &service.get(&format!("/teams/web/managed/{client}")).text(),
            "example/p/",
        );
    }
    let listed = notes_with(
        json!({ "env": { "MODE": "${MODE}" }, "values": { "MODE": ["read", "write"] } }),
    );
    service
        .submit("web", "notes", &listed)
        .fails(409, "revoked");
}
