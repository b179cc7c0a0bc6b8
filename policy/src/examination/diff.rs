//! What differs between two examinations.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::{Examination, Item, Locked};
use crate::text::{printable, short_sha256};

#[derive(Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(as = ExaminationDiff))]
pub struct Diff {
    /// Whether both started. If not, what they offer is not compared.
    pub compares_tools: bool,
    /// Whether both trees were resolved.
    pub compares_packages: bool,
    pub tools: Vec<Reworded>,
    pub prompts: Vec<Reworded>,
    pub instructions: Option<Reworded>,
    pub packages: Vec<Moved>,
    /// The install scripts that are new, each after its package's name.
    pub scripts: Vec<String>,
}

/// `before` is null for what was added, and `after` for what was removed.
#[derive(Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Reworded {
    pub name: String,
    /// `added`, `removed` or `changed`
    pub change: &'static str,
    pub before: Json,
    pub after: Json,
}

/// A package's versions that have gone and come. One that is in both has other files.
#[derive(Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Moved {
    pub name: String,
    pub before: Vec<String>,
    pub after: Vec<String>,
}

impl Reworded {
    fn between(name: &str, mut before: Json, mut after: Json) -> Option<Self> {
        let change = match (&before, &after) {
            (before, after) if before == after => return None,
            (Json::Null, _) => "added",
            (_, Json::Null) => "removed",
            _ => "changed",
        };
        before.sort_all_objects();
        after.sort_all_objects();
        Some(Self {
            name: name.into(),
            change,
            before,
            after,
        })
    }
}

/// Each key with what the two sides have under it.
fn side_by_side<K: Ord, V>(sides: [Vec<(K, V)>; 2]) -> BTreeMap<K, [Vec<V>; 2]> {
    let mut all = BTreeMap::<K, [Vec<V>; 2]>::new();
    for (side, items) in sides.into_iter().enumerate() {
        for (key, value) in items {
            all.entry(key).or_default()[side].push(value);
        }
    }
    all
}

/// A second item under a known name must not hide behind the first.
fn reworded(sides: [&[Item]; 2]) -> Vec<Reworded> {
    let by_name =
        side_by_side(sides.map(|items| items.iter().map(|it| (it.name(), &it.0)).collect()));
    let as_one = |items: Vec<&Json>| match items[..] {
        [] => Json::Null,
        [only] => only.clone(),
        _ => json!(items),
    };
    let compared = by_name
        .into_iter()
        .map(|(name, [before, after])| Reworded::between(name, as_one(before), as_one(after)));
    compared.flatten().collect()
}

fn moved(sides: [&[Locked]; 2]) -> Vec<Moved> {
    let copy = |it: &Locked| {
        let package = it.package()?;
        Some((
            package.id,
            (package.version?, it.integrity.clone(), it.source.clone()),
        ))
    };
    let by_name = side_by_side(sides.map(|packages| packages.iter().filter_map(copy).collect()));
    let mut moved = Vec::new();
    for (name, copies) in by_name {
        let [before, after] = copies.map(BTreeSet::from_iter);
        if before != after {
            let gone = Vec::from_iter(before.difference(&after).map(|it| it.0.clone()));
            let come = Vec::from_iter(after.difference(&before).map(|it| it.0.clone()));
            moved.push(Moved {
                name,
                before: gone,
                after: come,
            });
        }
    }
    moved
}

fn scripts(packages: &[Locked]) -> BTreeSet<String> {
    let named = |it: &Locked| {
        let name = it.package().map(|it| it.id).unwrap_or_default();
        Vec::from_iter(it.scripts.iter().map(|script| format!("{name}: {script}")))
    };
    packages.iter().flat_map(named).collect()
}

impl Diff {
    /// Only what both have seen is compared, so that an outage is no change.
    pub fn between(before: &Examination, after: &Examination) -> Self {
        let mut diff = Self {
            compares_tools: before.started && after.started,
            compares_packages: !before.packages.is_empty() && !after.packages.is_empty(),
            ..Self::default()
        };
        if diff.compares_tools {
            diff.tools = reworded([&before.tools, &after.tools]);
            diff.prompts = reworded([&before.prompts, &after.prompts]);
            diff.instructions = Reworded::between(
                "instructions",
                json!(before.instructions),
                json!(after.instructions),
            );
        }
        if diff.compares_packages {
            diff.packages = moved([&before.packages, &after.packages]);
            diff.scripts = scripts(&after.packages)
                .difference(&scripts(&before.packages))
                .cloned()
                .collect();
        }
        diff
    }

    pub fn is_empty(&self) -> bool {
        self.tools.is_empty()
            && self.prompts.is_empty()
            && self.instructions.is_none()
            && self.packages.is_empty()
    }

    /// Tells this change from any other.
    pub fn digest(&self, after: &Examination) -> String {
        let files = Vec::from_iter(after.packages.iter().map(|it| &it.integrity));
        short_sha256(json!([self, files]).to_string())
    }

    /// A line that is short however much has changed.
    pub fn summary(&self) -> String {
        let mut parts = Vec::new();
        for (noun, items) in [("tool", &self.tools), ("prompt", &self.prompts)] {
            for change in ["added", "removed", "changed"] {
                let names = items
                    .iter()
                    .filter(|it| it.change == change)
                    .map(|it| it.name.clone());
                parts.extend(some_of(noun, change, names.collect()));
            }
        }
        parts.extend(
            self.instructions
                .as_ref()
                .map(|it| format!("instructions {}", it.change)),
        );
        parts.extend(some_of(
            "package",
            "changed",
            self.packages.iter().map(|it| it.name.clone()).collect(),
        ));
        parts.extend(some_of("install script", "added", self.scripts.clone()));
        parts.join("; ")
    }
}

fn some_of(noun: &str, change: &str, names: Vec<String>) -> Option<String> {
    let quoted = |name: &String| format!("`{:.64}`", printable(&name.replace('`', "'")));
    let first = Vec::from_iter(names.iter().take(3).map(quoted)).join(", ");
    match names.len() {
        0 => None,
        1 => Some(format!("{noun} {first} {change}")),
        2 | 3 => Some(format!("{noun}s {first} {change}")),
        count => Some(format!("{noun}s {first} and {} more {change}", count - 3)),
    }
}
