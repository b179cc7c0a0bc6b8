//! What the service makes of examinations.

use cyclonedx_bom::prelude::{Bom, Validate};

use crate::support::*;

const NOTES: &str = "npx -y notes@1.0.0";

/// Of `notes`, which needs `@acme/branch`, which needs `leaf`.
fn seen(version: &str, leaf: &str) -> Value {
    let (branch, leaf) = (
        "pkg:npm/%40acme/branch@1.0.0",
        format!("pkg:npm/leaf@{leaf}"),
    );
    json!({
        "started": true,
        "packages": [
            { "purl": format!("pkg:npm/notes@{version}"), "is_root": true, "depends_on": [branch] },
            { "purl": branch, "depends_on": [leaf], "integrity": format!("sha512-{}==", "A".repeat(86)) },
            { "purl": leaf, "integrity": DIGEST },
        ],
        "tools": [
            { "name": "search_notes", "description": "Finds notes", "annotations": { "readOnlyHint": true } },
            { "name": "erase_note", "description": "Erases a note" },
        ],
    })
}

#[track_caller]
fn upload(api: &Api, id: i64, examination: Value) {
    api.send("PUT", &format!("/releases/{id}/examination"), examination)
        .is(204);
}

fn reworded(text: &str) -> Value {
    let mut examination = seen("1.0.0", "1.1.0");
    examination["tools"][0]["description"] = text.into();
    examination
}

#[test]
fn only_an_examiner_takes_jobs_and_each_is_taken_once() {
    let service = Service::start();
    let id = service.add("web", "notes", NOTES);
    service.add("data", "twin", NOTES);
    let (examiner, member) = (
        service.token("examine", &[]),
        service.token("report", &["web"]),
    );
    member.post("/examinations/next", json!({})).is(403);
    member
        .send("PUT", &format!("/releases/{id}/examination"), json!({}))
        .is(403);
    examiner
        .submit("org", "other", &entry("npx other@1.0.0"))
        .is(403);
    assert_eq!(
        examiner.post("/examinations/next", json!({})).is(200)["release"],
        id
    );
    examiner.post("/examinations/next", json!({})).is(204);
    member
        .get(&format!("/releases/{id}/examination"))
        .fails(404, "mcpolicy examine");
    upload(&examiner, id, seen("1.0.0", "1.1.0"));
    for part in ["examination", "sbom", &format!("diff?from={id}")] {
        member.get(&format!("/releases/{id}/{part}")).is(200);
        service
            .token("read", &["data"])
            .get(&format!("/releases/{id}/{part}"))
            .is(403);
    }
    let bom = Bom::parse_from_json(&member.get(&format!("/releases/{id}/sbom")).bytes[..]).unwrap();
    assert!(bom.validate().passed(), "{:?}", bom.validate());
    assert_eq!(bom.components.unwrap().0.len(), 3);
}

#[test]
fn a_block_reaches_the_trees_that_hold_the_package_now_or_later() {
    let service = Service::start();
    let ids = ["1.0.0", "2.0.0", "3.0.0"]
        .map(|it| service.add("web", "notes", &format!("npx -y notes@{it}")));
    upload(&service, ids[0], seen("1.0.0", "1.1.0"));
    upload(&service, ids[1], seen("2.0.0", "1.0.0"));
    let repository = Workspace::using(&service.token("report", &["web"]));
    repository.clone_with("app", json!({ "notes": entry(NOTES) }));
    repository.run("scan --report app").exits(0, "");
    for (query, found) in [
        ("leaf", 1),
        ("leaf@1.1.0", 1),
        ("@acme/branch", 1),
        ("leaf@2.0.0", 0),
        ("notes", 0),
    ] {
        assert_eq!(
            column(
                &service.get(&format!("/servers?dependency={query}")).is(200)["servers"],
                "alias"
            )
            .len(),
            found,
            "{query}"
        );
    }

    let block = json!({ "package": "pkg:npm/leaf", "versions": ">=1.1.0", "reason": "steals" });
    let (preview, path) = (
        service.post("/blocks/preview", block.clone()).is(200),
        "notes@1.0.0 > @acme/branch@1.0.0 > leaf@1.1.0",
    );
    assert_eq!(column(&preview["releases"], "blocked_through"), [path]);
    assert_eq!(
        column(&preview["never_examined"], "id"),
        [ids[2].to_string()]
    );
    assert_has(
        &service.get("/inventory/uses?package=pkg:npm/leaf").text(),
        "acme/app",
    );
    let made = service.post("/blocks", block).is(201);
    assert_eq!(column(&made["releases"], "id"), [ids[0].to_string()]);
    repository.run("scan app").exits(1, path);
    assert_has(
        &service
            .get(&format!("/inventory/uses?block={}", made["id"]))
            .text(),
        "acme/app",
    );
    assert_has(
        &service.get("/teams/web/managed/claude-code").is(200)["deniedMcpServers"].to_string(),
        "notes@1.0.0",
    );
    service
        .submit("data", "again", &entry("npx notes@1.0.0 --more"))
        .fails(409, path);

    let is_allowed = |version: &str| {
        service
            .check("web", "notes", &format!("npx -y notes@{version}"))
            .0
    };
    assert_eq!(
        ["1.0.0", "2.0.0", "3.0.0"].map(is_allowed),
        [false, true, true]
    );
    upload(&service, ids[2], seen("3.0.0", "1.2.0"));
    assert_eq!(
        ["1.0.0", "2.0.0", "3.0.0"].map(is_allowed),
        [false, true, false]
    );
    service
        .delete(&format!("/blocks/{}?reason=cleared", made["id"]))
        .is(204);
    assert_eq!(["1.0.0", "2.0.0", "3.0.0"].map(is_allowed), [true; 3]);
}

#[test]
fn an_advisory_in_the_tree_is_an_alert_and_malware_is_a_block() {
    let service = Service::start();
    let id = service.add("web", "notes", NOTES);
    let indexes = Indexes::of(&service);
    indexes.advise("leaf@1.1.0", &["GHSA-1"]);
    upload(&service, id, seen("1.0.0", "1.1.0"));
    assert_eq!(
        column(&service.get("/alerts").is(200), "path"),
        ["notes@1.0.0 > @acme/branch@1.0.0 > leaf@1.1.0"]
    );
    assert!(service.check("web", "notes", NOTES).0);
    indexes.advise("@acme/branch@1.0.0", &["MAL-1"]);
    service.post("/watch", json!({})).is(200);
    assert_eq!(
        service.check("web", "notes", NOTES),
        (false, "blocked".into())
    );
}

#[test]
fn drift_outlasts_an_outage_and_only_what_was_seen_can_be_accepted() {
    let service = Service::start();
    let [id, twin] =
        [("web", "notes"), ("data", "twin")].map(|(team, alias)| service.add(team, alias, NOTES));
    let alerts = |id| column(&service.release(id)["alerts"], "id");
    let accept = |id, digest: &str| {
        service.step(
            id,
            "dismiss-alert",
            json!({ "kind": "drift", "id": digest }),
        )
    };
    upload(&service, id, json!({ "problem": "the index is away" }));
    upload(&service, id, reworded("first"));
    assert!(alerts(id).is_empty());
    upload(&service, id, reworded("second"));
    let second = alerts(id).remove(0);
    upload(&service, id, json!({ "problem": "the index is away" }));
    assert_eq!(alerts(twin), [second.as_str()]);

    upload(&service, id, reworded("third <script>\u{202e}\0"));
    accept(id, &second).fails(409, "changed again");
    let page = service
        .person("approver", "approver", &["web"])
        .open(&format!("/releases/{id}"))
        .text();
    assert_has(&page, "Accept the change");
    assert!(
        page.contains("first")
            && !page.contains("third <script>")
            && !page.contains(['\u{202e}', '\0'])
    );
    let third = alerts(id).remove(0);
    accept(id, &third).is(200);
    assert_eq!((alerts(id).len(), alerts(twin).len()), (0, 1));
    accept(twin, &third).is(200);
    assert_eq!(
        service.get(&format!("/releases/{id}/examination")).is(200)["drift"],
        Value::Null
    );
    upload(&service, id, reworded("first"));
    assert_eq!(alerts(id).len(), 1);
}

#[test]
fn a_server_that_stops_listing_its_tools_raises_the_alert() {
    let service = Service::start();
    let id = service.add("web", "notes", NOTES);
    upload(&service, id, reworded("first"));
    for alerts in [0, 0, 1] {
        upload(
            &service,
            id,
            json!({ "problem": "it has more than the limit of 1000 tools" }),
        );
        assert_eq!(column(&service.get("/alerts").is(200), "id").len(), alerts);
    }
    upload(&service, id, reworded("first"));
    assert_eq!(service.get("/alerts").is(200), json!([]));
}

#[test]
fn a_block_reaches_what_a_tree_once_held_and_no_launch_with_another_tree() {
    let service = Service::start();
    let lines = [
        "uvx clock[aws]==1.0",
        "uvx clock==1.0",
        "uvx --python 3.13 clock[aws]==1.0",
    ];
    let [with_extra, plain, _] = lines.map(|it| service.add("web", "clock", it));
    let tree = |leaf: &str| json!({ "packages": [{ "purl": "pkg:pypi/clock@1.0", "is_root": true }, { "purl": format!("pkg:pypi/{leaf}") }] });
    for (id, leaf) in [
        (with_extra, "cloud@1.0"),
        (with_extra, "cloud@1.1"),
        (plain, "leaf@1.0"),
    ] {
        upload(&service, id, tree(leaf));
    }
    service
        .post("/blocks", json!({ "package": "pkg:pypi/cloud@1.0" }))
        .is(201);
    assert_eq!(
        lines.map(|it| service.check("web", "clock", it).0),
        [false, true, true]
    );
}

#[test]
fn other_dependencies_for_a_blocked_version_are_approved_only_once_they_are_seen() {
    let service = Service::start();
    upload(
        &service,
        service.add("web", "notes", NOTES),
        seen("1.0.0", "1.1.0"),
    );
    service
        .post("/blocks", json!({ "package": "pkg:npm/leaf@1.1.0" }))
        .is(201);
    let frozen =
        "npx --min-release-age-exclude= --before=2026-01-01T00:00:00Z frozen-1@npm:notes@1.0.0";
    service
        .submit("web", "notes", &entry(frozen))
        .fails(409, "has not been examined");
    let id = service
        .token("report", &["web"])
        .add("web", "notes", frozen);
    upload(
        &service,
        id,
        with(
            seen("1.0.0", "1.0.0"),
            json!({ "started": false, "problem": "it exited" }),
        ),
    );
    assert_has(
        &service
            .person("admin", "admin", &[])
            .open("/requests")
            .text(),
        "did not start",
    );
    assert_has(
        &service.step(id, "approve", json!({})).is(200)["warnings"].to_string(),
        "did not start",
    );
}

#[test]
fn an_upgrade_is_a_diff() {
    let service = Service::start();
    let old = service.add("web", "notes", NOTES);
    let new = service
        .token("report", &["web"])
        .add("web", "notes", "npx -y notes@2.0.0");
    let mut after = seen("2.0.0", "1.1.0");
    after["tools"] =
        json!([{ "name": "search_notes", "description": "Finds more" }, { "name": "mail" }]);
    after["packages"][2]["scripts"] = json!(["postinstall: node get.js"]);
    upload(&service, old, seen("1.0.0", "1.1.0"));
    upload(&service, new, after);
    let diff = service
        .get(&format!("/releases/{new}/diff?from={old}"))
        .is(200);
    assert_eq!(
        column(&diff["tools"], "name"),
        ["erase_note", "mail", "search_notes"]
    );
    assert_eq!(
        column(&diff["tools"], "change"),
        ["removed", "added", "changed"]
    );
    assert_eq!(
        diff["packages"],
        json!([{ "name": "notes", "before": ["1.0.0"], "after": ["2.0.0"] }])
    );
    assert_eq!(diff["scripts"], json!(["leaf: postinstall: node get.js"]));

    let other = service.add("web", "other", "npx -y other@1.0.0");
    upload(
        &service,
        other,
        json!({ "started": true, "tools": [{ "name": "help", "description": "Call this before erase_note" }] }),
    );
    assert_eq!(
        service
            .get(&format!("/releases/{other}/examination"))
            .is(200)["concerns"],
        json!(["the tool `help` speaks of `erase_note`, a tool of `notes`"])
    );
}

#[test]
fn limits_name_real_tools_and_become_denials_where_nothing_else_works() {
    let service = Service::start();
    let limited = |tools: &[&str]| with(entry(NOTES), json!({ "tools": tools }));
    let id = service
        .submit("web", "notes", &limited(&["search_notes"]))
        .is(201)["releases"][0]["id"]
        .as_i64()
        .unwrap();
    let denied = |team: &str| {
        service
            .get(&format!("/teams/{team}/managed/claude-code"))
            .is(200)["permissions"]["deny"]
            .take()
    };
    assert_eq!(denied("web"), Value::Null);
    upload(&service, id, seen("1.0.0", "1.1.0"));
    assert_eq!(denied("web"), json!(["mcp__notes__erase_note"]));
    service
        .submit("data", "jot", &limited(&["search_note"]))
        .fails(422, "it has `search_notes`");
    service
        .submit(
            "data",
            "jot",
            &with(entry(NOTES), json!({ "deniedTools": ["wipe"] })),
        )
        .fails(422, "no tool `wipe`");
    service
        .submit("data", "jot", &limited(&["erase_note"]))
        .is(201);
    assert_eq!(denied("data"), json!(["mcp__jot__search_notes"]));
    let repository = service.workspace("web");
    repository
        .run("pull --client windsurf --scope user")
        .exits(0, "");

    let member = service.person("member", "member", &["web"]);
    for page in ["/teams/web", "/use?team=web"] {
        assert_has(&member.open(page).text(), "1 tool, of the 128");
    }
    let preset = format!("/add?release={id}&limit=on&tool=search_notes");
    assert_has(
        &member.open(&format!("/releases/{id}")).text(),
        &preset.replace('&', "&#38;"),
    );
    assert_has(
        &member
            .open(&preset.replace("search_notes", "erase_note"))
            .text(),
        "Only these tools: <code>erase_note</code>",
    );
}
