//! Our files in the real clients. Each client runs inside `sealed`, and none starts a real server.
//!
//! These need root and `MCP_CLIENTS`, the folder that `install-clients` has filled.

mod choices;
mod opencode;
mod vscode;

use std::collections::BTreeMap;
use std::process::Command;

use mcpolicy_policy::read::document::{self, Syntax, edit};

use crate::support::*;
use choices::each_choice_and_no_near_miss;

/// What the clients find in their environment.
const VARIABLES: [&str; 4] = [
    "REGION=us",
    "NOTES_TOKEN=not-a-secret",
    "WIKI_TOKEN=not-a-secret",
    "PROJECT_DIR=/srv/project",
];

struct Client<'s> {
    id: &'static str,
    /// The config that it is given, which is its own or `portable`.
    format: &'static str,
    service: &'s Service,
}

fn driver(name: &str) -> Command {
    Command::new(format!(
        "{}/tests/clients/ask-{name}",
        env!("CARGO_MANIFEST_DIR")
    ))
}

impl Client<'_> {
    fn syntax(&self) -> (Syntax, &'static str) {
        match self.format {
            "codex" => (Syntax::Toml, "mcp_servers"),
            "vscode" => (Syntax::Json, "servers"),
            _ => (Syntax::Json, "mcpServers"),
        }
    }

    /// The servers of one of our configs, such as `portable`.
    fn config(&self, id: &str) -> Value {
        let (text, (syntax, key)) = (
            self.service.get(&format!("/teams/web/config/{id}")).text(),
            self.syntax(),
        );
        // As a user of Codex would, which fills in no parameter.
        let text = match self.id {
            "codex" => text
                .replace("${PROJECT_DIR}", "/srv/project")
                .replace("enabled = false", ""),
            _ => text,
        };
        let mut servers = document::parse(&text, syntax).unwrap().to_json()[key].take();
        // No driver listens on a socket.
        servers.as_object_mut().unwrap().shift_remove("socket");
        servers
    }

    /// Whether the client, under the team's managed policy, allows each of these servers.
    fn ask(&self, servers: &Value) -> BTreeMap<String, bool> {
        let (folder, (syntax, key)) = (Workspace::new(), self.syntax());
        let file = if self.id == "vscode" {
            "?file=policy.json"
        } else {
            ""
        };
        let policy = self
            .service
            .get(&format!("/teams/web/managed/{}{file}", self.id));
        assert_eq!(policy.status, 200, "{}", policy.text());
        folder.write("policy", policy.bytes);
        folder.write("config", edit::render(&json!({ key: servers }), syntax));
        let run = Run::of(
            driver(self.id)
                .args([folder.path("policy"), folder.path("config")])
                .args(VARIABLES),
        )
        .exits(0, "");
        run.out
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(name, verdict)| (name.into(), verdict == "allowed"))
            .collect()
    }

    #[track_caller]
    fn expect(&self, is_allowed: bool, servers: &Value) {
        let (verdicts, names) = (self.ask(servers), servers.as_object().unwrap().keys());
        let wrong: Vec<_> = names
            .clone()
            .filter(|name| verdicts.get(*name) != Some(&is_allowed))
            .collect();
        assert!(
            names.len() > 0 && wrong.is_empty(),
            "{} should have said allowed = {is_allowed} of {wrong:?} in {servers}",
            self.id
        );
    }
}

/// A config with a text replaced, keeping only the servers that this changes.
fn changed(servers: &Value, replacements: &[(&str, &str)]) -> Value {
    let text = replacements
        .iter()
        .fold(servers.to_string(), |text, (old, new)| {
            text.replace(old, new)
        });
    let all: serde_json::Map<_, _> = serde_json::from_str(&text).unwrap();
    all.into_iter()
        .filter(|(name, entry)| servers[name] != *entry)
        .collect()
}

fn only(servers: &Value, name: &str) -> Value {
    json!({ name: servers[name] })
}

fn approve_one_of_each_kind(service: &Service) -> BTreeMap<String, i64> {
    let limits = json!({ "tools": ["search"], "deniedTools": ["delete"], "timeout": 60_000, "startupTimeout": 20_000 });
    let servers = json!({
        "notes": entry("NOTES_TOKEN=${NOTES_TOKEN} npx -y @example/notes@1.0.0"),
        "time": with(entry("uvx time-mcp==1.0.0 --zone 'a (b)*'"), limits),
        "frozen-npm": entry("npx -y --min-release-age-exclude= --before=2026-01-02T03:04:05Z frozen-1a2b3c4d@npm:@example/cold@1.0.0"),
        "frozen-pypi": entry("uvx --isolated --exclude-newer=2026-01-02T03:04:05Z cold==1.0.0"),
        "image": entry(&format!("docker run -i --rm images.example.com/acme/tools@{DIGEST}")),
        "files": entry("npx -y files@1.0.0 ${PROJECT_DIR}"),
        "docs": { "url": "https://docs.example.com/mcp", "oauth": { "clientId": "client", "scopes": ["read"] } },
        "wiki": { "url": "https://wiki.example.com/mcp?space=a", "headers": { "Authorization": "Bearer ${WIKI_TOKEN}" } },
        "socket": { "url": "unix:///run/example.sock" },
    });
    let approved = service
        .post(
            "/releases",
            json!({ "teams": ["web"], "mcpServers": servers }),
        )
        .is(201);
    column(&approved["releases"], "alias")
        .into_iter()
        .zip(
            column(&approved["releases"], "id")
                .iter()
                .map(|id| id.parse().unwrap()),
        )
        .collect()
}

fn our_config_starts_and_no_near_miss_does(client: &Client) {
    let service = client.service;
    let ids = approve_one_of_each_kind(service);
    let config = client.config(client.format);
    assert!(config.as_object().unwrap().len() >= 5, "{config}");
    client.expect(true, &config);
    if ["copilot", "claude-code"].contains(&client.id) {
        client.expect(true, &client.config("portable"));
    }
    client.expect(
        false,
        &changed(
            &config,
            &[
                ("1.0.0", "1.0.1"),
                ("sha256:2", "sha256:3"),
                ("/mcp", "/mcp/more"),
            ],
        ),
    );
    client.expect(
        false,
        &changed(
            &config,
            &[
                ("\"args\":[", "\"args\":[\"--extra\","),
                (".com/mcp", ".com.example.net/mcp"),
            ],
        ),
    );
    let floating = [
        ("\"--min-release-age-exclude=\",", ""),
        ("\"--before=2026-01-02T03:04:05Z\",", ""),
        ("frozen-1a2b3c4d@npm:", ""),
        (
            "\"--isolated\",\"--exclude-newer=2026-01-02T03:04:05Z\",",
            "",
        ),
    ];
    client.expect(false, &changed(&config, &floating));
    let another_command = |name: &String| {
        (
            name.clone(),
            json!({ "command": "other", "args": config[name].get("args").unwrap_or(&json!([])) }),
        )
    };
    client.expect(
        false,
        &config
            .as_object()
            .unwrap()
            .keys()
            .map(another_command)
            .chain([("new".into(), entry("npx -y new@1.0.0"))])
            .collect(),
    );

    service.step(ids["notes"], "revoke", json!({})).is(200);
    service
        .post(
            "/blocks",
            json!({ "package": "pkg:pypi/time-mcp", "versions": ">=1" }),
        )
        .is(201);
    service
        .post("/blocks", json!({ "host": "docs.example.com" }))
        .is(201);
    let verdicts = client.ask(&config);
    assert_eq!(
        ["notes", "time", "docs", "image"].map(|name| verdicts[name]),
        [false, false, false, true]
    );
    ids.values()
        .for_each(|id| drop(service.step(*id, "revoke", json!({})).is(200)));
    client.expect(false, &config);
}

fn two_versions_and_no_mix_of_them(client: &Client) {
    let service = client.service;
    client.expect(false, &json!({ "notes": entry("npx -y notes@1.0.0") }));
    for (alias, line) in [
        ("one", "one@1.0.0"),
        ("one", "one@2.0.0"),
        ("two", "two@1.0.0 --v1"),
        ("two", "two@2.0.0 --v2"),
    ] {
        service.add("web", alias, &format!("npx -y {line}"));
    }
    let current = client.config(client.id);
    client.expect(true, &current);
    client.expect(
        false,
        &changed(&current, &[("one@1.0.0", "one@3.0.0"), ("--v1", "--v2")]),
    );
    let newer = changed(&current, &[("1.0.0", "2.0.0"), ("--v1", "--v2")]);
    // The enforcement table must say just what the client does.
    let table = service.get("/teams/web/enforcement").is(200);
    let row = table
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["client"] == client.id)
        .unwrap();
    let (verdicts, left_out) = (client.ask(&newer), column(&row["left_out"], "alias"));
    assert_eq!(
        ["one", "two"].map(|name| verdicts[name]),
        ["one", "two"].map(|name| !left_out.contains(&name.into())),
        "{row}"
    );
}

fn a_list_near_copilots_size_limit(client: &Client) {
    let service = client.service;
    for at in 0..20 {
        service
            .step(
                service.add("web", "gone", &format!("npx -y gone@1.0.{at}")),
                "revoke",
                json!({}),
            )
            .is(200);
    }
    // With a parameter there is no Windows spelling, so the file is as full on Linux as it can be
    // anywhere.
    let fill = |at: usize, size: usize| {
        service
            .submit(
                "web",
                &format!("s{at}"),
                &entry(&format!(
                    "npx -y s{at}@1.0.0 ${{PROJECT_DIR}} {}",
                    "x".repeat(size)
                )),
            )
            .status
            == 201
    };
    service.add("web", "last", "npx -y last@1.0.0");
    let large = (0..).take_while(|at| fill(*at, 4000)).count();
    assert!((large..).take_while(|at| fill(*at, 200)).count() < 30);
    assert!((65_000..=65_536).contains(&service.get("/teams/web/managed/copilot").bytes.len()));
    let config = client.config(client.id);
    client.expect(true, &config);
    client.expect(
        false,
        &changed(&only(&config, "last"), &[("1.0.0", "1.0.1")]),
    );
}

macro_rules! in_each_client {
    ($($module:ident $id:literal),*) => {$(
        mod $module {
            in_each_client!($id: our_config_starts_and_no_near_miss_does two_versions_and_no_mix_of_them a_list_near_copilots_size_limit each_choice_and_no_near_miss);
        }
    )*};
    ($id:literal: $($story:ident)*) => {$(
        #[test]
        #[ignore = "needs the real clients"]
        fn $story() {
            super::$story(&super::Client { id: $id, format: $id, service: &super::Service::start() });
        }
    )*};
}

in_each_client!(copilot "copilot", claude_code "claude-code", codex "codex", gemini "gemini");
