//! What a token or a password is still good for, and that an admin always remains.

use crate::constraints::two_admins;
use crate::support::*;

#[test]
fn a_token_with_org_ticked_only_approves() {
    let service = Service::start();
    let token = service
        .person("admin", "admin", &[])
        .token("admin", &["org"]);
    let id = service
        .token("report", &["web"])
        .add("org", "notes", "npx -y notes@1.0.0");
    token.step(id, "approve", json!({})).is(200);
    token.post("/teams", json!({ "slug": "new" })).is(403);
    token.get("/people").is(403);
    service
        .post("/tokens", json!({ "name": "n", "scopes": ["approve"] }))
        .fails(422, "name the teams");
}

#[test]
fn a_password_reset_ends_the_old_password_and_tokens() {
    let service = Service::start();
    let member = service.person("member", "member", &["web"]);
    let token = member.token("read", &["web"]);
    service
        .post(&format!("/people/{}/invitation", member.id), json!({}))
        .is(201);
    token.get("/teams/web").is(401);
    member.sign_in("member").is(401);
}

#[test]
fn no_change_leaves_too_few_admins_who_can_sign_in() {
    let service = Service::start();
    let invited = json!({ "email": "invited@example.com", "role": "admin" });
    service.post("/people", invited).is(201);
    let [first, _] = two_admins(&service);
    let second = format!("/people/{}", service.get("/people").is(200)[2]["id"]);
    for edit in [json!({ "disabled": true }), json!({ "role": "member" })] {
        first.patch(&second, edit).fails(409, "needs two admins");
    }

    let service = Service::start();
    service
        .post(
            "/people",
            json!({ "email": "invited@example.com", "role": "admin" }),
        )
        .is(201);
    let only = service.person("only", "admin", &[]);
    service
        .patch(&format!("/people/{}", only.id), json!({ "disabled": true }))
        .fails(409, "last admin");
    only.token("admin", &[])
        .post(&format!("/people/{}/invitation", only.id), json!({}))
        .fails(409, "last admin");
}
