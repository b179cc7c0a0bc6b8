//! Checks on the names and prose that people give.

use mcpolicy_policy::text::{bounds, secret};

use crate::error::{Error, Result};

/// One line of at most 200 characters, which may be empty.
pub fn line(field: &str, text: &str) -> Result<String> {
    let text = text.trim();
    if text.chars().count() > 200 || text.contains(char::is_control) {
        return Err(Error::invalid(
            field,
            "write one line of at most 200 characters",
        ));
    }
    Ok(secret::mask(text).into_owned())
}

pub fn name(field: &str, text: &str) -> Result<String> {
    required(field, line(field, text)?)
}

/// Free text. A credential that was pasted into it is masked, so that it is never stored.
pub fn prose(field: &str, text: &str) -> Result<String> {
    if text.len() > bounds::STRING_BYTES {
        return Err(Error::invalid(
            field,
            "the text is longer than the limit of 8 KiB; shorten it",
        ));
    }
    if text.contains(|c: char| c.is_control() && !c.is_whitespace()) {
        return Err(Error::invalid(
            field,
            "the text holds a control character; remove it",
        ));
    }
    Ok(secret::mask(&text.trim().replace("\r\n", "\n")).into_owned())
}

pub fn required(field: &str, text: String) -> Result<String> {
    if text.is_empty() {
        Err(Error::invalid(field, "this is required; fill it in"))
    } else {
        Ok(text)
    }
}

/// An address that is shown as a link.
pub fn web_link(field: &str, text: &str) -> Result<String> {
    let url = url::Url::parse(text.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.filter(|url| url.password().is_none() && url.as_str().len() <= 2048);
    let url = url.ok_or_else(|| {
        Error::invalid(field, "write an `https://` address with no password in it")
    })?;
    // A path is left alone, since a document's id looks like a key.
    let parts = [Some(url.username()), url.query(), url.fragment()];
    if parts
        .iter()
        .flatten()
        .any(|part| !secret::find("", part).is_empty())
    {
        return Err(Error::invalid(
            field,
            "the address holds a credential; remove it, and rotate it if it is real",
        ));
    }
    Ok(url.into())
}

/// Names in backticks, for a message.
pub fn list<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let names: Vec<_> = names
        .into_iter()
        .map(|name| format!("`{}`", name.as_ref()))
        .collect();
    match names.len() {
        ..=6 => names.join(", "),
        count => format!("{} and {} more", names[..5].join(", "), count - 5),
    }
}
