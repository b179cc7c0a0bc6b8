#![expect(
    clippy::disallowed_methods,
    reason = "the cases are read from their files"
)]

use std::sync::Arc;

use mcpolicy_policy::allowlist::{Allowlist, Policy};
use mcpolicy_policy::clients::files::{Config, Format};
use mcpolicy_policy::clients::{self, Os, read_entry};
use mcpolicy_policy::read::document::{self, Node, Syntax};
use mcpolicy_policy::release::Release;
use mcpolicy_policy::resolve;
use mcpolicy_policy::text::Span;
use serde_json::{Value, json};

use crate::support::{draft, grant, scan};

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/conformance");

fn load(path: impl AsRef<std::path::Path>) -> Value {
    serde_json::from_str(&std::fs::read_to_string(std::path::Path::new(CASES).join(path)).unwrap())
        .unwrap()
}

#[test]
fn launches_resolve_as_labelled() {
    let cases = load("launches.json");
    let mut wrong = Vec::new();
    for case in cases.as_array().unwrap() {
        let node = Node::from(&case["server"]);
        let entry = read_entry("case", Span::default(), &node);
        let resolution = resolve::entry(&entry);
        let mut found = json!(resolution.summary());
        found["secret"] = (!entry.secrets().is_empty()).into();
        if let Some(via) = resolution.via_summary() {
            found["via"] = json!(via);
        }
        if found != case["expect"] {
            wrong.push(format!("{}: {found}", case["id"]));
        }
    }
    assert!(
        cases.as_array().unwrap().len() > 100 && wrong.is_empty(),
        "{wrong:#?}"
    );
}

#[test]
fn files_hold_the_labelled_servers() {
    let files: Vec<_> = std::fs::read_dir(format!("{CASES}/files"))
        .unwrap()
        .map(|file| file.unwrap().path())
        .collect();
    assert!(files.len() > 20);
    for file in files {
        let case = load(&file);
        let text = case["text"]
            .as_str()
            .unwrap()
            .trim_start_matches('\u{feff}');
        let found = match Config::parse(text, Format::at(case["path"].as_str().unwrap()).unwrap()) {
            Ok(config) => {
                let contents = config.contents();
                json!({ "servers": contents.distinct().iter().map(|entry| entry.name).collect::<Vec<_>>(), "problem": contents.problem() })
            }
            Err(_) => json!({ "servers": [], "problem": "syntax" }),
        };
        assert_eq!(found, case["expect"], "{file:?}");
    }
}

/// The releases behind a recorded policy, as names and entries.
fn releases_of(client: &str, settings: &Value) -> Option<Vec<(String, Value)>> {
    let argv = |argv: &[Value]| json!({ "command": argv.first(), "args": argv.get(1..) });
    match client {
        "gemini" => Some(
            settings["mcpServers"]
                .as_object()?
                .clone()
                .into_iter()
                .collect(),
        ),
        "codex" => {
            let identities = settings["mcp_servers"]
                .as_object()?
                .iter()
                .map(|(name, server)| {
                    let (command, url) =
                        (&server["identity"]["command"], &server["identity"]["url"]);
                    let args = command["args"]
                        .as_array()
                        .into_iter()
                        .flatten()
                        .map(|matcher| matcher["value"].clone());
                    let words: Vec<_> = [command["executable"].clone()]
                        .into_iter()
                        .chain(args)
                        .collect();
                    (
                        name.clone(),
                        if url.is_null() {
                            argv(&words)
                        } else {
                            json!({ "url": url })
                        },
                    )
                });
            Some(identities.collect())
        }
        _ => {
            let entry = |matcher: &Value| {
                matcher["serverCommand"]
                    .as_array()
                    .map_or(json!({ "url": matcher["serverUrl"] }), |words| argv(words))
            };
            Some(
                settings["allowedMcpServers"]
                    .as_array()?
                    .iter()
                    .enumerate()
                    .map(|(at, matcher)| (format!("s{at:03}"), entry(matcher)))
                    .collect(),
            )
        }
    }
}

/// Our allowlist for a recorded policy, if the lists in that policy are ones that we would write.
fn could_have_generated(client: &str, settings: &Value) -> Option<Allowlist> {
    let grants = releases_of(client, settings)?
        .into_iter()
        .map(|(alias, entry)| {
            let draft = draft(&entry);
            // An unpinned launch would be refused, but says as much about matching as a pinned one.
            let is_acceptable = draft
                .problems
                .iter()
                .all(|problem| problem.message.contains("not pinned"));
            is_acceptable.then(|| grant(Arc::new(Release::new(0, alias, draft.spec))))
        });
    let allowlist = Allowlist::new(
        Policy {
            grants: grants.collect::<Option<_>>()?,
            ..Policy::default()
        },
        0,
    );
    let ours = clients::by_id(client).unwrap().policy_files[0].document(&allowlist, Os::Linux);
    settings
        .as_object()?
        .iter()
        .all(|(key, value)| ours.get(key) == Some(value))
        .then_some(allowlist)
}

#[test]
fn we_never_allow_what_a_client_blocked_under_a_policy_like_ours() {
    const NEEDS_MORE: [&str; 9] = [
        "scope",
        "userSettings",
        "projectSettings",
        "dropIns",
        "managedMcp",
        "managedConfig",
        "flags",
        "settingsMode",
        "trusted",
    ];
    for (client, at_least) in [
        ("copilot", 60),
        ("claude-code", 30),
        ("codex", 12),
        ("gemini", 1),
    ] {
        let (mut checked, mut wrong) = (0, Vec::new());
        for case in load(format!("{client}.json")).as_array().unwrap() {
            let toml = |text: &Value| {
                document::parse(text.as_str()?, Syntax::Toml)
                    .ok()
                    .map(|root| root.to_json())
            };
            let settings = if client == "codex" {
                toml(&case["settings"]).unwrap_or_default()
            } else {
                case["settings"].clone()
            };
            let is_plain = case["verdict"] == "blocked"
                && NEEDS_MORE.iter().all(|key| case.get(key).is_none());
            let Some(allowlist) = could_have_generated(client, &settings).filter(|_| is_plain)
            else {
                continue;
            };
            let (path, text) = match client {
                "codex" => (
                    ".codex/config.toml",
                    case["server"].as_str().unwrap().to_owned(),
                ),
                _ => {
                    let path = if client == "gemini" {
                        ".gemini/settings.json"
                    } else {
                        ".mcp.json"
                    };
                    (
                        path,
                        json!({ "mcpServers": { case["name"].as_str().unwrap(): case["server"] } })
                            .to_string(),
                    )
                }
            };
            let findings = scan(&allowlist, Format::at(path).unwrap(), &text);
            checked += 1;
            // Only the Windows policy admits `cmd /c`, and an entry that a client cannot load runs
            // nothing.
            let is_excepted = |rule: &str| ["not-portable", "client-ignores"].contains(&rule);
            if !findings
                .iter()
                .any(|finding| finding.is_error() || is_excepted(finding.rule.id()))
            {
                wrong.push(case["id"].clone());
            }
        }
        assert!(
            wrong.is_empty() && checked >= at_least,
            "{client}: {checked} cases checked, passed wrongly: {wrong:?}"
        );
    }
}
