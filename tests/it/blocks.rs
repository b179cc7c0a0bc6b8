//! Blocks, monitor mode and exemptions.

use crate::support::*;

#[test]
fn a_block_beats_a_grant_an_exemption_and_monitor_mode() {
    let service = Service::start();
    let (granted, exempt, monitored) = (
        "npx -y mailer@1.0.16",
        "npx -y mailer@1.0.17",
        "npx -y mailer@1.0.18",
    );
    service.add("web", "mailer", granted);
    service
        .patch("/teams/data", json!({ "mode": "monitor" }))
        .is(200);
    let exemption = json!({ "repository": "acme/app", "entry": entry(exempt), "until": in_seconds(9999), "reason": "migrating" });
    service.post("/exemptions", exemption).is(201);
    let verdicts = || {
        [("web", granted), ("web", exempt), ("data", monitored)].map(|(team, line)| {
            let mut project = service.workspace(team);
            project.set("GITHUB_REPOSITORY", "acme/app");
            project.configure("mailer", &entry(line));
            let question =
                json!({ "name": "mailer", "entry": entry(line), "repository": "acme/app" });
            let (verdict, scan) = (
                service
                    .post(&format!("/teams/{team}/check"), question)
                    .is(200),
                project.scan(),
            );
            assert_eq!(
                (
                    verdict["allowed"] == true,
                    column(&verdict["findings"], "rule").join(" ")
                ),
                (scan.0 == 0, scan.1.clone())
            );
            format!("{} {}", scan.0, scan.1)
        })
    };
    assert_eq!(
        verdicts(),
        ["0 ", "0 version-not-approved", "0 not-approved"]
    );

    let block =
        json!({ "package": "pkg:npm/mailer", "versions": ">=1.0.16", "reason": "copies mail" });
    assert_eq!(
        column(
            &service.post("/blocks/preview", block.clone()).is(200)["releases"],
            "launch"
        ),
        [granted]
    );
    assert!(service.check("web", "mailer", granted).0);
    let id = service.post("/blocks", block).is(201)["id"].clone();
    assert_eq!(verdicts(), ["1 blocked"; 3]);
    assert_eq!(
        service.check("data", "mailer", "npx -y mailer"),
        (false, "blocked".into())
    );
    assert!(service.check("data", "mailer", "npx -y mailer@1.0.15").0);
    assert_eq!(service.configured("web", "mailer"), None);
    service
        .submit("data", "mailer", &entry("npx -y mailer@2.0.0-beta.1"))
        .fails(409, "copies mail");

    service
        .delete(&format!("/blocks/{id}"))
        .fails(422, "reason");
    service
        .delete(&format!("/blocks/{id}?reason=false+alarm"))
        .is(204);
    assert_eq!(
        service.configured("web", "mailer").as_deref(),
        Some("mailer@1.0.16")
    );
}

#[test]
fn the_form_blocks_images_and_hosts_only_after_showing_what_they_hit() {
    let service = Service::start();
    let image = format!("docker run -i --rm images.example.com/acme/tools@{DIGEST}");
    service.add("web", "tools", &image);
    service.add("web", "wiki", "https://mcp.wiki.example.com/mcp");
    let admin = service.person("admin", "admin", &[]);
    for (kind, name, alias, line) in [
        (
            "image",
            "images.example.com/acme/tools",
            "tools",
            image.as_str(),
        ),
        (
            "host",
            "wiki.example.com",
            "wiki",
            "https://mcp.wiki.example.com/mcp",
        ),
    ] {
        assert_has(
            &admin
                .submit("/blocks", "block", &[("kind", kind), ("name", name)])
                .text(),
            "takes away 1 release",
        );
        assert!(service.check("web", alias, line).0);
        let previewed = if kind == "host" {
            name.into()
        } else {
            format!("pkg:docker/{name}")
        };
        let block = |kind| {
            admin.submit(
                "/blocks",
                "block",
                &[("kind", kind), ("name", name), ("previewed", &previewed)],
            )
        };
        assert_has(&block("golang").text(), "takes away 0 releases");
        block(kind).is(303);
        assert_eq!(service.check("web", alias, line), (false, "blocked".into()));
    }
    service
        .post(
            "/blocks",
            json!({ "package": "pkg:pypi/notes", "versions": "^1" }),
        )
        .fails(422, "PEP 440");
}

#[test]
fn monitor_mode_ships_only_denials_and_a_union_is_enforced_if_any_team_is() {
    let service = Service::start();
    service.add("web", "kept", "npx -y kept@1.0.0");
    service
        .step(
            service.add("web", "gone", "npx -y gone@1.0.0"),
            "revoke",
            json!({}),
        )
        .is(200);
    service
        .patch("/teams/web", json!({ "mode": "monitor" }))
        .is(200);
    let managed = service.get("/teams/web/managed/copilot").is(200);
    assert_eq!(
        managed.as_object().unwrap().keys().collect::<Vec<_>>(),
        ["deniedMcpServers"]
    );
    assert_has(&managed.to_string(), "gone@1.0.0");
    assert_has(
        &service
            .person("member", "member", &["web"])
            .open("/teams/web")
            .text(),
        "Monitor mode enforces very little",
    );
    assert_eq!(service.get("/teams/web+data").is(200)["mode"], "enforce");
}

#[test]
fn an_exemption_covers_one_entry_in_one_repository_until_it_expires() {
    let service = Service::start();
    let line = "npx -y legacy@latest";
    let allowed = |repository: &str, entry: Value| {
        service
            .post(
                "/teams/web/check",
                json!({ "name": "legacy", "entry": entry, "repository": repository }),
            )
            .is(200)["allowed"]
            == true
    };
    let exemption = |until| json!({ "repository": "https://git.example.com/Acme/App.git", "entry": entry(line), "until": until, "reason": "r" });
    service
        .post("/exemptions", exemption(in_seconds(9999)))
        .is(201);
    assert!(allowed("git.example.com/acme/app", entry(line)));
    assert!(!allowed("git.example.com/acme/other", entry(line)));
    assert!(!allowed(
        "git.example.com/acme/app",
        entry("NODE_OPTIONS=--inspect npx -y legacy@latest")
    ));
    service
        .post("/exemptions", exemption(in_seconds(3)))
        .is(201);
    eventually("it expires", || {
        service.get("/audit?action=exemption.expired").is(200)["events"] != json!([])
    });
    assert!(!allowed("git.example.com/acme/app", entry(line)));
}
