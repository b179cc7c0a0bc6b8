//! The one spelling of a URL on which every client's matcher agrees.

use url::{Host, Position, Url};

use crate::text::template;

/// The canonical form of a URL whose references are already in canonical spelling, or what to
/// change.
pub(super) fn canonical(text: &str) -> Result<String, String> {
    let text = text.trim();
    if text.contains(|c: char| c.is_whitespace() || c.is_control()) {
        return Err("the URL holds a space or control character; remove it".into());
    }
    if text.contains('*') {
        return Err("clients read `*` in a URL as a wildcard; write the exact address".into());
    }
    let (base, query) = text
        .split_once('?')
        .map_or((text, None), |(base, query)| (base, Some(query)));
    let mut names = query
        .into_iter()
        .flat_map(|query| query.split('&'))
        .filter_map(|pair| pair.split('=').next());
    if base.contains(['$', '{']) || names.any(|name| name.contains('$')) {
        return Err(r#"outside a query value a variable needs choices; write the host and path out, or add `"values": {"NAME": ["a", "b"]}`"#.into());
    }
    if let Some(path) = text
        .strip_prefix("unix://")
        .or(text.strip_prefix("pipe://"))
    {
        let is_plain = path.starts_with('/')
            && path
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"/-_.#".contains(&b));
        return is_plain
            .then(|| text.to_owned())
            .ok_or_else(|| "write the socket as `unix:///path/name.sock`".into());
    }
    let mut url = Url::parse(text)
        .map_err(|error| format!("the URL is unreadable ({error}); write `https://host/path`"))?;
    require_tls(&url)?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(
            "the URL has a user part; send credentials in a header such as `Authorization: Bearer ${NAME}`".into()
        );
    }
    let host = url
        .host_str()
        .unwrap_or_default()
        .trim_end_matches('.')
        .to_owned();
    url.set_host(Some(&host))
        .map_err(|error| format!("the URL's host is unreadable ({error})"))?;
    // An escape may be written out only where that leaves the meaning alone.
    let query = url.query().filter(|query| !query.is_empty()).map(|query| {
        let escapes = [
            ("%2C", ","),
            ("%2c", ","),
            ("%3A", ":"),
            ("%3a", ":"),
            ("%2F", "/"),
            ("%2f", "/"),
            ("%40", "@"),
        ];
        escapes
            .iter()
            .fold(format!("?{query}"), |query, (escape, plain)| {
                query.replace(escape, plain)
            })
    });
    let url = format!(
        "{}{}",
        &url[..Position::AfterPath],
        query.unwrap_or_default()
    );
    if text.contains('\\') {
        return Err(
            "the URL has a backslash, on which clients disagree; write `/` or `%5C`".into(),
        );
    }
    // VS Code compares the decoded URL, so a policy holds that too.
    let special = |text: &str| text.matches(['*', '$', '?', '#', '\\']).count();
    let decoded = percent_encoding::percent_decode_str(&url).decode_utf8();
    if !decoded.is_ok_and(|it| special(&it) == special(&url) && !it.contains(char::is_control)) {
        return Err("the URL needs a percent-escape on which Copilot CLI and VS Code disagree; use an address without it".into());
    }
    if template::shape(&url).replace("${}", "").contains('$') {
        return Err("clients expand `$` in a URL; use it only for a `${NAME}` query value".into());
    }
    Ok(url)
}

/// HTTPS, or plain HTTP that stays on the machine or its own network.
pub(super) fn require_tls(url: &Url) -> Result<(), String> {
    match url.scheme() {
        "https" => Ok(()),
        "http" if is_loopback(url) || is_neighbour(url) => Ok(()),
        "http" => Err("plain HTTP is accepted only on loopback and to a container's neighbour; use `https://`".into()),
        _ => Err("the URL must begin with `https://`".into()),
    }
}

/// Whether it is plain HTTP that leaves the machine.
pub(super) fn is_unprotected(url: &str) -> bool {
    url.starts_with("http:") && Url::parse(url).is_ok_and(|url| !is_loopback(&url))
}

/// Whether nothing but a query follows the host. A policy takes such an entry for every path.
pub fn lacks_path(url: &str) -> bool {
    let address = url
        .split_once("://")
        .and_then(|(_, rest)| rest.split(['?', '#']).next());
    address.is_some_and(|address| !address.contains('/'))
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name.trim_end_matches('.') == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Another service of a Compose file, or a container's host.
fn is_neighbour(url: &Url) -> bool {
    url.domain().is_some_and(|name| {
        !name.contains('.') || ["host.docker.internal", "host.containers.internal"].contains(&name)
    })
}
