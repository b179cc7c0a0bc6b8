//! The audit log, and the history that it holds.

use crate::support::*;

#[test]
fn each_change_is_one_event_with_actor_reason_before_and_after() {
    let service = Service::start();
    let id = service.add("web", "notes", "npx -y notes@1.0.0");
    service.add("data", "other", "npx -y other@1.0.0");
    service
        .step(
            id,
            "revoke",
            json!({ "reason": format!("leaked {}", credential()) }),
        )
        .is(200);
    let page = service.get("/audit?limit=2").is(200);
    let event = &page["events"][0];
    assert_eq!(
        (&event["action"], &event["revision"]),
        (&json!("release.revoked"), &json!(service.revision()))
    );
    assert_eq!(
        (
            &event["changes"][0]["before"]["state"],
            &event["changes"][0]["after"]["state"]
        ),
        (&json!("approved"), &json!("revoked"))
    );
    assert_has(event["actor"].as_str().unwrap(), "bootstrap");
    assert!(
        event["reason"].as_str().unwrap().starts_with("leaked")
            && !page.to_string().contains(&credential())
    );

    let revisions = |query: &str| {
        column(
            &service.get(&format!("/audit?{query}")).is(200)["events"],
            "revision",
        )
        .join(" ")
    };
    assert_eq!(revisions(&format!("before={}", page["next"])), "4 3 2 1");
    assert_eq!(revisions("server=notes"), "6 4");
    assert_eq!(revisions("team=data&action=release"), "5");
    assert_eq!(revisions("actor=%27%20OR%20true--"), "");
    assert_eq!(revisions(&format!("since={}", in_seconds(9999))), "");
}

#[test]
fn an_edited_removed_or_cut_export_is_found() {
    let service = Service::start();
    service.add("web", "notes", "npx -y notes@1.0.0");
    let auditor = Workspace::using(&service.token("audit", &[]));
    let head = auditor
        .run("audit verify")
        .exits(0, "5 events")
        .out
        .lines()
        .last()
        .unwrap()
        .to_owned();
    let log = auditor.run("audit export").out;
    let without = |at: usize| {
        log.lines()
            .enumerate()
            .filter(|(other, _)| *other != at)
            .map(|(_, line)| format!("{line}\r\n"))
            .collect::<String>()
    };
    for (text, code, finding) in [
        (log.clone(), 0, "holds"),
        (
            log.replace("notes@1.0.0", "notes@6.6.6"),
            1,
            "revision 4 has been edited",
        ),
        (without(1), 1, "revision 2 is missing"),
        (without(4), 1, "cut short"),
    ] {
        auditor.write("log.jsonl", text);
        auditor
            .run(&format!("audit verify log.jsonl --head {head}"))
            .exits(code, finding);
    }
}

#[test]
#[ignore = "needs TEST_DATABASE_URL"]
fn tampering_in_the_database_is_refused_or_found() {
    for (tampering, finding) in [
        (
            "UPDATE audit SET actor = 'nobody' WHERE revision = 2",
            "revision 2 has been edited",
        ),
        (
            "DELETE FROM audit WHERE revision = 2",
            "revision 2 is missing",
        ),
        (
            "DELETE FROM audit WHERE revision = 4",
            "the log ends at revision 3",
        ),
        (
            "UPDATE records SET body = replace(body::text, '1.0.0', '6.6.6')::json WHERE kind = 'release'",
            "with no event",
        ),
    ] {
        let service = Service::start();
        service.add("web", "notes", "npx -y notes@1.0.0");
        assert_has(
            &service
                .database
                .execute("DELETE FROM audit")
                .unwrap_err()
                .to_string(),
            "append-only",
        );
        service
            .database
            .execute(&format!(
                "ALTER TABLE audit DISABLE TRIGGER ALL; {tampering}"
            ))
            .unwrap();
        Workspace::using(&service)
            .run("audit verify")
            .exits(1, finding);
    }
}

#[test]
fn csv_cells_stay_text() {
    let service = Service::start();
    service
        .patch(
            "/teams/web",
            json!({ "mode": "monitor", "reason": "=HYPERLINK(\"x\"), é\nnext" }),
        )
        .is(200);
    let bytes = service
        .get("/audit/export?format=csv&action=team.mode")
        .bytes;
    assert!(bytes.starts_with("\u{feff}\"revision\"".as_bytes()));
    let rows: Vec<_> = csv::Reader::from_reader(&*bytes)
        .into_records()
        .map(Result::unwrap)
        .collect();
    assert_eq!(
        (rows.len(), &rows[0][5]),
        (1, "'=HYPERLINK(\"x\"), é\nnext")
    );
}

#[test]
fn history_says_what_a_team_could_run_and_who_approved_it() {
    let service = Service::start();
    let old = service.person("ada", "admin", &[]).token("admin", &[]).add(
        "org",
        "notes",
        "npx -y notes@1.0.0",
    );
    let (then, day) = (service.revision(), in_seconds(0)[..10].to_owned());
    service.add("web", "notes", "npx -y notes@2.0.0");
    service.step(old, "revoke", json!({})).is(200);

    let past = service
        .get(&format!("/teams/web/history?revision={then}"))
        .is(200);
    assert_eq!(column(&past["releases"], "launch"), ["npx -y notes@1.0.0"]);
    assert_has(
        past["releases"][0]["grants"]["org"]["approved"]["by"]
            .as_str()
            .unwrap(),
        "ada@example.com",
    );
    let that_day = service.get(&format!("/teams/web/history?at={day}")).is(200);
    assert!(
        [
            column(&that_day["releases"], "launch"),
            column(&that_day["ended"], "launch")
        ]
        .concat()
        .contains(&"npx -y notes@1.0.0".into())
    );
    service
        .get("/teams/web/history?at=2020-01-01")
        .fails(404, "at that time");

    let compared = service
        .get(&format!("/teams/web/compare?from={then}"))
        .is(200);
    assert_eq!(
        [
            column(&compared["added"], "launch"),
            column(&compared["removed"], "launch")
        ],
        [["npx -y notes@2.0.0"], ["npx -y notes@1.0.0"]]
    );
    service
        .get("/teams/web/compare?from=999")
        .fails(422, "from");
}

#[test]
fn a_teams_history_has_promotions_and_blocks_whatever_other_teams_did() {
    let service = Service::start();
    let block = service
        .post("/blocks", json!({ "package": "pkg:npm/other" }))
        .is(201);
    service
        .delete(&format!("/blocks/{}?reason=r", block["id"]))
        .is(204);
    let ids = ["1.0.0", "2.0.0"]
        .map(|version| service.add("web", "notes", &format!("npx -y notes@{version}")));
    let mut states = Vec::new();
    let mut note = || {
        states.push((
            service.revision(),
            service.get("/teams/web").is(200)["releases"].take(),
        ))
    };
    note();
    service.add("data", "notes", "npx -y notes@2.0.0");
    service
        .step(ids[1], "promote", json!({ "teams": ["web"] }))
        .is(200);
    note();
    let block = service
        .post("/blocks", json!({ "package": "pkg:npm/notes@2.0.0" }))
        .is(201);
    note();
    service
        .delete(&format!("/blocks/{}?reason=r", block["id"]))
        .is(204);
    service
        .delete(&format!("/teams/data/grants/{}", ids[1]))
        .is(204);
    note();
    for (revision, releases) in states {
        let past = service
            .token("audit", &["web"])
            .get(&format!("/teams/-/history?revision={revision}"))
            .is(200);
        assert_eq!(
            column(&past["releases"], "id"),
            column(&releases, "id"),
            "revision {revision}"
        );
    }
}
