use std::sync::Arc;

use mcpolicy_policy::allowlist::block::{Block, BlockTarget};
use mcpolicy_policy::allowlist::settings::Settings;
use mcpolicy_policy::allowlist::{Allowlist, Denials, Mode, Policy, Revocation};
use mcpolicy_policy::clients::managed;
use mcpolicy_policy::clients::{self, ConfigOptions, Os, copilot, vscode};
use serde_json::{Value, json};

use crate::support::{allowlist, catalogue, line, policy, release};

fn text(bytes: &[u8]) -> String {
    match bytes.strip_prefix(&[0xff, 0xfe]) {
        Some(wide) => String::from_utf16(
            &wide
                .as_chunks()
                .0
                .iter()
                .map(|pair| u16::from_le_bytes(*pair))
                .collect::<Vec<_>>(),
        )
        .unwrap(),
        None => String::from_utf8(bytes.to_vec()).unwrap(),
    }
}

fn main_file(client: &str, allowlist: &Allowlist) -> String {
    text(&managed::outputs(clients::by_id(client).unwrap(), allowlist, Os::Linux).unwrap()[0].bytes)
}

fn denials(revoked: impl Iterator<Item = String>) -> Arc<Denials> {
    let host = BlockTarget {
        package: None,
        versions: None,
        host: Some("bad.example".into()),
    };
    let blocks = vec![Block {
        id: 1,
        coverage: host.try_into().unwrap(),
        reason: String::new(),
    }];
    let revoked = revoked
        .map(|text| Revocation {
            release: release(90, "old", &line(&text)),
            reason: String::new(),
        })
        .collect();
    Arc::new(Denials::new(blocks, revoked, Vec::new()))
}

#[test]
fn every_clients_files_are_as_reviewed() {
    let allowlist = Allowlist::new(
        Policy {
            denials: denials(["npx old@1.0.0".into()].into_iter()),
            ..policy(&catalogue())
        },
        0,
    );
    for client in clients::ALL {
        let selection = client
            .select(&allowlist, &[], ConfigOptions::default())
            .unwrap();
        let mut page = format!("=== {}\n{}", client.file_name, client.render(&selection));
        page.extend(
            client
                .left_out(&allowlist)
                .iter()
                .map(|(grant, why)| format!("left out {}: {why}\n", grant.release.launch().line())),
        );
        let mut seen = Vec::new();
        for os in Os::ALL {
            for output in managed::outputs(client, &allowlist, os).unwrap() {
                page += &format!("\n=== {} {}: {}\n", os.as_str(), output.name, output.place);
                if !seen.contains(&output.bytes) {
                    page += &text(&output.bytes);
                    seen.push(output.bytes);
                }
            }
        }
        insta::assert_snapshot!(client.id, page);
    }
}

#[test]
fn an_empty_allowlist_allows_nothing_in_any_client() {
    let empty = allowlist(&[]);
    assert_eq!(main_file("copilot", &empty), r#"{"allowedMcpServers":[]}"#);
    assert!(main_file("claude-code", &empty).contains("\"allowedMcpServers\": []"));
    assert!(main_file("codex", &empty).starts_with("[mcp_servers]\n"));
    assert!(
        ["gemini", "cursor", "windsurf"]
            .iter()
            .all(|client| main_file(client, &empty).contains(clients::PLACEHOLDER))
    );
}

#[test]
fn monitor_mode_carries_only_denials() {
    let monitor = Allowlist::new(
        Policy {
            mode: Mode::Monitor,
            denials: denials(["npx old@1.0.0".into()].into_iter()),
            ..policy(&catalogue())
        },
        0,
    );
    for client in ["copilot", "claude-code", "gemini", "opencode"] {
        let file = main_file(client, &monitor);
        assert!(
            file.contains("old") && !file.to_lowercase().contains("allow"),
            "{file}"
        );
    }
    assert_eq!(main_file("codex", &monitor), "");
}

#[test]
fn copilots_deny_list_is_trimmed_to_fit_and_its_allowlist_never_is() {
    let servers = |count| {
        (0..count)
            .map(|n| ("a", line(&format!("npx -y example-package@1.0.{n}"))))
            .collect::<Vec<_>>()
    };
    let revoked = denials((0..2000).map(|n| format!("npx old@1.0.{n}")));
    let file = main_file(
        "copilot",
        &Allowlist::new(
            Policy {
                denials: revoked,
                ..policy(&servers(500))
            },
            0,
        ),
    );
    let parsed: Value = serde_json::from_str(&file).unwrap();
    assert!(file.len() <= copilot::SIZE_LIMIT && file.len() > copilot::SIZE_LIMIT - 60);
    assert_eq!(parsed["allowedMcpServers"].as_array().unwrap().len(), 500);

    let large = allowlist(&servers(500));
    assert_eq!(
        copilot::size(&large),
        managed::outputs(&copilot::CLIENT, &large, Os::Windows).unwrap()[0]
            .bytes
            .len()
    );
    assert!(
        managed::outputs(&copilot::CLIENT, &allowlist(&servers(1500)), Os::Linux)
            .unwrap_err()
            .contains("65536")
    );
}

#[test]
fn a_denial_never_hits_an_allowed_release() {
    let revoked = denials(["https://h.example/mcp".into(), "A=1 npx a@1.0.0".into()].into_iter());
    let allowed = policy(&[
        ("h", line("https://h.example/mcp?readonly=1")),
        ("a", line("npx a@1.0.0")),
    ]);
    let file: Value = serde_json::from_str(&main_file(
        "claude-code",
        &Allowlist::new(
            Policy {
                denials: revoked,
                ..allowed
            },
            0,
        ),
    ))
    .unwrap();
    assert!(
        file["deniedMcpServers"]
            .as_array()
            .unwrap()
            .iter()
            .all(|entry| entry.to_string().contains("bad.example"))
    );
}

#[test]
fn codex_merges_two_releases_only_if_one_argument_differs() {
    let two = |second| {
        main_file(
            "codex",
            &allowlist(&[("a", line("npx a@1.0.0 --ro")), ("a", line(second))]),
        )
    };
    assert!(two("npx a@2.0.0 --ro").contains(r"(?:a@1\\.0\\.0|a@2\\.0\\.0)"));
    assert!(!two("npx a@2.0.0 --rw").contains("a@2"));
}

#[test]
fn extra_keys_are_merged_but_cannot_override_ours_or_break_the_file() {
    let settings = |client: &str, keys: Value| {
        clients::checked_settings(Settings {
            extra_keys: [(client.to_owned(), keys.as_object().unwrap().clone())].into(),
            ..Settings::default()
        })
    };
    for (client, keys) in [
        ("copilot", json!({ "allowedMcpServers": [] })),
        ("copilot", json!({ "allowManagedMcpServersOnly": true })),
        (
            "copilot",
            json!({ "strictPluginOnlyCustomization": ["mcp"] }),
        ),
        ("copilot", json!({ "enabledPlugins": 5 })),
        ("copilot", json!({ "sandbox": { "overridable": {} } })),
        ("copilot", json!({ "note": "a ".repeat(40_000) })),
        (
            "claude-code",
            json!({ "allowManagedMcpServersOnly": false }),
        ),
        ("claude-code", json!({ "permissions": { "deny": "x" } })),
        ("codex", json!({ "mcp_servers": {} })),
        ("gemini", json!({ "mcp": { "allowed": [] } })),
        (
            "gemini",
            json!({ "mcpServers": { "x": { "command": "x" } } }),
        ),
        ("zed", json!({ "a": 1 })),
    ] {
        assert!(settings(client, keys.clone()).is_err(), "{client} {keys}");
    }
    let settings = Arc::new(
        settings(
            "claude-code",
            json!({ "model": "m", "permissions": { "deny": ["WebFetch"] } }),
        )
        .unwrap(),
    );
    let file: Value = serde_json::from_str(&main_file(
        "claude-code",
        &Allowlist::new(
            Policy {
                settings,
                ..policy(&catalogue())
            },
            0,
        ),
    ))
    .unwrap();
    assert_eq!(
        (&file["model"], &file["permissions"]["deny"]),
        (&json!("m"), &json!(["WebFetch", "mcp__time__set_zone"]))
    );
}

#[test]
fn installing_keeps_other_keys_and_takes_back_our_own() {
    let (full, empty) = (allowlist(&catalogue()), allowlist(&[]));
    for (client, existing, kept) in [
        (
            "claude-code",
            r#"{"permissions": {"deny": ["mcp__theirs"]}, "allowedMcpServers": [{"serverName": "x"}]}"#,
            "mcp__theirs",
        ),
        (
            "codex",
            "# theirs\nallowed_sandbox_modes = ['read-only']\n[mcp_servers.x.identity]\ncommand = 'npx'\n",
            "# theirs",
        ),
        (
            "gemini",
            r#"{"mcp": {"allowed": ["x"], "excluded": ["theirs"]}}"#,
            "theirs",
        ),
    ] {
        let file = clients::by_id(client).unwrap().policy_files[0];
        let (first, second) = (
            file.document(&full, Os::Linux),
            file.document(&empty, Os::Linux),
        );
        let installed = file.install(existing, &[], &first).unwrap();
        let (installed, added) = (installed.text, [installed.added]);
        assert!(
            file.holds(&installed, &added, &first)
                && !file.holds(&installed, &added, &second)
                && !file.holds(existing, &[], &first)
        );
        let emptied = file.install(&installed, &added, &second).unwrap().text;
        assert!(
            emptied.contains(kept)
                && !emptied.contains("time")
                && !emptied.contains("\"x\"")
                && !emptied.contains(".x."),
            "{emptied}"
        );
    }
}

#[test]
fn a_team_file_repeats_the_default_that_it_replaces() {
    let org = Allowlist::new(
        Policy {
            team: "org".into(),
            ..policy(&[("docs", line("https://docs.example.com/mcp"))])
        },
        0,
    );
    let web = allowlist(&[
        ("docs", line("https://docs.example.com/mcp")),
        ("more", line("https://more.example.com/")),
    ]);
    let files: Vec<_> = copilot::github_private(&org, &[&web])
        .unwrap()
        .iter()
        .map(|file| format!("{} {}", file.name, text(&file.bytes)))
        .collect();
    insta::assert_snapshot!(files.join("\n"), @r#"
    copilot/managed-settings.json {"allowedMcpServers":{"overridable":[{"serverUrl":"https://docs.example.com/mcp"}]}}
    copilot/team-mappings.json {"web.json":["web"]}
    copilot/teams/web.json {"allowedMcpServers":[{"serverUrl":"https://docs.example.com/mcp"},{"serverUrl":"https://more.example.com/"}]}
    "#);
}

#[test]
fn an_install_link_survives_being_decoded_twice() {
    let install = vscode::install(
        &release(
            1,
            "a",
            &line(r#"A_TOKEN='${A_TOKEN}' npx a@1.0.0 "it's 100%25""#),
        ),
        ConfigOptions { inputs: true },
    )
    .unwrap();
    let decode = |text: &str| {
        percent_encoding::percent_decode_str(text)
            .decode_utf8()
            .unwrap()
            .into_owned()
    };
    let server: Value = serde_json::from_str(&decode(&decode(
        install.link.strip_prefix("vscode:mcp/install?").unwrap(),
    )))
    .unwrap();
    assert_eq!(
        (&server["args"][1], &server["env"]["A_TOKEN"]),
        (&json!("it's 100%25"), &json!("${input:A_TOKEN}"))
    );
    assert_eq!(server["inputs"][0]["password"], true);
    assert_eq!(install.command.matches('\'').count(), 2);
}
