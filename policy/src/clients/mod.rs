//! The AI clients. Each is one module that fills in a [`Client`], and is listed in [`ALL`] or in
//! [`readers`].

pub mod files;
mod interface;
mod shared;

mod agent;
pub mod claude_code;
mod claude_desktop;
mod codex;
pub mod copilot;
mod cosh;
mod cursor;
mod gemini;
mod kiro;
mod opencode;
mod others;
mod plugins;
pub mod portable;
mod roo;
pub mod vscode;
mod windsurf;
mod zed;

use std::sync::LazyLock;

pub use interface::{
    Client, ConfigOptions, Enforced, Enforcement, Layout, LeftOut, Os, PLACEHOLDER, PerOs,
    Selection, managed,
};

use crate::allowlist::settings::Settings;
use crate::read::document::{Member, Node};
use crate::read::entry::Entry;
use crate::read::{Key, Role, Vocabulary};
use crate::release::Problem;
use crate::text::Span;

/// The clients that have outputs.
pub static ALL: [&Client; 14] = [
    &portable::CLIENT,
    &copilot::CLIENT,
    &vscode::CLIENT,
    &claude_code::CLIENT,
    &codex::CLIENT,
    &gemini::CLIENT,
    &cursor::CLIENT,
    &windsurf::CLIENT,
    &claude_desktop::CLIENT,
    &zed::CLIENT,
    &opencode::CLIENT,
    &cosh::CLIENT,
    &vscode::DEVCONTAINER,
    &agent::CLIENT,
];

/// Those, and the clients whose files are only read.
pub fn readers() -> impl Iterator<Item = &'static Client> {
    ALL.iter().copied().chain([
        &kiro::CLIENT,
        &roo::CLIENT,
        &others::CLIENT,
        &plugins::CODEX,
        &plugins::AGENT,
    ])
}

pub fn by_id(id: &str) -> Option<&'static Client> {
    ALL.iter().copied().find(|client| client.id == id)
}

/// What to say of an id that [`by_id`] does not know.
pub fn unknown_id() -> String {
    format!(
        "the client is unknown; use one of {}",
        ALL.map(|client| client.id).join(", ")
    )
}

/// The keys of every client.
pub fn vocabulary() -> Vocabulary<'static> {
    static KEYS: LazyLock<Vec<Key>> = LazyLock::new(|| {
        readers()
            .flat_map(|client| client.own_keys)
            .copied()
            .collect()
    });
    Vocabulary::with(&KEYS)
}

/// Reads an entry, whichever client's keys it uses. `span` is where its name stands.
pub fn read_entry<'a>(name: &'a str, span: Span, node: &'a Node<'a>) -> Entry<'a> {
    Entry::read(name, span, node, vocabulary())
}

/// Whether a key of an entry makes some client run tool calls without asking.
pub fn skips_confirmation(role: Role, member: &Member) -> bool {
    let by_value = readers().find_map(|client| (client.skips_confirmation)(member));
    member.node.is_set() && by_value.unwrap_or(role == Role::SkipsConfirmation)
}

/// Why a text cannot be a server's key in every client's config.
pub fn alias_problem(alias: &str) -> Option<&'static str> {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    if alias.is_empty()
        || alias.len() > 64
        || !alias.bytes().all(is_allowed)
        || alias.starts_with('-')
    {
        return Some(
            "an alias is 1 to 64 lower-case letters, digits and hyphens, such as `github-tools`",
        );
    }
    let is_reserved =
        alias == PLACEHOLDER || readers().any(|client| (client.reserves_name)(alias).is_some());
    is_reserved.then_some("a client reserves this name; choose another alias")
}

/// The settings in their one spelling, or the first thing that is wrong with them.
pub fn checked_settings(settings: Settings) -> Result<Settings, Problem> {
    let mut settings = settings.checked()?;
    if let Some(ids) = &mut settings.clients {
        if ids.iter().any(|id| by_id(id).is_none()) {
            return Err(Problem::new("clients", unknown_id()));
        }
        *ids = ALL
            .iter()
            .map(|client| client.id.to_owned())
            .filter(|id| ids.contains(id))
            .collect();
    }
    settings.extra_keys.retain(|_, keys| !keys.is_empty());
    for (id, keys) in &settings.extra_keys {
        let refuse = |message| Problem::new(format!("extra_keys.{id}"), message);
        let client = by_id(id).ok_or_else(unknown_id).map_err(refuse)?;
        managed::check_extra_keys(client, keys).map_err(refuse)?;
    }
    Ok(settings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_has_two_meanings() {
        for (name, meaning) in vocabulary().keys() {
            assert_eq!(vocabulary().meaning(name), *meaning, "{name}");
        }
    }
}
