//! A policy in the forms that others carry: profiles, command lines and `.github-private`.

use mcpolicy_policy::allowlist::{Allowlist, Mode, Policy};
use mcpolicy_policy::clients::{self, ConfigOptions, Os, copilot, managed, vscode};
use serde_json::json;

use crate::support::{allowlist, policy, release};

#[test]
fn no_character_breaks_a_profile_or_a_command_line() {
    let entry = json!({ "command": "npx", "args": ["a@1.0.0", "it’s ‘\u{fffe}\u{ffff}😀"] });
    let allowlist = allowlist(&[("a", entry.clone())]);
    for client in clients::ALL {
        let outputs = managed::outputs(client, &allowlist, Os::Macos).unwrap();
        for profile in outputs
            .iter()
            .filter(|it| it.name.ends_with(".mobileconfig"))
        {
            let text = str::from_utf8(&profile.bytes).unwrap();
            assert!(!text.contains(['\u{fffe}', '\u{ffff}']), "{}", client.id);
        }
    }
    let command = vscode::install(&release(1, "a", &entry), ConfigOptions::default())
        .unwrap()
        .command;
    let quoted = command.split('\'').nth(1).unwrap();
    assert!(command.is_ascii());
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(quoted).unwrap()["args"],
        entry["args"]
    );
}

#[test]
fn the_tree_lifts_the_list_for_a_monitor_team_and_names_a_team_that_it_cannot_enforce() {
    let team = |name: &str, mode| {
        Allowlist::new(
            Policy {
                team: name.into(),
                mode,
                ..policy(&[])
            },
            0,
        )
    };
    let last_file = |org, web| {
        let files = copilot::github_private(&team("org", org), &[&team("web", web)]).unwrap();
        String::from_utf8(files.last().unwrap().bytes.clone()).unwrap()
    };
    assert_eq!(
        last_file(Mode::Enforce, Mode::Monitor),
        r#"{"allowedMcpServers":"unmanaged"}"#
    );
    assert!(last_file(Mode::Monitor, Mode::Enforce).contains("enforces nothing, also for: web"));
}
