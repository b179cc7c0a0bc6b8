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
        return Err(
            "a variable may stand only in a query value; write the host and path out".into(),
        );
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
    if url.contains(['%', '\\']) {
        return Err(
            "the URL needs a percent-escape, on which Copilot CLI and VS Code disagree; use an address without one"
                .into(),
        );
    }
    if template::shape(&url).replace("${}", "").contains('$') {
        return Err("clients expand `$` in a URL; use it only for a `${NAME}` query value".into());
    }
    Ok(url)
}

/// HTTPS, or plain HTTP that never leaves the machine.
pub(super) fn require_tls(url: &Url) -> Result<(), String> {
    let is_loopback = match url.host() {
        Some(Host::Domain(name)) => name.trim_end_matches('.') == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    match url.scheme() {
        "https" => Ok(()),
        "http" if is_loopback => Ok(()),
        "http" => Err("plain HTTP is accepted only on loopback; use `https://`".into()),
        _ => Err("the URL must begin with `https://`".into()),
    }
}
