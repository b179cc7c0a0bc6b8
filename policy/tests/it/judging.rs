use crate::support::notes;

use mcpolicy_policy::clients::files::Format;
use serde_json::{Value, json};

use crate::support::{allowlist, catalogue, findings, line, rules, scan, with};

#[test]
fn each_difference_has_its_rule() {
    let allowlist = allowlist(&catalogue());
    let good = || notes("npx -y @example/notes-mcp@2.4.0");
    let docs = |headers: Value| json!({ "type": "http", "url": "https://docs.example.com/mcp", "headers": headers });
    let cases: Vec<(&str, &str, Value, &[&str])> = vec![
        ("portable", "any-name", good(), &[]),
        (
            "portable",
            "notes",
            notes("npx -y @example/notes-mcp@2.5.0"),
            &[],
        ),
        (
            "portable",
            "notes",
            notes("npx -y @example/notes-mcp@2.6.0"),
            &["version-not-approved"],
        ),
        (
            "portable",
            "notes",
            notes("npx -y @example/notes-mcp"),
            &["unpinned"],
        ),
        (
            "portable",
            "notes",
            notes("npx --yes @example/notes-mcp@2.4.0"),
            &["launch-mismatch"],
        ),
        (
            "portable",
            "notes",
            notes("npx -y @example/notes-mcp@2.4.0 ''"),
            &["launch-mismatch"],
        ),
        (
            "portable",
            "notes",
            notes("cmd /c npx -y @example/notes-mcp@2.4.0"),
            &["not-portable"],
        ),
        (
            "portable",
            "notes",
            line("npx -y @example/notes-mcp@2.4.0"),
            &["env-not-approved"],
        ),
        (
            "portable",
            "notes",
            line("npx -y other@1.0.0"),
            &["not-approved"],
        ),
        (
            "portable",
            "notes",
            with(
                good(),
                json!({ "env": { "MODE": "ro", "NOTES_TOKEN": "${OTHER}" } }),
            ),
            &[],
        ),
        (
            "portable",
            "notes",
            with(
                good(),
                json!({ "env": { "MODE": "ro", "NOTES_TOKEN": "$OTHER" } }),
            ),
            &["client-ignores"],
        ),
        (
            "portable",
            "notes",
            with(good(), json!({ "env": { "MODE": "${MODE:-rw}" } })),
            &["env-not-approved"],
        ),
        (
            "portable",
            "notes",
            with(
                good(),
                json!({ "env": { "MODE": "ro", "NODE_OPTIONS": "-r ./x" } }),
            ),
            &["env-not-approved"],
        ),
        (
            "portable",
            "notes",
            with(
                good(),
                json!({ "env": null, "environment": { "MODE": "ro" } }),
            ),
            &["launch-mismatch"],
        ),
        (
            "portable",
            "notes",
            with(good(), json!({ "url": "https://other.example/" })),
            &["launch-mismatch"],
        ),
        (
            "portable",
            "notes",
            with(good(), json!({ "cwd": "x", "extra": 1 })),
            &["env-not-approved", "risky-setting"],
        ),
        (
            "portable",
            "files",
            line("npx -y example-files@1.0.0 /"),
            &["launch-mismatch"],
        ),
        (
            "portable",
            "files",
            line("cmd /c npx -y example-files@1.0.0 '${DIR}'"),
            &["launch-mismatch"],
        ),
        (
            "vscode",
            "files",
            line("npx -y example-files@1.0.0 '${env:DIR}'"),
            &[],
        ),
        (
            "vscode",
            "files",
            line("npx -y example-files@1.0.0 '${DIR}'"),
            &["launch-mismatch"],
        ),
        (
            "portable",
            "clock",
            line("uvx example-time==1.2"),
            &["name-mismatch", "limit-weakened"],
        ),
        ("codex", "other", good(), &["name-mismatch"]),
        (
            "gemini",
            "notes",
            notes("npx -y @example/notes-mcp@2.5.0"),
            &["launch-mismatch"],
        ),
        (
            "gemini",
            "notes",
            with(good(), json!({ "trust": true })),
            &["policy-override"],
        ),
        (
            "vscode",
            "notes",
            with(good(), json!({ "sandboxEnabled": true })),
            &["policy-override"],
        ),
        (
            "portable",
            "docs",
            docs(json!({ "authorization": "Bearer ${DOCS_TOKEN}" })),
            &[],
        ),
        (
            "portable",
            "docs",
            docs(json!({ "Authorization": "Bearer ${AWS_SECRET}" })),
            &["env-not-approved"],
        ),
        (
            "portable",
            "docs",
            with(docs(json!({})), json!({ "type": "sse" })),
            &["launch-mismatch"],
        ),
        (
            "portable",
            "docs",
            with(
                docs(json!({})),
                json!({ "oauth": { "authServerMetadataUrl": "https://x.example" } }),
            ),
            &["env-not-approved"],
        ),
        (
            "portable",
            "docs",
            with(
                docs(json!({})),
                json!({ "url": "https://docs.example.com/mcp/" }),
            ),
            &["launch-mismatch"],
        ),
        (
            "portable",
            "docs",
            with(
                docs(json!({})),
                json!({ "url": "https://docs.example.com/mcp/x" }),
            ),
            &["not-approved"],
        ),
        (
            "portable",
            "docs",
            line("npx mcp-remote@1.0.0 https://docs.example.com/mcp"),
            &["launch-mismatch"],
        ),
        ("codex", "notes", json!({ "enabled": false }), &[]),
        (
            "codex",
            "notes",
            json!({ "args": ["-y", "other"] }),
            &["env-not-approved", "not-approved"],
        ),
    ];
    for (client, name, entry, expected) in cases {
        assert_eq!(
            rules(&findings(&allowlist, client, name, &entry)),
            expected,
            "{client} {entry}"
        );
    }
}

#[test]
fn a_server_is_found_in_every_place_that_can_define_one() {
    let entry = r#"{"command": "npx", "args": ["x"]}"#;
    let wrapped = format!(r#"{{"mcpServers": {{"s": {entry}}}}}"#);
    let paths = "a/b/.mcp.json .MCP.json .github/mcp.json .cursor/mcp.json .kiro/settings/mcp.json .kiro/agents/a.json .amazonq/mcp.json \
        .amazonq/cli-agents/a.json .devin/mcp_config.json p/.claude-plugin/plugin.json gemini-extension.json .claude/settings.json";
    let mut files: Vec<_> = paths
        .split_whitespace()
        .map(|path| (path, wrapped.clone()))
        .collect();
    files.extend([
        (".mcp.json", format!(r#"{{"servers": {entry}}}"#)),
        (
            ".mcp.json",
            format!(r#"{{"mcpServers": {{}}, "s": {entry}}}"#),
        ),
        (".mcp.json", format!(r#"{{"mcp\u0053ervers": [{entry}]}}"#)),
        (
            ".mcp.json",
            format!(r#"{{"mcpServers": {{"command": {entry}}}}}"#),
        ),
        (
            ".mcp.json",
            format!(r#"{{"mcpServers": {{"url": "", "s": {entry}}}}}"#),
        ),
        (
            ".vscode/mcp.json",
            format!(r#"{{"servers": {{"command": "x", "s": {entry}}}}}"#),
        ),
        (
            ".vscode/mcp.json",
            format!(r#"{{"servers": {{"s": {{"config": {entry}}}}}}}"#),
        ),
        (
            ".vscode/settings.json",
            format!(r#"{{"mcp.servers": {{"s": {entry}}}}}"#),
        ),
        (
            ".claude.json",
            format!(r#"{{"projects": {{"/a.b": {wrapped}}}}}"#),
        ),
        (
            "opencode.jsonc",
            r#"{"mcp": {"servers": {"s": {"command": ["npx", "x"]}}}}"#.into(),
        ),
        (
            ".claude/agents/x/a.md",
            format!("---\nmcpServers:\n  - known\n  - s: {entry}\n---\n"),
        ),
        (
            ".github/agents/a.md",
            format!("---\nshared: &e {entry}\nmcp-servers:\n  s: *e\n---\n"),
        ),
    ]);
    for (path, text) in files {
        let found = scan(&allowlist(&[]), Format::at(path).unwrap(), &text);
        assert!(
            found
                .iter()
                .any(|finding| finding.problem.starts_with("`x` is not approved")),
            "{path} {text}: {found:?}"
        );
    }
}

#[test]
fn letting_claude_code_call_mcp_tools_unasked_is_a_warning() {
    for permissions in [
        r#"{"allow": ["Bash(ls)", "mcp__notes"]}"#,
        r#"{"defaultMode": "bypassPermissions"}"#,
    ] {
        let (format, text) = (
            Format::at(".claude/settings.json").unwrap(),
            format!(r#"{{"permissions": {permissions}}}"#),
        );
        assert_eq!(
            rules(&scan(&allowlist(&[]), format, &text)),
            ["risky-setting"]
        );
    }
}

#[test]
fn ordinary_files_raise_no_alarm() {
    for (path, text) in [
        (
            ".claude/agents/a.md",
            "---\nname: a\ndescription: Use when: a test fails. Example: this\n---\n",
        ),
        (
            ".claude/settings.json",
            r#"{"env": {"CLAUDE_CODE_ENABLE_TELEMETRY": "1"}, "permissions": {"allow": ["Bash(ls)"]}}"#,
        ),
        (
            ".vscode/settings.json",
            r#"{"editor.tabSize": 2, "editor.tabSize": 4, "servers": {"port": 80}, "chat.mcp.autostart": "never"}"#,
        ),
        (".gemini/settings.json", r#"{"mcp": {"excluded": ["a"]}}"#),
    ] {
        assert_eq!(
            scan(&allowlist(&[]), Format::at(path).unwrap(), text),
            [],
            "{path}"
        );
    }
    assert!(
        [
            "package.json",
            "docs/mcp.json",
            "settings.json",
            "README.md",
            "agents/a.md"
        ]
        .iter()
        .all(|path| Format::at(path).is_none())
    );
}

#[test]
fn a_document_past_a_limit_is_refused() {
    let doubling: String = (1..30)
        .map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1))
        .collect();
    for (path, text, limit) in [
        (".mcp.json", "[".repeat(100_000), "64 levels"),
        (
            ".mcp.json",
            format!(r#"{{"a": {}{}}}"#, "[".repeat(64), "]".repeat(64)),
            "64 levels",
        ),
        (
            ".codex/config.toml",
            format!("[{}]", vec!["a"; 70].join(".")),
            "64 levels",
        ),
        (
            "a.agent.md",
            format!(
                "---\nmcp-servers: {}{}\n---",
                "[".repeat(70),
                "]".repeat(70)
            ),
            "64 levels",
        ),
        (
            "a.agent.md",
            format!("---\nmcp-servers: &a0 x\n{doubling}---"),
            "1 MiB",
        ),
    ] {
        let found = scan(&allowlist(&[]), Format::at(path).unwrap(), &text);
        assert!(
            rules(&found) == ["syntax"] && found[0].problem.contains(limit),
            "{path}: {found:?}"
        );
    }
}

#[test]
fn a_mismatch_says_how_the_arguments_differ() {
    let allowlist = allowlist(&[("a", line("npx -y a@1.0.0 --read-only"))]);
    for (entry, problem) in [
        (
            line("npx a@1.0.0 --read-only"),
            "`-y` is missing before `a@1.0.0`",
        ),
        (
            line("npx -y -q a@1.0.0 --read-only"),
            "`args[1]`, `-q`, is not part of the release",
        ),
        (
            line("npx --yes a@1.0.0 --read-only"),
            "`args[0]` is `--yes` where the release has `-y`",
        ),
        (
            json!({ "command": "npx -y a@1.0.0 --read-only" }),
            "`command` holds the arguments too, which belong in `args`",
        ),
    ] {
        assert_eq!(
            findings(&allowlist, "portable", "a", &entry)[0].problem,
            problem
        );
    }
}
