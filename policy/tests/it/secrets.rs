//! Credentials that are written out.
use crate::support::notes;
use crate::support::{allowlist, catalogue, findings, line, rules, scan};
use mcpolicy_policy::clients::files::Format;
use serde_json::json;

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
