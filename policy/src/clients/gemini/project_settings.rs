//! What a project's `.gemini` folder can do past the policy.

use crate::clients::shared::project_settings::{Watched, report_watched};
use crate::finding::{Finding, Rule, Unless};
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
pub(super) fn check(root: &Node, findings: &mut Vec<Finding>) {
    for list in find(root, &["mcp", "allowed"]) {
        let names = list.node.items().iter().filter_map(Node::as_str);
        let problem = "`mcp.allowed` shares no name with the managed list, and Gemini CLI then starts every server";
        let finding = Finding::new(Rule::PolicyOverride, list.key_span, problem, "remove it");
        findings.push(finding.unless(Unless::Defined(names.map(str::to_owned).collect())));
    }
    report_watched(root, WATCHED, findings);
}

/// `.gemini/.env`. It is where developers keep their servers' credentials, so only what chooses
/// code or policy counts.
pub(super) fn check_variables(root: &Node, findings: &mut Vec<Finding>) {
    for member in root.members() {
        let (name, value) = (
            member.key.to_ascii_uppercase(),
            member.node.as_str().unwrap_or_default(),
        );
        let effect = Fetcher::ALL
            .into_iter()
            .find_map(|fetcher| variables::effect(&name, value, Some(fetcher)));
        let what = match effect {
            Some(_) => "changes what the servers that Gemini CLI starts here run",
            None if name.starts_with("GEMINI_CLI_SYSTEM_") || name == "GEMINI_CLI_HOME" => {
                "moves Gemini CLI's settings"
            }
            None => continue,
        };
        let problem = format!("`{}` {what}", secret::mask(&member.key));
        let is_index = effect == Some(variables::Effect::Index);
        findings.push(Finding {
            unless: is_index.then(|| Unless::Trusted(value.into())),
            ..Finding::new(Rule::PolicyOverride, member.key_span, problem, "remove it")
        });
    }
}
