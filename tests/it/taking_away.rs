//! What has been taken away stays away: on machines, after a fail-over, and after a restore.

use std::process::Stdio;
use std::sync::Arc;

use crate::support::*;

const NOTES: &str = "npx -y notes@1.0.0";
const RECEIPT: &str = "root/var/lib/mcpolicy/deployed.json";

#[test]
fn deploy_removes_a_revoked_server_from_a_file_that_was_installed_by_hand() {
    let files = [
        ("cosh", "root/etc/copilot-shell/config.toml"),
        ("gemini", "root/etc/gemini-cli/settings.json"),
        ("opencode", "root/etc/opencode/opencode.json"),
    ];
    for mode in ["enforce", "monitor"] {
        let service = Service::start();
        let (id, machine) = (service.add("web", "notes", NOTES), service.workspace("web"));
        service.add("web", "time", "uvx time-mcp==1.0");
        for (client, path) in files {
            machine.write(
                path,
                service.get(&format!("/teams/web/managed/{client}")).bytes,
            );
        }
        service.step(id, "revoke", json!({})).is(200);
        service.patch("/teams/web", json!({ "mode": mode })).is(200);
        machine
            .run("doctor --root root")
            .exits(1, "defines the server `notes` (revoked)");
        machine
            .run("deploy --root root")
            .exits(0, "removes the server `notes`");
        for (_, path) in files {
            assert_lacks(&machine.read(path), "notes@1.0.0");
            assert_has(&machine.read(path), "time-mcp");
        }
        assert_lacks(&machine.run("doctor --root root").out, "defines the server");
    }
}

#[test]
fn deploy_takes_turns_and_gets_past_an_empty_receipt() {
    let service = Service::start();
    let (id, machine) = (service.add("web", "notes", NOTES), service.workspace("web"));
    machine.run("deploy --root root").exits(0, "");
    let turn = std::fs::File::open(machine.path(RECEIPT).with_extension("lock")).unwrap();
    turn.lock().unwrap();
    let start = || {
        let fetches = || service.log().matches("snapshot").count();
        let (earlier, mut command) = (fetches(), machine.command(env!("CARGO_BIN_EXE_mcpolicy")));
        let run = command
            .args(["deploy", "--root", "root"])
            .stdout(Stdio::null())
            .spawn();
        eventually("it has its policy", || fetches() > earlier);
        run.unwrap()
    };
    let older = start();
    service.step(id, "revoke", json!({})).is(200);
    let newer = start();
    drop(turn);
    assert!(
        [older, newer]
            .iter_mut()
            .all(|run| run.wait().unwrap().success())
    );
    assert_lacks(
        &machine.read("root/etc/gemini-cli/settings.json"),
        "notes@1.0.0",
    );

    machine.write(RECEIPT, "");
    machine
        .run("doctor --root root")
        .exits(1, "empty or damaged");
    machine
        .run("deploy --root root")
        .exits(0, "starts a new one");
    assert_has(&machine.read(RECEIPT), "revision");
}

#[test]
#[ignore = "needs TEST_DATABASE_URL"]
fn a_replica_follows_a_database_that_has_lost_a_change() {
    let service = Service::start();
    let id = service.add("web", "notes", NOTES);
    let execute = |sql: &str| service.database.execute(sql).unwrap();
    let copy = |name: &str| {
        for table in ["instance", "records", "audit"] {
            execute(&format!("CREATE TABLE {name}_{table} AS TABLE {table}"));
        }
    };
    let fail_over_to = |name: &str| {
        let swap =
            |table| format!("DELETE FROM {table}; INSERT INTO {table} TABLE {name}_{table};");
        let swaps = ["instance", "records", "audit"].map(swap).concat();
        execute(&format!(
            "ALTER TABLE audit DISABLE TRIGGER audit_is_append_only; {swaps}"
        ));
    };
    copy("standby");
    service.add("web", "lost", "npx -y lost@1.0.0");
    copy("primary");
    fail_over_to("standby");
    service.step(id, "revoke", json!({})).is(200);
    assert!(!service.check("web", "lost", "npx -y lost@1.0.0").0);

    // The two histories have now reached one revision by different changes.
    copy("promoted");
    fail_over_to("primary");
    eventually("it follows", || service.check("web", "notes", NOTES).0);
    fail_over_to("promoted");
    eventually("it follows", || !service.check("web", "notes", NOTES).0);
}

#[test]
fn a_restore_keeps_what_was_banned_or_ended_later_unless_told_not_to() {
    let (mut service, folder) = (Service::start(), Workspace::new());
    let id = service.add("web", "notes", NOTES);
    let token = service.token("read", &["web"]);
    let link = service
        .post("/teams/web/links", json!({ "name": "l" }))
        .is(201);
    let people =
        ["stays", "leaves", "steps-down"].map(|name| service.person(name, "admin", &[]).id);
    let run = |service: &mut Service, command: &str, part: &str| {
        service.kill();
        let mut program = Service::command(&service.database);
        Run::of(program.args(command.split(' ')).arg(folder.path("backup"))).exits(0, part);
        service.restart();
    };
    run(&mut service, "backup", "");

    let later = service.add("web", "later", "npx -y later@1.0.0");
    for release in [id, later] {
        service
            .step(release, "revoke", json!({ "reason": "leaks" }))
            .is(200);
    }
    service
        .post("/blocks", json!({ "host": "bad.example.com" }))
        .is(201);
    service
        .delete(&format!(
            "/tokens/{}",
            service.get("/tokens").is(200)[0]["id"]
        ))
        .is(204);
    service.delete(&format!("/links/{}", link["id"])).is(204);
    service
        .patch(
            &format!("/people/{}", people[1]),
            json!({ "disabled": true }),
        )
        .is(200);
    service
        .patch(
            &format!("/people/{}", people[2]),
            json!({ "role": "member" }),
        )
        .is(200);
    let old_key = service.get("/keys").is(200)[0]["id"].clone();
    service.post("/keys", json!({})).is(201);
    service.delete(&format!("/keys/{old_key}")).is(204);
    let state = |service: &Service| {
        let checks = [NOTES, "npx -y later@1.0.0", "https://bad.example.com/"];
        let rules = checks.map(|line| service.check("web", "notes", line).1);
        let people = service.get("/people").is(200);
        let lists = [
            column(&people, "role"),
            column(&people, "disabled"),
            column(&service.get("/keys").is(200), "kid"),
        ];
        let status = Api::new(&service.url, &token.token)
            .get("/teams/web")
            .status;
        (rules, lists, status, service.get("/teams/web/links").text())
    };
    let before = state(&service);
    for _ in 0..2 {
        run(
            &mut service,
            "restore --replace",
            "Kept from later: revoked `later`",
        );
        assert_eq!(state(&service), before);
    }
    assert_eq!(service.get("/audit/verify").is(200)["intact"], true);
    run(
        &mut service,
        "restore --replace --undo-everything",
        "is back",
    );
    assert!(service.check("web", "notes", NOTES).0);
}

#[test]
fn a_registry_file_deletes_what_we_once_set_and_nothing_else() {
    let service = Service::start();
    service
        .post("/teams", json!({ "slug": "new", "mode": "monitor" }))
        .is(201);
    service.add("org", "notes", NOTES);
    let values = |team: &str| {
        let files = [
            "copilot?file=managed-settings",
            "vscode?file=policy",
            "claude-code?file=managed-settings",
            "claude-desktop?file=managed-settings",
        ];
        let texts = files.map(|file| {
            service
                .get(&format!("/teams/{team}/managed/{file}.reg&os=windows"))
                .text()
                .replace('\0', "")
        });
        Vec::from_iter(
            texts
                .concat()
                .lines()
                .filter(|line| line.starts_with('"'))
                .map(str::to_owned),
        )
        .join("\n")
    };
    assert_eq!(values("new"), "");

    let locks = json!({ "copilot_sandbox": true, "vscode_mcp_off": true, "claude_desktop_local_off": true });
    service
        .patch("/settings", json!({ "locks": locks }))
        .is(200);
    service
        .patch(
            "/teams/web",
            json!({ "gallery_url": "https://g.example/r" }),
        )
        .is(200);
    service.patch("/settings", json!({ "locks": {} })).is(200);
    service
        .patch(
            "/teams/web",
            json!({ "gallery_url": "", "mode": "monitor" }),
        )
        .is(200);
    for name in [
        "sandbox.enabled",
        "ChatMCP",
        "McpGalleryServiceUrl",
        "isDesktopExtensionEnabled",
        "allowedMcpServers",
        "Settings",
    ] {
        assert_has(&values("web"), &format!("\"{name}\"=-"));
    }
    assert_lacks(&values("web"), "enied");
    assert_lacks(&values("new"), "llowed");
}

#[test]
fn the_embedded_database_starts_after_a_first_start_that_was_cut_off() {
    for left in [
        "postgres/.pgdata.oliphaunt-seed/base",
        "postgres/pgdata/PG_VERSION",
    ] {
        let database = Database::embedded();
        let path = database.folder.path().join(left);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, "").unwrap();
        std::fs::write(database.folder.path().join("first-start"), "").unwrap();
        let mut service = Service::on(Arc::new(database), &[]);
        service.kill();

        // Real data is never cleared away.
        let folder = service.database.folder.path();
        std::fs::remove_file(folder.join("postgres/.oliphaunt.json")).unwrap();
        let run = Run::of(Service::command(&service.database).args(["backup", "unused"]));
        assert_lacks(
            &run.exits(2, "cannot start the embedded database").err,
            "another mcpolicy",
        );
        assert!(folder.join("postgres/pgdata/base").exists());
    }
}

#[test]
fn trying_one_backup_after_another_revives_no_credential() {
    let (mut service, folder) = (Service::start(), Workspace::new());
    let run = |service: &mut Service, command: &str, file: &str| {
        service.kill();
        let mut program = Service::command(&service.database);
        Run::of(program.args(command.split(' ')).arg(folder.path(file))).exits(0, "");
        service.restart();
    };
    run(&mut service, "backup", "older");
    let token = service.token("read", &["web"]).token;
    let person = service.post(
        "/people",
        json!({ "email": "leaves@example.com", "role": "member" }),
    );
    let person = format!("/people/{}", person.is(201)["id"]);
    run(&mut service, "backup", "newer");
    let id = service.get("/tokens").is(200)[0]["id"].clone();
    service.delete(&format!("/tokens/{id}")).is(204);
    service.patch(&person, json!({ "disabled": true })).is(200);
    run(&mut service, "restore --replace", "older");
    service.token("read", &["web"]);
    run(&mut service, "restore --replace", "newer");
    Api::new(&service.url, &token).get("/teams/web").is(401);
    assert_eq!(service.get("/people").is(200)[0]["disabled"], true);
}
