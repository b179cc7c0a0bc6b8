//! Values by the path of keys that leads to them.

use super::Node;
use crate::text::Span;

/// A value that a path of keys leads to.
pub struct Found<'a> {
    /// The keys as the file spells them.
    pub keys: Vec<&'a str>,
    pub key_span: Span,
    pub node: &'a Node<'a>,
    /// The item of a list that it stands in.
    pub item: Option<&'a Node<'a>>,
}

/// In a path, stands for each item of a list. An item's key is its `name`.
pub const EACH_ITEM: &str = "[]";

/// Every value at a path, under each copy of a repeated key, and also where keys are joined by dots
/// as in `"mcp.servers"`.
pub fn find<'a>(node: &'a Node<'a>, path: &[&str]) -> Vec<Found<'a>> {
    let mut found = Vec::new();
    if let [EACH_ITEM, rest @ ..] = path {
        for item in node.items() {
            for mut inner in find(item, rest) {
                inner.keys.insert(
                    0,
                    item.get("name").and_then(Node::as_str).unwrap_or_default(),
                );
                found.push(Found {
                    item: Some(item),
                    ..inner
                });
            }
        }
        return found;
    }
    for member in node.members() {
        let parts = if path.first() == Some(&"*") {
            1
        } else {
            member.key.split('.').count()
        };
        // A key that is spelt `env.*` is not every key of `env`.
        if parts > path.len()
            || path[1..parts].contains(&"*")
            || (path[0] != "*" && !member.key.split('.').eq(path[..parts].iter().copied()))
        {
            continue;
        }
        if parts == path.len() {
            found.push(Found {
                keys: vec![&member.key],
                key_span: member.key_span,
                node: &member.node,
                item: None,
            });
        } else {
            for mut inner in find(&member.node, &path[parts..]) {
                inner.keys.insert(0, &member.key);
                found.push(inner);
            }
        }
    }
    found
}
