//! `export` and `apply`.

use std::sync::Arc;

use crate::support::*;

fn fill(service: &Service) {
    service
        .patch(
            "/settings",
            json!({ "trusted_indexes": ["https://packages.example.com/npm"] }),
        )
        .is(200);
    let old = service.add(
        "org",
        "notes",
        "npx -y --registry https://packages.example.com/npm notes@1.0.0",
    );
    service
        .step(
            service.add("web", "notes", "npx -y notes@2.0.0"),
            "promote",
            json!({}),
        )
        .is(200);
    service
        .step(old, "deprecate", json!({ "sunset": in_seconds(9999) }))
        .is(200);
    let limits = json!({ "env": { "KEY": credential(), "SITE": "${SITE}" }, "public": ["KEY"], "secret": ["SITE"], "tools": [], "sandbox": {} });
    let servers = json!({
        "limited": with(entry("uvx limited==1.0"), limits),
        "local": entry("/opt/tools/local"),
        "wiki": { "url": "https://wiki.example.com/mcp", "headers": { "X-Key": "${WIKI_KEY}" }, "oauth": { "clientId": "c" }, "timeout": 5000 },
    });
    let terms = json!({ "optional": true, "expires": in_seconds(9999), "accept_unpinned": true, "reason": "r", "owner": "Platform" });
    service
        .post(
            "/releases",
            with(json!({ "teams": ["data"], "mcpServers": servers }), terms),
        )
        .is(201);
    service
        .post(
            "/blocks",
            json!({ "package": "pkg:npm/notes", "versions": ">=3", "reason": "r" }),
        )
        .is(201);
    service
        .post(
            "/exemptions",
            json!({ "repository": "acme/app", "entry": entry("npx old"), "until": in_seconds(9999), "reason": "r" }),
        )
        .is(201);
}

#[test]
fn an_export_is_stable_applies_as_nothing_and_fills_a_new_instance() {
    let service = Service::start();
    fill(&service);
    let repository = Workspace::using(&service);
    repository.run("export -o policy.json").exits(0, "");
    let exported = repository.read("policy.json");
    service.token("read", &["web"]);
    let revision = service.revision();
    repository
        .run("apply policy.json")
        .exits(0, "already matches");
    assert_eq!(
        (repository.run("export").out, service.revision()),
        (exported.clone(), revision)
    );

    let fresh = Service::on(Arc::new(Database::new()), &[]);
    let mut file: Value = serde_json::from_str(&exported).unwrap();
    fresh
        .post("/policy", file.clone())
        .fails(409, "remove `base`");
    file["base"] = Value::Null;
    fresh.post("/policy", file).is(200);
    assert_eq!(fresh.get("/policy").text(), exported);
}

#[test]
fn apply_shows_the_plan_and_does_all_of_it_or_none() {
    let service = Service::start();
    fill(&service);
    let (repository, revision) = (Workspace::using(&service), service.revision());
    let mut file = service.get("/policy").is(200);
    file["servers"]
        .as_object_mut()
        .unwrap()
        .shift_remove("wiki");
    file["teams"]["ml"] = json!({ "mode": "monitor" });
    file["blocks"] = json!([{ "host": "bad.example.com", "reason": "r" }]);
    file["servers"]["time"] =
        json!({ "releases": [{ "entry": entry("uvx time-mcp"), "teams": { "ml": {} } }] });
    repository.write("policy.json", file.to_string());
    repository
        .run("apply policy.json")
        .exits(2, "servers.time.releases[0].entry.args[0]");

    let text = format!(
        "// reviewed\r\n{}",
        format!("{file:#}")
            .replace("time-mcp", "time-mcp==1.0")
            .replace('\n', "\r\n")
    );
    repository.write("policy.json", text);
    let plan = repository
        .run("apply --dry-run policy.json")
        .exits(0, "")
        .out;
    for step in [
        "created the team `ml`",
        "retired `wiki`",
        "lifted the block",
        "approved `time` 1.0 for `ml`",
        "blocked `bad.example.com`",
    ] {
        assert_has(&plan, step);
    }
    assert_eq!(service.revision(), revision);
    repository
        .run("apply policy.json")
        .exits(0, "Applied 5 steps");
    assert_eq!(
        (service.revision(), service.configured("ml", "time")),
        (revision + 1, Some("time-mcp==1.0".into()))
    );

    let applied = repository.read("policy.json");
    assert!(applied.starts_with("// reviewed\r\n"));
    repository.write("policy.json", applied.replace("\"monitor\"", "\"enforce\""));
    repository
        .run("apply policy.json")
        .exits(0, "Applied 1 step");
}

#[test]
fn apply_refuses_a_stale_file_and_cannot_bring_back_what_was_revoked() {
    let service = Service::start();
    let id = service.add("web", "notes", "npx -y notes@1.0.0");
    let mut file = service.get("/policy").is(200);
    service.step(id, "revoke", json!({})).is(200);
    service
        .post("/policy", file.clone())
        .fails(409, "changed since");
    file["base"] = service.get("/policy").is(200)["base"].clone();
    service.post("/policy", file.clone()).fails(409, "revoked");
    file["servers"] = json!({ "renamed": file["servers"]["notes"] });
    service.post("/policy", file).fails(409, "revoked");
}

#[test]
fn a_block_is_lifted_though_the_file_blocks_its_namesake_in_another_ecosystem() {
    let service = Service::start();
    service
        .post(
            "/blocks",
            json!({ "package": "pkg:npm/notes", "reason": "r" }),
        )
        .is(201);
    let mut file = service.get("/policy").is(200);
    file["blocks"][0]["package"] = "pkg:pypi/notes".into();
    service.post("/policy", file).is(200);
    assert_eq!(
        column(&service.get("/blocks").is(200), "package"),
        ["pkg:pypi/notes"]
    );
}
