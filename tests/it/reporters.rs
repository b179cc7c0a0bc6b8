//! Whose a repository or device is, and how much of it is known.

use crate::support::*;

const APP: &str = "/reporters/repository/code.example.com%2Facme%2Fapp";

fn reporting(service: &Service, team: &str) -> Workspace {
    Workspace::using(&service.token("report", &[team]))
}

fn notes() -> Value {
    json!({ "notes": entry("npx notes") })
}

/// Each repository's name, team and next scan.
fn listed(service: &Service) -> Vec<String> {
    let all = service.get("/repositories").is(200)["repositories"].take();
    let [names, teams, scans] = ["name", "team", "scan"].map(|key| column(&all, key));
    let line = |at: usize| {
        format!(
            "{} {} {}",
            names[at].replace("code.example.com/acme/", ""),
            teams[at],
            scans[at]
        )
    };
    (0..names.len()).map(line).collect()
}

#[test]
fn another_teams_token_neither_takes_a_repository_over_nor_empties_it() {
    let service = Service::start();
    let (web, data) = (reporting(&service, "web"), reporting(&service, "data"));
    web.clone_with("app", notes());
    web.run("scan --report").exits(1, "sent 1 report");
    data.clone_with("app", json!({}));
    data.clone_with("own", json!({}));
    for team in ["data", "org"] {
        let run = data.run(&format!("scan --report --team {team}"));
        run.exits(0, "belongs to another team")
            .exits(0, "sent 1 report");
        assert_eq!(
            listed(&service),
            ["app web fails".to_owned(), format!("own {team} passes")]
        );
    }
    web.clone_with("own", json!({}));
    web.run("scan --report --team org own")
        .exits(0, "belongs to another team");
    service
        .person("theirs", "approver", &["data"])
        .token("admin", &["data"])
        .get(APP)
        .is(404);
    let old = json!({ "kind": "repository", "name": "code.example.com/acme/app", "team": "data", "replaces": [""], "servers": [] });
    service
        .post(
            "/reports",
            json!({ "reports": [with(old.clone(), json!({ "replaces": [] }))] }),
        )
        .is(204);
    service
        .token("report", &["data"])
        .post("/reports", json!({ "reports": [old] }))
        .fails(409, "another team");
    assert_eq!(listed(&service)[0], "app web fails");

    service.patch(APP, json!({ "team": "nobody" })).is(422);
    service.patch(APP, json!({ "team": "data" })).is(204);
    data.run("scan --report app").exits(0, "sent 1 report");
    assert_eq!(listed(&service)[0], "app data passes");
    assert_eq!(
        service.get(APP).is(200)["entries"][0]["standing"],
        Value::Null
    );

    let admin = service.person("admin", "admin", &[]);
    let page = "/repositories/one?name=code.example.com%2Facme%2Fapp";
    assert_has(
        &admin.save(&admin.form(page, "forget")),
        "Forgot the repository",
    );
    service.get(APP).is(404);
    let events = service.get("/audit?action=inventory").is(200)["events"].take();
    assert_eq!(
        column(&events, "action"),
        ["inventory.forgotten", "inventory.moved"]
    );
    service.get("/audit/verify").is(200);
}

#[test]
fn neither_a_members_own_token_nor_one_of_two_teams_speaks_for_all() {
    let service = Service::start();
    let is_taken = |api: &Api, name: &str, team: &str| {
        let report = json!({ "version": 2, "kind": "repository", "name": name, "team": team, "replaces": [""], "servers": [] });
        api.post("/reports", json!({ "reports": [report] })).status == 204
    };
    let (web, member) = (
        service.token("report", &["web"]),
        service.person("member", "member", &["data"]),
    );
    assert!(is_taken(&service, "a/everyones", "org") && is_taken(&service, "a/shared", "web+data"));
    assert!(!is_taken(
        &member.token("report", &[]),
        "a/everyones",
        "org"
    ));
    assert!(!is_taken(
        &member.token("report", &["org", "data"]),
        "a/everyones",
        "data"
    ));
    assert!(!is_taken(&web, "a/shared", "web"));
    // An admin's scan of everything leaves the team able to report.
    assert!(
        [(&web, "web"), (&service, "org"), (&web, "web")]
            .iter()
            .all(|(api, team)| is_taken(api, "a/own", team))
    );
}

#[test]
fn a_submodule_counts_for_its_parent_and_a_sparse_checkout_replaces_only_what_it_has() {
    let service = Service::start();
    let folder = reporting(&service, "web");
    folder.clone_with("app/lib", notes());
    folder.clone_with("app", json!({}));
    folder.write("thin/docs/a.md", "");
    folder.clone_with("thin", notes());
    folder.git("-C thin sparse-checkout set --no-cone docs");
    folder.run("scan --report").exits(1, "sent 3 reports");
    assert_eq!(
        listed(&service),
        ["app web fails", "app/lib web fails", "thin web unknown"]
    );
}

#[test]
fn what_has_not_been_reported_is_unknown_and_never_an_all_clear() {
    let service = Service::start();
    let (folder, admin) = (
        reporting(&service, "web"),
        service.person("admin", "admin", &[]),
    );
    service
        .patch("/teams/data", json!({ "mode": "monitor" }))
        .is(200);
    service
        .patch("/teams/web", json!({ "mode": "monitor" }))
        .is(200);
    folder.clone_with("clean", json!({}));
    folder.run("scan --report").exits(0, "sent");
    assert_has(
        &admin.open("/teams/web").text(),
        "No repository or device that has reported would break",
    );
    let page = admin.open("/teams/data").text();
    assert_has(&page, "No repository of <code>data</code> has reported");
    assert_lacks(&page, "would break");

    folder.clone_with("side", notes());
    folder.git("-C side switch --create feature");
    folder.clone_with("part", json!({}));
    folder
        .run("scan --report side part/.mcp.json")
        .exits(0, "counts only for exposure");
    let sighting = json!({ "path": ".mcp.json", "name": "notes", "subject": "pkg:npm/notes", "packages": ["pkg:npm/notes"] });
    let old = json!({ "kind": "repository", "name": "code.example.com/acme/old", "team": "web", "replaces": [""], "servers": [sighting] });
    service
        .post("/reports", json!({ "reports": [old] }))
        .is(204);
    assert_eq!(
        listed(&service),
        [
            "clean web passes",
            "old web unknown",
            "part web unknown",
            "side web unknown"
        ]
    );
    assert_has(&admin.open("/teams/web").text(), "For 3 it is unknown");
    let why = column(
        &service.get("/inventory/uses?enforce=web").is(200)["unknown"],
        "why",
    );
    for (why, part) in why
        .iter()
        .zip(["older mcpolicy", "only a part", "another branch"])
    {
        assert_has(why, part);
    }
    assert_eq!(service.get("/compliance").is(200)[0]["passing"], 1);
    service
        .post("/blocks", json!({ "package": "pkg:npm/notes" }))
        .is(201);
    assert_eq!(listed(&service)[1], "old web fails");
}

#[test]
fn a_clone_is_known_however_git_stores_its_references_and_whichever_address_it_has() {
    let service = Service::start();
    let mut folder = reporting(&service, "web");
    folder.set("GIT_DEFAULT_REF_FORMAT", "reftable");
    for (name, hash) in [("app", "sha1"), ("long", "sha256")] {
        folder.set("GIT_DEFAULT_HASH", hash);
        folder.clone_with(name, notes());
        assert!(
            folder.path(name).join(".git/reftable").exists(),
            "git 2.45 or later is needed"
        );
    }
    // Enough of them to fill several blocks, before the one that counts.
    let branches = String::from_iter((0..400).map(|at| format!("git -C app branch a-{at:0>40};")));
    Run::of(folder.command("sh").args(["-c", &branches])).exits(0, "");
    folder.git("-C app branch --move trunk");
    folder.git("-C app symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/trunk");
    folder.git("-C app pack-refs --all");
    folder.run("scan --report").exits(1, "sent 2 reports");
    assert_eq!(listed(&service), ["app web fails", "long web fails"]);
    let head = |name| {
        Run::of(
            folder
                .command("git")
                .args(["-C", name, "rev-parse", "HEAD"]),
        )
        .out
    };
    let commits = column(
        &service.get("/repositories").is(200)["repositories"],
        "commit",
    );
    assert_eq!(
        commits,
        ["app", "long"].map(|name| head(name).trim().to_owned())
    );

    folder.git("-C app remote set-url origin git@ssh.dev.azure.com:v3/acme/shop/app");
    folder.git("-C long remote set-url origin https://acme@dev.azure.com/acme/shop/_git/app");
    folder.run("scan --report").exits(1, "sent 2 reports");
    assert_eq!(
        listed(&service)[2..],
        ["dev.azure.com/acme/shop/_git/app web fails"]
    );
}

#[test]
fn a_device_is_up_to_date_only_when_every_client_is() {
    let service = Service::start();
    let folder = reporting(&service, "web");
    let is_behind_after = |arguments: &str| {
        folder.run(&format!(
            "{arguments} --root ../root --report --device laptop"
        ));
        service.get("/reporters/device/Laptop").is(200)["device"]["is_behind"] == true
    };
    service.add("web", "notes", "npx -y notes@1.0.0");
    assert!(is_behind_after("deploy --client codex"));
    assert!(!is_behind_after("deploy"));
    assert!(!is_behind_after("deploy --client codex"));
    service.add("web", "time", "uvx time==1.0");
    assert!(is_behind_after("deploy --client codex"));
    assert!(is_behind_after("doctor --client codex"));
    assert!(!is_behind_after("deploy"));
    let page = service
        .person("admin", "admin", &[])
        .open("/devices/one?name=laptop")
        .text();
    assert_has(&page, "uvx time==1.0");
}
