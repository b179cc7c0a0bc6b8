//! Values by the path of keys that leads to them.

use super::Node;
use crate::text::Span;

/// A value that a path of keys leads to.
pub struct Found<'a> {
    /// The keys as the file spells them.
    pub keys: Vec<&'a str>,
    pub key_span: Span,
    pub node: &'a Node<'a>,
}

/// Every value at a path, under each copy of a repeated key, and also where keys are joined by dots
/// as in `"mcp.servers"`.
pub fn find<'a>(node: &'a Node<'a>, path: &[&str]) -> Vec<Found<'a>> {
    let mut found = Vec::new();
    for member in node.members() {
        let parts = if path.first() == Some(&"*") {
            1
        } else {
            member.key.split('.').count()
        };
        if parts > path.len()
            || (path[0] != "*" && !member.key.split('.').eq(path[..parts].iter().copied()))
        {
            continue;
        }
        if parts == path.len() {
            found.push(Found {
                keys: vec![&member.key],
                key_span: member.key_span,
                node: &member.node,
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
