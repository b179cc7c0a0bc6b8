//! `mcpolicy deploy` and `mcpolicy doctor`, always under `--root`.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

const CLAUDE: &str = "root/etc/claude-code/managed-settings.json";
const COPILOT: &str = "root/etc/github-copilot/managed-settings.json";

fn machine(service: &Service) -> Workspace {
    let machine = Workspace::using(&service.token("read", &["web", "data"]));
    std::fs::create_dir(machine.path("root")).unwrap();
    machine
}

#[test]
fn deploy_installs_the_union_of_teams_and_keeps_other_keys() {
    let service = Service::start();
    let id = service.add("web", "notes", "npx -y notes@1.0.0");
    service.add("data", "time", "uvx time-mcp==1.0");
    let machine = machine(&service);
    let existing = r#"{"model": "m", "permissions": {"deny": ["Bash(rm:*)"]}, "allowedMcpServers": [{"serverName": "anything"}]}"#;
    machine.write(CLAUDE, existing);
    machine.run("deploy --root root").exits(2, "several teams");
    let deploy = "deploy --root root --team web --team data";
    machine
        .run(&format!("{deploy} --dry-run"))
        .exits(0, "would write");
    assert!(machine.read(CLAUDE) == existing && !machine.path(COPILOT).exists());

    machine.run(deploy).exits(0, "policy of `data+web`");
    assert_eq!(
        machine.read(COPILOT),
        service.get("/teams/web+data/managed/copilot").text()
    );
    assert_eq!(
        machine.read("root/etc/codex/requirements.toml"),
        service.get("/teams/web+data/managed/codex").text()
    );
    assert_eq!(
        machine
            .path(COPILOT)
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o644
    );
    let claude = machine.read(CLAUDE);
    assert!(
        ["\"m\"", "Bash(rm:*)", "notes@1.0.0", "time-mcp==1.0"]
            .iter()
            .all(|part| claude.contains(part))
            && !claude.contains("anything")
    );
    assert!(
        !machine
            .run(deploy)
            .exits(0, "unchanged")
            .out
            .contains("wrote")
    );

    service.step(id, "retire", json!({})).is(200);
    machine.run(deploy).exits(0, "wrote");
    assert!(
        !machine
            .read("root/etc/gemini-cli/settings.json")
            .contains("notes")
            && machine.read(CLAUDE).contains("Bash(rm:*)")
    );
}

#[test]
fn deploy_never_lifts_a_restriction_that_it_did_not_write() {
    let service = Service::start();
    service.add("web", "notes", "npx -y notes@1.0.0");
    let block = service
        .post("/blocks", json!({ "host": "bad.example.com" }))
        .is(201);
    let (machine, codex) = (machine(&service), "root/etc/codex/requirements.toml");
    let theirs = json!({
        "allowedMcpServers": [{ "serverName": "only" }],
        "allowManagedMcpServersOnly": true,
        "deniedMcpServers": [{ "serverName": "legacy" }],
    });
    machine.write(CLAUDE, theirs.to_string());
    machine.write(codex, "[mcp_servers.only.identity]\ncommand = 'only'\n");
    let deploy = |mode: &str, note: &str| {
        service.patch("/teams/web", json!({ "mode": mode })).is(200);
        machine.run("deploy --root root --team web").exits(0, note);
        serde_json::from_str::<Value>(&machine.read(CLAUDE)).unwrap()
    };
    assert_has(
        &deploy("monitor", "`allowedMcpServers` stays in force").to_string(),
        "bad.example.com",
    );
    service
        .delete(&format!("/blocks/{}?reason=mended", block["id"]))
        .is(204);
    assert_eq!(deploy("monitor", "`mcp_servers` stays in force"), theirs);
    assert_has(&machine.read(codex), "only");

    let enforced = deploy(
        "enforce",
        "replaces what others wrote under `allowedMcpServers`",
    );
    assert_eq!(
        enforced["allowedMcpServers"],
        json!([{ "serverCommand": ["npx", "-y", "notes@1.0.0"] }])
    );
    assert_has(
        &machine.read("root/var/lib/mcpolicy/replaced-claude-code-managed-settings.json"),
        "only",
    );
    assert_eq!(
        deploy("monitor", ""),
        json!({ "deniedMcpServers": theirs["deniedMcpServers"] })
    );
}

#[test]
fn when_anything_fails_the_old_file_stays() {
    let mut service = Service::start();
    service.add("web", "notes", "npx -y notes@1.0.0");
    let machine = machine(&service);
    let fatal = r#"{"allowManagedMcpServersOnly": true}"#;
    machine.write(CLAUDE, "{ broken");
    machine.write(COPILOT, fatal);
    machine
        .run("deploy --root root --team web")
        .exits(2, "kept the old file");
    assert_eq!(
        [machine.read(CLAUDE), machine.read(COPILOT)],
        ["{ broken", fatal]
    );
    assert_has(
        &machine.read("root/etc/codex/requirements.toml"),
        "notes@1.0.0",
    );

    service.kill();
    machine
        .run("deploy --root root --team data")
        .exits(2, "cannot reach");
    assert_has(
        &machine.read("root/etc/codex/requirements.toml"),
        "notes@1.0.0",
    );
}

#[test]
fn doctor_says_what_is_in_force_and_what_would_void_it() {
    let service = Service::start();
    service.add("web", "notes", "npx -y notes@1.0.0");
    let machine = machine(&service);
    let doctor =
        || machine.run("doctor --root root --team web --client copilot --client claude-code");
    doctor().exits(1, "deploy");
    machine.run("deploy --root root --team web").exits(0, "");
    doctor().exits(0, &format!("revision {}", service.revision()));

    service.add("web", "time", "uvx time-mcp==1.0");
    std::fs::set_permissions(machine.path(COPILOT), Permissions::from_mode(0o666)).unwrap();
    machine.write(
        "root/etc/claude-code/managed-settings.d/more.json",
        r#"{"allowedMcpServers": [{"serverName": "anything"}]}"#,
    );
    machine.write(
        "../home/.claude.json",
        json!({ "mcpServers": { "own": entry("npx -y own@1.0.0") } }).to_string(),
    );
    let report = doctor().exits(1, "").out;
    insta::assert_snapshot!(
        report.replace(machine.path("").parent().unwrap().to_str().unwrap(), "")
    );

    machine.write(
        COPILOT,
        format!("{{\"model\": \"{}\"}}", "x".repeat(70_000)),
    );
    doctor().exits(1, "65536");
}
