use std::sync::Arc;

use mcpolicy_policy::allowlist::block::{Block, BlockTarget};
use mcpolicy_policy::allowlist::{Allowlist, Denials, Exemption, Mode, Policy, Revocation};
use mcpolicy_policy::clients::files::Format;
use mcpolicy_policy::clients::{self, read_entry};
use mcpolicy_policy::judge::{Context, judge, judge_package, judge_url};
use mcpolicy_policy::read::document::Node;
use mcpolicy_policy::release::fingerprint;
use mcpolicy_policy::resolve::package::Package;
use mcpolicy_policy::text::Span;
use serde_json::{Value, json};

use crate::support::{allowlist, catalogue, findings, line, policy, release, rules, scan, with};

fn notes(text: &str) -> Value {
    with(line(text), json!({ "env": { "MODE": "ro" } }))
}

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
            &["name-mismatch"],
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
fn no_finding_holds_a_credential() {
    let allowlist = allowlist(&catalogue());
    for entry in [
        notes("npx -y @example/notes-mcp@2.4.0 --token=abc123def456"),
        notes("npx -y unknown --password abc123def456"),
        line("npx --registry https://u:abc123def456@x.example -y @example/notes-mcp@2.4.0"),
        json!({ "url": "https://u:abc123def456@other.example/mcp?key=abc123def456", "headers": { "X-Token": "abc123def456" } }),
    ] {
        let found = findings(&allowlist, "portable", "notes", &entry);
        assert!(rules(&found).contains(&"hardcoded-secret"), "{entry}");
        assert!(!format!("{found:?}").contains("abc123def456"), "{found:?}");
    }
}

fn taken_away(allowed: &[(&str, Value)], revoked: &Value) -> Policy {
    let block = BlockTarget {
        package: Some("pkg:npm/bad".into()),
        versions: Some(">=2.0.0".into()),
        host: None,
    };
    let blocks = vec![Block {
        id: 1,
        coverage: block.try_into().unwrap(),
        reason: "malware".into(),
    }];
    let revoked = vec![Revocation {
        release: release(99, "a", revoked),
        reason: "leaks".into(),
    }];
    Policy {
        denials: Arc::new(Denials::new(blocks, revoked, Vec::new())),
        ..policy(allowed)
    }
}

#[test]
fn a_revocation_holds_however_the_launcher_is_spelt_and_spares_a_corrected_launch() {
    let corrected = [("a", line("npx -y a@1.0.0 --read-only"))];
    let allowlist = Allowlist::new(
        Policy {
            mode: Mode::Monitor,
            ..taken_away(&corrected, &line("npx -y a@1.0.0"))
        },
        0,
    );
    for text in [
        "npx -y a@1.0.0",
        "bunx a@v1.0.0",
        "cmd /c npx --yes a@1.0.0",
        "X=1 pnpm dlx a@1.0.0",
        "npx -p a@1.0.0 a-bin",
    ] {
        let found = findings(&allowlist, "portable", "a", &line(text));
        assert!(
            found[0].rule.id() == "revoked" && found[0].is_error(),
            "{text}: {found:?}"
        );
    }
    assert_eq!(findings(&allowlist, "portable", "a", &corrected[0].1), []);

    let allowlist = Allowlist::new(
        taken_away(
            &[("a", line("MODE=ro npx -y a@1.0.0"))],
            &line("MODE=rw npx -y a@1.0.0"),
        ),
        0,
    );
    assert_eq!(
        findings(&allowlist, "portable", "a", &line("MODE=ro npx -y a@1.0.0")),
        []
    );
    assert!(
        rules(&findings(
            &allowlist,
            "portable",
            "a",
            &line("MODE=rw npx -y a@1.0.0")
        ))
        .contains(&"revoked")
    );
}

#[test]
fn an_exemption_covers_one_entry_in_one_repository_until_its_date_and_never_a_block() {
    let (kept, blocked) = (line("npx old-tool"), line("npx bad@2.1.0"));
    let exempt = |entry: &Value| Exemption {
        repository: "acme/app".into(),
        fingerprint: fingerprint(&read_entry("", Span::default(), &Node::from(entry))),
        until: 100,
    };
    let policy = Policy {
        exemptions: Arc::new(vec![exempt(&kept), exempt(&blocked)]),
        ..taken_away(&[], &line("npx a@1.0.0"))
    };
    let is_allowed = |entry: &Value, repository, now| {
        let context = Context {
            repository: Some(repository),
            ..Context::bare(&clients::portable::CLIENT)
        };
        judge(
            &Allowlist::new(policy.clone(), now),
            &read_entry("x", Span::default(), &Node::from(entry)),
            context,
        )
        .is_allowed()
    };
    assert!(is_allowed(&kept, "git.example.com/acme/app", 99));
    assert!(!is_allowed(&kept, "git.example.com/acme/app", 100));
    assert!(!is_allowed(&kept, "git.example.com/acme/other", 99));
    assert!(!is_allowed(
        &line("NODE_OPTIONS=-r npx old-tool"),
        "acme/app",
        99
    ));
    assert!(!is_allowed(&blocked, "acme/app", 99));
}

#[test]
fn an_expiry_holds_offline_and_the_next_release_takes_over() {
    let mut policy = policy(&[("a", line("npx a@1.0.0")), ("a", line("npx a@2.0.0"))]);
    policy.grants[0].until = Some(100);
    let current = |now| {
        Allowlist::new(policy.clone(), now).server("a")[0]
            .release
            .launch()
            .line()
    };
    assert_eq!(
        (current(99), current(100)),
        ("npx a@1.0.0".into(), "npx a@2.0.0".into())
    );
}

#[test]
fn an_artifact_is_judged_alone() {
    let allowlist = Allowlist::new(taken_away(&catalogue(), &line("npx a@1.0.0")), 0);
    for (purl, expected) in [
        ("pkg:npm/%40example/notes-mcp@2.4.0", &[][..]),
        ("pkg:pypi/Example_Time@1.2.0", &[]),
        (
            "pkg:npm/@example/notes-mcp@9.0.0",
            &["version-not-approved"],
        ),
        ("pkg:npm/@example/notes-mcp", &["unpinned"]),
        ("pkg:npm/a@1.0.0", &["revoked"]),
        ("pkg:npm/bad@2.0.0", &["blocked"]),
        ("pkg:npm/bad@1.0.0", &["not-approved"]),
    ] {
        assert_eq!(
            rules(&judge_package(&allowlist, &Package::from_purl(purl).unwrap()).findings),
            expected,
            "{purl}"
        );
    }
    assert!(judge_url(&allowlist, "https://docs.example.com/mcp").is_allowed());
    assert!(!judge_url(&allowlist, "https://docs.example.com/mcp?admin=1").is_allowed());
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

#[test]
fn a_short_flag_is_a_password_only_beside_a_user_name() {
    for (text, is_secret) in [
        ("npx db@1.0.0 -u root -p Sekret5", true),
        ("npx db@1.0.0 -p Sekret5 --user root", true),
        ("docker run -u root -p 8080:80 image", false),
        ("python -u server.py -p reports", false),
        ("npx -p tools run", false),
    ] {
        let found = findings(&allowlist(&[]), "portable", "a", &line(text));
        assert_eq!(
            rules(&found).contains(&"hardcoded-secret"),
            is_secret,
            "{text}"
        );
        assert!(!format!("{found:?}").contains("Sekret5"));
    }
}

#[test]
fn a_credential_in_a_comment_is_found_and_prose_is_not() {
    for (path, text, expected) in [
        (
            ".vscode/mcp.json",
            "{\"servers\": {\n// \"a\": {\"env\": {\"API_KEY\": \"abc123def\"}}\n}}",
            1,
        ),
        (
            ".codex/config.toml",
            "# [mcp_servers.a]\n# args = ['postgres://app:abc123def@db/app']\n",
            1,
        ),
        (
            "a.agent.md",
            "---\nmcp-servers: {} # was ghp_EXAMPLEu7kDqcRvVwpF5WhqU37\n---\n",
            1,
        ),
        (
            ".vscode/mcp.json",
            "{\"servers\": {} // password: stored in the vault; token: user's own; \"TOKEN\": \"<yours>\"\n}",
            0,
        ),
        (
            ".vscode/settings.json",
            "{ // \"other.password\": \"abc123def\"\n}",
            0,
        ),
    ] {
        let found = scan(&allowlist(&[]), Format::at(path).unwrap(), text);
        assert_eq!(rules(&found), vec!["hardcoded-secret"; expected], "{text}");
    }
}
