//! A grant's terms and a server's details, on every path that carries them.

use crate::constraints::two_admins;
use crate::support::*;

const NOTES: &str = "npx -y notes@1.0.0";

fn terms() -> Value {
    json!({ "optional": true, "expires": "2099-01-01T09:30:00Z", "repositories": ["acme/app"] })
}

fn held(service: &Service, id: i64, team: &str) -> Value {
    service.release(id)["grants"][team]["terms"].clone()
}

#[test]
fn a_request_keeps_its_terms_and_each_team_gets_its_own() {
    let service = Service::start();
    let (admin, asker) = (
        service.person("admin", "admin", &[]),
        service.token("report", &["*"]),
    );
    let (id, _) = asker.add_with("web", NOTES, terms());
    asker.add("data", "notes", NOTES);
    service.step(id, "approve", json!({})).is(200);
    assert_eq!(
        [held(&service, id, "web"), held(&service, id, "data")],
        [terms(), json!({})]
    );

    let (id, _) = asker.add_with("web", "npx -y notes@2.0.0", json!({ "optional": true }));
    let (address, action) = (format!("/releases/{id}"), format!("approve:{id}"));
    let older_tab = admin.form(&address, &action);
    asker.add_with("web", "npx -y notes@2.0.0", terms());
    let refusal = admin.post(&older_tab);
    assert_has(&refusal.text(), "terms have changed");
    admin.save(&Form::in_page(&address, &refusal.text(), &action));
    assert_eq!(held(&service, id, "web"), terms());
}

#[test]
fn a_policy_file_keeps_its_terms_under_the_two_person_rule() {
    let service = Service::start();
    let [first, second] = two_admins(&service);
    let mut file = first.get("/policy").is(200);
    file["servers"]["notes"] =
        json!({ "releases": [{ "entry": entry(NOTES), "teams": { "web": terms() } }] });
    first.post("/policy", file).is(200);
    let id = service.get("/releases").is(200)["releases"][0]["id"]
        .as_i64()
        .unwrap();
    second.step(id, "approve", json!({})).is(200);
    assert_eq!(held(&service, id, "web"), terms());
}

#[test]
fn changing_a_grant_changes_only_what_is_named() {
    let service = Service::start();
    let admin = service.person("admin", "admin", &[]);
    let (id, _) = service.add_with("web", NOTES, terms());
    let form = admin.form(&format!("/releases/{id}"), &format!("approve:{id}"));
    admin.save(&form.set("teams", "web").set("repositories", ""));
    assert_eq!(
        held(&service, id, "web"),
        json!({ "optional": true, "expires": terms()["expires"] })
    );
    service
        .step(id, "approve", json!({ "teams": ["web"], "expires": null }))
        .is(200);
    assert_eq!(held(&service, id, "web"), json!({ "optional": true }));
}

#[test]
fn an_upgrade_and_a_new_release_start_from_the_terms_of_the_current_one() {
    let service = Service::start();
    let (admin, indexes) = (service.person("admin", "admin", &[]), Indexes::of(&service));
    indexes.npm(
        "notes",
        &["1.0.0", "1.1.0", "1.2.0"].map(|it| (it, 30, json!({}))),
    );
    let (old, _) = service.add_with("web", NOTES, terms());
    service.post("/watch", json!({})).is(200);
    let new = service.step(old, "upgrade", json!({})).is(200)["id"]
        .as_i64()
        .unwrap();
    service.step(new, "approve", json!({})).is(200);
    assert_eq!(held(&service, new, "web"), terms());

    let form = admin.form(&format!("/add?release={old}"), "submit");
    assert_eq!(
        ["teams", "optional", "expires", "repositories"].map(|it| form.get(it)),
        ["web", "on", "2099-01-01", "acme/app"]
    );
    let (_, warnings) = service.add_with("web", "npx -y notes@1.1.0", json!({}));
    assert_has(
        &warnings,
        "on terms that `notes` 1.1.0 does not have (optional",
    );
}

#[test]
fn adding_a_known_launch_again_applies_what_is_given_or_says_why_not() {
    let service = Service::start();
    let id = service.add("web", "notes", NOTES);
    let titled = json!({ "notes": with(entry(NOTES), json!({ "title": "Notes" })) });
    let more = json!({ "mcpServers": titled, "owner": "Docs team", "reason": "a trial" });
    service.add_with("web", NOTES, with(terms(), more));
    assert_eq!(held(&service, id, "web"), terms());
    assert_eq!(
        service.release(id)["grants"]["web"]["approved"]["reason"],
        "a trial"
    );
    let server = service.get("/servers/notes").text();
    assert!(
        server.contains("\"Notes\"") && server.contains("Docs team"),
        "{server}"
    );

    let (revision, (_, warnings)) = (
        service.revision(),
        service.add_with("web", NOTES, json!({ "reason": "again" })),
    );
    assert_has(&warnings, "keeps its terms");
    assert_has(&warnings, "the reason was not stored");
    assert_eq!(
        (service.revision(), held(&service, id, "web")),
        (revision, terms())
    );
    let (_, warnings) =
        service
            .token("report", &["data"])
            .add_with("data", NOTES, json!({ "owner": "Me" }));
    assert_has(&warnings, "keeps its title, description and owner");
}

#[test]
fn a_new_release_is_of_its_own_server_and_another_package_is_warned_of() {
    let service = Service::start();
    let admin = service.person("admin", "admin", &[]);
    service.add("org", "fs-docs", "npx -y fs@1.0.0 /docs");
    let current = service.add("web", "fs-web", "npx -y fs@1.0.0 /web");
    let refused = service
        .token("report", &["web"])
        .add("web", "fs-web", "npx -y fs@1.0.0 /");
    service
        .step(refused, "reject", json!({ "reason": "no" }))
        .is(200);
    let address = format!("/add?release={current}");
    assert_has(&admin.open("/servers/fs-web").text(), &address);
    let form = admin.form(&address, "submit");
    assert_eq!(
        ["alias-0", "launch-0", "teams"].map(|it| form.get(it)),
        ["fs-web", "npx -y fs@1.0.0 /web", "web"]
    );

    let other = json!({ "mcpServers": { "fs-web": entry("npx -y other@1.0.0") } });
    let review = service.post("/reviews", json!({ "snippet": other.to_string() }));
    assert_has(&review.text(), "runs another package");
    assert_has(
        &service.add_with("web", NOTES, other).1,
        "runs another package",
    );
}
