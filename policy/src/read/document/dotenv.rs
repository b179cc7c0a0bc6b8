//! `.env` files, as npm's `dotenv` reads them. It skips what it cannot read, so nothing here is an
//! error.

use super::{Member, Node, Value};
use crate::text::Span;

const LINE_ENDS: [char; 4] = ['\n', '\r', '\u{2028}', '\u{2029}'];

/// A line inside another's quotes is read too: that can only add a variable, never hide one.
pub(super) fn parse(text: &str) -> Node<'_> {
    let mut offset = 0;
    let members = text.split_inclusive(LINE_ENDS).filter_map(|line| {
        offset += line.len();
        let line = line.trim_start_matches(is_blank);
        let line = line
            .strip_prefix("export")
            .filter(|rest| rest.starts_with(is_blank))
            .unwrap_or(line);
        assignment(
            text,
            offset - line.trim_start_matches(is_blank).len(),
            offset,
        )
    });
    Node {
        span: Span::default(),
        value: Value::Object(members.collect()),
    }
}

/// JavaScript's `\s`.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || c == '\u{feff}'
}

fn assignment(text: &str, start: usize, line_end: usize) -> Option<Member<'_>> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    let key = text[start..line_end]
        .split(|c| !is_name(c))
        .next()
        .filter(|key| !key.is_empty())?;
    let after = &text[start + key.len()..];
    let colon = after
        .strip_prefix(':')
        .and_then(|rest| rest.strip_prefix(is_blank));
    let rest = colon.or_else(|| after.trim_start_matches(is_blank).strip_prefix('='))?;
    let value = quoted(rest.trim_start_matches(is_blank)).unwrap_or_else(|| {
        rest.split(['#', '\r', '\n'])
            .next()
            .unwrap_or_default()
            .trim_matches(is_blank)
    });
    let key_span = (start..start + key.len()).into();
    Some(Member {
        key: key.into(),
        key_span,
        node: Node {
            span: key_span,
            value: Value::String(value.into()),
        },
    })
}

/// The inside of quotes, which may span lines, unless more than a comment follows them.
fn quoted(text: &str) -> Option<&str> {
    let quote = text.chars().next().filter(|c| "\"'`".contains(*c))?;
    let body = &text[1..];
    let (end, _) = body
        .match_indices(quote)
        .find(|(at, _)| !body[..*at].ends_with('\\'))?;
    let after = body[end + 1..]
        .split(LINE_ENDS)
        .next()
        .unwrap_or_default()
        .trim_matches(is_blank);
    (after.is_empty() || after.starts_with('#')).then(|| &body[..end])
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_each_way_of_setting_a_variable() {
        for (text, value) in [
            ("A=b c # note", "b c"),
            ("# A=no\r  export A = 'b # c' # note\r\n", "b # c"),
            ("A: b", "b"),
            ("A\n=b", "b"),
            ("A=\n\"b\n c\"", "b\n c"),
            ("A=\"\" b", "\"\" b"),
            ("A=", ""),
        ] {
            assert_eq!(
                super::parse(text).to_json(),
                serde_json::json!({ "A": value }),
                "{text}"
            );
        }
    }
}
