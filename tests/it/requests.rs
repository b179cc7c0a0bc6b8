//! Requests, and the two-person rule.

use crate::support::*;

const NOTES: &str = "npx -y notes@1.0.0";

#[test]
fn a_request_from_the_scanners_link_is_approved_and_then_the_scan_passes() {
    let service = Service::start();
    let (member, approver) = (
        service.person("member", "member", &["web"]),
        service.person("approver", "approver", &["web"]),
    );
    let project = Workspace::using(&member.token("read", &["web"]));
    project.configure("notes", &entry(NOTES));
    let report = project.run("scan").exits(1, "not-approved").out;
    let link = report
        .split_whitespace()
        .find(|word| word.contains("/add?"))
        .unwrap();
    assert_has(&member.open(link).text(), NOTES);

    let fields = [
        ("alias-0", "notes"),
        ("launch-0", NOTES),
        ("teams", "web"),
        ("reason", "meeting notes"),
    ];
    member.submit("/add", "submit", &fields).is(303);
    let id = service
        .person("other", "member", &["web"])
        .token("report", &["web"])
        .add("web", "notes", NOTES);
    let release = service.get(&format!("/releases/{id}")).is(200);
    assert_eq!(
        (
            &release["state"],
            column(&release["requests"], "team").len()
        ),
        (&json!("requested"), 2)
    );
    assert_eq!(project.scan().0, 1);

    assert_has(
        &approver.open(&format!("/releases/{id}")).text(),
        "meeting notes",
    );
    approver
        .submit(
            &format!("/releases/{id}"),
            &format!("approve:{id}"),
            &[("teams", "web")],
        )
        .is(303);
    assert_eq!(project.scan(), (0, String::new()));
    assert!(!service.check("data", "notes", NOTES).0);
    assert_eq!(
        service.get("/releases?waiting=true").is(200)["releases"],
        json!([])
    );
}

#[test]
fn a_rejection_carries_a_comment_that_the_requester_sees() {
    let service = Service::start();
    let member = service.person("member", "member", &["web"]);
    let api = member.token("report", &["web"]);
    let id = api.add("web", "notes", NOTES);
    service.step(id, "reject", json!({})).fails(422, "reason");
    assert_eq!(
        service
            .step(id, "reject", json!({ "reason": "use the wiki" }))
            .is(200)["state"],
        "rejected"
    );
    assert_has(&member.open("/requests").text(), "use the wiki");
    for step in ["approve", "reject", "promote", "retire"] {
        service.step(id, step, json!({ "reason": "again" })).is(409);
    }
    assert_eq!(
        api.submit("web", "notes", &entry(NOTES)).is(201)["releases"][0],
        json!({ "id": id, "alias": "notes", "state": "requested" })
    );
}

#[test]
fn an_approver_acts_only_for_their_teams_and_never_on_their_own_request() {
    let service = Service::start();
    let person = service.person("approver", "approver", &["web"]);
    let approver = person.token("admin", &["web"]);
    let own = approver.add("web", "own", NOTES);
    approver
        .step(own, "approve", json!({}))
        .fails(403, "own request");
    person
        .submit(
            &format!("/releases/{own}"),
            &format!("approve:{own}"),
            &[("teams", "web")],
        )
        .is(403);

    let for_everyone =
        service
            .token("report", &["web"])
            .add("org", "shared", "npx -y shared@1.0.0");
    approver
        .step(for_everyone, "approve", json!({}))
        .fails(403, "approver for `org`");
    approver
        .step(for_everyone, "approve", json!({ "teams": ["web"] }))
        .is(200);
    assert!(!service.check("data", "shared", "npx -y shared@1.0.0").0);

    let unasked = service.add("web", "brief", "npx -y brief@1.0.0");
    approver
        .step(
            unasked,
            "approve",
            json!({ "teams": ["web"], "optional": true }),
        )
        .fails(409, "no request waits");
    let marked = json!({ "env": { "KEY": credential() }, "public": ["KEY"] });
    service
        .token("report", &["web"])
        .submit("web", "keyed", &with(entry(NOTES), marked))
        .fails(422, "only an approver");
}

#[test]
fn two_people_deciding_at_once_give_one_outcome() {
    let service = Service::start();
    let (requester, first, second) = (
        service.token("report", &["web"]),
        service.admin.clone(),
        service.token("admin", &[]),
    );
    for round in 0..10 {
        let id = requester.add("web", "notes", &format!("npx -y notes@1.0.{round}"));
        let rival = if round % 2 == 0 { "reject" } else { "approve" };
        let replies = std::thread::scope(|scope| {
            let decisions = [(&first, "approve"), (&second, rival)];
            decisions
                .map(|(api, step)| {
                    scope.spawn(move || api.step(id, step, json!({ "reason": "mine" })))
                })
                .map(|it| it.join().unwrap())
        });
        let (won, lost): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.status == 200);
        assert_eq!((won.len(), lost[0].status), (1, 409));
        assert_eq!(
            service.get(&format!("/releases/{id}")).is(200)["state"],
            won[0].is(200)["state"]
        );
    }
}

#[test]
fn the_second_person_is_needed_by_every_path_except_taking_away() {
    let service = Service::start();
    let first = service.person("first", "admin", &[]).token("admin", &[]);
    first
        .patch("/settings", json!({ "second_person": true }))
        .fails(422, "two admins");
    let second_person = service.person("second", "admin", &[]);
    let second = second_person.token("admin", &[]);
    first
        .patch("/settings", json!({ "second_person": true }))
        .is(200);

    let id = first.add("web", "notes", NOTES);
    let puppet = first
        .post(
            "/tokens",
            json!({ "name": "puppet", "scopes": ["admin"], "service": true }),
        )
        .is(201);
    for same_hand in [
        &first,
        &Api::new(&service.url, puppet["token"].as_str().unwrap()),
        &service.admin,
    ] {
        same_hand.step(id, "approve", json!({})).is(403);
    }
    let mut file = first.get("/policy").is(200);
    file["servers"]["imported"] = json!({ "releases": [{ "entry": entry("npx -y imported@1.0.0"), "teams": { "web": {} } }] });
    first.post("/policy", file).is(200);
    assert_eq!(service.get("/teams/web").is(200)["releases"], json!([]));
    second.step(id, "approve", json!({})).is(200);
    first
        .step(id, "approve", json!({ "teams": ["org"] }))
        .is(409);

    first.step(id, "revoke", json!({})).is(200);
    let block = first
        .post("/blocks", json!({ "host": "bad.example.com" }))
        .is(201);
    first
        .post(
            &format!("/people/{}/invitation", second_person.id),
            json!({}),
        )
        .is(409);
    let exemption = json!({ "repository": "acme/app", "entry": entry("npx other@1.0.0"), "until": in_seconds(9999), "reason": "r" });
    let policy = service.get("/policy").text();
    for held in [
        first.step(
            id,
            "approve",
            json!({ "teams": ["web"], "reason": "false alarm" }),
        ),
        first.patch("/settings", json!({ "second_person": false })),
        first.patch("/teams/web", json!({ "mode": "monitor" })),
        first.delete(&format!("/blocks/{}?reason=fixed", block["id"])),
        first.post("/exemptions", exemption),
        first.post(
            "/people",
            json!({ "email": "puppet@example.com", "role": "approver", "teams": ["web"] }),
        ),
    ] {
        held.fails(202, "second admin");
    }
    assert_eq!(service.get("/policy").text(), policy);

    let proposals = column(&first.get("/proposals").is(200), "id");
    first
        .post(&format!("/proposals/{}/confirm", proposals[0]), json!({}))
        .is(403);
    second
        .post(&format!("/proposals/{}/confirm", proposals[0]), json!({}))
        .is(204);
    assert_eq!(
        service.configured("web", "notes").as_deref(),
        Some("notes@1.0.0")
    );
    service
        .patch("/teams/web", json!({ "title": "Moved" }))
        .is(200);
    second
        .post(&format!("/proposals/{}/confirm", proposals[2]), json!({}))
        .fails(409, "changed since");
    assert_eq!(service.get("/audit/verify").is(200)["intact"], true);
}

#[test]
fn one_admin_cannot_be_both_persons() {
    let service = Service::start();
    let [first, second] =
        ["first", "second"].map(|name| service.person(name, "admin", &[]).token("admin", &[]));
    first
        .patch("/settings", json!({ "second_person": true }))
        .is(200);
    let own = first.add("data", "notes", "npx -y notes@1.0.0");
    service
        .token("report", &["web"])
        .add("web", "notes", "npx -y notes@1.0.0");
    first
        .step(own, "approve", json!({ "teams": ["org"] }))
        .fails(403, "their own request");

    let take_over = |invited: Value, scope| {
        let browser = Browser::new(&service.url);
        browser
            .submit(
                invited["invitation"].as_str().unwrap(),
                "welcome",
                &[("password", Browser::PASSWORD)],
            )
            .is(303);
        browser.token(scope, &[])
    };
    let member = take_over(
        first
            .post("/people", json!({ "email": "member@example.com" }))
            .is(201),
        "report",
    );
    let asked = member.add("org", "other", "npx -y other@1.0.0");
    first
        .step(asked, "approve", json!({}))
        .fails(403, "password link");
    second.step(asked, "approve", json!({})).is(200);

    let confirm = |admin: &Api| {
        admin.post(
            &format!(
                "/proposals/{}/confirm",
                service.get("/proposals").is(200)[0]["id"]
            ),
            json!({}),
        )
    };
    first
        .post(
            "/people",
            json!({ "email": "third@example.com", "role": "admin" }),
        )
        .is(202);
    confirm(&second).is(204);
    let id = column(&service.get("/people").is(200), "id").pop().unwrap();
    let third = take_over(
        first
            .post(&format!("/people/{id}/invitation"), json!({}))
            .is(201),
        "admin",
    );
    first
        .patch("/settings", json!({ "second_person": false }))
        .is(202);
    confirm(&third).fails(403, "both password links");
}

#[test]
fn the_form_ticks_everyone_only_for_what_everyone_already_has() {
    let service = Service::start();
    service.add("web", "notes", "npx -y notes@1.0.0");
    service.add("org", "time", "uvx time==1.0");
    let admin = service.person("admin", "admin", &[]);
    for (snippet, expected) in [
        ("npx -y new@1.0.0", None),
        ("npx -y notes@2.0.0", Some("web")),
        ("uvx time==2", Some("org")),
    ] {
        let page = admin
            .submit("/add", "read", &[("team", "org"), ("snippet", snippet)])
            .text();
        let is_ticked =
            |team: &&str| page.contains(&format!(r#"name="teams" value="{team}" checked"#));
        assert_eq!(
            Vec::from_iter(["org", "web", "data"].into_iter().filter(is_ticked)),
            Vec::from_iter(expected)
        );
    }
}
