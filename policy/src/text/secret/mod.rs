//! Finds credentials that are written out, by the name they are given and by their shape.

mod known;
mod login;
mod names;
mod slots;
mod values;

use std::borrow::Cow;
use std::ops::Range;

pub use known::Known;
pub use names::is_secret_name;
pub(crate) use names::words;
pub use slots::{Slot, slots};
pub use values::is_placeholder;

use values::has_vendor_shape;

/// What stands for a secret in any output.
pub const MASK: &str = "********";

/// The secrets in a value, as [`slots`] finds them. The ranges are in order and do not overlap.
pub fn find(name: &str, text: &str) -> Vec<Range<usize>> {
    let secrets = slots(name, text)
        .into_iter()
        .filter(|slot| !slot.is_placeholder);
    merge(secrets.map(|slot| slot.range).collect())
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
            ("POSTGRES_PASSWORD", "83920174", "83920174"),
            ("", "--password=83920174", "83920174"),
            ("", "postgres://a:83920174@h/db", "83920174"),
            ("MYSQL_DSN", "root:Tr0ub4dor@tcp(db:3306)/app", "Tr0ub4dor"),
            ("", "root:swordfish@tcp(db:3306)/app", "swordfish"),
            ("", "root:swordfish@db:3306/app", "swordfish"),
            ("", "scott/Tr0ub4dor@db", "Tr0ub4dor"),
            ("ORACLE_CONNECTION", "scott/tiger@db", "tiger"),
            ("", "jdbc:oracle:thin:scott/tiger@//db:1521/app", "tiger"),
            ("", "postgres://a:pw/x@h/db", "pw/x"),
            (
                "AWS_SECRET_ACCESS_KEY",
                "/aXt9EXAMPLE/K7mQ/bPxRf",
                "/aXt9EXAMPLE/K7mQ/bPxRf",
            ),
            ("PASSWORD_DB", "swordfish", "swordfish"),
            ("SECRET_KEY_BASE", "0f3a9c1e7b", "0f3a9c1e7b"),
            ("API_KEY_PRIMARY", "abc123def", "abc123def"),
            ("API_KEY_BILLING", "abc123def", "abc123def"),
            ("DB_PASS", "pa$word9", "pa$word9"),
            ("DB_PASS_PRIMARY", "swordfish", "swordfish"),
            ("PASS_DB", "swordfish", "swordfish"),
            ("PWD_ORDERS", "Tr0ub4dor", "Tr0ub4dor"),
            ("PASSWORD_APP_USER", "Tr0ub4dor", "Tr0ub4dor"),
            ("PASSWORD_ORDERS", "83920174", "83920174"),
            ("DB_PASSWORD", "/tr0ub4dor", "/tr0ub4dor"),
            ("DB_PASSWORD", "~Tr0ub4dor", "~Tr0ub4dor"),
            ("SECRET_KEY", "/k7/MDENG/EXAMPLEKEY", "/k7/MDENG/EXAMPLEKEY"),
            ("", "root:VHIwdWI0ZG9y==@tcp(db:3306)/app", "VHIwdWI0ZG9y=="),
            ("", "postgres://a:1234/x@h/db", "1234/x"),
            ("", "postgres://a:p$w/x9@h/db", "p$w/x9"),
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
            ("MAX_TOKEN", "1000000"),
            ("AUTH_DB", "admin"),
            ("TOKEN_DB", "tokens"),
            (
                "TOKEN_CONTRACT_ADDRESS",
                "0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48",
            ),
            ("PASSWORD_HASH_ALGORITHM", "argon2id"),
            ("PASSWORD_MIN_LENGTH", "1000"),
            ("PW_BROWSER", "chromium"),
            ("TOKEN_SIGNING_ALG", "Ed25519"),
            ("ACCESS_TOKEN_TTL", "30minutes"),
            ("SECRET_MANAGER_VAULT", "kvprod01"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "/ProgramData/gcp/creds"),
            ("", "sip:alice@pbx.example.com:5060"),
            ("", "http://forge:3000/example/notes@v1"),
            ("TOKEN_ENCODING", "cl100k_base"),
            ("TOKEN_LIMIT", "200000"),
            ("SECRET_MANAGER_PROJECT", "billing2024"),
            ("API_KEY_HEADER", "X-Api-Key"),
            ("SSH_KEY", "/Users/Dev/Keys/DeployKey"),
            ("", "github:Example/Web3Tools@v1.2"),
            ("", "Example/Web3Tools@main"),
            ("", "npm:notes2mcp@1.0.0"),
            ("", "@example/notes-mcp@beta"),
            ("", "https://h.example:8443/@example/notes"),
            ("", "ssh://git@h.example:2222/a/b.git"),
            ("", "git@h.example:a/b.git"),
            ("", "mailto:someone@example.com"),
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
