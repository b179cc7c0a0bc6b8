//! No YAML library keeps formatting, so these edits replace spans of the source.

use std::fmt::Write;

use serde_json::Value as Json;

use super::{Edit, EditError, line_end};
use crate::read::document::{Member, Node, Syntax, Value, front_matter, parse};
use crate::text::{Lines, Span};

type Patches = Vec<(Span, String)>;

pub(super) fn apply(text: &str, edit: &Edit) -> Result<String, EditError> {
    let newline = line_end(text);
    let Some(body) = front_matter(text) else {
        return apply(&format!("---{newline}---{newline}{text}"), edit);
    };
    let root = parse(text, Syntax::FrontMatter).map_err(EditError::unreadable)?;
    let mut editor = Editor {
        text,
        lines: Lines::new(text),
        newline,
        patches: Vec::new(),
    };
    match edit {
        Edit::Set(path, value) if root.members().is_empty() => {
            let lines = block(&nest(path, value), 0, newline);
            editor.patches.push((
                (body.end..body.end).into(),
                format!("{}{newline}", lines.trim_start()),
            ));
        }
        Edit::Set(path, value) => editor.set(&root, path, value),
        Edit::Rename(path, name) => {
            let found = path
                .split_last()
                .and_then(|(key, parents)| find(root.at(parents)?, key));
            editor
                .patches
                .extend(found.map(|member| (member.key_span, key(name))));
        }
        Edit::Move(..) => {
            return Err(EditError(
                "front matter with two lists of servers is not merged".into(),
            ));
        }
    }
    let mut patches = editor.patches;
    patches.sort_by_key(|(span, _)| (span.start, span.end));
    let (mut edited, mut copied) = (String::new(), 0);
    for (span, replacement) in patches {
        let kept = text
            .get(copied..span.start)
            .ok_or_else(|| EditError("it reuses a value through an alias".into()))?;
        edited.extend([kept, &replacement]);
        copied = span.end;
    }
    Ok(edited + &text[copied..])
}

/// A member of a mapping, or of a list of mappings, as Claude Code's agents list their servers.
fn find<'n, 'a>(node: &'n Node<'a>, key: &str) -> Option<&'n Member<'a>> {
    node.member(key)
        .or_else(|| node.items().iter().find_map(|item| item.member(key)))
}

fn nest(path: &[String], value: &Json) -> Json {
    path.iter().rev().fold(value.clone(), |inner, key| {
        Json::from_iter([(key.clone(), inner)])
    })
}

struct Editor<'t> {
    text: &'t str,
    lines: Lines<'t>,
    newline: &'static str,
    patches: Patches,
}

impl Editor<'_> {
    fn set(&mut self, parent: &Node, path: &[String], value: &Json) {
        let Some((name, rest)) = path.split_first() else {
            return;
        };
        match find(parent, name) {
            Some(member) if rest.is_empty() => self.update(member, value),
            Some(member)
                if find(&member.node, &rest[0]).is_some()
                    || self.is_block_mapping(&member.node) =>
            {
                self.set(&member.node, rest, value);
            }
            Some(member) => {
                let mut merged = member
                    .node
                    .to_json()
                    .as_object()
                    .cloned()
                    .unwrap_or_default();
                merged.insert(rest[0].clone(), nest(&rest[1..], value));
                self.replace(member, &merged.into());
            }
            None => self.append(parent, &nest(path, value)),
        }
    }

    fn is_block_mapping(&self, node: &Node) -> bool {
        !node.members().is_empty() && !self.text[node.span.start..].starts_with('{')
    }

    fn update(&mut self, member: &Member, value: &Json) {
        match (&member.node.value, value) {
            _ if member.node.to_json() == *value => {}
            (Value::Object(old), Json::Object(new))
                if self.is_block_mapping(&member.node) && !new.is_empty() =>
            {
                for old in old {
                    match new.get(&*old.key) {
                        Some(value) => self.update(old, value),
                        None => self.remove(old),
                    }
                }
                let added = new.iter().filter(|(key, _)| member.node.get(key).is_none());
                self.append(
                    &member.node,
                    &added
                        .map(|(key, value)| (key.clone(), value.clone()))
                        .collect(),
                );
            }
            (Value::Array(old), Json::Array(new))
                if old.len() == new.len() && old.iter().all(|o| o.scalar().is_some()) =>
            {
                let changed = old
                    .iter()
                    .zip(new)
                    .filter(|(old, new)| old.to_json() != **new);
                self.patches
                    .extend(changed.map(|(old, new)| (old.span, flow(new))));
            }
            _ => self.replace(member, value),
        }
    }

    fn end_of(&self, member: &Member) -> usize {
        let end = member
            .node
            .span
            .end
            .max(member.key_span.end + 1)
            .min(self.text.len());
        self.text[..self.text.floor_char_boundary(end)]
            .trim_end()
            .len()
    }

    fn replace(&mut self, member: &Member, value: &Json) {
        self.patches.push((
            (member.key_span.end..self.end_of(member)).into(),
            format!(": {}", flow(value)),
        ));
    }

    fn remove(&mut self, member: &Member) {
        let previous_line = self.lines.span(
            self.lines
                .span(member.key_span.start)
                .start
                .saturating_sub(1),
        );
        self.patches.push((
            (previous_line.end..self.lines.span(self.end_of(member)).end).into(),
            String::new(),
        ));
    }

    fn append(&mut self, mapping: &Node, members: &Json) {
        let Some(last) = mapping.members().last() else {
            return;
        };
        if members
            .as_object()
            .is_some_and(|members| !members.is_empty())
        {
            let indent = last.key_span.start - self.lines.span(last.key_span.start).start;
            let end = self.lines.span(self.end_of(last)).end;
            self.patches
                .push(((end..end).into(), block(members, indent, self.newline)));
        }
    }
}

/// An object in block style, each line preceded by a line end. Anything else is written in flow
/// style.
pub(super) fn block(value: &Json, indent: usize, newline: &str) -> String {
    match value.as_object().filter(|members| !members.is_empty()) {
        Some(members) => members.iter().fold(String::new(), |text, (name, member)| {
            format!(
                "{text}{newline}{:indent$}{}:{}",
                "",
                key(name),
                block(member, indent + 2, newline)
            )
        }),
        None => format!(" {}", flow(value)),
    }
}

fn key(name: &str) -> String {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
        && !["true", "false", "null", "yes", "no", "on", "off"]
            .iter()
            .any(|word| name.eq_ignore_ascii_case(word));
    if is_word {
        name.to_owned()
    } else {
        flow(&name.into())
    }
}

/// JSON is YAML, once the characters that YAML takes for line ends or refuses are escaped.
fn flow(value: &Json) -> String {
    match value {
        Json::Array(items) => format!(
            "[{}]",
            items.iter().map(flow).collect::<Vec<_>>().join(", ")
        ),
        Json::Object(members) => {
            let members: Vec<_> = members
                .iter()
                .map(|(name, v)| format!("{}: {}", key(name), flow(v)))
                .collect();
            format!("{{{}}}", members.join(", "))
        }
        scalar => scalar
            .to_string()
            .chars()
            .fold(String::new(), |mut text, c| {
                if c.is_control()
                    || matches!(
                        c,
                        '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
                    )
                {
                    let _ = write!(text, "\\u{:04x}", u32::from(c));
                } else {
                    text.push(c);
                }
                text
            }),
    }
}
