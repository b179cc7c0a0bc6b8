//! Finds credentials that are written out, by the name they are given and by their shape.

mod names;
mod values;

use std::borrow::Cow;
use std::ops::Range;

pub use names::is_secret_name;
pub use values::is_placeholder;

use super::template;
use names::is_identifier_name;
use values::{has_vendor_shape, is_credential, looks_random};

/// What stands for a secret in any output.
pub const MASK: &str = "********";

/// The secret in a value that a credential's name introduces: a reference's default, or the value
/// less its scheme.
fn in_credential(value: &str, offset: usize, found: &mut Vec<Range<usize>>) {
    let is_scheme = |word: &str| {
        ["bearer", "basic", "token", "apikey", "bot"]
            .iter()
            .any(|s| word.eq_ignore_ascii_case(s))
    };
    let bare = value
        .trim_start()
        .split_once(' ')
        .filter(|(word, _)| is_scheme(word))
        .map_or(value, |(_, rest)| rest);
    let bare = bare.trim_start();
    let offset = offset + value.len() - bare.len();
    // A `$` inside a password starts no reference.
    let is_meant = |r: &template::Reference| r.spelling != template::Spelling::Bare || r.start == 0;
    let mut references = template::references(bare).filter(is_meant).peekable();
    if references.peek().is_none() && is_credential(bare.trim_end()) {
        found.push(offset..offset + bare.trim_end().len());
    }
    for reference in references {
        if let Some(default) = reference.default.filter(|default| is_credential(default)) {
            found.push(offset + reference.end - 1 - default.len()..offset + reference.end - 1);
        }
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

/// The value that `after` assigns to the word before it: `=v`, `: v`, `": "v"`, `:-v}`, or ` v`
/// after a flag.
fn assigned(after: &str, is_flag: bool) -> Option<Range<usize>> {
    let closed = after.trim_start_matches(['\\', '"', '\'']);
    let spaced = closed.trim_start();
    let separated = match spaced
        .strip_prefix(":-")
        .or_else(|| spaced.strip_prefix(['=', ':']))
    {
        Some(rest) => rest.trim_start(),
        None if is_flag && (spaced.len() < closed.len() || spaced.starts_with(',')) => {
            spaced.trim_start_matches([',', ' '])
        }
        None => return None,
    };
    let value = separated.trim_start_matches(['\\', '"', '\'']);
    let quote = separated[..separated.len() - value.len()]
        .chars()
        .next_back();
    if quote.is_none() && value.starts_with(['-', '{', '[']) && !value.starts_with("{env:") {
        return None;
    }
    let scheme = ["bearer ", "basic ", "token "].iter().find(|s| {
        value
            .get(..s.len())
            .is_some_and(|v| v.eq_ignore_ascii_case(s))
    });
    let from = scheme.map_or(0, |scheme| scheme.len());
    let rest = &value[from..value.floor_char_boundary(super::bounds::STRING_BYTES)];
    let length = match (
        quote,
        template::references(rest)
            .next()
            .filter(|reference| reference.start == 0),
    ) {
        (Some(quote), _) => rest
            .find(quote)
            .map(|end| rest[..end].trim_end_matches('\\').len()),
        (None, Some(reference)) => Some(reference.end),
        (None, None) if rest.starts_with('<') => rest.find('>').map(|end| end + 1),
        (None, None) => rest.find(|c: char| {
            c.is_whitespace() || matches!(c, '"' | '\'' | '&' | ';' | ',' | '}' | '\\')
        }),
    };
    let start = after.len() - value.len();
    Some(start..start + from + length.unwrap_or(rest.len()))
}

/// The password, or a lone token, in the user part that follows `://`.
fn in_user_part(after: &str, offset: usize, found: &mut Vec<Range<usize>>) {
    let authority = &after[..after
        .find(|c: char| c.is_whitespace() || matches!(c, '/' | '"'))
        .unwrap_or(after.len())];
    let Some((user, _)) = authority.rsplit_once('@') else {
        return;
    };
    let outside_references =
        |at: &usize| !template::references(user).any(|r| r.start <= *at && *at < r.end);
    match user
        .match_indices(':')
        .map(|(at, _)| at)
        .take(8)
        .find(outside_references)
    {
        Some(colon) => in_credential(&user[colon + 1..], offset + colon + 1, found),
        None if user.len() >= 24 => in_credential(user, offset, found),
        None => {}
    }
}

/// Secrets in a value, given the name of its variable, header or flag if it has one. Also reads the
/// URLs, JSON, flags and assignments inside it. The ranges are in order and do not overlap.
pub fn find(name: &str, text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    if !name.is_empty() && text.len() >= 4 && !text.starts_with("{\"") && is_secret_name(name) {
        in_credential(text, 0, &mut found);
    }
    let bytes = text.as_bytes();
    let (mut start, mut judged, mut previous) = (0, 0, name);
    while start < bytes.len() {
        let end = start
            + bytes[start..]
                .iter()
                .take_while(|byte| is_word_byte(**byte))
                .count();
        if end == start {
            start += 1;
            continue;
        }
        let (word, after) = (&text[start..end], &text[end..]);
        if has_vendor_shape(word)
            || (word.split(['-', '_', '.']).any(looks_random) && !is_identifier_name(previous))
        {
            found.push(start..end);
        } else if let Some(address) = after.strip_prefix("://") {
            in_user_part(address, end + 3, &mut found);
        } else if start >= judged && !after.is_empty() && !text[..start].ends_with('/') {
            let is_scheme = word == "Bearer";
            let may_assign = word.starts_with("--")
                || is_scheme
                || after
                    .trim_start_matches(['\\', '"', '\'', ' '])
                    .starts_with([':', '=']);
            if may_assign
                && is_secret_name(word)
                && let Some(value) = assigned(after, word.starts_with("--") || is_scheme)
            {
                in_credential(&after[value.clone()], end + value.start, &mut found);
                judged = end + value.end;
            }
        }
        (start, previous) = (end, word);
    }
    if let Some(start) = text
        .find("PRIVATE KEY-----")
        .filter(|start| text.len() > start + 80)
    {
        found.push(start..text.len());
    }
    merge(found)
}

/// Secrets in a comment. Prose such as "password: see the vault" is none, so a value must be quoted
/// or have a vendor's shape.
pub fn find_in_comment(text: &str) -> Vec<Range<usize>> {
    let is_quoted = |range: &Range<usize>| {
        let after = &text[range.end..];
        after.starts_with(['"', '\'', '\\', '@']) && !after.starts_with("'s")
    };
    find("", text)
        .into_iter()
        .filter(|range| is_quoted(range) || has_vendor_shape(&text[range.clone()]))
        .collect()
}

/// Sorts ranges and joins those that overlap.
pub fn merge(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        kept.end = if overlaps {
            kept.end.max(next.end)
        } else {
            kept.end
        };
        overlaps
    });
    ranges
}

/// The text with each of these ordered ranges replaced.
pub fn replace<'a>(text: &'a str, ranges: &[Range<usize>], with: &str) -> Cow<'a, str> {
    let Some(last) = ranges.last() else {
        return text.into();
    };
    let mut copied = 0;
    let kept = ranges.iter().flat_map(|range| {
        [
            &text[std::mem::replace(&mut copied, range.end)..range.start],
            with,
        ]
    });
    (kept.collect::<String>() + &text[last.end..]).into()
}

/// The text with every secret that it visibly holds masked.
pub fn mask(text: &str) -> Cow<'_, str> {
    replace(text, &find("", text), MASK)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_credentials_wherever_they_sit() {
        for (name, text, secret) in [
            ("PGPASSWORD", "hunter2!", "hunter2!"),
            ("DB_PW", "hunter4hunter", "hunter4hunter"),
            ("DB_PASS", "pa$word9", "pa$word9"),
            ("Authorization", "Bearer abc123def", "abc123def"),
            ("API_KEY", "${API_KEY:-abc123def}", "abc123def"),
            ("", "${API_KEY:-abc123def}", "abc123def"),
            ("", "--api-key=abc123def", "abc123def"),
            ("", "serve --token abc123def --stdio", "abc123def"),
            ("", "Authorization: Bearer abc123def", "abc123def"),
            ("", "postgres://app:p@ss1@db.example.com/app", "p@ss1"),
            (
                "",
                "https://h.example/mcp?x=1&access_token=abc123def&y=2",
                "abc123def",
            ),
            ("", "Server=db;Password=abc123def;Encrypt=true", "abc123def"),
            (
                "HEADERS",
                r#"{"Authorization": "Bearer abc 123", "V": "1"}"#,
                "abc 123",
            ),
            ("", r#""{\"apiKey\":\"abc123def\"}""#, "abc123def"),
            ("", r#"["--key", "abc123def"]"#, "abc123def"),
            (
                "",
                "https://h.example/s/EXAMPLE6qrCbbNjpch4rf9SPh7aB3x/mcp",
                "EXAMPLE6qrCbbNjpch4rf9SPh7aB3x",
            ),
            (
                "NOTE",
                "ghp_EXAMPLEu7kDqcRvVwpF5WhqU37",
                "ghp_EXAMPLEu7kDqcRvVwpF5WhqU37",
            ),
        ] {
            let found: Vec<_> = find(name, text)
                .into_iter()
                .map(|range| &text[range])
                .collect();
            assert_eq!(found, [secret], "{name} {text}");
        }
    }

    #[test]
    fn raises_no_alarm_for_references_placeholders_and_settings() {
        for (name, text) in [
            ("API_KEY", "${input:key}"),
            ("API_KEY", "$API_KEY"),
            ("API_KEY", "op://Dev/Git/token"),
            ("API_KEY", "your-api-key-here"),
            ("API_KEY", "YOUR_API_KEY"),
            ("API_KEY", "sk-xxxxxxxxxxxxxxxxxxxxxxxx"),
            ("API_KEY", "sk-..."),
            ("API_KEY", "%API_KEY%"),
            ("Authorization", "Bearer <token>"),
            ("MAX_TOKENS", "64000"),
            ("TOKEN_FILE", "token.txt"),
            ("SSH_KEY", "~/.ssh/id_ed25519"),
            ("JIRA_PROJECT_KEY", "PAYMENTS"),
            ("--auth", "oauth"),
            ("--folder-id", "1BxiMVs0XRA5nFMdKvBdBZjgmUUqptlbs"),
            ("", "postgres://${USER}:${PASSWORD}@db.example.com/app"),
            ("", "postgres://${env:USER}@db.example.com/app"),
            ("", "Authorization:${AUTH_HEADER}"),
            ("", "Authorization: Bearer ${{ secrets.TOKEN }}"),
            ("", "--no-auth serve"),
            ("", "example/auth:latest"),
            ("", "sk-example-mcp-server-for-notes"),
            (
                "",
                "img@sha256:2e7d2c03a9507ae265ecf5b5356885a53393a2029d241394997265a1a25aefc6",
            ),
            ("", "Example.ModelContextProtocolServer2025Edition"),
        ] {
            assert!(find(name, text).is_empty(), "{name} {text}");
        }
    }
}
