//! Whether an entry keeps its release's sandbox and tool limits.

use super::Context;
use crate::allowlist::Grant;
use crate::clients::{ConfigOptions, vocabulary};
use crate::finding::{Finding, Rule};
use crate::read::document::{Node, Value};
use crate::read::entry::Entry;
use crate::read::{Meaning, Role};
use crate::release::Sandbox;

/// A format has a limit where the config that is written for it has one.
pub(super) fn judge_tools(
    entry: &Entry,
    grant: &Grant,
    context: Context,
    findings: &mut Vec<Finding>,
) {
    let limits = &grant.release.spec.limits;
    if !limits.limit_tools() || context.misplaced {
        return;
    }
    let written =
        (context.client.write)(&grant.release, ConfigOptions::default()).unwrap_or_default();
    let key_for = |role| {
        let mut keys = written.as_object()?.keys();
        keys.find(|key| vocabulary().meaning(key) == Meaning::Extra(role))
    };
    let list = |key: &String| {
        let list = entry
            .node
            .get(key)
            .filter(|it| matches!(it.value, Value::Array(_)))?;
        Some(Vec::from_iter(list.items().iter().filter_map(Node::as_str)))
    };
    let mut report = |key: &String, problem: String| {
        let span = entry.node.member(key).map_or(entry.span, |it| it.key_span);
        findings.push(Finding::new(
            Rule::LimitWeakened,
            span,
            problem,
            format!("write `{}` as `{key}`", written[key]),
        ));
    };
    let allowing = key_for(Role::AllowedTools);
    let own = allowing.and_then(list);
    if let (Some(key), Some(approved)) = (allowing, &limits.allowed_tools) {
        match own.as_ref().map(|own| {
            own.iter()
                .find(|tool| !approved.iter().any(|it| it == *tool))
        }) {
            None => report(
                key,
                format!("the release allows only some tools, and `{key}` is missing"),
            ),
            Some(Some(tool)) => report(
                key,
                format!("`{key}` has `{tool}`, which the release does not allow"),
            ),
            Some(None) => {}
        }
    }
    if let Some(key) = key_for(Role::DeniedTools) {
        let denied = list(key).unwrap_or_default();
        let is_offered = |tool: &str| {
            own.as_ref()
                .is_none_or(|own| own.contains(&tool) || own.contains(&"*"))
        };
        let mut lacking = limits
            .denied_tools
            .iter()
            .filter(|tool| !denied.contains(&tool.as_str()));
        if let Some(tool) = lacking.find(|tool| is_offered(tool)) {
            report(
                key,
                format!("`{key}` lacks `{tool}`, which the release denies"),
            );
        }
    }
}

pub(super) fn judge_sandbox(
    entry: &Entry,
    grant: &Grant,
    context: Context,
    findings: &mut Vec<Finding>,
) {
    let switch = entry
        .extra(Role::SandboxSwitch)
        .find(|member| member.node.is_set());
    let remedy = "see what `mcpolicy pull --client vscode` writes";
    let (approved, switch) = match (&grant.release.spec.limits.sandbox, switch) {
        (None, Some(switch)) => {
            let problem = "VS Code approves a sandboxed server's tool calls without asking, and the release has no sandbox";
            return findings.push(Finding::new(
                Rule::PolicyOverride,
                switch.key_span,
                problem,
                "remove `sandboxEnabled`",
            ));
        }
        (Some(_), switch)
            if context.client.sandbox_caveat.is_some()
                && !switch.is_some_and(|on| matches!(on.node.value, Value::Bool(true))) =>
        {
            return findings.push(Finding::new(
                Rule::SandboxWeakened,
                entry.span,
                "the release runs in a sandbox, and `sandboxEnabled` is not true",
                remedy,
            ));
        }
        (Some(approved), Some(switch)) => (approved, switch),
        _ => return,
    };
    let span = entry
        .extra(Role::SandboxRules)
        .next()
        .unwrap_or(switch)
        .key_span;
    let Ok(ours) = Sandbox::of(entry) else {
        return findings.push(Finding::new(
            Rule::SandboxWeakened,
            span,
            "`sandbox` holds rules that the release does not",
            remedy,
        ));
    };
    for ((name, ours, allows), (_, approved, _)) in ours.lists().into_iter().zip(approved.lists()) {
        let (wider, narrower, what) = if allows {
            (ours, approved, "adds")
        } else {
            (approved, ours, "lacks")
        };
        if let Some(rule) = wider.iter().find(|rule| !narrower.contains(rule)) {
            findings.push(Finding::new(
                Rule::SandboxWeakened,
                span,
                format!("the sandbox's `{name}` {what} `{rule}`"),
                remedy,
            ));
        }
    }
}
