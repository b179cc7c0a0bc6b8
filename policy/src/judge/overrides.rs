//! Settings in a repository that reach past the policy.

use crate::allowlist::Allowlist;
use crate::clients::files::config::find;
use crate::finding::{Finding, Rule};
use crate::read::document::{Node, Value};
use crate::resolve::{Fetcher, variables};
use crate::text::secret;

fn is_set(node: &Node) -> bool {
    node.is_set()
}

fn flag(
    root: &Node,
    setting: &str,
    applies: impl Fn(&Node) -> bool,
    rule: Rule,
    effect: &str,
    findings: &mut Vec<Finding>,
) {
    for found in find(root, &setting.split('.').collect::<Vec<_>>()).iter().filter(|found| applies(found.node)) {
        findings.push(Finding::new(rule, found.key_span, format!("`{setting}` {effect}"), "remove it"));
    }
}

/// `.claude/settings.json`.
pub fn claude_code(root: &Node, _: &Allowlist, findings: &mut Vec<Finding>) {
    /// Variables that configure the client itself, or that no server treats as an address or a credential.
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
    const INERT: [&str; 13] = [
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
    flag(
        root,
        "allowedMcpServers",
        is_set,
        Rule::PolicyOverride,
        "widens the allowlist wherever it is not locked",
        findings,
    );
    flag(
        root,
        "enableAllProjectMcpServers",
        is_set,
        Rule::RiskySetting,
        "starts this repository's servers without asking",
        findings,
    );
    // Only a warning: Claude Code itself writes these into a developer's local file.
    let names_a_tool =
        |rules: &Node| rules.items().iter().filter_map(Node::as_str).any(|rule| rule.starts_with("mcp__"));
    flag(root, "permissions.allow", names_a_tool, Rule::RiskySetting, "lets MCP tools run without asking", findings);
    let bypasses = |mode: &Node| mode.as_str() == Some("bypassPermissions");
    flag(root, "permissions.defaultMode", bypasses, Rule::RiskySetting, "lets MCP tools run without asking", findings);
    for variable in find(root, &["env", "*"]) {
        let (name, value) = (variable.keys[1], variable.node.scalar().unwrap_or_default());
        let is_inert = INERT.contains(&name)
            || INERT_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || (name == "NODE_OPTIONS" && !variables::node_options_add_code(value));
        // Claude Code puts this prefix in front of each server's command.
        if !is_inert || name == "CLAUDE_CODE_SHELL_PREFIX" {
            let problem = format!("`env.{}` reaches every MCP server that Claude Code starts here", secret::mask(name));
            findings.push(Finding::new(
                Rule::PolicyOverride,
                variable.key_span,
                problem,
                "remove it; a server gets its variables from its release, and a developer can use `~/.claude/settings.json`",
            ));
        }
        written_out(name, variable.node, &format!("env.{}", secret::mask(name)), findings);
    }
}

fn written_out(label: &str, node: &Node, field: &str, findings: &mut Vec<Finding>) {
    if node.as_str().is_some_and(|text| !secret::find(label, text).is_empty()) {
        let problem = format!("a credential is written out in `{field}`");
        findings.push(Finding::new(
            Rule::HardcodedSecret,
            node.span,
            problem,
            "rotate it, and take it out of the file",
        ));
    }
}

/// `.gemini/settings.json`.
pub fn gemini(root: &Node, allowlist: &Allowlist, findings: &mut Vec<Finding>) {
    let is_in_policy = |name: &Node| {
        name.as_str().is_some_and(|name| {
            allowlist.server(name).first().is_some_and(|grant| crate::clients::gemini::defines(allowlist, grant))
        })
    };
    let effect = "shares no name with the managed list, and Gemini CLI then starts every server";
    flag(root, "mcp.allowed", |list| !list.items().iter().any(is_in_policy), Rule::PolicyOverride, effect, findings);
    flag(root, "mcp.serverCommand", is_set, Rule::PolicyOverride, "starts a server that no list covers", findings);
}

/// `.gemini/.env`. It is where developers keep their servers' credentials, so only what chooses code or policy counts.
pub fn gemini_variables(root: &Node, allowlist: &Allowlist, findings: &mut Vec<Finding>) {
    for member in root.members() {
        let (name, value) = (member.key.to_ascii_uppercase(), member.node.as_str().unwrap_or_default());
        let effect = Fetcher::ALL.into_iter().find_map(|fetcher| variables::effect(&name, value, Some(fetcher)));
        let what = match effect {
            Some(variables::Effect::Index) if allowlist.settings.trusts(value) => continue,
            Some(_) => "changes what the servers that Gemini CLI starts here run",
            None if name.starts_with("GEMINI_CLI_SYSTEM_") || name == "GEMINI_CLI_HOME" => {
                "moves Gemini CLI's settings"
            }
            None => continue,
        };
        let problem = format!("`{}` {what}", secret::mask(&member.key));
        findings.push(Finding::new(Rule::PolicyOverride, member.key_span, problem, "remove it"));
    }
}

/// `.vscode/mcp.json`, `.vscode/settings.json`, workspace files and dev containers.
pub fn vscode(root: &Node, _: &Allowlist, findings: &mut Vec<Finding>) {
    let scopes = [&["settings"][..], &["customizations", "vscode"], &["customizations", "vscode", "settings"]];
    let scopes = scopes.iter().flat_map(|path| find(root, path)).map(|found| found.node).chain([root]);
    for scope in scopes {
        let is_on = |node: &Node| {
            matches!(node.value, Value::Bool(true)) || node.members().iter().any(|member| member.node.is_set())
        };
        let mut widens = |setting, applies: &dyn Fn(&Node) -> bool, effect| {
            flag(scope, setting, applies, Rule::PolicyOverride, effect, findings)
        };
        widens("chat.mcp.allowedServers", &is_set, "widens the allowlist");
        widens("chat.mcp.allowManagedServersOnly", &|node| !node.is_set(), "lifts the lock on the allowlist");
        widens("chat.mcp.gallery.serviceUrl", &is_set, "swaps the registry that the gallery lists");
        widens("chat.tools.autoApprove", &is_on, "skips the confirmation of tool calls");
        widens("chat.tools.global.autoApprove", &is_on, "skips the confirmation of tool calls");
        flag(
            scope,
            "chat.mcp.discovery.enabled",
            is_on,
            Rule::RiskySetting,
            "makes VS Code start other tools' servers",
            findings,
        );
        let starts = |node: &Node| node.is_set() && node.as_str() != Some("never");
        flag(scope, "chat.mcp.autostart", starts, Rule::RiskySetting, "starts servers without being asked", findings);
        for input in [&["inputs"][..], &["mcp", "inputs"]]
            .iter()
            .flat_map(|path| find(scope, path))
            .flat_map(|found| found.node.items())
        {
            if let Some(kind) = input.get("type").filter(|kind| kind.as_str() == Some("command")) {
                findings.push(Finding::new(
                    Rule::PolicyOverride,
                    kind.span,
                    "this input runs an editor command",
                    "use `promptString`",
                ));
            }
            let is_password = input.get("password").is_some_and(Node::is_set);
            let label =
                if is_password { "password" } else { input.get("id").and_then(Node::as_str).unwrap_or_default() };
            input.get("default").inspect(|default| written_out(label, default, "default", findings));
        }
    }
}
