//! Exempting and approving what the inventory shows.

use crate::support::*;

/// A service to which these repositories have reported.
fn reported(repositories: &[(&str, Value)]) -> (Service, Workspace, Browser) {
    let service = Service::start();
    let folder = Workspace::using(&service.token("report", &["web"]));
    for (name, servers) in repositories {
        folder.clone_with(name, servers.clone());
    }
    folder.run("scan --report").exits(1, "sent");
    let admin = service.person("admin", "admin", &[]);
    (service, folder, admin)
}

fn review(admin: &Browser, subjects: &[&str]) -> String {
    let ticks: Vec<_> = subjects.iter().map(|it| ("subjects", *it)).collect();
    admin.submit("/add", "inventory", &ticks).text()
}

#[test]
fn the_proposed_releases_pass_in_as_many_repositories_as_the_review_says() {
    let git = |region: &str, tenant: &str, rest: &str| {
        entry(&format!(
            "GIT_URL=https://git.example.com AWS_REGION={region} TENANT={tenant} npx -y git-mcp@1.0.0 {rest}"
        ))
    };
    let hub = json!({ "type": "sse", "url": "https://hub.example.com/mcp", "headers": { "Authorization": "Bearer ${GITHUB_TOKEN}" } });
    let (service, folder, admin) = reported(&[
        (
            "a",
            json!({ "git": git("eu-west-1", "t1", "--read-only"), "hub": hub }),
        ),
        ("b", json!({ "git": git("eu-west-1", "t1", "--read-only") })),
        (
            "c",
            json!({ "git": git("us-east-1", "t2", ""), "own": entry("node own.js") }),
        ),
        ("d", json!({ "git": entry("npx -y git-mcp@0.9.0") })),
    ]);
    service.add("web", "git", "uvx unrelated==1.0");
    let page = review(
        &admin,
        &[
            "pkg:npm/git-mcp",
            "https://hub.example.com/mcp",
            "command:node",
        ],
    );
    for part in [
        "It would pass in 3 of 4 repositories",
        "Something else still fails in 1 of those",
        "It would pass in 1 of 1 repository",
        "GIT_URL=https://git.example.com",
        "withhold the values of <code>TENANT</code>",
        "paste it by hand: <code>command:node</code>",
    ] {
        assert_has(&page, part);
    }
    admin.save(&Form::in_page("/add", &page, "submit"));
    assert_eq!(
        ["a", "b", "c", "d"].map(|name| folder.run(&format!("scan {name}")).code),
        [0, 0, 1, 1]
    );
    assert_eq!(
        column(
            &folder.run("scan c --format json").json()["findings"],
            "server"
        ),
        ["own"]
    );
    assert_eq!(
        service.get("/servers/git").is(200)["releases"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn a_withheld_value_that_the_admin_types_is_counted() {
    let wiki = |space: &str| json!({ "wiki": { "type": "http", "url": format!("https://wiki.example.com/mcp?space={space}") } });
    let (_service, _, admin) = reported(&[("a", wiki("s1")), ("b", wiki("s1")), ("c", wiki("s2"))]);
    let page = review(&admin, &["https://wiki.example.com/mcp"]);
    assert_has(&page, "It would pass in 0 of 3");
    assert_has(&page, "write it in place of the reference");
    let mut form = Form::in_page("/add", &page, "submit")
        .set("launch-0", "https://wiki.example.com/mcp?space=s1");
    form.fields.push(("only-check".into(), "on".into()));
    assert_has(&admin.post(&form).text(), "It would pass in 2 of 3");
}

#[test]
fn only_what_then_passes_is_exempted_and_the_rest_is_named() {
    let both = json!({ "notes": entry("NOTES_URL=https://n.example.com npx -y notes@1.0.0"), "own": entry("node own.js") });
    let relayed = entry("RELAY=https://relay.example.net/x npx -y notes@1.0.0");
    let (service, folder, admin) = reported(&[
        ("app", both.clone()),
        ("site", both),
        ("relayed", json!({ "notes": relayed })),
        (
            "leaking",
            json!({ "notes": entry(&format!("API_KEY={} npx notes", credential())) }),
        ),
    ]);
    service
        .post("/blocks", json!({ "host": "example.net" }))
        .is(201);
    let subjects = json!({ "subjects": ["pkg:npm/notes", "pkg:npm/absent"], "reason": "rollout" });
    let done = service
        .post("/inventory/exemptions", subjects.clone())
        .is(201);
    assert_eq!(done["exemptions"], 2);
    assert_eq!(
        column(&done["skipped"], "why"),
        [
            "nothing of it fails",
            "a credential is written out",
            "it is blocked or revoked"
        ]
    );
    service
        .post("/inventory/exemptions", subjects)
        .fails(422, "acme/relayed");
    let by_hand = json!({ "repository": "acme/relayed", "entry": relayed, "until": in_seconds(86_400), "reason": "rollout" });
    service
        .post("/exemptions", by_hand)
        .fails(409, "is blocked");

    let page = "/repositories/one?name=code.example.com%2Facme%2Fapp";
    assert_has(&admin.open(page).text(), "<code>not-approved</code>");
    let form = admin.form(page, "exempt:1").set("reason", "rollout");
    assert_has(&admin.save(&form), "Exempted 1 entry");
    folder.run("scan app").exits(0, "exempt until");
    folder.run("scan site").exits(1, "not-approved");
}
