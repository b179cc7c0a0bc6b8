//! JSON from outside, read within the stated limits and with errors that name the field.

use mcpolicy_policy::read::document::{self, Node, Value};
use mcpolicy_policy::text::bounds;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::error::{Error, Result};

/// Each takes over a hundred bytes once it is parsed, so the size of the body alone does not bound
/// the memory.
const VALUES: usize = 1_000_000;

/// An empty text counts as an empty object, so that a step that needs nothing needs no body.
pub fn document(bytes: &[u8]) -> Result<Node<'_>> {
    if bytes.len() > VALUES && bytes.iter().filter(|byte| b",:[".contains(byte)).count() > VALUES {
        let detail =
            "the body has more than the limit of 1,000,000 keys and values; send less at a time";
        return Err(Error::new(
            actix_web::http::StatusCode::PAYLOAD_TOO_LARGE,
            detail,
        ));
    }
    let text = std::str::from_utf8(bytes)
        .map_err(|_| Error::malformed("the body is not UTF-8; save it in that encoding"))?;
    let text = Some(text.trim_start_matches('\u{feff}'))
        .filter(|text| !text.trim().is_empty())
        .unwrap_or("{}");
    let root =
        document::parse_strict_json(text).map_err(|error| Error::malformed(error.located(text)))?;
    if root.is_object() {
        Ok(root)
    } else {
        Err(Error::malformed("the body must be a JSON object"))
    }
}

pub fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    from_node(&document(bytes)?)
}

pub fn from_node<T: DeserializeOwned>(root: &Node) -> Result<T> {
    if let Some((field, message)) = flaw(root) {
        return Err(Error::invalid(field.trim_start_matches('.'), message));
    }
    typed(root.to_json())
}

/// The path of the first thing that no field may hold, and the remedy.
fn flaw(node: &Node) -> Option<(String, &'static str)> {
    let in_text = |text: &str| match text {
        _ if text.len() > bounds::STRING_BYTES => {
            Some("the text is longer than the limit of 8 KiB; shorten it")
        }
        _ => text
            .contains('\0')
            .then_some("the text holds a NUL; remove it"),
    };
    match &node.value {
        Value::String(text) => in_text(text).map(|message| (String::new(), message)),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(at, item)| flaw(item).map(|(path, why)| (format!("[{at}]{path}"), why))),
        Value::Object(members) => {
            let repeat = node.repeated().first().map(|member| {
                (
                    &member.key,
                    (String::new(), "the key is given twice; keep one"),
                )
            });
            let own = |key: &str| in_text(key).map(|message| (String::new(), message));
            let inner = || {
                members.iter().find_map(|member| {
                    Some((
                        &member.key,
                        own(&member.key).or_else(|| flaw(&member.node))?,
                    ))
                })
            };
            repeat.or_else(inner).map(|(key, (path, why))| {
                (
                    format!(".{}{path}", key.escape_debug().take(80).collect::<String>()),
                    why,
                )
            })
        }
        _ => None,
    }
}

/// Stored types let a newer version's fields pass. In input such a field is a slip, and is refused.
pub fn typed<T: DeserializeOwned>(json: Json) -> Result<T> {
    let mut unknown = None;
    let mut note = |path: serde_ignored::Path| unknown = Some(field_name(&path));
    let value = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(json, &mut note));
    match unknown {
        Some(field) => Err(Error::invalid(
            field.trim_start_matches('.'),
            "unknown field; check its spelling",
        )),
        None => value.map_err(misfit),
    }
}

fn misfit(error: serde_path_to_error::Error<serde_json::Error>) -> Error {
    let (path, message) = (error.path().to_string(), error.inner().to_string());
    match message.strip_prefix("missing field `") {
        Some(name) => {
            let field = format!("{path}.{}", name.trim_end_matches('`'));
            Error::invalid(field.trim_start_matches('.'), "this is required; add it")
        }
        None => Error::invalid(path, message),
    }
}

fn field_name(path: &serde_ignored::Path) -> String {
    use serde_ignored::Path::*;
    match path {
        Root => String::new(),
        Map { parent, key } => format!("{}.{key}", field_name(parent)),
        Seq { parent, index } => format!("{}[{index}]", field_name(parent)),
        Some { parent } | NewtypeStruct { parent } | NewtypeVariant { parent } => {
            field_name(parent)
        }
    }
}
