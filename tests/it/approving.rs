//! The main job, and what is refused on the way in.

use crate::support::*;

const PLAYWRIGHT: &str = "npx -y @playwright/mcp@0.0.41";

#[test]
fn an_approval_becomes_a_config_a_policy_and_a_verdict() {
    let service = Service::start();
    let id = service.add("web", "playwright", PLAYWRIGHT);
    service.add("org", "context7", "https://mcp.context7.com/mcp");
    let project = service.workspace("web");
    project.run("pull").exits(0, "2 servers");
    project.run("scan").exits(0, "");
    let pulled = project.read(".mcp.json");
    assert_eq!(
        serde_json::from_str::<Value>(&pulled).unwrap(),
        service.get("/teams/web/config/portable").is(200)
    );
    assert_has(
        &service.get("/teams/web/managed/copilot").text(),
        r#"["npx","-y","@playwright/mcp@0.0.41"]"#,
    );

    for (line, rule, fix) in [
        (
            "npx -y @playwright/mcp@0.0.42",
            "version-not-approved",
            "@playwright/mcp@0.0.41",
        ),
        (
            "npx -y @playwright/mcp@latest",
            "unpinned",
            "@playwright/mcp@0.0.41",
        ),
        (
            "NODE_OPTIONS=--require=./x.js npx -y @playwright/mcp@0.0.41",
            "env-not-approved",
            "NODE_OPTIONS",
        ),
        (
            "npx -y unknown-mcp@1.0.0",
            "not-approved",
            "/add?team=web&snippet=",
        ),
    ] {
        project.configure("playwright", &entry(line));
        let run = project.run("scan").exits(1, &format!("error[{rule}]"));
        assert_has(&run.out, "--> .mcp.json:");
        assert_has(&run.out, fix);
        assert_eq!(
            service.check("web", "playwright", line),
            (false, rule.into())
        );
        project.run(&format!("check -- {line}")).exits(1, rule);
    }
    project
        .run("check pkg:npm/%40playwright/mcp@0.0.41")
        .exits(0, "allowed for `web`");
    project
        .run("check https://mcp.context7.com/mcp")
        .exits(0, "allowed");
    assert_eq!(
        service
            .get("/teams/data/check?package=pkg:npm/%40playwright/mcp@0.0.41")
            .is(200)["allowed"],
        false
    );
    assert_eq!(
        service
            .get("/teams/data/check?url=https://mcp.context7.com/mcp")
            .is(200)["allowed"],
        true
    );
    assert_eq!(
        service.check("data+web", "playwright", PLAYWRIGHT),
        (true, String::new())
    );

    service
        .step(id, "revoke", json!({ "reason": "leaks cookies" }))
        .is(200);
    project.write(".mcp.json", pulled);
    project.run("scan").exits(1, "leaks cookies");
    assert_eq!(service.configured("web", "playwright"), None);
}

#[test]
fn bad_input_names_the_field_and_the_remedy_and_stores_nothing() {
    let service = Service::start();
    let revision = service.revision();
    let secret = json!({ "env": { "GITHUB_TOKEN": credential() } });
    for (alias, bad, field, remedy) in [
        (
            "a",
            entry("npx -y notes@latest"),
            "mcpServers.a.args[1]",
            "notes@1.2.3",
        ),
        (
            "a",
            entry("npx -y notes@^1.2.0"),
            "mcpServers.a.args[1]",
            "exact version",
        ),
        (
            "a",
            entry("uvx notes"),
            "mcpServers.a.args[0]",
            "notes==1.2.3",
        ),
        (
            "a",
            entry("docker run -i --rm acme/notes:1.2"),
            "mcpServers.a.args[3]",
            "@sha256:",
        ),
        (
            "a",
            with(entry("npx -y notes@1.0.0"), secret),
            "mcpServers.a.env.GITHUB_TOKEN",
            "${GITHUB_TOKEN}",
        ),
        (
            "a",
            entry("http://mcp.example.com/mcp"),
            "mcpServers.a.url",
            "https",
        ),
        (
            "a",
            json!({ "command": "npx", "args": ["-y", "${PACKAGE}"] }),
            "mcpServers.a.args[1]",
            "variable",
        ),
        (
            "Bad Name",
            entry("npx -y notes@1.0.0"),
            "mcpServers.Bad Name",
            "lower-case",
        ),
        (
            "a",
            json!({ "command": "npx", "args": ["-y", "notes@1.0.0", "a\0b"] }),
            "mcpServers.a.args[2]",
            "remove",
        ),
        (
            "a",
            json!({ "command": "npx", "args": ["notes@1.0.0", "x".repeat(9000)] }),
            "mcpServers.a.args[1]",
            "8 KiB",
        ),
        (
            "a",
            entry("/usr/local/bin/notes"),
            "accept_unpinned",
            "reason",
        ),
    ] {
        let both = json!({ "good": entry("npx -y good@1.0.0"), alias: bad });
        let reply = service.post("/releases", json!({ "teams": ["web"], "mcpServers": both }));
        assert!(
            column(&reply.is(422)["errors"], "field").contains(&field.to_owned()),
            "{field}: {}",
            reply.text()
        );
        assert_has(&reply.text().to_lowercase(), &remedy.to_lowercase());
        assert!(!reply.text().contains(&credential()));
    }
    service
        .submit("nobody", "a", &entry("npx -y notes@1.0.0"))
        .fails(422, "teams: there is no team `nobody`");
    service
        .submit("web", "a", &json!("npx"))
        .fails(422, "mcpServers.a");
    service
        .post("/releases", json!({ "teams": ["web"] }))
        .fails(422, "mcpServers: this is required");
    service
        .post("/teams", json!({ "slug": "A+b" }))
        .fails(422, "slug");
    let raw = |body: String| Reply::of(service.request("POST", "/releases").body(body));
    raw("{\"teams\": [\n".into()).fails(400, "line");
    raw(r#"{"teams":["web"],"teams":["org"]}"#.into()).fails(422, "twice");
    raw(format!("{{\"a\":{}", "[".repeat(100_000))).fails(400, "64 levels");
    raw(format!(r#"{{"reason":"{}"}}"#, "x".repeat(1 << 20))).fails(413, "1 MiB");
    assert_eq!(service.revision(), revision);
    assert!(!service.log().contains(&credential()));
}

#[test]
fn a_repeat_only_adds_missing_grants_and_an_edit_is_a_new_release() {
    let service = Service::start();
    let id = service.add("web", "notes", "npx -y notes@1.0.0");
    let revision = service.revision();
    assert_eq!(
        (
            service.add("web", "notes", "npx -y notes@1.0.0"),
            service.revision()
        ),
        (id, revision)
    );
    assert_eq!(service.add("data", "notes", "npx -y notes@1.0.0"), id);
    assert_ne!(
        service.add("web", "notes", "npx -y notes@1.0.0 --read-only"),
        id
    );

    service.delete(&format!("/teams/data/grants/{id}")).is(204);
    service
        .delete(&format!("/teams/data/grants/{id}"))
        .fails(404, "no grant");
    assert_eq!(
        service.check("data", "notes", "npx -y notes@1.0.0"),
        (false, "not-approved".into())
    );
    assert!(service.check("web", "notes", "npx -y notes@1.0.0").0);
}

#[test]
fn a_revocation_holds_under_any_alias_or_spelling_until_an_admin_lifts_it() {
    let service = Service::start();
    let id = service.add("web", "notes", "npx -y notes@1.0.0");
    service.add("data", "memo", "npx --yes notes@1.0.0");
    service.add("web", "safe", "npx -y notes@1.0.0 --read-only");
    Reply::of(service.request("POST", &format!("/releases/{id}/revoke"))).is(200);
    assert_eq!(
        service.check("data", "memo", "npx --yes notes@1.0.0"),
        (false, "revoked".into())
    );
    assert!(
        service
            .check("web", "safe", "npx -y notes@1.0.0 --read-only")
            .0
    );
    service
        .submit("org", "other", &entry("npx notes@1.0.0"))
        .fails(409, "revoked");
    service.step(id, "promote", json!({})).fails(409, "revoked");
    service
        .step(id, "approve", json!({ "teams": ["web"] }))
        .fails(409, "with a reason");

    service
        .step(
            id,
            "approve",
            json!({ "teams": ["web"], "reason": "false alarm" }),
        )
        .is(200);
    assert!(service.check("web", "notes", "npx -y notes@1.0.0").0);
    assert!(!service.check("data", "memo", "npx --yes notes@1.0.0").0);
}

#[test]
fn a_command_that_the_repository_supplies_is_accepted_only_where_it_is_named() {
    let service = Service::start();
    let body = json!({ "teams": ["web"], "mcpServers": { "own": entry("node server.js") }, "accept_unpinned": true, "reason": "ours" });
    service
        .post("/releases", body.clone())
        .fails(422, "repositories");
    service
        .post(
            "/releases",
            with(
                body,
                json!({ "repositories": ["git.example.com/acme/app"] }),
            ),
        )
        .is(201);
    let project = service.workspace("web");
    project.run("pull").exits(0, "");
    project.git("init");
    project.git("remote add origin git@git.example.com:acme/other.git");
    assert_eq!(project.scan().0, 1);
    project.git("remote set-url origin https://git.example.com/acme/app.git");
    assert_eq!(project.scan(), (0, String::new()));
}

#[test]
fn an_index_must_be_trusted_for_as_long_as_a_release_uses_it() {
    let service = Service::start();
    let line = "npx -y --registry https://packages.example.com/npm notes@1.0.0";
    service
        .submit("web", "notes", &entry(line))
        .fails(422, "not trusted");
    service
        .patch(
            "/settings",
            json!({ "trusted_indexes": ["https://packages.example.com/npm/"] }),
        )
        .is(200);
    service.add("web", "notes", line);
    service
        .patch("/settings", json!({ "trusted_indexes": [] }))
        .fails(409, "retire or revoke");
    service
        .patch("/settings", json!({ "trusted_index": [] }))
        .fails(422, "unknown");
}

#[test]
fn the_catalogue_is_searched_and_paged_within_the_callers_teams() {
    let service = Service::start();
    for (team, name) in [("web", "alpha"), ("org", "beta"), ("data", "gamma")] {
        service.add(team, name, &format!("npx -y {name}-mcp@1.0.0"));
    }
    service
        .send(
            "PUT",
            "/servers/beta/details",
            json!({ "links": ["javascript:alert(1)"] }),
        )
        .fails(422, "https://");
    service
        .send(
            "PUT",
            "/servers/beta/details",
            json!({ "owner": "Platform" }),
        )
        .is(200);
    let aliases = |api: &Api, query: &str| {
        column(
            &api.get(&format!("/servers?{query}")).is(200)["servers"],
            "alias",
        )
    };
    assert_eq!(aliases(&service, "q=platform"), ["beta"]);
    assert_eq!(aliases(&service, "q=GAMMA-mcp"), ["gamma"]);
    assert_eq!(service.get("/servers?limit=2").is(200)["next"], "beta");
    assert_eq!(aliases(&service, "limit=2&after=beta"), ["gamma"]);
    let web = service.token("read", &["web"]);
    assert_eq!(aliases(&web, ""), ["alpha", "beta"]);
    assert_eq!(
        column(&web.get("/releases").is(200)["releases"], "alias"),
        ["beta", "alpha"]
    );
    web.get("/servers/gamma").is(404);
}
