//! What happens to a package after it is approved.

use crate::support::*;

fn alerts(service: &Service) -> Vec<String> {
    service.post("/watch", json!({})).is(200);
    let alerts = service.get("/alerts").is(200);
    let [aliases, kinds, ids] = ["alias", "kind", "id"].map(|field| column(&alerts, field));
    (0..ids.len())
        .map(|at| {
            format!("{} {} {}", aliases[at], kinds[at], ids[at])
                .trim_end()
                .into()
        })
        .collect()
}

#[test]
fn newer_changed_and_withdrawn_versions_are_announced_once_and_an_upgrade_is_one_step() {
    let service = Service::start();
    let early = service.add("web", "time", "uvx time-mcp==1.0");
    let (indexes, receiver) = (
        Indexes::of(&service),
        Mock::start(|_| ("200".into(), String::new())),
    );
    service
        .post(
            "/webhooks",
            json!({ "name": "w", "url": receiver.url, "events": ["alert.changed-hash"] }),
        )
        .is(201);
    indexes.npm("notes", &[("1.0.0", 30, json!({}))]);
    indexes.pypi("time-mcp", &[("time_mcp-1.0.tar.gz", json!(false))]);
    let id = service.add(
        "web",
        "notes",
        "NOTES_TOKEN=${NOTES_TOKEN} npx -y notes@1.0.0 --read-only",
    );
    assert_eq!(alerts(&service), [""; 0]);
    assert!(
        service.get(&format!("/releases/{early}")).is(200)["packages"][0]["provenance"].is_object()
    );

    indexes.npm(
        "notes",
        &[
            (
                "1.0.0",
                30,
                json!({ "dist": { "integrity": "sha512-other" } }),
            ),
            ("1.1.0", 9, json!({})),
        ],
    );
    indexes.pypi("time-mcp", &[("time_mcp-1.0.tar.gz", json!(true))]);
    let expected = [
        "notes changed-hash",
        "time withdrawn",
        "notes newer-version 1.1.0",
    ];
    assert_eq!(alerts(&service), expected);
    let revision = service.revision();
    indexes.answer("/py/simple/time-mcp/", "500", json!({}));
    assert_eq!(
        (alerts(&service), service.revision()),
        (expected.map(String::from).into(), revision)
    );
    assert_has(
        &service.get("/watch").text(),
        "the PyPI index cannot be used",
    );
    eventually("the webhook is called", || receiver.received().len() == 1);

    let member = service.person("member", "member", &["web"]);
    assert_has(
        &member.open("/").text(),
        "no longer those that were approved",
    );
    assert_has(&member.open("/servers/notes").text(), "Request the upgrade");
    let page = member
        .submit("/servers/notes", &format!("upgrade:{id}"), &[])
        .header("location")
        .to_owned();
    let new = service.get(&page).is(200);
    assert_eq!(
        (&new["state"], &new["launch"]),
        (
            &json!("requested"),
            &json!("npx -y notes@1.1.0 --read-only")
        )
    );
    service
        .step(new["id"].as_i64().unwrap(), "approve", json!({}))
        .is(200);
    assert_eq!(alerts(&service), expected[..2]);
}

#[test]
fn malware_is_blocked_without_being_asked_and_stays_lifted_once_an_admin_lifts_it() {
    let service = Service::start();
    for version in ["1.0.15", "1.0.16"] {
        service.add("web", "mailer", &format!("npx -y mailer@{version}"));
    }
    let is_allowed = |version: &str| {
        service
            .check("web", "mailer", &format!("npx -y mailer@{version}"))
            .0
    };
    let indexes = Indexes::of(&service);
    indexes.npm(
        "mailer",
        &[("1.0.15", 30, json!({})), ("1.0.16", 30, json!({}))],
    );
    indexes.answer(
        "/osv/v1/vulns/MAL-2027-1",
        "200",
        json!({ "summary": "Malicious code in mailer" }),
    );
    indexes.answer(
        "/osv/v1/vulns/MAL-2027-2",
        "200",
        json!({ "withdrawn": "2027-01-01T00:00:00Z" }),
    );
    indexes.advise("mailer@1.0.15", &["GHSA-1", "MAL-2027-2"]);
    indexes.advise("mailer@1.0.16", &["GHSA-1", "MAL-2027-1"]);
    eventually("the watch blocks it", || !is_allowed("1.0.16"));
    assert!(is_allowed("1.0.15"));
    assert_eq!(
        alerts(&service),
        [
            "mailer advisory GHSA-1",
            "mailer advisory GHSA-1",
            "mailer advisory MAL-2027-1"
        ]
    );
    let block = service.get("/blocks").is(200)[0].take();
    assert_eq!(block["reason"], "MAL-2027-1 Malicious code in mailer");

    service
        .delete(&format!("/blocks/{}?reason=mistaken", block["id"]))
        .is(204);
    indexes.answer("/osv/v1/querybatch", "200", json!({ "results": [] }));
    assert_eq!(alerts(&service).len(), 3);
    assert_has(
        &service.person("admin", "admin", &[]).open("/").text(),
        "did not answer each query",
    );

    let again = Indexes::of(&service);
    again.advise("mailer@1.0.16", &["MAL-2027-1"]);
    alerts(&service);
    service
        .patch("/settings", json!({ "block_malware": false }))
        .is(200);
    again.advise("mailer@1.0.15", &["MAL-2027-3"]);
    assert!(
        alerts(&service).contains(&"mailer advisory MAL-2027-3".into())
            && is_allowed("1.0.15")
            && is_allowed("1.0.16")
    );
}

#[test]
#[ignore = "needs TEST_DATABASE_URL"]
fn one_replica_watches_for_all() {
    let first = Service::start();
    let _others = [(); 2].map(|()| Service::on(first.database.clone(), &[]));
    first.add("web", "notes", "npx -y notes@1.0.0");
    let indexes = Indexes::of(&first);
    eventually("both jobs have run", || {
        column(&first.get("/watch").is(200), "name").len() == 2
    });
    // Every replica has had its turn to try by then.
    std::thread::sleep(std::time::Duration::from_secs(3));
    let mut paths: Vec<_> = indexes
        .mock
        .received()
        .into_iter()
        .map(|request| request.path)
        .collect();
    paths.sort();
    assert_eq!(paths, ["/npm/notes", "/osv/v1/querybatch"]);
}
