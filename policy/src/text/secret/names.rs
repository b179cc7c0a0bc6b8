//! What the name of a variable, header, flag or key says about its value.

const SECRET_WORDS: &[&str] = &[
    "token",
    "secret",
    "password",
    "passwd",
    "pass",
    "pwd",
    "pw",
    "passphrase",
    "key",
    "apikey",
    "pat",
    "auth",
    "authorization",
    "bearer",
    "credential",
    "credentials",
    "cookie",
    "jwt",
];

/// Endings of run-together names such as `PGPASSWORD`.
const SECRET_ENDINGS: &[&str] = &[
    "password",
    "passwd",
    "token",
    "secret",
    "apikey",
    "accesskey",
    "privatekey",
];

/// A word before `key` that makes it a label, not a credential.
const HARMLESS_KEYS: &[&str] = &[
    "project",
    "projects",
    "space",
    "sort",
    "primary",
    "partition",
    "cache",
    "public",
    "issue",
    "foreign",
    "group",
    "team",
    "routing",
    "index",
    "board",
    "config",
    "host",
    "object",
    "org",
    "organization",
    "workspace",
    "hot",
];

/// The lower-case words of `GITHUB_TOKEN`, `--api-key` or `mysqlPassword`.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut previous = ' ';
    for c in name.chars().take(128) {
        if !c.is_ascii_alphanumeric() || (c.is_ascii_uppercase() && !previous.is_ascii_uppercase())
        {
            words.push(String::new());
        }
        if let (Some(word), true) = (words.last_mut(), c.is_ascii_alphanumeric()) {
            word.push(c.to_ascii_lowercase());
        }
        previous = c;
    }
    words.retain(|word| !word.is_empty());
    words
}

/// Whether a variable, header, flag or key of this name holds a credential. The last word decides,
/// so `TOKEN_FILE` and `MAX_TOKENS` do not.
pub fn is_secret_name(name: &str) -> bool {
    let mut words = words(name);
    let qualifies = |word: &String| {
        word.bytes().all(|byte| byte.is_ascii_digit())
            || [
                "value",
                "prod",
                "production",
                "dev",
                "staging",
                "test",
                "base64",
                "b64",
            ]
            .contains(&word.as_str())
    };
    while words.len() > 1 && words.last().is_some_and(qualifies) {
        words.pop();
    }
    match words.as_slice() {
        [first, ..]
            if ["no", "use", "skip", "disable", "enable", "require"].contains(&first.as_str()) =>
        {
            false
        }
        [.., kind, last] if last == "key" && HARMLESS_KEYS.contains(&kind.as_str()) => false,
        [.., last] => {
            SECRET_WORDS.contains(&last.as_str())
                || SECRET_ENDINGS.iter().any(|end| last.ends_with(end))
        }
        [] => false,
    }
}

/// Whether the name says that its value identifies something, so that a random look is no cause for
/// alarm.
pub(super) fn is_identifier_name(name: &str) -> bool {
    const ENDINGS: &[&str] = &[
        "id",
        "ids",
        "ref",
        "hash",
        "sha",
        "digest",
        "integrity",
        "checksum",
        "fingerprint",
        "name",
    ];
    words(name)
        .last()
        .is_some_and(|last| ENDINGS.contains(&last.as_str()))
}
