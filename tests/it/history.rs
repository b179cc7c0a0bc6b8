//! What the history and the log say of one day.

use crate::constraints::two_admins;
use crate::support::*;

#[test]
fn a_day_shows_each_change_also_of_a_team_that_is_gone() {
    let service = Service::start();
    let auditor = service.person("auditor", "auditor", &[]);
    for mode in ["monitor", "enforce"] {
        service.patch("/teams/web", json!({ "mode": mode })).is(200);
    }
    service.add("data", "notes", "npx -y notes@1.0.0");
    let events = service.get("/audit?team=WEB&action=Team.mode").is(200);
    let day = &events["events"][1]["at"].as_str().unwrap()[..10];
    service.delete("/teams/web").is(204);

    let past = service.get(&format!("/teams/web/history?at={day}")).is(200);
    assert_eq!(past["was_monitored"], true);
    let changes = column(&past["changes"], "summary").join("; ");
    assert_has(&changes, "put `web` into monitor mode");
    assert_lacks(&changes, "notes");
    let page = auditor.open(&format!("/history?team=web&at={day}")).text();
    assert_has(&page, "monitor mode for part of that day");
    assert_has(&page, "web (deleted)");
}

#[test]
#[ignore = "needs TEST_DATABASE_URL"]
fn a_time_of_day_gives_the_mode_at_that_time() {
    let service = Service::start();
    for mode in ["monitor", "enforce"] {
        service.patch("/teams/web", json!({ "mode": mode })).is(200);
    }
    let backdate = "ALTER TABLE audit DISABLE TRIGGER audit_is_append_only;
        UPDATE audit SET at = timestamptz '2026-03-01 00:00Z' + interval '1 hour' * CASE revision WHEN 4 THEN 9 WHEN 5 THEN 22 ELSE -1 END";
    service.database.execute(backdate).unwrap();
    let auditor = service.person("auditor", "auditor", &[]);
    for (time, is_monitored) in [
        ("08:59", false),
        ("09:00", true),
        ("21:59:30", true),
        ("22:00", false),
    ] {
        let page = auditor
            .open(&format!("/history?team=web&at=2026-03-01&time={time}"))
            .text();
        assert_has(&page, "At that time");
        assert_eq!(page.contains("was in monitor mode"), is_monitored, "{time}");
    }
}

#[test]
fn a_confirmed_change_credits_both_people_at_the_revision_that_it_took_effect() {
    let service = Service::start();
    let id = service.add("web", "notes", "npx -y notes@1.0.0");
    service.step(id, "revoke", json!({})).is(200);
    let [first, second] = two_admins(&service);
    first
        .step(
            id,
            "approve",
            json!({ "teams": ["web"], "reason": "false alarm" }),
        )
        .is(202);
    let proposal = &service.get("/proposals").is(200)[0]["id"];
    second
        .post(&format!("/proposals/{proposal}/confirm"), json!({}))
        .is(204);
    let past = service.get("/teams/web/history").is(200);
    let approved = &past["releases"][0]["grants"]["web"]["approved"];
    let by = approved["by"].as_str().unwrap();
    assert!(
        by.starts_with("first@") && by.contains("confirmed by second@"),
        "{by}"
    );
    assert_eq!(approved["revision"], service.revision());
    assert_eq!(service.get("/audit/verify").is(200)["intact"], true);
}

#[test]
fn an_export_from_a_later_page_has_the_newest_events_too() {
    let service = Service::start();
    let auditor = service.person("auditor", "auditor", &[]);
    let page = auditor.open("/audit?actor=TOKEN&before=3").text();
    assert_has(&page, "created the team");
    assert_has(&page, "/api/v1/audit/export?actor=TOKEN&#38;format=csv");
}
