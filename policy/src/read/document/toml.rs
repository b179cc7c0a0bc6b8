use toml_edit::{Item, TableLike};

use super::{Member, Node, SyntaxError, Value};
use crate::text::{Span, bounds};

pub(super) fn parse(text: &str) -> Result<Node<'static>, SyntaxError> {
    let document = toml_edit::Document::parse(text).map_err(|error| {
        let message = format!(
            "invalid TOML: {}",
            error.message().lines().next().unwrap_or_default()
        );
        SyntaxError::new(message, error.span().map_or(0, |span| span.start))
    })?;
    table(document.as_table(), Span::default(), 0)
}

fn table(source: &dyn TableLike, span: Span, depth: usize) -> Result<Node<'static>, SyntaxError> {
    if depth >= bounds::NESTING {
        return Err(SyntaxError::too_deep(span.start));
    }
    let mut members = Vec::new();
    for (key, item) in source.iter() {
        let key_span = source
            .key(key)
            .and_then(toml_edit::Key::span)
            .map_or(span, Span::from);
        let node = match item {
            Item::None => continue,
            Item::Value(inner) => value(inner, key_span, depth + 1)?,
            Item::Table(inner) => table(inner, key_span, depth + 1)?,
            Item::ArrayOfTables(tables) => {
                let items = tables.iter().map(|inner| table(inner, key_span, depth + 2));
                Node {
                    span: key_span,
                    value: Value::Array(items.collect::<Result<_, _>>()?),
                }
            }
        };
        members.push(Member {
            key: key.to_owned().into(),
            key_span,
            node,
        });
    }
    Ok(Node {
        span,
        value: Value::Object(members),
    })
}

fn value(
    source: &toml_edit::Value,
    key_span: Span,
    depth: usize,
) -> Result<Node<'static>, SyntaxError> {
    use toml_edit::Value as Toml;
    let span = source.span().map_or(key_span, Span::from);
    let value = match source {
        Toml::String(text) => Value::String(text.value().clone().into()),
        Toml::Integer(number) => Value::Number(number.value().to_string().into()),
        Toml::Float(number) => Value::Number(number.value().to_string().into()),
        Toml::Boolean(flag) => Value::Bool(*flag.value()),
        Toml::Datetime(date) => Value::String(date.value().to_string().into()),
        Toml::InlineTable(inner) => return table(inner, span, depth),
        Toml::Array(_) if depth >= bounds::NESTING => {
            return Err(SyntaxError::too_deep(span.start));
        }
        Toml::Array(items) => Value::Array(
            items
                .iter()
                .map(|item| value(item, span, depth + 1))
                .collect::<Result<_, _>>()?,
        ),
    };
    Ok(Node { span, value })
}
