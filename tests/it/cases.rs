//! Entries and files as people really write them. Each case in `tests/cases` has a project's files
//! and what is approved.

use crate::support::*;

struct Case {
    service: Service,
    project: Workspace,
    files: Value,
}

impl Case {
    fn open(name: &str) -> Self {
        let path = format!("{}/tests/cases/{name}.json", env!("CARGO_MANIFEST_DIR"));
        let case: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let service = Service::start();
        if let Some(servers) = case.get("approved") {
            let more = case.get("approved_with").cloned().unwrap_or(json!({}));
            service
                .post(
                    "/releases",
                    with(json!({ "teams": ["org"], "mcpServers": servers }), more),
                )
                .is(201);
        }
        let mut project = Workspace::using(&service.token("read", &["org"]));
        project.set("CI_PROJECT_URL", "https://code.example.com/acme/app");
        for (name, text) in case["files"].as_object().into_iter().flatten() {
            project.write(&name.replace("home/", "../home/"), text.as_str().unwrap());
        }
        Self {
            service,
            project,
            files: case["files"].clone(),
        }
    }

    fn original(&self, name: &str) -> &str {
        self.files[name].as_str().unwrap()
    }

    fn request(&self) -> Value {
        serde_json::from_str(self.original("request.json")).unwrap()
    }

    fn review(&self, name: &str) -> Value {
        self.service
            .post("/reviews", json!({ "snippet": self.original(name) }))
            .is(200)
    }
}

#[test]
fn an_approved_entry_passes_as_it_is_and_no_command_touches_it() {
    for (name, file, rules) in [
        ("codex-plugin-bearer", ".mcp.json", ""),
        ("cwd-default", ".vscode/mcp.json", ""),
        ("empty-url-plugin", ".mcp.json", "client-ignores"),
        ("gallery-link-fixed", ".vscode/mcp.json", ""),
        ("plugin-root-blocked", ".mcp.json", "client-ignores"),
        ("url-escape-claude", ".mcp.json", ""),
        ("url-slash-portable", ".mcp.json", ""),
    ] {
        let case = Case::open(name);
        assert_eq!(case.project.scan(), (0, rules.into()), "{name}");
        case.project.run("scan --fix").exits(0, "");
        assert_eq!(case.project.read(file), case.original(file), "{name}");
    }
}

#[test]
fn a_working_entry_is_approved_and_passes_after_a_fix() {
    for name in [
        "docker-env-one",
        "header-helper-approve",
        "home-launcher-nvm",
        "oauth-variable-id",
        "plain-http-compose",
        "plugin-root-refused",
        "scoped-mcp-parameter",
        "shell-substitution-pwd",
        "url-variable-loopback-port",
        "workspace-folder-argument",
    ] {
        let case = Case::open(name);
        if case.request().get("accept_unpinned").is_some() {
            let unaccepted = with(case.request(), json!({ "accept_unpinned": false }));
            case.service
                .post("/releases", unaccepted)
                .fails(422, "accept_unpinned");
        }
        case.service.post("/releases", case.request()).is(201);
        case.project.run("scan --fix").exits(0, "1 server");
    }
    let case = Case::open("url-variable-host");
    let mut request = case.request();
    case.service
        .post("/releases", request.clone())
        .fails(422, "needs choices");
    request["mcpServers"]["ops"]["values"] = json!({ "REGION": ["eu", "us"] });
    case.service.post("/releases", request).is(201);
    assert_eq!(case.project.scan(), (0, String::new()));
}

#[test]
fn a_fix_changes_only_what_must_change() {
    for (name, file, old, new) in [
        (
            "cmd-stripped-cursor",
            ".cursor/mcp.json",
            "design-mcp",
            "design-mcp@1.0.0",
        ),
        (
            "fix-other-variant-program",
            ".mcp.json",
            "planner-mcp",
            "planner-mcp@3.0.0",
        ),
        (
            "input-lost-argument",
            ".vscode/mcp.json",
            "boards-mcp",
            "boards-mcp@1.0.0",
        ),
        (
            "runner-unpinned-uv",
            ".mcp.json",
            "\"fastmcp\"",
            "\"fastmcp==2.3.0\"",
        ),
        (
            "roo-type-rewritten",
            ".roo/mcp.json",
            ",\n      \"alwaysAllow\": [\n        \"read\"\n      ]",
            "",
        ),
    ] {
        let case = Case::open(name);
        if case.files.get("request.json").is_some() {
            case.service.post("/releases", case.request()).is(201);
        }
        case.project.run("scan --fix").exits(0, "fixed");
        assert_eq!(
            case.project.read(file),
            case.original(file).replacen(old, new, 1),
            "{name}"
        );
    }
    Case::open("command-string-whole")
        .project
        .run("scan --fix")
        .exits(0, "now runs `uv run python tides/server.py`");
}

#[test]
fn a_review_keeps_what_was_pasted() {
    assert_eq!(
        column(
            &Case::open("agent-paste-fence").review("a.agent.md"),
            "alias"
        ),
        ["status"]
    );
    let agent = Case::open("copilot-secret-name-review").review(".github/agents/trace.agent.md");
    assert_eq!(
        agent[0]["entry"]["env"]["TRACE_API_KEY"],
        "${COPILOT_MCP_TRACE_API_KEY}"
    );
    let vendors = Case::open("shared-variable-headers").review("pasted.json");
    assert_ne!(
        vendors[0]["entry"]["headers"],
        vendors[1]["entry"]["headers"]
    );

    let case = Case::open("callback-port-pull");
    assert_eq!(
        case.review(".mcp.json")[0]["entry"]["oauth"]["callbackPort"],
        4117
    );
    case.project.run("pull").exits(0, "");
    assert_has(&case.project.read(".mcp.json"), "\"callbackPort\": 4117");
}

#[test]
fn a_plugins_servers_are_found() {
    for name in [
        "plugin-unseen-agent-plugins",
        "plugin-unseen-cursor",
        "plugin-unseen-kiro-power",
    ] {
        assert_eq!(
            Case::open(name).project.scan(),
            (1, "not-approved".into()),
            "{name}"
        );
    }
    Case::open("home-plugin-claude")
        .project
        .run("inspect --home")
        .exits(0, "docs-mcp");
}

#[test]
fn claude_desktop_gets_a_remedy_that_works_there() {
    let case = Case::open("desktop-secret-env");
    let project = &case.project;
    assert_lacks(&project.run("scan").exits(1, "remove the line").out, "${");
    let without = project
        .read("claude_desktop_config.json")
        .replace("\"ERP_PASSWORD\": \"Kd93!pq7Lm\"", "");
    project.write("claude_desktop_config.json", without);
    assert_eq!(project.scan(), (0, String::new()));
}

#[test]
fn a_link_lists_its_servers_with_no_version_in_the_path() {
    let service = Case::open("registry-bare-list").service;
    let link = service
        .post("/teams/org/links", json!({ "name": "x" }))
        .is(201);
    let list =
        Reply::of(service.bare("GET", &format!("{}/servers", link["url"].as_str().unwrap())))
            .is(200);
    assert_eq!(list["servers"][0]["server"]["name"], "com.example/notes");
}
