//! `mcpolicy backup` and `mcpolicy restore`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use crate::support::*;

fn run(database: &Database, command: &str, file: &Path) -> Run {
    Run::of(
        Service::command(database)
            .args(command.split(' '))
            .arg(file),
    )
}

fn outputs(service: &Service) -> Vec<String> {
    let examined = format!(
        "/releases/{}/examination",
        service.get("/releases?alias=notes").is(200)["releases"][0]["id"]
    );
    let clients = ["copilot", "claude-code", "codex", "gemini"].iter();
    let files = clients
        .flat_map(|client| ["config", "managed"].map(|kind| format!("/teams/web/{kind}/{client}")));
    let lists = [
        "/policy",
        "/tokens",
        "/keys",
        "/devices",
        "/audit/export?before=7",
    ]
    .map(String::from);
    files
        .chain(lists)
        .chain([examined])
        .map(|path| service.get(&path))
        .inspect(|reply| assert_eq!(reply.status, 200))
        .map(|reply| reply.text())
        .chain([
            service.get("/servers?dependency=leaf").is(200)["servers"][0]["alias"]
                .as_str()
                .unwrap()
                .into(),
        ])
        .collect()
}

#[test]
fn a_backup_gives_the_same_outputs_on_the_other_database_and_back() {
    let (mut service, folder) = (
        Service::on(Arc::new(Database::embedded()), &[]),
        Workspace::new(),
    );
    service.post("/teams", json!({ "slug": "web" })).is(201);
    service
        .submit(
            "web",
            "notes",
            &json!({ "command": "npx", "args": ["notes@1.0.0", "é\n\"\\ \u{2028}😀"] }),
        )
        .is(201);
    service
        .step(
            service.add("web", "old", "npx old@1.0.0"),
            "revoke",
            json!({}),
        )
        .is(200);
    service
        .patch(
            "/settings",
            json!({ "extra_keys": { "claude-code": { "z": 1.10, "a": [] } } }),
        )
        .is(200);
    let examination = json!({ "started": true, "instructions": "é\0", "packages": [{ "purl": "pkg:npm/leaf@1.0.0" }] });
    let examined = format!(
        "/releases/{}/examination",
        service.get("/releases?alias=notes").is(200)["releases"][0]["id"]
    );
    service.send("PUT", &examined, examination).is(204);
    service.token("read", &["web"]);
    service .post( "/reports",
            json!({ "reports": [{ "kind": "device", "name": "a", "team": "web", "replaces": [], "servers": [] }] }),
        )
        .is(204);
    let (before, file) = (outputs(&service), folder.path("backup"));
    for target in [Database::new(), Database::embedded()] {
        service.kill();
        run(&service.database, "backup", &file).exits(0, "Wrote revision");
        run(&target, "restore", &file).exits(0, "Restored revision");
        service = Service::on(Arc::new(target), &[("MCPOLICY_PUBLIC_URL", &service.url)]);
        assert_eq!(outputs(&service), before);
        assert_eq!(service.get("/audit/verify").is(200)["problem"], Value::Null);
        assert_eq!(
            service.get("/audit?limit=1").is(200)["events"][0]["action"],
            "instance.restored"
        );
    }
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_damaged_backup_changes_nothing_and_machines_that_saw_a_later_revision_go_on_after_a_restore() {
    let mut service = Service::start();
    let id = service.add("web", "notes", "npx -y notes@1.0.0");
    let (mut machine, folder) = (service.workspace("web"), Workspace::new());
    service.kill();
    run(&service.database, "backup", &folder.path("whole")).exits(0, "");
    let whole = folder.read("whole");
    service.restart();
    for at in 0..3 {
        service.add("web", "later", &format!("npx -y later@1.0.{at}"));
    }
    machine.set("MCPOLICY_URL", &service.url);
    machine.run("deploy --root root").exits(0, "wrote");
    let revision = service.revision();

    service.kill();
    let without_last_line = &whole[..=whole.trim_end().rfind('\n').unwrap()];
    for damaged in [
        &whole[..whole.len() / 2],
        without_last_line,
        &whole.replace("notes@1.0.0", "notes@6.6.6"),
        "",
    ] {
        folder.write("damaged", damaged);
        run(
            &service.database,
            "restore --replace",
            &folder.path("damaged"),
        )
        .exits(2, "nothing was restored");
    }
    run(&service.database, "restore", &folder.path("whole"))
        .exits(2, &format!("at revision {revision}; use an empty one"));

    service.restart();
    for _ in 0..2 {
        service.step(id, "revoke", json!({})).is(200);
        service.kill();
        run(
            &service.database,
            "restore --replace",
            &folder.path("whole"),
        )
        .exits(0, ": revoked `notes` 1.0.0");
        service.restart();
        machine.set("MCPOLICY_URL", &service.url);
        machine.run("deploy --root root").exits(0, "");
        assert!(
            !machine
                .read("root/etc/claude-code/managed-settings.json")
                .contains("later")
        );
        service.add("web", "later", "npx -y later@1.0.0");
        machine.run("deploy --root root").exits(0, "wrote");
    }
}

#[test]
fn a_restore_keeps_a_block_on_what_was_found_after_the_backup() {
    let (mut service, folder) = (Service::start(), Workspace::new());
    let (line, file) = ("npx notes@1.0.0", folder.path("backup"));
    let id = service.add("web", "notes", line);
    service
        .post("/blocks", json!({ "package": "pkg:npm/leaf" }))
        .is(201);
    service.kill();
    run(&service.database, "backup", &file).exits(0, "");
    service.restart();
    service
        .send(
            "PUT",
            &format!("/releases/{id}/examination"),
            json!({ "packages": [{ "purl": "pkg:npm/leaf@1.0.0" }] }),
        )
        .is(204);
    service.kill();
    run(&service.database, "restore --replace", &file).exits(0, "");
    service.restart();
    assert_eq!(
        service.check("web", "notes", line),
        (false, "blocked".into())
    );
}
