//! What a project's `.gemini` folder can do past the policy.

use crate::allowlist::Allowlist;
use crate::clients::interface::ConfigOptions;
use crate::clients::shared::project_settings::{Watched, report_watched};
use crate::finding::{Finding, Rule};
use crate::read::document::{Node, find};
use crate::resolve::{Fetcher, variables};
use crate::text::secret;

const WATCHED: &[Watched] = &[Watched {
    setting: "mcp.serverCommand",
    applies: |command| command.is_set(),
    rule: Rule::PolicyOverride,
    effect: "starts a server that no list covers",
}];

/// `.gemini/settings.json`.
pub(super) fn check(root: &Node, allowlist: &Allowlist, findings: &mut Vec<Finding>) {
    for list in find(root, &["mcp", "allowed"]) {
        let mut names = list.node.items().iter().filter_map(Node::as_str);
        if !names.any(|name| is_in_policy(allowlist, name)) {
            let problem = "`mcp.allowed` shares no name with the managed list, and Gemini CLI then starts every server";
            findings.push(Finding::new(
                Rule::PolicyOverride,
                list.key_span,
                problem,
                "remove it",
            ));
        }
    }
    report_watched(root, WATCHED, findings);
}

/// Whether the system settings define a server of this name.
fn is_in_policy(allowlist: &Allowlist, name: &str) -> bool {
    let current = allowlist.server(name).first();
    current.is_some_and(|grant| {
        super::CLIENT
            .entry(allowlist, grant, ConfigOptions::default())
            .is_ok()
    })
}

/// `.gemini/.env`. It is where developers keep their servers' credentials, so only what chooses
/// code or policy counts.
pub(super) fn check_variables(root: &Node, allowlist: &Allowlist, findings: &mut Vec<Finding>) {
    for member in root.members() {
        let (name, value) = (
            member.key.to_ascii_uppercase(),
            member.node.as_str().unwrap_or_default(),
        );
        let effect = Fetcher::ALL
            .into_iter()
            .find_map(|fetcher| variables::effect(&name, value, Some(fetcher)));
        let what = match effect {
            Some(variables::Effect::Index) if allowlist.settings.trusts(value) => continue,
            Some(_) => "changes what the servers that Gemini CLI starts here run",
            None if name.starts_with("GEMINI_CLI_SYSTEM_") || name == "GEMINI_CLI_HOME" => {
                "moves Gemini CLI's settings"
            }
            None => continue,
        };
        let problem = format!("`{}` {what}", secret::mask(&member.key));
        findings.push(Finding::new(
            Rule::PolicyOverride,
            member.key_span,
            problem,
            "remove it",
        ));
    }
}
