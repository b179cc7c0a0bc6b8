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
pub(crate) fn words(name: &str) -> Vec<String> {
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

/// What may follow any credential's name: `API_KEY_PROD`.
const SUFFIXES: &[&str] = &[
    "value",
    "prod",
    "production",
    "dev",
    "staging",
    "test",
    "base64",
    "b64",
];

/// What may follow an unmistakable name and say which one it is: `API_KEY_PRIMARY`.
const QUALIFIERS: &str = "base primary secondary admin root main backup read write ro rw readonly \
    old new live sandbox local qa uat eu us hex raw plain string";

/// What a password is for in `PASSWORD_DB`. `TOKEN_DB` is where tokens are kept.
const STORES: &str = "db database mysql postgres redis mongo";

/// A last word which shows that the value is about a credential and is none: `TOKEN_FILE`.
const DESCRIPTORS: &str = "file files path dir directory url uri endpoint id ids name names type \
    header prefix env var variable mode method source provider arn ref command cmd helper location \
    store project region version model encoding scope scopes audience issuer user username address \
    sid alg algorithm expiry expires expiration ttl timeout lifetime interval vault manager policy \
    length min max limit count rounds field column table format pattern regex prompt required \
    enabled reset backend symbol";

fn has_word(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|other| other == word)
}

fn is_password_word(word: &str) -> bool {
    has_word("pass pwd pw passphrase secret", word)
        || word.ends_with("password")
        || word.ends_with("passwd")
}

/// Whether these words end in a name that only a credential has.
fn ends_unmistakably(words: &[String]) -> bool {
    match words {
        [.., kind, key] if key == "key" => has_word("api secret access private", kind),
        [.., last] => SECRET_ENDINGS.iter().any(|end| last.ends_with(end)),
        [] => false,
    }
}

/// `PASSWORD_ORDERS`, `PASSWORD_APP_USER` or `DB_PWD_RO`, but not `PASSWORD_MIN_LENGTH` or
/// `PW_BROWSER`.
fn says_which_password(words: &[String]) -> bool {
    let Some(at) = words.iter().position(|word| is_password_word(word)) else {
        return false;
    };
    let mut rest = words[at + 1..].iter();
    if words[at].ends_with("password") || words[at].ends_with("passwd") {
        rest.all(|word| word == "user" || !has_word(DESCRIPTORS, word))
    } else {
        rest.all(|word| has_word(QUALIFIERS, word) || has_word(STORES, word))
    }
}

/// What a name says about its value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Naming {
    Plain,
    /// A credential's name with more after it, such as `API_KEY_BILLING`. The value's look decides.
    Suspect,
    /// A token or key. A short number there is a count.
    Token,
    /// A password, which may well be a number.
    Password,
}

impl Naming {
    /// The last word decides, so `TOKEN_FILE` and `MAX_TOKENS` are plain.
    pub fn of(name: &str) -> Self {
        let all = words(name);
        let words = without_suffixes(&all);
        match words {
            [] => Self::Plain,
            [first, ..] if has_word("no use skip disable enable require", first) => Self::Plain,
            [.., kind, last] if last == "key" && HARMLESS_KEYS.contains(&kind.as_str()) => {
                Self::Plain
            }
            [.., last] if is_password_word(last) => Self::Password,
            [.., last] if SECRET_WORDS.contains(&last.as_str()) || ends_unmistakably(words) => {
                Self::Token
            }
            _ if says_which_password(words) => Self::Password,
            [.., last] if has_word(DESCRIPTORS, last) => Self::Plain,
            _ if (1..words.len()).any(|end| ends_unmistakably(&words[..end])) => Self::Suspect,
            _ if words.iter().any(|word| is_password_word(word)) => Self::Suspect,
            _ => Self::Plain,
        }
    }

    pub fn is_secret(self) -> bool {
        matches!(self, Self::Token | Self::Password)
    }
}

fn without_suffixes(mut words: &[String]) -> &[String] {
    let is_suffix =
        |word: &str| word.bytes().all(|byte| byte.is_ascii_digit()) || SUFFIXES.contains(&word);
    while let [rest @ .., last] = words
        && !rest.is_empty()
        && is_suffix(last)
    {
        words = rest;
    }
    let qualifiers = words
        .iter()
        .rev()
        .take_while(|word| is_suffix(word) || has_word(QUALIFIERS, word));
    let stem = &words[..words.len() - qualifiers.count()];
    if ends_unmistakably(stem) { stem } else { words }
}

/// Whether a variable, header, flag or key of this name holds a credential.
pub fn is_secret_name(name: &str) -> bool {
    Naming::of(name).is_secret()
}

/// Whether the name says that its value is a database's address.
pub(super) fn is_connection_name(name: &str) -> bool {
    words(name)
        .iter()
        .any(|word| has_word("dsn conn connect connection connstr", word))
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
