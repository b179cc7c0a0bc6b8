use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, ast};

use super::{Member, Node, SyntaxError, Value};
use crate::text::{Span, bounds};

pub(super) const STRICT: ParseOptions = ParseOptions {
    allow_comments: false,
    allow_trailing_commas: false,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// What VS Code accepts, the most lenient of the clients.
pub(super) const TOLERANT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    ..STRICT
};

pub(super) fn parse(text: &str, options: ParseOptions) -> Result<Option<Node<'_>>, SyntaxError> {
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options).map_err(
        |error| {
            let offset = error.range().start;
            match error.kind() {
                jsonc_parser::errors::ParseErrorKind::NestingDepthExceeded => {
                    SyntaxError::too_deep(offset)
                }
                kind => SyntaxError::new(
                    format!("invalid JSON: {}", kind.to_string().to_lowercase()),
                    offset,
                ),
            }
        },
    )?;
    parsed.value.map(|value| convert(value, 0)).transpose()
}

fn span_of(node: &impl Ranged) -> Span {
    Span {
        start: node.start(),
        end: node.end(),
    }
}

fn convert(value: ast::Value<'_>, depth: usize) -> Result<Node<'_>, SyntaxError> {
    let span = span_of(&value);
    let value = match value {
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::BooleanLit(flag) => Value::Bool(flag.value),
        ast::Value::NumberLit(number) => Value::Number(number.value.into()),
        ast::Value::StringLit(text) => Value::String(text.value),
        _ if depth >= bounds::NESTING => return Err(SyntaxError::too_deep(span.start)),
        ast::Value::Array(array) => Value::Array(
            array
                .elements
                .into_iter()
                .map(|item| convert(item, depth + 1))
                .collect::<Result<_, _>>()?,
        ),
        ast::Value::Object(object) => {
            let members = object.properties.into_iter().map(|property| {
                let key_span = span_of(&property.name);
                let key = match property.name {
                    ast::ObjectPropName::String(text) => text.value,
                    ast::ObjectPropName::Word(word) => word.value.into(),
                };
                Ok(Member {
                    key,
                    key_span,
                    node: convert(property.value, depth + 1)?,
                })
            });
            Value::Object(members.collect::<Result<_, _>>()?)
        }
    };
    Ok(Node { span, value })
}
