//! The password in an address: `postgres://app:…@db`, `root:…@tcp(db)/app` or `scott/…@db`.

use std::ops::Range;

use super::values::looks_made_up;
use crate::text::{bounds, template};

fn first_word(text: &str) -> &str {
    let text = &text[..text.floor_char_boundary(bounds::STRING_BYTES / 16)];
    text.split(|c: char| c.is_whitespace() || c == '"')
        .next()
        .unwrap_or_default()
}

/// The password, or a lone token, in the user part that follows `://`.
pub fn in_url(scheme: &str, after_scheme: &str) -> Option<Range<usize>> {
    let end = after_scheme.find(|c: char| c.is_whitespace() || matches!(c, '/' | '"'));
    let authority = &after_scheme[..end.unwrap_or(after_scheme.len())];
    let user = match authority.rsplit_once('@') {
        Some((user, _)) => user,
        // What follows the colon is no port, so it is a password with a slash in it.
        None if has_odd_port(scheme, authority) => first_word(after_scheme).rsplit_once('@')?.0,
        None => return None,
    };
    let is_outside_references =
        |at: &usize| !template::references(user).any(|r| (r.start..r.end).contains(at));
    let mut colons = user.match_indices(':').map(|(at, _)| at).take(8);
    match colons.find(is_outside_references) {
        Some(colon) => Some(colon + 1..user.len()),
        None => (user.len() >= 24).then_some(0..user.len()),
    }
}

fn has_odd_port(scheme: &str, authority: &str) -> bool {
    let Some((host, port)) = authority.split_once(':') else {
        return false;
    };
    let is_number = !port.is_empty() && port.len() <= 5 && port.bytes().all(|b| b.is_ascii_digit());
    // Only the web's addresses have `@` in their paths.
    let is_port =
        is_number && (host.contains('.') || scheme.contains("http") || scheme.contains("git"));
    let is_blank = host.contains(['[', '$', '{', '<']) || port.starts_with(['$', '{', '<']);
    !is_port && !is_blank
}

/// Whether a word starts an address such as `sip:alice@host`, and so is no user's name.
pub fn is_bare_scheme(word: &str) -> bool {
    [
        "sip", "sips", "sftp", "ssh", "scp", "mailto", "xmpp", "rsync",
    ]
    .contains(&word)
}

/// The password in `:…@host` or `/…@host`, which follows a user's name. Images, packages and
/// repositories are written in the same way, so the name, the host or the password must show it.
pub fn without_scheme(after_user: &str, is_connection: bool) -> Option<Range<usize>> {
    let (password, host) = first_word(after_user.strip_prefix([':', '/'])?).rsplit_once('@')?;
    let is_version = host
        .trim_start_matches(['v', '^', '~'])
        .starts_with(|c: char| c.is_ascii_digit())
        && host.split('.').count() < 4;
    let is_revision =
        ["latest", "main", "master", "next", "HEAD"].contains(&host) || host.starts_with("sha256:");
    let has_port = host
        .split('/')
        .next()
        .and_then(|it| it.split_once(':'))
        .is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let is_server = has_port
        || ["tcp(", "unix(", "/"]
            .iter()
            .any(|start| host.starts_with(start));
    let is_password = looks_made_up(password) && password.contains(char::is_uppercase);
    // In `jdbc:oracle:thin:scott/…@db`, only the last name is the user's.
    let is_whole = !password.trim_end_matches('=').contains(['/', '=']) && !password.ends_with(':');
    let is_login =
        is_whole && !is_version && !is_revision && (is_connection || is_server || is_password);
    is_login.then_some(1..1 + password.len())
}
