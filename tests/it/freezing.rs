//! Frozen releases, from the review to the scan.

use crate::support::*;

fn with_notes() -> (Service, Indexes) {
    let service = Service::start();
    let indexes = Indexes::of(&service);
    indexes.npm("notes", &[("1.0.0", 90, json!({}))]);
    (service, indexes)
}

fn reviewed(service: &Service, line: &str) -> Value {
    service.post("/reviews", json!({ "snippet": line })).is(200)[0]["entry"].take()
}

fn approve(service: &Service, entry: &Value) -> Value {
    service.release(
        service.submit("web", "notes", entry).is(201)["releases"][0]["id"]
            .as_i64()
            .unwrap(),
    )
}

fn day_of(release: &Value) -> &str {
    &release["frozen_at"].as_str().unwrap()[..10]
}

fn days_ago(days: i64) -> String {
    in_seconds(-days * 86_400)[..10].into()
}

#[test]
fn the_review_freezes_a_day_after_publication_where_the_index_tells_it() {
    let (service, indexes) = with_notes();
    let release = approve(&service, &reviewed(&service, "npx -y notes@latest --quiet"));
    assert_eq!(
        (&release["pin"], day_of(&release)),
        (&json!("frozen"), &*days_ago(89))
    );
    assert_eq!(
        reviewed(&service, release["launch"].as_str().unwrap()),
        release["entry"]
    );
    indexes.pypi("clock", &[("clock-1.0-py3-none-any.whl", json!(false))]);
    assert_eq!(
        reviewed(&service, "uvx clock")["args"],
        json!([
            "--isolated",
            "--exclude-newer=2026-01-03T03:04:05Z",
            "clock==1.0"
        ])
    );
    assert_eq!(
        approve(&service, &entry("npx -y notes@1.0.0"))["pin"],
        "version"
    );

    let frozen = |time: &str, name: &str| {
        entry(&format!(
            "npx --min-release-age-exclude= --before={time} frozen-1@npm:{name}@1.0.0"
        ))
    };
    service
        .submit("web", "notes", &frozen("2001-01-01T00:00:00Z", "notes"))
        .fails(422, "would not start");
    assert_eq!(
        approve(&service, &frozen("2999-01-01T00:00:00Z", "notes"))["pin"],
        "version"
    );
    service
        .submit("web", "notes", &frozen("2998-01-01T00:00:00Z", "notes"))
        .fails(422, "npx would reuse that tree");
    indexes.answer(
        "/npm/timeless",
        "200",
        json!({ "dist-tags": { "latest": "1.0.0" }, "versions": { "1.0.0": {} } }),
    );
    assert_eq!(
        reviewed(&service, "npx timeless")["args"],
        json!(["timeless@1.0.0"])
    );
    assert_eq!(
        approve(&service, &frozen("2026-01-01T00:00:00Z", "timeless"))["pin"],
        "version"
    );
}

#[test]
fn a_new_user_is_offered_the_indexes_and_gets_a_frozen_release() {
    let (_other, indexes) = with_notes();
    let service = Service::start();
    let admin = service.person("admin", "admin", &[]);
    admin.save(
        &admin
            .form("/", "indexes")
            .set("npm", &format!("{}/npm/", indexes.mock.url))
            .set("pypi", ""),
    );
    let page = admin
        .submit(
            "/add",
            "read",
            &[("snippet", "npx -y notes@latest"), ("team", "web")],
        )
        .text();
    let form = Form::in_page("/add", &page, "submit");
    assert_eq!(form.get("launch-0"), "npx -y notes@1.0.0");
    admin.save(&form);
    assert_eq!(
        service.get("/releases").is(200)["releases"][0]["pin"],
        "frozen"
    );
    let list = admin.open("/servers").text();
    assert!(list.contains(&format!("as of {}", days_ago(89))) && !list.contains("--before"));
}

#[test]
fn each_step_is_an_upgrade_that_configs_follow() {
    let (service, indexes) = with_notes();
    let repository = service.workspace("web");
    let floating = entry("npx -y notes@1.0.0 ${DIR}");
    let mut id = approve(&service, &floating)["id"].as_i64().unwrap();
    repository.configure("notes", &floating);
    service
        .step(id, "refresh", json!({}))
        .fails(409, "not frozen");
    service
        .step(id, "skip-scripts", json!({}))
        .fails(409, "has not been seen to start");
    for (step, days) in [
        ("freeze", 89),
        ("upgrade", 59),
        ("skip-scripts", 59),
        ("refresh", 3),
    ] {
        if step == "upgrade" {
            indexes.npm(
                "notes",
                &[("1.0.0", 90, json!({})), ("2.0.0", 60, json!({}))],
            );
            service.post("/watch", json!({})).is(200);
        }
        let examined = json!({ "started": true, "starts_without_scripts": true });
        service
            .send("PUT", &format!("/releases/{id}/examination"), examined)
            .is(204);
        let new = service.step(id, step, json!({})).is(200);
        assert_eq!(
            (&new["state"], &new["pin"], day_of(&new)),
            (&json!("requested"), &json!("frozen"), &*days_ago(days)),
            "{step}"
        );
        assert_eq!(service.step(id, step, json!({})).is(200)["id"], new["id"]);
        let old = std::mem::replace(&mut id, new["id"].as_i64().unwrap());
        service.step(id, "approve", json!({})).is(200);
        service.step(old, "retire", json!({})).is(200);
        repository.run("scan").exits(
            1,
            if step == "freeze" {
                "this launch is not frozen"
            } else {
                ""
            },
        );
        repository
            .run(if step == "upgrade" {
                "pull"
            } else {
                "scan --fix"
            })
            .exits(0, "");
        assert_eq!(repository.scan(), (0, String::new()));
    }
    service
        .step(id, "refresh", json!({}))
        .fails(409, "as new as");
}

#[test]
fn windows_the_registry_reports_and_blocks_understand_a_frozen_launch() {
    let (service, _indexes) = with_notes();
    let release = approve(&service, &reviewed(&service, "npx -y notes"));
    let (line, arguments) = (
        release["launch"].as_str().unwrap(),
        &release["entry"]["args"],
    );
    assert!(service.check("web", "notes", &format!("cmd /c {line}")).0);
    assert_eq!(
        service.check("web", "notes", "npx -y notes@1.0.0"),
        (false, "launch-mismatch".into())
    );
    let spec = arguments[3].as_str().unwrap();
    let link = service
        .post("/teams/web/links", json!({ "name": "gallery" }))
        .is(201);
    let listed = Reply::of(service.bare(
        "GET",
        &format!("{}/v0.1/servers", link["url"].as_str().unwrap()),
    ));
    assert_has(&listed.text(), spec.strip_suffix("@1.0.0").unwrap());

    let repository = Workspace::using(&service.token("report", &["web"]));
    repository.clone_with("app", json!({ "notes": release["entry"] }));
    repository.run("scan --report app").exits(0, "");
    assert_has(
        &service
            .get(&format!("/inventory/uses?retire={}", release["id"]))
            .text(),
        line,
    );
    repository.write(
        &format!(
            "app/node_modules/{}/package.json",
            spec.split('@').next().unwrap()
        ),
        "{}",
    );
    repository.git("-C app add --all");
    repository.run("scan app").exits(1, "shadowed-package");

    service
        .post(
            "/blocks",
            json!({ "package": "pkg:npm/notes", "reason": "steals" }),
        )
        .is(201);
    assert_eq!(
        service.check("web", "notes", line),
        (false, "blocked".into())
    );
}
