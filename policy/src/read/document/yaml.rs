use std::collections::HashMap;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use super::{Member, Node, SyntaxError, Value};
use crate::text::{Span, bounds};

/// Bytes that aliases may copy, which stops a small file from expanding without bound.
const ALIAS_BUDGET: usize = 1 << 20;

/// Where the YAML of a Markdown file is. Unclosed front matter runs to the end, as lenient readers
/// have it.
pub fn front_matter(text: &str) -> Option<Span> {
    let mut offset = 0;
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    let mut lines = text.split_inclusive(line_end).map(|line| {
        offset += line.len();
        (offset - line.len(), offset, line.trim_end())
    });
    let (_, start, first) = lines.find(|(_, _, line)| !line.is_empty())?;
    if !matches!(first.trim_start(), "---" | "---yaml" | "---yml") {
        return None;
    }
    let end = lines
        .find(|(_, _, line)| *line == "---")
        .map_or(text.len(), |(start, ..)| start);
    Some(Span { start, end })
}

pub(super) fn parse(text: &str) -> Result<Option<Node<'_>>, SyntaxError> {
    let Some(body) = front_matter(text) else {
        return Ok(None);
    };
    let mut builder = Builder::default();
    for event in Parser::new_from_str(&text[body.start..body.end]) {
        let (event, place) = event.map_err(|error| {
            let offset = body.start + error.marker().byte_offset().unwrap_or(0);
            SyntaxError::new(format!("invalid YAML: {}", error.info()), offset)
        })?;
        let range = place.byte_range().unwrap_or_default();
        builder.take(
            event,
            Span {
                start: body.start + range.start,
                end: body.start + range.end,
            },
        )?;
    }
    Ok(builder
        .root
        .filter(|root| !matches!(root.value, Value::Null)))
}

struct Collection<'a> {
    span: Span,
    anchor: usize,
    children: Vec<Node<'a>>,
}

#[derive(Default)]
struct Builder<'a> {
    open: Vec<Collection<'a>>,
    anchors: HashMap<usize, Node<'a>>,
    copied: usize,
    root: Option<Node<'a>>,
}

impl<'a> Builder<'a> {
    fn take(&mut self, event: Event<'a>, span: Span) -> Result<(), SyntaxError> {
        match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                ..
            } => {
                let value = match (&*value, matches!(style, ScalarStyle::Plain { .. })) {
                    ("" | "~" | "null" | "Null" | "NULL", true) => Value::Null,
                    ("true" | "True" | "TRUE", true) => Value::Bool(true),
                    ("false" | "False" | "FALSE", true) => Value::Bool(false),
                    (text, true) if text.parse::<serde_json::Number>().is_ok() => {
                        Value::Number(value)
                    }
                    _ => Value::String(value),
                };
                self.finish(Node { span, value }, anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                if self.open.len() >= bounds::NESTING {
                    return Err(SyntaxError::too_deep(span.start));
                }
                self.open.push(Collection {
                    span,
                    anchor: anchor_id,
                    children: Vec::new(),
                });
                Ok(())
            }
            Event::SequenceEnd { .. } => self.close(span, |children| Ok(Value::Array(children))),
            Event::MappingEnd { .. } => self.close(span, pair_up),
            Event::Alias { anchor_id, .. } => {
                let unknown =
                    || SyntaxError::new("invalid YAML: an alias refers to itself", span.start);
                let node = self.anchors.get(&anchor_id).ok_or_else(unknown)?.clone();
                self.charge(&node, span)?;
                self.finish(node, 0)
            }
            _ => Ok(()),
        }
    }

    fn close(
        &mut self,
        end: Span,
        build: fn(Vec<Node<'a>>) -> Result<Value<'a>, SyntaxError>,
    ) -> Result<(), SyntaxError> {
        let Some(Collection {
            span,
            anchor,
            children,
        }) = self.open.pop()
        else {
            return Ok(());
        };
        // A block collection has no closing bracket, and its end event lies at the next token.
        let is_flow = end.end > end.start;
        let end = children
            .last()
            .filter(|_| !is_flow)
            .map_or(end.end, |last| last.span.end);
        self.finish(
            Node {
                span: Span {
                    start: span.start,
                    end,
                },
                value: build(children)?,
            },
            anchor,
        )
    }

    fn charge(&mut self, node: &Node, span: Span) -> Result<(), SyntaxError> {
        let (bytes, depth) = measure(node);
        self.copied += bytes;
        if self.open.len() + depth > bounds::NESTING {
            return Err(SyntaxError::too_deep(span.start));
        }
        if self.copied > ALIAS_BUDGET {
            return Err(SyntaxError::new(
                "YAML aliases expand past the limit of 1 MiB",
                span.start,
            ));
        }
        Ok(())
    }

    fn finish(&mut self, node: Node<'a>, anchor: usize) -> Result<(), SyntaxError> {
        if anchor != 0 {
            self.charge(&node, node.span)?;
            self.anchors.insert(anchor, node.clone());
        }
        match self.open.last_mut() {
            Some(parent) => parent.children.push(node),
            None if self.root.is_some() => {
                return Err(SyntaxError::new(
                    "the front matter holds two YAML documents",
                    node.span.start,
                ));
            }
            None => self.root = Some(node),
        }
        Ok(())
    }
}

/// The size and depth of a tree.
fn measure(node: &Node) -> (usize, usize) {
    let members = node
        .members()
        .iter()
        .map(|member| (member.key.len(), &member.node));
    let own = (8 + node.scalar().map_or(0, str::len), 0);
    members
        .chain(node.items().iter().map(|item| (0, item)))
        .fold(own, |(bytes, depth), (key, child)| {
            let (child_bytes, child_depth) = measure(child);
            (bytes + key + child_bytes, depth.max(child_depth + 1))
        })
}

fn pair_up(children: Vec<Node<'_>>) -> Result<Value<'_>, SyntaxError> {
    let mut members = Vec::new();
    let mut children = children.into_iter();
    while let (Some(key), Some(node)) = (children.next(), children.next()) {
        let name = match key.scalar() {
            Some("<<") => Err("clients disagree on YAML merge keys (`<<`); write the keys out"),
            Some(name) => Ok(name.to_owned()),
            None => Err("a YAML key is not text"),
        };
        let name = name.map_err(|message| SyntaxError::new(message, key.span.start))?;
        members.push(Member {
            key: name.into(),
            key_span: key.span,
            node,
        });
    }
    Ok(Value::Object(members))
}

#[cfg(test)]
mod tests {
    #[test]
    fn front_matter_is_read_with_any_line_end() {
        for line_end in ["\n", "\r\n", "\r"] {
            let text = ["---", "a:", "  b: c", "---", "Text"].join(line_end);
            assert_eq!(
                super::parse(&text).unwrap().unwrap().to_json(),
                serde_json::json!({ "a": { "b": "c" } })
            );
        }
    }
}
