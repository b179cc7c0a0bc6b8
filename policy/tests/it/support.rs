use std::sync::Arc;

use mcpolicy_policy::allowlist::{Allowlist, Grant, Policy};
use mcpolicy_policy::clients::files::{Config, Format};
use mcpolicy_policy::clients::{self, read_entry};
use mcpolicy_policy::finding::Finding;
use mcpolicy_policy::judge::{Context, judge, judge_file};
use mcpolicy_policy::read::document::Node;
use mcpolicy_policy::release::{Draft, Release};
use mcpolicy_policy::snippet;
use mcpolicy_policy::text::Span;
use serde_json::{Value, json};

pub const DIGEST: &str = "sha256:2e7d2c03a9507ae265ecf5b5356885a53393a2029d241394997265a1a25aefc6";

/// A command line or URL as an entry.
pub fn line(text: &str) -> Value {
    snippet::read(text).unwrap().remove(0).1
}

pub fn with(mut entry: Value, more: Value) -> Value {
    entry
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    entry
}

pub fn draft(entry: &Value) -> Draft {
    draft_as("", entry)
}

pub fn draft_as(alias: &str, entry: &Value) -> Draft {
    let trusted_indexes = ["https://index.example.com/npm".into()];
    Draft::new(
        &read_entry(alias, Span::default(), &Node::from(entry)),
        &trusted_indexes,
    )
}

pub fn release(id: usize, alias: &str, entry: &Value) -> Arc<Release> {
    let draft = draft(entry);
    assert_eq!(draft.problems, [], "{entry}");
    Arc::new(Release::new(id as i64, alias.into(), draft.spec))
}

pub fn grant(release: Arc<Release>) -> Grant {
    Grant {
        release,
        optional: false,
        until: None,
        sunset: None,
        repositories: Vec::new(),
    }
}

/// A policy that grants these entries; the first of an alias is current.
pub fn policy(servers: &[(&str, Value)]) -> Policy {
    let grants = servers
        .iter()
        .enumerate()
        .map(|(at, (alias, entry))| grant(release(at + 1, alias, entry)))
        .collect();
    Policy {
        team: "web".into(),
        revision: 7,
        grants,
        ..Policy::default()
    }
}

pub fn allowlist(servers: &[(&str, Value)]) -> Allowlist {
    Allowlist::new(policy(servers), 0)
}

/// One of each kind of release.
pub fn catalogue() -> Vec<(&'static str, Value)> {
    vec![
        (
            "notes",
            with(
                line("npx -y @example/notes-mcp@2.4.0"),
                json!({ "env": { "NOTES_TOKEN": "${NOTES_TOKEN}", "MODE": "ro" } }),
            ),
        ),
        (
            "notes",
            with(
                line("npx -y @example/notes-mcp@2.5.0"),
                json!({ "env": { "NOTES_TOKEN": "${NOTES_TOKEN}", "MODE": "ro" } }),
            ),
        ),
        ("files", line("npx -y example-files@1.0.0 '${DIR}'")),
        (
            "time",
            with(
                line("uvx example-time==1.2"),
                json!({ "tools": ["now"], "deniedTools": ["set.zone"], "timeout": 5000 }),
            ),
        ),
        (
            "image",
            with(
                line(&format!("docker run -i --rm example/fetch@{DIGEST}")),
                json!({ "sandbox": { "network": { "allowedDomains": ["example.com"] } } }),
            ),
        ),
        (
            "docs",
            json!({ "url": "https://docs.example.com/mcp", "headers": { "Authorization": "Bearer ${DOCS_TOKEN}" } }),
        ),
        (
            "events",
            json!({ "type": "sse", "url": "https://events.example.com/sse", "oauth": { "clientId": "abc", "scopes": ["read"] } }),
        ),
        ("socket", line("unix:///run/example.sock#/mcp")),
    ]
}

pub fn findings(allowlist: &Allowlist, client: &str, name: &str, entry: &Value) -> Vec<Finding> {
    let node = Node::from(entry);
    judge(
        allowlist,
        &read_entry(name, Span::default(), &node),
        Context::bare(clients::by_id(client).unwrap()),
    )
    .findings
}

pub fn rules(findings: &[Finding]) -> Vec<&'static str> {
    findings.iter().map(|finding| finding.rule.id()).collect()
}

pub fn scan(allowlist: &Allowlist, format: Format, text: &str) -> Vec<Finding> {
    let config = match Config::parse(text, format) {
        Ok(config) => config,
        Err(error) => return vec![error.into()],
    };
    let verdict = judge_file(
        allowlist,
        &config,
        &config.contents(),
        Context::bare(format.client),
    );
    verdict
        .findings
        .into_iter()
        .chain(
            verdict
                .servers
                .into_iter()
                .flat_map(|server| server.findings),
        )
        .collect()
}

pub fn notes(text: &str) -> Value {
    with(line(text), json!({ "env": { "MODE": "ro" } }))
}
