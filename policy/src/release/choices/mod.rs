//! The ways in which one release may be run. They compile into spellings, each of which is a
//! launch that clients can match.

mod blank;
mod matching;
mod widen;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use blank::{Blank, Piece, pieces};

use super::{Launch, Values};
use crate::text::{command_line, template};

/// Each spelling is an entry in every client's policy, and Copilot's holds 64 KiB.
pub const MOST_SPELLINGS: usize = 64;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Choices {
    /// Groups of arguments that a config may append, in this order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub optional_args: Vec<Vec<String>>,
    /// By reference, what may stand in its place. Configs are written with the first.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub lists: BTreeMap<String, Vec<String>>,
    /// The references in whose place any plain text may stand.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub any: BTreeSet<String>,
    /// The URL as it was pasted, where that is not its canonical spelling.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pasted_url: Option<String>,
}

impl Choices {
    pub fn is_empty(&self) -> bool {
        self.pasted_url.is_none() && !self.widen()
    }

    /// Whether they allow more than another spelling of the same launch.
    pub fn widen(&self) -> bool {
        !(self.optional_args.is_empty() && self.lists.is_empty() && self.any.is_empty())
    }

    /// The usual launch first. Past [`MOST_SPELLINGS`] there is just one more, which tells so.
    pub(super) fn spellings(&self, launch: &Launch) -> Vec<Launch> {
        let values = self.usual_values(launch.values());
        let spellings: indexmap::IndexSet<_> = self
            .templates(launch)
            .flat_map(|words| self.expand(&words))
            .take(MOST_SPELLINGS + 1)
            .collect();
        let as_launch = |words| launch.respelt(words, values.clone());
        spellings.into_iter().map(as_launch).collect()
    }

    /// The words of each spelling, with the references still in them.
    pub(super) fn templates<'s>(
        &'s self,
        launch: &'s Launch,
    ) -> impl Iterator<Item = Vec<&'s str>> {
        let most_groups = MOST_SPELLINGS.ilog2() as usize + 1;
        let groups = &self.optional_args[..self.optional_args.len().min(most_groups)];
        let with_groups = (0..1_usize << groups.len()).map(move |chosen| {
            let groups = groups.iter().enumerate();
            let appended = groups.filter(|(at, _)| chosen & (1 << at) != 0);
            let appended = appended.flat_map(|(_, group)| group).map(String::as_str);
            launch.words().chain(appended).collect()
        });
        with_groups.chain(self.pasted_url.as_deref().map(|url| vec![url]))
    }

    /// The texts with every combination of listed values. One name has one value throughout.
    pub(crate) fn expand(&self, texts: &[&str]) -> Vec<Vec<String>> {
        let references = texts.iter().flat_map(|text| template::references(text));
        let names: BTreeSet<_> = references.map(|reference| reference.name).collect();
        let mut picks = vec![BTreeMap::new()];
        for (name, list) in names
            .iter()
            .filter_map(|name| self.lists.get_key_value(*name))
        {
            let with_each = |pick: &BTreeMap<_, _>| {
                let with = |value| {
                    pick.clone()
                        .into_iter()
                        .chain([(name.as_str(), value)])
                        .collect()
                };
                Vec::from_iter(list.iter().map(with))
            };
            picks = picks
                .iter()
                .flat_map(with_each)
                .take(MOST_SPELLINGS + 1)
                .collect();
        }
        let filled = |pick: BTreeMap<&str, &String>| {
            let value_of =
                |reference: &template::Reference| pick.get(reference.name).map(|it| (*it).clone());
            let fill = |text: &&str| template::replace(text, value_of).into_owned();
            texts.iter().map(fill).collect()
        };
        picks.into_iter().map(filled).collect()
    }

    /// The usual variables or headers, and then those with each other listed value in turn.
    pub(super) fn each_set_of_values(&self, values: &Values) -> Vec<Values> {
        let usual = self.usual_values(values);
        let mut sets = vec![usual.clone()];
        for (name, value) in values.iter().filter(|_| !self.lists.is_empty()) {
            let others = self.expand(&[value]).into_iter().flatten();
            let others = others.filter(|other| usual.get(name) != Some(other));
            sets.extend(others.map(|other| {
                usual
                    .clone()
                    .into_iter()
                    .chain([(name.clone(), other)])
                    .collect()
            }));
        }
        sets.truncate(MOST_SPELLINGS);
        sets
    }

    /// The variables or headers that a config is written with.
    fn usual_values(&self, values: &Values) -> Values {
        let first =
            |reference: &template::Reference| self.lists.get(reference.name)?.first().cloned();
        let is_left_out = |value: &str| {
            template::references(value).any(|it| it.default.is_some() && first(&it).is_some())
        };
        let kept = values.iter().filter(|(_, value)| !is_left_out(value));
        kept.map(|(name, value)| (name.clone(), template::replace(value, first).into()))
            .collect()
    }

    /// What each choice lets a user do.
    pub fn in_words(&self, launch: &Launch) -> Vec<String> {
        let groups = self.optional_args.iter();
        let mut sentences: Vec<_> = groups
            .map(|group| format!("a config may append `{}`", command_line(group)))
            .collect();
        for (name, list) in &self.lists {
            let show = |value: &String| match template::whole(value) {
                Some(own) if own.name == name => Cow::from("whatever the user's variable holds"),
                _ => format!("`{value}`").into(),
            };
            let list = Vec::from_iter(list.iter().map(show)).join(" or ");
            sentences.push(format!("{} may be {list}", place_of(name, launch)));
        }
        for name in &self.any {
            let url = launch
                .url()
                .map(|url| pieces(url, true))
                .unwrap_or_default();
            let in_url = url.iter().find_map(|piece| match piece {
                Piece::Blank(blank, own) if own == name => Some(blank.meaning()),
                _ => None,
            });
            let freedom =
                in_url.unwrap_or("any text, so a user chooses freely what the server does with it");
            sentences.push(format!("{} may be {freedom}", place_of(name, launch)));
        }
        let pasted = self.pasted_url.iter();
        sentences.extend(pasted.map(|url| format!("the URL may also be spelt `{url}`")));
        sentences
    }
}

/// A reference as a reader knows it: by the variable or header that it makes up, if it does.
fn place_of(name: &str, launch: &Launch) -> String {
    let mut values = launch.values().iter();
    let whole = values
        .find_map(|(key, value)| Some((key, template::whole(value).filter(|it| it.name == name)?)));
    match whole {
        Some((key, reference)) if reference.default.is_some() => {
            format!("`{key}` may be left out, or")
        }
        Some((key, _)) => format!("`{key}`"),
        None => format!("`${{{name}}}`"),
    }
}
