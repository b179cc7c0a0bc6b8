//! Two teams and one launch: who may decide for which, and who sees what.

use crate::constraints::two_admins;
use crate::support::*;

const NOTES: &str = "npx -y notes@1.0.0";

#[test]
fn an_admin_cannot_add_a_team_to_someone_elses_request_under_the_two_person_rule() {
    let service = Service::start();
    let member = service.token("report", &["web"]);
    let [first, second] = two_admins(&service);
    let id = first.add("org", "notes", NOTES);
    second
        .step(id, "reject", json!({ "reason": "too wide" }))
        .is(200);
    member.add("web", "notes", NOTES);
    for teams in [json!(["org"]), json!(["web", "data"])] {
        first
            .step(id, "approve", json!({ "teams": teams }))
            .fails(409, "no request waits");
    }
    first.step(id, "approve", json!({})).is(200);
    assert!(service.check("web", "notes", NOTES).0 && !service.check("data", "notes", NOTES).0);
}

#[test]
fn an_approver_cannot_revive_their_own_request_through_someone_elses() {
    let service = Service::start();
    let person = service.person("approver", "approver", &["web", "data"]);
    let approver = person.token("approve", &["web", "data"]);
    let id = approver.add("web", "notes", NOTES);
    service
        .step(id, "reject", json!({ "reason": "no" }))
        .is(200);
    let member = service.token("report", &["data"]);
    member.add("data", "notes", NOTES);
    let for_web = || approver.step(id, "approve", json!({ "teams": ["web"] }));
    for_web().is(403);
    member.add("org", "notes", NOTES);
    for_web().fails(403, "their own request");
    assert_lacks(
        &person.open(&format!("/releases/{id}")).text(),
        r#"name="teams" value="web""#,
    );
}

#[test]
fn each_team_sees_only_its_own_request_and_outcome() {
    let service = Service::start();
    let [web, data] = ["web", "data"].map(|team| service.person(team, "member", &[team]));
    let tokens = [
        web.token("report", &["web"]),
        data.token("report", &["data"]),
    ];
    let (id, _) = tokens[0].add_with("web", NOTES, json!({ "reason": "web-reason" }));
    tokens[1].add_with("data", NOTES, json!({ "reason": "data-reason" }));
    let seen = |browser: &Browser, api: &Api| {
        let paths = [
            &format!("/releases/{id}"),
            "/servers/notes",
            "/servers",
            "/requests",
        ];
        paths.map(|path| browser.open(path).text()).concat() + &api.get("/releases").text()
    };
    let assert_apart = || {
        for part in ["web@example.com", "web-reason", "web-comment"] {
            assert_lacks(&seen(&data, &tokens[1]), part);
        }
        for part in ["data@example.com", "data-reason", "data-comment"] {
            assert_lacks(&seen(&web, &tokens[0]), part);
        }
    };
    assert_apart();
    for team in ["web", "data"] {
        let rejection = json!({ "teams": [team], "reason": format!("{team}-comment") });
        service.step(id, "reject", rejection).is(200);
        assert_apart();
    }
    tokens[0].add("web", "notes", NOTES);
    service
        .step(id, "approve", json!({ "reason": "web-comment" }))
        .is(200);
    assert_apart();
    assert_eq!(
        tokens
            .each_ref()
            .map(|api| api.release(id)["state"].clone()),
        ["approved", "rejected"]
    );
    assert_lacks(&seen(&data, &tokens[1]), "badge approved");
    assert_has(&seen(&data, &tokens[1]), "data-comment");
}

#[test]
fn a_rejection_closes_only_the_requests_that_its_page_showed() {
    let service = Service::start();
    let (admin, asker) = (
        service.person("admin", "admin", &[]),
        service.token("report", &["*"]),
    );
    let id = asker.add("web", "notes", NOTES);
    let form = admin.form(&format!("/releases/{id}"), &format!("reject:{id}"));
    asker.add("data", "notes", NOTES);
    admin.save(&form.set("reason", "not for web"));
    let requests = &service.release(id)["requests"];
    assert!(requests[0]["decision"].is_object() && requests[1]["decision"].is_null());
}

#[test]
fn a_requester_withdraws_only_their_own_request_and_can_ask_again() {
    let service = Service::start();
    let [member, other] = ["member", "other"].map(|name| service.person(name, "member", &["web"]));
    let id = member.token("report", &["web"]).add("web", "notes", NOTES);
    other
        .token("report", &["web"])
        .step(id, "withdraw-request", json!({}))
        .fails(409, "no request of yours");
    let page = member.save(&member.form(&format!("/releases/{id}"), &format!("take-back:{id}")));
    assert_has(&page, "badge withdrawn");
    assert_eq!(
        service.get("/releases?waiting=true").is(200)["releases"],
        json!([])
    );

    let again = member.form(&format!("/add?release={id}"), "submit");
    member.save(&again.set("reason", "after all"));
    assert_eq!(service.release(id)["state"], "requested");
}

#[test]
fn a_proposer_sees_why_a_proposal_was_discarded() {
    let service = Service::start();
    let [first, second] = ["first", "second"].map(|name| service.person(name, "admin", &[]));
    service
        .patch("/settings", json!({ "second_person": true }))
        .is(200);
    first
        .token("admin", &[])
        .patch("/teams/web", json!({ "mode": "monitor" }))
        .is(202);
    let id = &service.get("/proposals").is(200)[0]["id"];
    let form = second.form("/requests", &format!("discard:{id}"));
    second.save(&form.set("reason", "not before the audit"));
    assert_has(&first.open("/requests").text(), "not before the audit");
}

#[test]
fn a_retired_release_is_approved_again_on_its_page() {
    let service = Service::start();
    let (admin, id) = (
        service.person("admin", "admin", &[]),
        service.add("web", "notes", NOTES),
    );
    service.step(id, "retire", json!({})).is(200);
    let form = admin.form(&format!("/releases/{id}"), &format!("approve:{id}"));
    admin.save(&form.set("teams", "web"));
    assert!(service.check("web", "notes", NOTES).0);
}

#[test]
fn a_request_for_everyone_backs_one_grant_to_each_team() {
    let service = Service::start();
    let member = service.token("report", &["org"]);
    let [first, second] = two_admins(&service);
    let id = member.add("org", "notes", NOTES);
    let approve =
        |team: &str| second.step(id, "approve", json!({ "teams": [team], "optional": true }));
    approve("web").is(200);
    first.delete(&format!("/teams/web/grants/{id}")).is(204);
    approve("web").fails(409, "no request waits");
    approve("data").is(200);
}

#[test]
fn a_step_for_other_teams_leaves_a_request_waiting() {
    let service = Service::start();
    let id = service.add("web", "notes", NOTES);
    let member = service.token("report", &["data"]);
    member.add_with("data", NOTES, json!({ "repositories": ["a/data"] }));
    let waits = || {
        let seen = member.get(&format!("/releases/{id}")).is(200);
        assert_lacks(&seen.to_string(), "web-comment");
        seen["requests"][0]["decision"].is_null()
    };
    let approver = service.token("approve", &["web"]);
    approver
        .step(id, "retire", json!({ "reason": "web-comment" }))
        .is(200);
    assert!(waits() && !service.check("web", "notes", NOTES).0);
    let for_org = |repository: &str| {
        service
            .step(
                id,
                "approve",
                json!({ "teams": ["org"], "repositories": [repository] }),
            )
            .is(200)
    };
    for_org("a/other");
    assert!(waits());
    for_org("a/data");
    assert!(!waits());
}

#[test]
fn the_details_of_a_waiting_server_stay_with_the_team_that_gave_them() {
    let service = Service::start();
    let [web, data] = ["web", "data"].map(|team| service.token("report", &[team]));
    web.add_with("web", NOTES, json!({ "owner": "web-owner" }));
    data.add("data", "notes", "npx -y other@1.0.0");
    assert_has(&web.get("/servers/notes").text(), "web-owner");
    assert_lacks(&data.get("/servers/notes").text(), "web-owner");
}
