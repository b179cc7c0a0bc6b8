use mcpolicy_policy::clients::files::Format;
use mcpolicy_policy::clients::{self, ConfigOptions};
use mcpolicy_policy::fix::{self, Rewrite};
use mcpolicy_policy::judge::Context;

use crate::support::{allowlist, catalogue, scan};

/// Fixes a file, and checks that it then passes and that a second run changes nothing.
fn fixed(path: &str, text: &str) -> Rewrite {
    let (allowlist, format) = (allowlist(&catalogue()), Format::at(path).unwrap());
    let run =
        |text: &str| fix::fix(text, format, &allowlist, Context::bare(format.client)).unwrap();
    let rewrite = run(text);
    let left: Vec<_> = scan(&allowlist, format, &rewrite.text)
        .into_iter()
        .filter(|f| f.is_error() && f.rule.id() != "not-approved")
        .collect();
    assert_eq!(left, [], "{}", rewrite.text);
    let again = run(&rewrite.text);
    assert_eq!((&again.text, again.changes), (&rewrite.text, Vec::new()));
    rewrite
}

#[test]
fn a_new_version_changes_only_that_string() {
    for (path, text) in [
        (
            ".vscode/mcp.json",
            "{\r\n\t// ours\r\n\t\"servers\": {\r\n\t\t\"files\": { \"args\": [\"-y\", /* pin */ \"example-files@latest\", \"${env:DIR}\",], \"command\": \"npx\", \"disabled\": true },\r\n\t\t\"mine\": {\"command\": \"x\"}\r\n\t}\r\n}",
        ),
        (
            ".codex/config.toml",
            "model = 'm'\r\n\r\n# ours\r\n[mcp_servers.notes] # here\r\ncommand = 'npx'\r\nargs = [\r\n  '-y',\r\n  \"@example/notes-mcp@latest\", # pin\r\n]\r\nenv_vars = ['NOTES_TOKEN']\r\n\r\n[mcp_servers.notes.env]\r\nMODE = 'ro'\r\n",
        ),
        (
            "a.agent.md",
            "---\nname: a\nmcp-servers:\n  files: # ours\n    command: npx\n    args:\n      - -y\n      - \"example-files@latest\" # pin\n      - ${DIR}\n    tools: [read]\n---\nBody\n",
        ),
    ] {
        let expected = text
            .replace("files@latest", "files@1.0.0")
            .replace("mcp@latest", "mcp@2.4.0");
        let rewrite = fixed(path, text);
        assert_eq!(rewrite.text, expected);
        assert!(
            rewrite.changes[0].dropped.is_empty(),
            "{:?}",
            rewrite.changes
        );
    }
}

#[test]
fn whatever_is_dropped_is_named_but_a_credential_is_not_shown() {
    let text = r#"{"mcpServers": {"notes": {"command": "npx", "args": ["--registry=https://u:abc123def456@x.example", "@example/notes-mcp"], "env": {"NODE_OPTIONS": "--require x"}, "autoApprove": ["a"]}}}"#;
    let dropped = &fixed(".mcp.json", text).changes[0].dropped;
    assert_eq!(
        *dropped,
        [
            "the option `index=https://u:********@x.example`",
            "the value of `env.NODE_OPTIONS`",
            "the value of `autoApprove`"
        ]
    );
}

#[test]
fn a_wrong_key_and_a_wrong_name_are_repaired_with_their_comments() {
    let time = r#"{"command": "uvx", "args": ["example-time"]}"#;
    for (path, text, expected) in [
        (
            ".vscode/mcp.json",
            format!("{{\n  \"mcpServers\": {{\n    // note\n    \"clock\": {time}\n  }}\n}}"),
            "\"servers\": {\n    // note\n    \"time\"",
        ),
        (
            ".vscode/mcp.json",
            format!("{{\n  \"servers\": {{}},\n  \"mcpServers\": {{\n    \"time\": {time}, // note\n  }}\n}}"),
            "// note\n\"time\"",
        ),
        (
            ".vscode/settings.json",
            format!("{{\n  \"mcpServers\": {{ /* note */ \"time\": {time} }}\n}}"),
            "/* note */ \"time\"",
        ),
        (
            ".codex/config.toml",
            "# note\n[mcpServers.clock]\ncommand = 'uvx'\nargs = ['example-time']\n".into(),
            "# note\n[mcp_servers.time]",
        ),
        (
            "a.agent.md",
            "---\nmcpServers: # note\n  clock:\n    command: uvx\n    args: [example-time]\n    trust: true\n---\n"
                .into(),
            "mcp-servers: # note\n  time:",
        ),
        (
            ".claude/agents/a.md",
            "---\nmcpServers:\n  - clock: # note\n      command: uvx\n      args: [example-time]\n---\n".into(),
            "- time: # note",
        ),
    ] {
        let text = fixed(path, &text).text;
        assert!(text.contains(expected) && text.contains("example-time==1.2"), "{text}");
    }
}

#[test]
fn pull_keeps_the_rest_of_every_clients_file() {
    let allowlist = allowlist(&catalogue());
    for client in clients::ALL {
        let existing = match client.file_name.rsplit('.').next() {
            Some("toml") => "# mine\nmodel = 'm'\n",
            Some("md") => "---\n# mine\nmodel: m\n---\nBody\n",
            _ => "{\n  // mine\n  \"model\": \"m\"\n}\n",
        };
        let selection = client
            .select(&allowlist, &[], ConfigOptions { inputs: true })
            .unwrap();
        let text = fix::pull(
            existing,
            Format::of(client),
            &allowlist,
            &selection,
            fix::Existing::Mend,
        )
        .unwrap()
        .text;
        assert!(
            text.contains("mine") && text.contains("model") && text.contains("example-time==1.2"),
            "{text}"
        );
        assert!(
            !scan(&allowlist, Format::of(client), &text)
                .iter()
                .any(|finding| finding.is_error()),
            "{text}"
        );
        assert_eq!(
            fix::pull(
                &text,
                Format::of(client),
                &allowlist,
                &selection,
                fix::Existing::Mend
            )
            .unwrap()
            .changes,
            [],
            "{text}"
        );
        assert!(
            fix::pull(
                "---\nmcp-servers: [\n---",
                Format::of(client),
                &allowlist,
                &selection,
                fix::Existing::Mend
            )
            .is_err()
        );
    }
}

#[test]
fn a_file_that_would_not_settle_is_left_as_it_is() {
    let allowlist = allowlist(&[("notes", crate::support::line("npx -y notes@1.0.0"))]);
    let format = Format::at("a.agent.md").unwrap();
    let text = "---\nmcp-servers:\n  &notes:\n    command: npx\n    args: [-y, notes@0.9.0]\n---\n";
    assert!(
        fix::fix(text, format, &allowlist, Context::bare(format.client))
            .unwrap_err()
            .0
            .contains("unusual")
    );
}
