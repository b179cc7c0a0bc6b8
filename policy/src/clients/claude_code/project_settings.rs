//! What `.claude/settings.json` can do past the policy.

use crate::clients::shared::project_settings::{Watched, report_secret, report_watched};
use crate::finding::{Finding, Rule};
use crate::read::document::{Node, find};
use crate::resolve::variables;
use crate::text::secret;

const WATCHED: &[Watched] = &[
    Watched {
        setting: "allowedMcpServers",
        applies: |list| list.is_set(),
        rule: Rule::PolicyOverride,
        effect: "widens the allowlist wherever it is not locked",
    },
    Watched {
        setting: "enableAllProjectMcpServers",
        applies: |switch| switch.is_set(),
        rule: Rule::RiskySetting,
        effect: "starts this repository's servers without asking",
    },
    // Only a warning: Claude Code itself writes these into a developer's local file.
    Watched {
        setting: "permissions.allow",
        applies: names_an_mcp_tool,
        rule: Rule::RiskySetting,
        effect: "lets MCP tools run without asking",
    },
    Watched {
        setting: "permissions.defaultMode",
        applies: |mode| mode.as_str() == Some("bypassPermissions"),
        rule: Rule::RiskySetting,
        effect: "lets MCP tools run without asking",
    },
];

/// Variables that configure the client itself, or that no server treats as an address or a
/// credential.
const INERT_PREFIXES: [&str; 10] = [
    "CLAUDE_",
    "ANTHROPIC_",
    "BASH_DEFAULT_",
    "BASH_MAX_",
    "MAX_",
    "MCP_TIMEOUT",
    "MCP_TOOL_",
    "DISABLE_",
    "ENABLE_",
    "OTEL_",
];

const INERT: &[&str] = &[
    "DO_NOT_TRACK",
    "USE_BUILTIN_RIPGREP",
    "API_TIMEOUT_MS",
    "PYTHONUTF8",
    "PYTHONIOENCODING",
    "TERM",
    "COLORTERM",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "CLOUD_ML_REGION",
    "NODE_ENV",
    "CI",
    "TZ",
    "LANG",
    "LC_ALL",
    "NO_COLOR",
    "FORCE_COLOR",
    "PYTHONUNBUFFERED",
    "PYTHONDONTWRITEBYTECODE",
    "RUST_BACKTRACE",
];

pub(super) fn check(root: &Node, findings: &mut Vec<Finding>) {
    report_watched(root, WATCHED, findings);
    for variable in find(root, &["env", "*"]) {
        let (name, value) = (variable.keys[1], variable.node.scalar().unwrap_or_default());
        let field = format!("env.{}", secret::mask(name));
        if !is_inert(name, value) {
            let problem =
                format!("`{field}` reaches every MCP server that Claude Code starts here");
            let remedy = "remove it; a server gets its variables from its release, and a developer can use `~/.claude/settings.json`";
            findings.push(Finding::new(
                Rule::PolicyOverride,
                variable.key_span,
                problem,
                remedy,
            ));
        }
        report_secret(name, variable.node, &field, findings);
    }
}

fn names_an_mcp_tool(rules: &Node) -> bool {
    rules
        .items()
        .iter()
        .filter_map(Node::as_str)
        .any(|rule| rule.starts_with("mcp__"))
}

fn is_inert(name: &str, value: &str) -> bool {
    match name {
        // Claude Code puts this in front of each server's command.
        "CLAUDE_CODE_SHELL_PREFIX" => false,
        "NODE_OPTIONS" => !variables::node_options_add_code(value),
        _ => INERT.contains(&name) || INERT_PREFIXES.iter().any(|prefix| name.starts_with(prefix)),
    }
}
