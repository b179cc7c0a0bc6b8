//! Advisories at review, sources that fail, and the end of an alert.

use crate::support::*;

const NOTES: &str = "npx -y notes@1.0.0";

fn start() -> (Service, Indexes, Browser) {
    let service = Service::start();
    let (indexes, admin) = (Indexes::of(&service), service.person("admin", "admin", &[]));
    indexes.npm("notes", &["1.0.0", "1.1.0"].map(|it| (it, 30, json!({}))));
    (service, indexes, admin)
}

fn alert_kinds(service: &Service) -> Vec<String> {
    column(&service.get("/alerts").is(200), "kind")
}

#[test]
fn the_review_shows_advisories_and_malware_is_refused_on_every_path() {
    let (service, indexes, admin) = start();
    indexes.advise("notes@1.0.0", &["GHSA-1"]);
    indexes.advise("notes@1.1.0", &["MAL-1"]);
    let review = |line| service.post("/reviews", json!({ "snippet": line })).is(200)[0].clone();
    assert_eq!(
        (
            column(&review(NOTES)["advisories"], "id"),
            &review(NOTES)["problems"]
        ),
        (vec!["GHSA-1".to_owned()], &json!([]))
    );
    assert_has(
        &review("npx -y notes@latest")["problems"].to_string(),
        "malware",
    );
    let member = service.token("report", &["web"]);
    for api in [&*service, &member] {
        api.submit("web", "notes", &entry("npx -y notes@1.1.0"))
            .fails(409, "malware");
    }
    let id = member.add("web", "notes", NOTES);
    assert_has(&admin.open(&format!("/releases/{id}")).text(), "GHSA-1");
    indexes.advise("notes@1.0.0", &["MAL-2"]);
    service.step(id, "approve", json!({})).fails(409, "MAL-2");
}

#[test]
fn a_failing_source_stops_an_approval_by_page_and_by_file_but_no_request() {
    let (service, indexes, admin) = start();
    indexes.answer("/osv/v1/querybatch", "401", json!({}));
    let mut file = service.get("/policy").is(200);
    file["servers"]["notes"] =
        json!({ "releases": [{ "entry": entry(NOTES), "teams": { "web": {} } }] });
    service
        .post("/policy", file)
        .fails(422, "accept_unverified");

    let id = service.token("report", &["web"]).add("web", "notes", NOTES);
    let (address, action) = (format!("/releases/{id}"), format!("approve:{id}"));
    let refusal = admin.post(&admin.form(&address, &action)).text();
    assert_has(&refusal, "I accept that a source fails");
    assert_lacks(&refusal, "<code>accept_unverified");
    let form = Form::in_page(&address, &refusal, &action);
    admin.save(&form.set("accept_unverified", "on").set("reason", "urgent"));
    assert!(service.check("web", "notes", NOTES).0);
}

#[test]
fn an_index_that_has_nothing_at_all_has_failed_and_check_now_says_so() {
    let (service, indexes, admin) = start();
    indexes.npm("other", &[("1.0.0", 30, json!({}))]);
    service.add("web", "notes", "npx -y notes@1.1.0");
    service.add("web", "other", "npx -y other@1.0.0");
    let check_now = || admin.post(&admin.form("/sources", "watch"));
    indexes.answer("/npm/notes", "404", json!({}));
    indexes.answer("/npm/other", "404", json!({}));
    assert_has(
        &check_now().text(),
        "The check is incomplete: the npm index answers 404 for every",
    );
    assert_eq!(alert_kinds(&service), [""; 0]);
    indexes.npm("other", &[("1.0.0", 30, json!({}))]);
    check_now().is(303);
    assert_eq!(alert_kinds(&service), ["withdrawn"]);
}

#[test]
fn an_alert_ends_when_it_is_dismissed_or_its_cause_has_gone() {
    let (service, indexes, admin) = start();
    let id = service.add("web", "notes", NOTES);
    let watch = || {
        service.post("/watch", json!({})).is(200);
        alert_kinds(&service)
    };
    indexes.advise("notes@1.0.0", &["GHSA-1"]);
    assert_eq!(watch(), ["advisory", "newer-version"]);
    let dismissal = json!({ "kind": "advisory", "id": "GHSA-1" });
    service
        .token("approve", &["data"])
        .step(id, "dismiss-alert", dismissal)
        .is(403);
    admin.save(&admin.form("/servers/notes", &format!("dismiss:{id}")));
    assert_eq!(watch(), ["newer-version"]);
    service.add("web", "notes", "npx -y notes@1.1.0");
    assert_eq!(alert_kinds(&service), [""; 0]);

    indexes.advise("notes@1.0.0", &["GHSA-1", "GHSA-2"]);
    assert_eq!(watch(), ["advisory"]);
    service
        .delete(&format!(
            "/sources/{}",
            service.get("/sources").is(200)[2]["id"]
        ))
        .is(204);
    assert_eq!(alert_kinds(&service), [""; 0]);
}

#[test]
fn each_further_team_is_held_to_the_sources_again() {
    let (service, indexes, _) = start();
    let id = service.add("web", "notes", NOTES);
    let widen = || service.step(id, "approve", json!({ "teams": ["org"] }));
    indexes.advise("notes@1.0.0", &["MAL-1"]);
    widen().fails(409, "MAL-1");
    indexes.answer("/osv/v1/querybatch", "503", json!({}));
    widen().fails(422, "accept_unverified");
}
