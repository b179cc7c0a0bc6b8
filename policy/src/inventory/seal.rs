//! What stands in a report for a text that it withholds, and how a policy that has the same text
//! puts it back.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::Value as Json;

use super::redact;
use crate::allowlist::Allowlist;
use crate::release::Release;
use crate::text::{short_sha256, template};

const START: &str = "<withheld-";
const DIGITS: usize = 16;

fn digest(text: &str) -> String {
    short_sha256(text)[..DIGITS].to_owned()
}

/// A wildcard refuses a control character and a reference, so the seal has one if the text does.
pub(super) fn seal(text: &str) -> String {
    let mark = match text {
        _ if template::has_reference(text) => "$_",
        _ if text.contains('\n') => "\n",
        _ if text.contains(char::is_control) => "\t",
        _ => "",
    };
    format!("{START}{}{mark}>", digest(text))
}

pub(super) fn has_seal(text: &str) -> bool {
    text.contains(START)
}

/// Whether one of its seals hides a reference, so that a policy could accept it in other words.
pub(super) fn hides_reference(text: &str) -> bool {
    has_seal(text) && text.contains("$_>")
}

/// Replaces each seal for whose digest `open` gives a text.
pub(super) fn replace<'t>(text: &'t str, open: impl Fn(&str) -> Option<String>) -> Cow<'t, str> {
    if !has_seal(text) {
        return text.into();
    }
    let mut parts = text.split(START);
    let mut opened = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let found = part.split_once('>');
        match found.and_then(|(inside, rest)| Some((open(inside.get(..DIGITS)?)?, rest))) {
            Some((known, rest)) => opened.extend([&known, rest]),
            None => opened.extend([START, part]),
        }
    }
    opened.into()
}

/// The text as people should see it.
pub(super) fn shown(text: &str) -> Cow<'_, str> {
    replace(text, |_| Some("<withheld>".into()))
}

/// Each text of a policy that a report may have sealed, by its digest.
pub(super) struct Dictionary(HashMap<String, String>);

impl Dictionary {
    pub fn of(allowlist: &Allowlist) -> Self {
        let mut known = HashMap::new();
        let mut learn = |text: &str| drop(known.insert(digest(text), text.to_owned()));
        for grant in &allowlist.grants {
            for text in texts_of(&grant.release) {
                redact::possible_seals(&text).for_each(&mut learn);
            }
            grant.release.spec.public.iter().for_each(|it| learn(it));
        }
        allowlist
            .settings
            .trusted_indexes
            .iter()
            .for_each(|it| learn(it));
        Self(known)
    }

    pub fn open<'t>(&self, text: &'t str) -> Cow<'t, str> {
        replace(text, |digest| self.0.get(digest).cloned())
    }

    /// The same for the strings of a JSON text.
    pub fn open_json<'t>(&self, json: &'t str) -> Cow<'t, str> {
        replace(json, |digest| {
            let quoted = Json::from(self.0.get(digest)?.as_str()).to_string();
            Some(quoted[1..quoted.len() - 1].to_owned())
        })
    }
}

/// Every text that a config may write for a release.
fn texts_of(release: &Release) -> Vec<String> {
    let spec = &release.spec;
    let spelt = release.spellings().iter().flat_map(|it| it.words());
    let mut texts: Vec<_> = spelt.map(str::to_owned).collect();
    let values = spec.launch.values().values();
    texts.extend(
        values
            .flat_map(|value| spec.choices.expand(&[value]))
            .flatten(),
    );
    let mut pending = vec![spec.to_entry()];
    while let Some(json) = pending.pop() {
        match json {
            Json::String(text) => texts.push(text),
            Json::Array(items) => pending.extend(items),
            Json::Object(members) => pending.extend(members.into_values()),
            _ => {}
        }
    }
    // An editor's config has a reference where a release has `.` for the project.
    let in_project = texts.iter().flat_map(|text| text.split_once("./"));
    let rests: Vec<_> = in_project
        .flat_map(|(before, rest)| [before.into(), format!("/{rest}")])
        .collect();
    texts.extend(rests);
    texts.sort_unstable();
    texts.dedup();
    texts
}
