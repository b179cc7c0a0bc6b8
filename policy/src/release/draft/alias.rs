//! A name for a server that is pasted.

use crate::resolve::{Resolution, Target};

/// An alias from the name in a snippet or, failing that, from what is launched.
pub fn suggest_alias(name: &str, launch: &Resolution) -> String {
    let slug = |text: &str| {
        let text = text.to_ascii_lowercase();
        text.split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let mut words = slug(name);
    if words.is_empty() {
        words = match &launch.target {
            Target::Package(package) => {
                let mut parts = package.id.rsplit('/').map(slug);
                let is_generic =
                    |word: &String| ["mcp", "server", "library"].contains(&word.as_str());
                parts
                    .find(|words| !words.iter().all(is_generic))
                    .unwrap_or_default()
                    .into_iter()
                    .filter(|w| !is_generic(w))
                    .collect()
            }
            Target::Remote(endpoint) => endpoint
                .host
                .iter()
                .flat_map(|host| host.rsplit('.').nth(1))
                .flat_map(slug)
                .collect(),
            _ => Vec::new(),
        };
    }
    words.join("-").chars().take(64).collect()
}
