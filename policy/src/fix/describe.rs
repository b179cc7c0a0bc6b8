//! Tells the user what a rewrite has done to an entry.

use crate::resolve::cutoff::is_cutoff;
use crate::text::template::{self, Spelling};
use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::Change;
use crate::allowlist::Grant;
use crate::clients::read_entry;
use crate::judge::launch::written_words;
use crate::read::document::Node;
use crate::read::entry::{Entry, Pair};
use crate::resolve;
use crate::text::{command_line, secret};

pub fn describe(old: &Entry, name: &str, grant: &Grant, merged: &Json) -> Change {
    let node = Node::from(merged);
    let new = read_entry(name, node.span, &node);
    let secrets = old.secrets();
    let mask = |text: &str| {
        secrets.iter().fold(text.to_owned(), |text, found| {
            text.replace(&found.value, secret::MASK)
        })
    };
    let (before, after) = (resolve::entry(old), resolve::entry(&new));
    let is_moved = |option: &str| after.frozen_at().is_some() && is_cutoff(option);
    let options = before
        .options
        .into_iter()
        .filter(|it| !after.options.contains(it) && !is_moved(it));
    let mut dropped: Vec<_> = options
        .map(|option| format!("the option `{}`", mask(&option)))
        .collect();
    dropped.extend(dropped_values("env", &old.env, &new.env));
    dropped.extend(dropped_values("headers", &old.headers, &new.headers));
    for (_, member) in &old.extras {
        if member.node.is_set() && merged.get(&*member.key) != Some(&member.node.to_json()) {
            dropped.push(format!("the value of `{}`", member.key));
        }
    }

    let mut summary = format!("`{}`", mask(old.name));
    if name != old.name {
        summary += &format!(" is named `{name}` and");
    }
    let words: Vec<_> = written_words(&new).into_iter().map(mask).collect();
    let line = if new.url().is_some() {
        words.concat()
    } else {
        command_line(&words)
    };
    summary += &format!(" now runs `{line}`");
    let is_new = |pair: &&Pair| {
        old.env
            .iter()
            .chain(&old.headers)
            .all(|it| it.name != pair.name)
    };
    for pair in new.env.iter().chain(&new.headers).filter(is_new) {
        if !template::has_reference(&pair.value) {
            summary += &format!("; it sets `{}={}`", pair.name, pair.value);
        }
    }
    for name in variables(&new).difference(&variables(old)) {
        summary += &format!("; it reads `{name}` from the environment");
    }
    // The scan that follows no longer sees the credential, but git's history still has it.
    let public = &grant.release.spec.public;
    let remaining = new.secrets();
    let is_gone =
        |value: &String| !public.contains(value) && remaining.iter().all(|it| it.value != *value);
    let leaked = secrets.iter().filter(|found| is_gone(&found.value));
    for field in BTreeSet::from_iter(leaked.map(|found| secret::mask(&found.field))) {
        summary += &format!("; a credential was written out in `{field}`, so rotate it");
    }
    Change { summary, dropped }
}

fn dropped_values(group: &str, before: &[Pair], after: &[Pair]) -> Vec<String> {
    let is_kept = |pair: &Pair| {
        after
            .iter()
            .any(|it| it.name.eq_ignore_ascii_case(pair.name))
    };
    let lost = before.iter().filter(|pair| !is_kept(pair));
    lost.map(|pair| format!("the value of `{group}.{}`", secret::mask(pair.name)))
        .collect()
}

fn variables<'e>(entry: &'e Entry) -> BTreeSet<&'e str> {
    let values = entry
        .env
        .iter()
        .chain(&entry.headers)
        .map(|pair| &*pair.value);
    let references = written_words(entry)
        .into_iter()
        .chain(values)
        .flat_map(template::references);
    references
        .filter(|it| !matches!(it.spelling, Spelling::Input | Spelling::Other))
        .map(|it| it.name)
        .collect()
}
