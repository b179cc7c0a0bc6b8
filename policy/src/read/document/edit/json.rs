use jsonc_parser::cst::{
    CstContainerNode, CstInputValue, CstLeafNode, CstNode, CstObject, CstRootNode,
};
use serde_json::{Map, Value as Json};

use super::{Edit, EditError, line_end};
use crate::read::document::json::TOLERANT;
use crate::read::document::{Syntax, parse};

pub(super) fn apply(text: &str, edits: &[Edit]) -> Result<String, EditError> {
    let open = |text: &str| CstRootNode::parse(text, &TOLERANT).map_err(EditError::unreadable);
    let mut root = open(text)?;
    for edit in edits {
        match edit {
            Edit::Set(path, value) => {
                let Some((key, parents)) = path.split_last() else {
                    continue;
                };
                set(&descend(&root, parents)?, key, value);
            }
            Edit::Rename(path, name) => {
                let Some((key, parents)) = path.split_last() else {
                    continue;
                };
                let old = descend(&root, parents)?
                    .get(key)
                    .and_then(|property| property.name());
                if let Some(literal) = old.and_then(|old| old.as_string_lit()) {
                    literal.set_raw_value(Json::from(name.as_str()).to_string());
                }
            }
            Edit::Move(from, to) => root = open(&move_members(&root, from, to)?)?,
        }
    }
    Ok(root.to_string())
}

fn descend(root: &CstRootNode, path: &[String]) -> Result<CstObject, EditError> {
    let top = root
        .object_value_or_create()
        .ok_or_else(|| EditError("the top level is not an object".into()))?;
    path.iter().try_fold(top, |object, key| {
        let is_null = object
            .get(key)
            .and_then(|old| old.value())
            .is_some_and(|old| old.as_null_keyword().is_some());
        if is_null {
            return Ok(object.object_value_or_set(key));
        }
        object
            .object_value_or_create(key)
            .ok_or_else(|| EditError::not_an_object(key))
    })
}

fn set(object: &CstObject, key: &str, value: &Json) {
    match object.get(key).and_then(|property| property.value()) {
        Some(old) => update(old, value),
        None => drop(object.append(key, input(value))),
    }
}

fn update(old: CstNode, value: &Json) {
    match (old, value) {
        (CstNode::Container(CstContainerNode::Object(object)), Json::Object(members)) => {
            update_object(&object, members)
        }
        (CstNode::Container(CstContainerNode::Array(array)), Json::Array(items)) => {
            let elements = array.elements();
            for item in items.iter().skip(elements.len()) {
                array.append(input(item));
            }
            for (index, element) in elements.into_iter().enumerate() {
                match items.get(index) {
                    Some(item) => update(element, item),
                    None => element.remove(),
                }
            }
        }
        (old, _)
            if parse(&old.to_string(), Syntax::Json).is_ok_and(|old| old.to_json() == *value) => {}
        (old, _) => replace(old, input(value)),
    }
}

fn update_object(object: &CstObject, members: &Map<String, Json>) {
    for property in object.properties() {
        if property
            .decoded_name()
            .is_none_or(|name| !members.contains_key(&name))
        {
            property.remove();
        }
    }
    for (key, member) in members {
        set(object, key, member);
    }
}

fn replace(old: CstNode, new: CstInputValue) {
    match old {
        CstNode::Container(CstContainerNode::Object(node)) => node.replace_with(new),
        CstNode::Container(CstContainerNode::Array(node)) => node.replace_with(new),
        CstNode::Leaf(CstLeafNode::StringLit(node)) => node.replace_with(new),
        CstNode::Leaf(CstLeafNode::NumberLit(node)) => node.replace_with(new),
        CstNode::Leaf(CstLeafNode::BooleanLit(node)) => node.replace_with(new),
        CstNode::Leaf(CstLeafNode::NullKeyword(node)) => node.replace_with(new),
        _ => None,
    };
}

fn input(value: &Json) -> CstInputValue {
    match value {
        Json::Null => CstInputValue::Null,
        Json::Bool(flag) => CstInputValue::Bool(*flag),
        Json::Number(number) => CstInputValue::Number(number.to_string()),
        Json::String(text) => CstInputValue::String(text.clone()),
        Json::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Json::Object(members) => {
            CstInputValue::Object(members.iter().map(|(k, v)| (k.clone(), input(v))).collect())
        }
    }
}

/// Moves source text, not values, so that the comments among the members travel with them.
fn move_members(root: &CstRootNode, from: &str, to: &[String]) -> Result<String, EditError> {
    const MARKER: &str = "mcpolicy: moved members";
    let Some(source) = descend(root, &[])?.get(from) else {
        return Ok(root.to_string());
    };
    let text = source
        .object_value()
        .ok_or_else(|| EditError::not_an_object(from))?
        .to_string();
    let end = parse(&text, Syntax::Json)
        .ok()
        .and_then(|node| node.members().last().map(|last| last.node.span.end));
    let Some(end) = end else {
        return Ok(root.to_string());
    };
    let comments = text[end..text.len() - 1]
        .trim_start()
        .trim_start_matches(',')
        .trim();
    let gap = if comments.is_empty() {
        ""
    } else {
        line_end(&text)
    };
    let members = format!("{comments}{gap}{}", text[1..end].trim_start());
    source.remove();
    descend(root, to)?.append(MARKER, CstInputValue::Null);
    Ok(root
        .to_string()
        .replacen(&format!("\"{MARKER}\": null"), &members, 1))
}
