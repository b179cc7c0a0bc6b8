//! Forms that are sent twice, from an older tab, or after the sign-in has ended.

use crate::support::*;

fn start() -> (Service, Browser) {
    let service = Service::start();
    let admin = service.person("admin", "admin", &[]);
    (service, admin)
}

#[test]
fn an_older_tab_neither_reverts_a_lock_nor_gives_back_a_role() {
    let (service, admin) = start();
    let other = service.person("other", "admin", &["web"]);
    let person = format!("/people/{}", other.id);
    let (clients, edit) = (
        admin.form("/settings", "clients"),
        admin.form(&person, "edit"),
    );
    service
        .patch("/settings", json!({ "locks": { "copilot_sandbox": true } }))
        .is(200);
    service
        .patch(&person, json!({ "role": "member", "teams": ["data"] }))
        .is(200);

    admin.save(&clients.set("vscode_mcp_off", "on"));
    let locks = &service.get("/settings").is(200)["locks"];
    assert!(locks["copilot_sandbox"] == true && locks["vscode_mcp_off"] == true);
    admin.save(&edit.set("name", "Renamed"));
    let now = admin.form(&person, "edit");
    assert_eq!(
        ["name", "role", "teams"].map(|it| now.get(it)),
        ["Renamed", "member", "data"]
    );
}

#[test]
fn two_edits_of_one_field_are_shown_to_the_second_editor() {
    let (service, admin) = start();
    let older_tab = admin.form("/teams/web", "edit").set("title", "Mine");
    service
        .patch(
            "/teams/web",
            json!({ "title": "Theirs", "gallery_url": "https://g.example/r" }),
        )
        .is(200);
    let refusal = admin.post(&older_tab).text();
    assert_has(&refusal, "changed this to <code>Theirs</code>");
    admin.save(&Form::in_page("/teams/web", &refusal, "edit"));
    let now = admin.form("/teams/web", "edit");
    assert_eq!(
        ["title", "gallery_url"].map(|it| now.get(it)),
        ["Mine", "https://g.example/r"]
    );
}

#[test]
fn saving_a_source_again_keeps_its_credential_and_never_sends_it_elsewhere() {
    let (service, admin) = start();
    let set = |url| {
        admin
            .form("/sources", "set")
            .set("kind", "npm")
            .set("url", url)
    };
    let source = || service.get("/sources").is(200)[0].clone();
    admin.save(&set("http://127.0.0.1:9/npm").set("password", "hush-hush"));
    admin.save(&set("http://127.0.0.1:9/moved"));
    let edit = || admin.form("/sources", &format!("set:{}", source()["id"]));
    admin.save(&edit());
    assert_has(
        &admin.post(&set("http://127.0.0.1:10/npm")).text(),
        "for another host",
    );
    assert_eq!(
        (&source()["url"], &source()["has_credential"]),
        (&json!("http://127.0.0.1:9/moved"), &json!(true))
    );
    admin.save(&edit().set("no_credential", "on"));
    assert_eq!(source()["has_credential"], false);
}

#[test]
fn saving_single_sign_on_again_keeps_its_secret_and_errors_use_the_pages_words() {
    let (_service, admin) = start();
    let form = || admin.form("/integrations", "sso");
    let filled = form()
        .set("issuer", "http://127.0.0.1:9/a")
        .set("client_id", "c")
        .set("groups", "* = admin");
    admin.save(&filled.set("client_secret", "hush-hush"));
    let page = admin.save(&form().set("issuer", "http://127.0.0.1:9/b"));
    assert_has(&page, "Remove the stored client secret");
    assert_has(
        &admin
            .post(&form().set("issuer", "http://127.0.0.1:10"))
            .text(),
        "for another host",
    );

    let refusal = admin
        .post(&form().set("groups", "a = member nowhere"))
        .text();
    assert_has(&refusal, "There is no team <code>nowhere</code>");
    assert_lacks(&refusal, "roups[");
}

#[test]
fn reloading_makes_no_second_credential() {
    let (service, admin) = start();
    let hook = admin
        .form("/integrations", "webhook")
        .set("url", "http://127.0.0.1:9");
    let person = admin.form("/people", "add").set("email", "new@example.com");
    for form in [
        admin.form("/tokens", "create"),
        admin.form("/teams/web", "link"),
        hook,
        person,
    ] {
        let form = form.set("name", "once");
        let first = admin.post(&form);
        assert_eq!(
            (first.status, first.header("cache-control")),
            (200, "no-store")
        );
        let revision = service.revision();
        assert_has(&admin.post(&form).text(), "sent already");
        assert_eq!(service.revision(), revision);
    }
    admin
        .post(&admin.form("/tokens", "create").set("name", "once"))
        .is(200);
}

#[test]
fn a_form_outlasts_the_sign_in() {
    let (service, admin) = start();
    let form = admin.form("/add?snippet=npx+-y+notes%401.0.0", "submit");
    let form = form.set("teams", "web").set("reason", "typed with care");
    admin.submit("/account", "sign-out", &[]).is(303);
    let resume = admin.post(&form);
    resume.is(401);
    admin.sign_in("admin").is(303);
    let again = admin.post(&Form::in_page("/add", &resume.text(), "submit"));
    again.is(403);
    admin.save(&Form::in_page("/add", &again.text(), "submit"));
    assert_has(&service.get("/releases").text(), "typed with care");
}

#[test]
fn the_upgrade_guide_and_a_lifted_block_say_who_stays_behind() {
    let (service, admin) = start();
    for team in ["org", "web"] {
        service.add(team, "notes", "npx -y notes@1.0.0");
    }
    let old = service.add("web", "notes", "npx -y notes@1.0.0");
    service
        .step(old, "promote", json!({ "teams": ["web"] }))
        .is(200);
    let new = service.add("org", "notes", "npx -y notes@2.0.0");
    let steps_done = || {
        admin
            .open("/servers/notes")
            .text()
            .matches(r#"<li class="done">"#)
            .count()
    };
    service.step(new, "promote", json!({})).is(200);
    assert_eq!(steps_done(), 1);
    service
        .step(new, "promote", json!({ "teams": ["web"] }))
        .is(200);
    assert_eq!(steps_done(), 3);

    let block = service
        .post(
            "/blocks",
            json!({ "package": "pkg:npm/notes", "versions": "2.0.0" }),
        )
        .is(201);
    let lift = admin.form("/blocks", &format!("lift:{}", block["id"]));
    assert_has(
        &admin.save(&lift.set("reason", "mended")),
        "configs stay on <code>notes</code> 1.0.0",
    );
    assert_has(
        &admin.open("/teams/web").text(),
        "goes to <code>.mcp.json</code> in a project",
    );
}

#[test]
fn a_form_from_before_a_decision_does_not_undo_it() {
    let service = Service::start();
    let admin = service.person("admin", "admin", &[]);
    let member = service.token("report", &["web"]);
    for (at, step) in ["revoke", "reject", "approve"].into_iter().enumerate() {
        let id = member.add("web", "notes", &format!("npx -y notes@1.0.{at}"));
        let stale = admin.form(&format!("/releases/{id}"), &format!("approve:{id}"));
        service
            .step(id, step, json!({ "reason": "decided" }))
            .is(200);
        let revision = service.revision();
        assert_has(
            &admin.post(&stale.set("reason", "looks fine")).text(),
            "looks fine",
        );
        assert_eq!(service.revision(), revision, "{step}");
    }
    let id = service.add("web", "other", "npx -y other@1.0.0");
    let stale = admin.form("/servers/other", &format!("retire:{id}"));
    service.add("data", "other", "npx -y other@1.0.0");
    assert_has(&admin.post(&stale).text(), "after the page was opened");
}
