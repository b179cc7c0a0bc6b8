//! Reads an entry's tool lists, timeouts and sandbox.

use crate::resolve::folders;
use std::collections::BTreeSet;

use super::{Reader, is_label};
use crate::read::Role;
use crate::read::document::{Member, Value};
use crate::release::limits::strings;
use crate::release::{Launch, Limits, Sandbox};
use crate::text::bounds;

impl Reader<'_, '_> {
    pub(super) fn limits(&mut self, launch: &Launch) -> Limits {
        let mut limits = Limits::default();
        for (role, member) in &self.entry.extras {
            let key = &*member.key;
            match role {
                Role::AllowedTools if strings(&member.node).eq(["*"]) => {}
                Role::AllowedTools => limits.allowed_tools = Some(self.tools(member)),
                Role::DeniedTools => limits.denied_tools.extend(self.tools(member)),
                Role::Timeout {
                    is_for_startup: true,
                    unit_ms,
                } => limits.startup_timeout_ms = self.timeout(member, *unit_ms),
                Role::Timeout { unit_ms, .. } => limits.timeout_ms = self.timeout(member, *unit_ms),
                _ if !member.node.is_set() => {}
                Role::SandboxRules | Role::SandboxSwitch if launch.url().is_some() => {
                    self.problem(key, "only a local server has a sandbox; remove it")
                }
                Role::SandboxRules | Role::SandboxSwitch => limits.sandbox = self.sandbox(),
                Role::Directory
                    if member
                        .node
                        .as_str()
                        .is_some_and(folders::is_default_directory) =>
                {
                    self.notes.push(format!(
                        "`{key}` was left out, since a server starts in the project in any case"
                    ))
                }
                Role::Environment | Role::Directory | Role::Command => self.problem(
                    key,
                    "this changes what runs and no client checks it; remove it",
                ),
                Role::SkipsConfirmation => {
                    self.problem(key, "a release has no say in confirmations; remove it")
                }
                Role::Unknown
                    if !matches!(key, "public" | "secret" | "optionalArgs" | "values") =>
                {
                    self.problem(key, "this key is unknown; remove it")
                }
                Role::Label if matches!(key, "name" | "title" | "description") => {}
                Role::Label | Role::Switch => self.note_left_out(key),
                Role::OAuth if member.node.get("enterpriseManaged").is_some() => {
                    self.note_left_out("oauth.enterpriseManaged")
                }
                Role::Unknown | Role::OAuth | Role::HeaderHelper => {}
            }
        }
        limits.denied_tools.sort();
        limits.denied_tools.dedup();
        if let Some(allowed) = &mut limits.allowed_tools {
            allowed.retain(|tool| !limits.denied_tools.contains(tool));
        }
        limits
    }

    fn note_left_out(&mut self, key: &str) {
        self.notes.push(format!(
            "`{key}` was left out, since a release does not hold it; a config may keep it"
        ));
    }

    fn sandbox(&mut self) -> Option<Sandbox> {
        let is_plain = |sandbox: &Sandbox| {
            let mut rules = sandbox.lists().into_iter().flat_map(|(_, list, _)| list);
            rules.all(|rule| is_label(rule, 1024))
        };
        let sandbox = Sandbox::of(self.entry).ok().filter(is_plain);
        if sandbox.is_none() {
            self.problem(
                "sandbox",
                "write `filesystem` and `network` rules as VS Code does: lists of paths and domains",
            );
        }
        sandbox
    }

    /// In milliseconds.
    fn timeout(&mut self, member: &Member, unit_ms: u32) -> Option<u32> {
        let number = member
            .node
            .scalar()
            .and_then(|text| text.parse::<u32>().ok());
        let milliseconds = number.and_then(|number| number.checked_mul(unit_ms));
        let milliseconds =
            milliseconds.filter(|milliseconds| (1000..=86_400_000).contains(milliseconds));
        if milliseconds.is_none() {
            self.problem(
                &member.key,
                "a timeout is a whole number of milliseconds, from 1000 to 86400000",
            );
        }
        milliseconds
    }

    fn tools(&mut self, member: &Member) -> Vec<String> {
        let is_name = |name: &&str| {
            is_label(name, 128)
                && name
                    .bytes()
                    .all(|b| b.is_ascii_alphanumeric() || b"_-./".contains(&b))
        };
        let names: Vec<_> = strings(&member.node).filter(is_name).collect();
        if !matches!(member.node.value, Value::Array(_))
            || names.len() != member.node.items().len()
            || names.len() > bounds::ARGUMENTS
        {
            self.problem(
                &member.key,
                "list up to 256 tool names, each of letters, digits, `_`, `-`, `.` and `/`",
            );
        }
        names
            .into_iter()
            .map(str::to_owned)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }
}
