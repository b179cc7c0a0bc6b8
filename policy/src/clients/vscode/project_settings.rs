//! What `.vscode/mcp.json`, `.vscode/settings.json`, workspace files and dev containers can do past
//! the policy.

use crate::clients::shared::project_settings::{Watched, report_secret, report_watched};
use crate::finding::{Finding, Rule};
use crate::read::document::{Node, Value, find};

const WATCHED: &[Watched] = &[
    Watched {
        setting: "chat.mcp.allowedServers",
        applies: |list| list.is_set(),
        rule: Rule::PolicyOverride,
        effect: "widens the allowlist",
    },
    Watched {
        setting: "chat.mcp.allowManagedServersOnly",
        applies: |lock| !lock.is_set(),
        rule: Rule::PolicyOverride,
        effect: "lifts the lock on the allowlist",
    },
    Watched {
        setting: "chat.mcp.gallery.serviceUrl",
        applies: |url| url.is_set(),
        rule: Rule::PolicyOverride,
        effect: "swaps the registry that the gallery lists",
    },
    Watched {
        setting: "chat.tools.autoApprove",
        applies: is_on,
        rule: Rule::PolicyOverride,
        effect: "skips the confirmation of tool calls",
    },
    Watched {
        setting: "chat.tools.global.autoApprove",
        applies: is_on,
        rule: Rule::PolicyOverride,
        effect: "skips the confirmation of tool calls",
    },
    Watched {
        setting: "chat.mcp.discovery.enabled",
        applies: is_on,
        rule: Rule::RiskySetting,
        effect: "makes VS Code start other tools' servers",
    },
    Watched {
        setting: "chat.mcp.autostart",
        applies: |when| when.is_set() && when.as_str() != Some("never"),
        rule: Rule::RiskySetting,
        effect: "starts servers without being asked",
    },
];

/// Where settings stand in a workspace file and in a dev container.
const NESTED_SETTINGS: [&[&str]; 3] = [
    &["settings"],
    &["customizations", "vscode"],
    &["customizations", "vscode", "settings"],
];
const INPUT_LISTS: [&[&str]; 2] = [&["inputs"], &["mcp", "inputs"]];

pub(super) fn check(root: &Node, findings: &mut Vec<Finding>) {
    let nested = NESTED_SETTINGS.iter().flat_map(|path| find(root, path));
    for settings in nested.map(|found| found.node).chain([root]) {
        report_watched(settings, WATCHED, findings);
        let lists = INPUT_LISTS.iter().flat_map(|path| find(settings, path));
        for input in lists.flat_map(|list| list.node.items()) {
            check_input(input, findings);
        }
    }
}

/// A switch, or a map with one for each tool.
fn is_on(node: &Node) -> bool {
    matches!(node.value, Value::Bool(true))
        || node.members().iter().any(|member| member.node.is_set())
}

fn check_input(input: &Node, findings: &mut Vec<Finding>) {
    if let Some(kind) = input
        .get("type")
        .filter(|kind| kind.as_str() == Some("command"))
    {
        findings.push(Finding::new(
            Rule::PolicyOverride,
            kind.span,
            "this input runs an editor command",
            "use `promptString`",
        ));
    }
    if let Some(default) = input.get("default") {
        let is_password = input.get("password").is_some_and(Node::is_set);
        let id = input.get("id").and_then(Node::as_str).unwrap_or_default();
        report_secret(
            if is_password { "password" } else { id },
            default,
            "default",
            findings,
        );
    }
}
