//! One server as a config file defines it, read the same way whichever client's keys it uses.

use std::borrow::Cow;
use std::ops::Range;

use super::document::{Member, Node, Value};
use super::{Meaning, Role, Vocabulary};
use crate::finding::{Finding, Rule};
use crate::text::{Span, bounds, secret, template};

/// A string of an entry and where it stands.
#[derive(Debug, Clone, Copy)]
pub struct Text<'a> {
    pub value: &'a str,
    pub span: Span,
}

/// A variable or a header.
#[derive(Debug, Clone)]
pub struct Pair<'a> {
    pub name: &'a str,
    pub value: Cow<'a, str>,
    pub span: Span,
    /// The file names a variable to forward, as Codex does; `value` is then that variable in
    /// canonical spelling.
    pub forwarded: bool,
}

#[derive(Debug, Clone)]
pub struct Entry<'a> {
    pub name: &'a str,
    /// Where the name stands.
    pub span: Span,
    pub node: &'a Node<'a>,
    /// The declared `type`.
    pub kind: Option<Text<'a>>,
    /// Command and arguments; empty if there is no command.
    pub argv: Vec<Text<'a>>,
    /// More than one when several of `url`, `httpUrl` and `serverUrl` are given.
    pub urls: Vec<Text<'a>>,
    pub env: Vec<Pair<'a>>,
    pub headers: Vec<Pair<'a>>,
    pub extras: Vec<(Role, &'a Member<'a>)>,
    /// What could not be read with certainty, by key.
    pub flaws: Vec<(&'a str, Finding)>,
}

/// A credential that an entry writes out.
#[derive(Debug, Clone)]
pub struct WrittenSecret {
    /// Such as `env.API_KEY` or `args[2]`.
    pub field: String,
    /// The variable, header or flag that introduces it, if any.
    pub label: String,
    pub span: Span,
    pub value: String,
}

impl<'a> Entry<'a> {
    pub fn read(name: &'a str, span: Span, node: &'a Node<'a>, vocabulary: Vocabulary) -> Self {
        let mut entry = Self {
            name,
            span,
            node,
            kind: None,
            argv: Vec::new(),
            urls: Vec::new(),
            env: Vec::new(),
            headers: Vec::new(),
            extras: Vec::new(),
            flaws: Vec::new(),
        };
        if let Some(repeat) = node.first_repeat() {
            let problem = format!("`{}` is given twice", repeat.key);
            entry.flaws.push((
                &repeat.key,
                Finding::new(Rule::DuplicateKey, repeat.key_span, problem, "keep one"),
            ));
        }
        let mut args = Vec::new();
        entry.read_members(node, vocabulary, &mut args);
        if entry.argv.is_empty() {
            // Alone, `args` would replace the arguments of a server of this name that another file
            // defines.
            entry.extras.extend(
                node.member("args")
                    .map(|member| (Role::Environment, member)),
            );
        } else {
            entry.argv.append(&mut args);
        }
        for (key, count) in [
            ("args", entry.argv.len().saturating_sub(1)),
            ("env", entry.env.len()),
            ("headers", entry.headers.len()),
        ] {
            if count > bounds::ARGUMENTS {
                entry.flaw(
                    key,
                    span,
                    format!(
                        "`{key}` has more than the limit of {} items",
                        bounds::ARGUMENTS
                    ),
                    "shorten it",
                );
            }
        }
        entry.argv.truncate(bounds::ARGUMENTS + 1);
        entry.env.truncate(bounds::ARGUMENTS);
        entry.headers.truncate(bounds::ARGUMENTS);
        entry
    }

    fn read_members(
        &mut self,
        node: &'a Node<'a>,
        vocabulary: Vocabulary,
        args: &mut Vec<Text<'a>>,
    ) {
        let is_nested = !std::ptr::eq(node, self.node);
        for member in node.members() {
            let (key, value) = (&*member.key, &member.node);
            match vocabulary.meaning(key) {
                _ if matches!(value.value, Value::Null) => {}
                Meaning::Type => self.kind = self.text(key, value),
                Meaning::NestedEntry if vocabulary.is_entry(value) => {
                    self.read_members(value, vocabulary, args)
                }
                Meaning::Command if value.is_object() => self.read_members(value, vocabulary, args),
                Meaning::Command => self.read_command(member),
                Meaning::Program if is_nested => self.read_command(member),
                Meaning::NestedEntry | Meaning::Program => {
                    self.extras.push((Role::Unknown, member))
                }
                Meaning::Args => {
                    let words = self.list(key, value);
                    args.extend(words);
                }
                Meaning::Url => {
                    let url = self.text(key, value);
                    self.urls.extend(url);
                }
                Meaning::Env => {
                    let pairs = self.pairs(member);
                    self.env.extend(pairs);
                }
                Meaning::Headers => {
                    let pairs = self.pairs(member);
                    self.headers.extend(pairs);
                }
                Meaning::ForwardedEnv => {
                    let names = self.list(key, value);
                    self.env.extend(
                        names
                            .iter()
                            .map(|name| forward(name.value, "", name.value, name.span)),
                    );
                }
                Meaning::ForwardedHeaders => {
                    let pairs = self.pairs(member);
                    self.headers.extend(
                        pairs
                            .iter()
                            .map(|pair| forward(pair.name, "", &pair.value, pair.span)),
                    );
                }
                Meaning::BearerVariable => {
                    let name = self.text(key, value);
                    self.headers.extend(
                        name.map(|name| forward("Authorization", "Bearer ", name.value, name.span)),
                    );
                }
                Meaning::BearerToken => {
                    let token = self.text(key, value);
                    self.headers.extend(token.map(|Text { value, span }| Pair {
                        name: "Authorization",
                        value: format!("Bearer {value}").into(),
                        span,
                        forwarded: false,
                    }));
                }
                Meaning::Extra(role) => self.extras.push((role, member)),
            }
        }
    }

    fn read_command(&mut self, member: &'a Member<'a>) {
        if !self.argv.is_empty() && self.flaws.is_empty() {
            self.flaw(
                "command",
                member.key_span,
                "the entry has two commands".into(),
                "keep one",
            );
        }
        self.argv = match member.node.value {
            Value::Array(_) => self.list("command", &member.node),
            _ => self
                .text("command", &member.node)
                .filter(|text| !text.value.is_empty())
                .into_iter()
                .collect(),
        };
    }

    fn flaw(&mut self, key: &'a str, span: Span, problem: String, remedy: &str) {
        if self.flaws.len() < 8 {
            self.flaws
                .push((key, Finding::new(Rule::Syntax, span, problem, remedy)));
        }
    }

    fn text(&mut self, key: &'a str, node: &'a Node<'a>) -> Option<Text<'a>> {
        let (problem, remedy) = match node.scalar() {
            None => ("holds something that is not text", "write a string"),
            Some(value) if value.len() > bounds::STRING_BYTES => {
                ("holds a string over the limit of 8 KiB", "shorten it")
            }
            Some(value) if value.contains('\0') => ("holds a NUL character", "remove it"),
            Some(value) => {
                return Some(Text {
                    value,
                    span: node.span,
                });
            }
        };
        self.flaw(key, node.span, format!("`{key}` {problem}"), remedy);
        None
    }

    fn list(&mut self, key: &'a str, node: &'a Node<'a>) -> Vec<Text<'a>> {
        if !matches!(node.value, Value::Array(_)) {
            self.flaw(
                key,
                node.span,
                format!("`{key}` is not a list"),
                "write an array of strings",
            );
        }
        let item = |item: &'a Node<'a>| match item.value {
            Value::Null => Some(Text {
                value: "null",
                span: item.span,
            }),
            _ => self.text(key, item),
        };
        node.items().iter().filter_map(item).collect()
    }

    fn pairs(&mut self, map: &'a Member<'a>) -> Vec<Pair<'a>> {
        if !map.node.is_object() && map.node.is_set() {
            self.flaw(
                &map.key,
                map.node.span,
                format!("`{}` is not an object", map.key),
                "write names and values",
            );
        }
        let pair = |member: &'a Member<'a>| {
            let value = match member.node.value {
                Value::Null => "",
                _ => self.text(&map.key, &member.node)?.value,
            };
            let span = Span {
                start: member.key_span.start,
                end: member.node.span.end.max(member.key_span.end),
            };
            // Copilot's cloud agent fills in a secret of its own by its bare name.
            if value.starts_with("COPILOT_MCP_")
                && template::is_variable_name(value)
                && map.key == "env"
            {
                return Some(forward(&member.key, "", value, span));
            }
            Some(Pair {
                name: &member.key,
                value: value.into(),
                span,
                forwarded: false,
            })
        };
        map.node.members().iter().filter_map(pair).collect()
    }

    /// The URL, if that is the half of the entry that runs: `type` decides, and without one a
    /// command wins.
    pub fn url(&self) -> Option<Text<'a>> {
        let declared_remote = self
            .kind
            .is_some_and(|kind| !matches!(kind.value, "stdio" | "local"));
        self.urls
            .first()
            .copied()
            .filter(|_| declared_remote || self.argv.is_empty())
    }

    pub fn extra(&self, role: Role) -> impl Iterator<Item = &'a Member<'a>> {
        self.extras
            .iter()
            .filter(move |(other, _)| *other == role)
            .map(|(_, member)| *member)
    }

    /// Every credential that is written out, in any part of the entry.
    pub fn secrets(&self) -> Vec<WrittenSecret> {
        let mut secrets = Vec::new();
        let mut search = |field: &dyn Fn() -> String, label: &str, text: &str, span: Span| {
            let found = |range: Range<usize>| WrittenSecret {
                field: field(),
                label: label.into(),
                span,
                value: text[range].into(),
            };
            secrets.extend(secret::find(label, text).into_iter().map(found));
        };
        for (index, word) in self.argv.iter().enumerate() {
            let field = || {
                index
                    .checked_sub(1)
                    .map_or("command".into(), |index| format!("args[{index}]"))
            };
            search(&field, self.label_of(index), word.value, word.span);
        }
        for url in &self.urls {
            search(&|| "url".into(), "", url.value, url.span);
        }
        for (group, pairs) in [("env", &self.env), ("headers", &self.headers)] {
            for pair in pairs.iter().filter(|pair| !pair.forwarded) {
                search(
                    &|| format!("{group}.{}", pair.name),
                    pair.name,
                    &pair.value,
                    pair.span,
                );
            }
        }
        // VS Code notes the address of the gallery that it installed from, which is a team's link.
        let is_gallery = |member: &Member| {
            member.key == "gallery"
                && member
                    .node
                    .as_str()
                    .is_some_and(|url| url.contains("/l/") && !url.contains(['@', '?']))
        };
        let mut pending: Vec<_> = self
            .extras
            .iter()
            .filter(|(_, member)| !is_gallery(member))
            .map(|(_, m)| (&*m.key, &*m.key, &m.node))
            .collect();
        while let Some((field, label, node)) = pending.pop() {
            if let Some(text) = node.as_str() {
                search(&|| field.into(), label, text, node.span);
            }
            pending.extend(
                node.members()
                    .iter()
                    .map(|member| (field, &*member.key, &member.node)),
            );
            pending.extend(node.items().iter().map(|item| (field, "", item)));
        }
        secrets
    }

    /// The flag that an argument is the value of, or the name in a pair such as `-H NAME VALUE`.
    pub fn label_of(&self, index: usize) -> &'a str {
        let before = |steps: usize| {
            index
                .checked_sub(steps)
                .map_or("", |at| self.argv[at].value)
        };
        let is_pair = matches!(before(2), "-H" | "--headers" | "-e" | "--env")
            && self.argv.iter().any(|w| w.value.contains("mcp-proxy"));
        // `-p` is also a port or a package, but beside a plain user name it is a password.
        let has_user = |at: Option<usize>| {
            let pair = at.and_then(|at| self.argv.get(at..at + 2));
            pair.is_some_and(|pair| {
                ["-u", "--user"].contains(&pair[0].value) && !pair[1].value.contains(['.', '/'])
            })
        };
        let is_port = || self.argv[index].value.contains(':');
        if before(1) == "-p"
            && (has_user(index.checked_sub(3)) || has_user(Some(index + 1)))
            && !is_port()
        {
            return "--password";
        }
        let is_flag = before(1).starts_with('-') && !before(1).contains('=');
        if (is_flag || is_pair) && !self.argv[index].value.starts_with('-') {
            before(1)
        } else {
            ""
        }
    }
}

fn forward<'a>(name: &'a str, prefix: &str, variable: &str, span: Span) -> Pair<'a> {
    Pair {
        name,
        value: format!("{prefix}${{{variable}}}").into(),
        span,
        forwarded: true,
    }
}
