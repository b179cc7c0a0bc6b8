//! `mcpolicy pull`

use mcpolicy_policy::clients;

use crate::support::*;

fn service() -> Service {
    let service = Service::start();
    service.add(
        "web",
        "notes",
        "NOTES_TOKEN=${NOTES_TOKEN} npx -y notes@1.0.0",
    );
    service.add("org", "time", "uvx time-mcp==1.0");
    service.add("org", "wiki", "https://wiki.example.com/mcp");
    service
}

#[test]
fn what_is_pulled_for_any_client_and_scope_passes_the_scan_and_has_no_drift() {
    let service = service();
    let reader = service.token("read", &["web"]);
    for client in clients::ALL {
        for (scope, scan) in [
            client.project_file.map(|_| ("project", "scan")),
            client.user_file.map(|_| ("user", "scan --home")),
        ]
        .into_iter()
        .flatten()
        {
            let (project, pull) = (
                Workspace::using(&reader),
                format!("pull --client {} --scope {scope}", client.id),
            );
            project
                .run(&format!("{pull} --check"))
                .exits(1, "out of date");
            project.run(&pull).exits(0, "now has");
            project
                .run(&format!("{pull} --check"))
                .exits(0, "up to date");
            let report = project
                .run(&format!("{scan} --format json"))
                .exits(0, "")
                .json();
            assert_eq!(report["findings"], json!([]), "{pull}");
            assert_has(
                &project.run(&scan.replace("scan", "inspect")).out,
                "time-mcp",
            );
        }
    }
}

#[test]
fn pull_keeps_the_rest_of_a_file_and_lists_the_variables_still_to_set() {
    let service = service();
    let mut project = service.workspace("web");
    project.write(
        ".codex/config.toml",
        "# ours\nmodel = \"m\"\n\n[mcp_servers.own]\ncommand = \"own\" # kept\n",
    );
    let run = project
        .run("pull --client codex notes")
        .exits(0, "NOTES_TOKEN (for notes, a secret)");
    assert_has(&run.out, "kept `own`");
    let text = project.read(".codex/config.toml");
    assert!(
        text.starts_with("# ours\nmodel = \"m\"\n\n[mcp_servers.own]\ncommand = \"own\" # kept\n")
            && !text.contains("time"),
        "{text}"
    );
    project.set("NOTES_TOKEN", "set");
    assert!(
        !project
            .run("pull --client codex notes")
            .out
            .contains("NOTES_TOKEN")
    );
    project.run("pull missing").exits(2, "no server `missing`");
}

#[test]
fn pull_says_which_of_the_kept_entries_must_go() {
    let service = service();
    service
        .step(
            service.add("web", "old", "npx -y old@1.0.0"),
            "revoke",
            json!({}),
        )
        .is(200);
    let project = service.workspace("web");
    let servers = json!({ "Time": entry("uvx time-mcp"), "old": entry("npx -y old@1.0.0") });
    project.write(".mcp.json", json!({ "mcpServers": servers }).to_string());
    project.run("pull").exits(
        0,
        "kept `Time`, which is the same server as `time`; remove it",
    );
    project
        .run("pull --check")
        .exits(1, "`old` is still there and must be removed");
}

#[test]
fn pull_never_overwrites_a_file_that_it_cannot_parse() {
    let service = service();
    let project = service.workspace("web");
    for broken in ["{\"mcpServers\": {", "[1]", "{\"mcpServers\": 5}"] {
        project.write(".mcp.json", broken);
        project.run("pull").exits(2, "left as it is");
        assert_eq!(project.read(".mcp.json"), broken);
    }
}
