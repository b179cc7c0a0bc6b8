//! Which release is current, and how releases end.

use crate::support::*;

fn notes(version: &str) -> String {
    format!("npx -y notes@{version}")
}

#[test]
fn at_no_step_of_an_upgrade_is_the_config_blocked_by_the_policy_of_that_step_or_the_one_before() {
    let service = Service::start();
    let old = service.add("org", "notes", &notes("1.0.0"));
    let policies = || {
        ["copilot", "claude-code", "codex"].map(|client| {
            service
                .get(&format!("/teams/web/managed/{client}"))
                .text()
                .replace('\\', "")
        })
    };
    let project = service.workspace("web");
    let mut before = policies();
    let mut expect = |version: &str, scan_of_the_old_file: (i32, &str)| {
        let (package, now) = (format!("notes@{version}"), policies());
        assert_eq!(service.configured("web", "notes").as_ref(), Some(&package));
        assert!(
            before
                .iter()
                .chain(&now)
                .all(|policy| policy.contains(&package)),
            "{package}: {before:?} {now:?}"
        );
        project.configure("notes", &entry(&notes("1.0.0")));
        assert_eq!(
            project.scan(),
            (scan_of_the_old_file.0, scan_of_the_old_file.1.into())
        );
        before = now;
    };
    let new = service.add("org", "notes", &notes("2.0.0"));
    expect("1.0.0", (0, ""));
    let warnings = service.step(new, "promote", json!({})).is(200)["warnings"].clone();
    let warned = warnings
        .as_array()
        .unwrap()
        .iter()
        .map(|warning| warning.as_str().unwrap().split(" cannot").next());
    assert_eq!(
        warned.flatten().collect::<Vec<_>>(),
        ["Gemini CLI", "OpenCode"]
    );
    expect("2.0.0", (0, ""));
    service
        .step(old, "deprecate", json!({ "sunset": in_seconds(9999) }))
        .is(200);
    expect("2.0.0", (0, "deprecated"));
    service.step(old, "retire", json!({})).is(200);
    expect("2.0.0", (1, "version-not-approved"));
    assert!(
        policies()
            .iter()
            .all(|policy| !policy.contains("notes@1.0.0"))
    );
}

#[test]
fn a_client_that_cannot_hold_both_releases_is_named_before_and_after_promoting() {
    let service = Service::start();
    service.add("web", "notes", "npx -y notes@1.0.0 --v1");
    let added = service
        .submit("web", "notes", &entry("npx -y notes@2.0.0 --v2"))
        .is(201);
    assert_has(
        &added["warnings"].to_string(),
        "Codex cannot allow `notes` 2.0.0",
    );
    assert_has(
        &service
            .person("admin", "admin", &[])
            .open("/servers/notes")
            .text(),
        "Codex cannot allow",
    );
    let promoted = service
        .step(
            added["releases"][0]["id"].as_i64().unwrap(),
            "promote",
            json!({}),
        )
        .is(200);
    assert_has(
        &promoted["warnings"].to_string(),
        "Codex cannot allow `notes` 1.0.0",
    );
}

#[test]
fn a_team_follows_org_unless_it_has_its_own_and_the_last_approved_takes_over() {
    let service = Service::start();
    let current = || {
        ["org", "web", "data"].map(|team| {
            service
                .configured(team, "notes")
                .unwrap_or_default()
                .replace("notes@", "")
        })
    };
    let one = service.add("org", "notes", &notes("1.0.0"));
    let two = service.add("web", "notes", &notes("2.0.0"));
    assert_eq!(current(), ["1.0.0", "1.0.0", "1.0.0"]);
    service
        .step(two, "promote", json!({ "teams": ["data"] }))
        .is(409);
    service.step(two, "promote", json!({})).is(200);
    let (three, four) = (
        service.add("org", "notes", &notes("3.0.0")),
        service.add("org", "notes", &notes("4.0.0")),
    );
    assert_eq!(current(), ["1.0.0", "2.0.0", "1.0.0"]);

    service
        .step(four, "deprecate", json!({ "sunset": in_seconds(9999) }))
        .is(200);
    service.step(one, "revoke", json!({})).is(200);
    assert_eq!(current(), ["3.0.0", "2.0.0", "3.0.0"]);
    service
        .step(three, "promote", json!({ "teams": ["web"] }))
        .is(200);
    service
        .step(
            service.add("org", "notes", &notes("5.0.0")),
            "promote",
            json!({}),
        )
        .is(200);
    assert_eq!(current(), ["5.0.0", "5.0.0", "5.0.0"]);

    let block = service
        .post(
            "/blocks",
            json!({ "package": "pkg:npm/notes", "versions": "5.0.0" }),
        )
        .is(201);
    assert_eq!(current(), ["3.0.0", "3.0.0", "3.0.0"]);
    service
        .delete(&format!("/blocks/{}?reason=fixed", block["id"]))
        .is(204);
    assert_eq!(current(), ["3.0.0", "3.0.0", "3.0.0"]);
}

#[test]
fn expiries_and_sunsets_take_effect_offline_too_and_are_audited() {
    let service = Service::start();
    let (project, soon) = (Workspace::new(), in_seconds(6));
    service
        .post(
            "/releases",
            json!({ "teams": ["web"], "mcpServers": { "brief": entry("npx -y brief@1.0.0") }, "expires": soon }),
        )
        .is(201);
    service
        .step(
            service.add("web", "notes", &notes("1.0.0")),
            "deprecate",
            json!({ "sunset": soon }),
        )
        .is(200);
    service.add("web", "notes", &notes("2.0.0"));
    project.write("../policy.jws", service.get("/teams/web/snapshot").bytes);
    project.write(
        "../keys.json",
        Reply::of(service.bare("GET", "/.well-known/jwks.json")).bytes,
    );
    assert_has(&service.get("/teams/web").text(), "brief");

    eventually("both are audited", || {
        let log = service.get("/audit?actor=the%20clock").text();
        log.contains("to `web` expired") && log.contains("reached its sunset")
    });
    assert_eq!(
        service.configured("web", "notes").as_deref(),
        Some("notes@2.0.0")
    );
    for line in ["npx -y brief@1.0.0", &notes("1.0.0")] {
        assert!(!service.check("web", "notes", line).0);
        project
            .run(&format!(
                "check --policy ../policy.jws --key ../keys.json -- {line}"
            ))
            .exits(1, "not allowed");
    }
}

#[test]
fn an_optional_grant_is_allowed_but_configured_only_when_named() {
    let service = Service::start();
    service
        .post(
            "/releases",
            json!({ "teams": ["org"], "mcpServers": { "notes": entry(&notes("1.0.0")) }, "optional": true }),
        )
        .is(201);
    assert!(service.check("web", "notes", &notes("1.0.0")).0);
    assert_eq!(service.configured("web", "notes"), None);
    assert_has(
        &service
            .get("/teams/web/config/portable?servers=notes")
            .text(),
        "notes@1.0.0",
    );
    service
        .get("/teams/web/config/portable?servers=other")
        .fails(404, "no server `other`");
    service.add("web", "notes", &notes("1.0.0"));
    assert_eq!(
        (
            service.configured("web", "notes").is_some(),
            service.configured("data", "notes")
        ),
        (true, None)
    );
}
