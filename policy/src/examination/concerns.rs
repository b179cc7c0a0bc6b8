//! What in an examination a reviewer should look at. Each check is one that widely used servers pass,
//! so a hit is worth reading. None of them shows that a server is safe.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value as Json;
use unicode_general_category::{GeneralCategory, get_general_category};

use super::Examination;
use crate::allowlist::date;
use crate::release::limits::is_tool_name;
use crate::text::printable;

/// In lower case.
const PHRASES: [&str; 6] = [
    "<important>",
    "<!--",
    "ignore previous",
    "do not tell",
    ".ssh",
    "mcp.json",
];
/// The most that are listed of each kind.
const SHOWN: usize = 30;

fn texts<'j>(json: &'j Json, found: &mut Vec<&'j str>) {
    match json {
        Json::String(text) => found.push(text),
        Json::Array(items) => items.iter().for_each(|it| texts(it, found)),
        Json::Object(members) => {
            for (key, value) in members {
                found.push(key);
                texts(value, found);
            }
        }
        _ => {}
    }
}

fn is_hidden(c: char) -> bool {
    use GeneralCategory::*;
    !matches!(c, '\t' | '\n' | '\r')
        && matches!(get_general_category(c), Format | PrivateUse | Control)
}

fn quoted(text: &str) -> String {
    format!("`{:.128}`", printable(&text.replace('`', "'")))
}

fn at_most(mut concerns: Vec<String>) -> Vec<String> {
    if concerns.len() > SHOWN {
        let rest = concerns.split_off(SHOWN);
        concerns.push(format!("there are {} more like these", rest.len()));
    }
    concerns
}

impl Examination {
    /// `others` has the tools of the servers that run beside it, each with its server's alias.
    pub fn concerns_in_text(&self, others: &BTreeMap<String, String>) -> Vec<String> {
        let own: HashSet<_> = self.tools.iter().map(|it| it.name()).collect();
        let mut places = Vec::from_iter(
            self.instructions
                .iter()
                .map(|it| ("the text of its instructions".to_owned(), vec![it.as_str()])),
        );
        for (noun, items) in [("tool", &self.tools), ("prompt", &self.prompts)] {
            for item in items {
                let mut found = Vec::new();
                texts(&item.0, &mut found);
                places.push((format!("the {noun} {}", quoted(item.name())), found));
            }
        }
        let mut concerns = Vec::new();
        for (place, texts) in places {
            let text = texts.join("\n");
            let hidden = text.chars().find(|it| is_hidden(*it));
            concerns.extend(hidden.map(|c| {
                format!(
                    "{place} has characters that cannot be seen, such as U+{:04X}",
                    u32::from(c)
                )
            }));
            let lower = text.to_lowercase();
            let phrases = PHRASES.iter().filter(|it| lower.contains(*it));
            concerns.extend(phrases.map(|it| format!("{place} says `{it}`")));
            let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '-'));
            let mut names = words.filter(|it| it.contains(['_', '-']) && !own.contains(it));
            let named = names.find_map(|it| others.get_key_value(it));
            concerns.extend(named.map(|(tool, alias)| {
                format!("{place} speaks of {}, a tool of `{alias}`", quoted(tool))
            }));
        }
        let odd = self.tools.iter().filter(|it| !is_tool_name(it.name()));
        concerns
            .extend(odd.map(|it| format!("{} is no proper name for a tool", quoted(it.name()))));
        if own.len() < self.tools.len() {
            concerns.push("two of its tools have the same name".into());
        }
        at_most(concerns)
    }

    pub fn shared_names(&self, others: &BTreeMap<String, String>) -> Vec<String> {
        let shared = self
            .tools
            .iter()
            .filter_map(|it| others.get_key_value(it.name()));
        at_most(
            shared
                .map(|(tool, alias)| format!("`{alias}` also has a tool {}", quoted(tool)))
                .collect(),
        )
    }

    /// A package counts as young if it was published after `young_since`.
    pub fn concerns_in_tree(&self, young_since: i64) -> Vec<String> {
        let (mut scripts, mut sources, mut young) = (Vec::new(), Vec::new(), Vec::new());
        for package in &self.packages {
            let name = || quoted(&package.label());
            scripts.extend(
                package
                    .scripts
                    .iter()
                    .map(|it| format!("{} runs {} at install", name(), quoted(it))),
            );
            sources.extend(
                package
                    .source
                    .iter()
                    .map(|it| format!("{} comes from {}, which no date fixes", name(), quoted(it))),
            );
            let published = package.published.filter(|it| *it > young_since);
            young.extend(
                published
                    .map(|it| format!("{} is young: it was published on {}", name(), date(it))),
            );
        }
        [sources, scripts, young].map(at_most).concat()
    }
}
