//! One tree with source positions for JSON, TOML, YAML front matter and `.env`, so that the rules
//! are written once.

mod dotenv;
pub mod edit;
mod json;
mod path;
mod toml;
mod yaml;

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::Value as Json;

pub use path::{EACH_ITEM, Found, find};
pub use yaml::front_matter;

use crate::text::{Lines, Span, bounds};

/// How a file is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// JSON, with comments and trailing commas tolerated.
    Json,
    Toml,
    /// YAML between the first two `---` lines of a Markdown file.
    FrontMatter,
    /// Variables, one to a line. Only read.
    Dotenv,
}

/// Why a text could not be read. The message never quotes the text, which may hold a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    pub message: String,
    pub offset: usize,
}

impl SyntaxError {
    fn new(message: impl Into<String>, offset: usize) -> Self {
        Self {
            message: message.into(),
            offset,
        }
    }

    fn too_deep(offset: usize) -> Self {
        Self::new(
            format!(
                "nesting is deeper than the limit of {} levels",
                bounds::NESTING
            ),
            offset,
        )
    }

    /// The message with its line and column in `text`.
    pub fn located(&self, text: &str) -> String {
        let (line, column) = Lines::new(text).position(self.offset);
        format!("{} at line {line}, column {column}", self.message)
    }
}

#[derive(Debug, Clone)]
pub struct Node<'a> {
    pub span: Span,
    pub value: Value<'a>,
}

#[derive(Debug, Clone)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Number(Cow<'a, str>),
    String(Cow<'a, str>),
    Array(Vec<Node<'a>>),
    /// Members in source order. A repeated key stays repeated.
    Object(Vec<Member<'a>>),
}

#[derive(Debug, Clone)]
pub struct Member<'a> {
    pub key: Cow<'a, str>,
    pub key_span: Span,
    pub node: Node<'a>,
}

/// Reads a text. One with no content gives an empty object.
pub fn parse(text: &str, syntax: Syntax) -> Result<Node<'_>, SyntaxError> {
    if text.len() > bounds::FILE_BYTES {
        return Err(SyntaxError::new(
            "the file is larger than the limit of 16 MiB",
            0,
        ));
    }
    let root = match syntax {
        Syntax::Json => json::parse(text, json::TOLERANT)?,
        Syntax::Toml => Some(toml::parse(text)?),
        Syntax::FrontMatter => yaml::parse(text)?,
        Syntax::Dotenv => Some(dotenv::parse(text)),
    };
    Ok(root.unwrap_or(Node {
        span: Span::default(),
        value: Value::Object(Vec::new()),
    }))
}

/// Reads JSON with no comments or trailing commas.
pub fn parse_strict_json(text: &str) -> Result<Node<'_>, SyntaxError> {
    json::parse(text, json::STRICT)?.ok_or_else(|| SyntaxError::new("there is no JSON value", 0))
}

impl<'a> Node<'a> {
    /// The members of an object; none for any other value.
    pub fn members(&self) -> &[Member<'a>] {
        match &self.value {
            Value::Object(members) => members,
            _ => &[],
        }
    }

    /// The items of an array; none for any other value.
    pub fn items(&self) -> &[Node<'a>] {
        match &self.value {
            Value::Array(items) => items,
            _ => &[],
        }
    }

    /// The last member with this key, which is the one that JavaScript keeps.
    pub fn member(&self, key: &str) -> Option<&Member<'a>> {
        self.members().iter().rfind(|member| member.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.member(key).map(|member| &member.node)
    }

    pub fn at<S: AsRef<str>>(&self, path: &[S]) -> Option<&Node<'a>> {
        path.iter()
            .try_fold(self, |node, key| node.get(key.as_ref()))
    }

    pub fn is_object(&self) -> bool {
        matches!(self.value, Value::Object(_))
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.value {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    /// A string, number or boolean as the text that a process would receive.
    pub fn scalar(&self) -> Option<&str> {
        match &self.value {
            Value::String(text) | Value::Number(text) => Some(text),
            Value::Bool(flag) => Some(if *flag { "true" } else { "false" }),
            _ => None,
        }
    }

    /// Whether the value switches something on: anything but `null`, `false` and an empty string,
    /// array or object.
    pub fn is_set(&self) -> bool {
        match &self.value {
            Value::Null => false,
            Value::Bool(flag) => *flag,
            Value::Number(_) => true,
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => !items.is_empty(),
            Value::Object(members) => !members.is_empty(),
        }
    }

    /// Members whose key an earlier member of this object already has.
    pub fn repeated(&self) -> Vec<&Member<'a>> {
        let members = self.members();
        if members.len() <= 8 {
            let earlier = |index: usize, member: &Member| {
                members[..index].iter().any(|other| other.key == member.key)
            };
            return members
                .iter()
                .enumerate()
                .filter(|(i, member)| earlier(*i, member))
                .map(|(_, m)| m)
                .collect();
        }
        let mut seen = HashSet::new();
        members
            .iter()
            .filter(|member| !seen.insert(&*member.key))
            .collect()
    }

    /// The first repeated key at any depth.
    pub fn first_repeat(&self) -> Option<&Member<'a>> {
        let mut children = self
            .members()
            .iter()
            .map(|member| &member.node)
            .chain(self.items());
        self.repeated()
            .first()
            .copied()
            .or_else(|| children.find_map(Node::first_repeat))
    }

    /// Where its keys and plain values stand. What lies between them is punctuation and comments.
    pub fn token_spans(&self, spans: &mut Vec<Span>) {
        spans.extend(self.scalar().map(|_| self.span));
        spans.extend(self.members().iter().map(|member| member.key_span));
        self.members()
            .iter()
            .map(|member| &member.node)
            .chain(self.items())
            .for_each(|node| node.token_spans(spans));
    }

    pub fn to_json(&self) -> Json {
        match &self.value {
            Value::Null => Json::Null,
            Value::Bool(flag) => Json::Bool(*flag),
            Value::Number(text) => text
                .parse()
                .map_or_else(|_| Json::from(&**text), Json::Number),
            Value::String(text) => Json::from(&**text),
            Value::Array(items) => items.iter().map(Node::to_json).collect(),
            Value::Object(members) => members
                .iter()
                .map(|m| (m.key.to_string(), m.node.to_json()))
                .collect(),
        }
    }
}

impl<'a> From<&'a Json> for Node<'a> {
    fn from(json: &'a Json) -> Self {
        let span = Span::default();
        let value = match json {
            Json::Null => Value::Null,
            Json::Bool(flag) => Value::Bool(*flag),
            Json::Number(number) => Value::Number(number.to_string().into()),
            Json::String(text) => Value::String(text.into()),
            Json::Array(items) => Value::Array(items.iter().map(Node::from).collect()),
            Json::Object(members) => Value::Object(
                members
                    .iter()
                    .map(|(key, v)| Member {
                        key: key.into(),
                        key_span: span,
                        node: v.into(),
                    })
                    .collect(),
            ),
        };
        Self { span, value }
    }
}
