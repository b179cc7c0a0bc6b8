//! Choices, and URLs as they were pasted. The judge must say of each entry what the client does.

use super::Client;
use crate::support::*;

fn approve(service: &Service) {
    let open = |url: &str| json!({ "url": url, "values": { "ANY": "*" } });
    let choices = json!({ "values": { "REGION": ["eu", "us"] }, "optionalArgs": [["--headless"], ["--browser", "firefox"]] });
    let servers = json!({
        "web": with(entry("npx -y web@1.0.0 ${REGION}"), choices),
        "files": entry("npx -y files@1.0.0 ${workspaceFolder} ${PROJECT_DIR}"),
        "shell": { "command": "bash", "args": ["-c", "npx -y shell@1.0.0 \"$(pwd)\""] },
    "variable": { "command": "bash", "args": ["-c", "npx -y variable@1.0.0 $PROJECT_DIR"] },
        "listed": { "url": "https://${REGION}.listed.example/mcp", "values": { "REGION": ["eu", "us"] } },
        "path": open("https://path.example/p/${ANY}"),
        "tenant": open("https://${ANY}.tenant.example/mcp"),
        "port": open("http://127.0.0.1:${ANY}/mcp"),
        "root": { "url": "https://root.example" },
        "escaped": { "url": "https://escaped.example/mcp?t=a%2Cb%20c" },
    });
    let request = json!({ "teams": ["web"], "mcpServers": servers, "accept_unpinned": true, "reason": "a test" });
    service.post("/releases", request).is(201);
}

/// By alias, what the choices allow and then their near misses.
const ENTRIES: [(&str, &[&str], &[&str]); 10] = [
    (
        "variable",
        &["bash -c 'npx -y variable@1.0.0 $PROJECT_DIR'"],
        &[],
    ),
    (
        "web",
        &[
            "npx -y web@1.0.0 us",
            "npx -y web@1.0.0 eu --headless --browser firefox",
            "npx -y web@1.0.0 ${REGION}",
        ],
        &[
            "npx -y web@1.0.0 cn",
            "npx -y web@1.0.0 eu --browser",
            "npx -y web@1.0.0 eu --browser firefox --headless",
        ],
    ),
    (
        "files",
        &["npx -y files@1.0.0 . ${PROJECT_DIR}"],
        &["npx -y files@1.0.0 . --write"],
    ),
    (
        "shell",
        &[r#"bash -c 'npx -y shell@1.0.0 "$(pwd)"'"#],
        &[r#"bash -c 'npx -y shell@1.0.0 "$(id)"'"#],
    ),
    (
        "listed",
        &[
            "https://us.listed.example/mcp",
            "https://${REGION}.listed.example/mcp",
        ],
        &["https://cn.listed.example/mcp"],
    ),
    (
        "path",
        &["https://path.example/p/a/b"],
        &[
            "https://path.example/admin",
            "https://path.example/p/../admin",
            "https://path.example/p/%2e%2E/admin",
        ],
    ),
    (
        "tenant",
        &["https://a.tenant.example/mcp"],
        &[
            "https://tenant.example/mcp",
            "https://other.test/.tenant.example/mcp",
            "https://other.test?.tenant.example/mcp",
            "https://other.test#.tenant.example/mcp",
            r"https://other.test\.tenant.example/mcp",
        ],
    ),
    (
        "port",
        &["http://127.0.0.1:3845/mcp"],
        &["http://127.0.0.1:3845/other"],
    ),
    (
        "root",
        &["https://root.example", "https://root.example/"],
        &["https://root.example/admin"],
    ),
    (
        "escaped",
        &["https://escaped.example/mcp?t=a%2Cb%20c"],
        &["https://escaped.example/mcp?t=a"],
    ),
];

pub fn each_choice_and_no_near_miss(client: &Client) {
    approve(client.service);
    let mut entries = Vec::new();
    for (alias, allowed, refused) in ENTRIES {
        let lines = allowed
            .iter()
            .map(|line| (line, true))
            .chain(refused.iter().map(|line| (line, false)));
        entries.extend(
            lines
                .enumerate()
                .map(|(at, (line, is_choice))| (alias, at, spelt_for(client, line), is_choice)),
        );
    }
    // A client that goes by name is asked about one entry of each server at a time.
    let goes_by_name = ["codex", "gemini"].contains(&client.id);
    let name = |alias: &str, at: usize| {
        if goes_by_name {
            alias.into()
        } else {
            format!("{alias}-{at}")
        }
    };
    let rounds = if goes_by_name {
        entries.iter().map(|it| it.1 + 1).max().unwrap()
    } else {
        1
    };
    let mut wrong = Vec::new();
    for round in 0..rounds {
        let asked: Vec<_> = entries
            .iter()
            .filter(|it| !goes_by_name || it.1 == round)
            .collect();
        let verdicts = client.ask(
            &asked
                .iter()
                .map(|(alias, at, entry, _)| (name(alias, *at), entry.clone()))
                .collect(),
        );
        for (alias, at, entry, is_choice) in asked {
            let question = json!({ "name": alias, "entry": entry, "client": client.format });
            let judged =
                client.service.post("/teams/web/check", question).is(200)["allowed"] == true;
            let starts = verdicts[&name(alias, *at)];
            let is_misleading = match client.id {
                // It would start the server with the reference's own text.
                "codex" => *alias == "files" && *is_choice,
                // The other clients that read `.mcp.json` start it.
                "vscode" => client.format == "portable" && *alias == "variable",
                // It contacts the same address in the policy's spelling.
                "gemini" => ["root", "escaped"].contains(alias) && *is_choice,
                _ => false,
            };
            let may_fall_short = goes_by_name || (client.format, *alias) == ("vscode", "variable");
            if !is_misleading
                && (judged != starts || (starts != *is_choice && (starts || !may_fall_short)))
            {
                wrong.push(format!("{entry}: judged {judged}, starts {starts}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn spelt_for(client: &Client, line: &str) -> Value {
    let line = if client.format == "vscode" {
        line.replace("${", "${env:")
    } else {
        line.into()
    };
    match client.format {
        _ if !line.starts_with("http") => entry(&line),
        "codex" => json!({ "url": line }),
        _ => json!({ "type": "http", "url": line }),
    }
}
