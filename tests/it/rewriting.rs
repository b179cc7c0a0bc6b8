//! What `pull` and `scan --fix` do to files: links, modes and runs at the same time.
#![cfg(unix)]

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;

fn start() -> (Service, Workspace) {
    let service = Service::start();
    service.add(
        "web",
        "notes",
        "NOTES_TOKEN=${NOTES_TOKEN} npx -y notes@1.0.0",
    );
    let project = Workspace::using(&service.token("read", &["web"]));
    (service, project)
}

#[test]
fn no_link_leads_a_write_out_of_the_repository() {
    let (_service, project) = start();
    let outside = json!({ "mcpServers": { "notes": entry("npx -y notes") } }).to_string();
    project.write("../home/mcp.json", &outside);
    symlink("../home/mcp.json", project.path(".mcp.json")).unwrap();
    symlink("../home", project.path(".cursor")).unwrap();
    project
        .run("scan --fix")
        .exits(1, "leads out of the repository");
    for command in ["pull", "pull --client cursor"] {
        project.run(command).exits(2, "leads out of the repository");
    }
    assert_eq!(project.read("../home/mcp.json"), outside);
}

#[test]
fn a_file_that_two_clients_share_gets_only_what_suits_both() {
    let (_service, project) = start();
    project.configure("notes", &entry("NOTES_TOKEN=${NOTES_TOKEN} npx -y notes"));
    let expected = project
        .read(".mcp.json")
        .replace("\"notes\"\n", "\"notes@1.0.0\"\n");
    std::fs::create_dir(project.path(".vscode")).unwrap();
    symlink("../.mcp.json", project.path(".vscode/mcp.json")).unwrap();
    project.run("scan --fix").exits(0, "reads it too");
    project.run("pull --client vscode").exits(2, "reads it too");
    assert_eq!(project.read(".mcp.json"), expected);
}

#[test]
fn runs_at_the_same_time_lose_no_entry() {
    let (service, project) = start();
    let aliases = Vec::from_iter((0..8).map(|at| format!("s{at}")));
    for alias in &aliases {
        service.add("web", alias, &format!("npx -y {alias}@1.0.0"));
    }
    std::thread::scope(|scope| {
        for alias in &aliases {
            scope.spawn(|| project.run(&format!("pull {}", *alias)).exits(0, ""));
        }
    });
    project.run("scan").exits(0, "8 servers");
}

#[test]
fn a_new_file_has_the_mode_that_the_umask_gives() {
    let (_service, project) = start();
    let script = [
        "-c",
        "umask 027; \"$0\" pull",
        env!("CARGO_BIN_EXE_mcpolicy"),
    ];
    Run::of(project.command("sh").args(script)).exits(0, "");
    assert_eq!(
        project
            .path(".mcp.json")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o640
    );
}

#[test]
fn the_packaged_claude_desktop_is_written_and_read() {
    let (service, project) = start();
    service.add("web", "plain", "npx -y plain@1.0.0");
    let package = "../home/AppData/Local/Packages/Claude_abc";
    project.write(&format!("{package}/Settings/settings.dat"), "");
    project
        .run("pull --client claude-desktop plain")
        .exits(0, "");
    assert_has(
        &project.read(&format!(
            "{package}/LocalCache/Roaming/Claude/claude_desktop_config.json"
        )),
        "plain@1.0.0",
    );
    project.run("inspect --home").exits(0, "plain");
}
