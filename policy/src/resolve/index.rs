//! The addresses of package indexes.

use url::Url;

/// An index in the one spelling in which it is trusted. None if the address has a credential, a
/// query or a variable.
pub fn canonical(address: &str) -> Option<String> {
    let url = Url::parse(address.trim()).ok()?;
    let has_credential = !url.username().is_empty() || url.password().is_some();
    let is_plain = url.query().is_none() && url.fragment().is_none() && !url.as_str().contains('$');
    let is_web = matches!(url.scheme(), "https" | "http");
    (is_web && is_plain && !has_credential).then(|| url.as_str().trim_end_matches('/').to_owned())
}

/// Each index in a value, which may list several. None if one of them could never be trusted.
pub fn listed(value: &str) -> Option<Vec<String>> {
    let addresses = value
        .split([' ', ',', '|'])
        .filter(|address| !address.is_empty());
    addresses
        .map(canonical)
        .collect::<Option<_>>()
        .filter(|_| !value.trim().is_empty())
}

/// Whether every index in a value is trusted. An index is its whole URL: another path on the same
/// host may be anybody's feed.
pub fn is_trusted(trusted: &[String], value: &str) -> bool {
    listed(value).is_some_and(|indexes| indexes.iter().all(|index| trusted.contains(index)))
}

/// An index's address without any credential or query.
pub fn index_name(address: &str) -> Option<String> {
    let url = url::Url::parse(address).ok()?;
    Some(format!(
        "{}{}",
        url.origin().ascii_serialization(),
        url.path().trim_end_matches('/')
    ))
}

/// uv lets an index have a label: `internal=https://…`.
pub fn without_label(index: &str) -> &str {
    let labelled = index
        .split_once('=')
        .filter(|(label, _)| !label.contains('/'));
    labelled.map_or(index, |(_, address)| address)
}
