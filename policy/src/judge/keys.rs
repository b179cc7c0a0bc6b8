//! The keys beside an entry's launch: helpers, sandboxes, skipped confirmations, and other clients'
//! spellings.

use super::Context;
use crate::allowlist::Grant;
use crate::clients::{self, vocabulary};
use crate::finding::{Finding, Rule};
use crate::read::document::{Member, Node, Value};
use crate::read::entry::Entry;
use crate::read::{Meaning, Role};
use crate::resolve::folders;
use crate::text::template::{self, Spelling};

/// Whether an entry with no launch only switches or narrows a server that another file defines.
pub(super) fn only_adjusts(entry: &Entry) -> bool {
    let is_harmless = |(role, _): &(Role, &Member)| {
        matches!(
            role,
            Role::Switch | Role::DeniedTools | Role::Timeout { .. }
        )
    };
    entry.env.is_empty()
        && entry.headers.is_empty()
        && !entry.extras.is_empty()
        && entry.extras.iter().all(is_harmless)
}

pub(super) fn judge(entry: &Entry, context: Context, findings: &mut Vec<Finding>) {
    if !context.misplaced {
        judge_spelling(entry.node, context, findings);
    }
    if let Some(url) = entry
        .urls
        .last()
        .filter(|_| entry.urls.len() > 1 || !entry.argv.is_empty())
    {
        let problem = "the entry has more than one command or URL, and clients differ on which one they start";
        findings.push(Finding::new(
            Rule::LaunchMismatch,
            url.span,
            problem,
            "keep one",
        ));
    }
    let runs_command = |text: &str| {
        template::references(text).any(|reference| reference.spelling == Spelling::Command)
    };
    for pair in entry
        .env
        .iter()
        .chain(&entry.headers)
        .filter(|pair| runs_command(&pair.value))
    {
        findings.push(Finding::new(
            Rule::PolicyOverride,
            pair.span,
            "`${command:…}` runs an editor command",
            "remove it",
        ));
    }
    for (role, member) in entry
        .extras
        .iter()
        .filter(|(_, member)| member.node.is_set())
    {
        let (rule, what) = match role {
            Role::Directory
                if member
                    .node
                    .as_str()
                    .is_some_and(folders::is_default_directory) =>
            {
                continue;
            }
            Role::Environment | Role::Directory => (
                Rule::EnvNotApproved,
                "changes what the server runs with, and is not part of any release",
            ),
            Role::Command => (Rule::PolicyOverride, "runs a command of its own"),
            _ if clients::skips_confirmation(*role, member) => {
                (Rule::PolicyOverride, "skips the confirmation of tool calls")
            }
            Role::Unknown => (
                Rule::RiskySetting,
                "is a key that mcpolicy does not know, so it cannot say what it does",
            ),
            _ => continue,
        };
        findings.push(Finding::new(
            rule,
            member.key_span,
            format!("`{}` {what}", crate::text::secret::mask(&member.key)),
            "remove it",
        ));
    }
}

/// Whether a key says what to start, in some client.
fn carries_launch(member: &&Member) -> bool {
    match vocabulary().meaning(&member.key) {
        Meaning::Type | Meaning::Program | Meaning::Extra(_) => false,
        Meaning::NestedEntry => vocabulary().is_entry(&member.node),
        _ => member.node.is_set(),
    }
}

/// A key that the client does not read would pass here and be dropped there, with the restriction
/// that it holds.
pub(super) fn judge_spelling(node: &Node, context: Context, findings: &mut Vec<Finding>) {
    for member in node.members().iter().filter(carries_launch) {
        let spelling = match (&*member.key, &member.node.value) {
            ("command", Value::Array(_)) => "command[]",
            ("command", Value::Object(_)) => "command{}",
            (key, _) => key,
        };
        let nests =
            spelling == "command{}" || vocabulary().meaning(spelling) == Meaning::NestedEntry;
        let problem = if !context.client.launch_keys.contains(&spelling) {
            format!(
                "{} does not read `{}` as it is written here",
                context.client.title, member.key
            )
        } else if nests && node.members().iter().filter(carries_launch).count() > 1 {
            format!(
                "the launch is split between `{}` and the keys beside it",
                member.key
            )
        } else {
            if nests {
                judge_spelling(&member.node, context, findings);
            }
            continue;
        };
        findings.push(Finding::new(
            Rule::LaunchMismatch,
            member.key_span,
            problem,
            "see what `mcpolicy pull` writes",
        ));
    }
}

pub(super) fn judge_header_helper(
    entry: &Entry,
    grant: Option<&Grant>,
    findings: &mut Vec<Finding>,
) {
    let approved = grant.and_then(|grant| grant.release.spec.header_helper.as_deref());
    for member in entry
        .extra(Role::HeaderHelper)
        .filter(|it| it.node.is_set())
    {
        let (problem, remedy) = match approved {
            Some(line) if member.node.as_str() == Some(line) => continue,
            Some(line) => ("is not the approved command", format!("write `{line}`")),
            None => (
                "changes what the server runs with, and is not part of any release",
                "remove it".into(),
            ),
        };
        findings.push(Finding::new(
            Rule::EnvNotApproved,
            member.key_span,
            format!("`{}` {problem}", member.key),
            remedy,
        ));
    }
}
