//! A launch as a report shows it: with no value that could be private.

use crate::release::locate;
use crate::resolve::Resolution;
use crate::text::template;

/// The key by which the inventory groups a launch.
pub(super) fn subject(resolution: &Resolution, command: &str) -> String {
    // A quoted value may have spaces, so nothing after an assignment is known to be the program.
    let program = command
        .split_whitespace()
        .next()
        .filter(|word| !word.contains('='))
        .unwrap_or("shell");
    resolution.subject().unwrap_or_else(|| {
        format!(
            "command:{}",
            program.rsplit(['/', '\\']).next().unwrap_or_default()
        )
    })
}

/// An argument or URL with a reference in place of whatever could be a variable's, header's or
/// query's value. None if that cannot be told from the rest, as in a shell line.
fn without_values(word: &str) -> Option<String> {
    let word = template::replace(word, |reference| Some(format!("${{{}}}", reference.name)));
    let is_bare = |text: &str| !text.contains(|c: char| c.is_whitespace() || "=:".contains(c));
    let is_path = word.starts_with(['/', '.', '~', '$']) || word.get(1..3) == Some(":\\");
    if is_bare(&word) || (is_path && is_bare(&word.replace(':', ""))) {
        return Some(word.into());
    }
    let (name, rest) = word.split_at(word.find(['=', ':'])?);
    if !is_bare(name) {
        return None;
    }
    if rest.starts_with("://") {
        let address = word
            .split('#')
            .next()
            .filter(|address| !address.contains(char::is_whitespace))?;
        let Some((address, query)) = address.split_once('?') else {
            return Some(address.into());
        };
        let names = query
            .split('&')
            .filter_map(|pair| Some(pair.split_once('=')?.0));
        return Some(format!(
            "{address}?{}",
            Vec::from_iter(names.map(|name| format!("{name}={}", template::reference_to(name))))
                .join("&")
        ));
    }
    // `--flag=value` says no more than `--flag value` does.
    let is_option = name.starts_with("--") && rest.starts_with('=') && is_bare(&rest[1..]);
    Some(if is_option {
        word.to_string()
    } else {
        format!("{name}{}{}", &rest[..1], template::reference_to(name))
    })
}

/// Empty unless it is a package, image or URL whose every word can be shown.
pub(super) fn launch(words: &[&str], resolution: &Resolution) -> Vec<String> {
    let words: Vec<_> = words
        .iter()
        .take(crate::text::bounds::ARGUMENTS)
        .map(|word| (*word).to_owned())
        .collect();
    let packages: Vec<_> = resolution
        .packages
        .iter()
        .filter_map(|package| Some(locate(&words, package)?.0))
        .collect();
    let shown = words.iter().enumerate().map(|(at, word)| {
        if packages.contains(&at) {
            Some(word.clone())
        } else {
            without_values(word)
        }
    });
    resolution
        .subject()
        .and(shown.collect())
        .unwrap_or_default()
}
