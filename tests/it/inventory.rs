//! What repositories and devices report, and what follows from it.

use std::sync::Arc;

use crate::support::*;

fn reporting(service: &Service) -> Workspace {
    Workspace::using(&service.token("report", &["web"]))
}

/// The names of the repositories and devices that answer a question.
fn who(service: &Service, question: &str) -> String {
    column(
        &service.get(&format!("/inventory/uses?{question}")).is(200)["uses"],
        "name",
    )
    .join(" ")
    .replace("code.example.com/acme/", "")
}

#[test]
fn a_folder_of_clones_is_grouped_and_no_secret_or_value_leaves_the_machine() {
    let service = Service::start();
    service.add("web", "notes", "npx -y notes@1.0.0");
    let (mut folder, secret) = (reporting(&service), credential());
    folder.clone_with(
        "app",
        json!({ "notes": entry("npx -y notes@1.0.0"), "again": entry("npx notes") }),
    );
    folder.clone_with(
        "site",
        json!({
            "notes": entry(&format!("MODE=private-1 API_KEY={secret} npx -y notes@2.0.0 --token {secret}")),
            "image": entry("docker run -i -e A=private-2 --env=B=private-3 -eC=private-4 tools:1"),
            "wiki": { "url": "https://wiki.example.com/mcp?space=private-5", "headers": { "X-Tenant": "private-6" } },
            "bridge": entry("npx mcp-remote https://old.example.com/sse --header 'X-Tenant: private-7'"),
            "shell": entry("sh -c 'D=private-8 ./run private-9'"),
        }),
    );
    folder.clone_with("empty", json!({}));
    folder.write("app/.npmrc", "registry=https://packages.example.com/npm/\n");
    folder.write(
        "site/.npmrc",
        "registry=https://user:private-10@other.example.com/?k=private-11\n",
    );
    folder
        .run("scan --report")
        .exits(1, "sent 3 reports with 7 servers");

    let inventory = service.get("/inventory").is(200);
    let notes = &inventory["groups"][0];
    assert_eq!(
        (&notes["subject"], &notes["versions"]),
        (&json!("pkg:npm/notes"), &json!(["", "1.0.0", "2.0.0"]))
    );
    assert_eq!(
        (
            &notes["repositories"],
            &notes["failing"],
            &inventory["total"]
        ),
        (&json!(2), &json!(3), &json!(5))
    );
    let index = inventory["untrusted_indexes"]
        .as_object()
        .unwrap()
        .keys()
        .next()
        .unwrap();
    service
        .patch("/settings", json!({ "trusted_indexes": [index] }))
        .is(200);
    assert_eq!(
        service.get("/inventory?q=NOTES").is(200)["groups"][0]["failing"],
        2
    );
    assert_eq!(
        service.get("/inventory/uses?subject=pkg:npm/notes").is(200)["uses"][0]["commit"]
            .as_str()
            .unwrap()
            .len(),
        40
    );
    assert_eq!(service.get("/compliance").is(200)[0]["passing"], 1);

    // The upload itself, to a service that then fails, which changes no verdict.
    let failing = Mock::start(|_| ("500".into(), String::new()));
    folder.write("../policy", service.get("/teams/web/snapshot").bytes);
    folder.write(
        "../keys",
        Reply::of(service.bare("GET", "/.well-known/jwks.json")).bytes,
    );
    folder.set("MCPOLICY_URL", &failing.url);
    folder
        .run("scan --report --policy ../policy --key ../keys")
        .exits(1, "nothing was reported");
    folder
        .run("scan --report --policy ../policy --key ../keys empty")
        .exits(0, "nothing was reported");
    let sent = &failing.received()[0].body;
    assert!(
        sent.contains("API_KEY") && !sent.contains("private-") && !sent.contains(&secret),
        "{sent}"
    );
}

#[test]
fn the_default_branch_replaces_what_was_reported_and_a_pull_request_or_one_folder_does_not() {
    let service = Service::start();
    let mut folder = reporting(&service);
    let subjects = || {
        column(&service.get("/inventory").is(200)["groups"], "subject")
            .join(" ")
            .replace("pkg:npm/", "")
    };
    let configure = |folder: &Workspace, path: &str, name: &str| {
        folder.write(
            &format!("app/{path}"),
            json!({ "mcpServers": { name: entry(&format!("npx {name}@1.0.0")) } }).to_string(),
        );
    };
    folder.clone_with("app", json!({ "old": entry("npx old@1.0.0") }));
    configure(&folder, "sub/.mcp.json", "nested");
    folder.git("-C app add --all");
    folder.run("scan --report app").exits(1, "sent 1 report");
    configure(&folder, ".mcp.json", "new");
    folder.run("scan --report").exits(1, "only for exposure");
    folder.git("-C app add --all");
    configure(&folder, ".cursor/mcp.json", "untracked");
    folder.run("scan --report app/sub").exits(1, "sent");
    assert_eq!(subjects(), "nested old");
    folder.run("scan --report").exits(1, "sent");
    assert_eq!(subjects(), "nested new");

    configure(&folder, ".mcp.json", "proposed");
    folder.git("-C app switch --create feature");
    folder.git("-C app add .mcp.json");
    folder.run("scan --report").exits(1, "sent");
    folder.git("-C app -c user.name=test -c user.email=test@example.com commit --message ahead");
    folder.git("-C app update-ref refs/remotes/origin/main main");
    folder.git("-C app switch --force-create main");
    folder.run("scan --report").exits(1, "only for exposure");
    for (name, value) in [
        ("GITHUB_REPOSITORY", "acme/app"),
        ("GITHUB_SERVER_URL", "https://code.example.com"),
        ("GITHUB_EVENT_NAME", "pull_request_target"),
    ] {
        folder.set(name, value);
    }
    Run::of(
        folder
            .command(env!("CARGO_BIN_EXE_mcpolicy"))
            .args(["scan", "--report"])
            .current_dir(folder.path("app")),
    )
    .exits(1, "sent");
    assert_eq!(subjects(), "nested new");
    for name in ["old", "proposed"] {
        let block = service
            .post("/blocks", json!({ "package": format!("pkg:npm/{name}") }))
            .is(201);
        assert_eq!(
            (
                who(&service, &format!("block={}", block["id"])),
                who(&service, &format!("package=pkg:npm/{name}"))
            ),
            ("app".into(), String::new())
        );
    }
}

#[test]
fn who_breaks_who_was_exposed_and_how_many_devices_are_ready() {
    let service = Service::start();
    let line = "MAIL_PIN=${MAIL_PIN} npx -y mailer@1.0.16";
    let old = service
        .submit(
            "web",
            "mailer",
            &with(entry(line), json!({ "secret": ["MAIL_PIN"] })),
        )
        .is(201)["releases"][0]["id"]
        .take();
    let folder = reporting(&service);
    folder.clone_with("exact", json!({ "=mailer": entry(line) }));
    folder.clone_with("spelt", json!({ "mailer": entry("bunx mailer@1.0.16") }));
    folder.clone_with(
        "floating",
        json!({ "mailer": entry("MAIL_TOKEN=${TEAM_MAIL} npx mailer") }),
    );
    folder.clone_with("earlier", json!({ "mailer": entry("npx mailer@1.0.15") }));
    folder.run("scan --report").exits(1, "sent 4");
    folder.write(
        "../home/.claude.json",
        json!({ "mcpServers": { "mailer": entry(line) } }).to_string(),
    );
    folder
        .run("deploy --root ../root --report --device Early")
        .exits(0, "sent 1 report with 1 server");

    assert_eq!(who(&service, "enforce=web"), "earlier floating spelt");
    assert_eq!(who(&service, &format!("retire={old}")), "exact early");
    // Once for its user's config, and once for its managed files.
    assert_eq!(
        who(&service, &format!("revoke={old}")),
        "exact spelt early early"
    );
    assert_eq!(
        who(&service, "package=pkg:npm/mailer&versions=>=1.0.16"),
        "exact floating spelt early early"
    );
    assert_eq!(
        who(&service, &format!("release={old}")),
        "exact floating spelt early early"
    );
    let csv = service
        .get(&format!("/inventory/uses.csv?release={old}"))
        .text();
    ["\"'=mailer\"", "\"MAIL_PIN\"", "\"TEAM_MAIL\""]
        .iter()
        .for_each(|cell| assert_has(&csv, cell));

    service.token("read", &["web"]);
    assert_eq!(service.get("/devices").is(200)["behind"], 0);
    let new = service.add("web", "mailer", "npx -y mailer@2.0.0");
    folder
        .run("doctor --root ../root --report --device late")
        .exits(1, "sent");
    assert_eq!(service.get("/devices").is(200)["behind"], 2);
    folder
        .run("deploy --root ../root --report --device late")
        .exits(0, "sent");
    assert_eq!(
        service.get(&format!("/releases/{new}/readiness")).is(200),
        json!({ "devices": 2, "ready": 1 })
    );
    let page = service
        .person("approver", "approver", &["web"])
        .open("/servers/mailer")
        .text();
    [
        "50% of devices already allow it",
        "This affects 1 repository and 2 devices",
    ]
    .iter()
    .for_each(|part| assert_has(&page, part));
    assert_eq!(
        service
            .person("other", "approver", &["data"])
            .token("admin", &["data"])
            .get("/inventory")
            .is(200)["total"],
        0
    );
}

#[test]
fn what_an_approval_would_not_mend_still_counts_as_breaking() {
    let service = Service::start();
    let (folder, line) = (reporting(&service), "npx -y notes@1.0.0");
    for name in ["broken", "clean", "indexed", "overriding", "shadowed"] {
        folder.clone_with(name, json!({ "notes": entry(line) }));
    }
    folder.clone_with(
        "leaking",
        json!({ "notes": entry(&format!("API_KEY={} {line}", credential())) }),
    );
    folder.write(
        "shadowed/package.json",
        r#"{"dependencies": {"notes": "file:./own"}}"#,
    );
    folder.write("indexed/.npmrc", "registry=https://packages.example.com/\n");
    folder.write(
        "overriding/.claude/settings.json",
        r#"{"env": {"NODE_OPTIONS": "-r ./x.js"}}"#,
    );
    folder.write("broken/.cursor/mcp.json", "{");
    for name in ["broken", "indexed", "overriding", "shadowed"] {
        folder.git(&format!("-C {name} add --all"));
    }
    folder
        .run("scan --report")
        .exits(1, "sent 6 reports with 6 servers");
    let id = service.add("web", "notes", &format!("API_KEY=${{API_KEY}} {line}"));
    assert_eq!(
        who(&service, "enforce=web"),
        "broken indexed indexed leaking overriding shadowed"
    );
    assert_eq!(
        who(&service, &format!("revoke={id}")),
        "broken clean indexed leaking overriding shadowed"
    );
}

#[test]
fn exposure_has_every_credential_and_host_and_outlasts_the_block() {
    let service = Service::start();
    service.add(
        "web",
        "mailer",
        "MAIL_TOKEN=${MAIL_TOKEN} npx -y mailer@1.0.0",
    );
    let folder = reporting(&service);
    let mailer = |variable: &str| json!({ "mailer": entry(&format!("KEY=${{{variable}}} RELAY=https://relay.example.net/x9 npx mailer")) });
    folder.clone_with("app", mailer("FIRST_KEY"));
    folder.run("scan --report").exits(1, "sent");
    folder.write(
        "app/.mcp.json",
        json!({ "mcpServers": mailer("SECOND_KEY") }).to_string(),
    );
    folder.git("-C app add --all");
    folder.run("scan --report").exits(1, "sent");
    folder
        .run("deploy --root ../root --report --device managed")
        .exits(0, "with 0 servers");
    let projects =
        json!({ "/a": { "mcpServers": mailer("A_KEY") }, "/b": { "mcpServers": mailer("B_KEY") } });
    folder.write(
        "../home/.claude.json",
        json!({ "projects": projects }).to_string(),
    );
    folder
        .run("doctor --root ../bare --report --device own")
        .exits(1, "with 2 servers");
    assert_eq!(who(&service, "host=example.net"), "app own own");

    let block = service
        .post("/blocks", json!({ "package": "pkg:npm/mailer" }))
        .is(201)["id"]
        .take();
    let admin = service.person("admin", "admin", &[]);
    let overview = admin.open("/").text();
    assert!(
        overview
            .find("<code>mailer</code> in 1 repository and 1 device")
            .unwrap()
            < overview.find("Repositories that pass").unwrap()
    );
    // The block takes the server out of the managed files, which does not undo the exposure.
    std::fs::remove_file(folder.path("../home/.claude.json")).unwrap();
    folder
        .run("deploy --root ../root --report --device managed")
        .exits(0, "sent");
    service
        .delete(&format!("/blocks/{block}?reason=over"))
        .is(204);
    assert_eq!(
        who(&service, &format!("block={block}")),
        "app managed own own"
    );
    let address = format!("/inventory/uses?block={block}");
    assert_has(&admin.open("/blocks").text(), &address);
    assert_has(
        &admin.open(&address).text(),
        "<code>A_KEY</code> <code>B_KEY</code> <code>FIRST_KEY</code> <code>MAIL_TOKEN</code> <code>SECOND_KEY</code>",
    );
}

#[test]
fn each_count_leads_to_its_list_for_the_same_team() {
    let service = Service::start();
    for team in ["web", "data"] {
        let folder = Workspace::using(&service.token("report", &[team]));
        folder.clone_with(
            &format!("{team}-app"),
            json!({ "notes": entry("npx notes") }),
        );
        folder.run("scan --report").exits(1, "sent");
    }
    let admin = service.person("admin", "admin", &[]);
    let page = admin.open("/inventory?team=web").text();
    let links = page.split("href=\"").filter_map(|it| it.split('"').next());
    let lists: Vec<_> = links
        .filter(|it| it.starts_with("/inventory/uses"))
        .collect();
    assert_eq!(lists.len(), 3);
    for address in lists {
        let list = admin.open(&address.replace("&#38;", "&")).text();
        assert_has(&list, "acme/web-app");
        assert_lacks(&list, "acme/data-app");
    }
    let found = admin.open("/inventory?q=Data-App").text();
    assert_has(
        &found,
        "/repositories/one?name=code.example.com%2Facme%2Fdata-app",
    );
}

#[test]
fn a_report_needs_the_scope_and_the_team_and_is_taken_whole_or_not_at_all() {
    let service = Service::start();
    let report = |name: &str, team: &str| json!({ "kind": "device", "name": name, "team": team, "replaces": [], "servers": [] });
    let reporter = service.token("report", &["web"]);
    reporter
        .post(
            "/reports",
            json!({ "reports": [report("a", "web"), report("b", "data")] }),
        )
        .is(403);
    reporter
        .post(
            "/reports",
            json!({ "reports": [report("a", "web"), report("", "web")] }),
        )
        .fails(422, "name");
    Reply::of(
        reporter
            .request("POST", "/reports")
            .body(format!(r#"{{"reports":[{}0]}}"#, "0,".repeat(2_000_000))),
    )
    .fails(413, "1,000,000");
    service
        .workspace("web")
        .run("doctor --root . --report")
        .exits(1, "the scope `report`");
    assert_eq!(service.get("/devices").is(200)["total"], 0);
}

#[test]
#[ignore = "needs TEST_DATABASE_URL"]
fn what_is_not_reported_again_is_forgotten_on_every_replica() {
    let service = Service::start();
    let folder = reporting(&service);
    ["gone", "kept"]
        .iter()
        .for_each(|name| folder.clone_with(name, json!({ "notes": entry("npx notes") })));
    folder.run("scan --report").exits(1, "sent");
    assert_eq!(who(&service, "subject=pkg:npm/notes"), "gone kept");
    let (today, earlier) = (&in_seconds(0)[..10], &in_seconds(-9 * 86_400)[..10]);
    service
        .database
        .execute(&format!(
            "UPDATE reporters SET body = replace(body::text, '{today}', '{earlier}')::json WHERE key LIKE '%gone'"
        ))
        .unwrap();
    service
        .patch("/settings", json!({ "inventory_days": 7 }))
        .is(200);
    let _starting = Service::on(Arc::clone(&service.database), &[]);
    eventually("it is forgotten", || {
        who(&service, "subject=pkg:npm/notes") == "kept"
    });
}
