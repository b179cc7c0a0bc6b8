//! What records may not share or refer to, whichever way a change takes.

use crate::support::*;

/// The tokens of two admins, with the two-person rule on.
pub fn two_admins(service: &Service) -> [Api; 2] {
    let admins =
        ["first", "second"].map(|name| service.person(name, "admin", &[]).token("admin", &[]));
    service
        .patch("/settings", json!({ "second_person": true }))
        .is(200);
    admins
}

fn confirm_each(admin: &Api) -> Vec<Reply> {
    let mut ids: Vec<i64> = column(&admin.get("/proposals").is(200), "id")
        .iter()
        .map(|id| id.parse().unwrap())
        .collect();
    ids.sort();
    ids.iter()
        .map(|id| admin.post(&format!("/proposals/{id}/confirm"), json!({})))
        .collect()
}

#[test]
fn two_proposals_cannot_make_two_people_with_one_email_or_two_sources_of_one_kind() {
    let service = Service::start();
    let [first, second] = two_admins(&service);
    let person = json!({ "email": "new@example.com", "role": "admin" });
    let source = json!({ "kind": "registry", "url": "http://127.0.0.1:9" });
    for (path, body) in [
        ("/people", &person),
        ("/people", &person),
        ("/sources", &source),
        ("/sources", &source),
    ] {
        first.post(path, body.clone()).is(202);
    }
    let replies = confirm_each(&second);
    assert!(replies[0].status < 300 && replies[2].status < 300);
    replies[1].fails(409, "`new@example.com` is already here");
    replies[3].fails(409, "is already the upstream MCP registry");
}

#[test]
fn a_proposal_cannot_make_an_approver_for_a_team_that_has_been_deleted() {
    let service = Service::start();
    let [first, second] = two_admins(&service);
    let approver = json!({ "email": "new@example.com", "role": "approver", "teams": ["web"] });
    first.post("/people", approver).is(202);
    first.delete("/teams/web").is(204);
    confirm_each(&second)[0].fails(409, "no team `web`");
}

#[test]
fn a_proposal_cannot_delete_a_team_that_has_come_into_use() {
    let service = Service::start();
    let [first, second] = two_admins(&service);
    let mut file = first.get("/policy").is(200);
    file["teams"].as_object_mut().unwrap().remove("web");
    file["settings"]["minimum_age_days"] = 0.into();
    first.post("/policy", file).is(202);
    service.token("read", &["web"]);
    confirm_each(&second)[0].fails(409, "`web` is still in use, by the token");
}
