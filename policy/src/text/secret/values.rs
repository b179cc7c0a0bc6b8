//! What a value's own look says: a vendor's credential, a placeholder, a path or a setting.

use super::names::{Naming, is_secret_name, words};

/// Prefixes by which vendors mark their credentials.
const PREFIXES: &[&str] = &[
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "glsa_",
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "xoxb-",
    "xoxp-",
    "xoxa-",
    "xoxc-",
    "xoxd-",
    "xapp-",
    "AKIA",
    "ASIA",
    "AIza",
    "ya29.",
    "napi_",
    "sbp_",
    "sb_secret_",
    "ntn_",
    "secret_",
    "lin_api_",
    "figd_",
    "hf_",
    "npm_",
    "pypi-",
    "dop_v1_",
    "tvly-",
    "pplx-",
    "fc-",
    "ctx7sk-",
    "shpat_",
    "sntrys_",
    "sntryu_",
    "dckr_pat_",
    "ATATT",
    "SG.",
    "eyJ",
    "mcp_pat_",
    "dapi",
    "r8_",
    "gsk_",
    "xai-",
];

/// Values that choose a setting.
const SETTING_WORDS: &[&str] = &[
    "true",
    "false",
    "none",
    "null",
    "yes",
    "no",
    "on",
    "off",
    "auto",
    "default",
    "basic",
    "bearer",
    "oauth",
    "oauth2",
    "token",
    "apikey",
    "api-key",
    "api_key",
    "azcli",
    "env",
    "envvar",
    "interactive",
    "required",
    "optional",
    "enabled",
    "disabled",
    "sso",
    "iam",
    "adc",
    "cli",
    "browser",
    "keychain",
    "pat",
    "jwt",
    "password",
    "secret",
    "key",
    "stdio",
];

const PLACEHOLDER_WORDS: &[&str] = &[
    "your",
    "placeholder",
    "changeme",
    "replace",
    "redacted",
    "insert",
    "todo",
    "here",
    "dummy",
    "paste",
    "enter",
];

/// Whether a value only marks the place where a reader should put their own.
pub fn is_placeholder(value: &str) -> bool {
    let value = value.trim();
    let enclosed = [('<', '>'), ('[', ']'), ('%', '%')]
        .iter()
        .any(|(a, z)| value.starts_with(*a) && value.ends_with(*z))
        || (value.starts_with('{') && value.ends_with('}') && !value.contains('"'));
    let body = PREFIXES
        .iter()
        .find_map(|prefix| value.strip_prefix(prefix))
        .unwrap_or(value);
    let tail = body.rsplit(['_', '-']).next().unwrap_or(body);
    let is_filler = |text: &str| {
        text.chars()
            .all(|c| matches!(c, 'x' | 'X' | '0' | '*' | '.' | '…' | '-' | '_'))
    };
    let words = words(value);
    let is_prose = words.iter().all(|word| word.len() > 1 && word.len() < 20);
    enclosed
        || is_filler(body)
        || (tail.len() >= 3 && is_filler(tail))
        || (is_prose
            && words
                .iter()
                .any(|word| PLACEHOLDER_WORDS.contains(&word.as_str()) || word.starts_with("your")))
        || (is_prose
            && words.len() > 1
            && !value.bytes().any(|b| b.is_ascii_digit())
            && is_label(value))
}

/// `API_KEY` or `my-api-key` as a value: it names a credential and is none.
fn is_label(value: &str) -> bool {
    value.contains(['_', '-'])
        && value
            .chars()
            .all(|c| c.is_ascii_alphabetic() || matches!(c, '_' | '-'))
        && is_secret_name(value)
}

fn is_path(value: &str) -> bool {
    const EXTENSIONS: &str = ".pem .json .key .p12 .pfx .txt .p8 .crt .db .sqlite";
    let is_file = EXTENSIONS.split(' ').any(|end| value.ends_with(end));
    // One key in base64 out of 64 starts with a slash, and a password may.
    let has_top_folder = value
        .strip_prefix('/')
        .is_some_and(|rest| match rest.split_once('/') {
            Some((top, _)) => is_folder_name(top),
            None => is_folder_name(rest) && !looks_made_up(rest),
        });
    let is_rooted = has_top_folder
        || ["./", "../", "~/", "~\\", ".\\"]
            .iter()
            .any(|start| value.starts_with(start));
    is_file
        || value.get(1..3) == Some(":\\")
        || (is_rooted && !value.split('/').any(looks_random) && !value.contains(['+', '=']))
}

/// `etc`, `ProgramData`, `data1` or a drive's letter.
fn is_folder_name(name: &str) -> bool {
    let letters = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_plain = |byte: u8| byte.is_ascii_alphabetic() || b"-_. ".contains(&byte);
    let is_shouted = |pair: &[u8]| pair.iter().all(u8::is_ascii_uppercase);
    (name.len() == 1 || letters.len() >= 3)
        && letters.bytes().all(is_plain)
        && !letters.as_bytes().windows(2).any(is_shouted)
}

/// Whether a value, given a credential's name, really is one.
pub(super) fn is_credential(value: &str, naming: Naming) -> bool {
    let is_number = value
        .bytes()
        .all(|byte| byte.is_ascii_digit() || byte == b'.');
    let fits_name = match naming {
        Naming::Plain => false,
        Naming::Suspect => looks_made_up(value),
        Naming::Token => !is_number || value.len() >= 12,
        Naming::Password => !is_number || !value.contains('.'),
    };
    value.len() >= 4
        && fits_name
        && !value.contains("://")
        && !value.starts_with("$(")
        && !SETTING_WORDS
            .iter()
            .any(|word| value.eq_ignore_ascii_case(word))
        && !is_path(value)
        && !is_placeholder(value)
}

/// Whether it mixes letters and digits as a password does, and as `us-east-1` or `cl100k_base` does
/// not.
pub(super) fn looks_made_up(value: &str) -> bool {
    let is_mixed = |run: &str| {
        run.len() >= 7
            && run.contains(|c: char| c.is_ascii_digit())
            && run.contains(char::is_alphabetic)
    };
    !value.contains(' ') && value.split(['-', '_', '.', '/', ':', ',']).any(is_mixed)
}

/// A run of letters and digits that changes between upper case, lower case and digits as no word
/// does.
pub(super) fn looks_random(run: &str) -> bool {
    let class =
        |byte: &u8| u8::from(byte.is_ascii_uppercase()) + 2 * u8::from(byte.is_ascii_digit());
    if run.len() < 24 || !run.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return false;
    }
    let bytes = run.as_bytes();
    let changes = bytes
        .windows(2)
        .filter(|pair| class(&pair[0]) != class(&pair[1]))
        .count();
    (0..3).all(|wanted| bytes.iter().any(|byte| class(byte) == wanted))
        && changes * 100 >= run.len() * 40
}

pub(super) fn has_vendor_shape(word: &str) -> bool {
    let is_body = |body: &str| {
        let is_mixed = |run: &str| {
            run.len() >= 12
                && run
                    .bytes()
                    .any(|b| b.is_ascii_digit() || b.is_ascii_uppercase())
        };
        body.len() >= 16 && body.split(['-', '_', '.']).any(is_mixed)
    };
    word.len() >= 19
        && PREFIXES
            .iter()
            .any(|prefix| word.strip_prefix(prefix).is_some_and(is_body))
        && !is_placeholder(word)
}
