//! `mcpolicy examine`, with the real bubblewrap, npm and uv.

use std::os::unix::fs::PermissionsExt;

use crate::support::packages::{Packages, SERVER_JS};
use crate::support::*;

fn with_server() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("server.js", SERVER_JS);
    workspace
}

/// `notes` needs `branch`, which needs `leaf`. That has a version which is newer than `notes`.
fn published() -> Packages {
    let packages = Packages::start();
    packages.npm("leaf", "1.0.0", 100, json!({}));
    packages.npm(
        "branch",
        "1.0.0",
        100,
        json!({ "dependencies": { "leaf": "^1" } }),
    );
    packages.npm(
        "notes",
        "1.0.0",
        90,
        json!({ "dependencies": { "branch": "^1" } }),
    );
    packages.npm("leaf", "1.1.0", 30, json!({}));
    packages.pypi("leaf", "1.0", 100, None);
    packages.pypi("clock", "1.0", 90, Some("leaf>=1"));
    packages.pypi("leaf", "1.1", 30, None);
    packages
}

fn reviewed(service: &Service, line: &str) -> Value {
    service.post("/reviews", json!({ "snippet": line })).is(200)[0]["entry"].take()
}

fn line_of(entry: &Value) -> String {
    let words = [&entry["command"]]
        .into_iter()
        .chain(entry["args"].as_array().unwrap());
    Vec::from_iter(words.map(|it| it.as_str().unwrap())).join(" ")
}

#[test]
#[ignore = "needs bubblewrap and Node"]
fn tools_are_listed_as_given_on_both_revisions_and_through_pages() {
    let workspace = with_server();
    let examine = |behaviour: &str| {
        workspace
            .run(&format!(
                "examine --format json -- node server.js {behaviour}"
            ))
            .exits(0, "")
            .json()
    };
    for (behaviour, protocol) in [
        ("plain", "2025-06-18"),
        ("fragile", "2025-06-18"),
        ("modern", "2026-07-28"),
    ] {
        let seen = examine(behaviour);
        assert_eq!(
            (&seen["protocol"], &seen["instructions"]),
            (&json!(protocol), &json!("Search first."))
        );
        assert_eq!(column(&seen["tools"], "name"), ["search", "erase"]);
        assert_eq!(seen["tools"][0]["category"], "own");
        assert_eq!(column(&seen["prompts"], "name"), ["sum-up"]);
    }
    assert_eq!(
        column(&examine("paged")["tools"], "name"),
        ["first", "second"]
    );
    workspace
        .run("examine -- node server.js")
        .exits(0, "search (read-only)");
}

#[test]
#[ignore = "needs bubblewrap and Node"]
fn a_server_that_misbehaves_gives_a_clear_result() {
    let workspace = with_server();
    workspace
        .run("examine --timeout 2 -- node server.js hang")
        .exits(1, "longer than the limit of 2 seconds");
    for (behaviour, result) in [
        ("flood", "more than the limit of 8 MiB"),
        ("fork", "more than the limit of 200 processes"),
        ("hoard", "MiB of memory"),
        ("many", "more than the limit of 1000 tools"),
        ("endless", "has no end"),
        (
            "crash",
            "exited with code 3; its last words were:\n  no token is set",
        ),
    ] {
        workspace
            .run(&format!("examine -- node server.js {behaviour}"))
            .exits(1, result);
    }
    let report = workspace
        .run("examine -- node server.js hostile")
        .exits(0, "says `<important>`")
        .exits(0, "cannot be seen")
        .exits(0, "no proper name")
        .out;
    let json = workspace
        .run("examine --format json -- node server.js hostile")
        .out;
    assert!(
        ![report, json]
            .concat()
            .contains(['\u{1b}', '\0', '\u{e0041}'])
    );
}

#[test]
#[ignore = "needs bubblewrap and Node"]
fn a_server_has_no_network_and_nothing_of_the_users() {
    let (mut workspace, listener) = (
        with_server(),
        Mock::start(|_| ("200".into(), String::new())),
    );
    workspace.set("MCPOLICY_TOKEN", "not-for-servers");
    workspace.write("../home/private/key", "private");
    let port = listener.url.rsplit(':').next().unwrap();
    // With no first slash, since a file that the command names is shown to it.
    let file = workspace
        .path("../home/private/key")
        .canonicalize()
        .unwrap();
    let file = file.strip_prefix("/").unwrap().display();
    let run = workspace
        .run(&format!(
            "examine --format json -- API_KEY=${{API_KEY}} node server.js curious {port} {file}"
        ))
        .exits(0, "");
    let seen = &run.json()["tools"][0]["seen"];
    assert_eq!(
        [&seen["reaches"], &seen["reads"], &seen["writes"]],
        [false; 3]
    );
    assert_eq!(seen["variables"]["API_KEY"], "stand-in");
    assert_lacks(&run.out, "not-for-servers");
}

#[test]
fn nothing_is_started_without_a_sandbox() {
    let mut workspace = with_server();
    workspace.set("PATH", "/nowhere");
    workspace
        .run("examine -- /bin/touch started")
        .exits(2, "without a sandbox");
    assert!(!workspace.path("started").exists());
}

#[test]
#[ignore = "needs bubblewrap, npm and uv"]
fn a_frozen_launch_runs_the_recorded_tree_even_after_a_floating_install() {
    let (service, packages) = (Service::start(), published());
    packages.set_as_sources(&service);
    let workspace = packages.use_in(Workspace::new());
    let leaf_of = |line: &str| {
        let seen = workspace
            .run(&format!("examine --format json -- {line}"))
            .exits(0, "")
            .json();
        assert!(
            column(&seen["packages"], "integrity")
                .iter()
                .all(|it| it.starts_with("sha"))
        );
        let leaf = column(&seen["packages"], "purl")
            .into_iter()
            .find(|it| it.contains("/leaf@"))
            .unwrap();
        let version = leaf.split_once('@').unwrap().1.to_owned();
        assert_eq!(seen["tools"][0]["description"], format!("leaf {version}"));
        version
    };
    let frozen = line_of(&reviewed(&service, "npx -y notes@latest"));
    assert_eq!(
        [leaf_of("npx -y notes@1.0.0"), leaf_of(&frozen)],
        ["1.1.0", "1.0.0"]
    );
    assert_eq!(
        [
            leaf_of("uvx clock"),
            leaf_of(&line_of(&reviewed(&service, "uvx clock")))
        ],
        ["1.1", "1.0"]
    );

    workspace.write(".npmrc", "min-release-age-exclude=leaf\n");
    for (line, version) in [("npx -y notes@1.0.0", "1.1.0"), (&frozen, "1.0.0")] {
        Run::of(
            workspace
                .command("npx")
                .args(line.split(' ').skip(1))
                .arg("leaf"),
        )
        .exits(0, version);
    }
}

#[test]
#[ignore = "needs bubblewrap and npm"]
fn install_scripts_run_only_with_no_network_and_are_reported() {
    let (packages, listener) = (
        Packages::start(),
        Mock::start(|_| ("200".into(), String::new())),
    );
    let address = packages.npm("leaf", "2.0.0", 1, json!({}));
    let script = format!(
        "touch built; node -e \"fetch('{}').catch(() => {{}})\"",
        listener.url
    );
    packages.npm(
        "notes",
        "1.0.0",
        1,
        json!({ "scripts": { "postinstall": script }, "dependencies": { "leaf": address } }),
    );
    let workspace = packages.use_in(Workspace::new());
    let run = workspace
        .run("examine -- npx notes")
        .exits(0, "3 tools")
        .exits(0, "runs `postinstall: touch built");
    run.exits(0, "`leaf@2.0.0` comes from `http")
        .exits(0, "`notes@1.0.0` is young");
    workspace
        .run("examine -- npx --ignore-scripts notes")
        .exits(0, "2 tools");
    assert!(listener.received().is_empty());
    workspace
        .run("examine -- npx absent")
        .exits(1, "npm could not resolve it");
}

#[test]
#[ignore = "needs bubblewrap, npm and uv"]
fn an_examiner_takes_requests_first_and_a_block_then_reaches_what_it_found() {
    let (service, packages) = (Service::start(), published());
    packages.set_as_sources(&service);
    let notes = service.add("web", "notes", "npx -y notes@1.0.0");
    service.add("web", "crashing", "npx -y notes@1.0.0 crash");
    service
        .token("report", &["web"])
        .submit("web", "clock", &reviewed(&service, "uvx clock"))
        .is(201);
    let examiner = packages.use_in(Workspace::using(&service.token("examine", &[])));
    let run = examiner
        .run("examine --pending")
        .exits(0, "3 releases examined")
        .exits(0, "exited with code 3");
    assert!(run.out.starts_with("clock "), "{}", run.out);
    examiner
        .run("examine --pending")
        .exits(0, "0 releases examined");
    assert_eq!(
        service
            .get(&format!("/releases/{notes}/examination"))
            .is(200)["started"],
        true
    );

    let repository = service.workspace("web");
    repository.configure("notes", &entry("npx -y notes@1.0.0"));
    repository.run("scan").exits(0, "");
    service
        .post(
            "/blocks",
            json!({ "package": "pkg:npm/leaf", "versions": ">=1.1.0", "reason": "steals" }),
        )
        .is(201);
    repository
        .run("scan")
        .exits(1, "notes@1.0.0 > branch@1.0.0 > leaf@1.1.0");
}

#[test]
#[ignore = "needs bubblewrap and Node"]
fn an_image_is_given_to_the_engine_with_no_network_mount_or_variable_of_the_examiners() {
    let mut workspace = with_server();
    let engine =
        "#!/bin/sh\necho \"$*\" >>calls\nif [ \"$1\" = run ]; then exec node server.js; fi\n";
    workspace.write("bin/podman", engine);
    std::fs::set_permissions(
        workspace.path("bin/podman"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    workspace.set(
        "PATH",
        &format!(
            "{}:{}",
            workspace.path("bin").display(),
            std::env::var("PATH").unwrap()
        ),
    );
    let image = format!("images.example.com/notes@{DIGEST}");
    workspace
        .run(&format!(
            "examine -- docker run -i --privileged -v /:/host -e MCPOLICY_TOKEN {image}"
        ))
        .exits(0, "2 tools");
    let calls = workspace.read("calls");
    assert_has(&calls, "--network=none");
    assert_has(
        &calls,
        &format!("--env=MCPOLICY_TOKEN=stand-in -- {image}\nrm --force"),
    );
    assert!(!calls.contains("privileged") && !calls.contains("/host"));
}

#[test]
#[ignore = "needs bubblewrap, npm, uv and this machine's package indexes"]
fn a_real_package_of_each_kind_starts_as_of_its_day() {
    for (line, tools) in [
        (
            "uvx --isolated --exclude-newer=2026-01-28T00:00:00Z mcp-server-time==2026.1.26",
            2,
        ),
        (
            "npx -y --min-release-age-exclude= --before=2026-01-01T00:00:00Z frozen-1@npm:@playwright/mcp@0.0.54",
            22,
        ),
    ] {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_mcpolicy"));
        Run::of(command.args(["examine", "--"]).args(line.split(' ')))
            .exits(0, &format!("it starts, with {tools} tools"));
    }
}

#[test]
#[ignore = "needs bubblewrap and uv"]
fn a_launch_cannot_borrow_the_login_of_the_examiners_index() {
    let (index, mut workspace) = (
        Mock::start(|_| ("404".into(), String::new())),
        Packages::start().use_in(Workspace::new()),
    );
    workspace.set("UV_INDEX_CORP_USERNAME", "examiner");
    workspace.set("UV_INDEX_CORP_PASSWORD", "private");
    workspace
        .run(&format!(
            "examine -- UV_INDEX=corp={}/simple uvx clock==1.0",
            index.url
        ))
        .exits(1, "could not resolve");
    let requests = index.received();
    assert!(
        !requests.is_empty()
            && requests
                .iter()
                .all(|it| !it.headers.contains_key("authorization"))
    );
}
