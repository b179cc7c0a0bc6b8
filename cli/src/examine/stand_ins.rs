//! Harmless values in place of those that users supply. Many servers exit, or list nothing, without.

use std::collections::BTreeSet;

use mcpolicy_policy::release::Launch;
use mcpolicy_policy::resolve::folders;
use mcpolicy_policy::text::template::{self, Spelling};

use super::sandbox::{HOME, PROJECT};

/// By the words in a reference's name. The first that fits counts.
const VALUES: [(&str, &str); 7] = [
    ("TOKEN SECRET PASSWORD KEY", "stand-in"),
    ("TZ TIMEZONE", "UTC"),
    ("URL URI ENDPOINT", "https://example.invalid"),
    (
        "DIR DIRECTORY PATH FOLDER ROOT REPO REPOSITORY WORKSPACE WORKSPACEFOLDER PWD",
        PROJECT,
    ),
    ("HOST HOSTNAME", "example.invalid"),
    ("PORT", "1"),
    ("EMAIL", "examiner@example.invalid"),
];

fn value_for(name: &str) -> &'static str {
    if folders::is_home(name) {
        return HOME;
    }
    let name = name.to_ascii_uppercase();
    let fits = |words: &str| {
        name.split('_')
            .any(|word| words.split(' ').any(|it| it == word))
    };
    VALUES
        .iter()
        .find(|(words, _)| fits(words))
        .map_or("stand-in", |(_, value)| value)
}

pub fn fill_in(launch: &Launch, notes: &mut Vec<String>) -> Launch {
    let mut names = BTreeSet::new();
    let mut filled = |text: &String| {
        let value = |it: &template::Reference| {
            (it.spelling != Spelling::Bare).then(|| match it.default {
                Some(default) => default.to_owned(),
                None => {
                    names.insert(format!("`{}`", it.name));
                    value_for(it.name).to_owned()
                }
            })
        };
        template::replace(text, value).into_owned()
    };
    let argv = launch.argv().iter().map(&mut filled).collect();
    let env = launch
        .values()
        .iter()
        .map(|(name, value)| (name.clone(), filled(value)))
        .collect();
    if !names.is_empty() {
        let names = Vec::from_iter(names).join(", ");
        notes.push(format!(
            "it was given stand-ins for {names}; with real values it may offer other tools"
        ));
    }
    Launch::Stdio { argv, env }
}
