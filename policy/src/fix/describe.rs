//! Tells the user what a rewrite has done to an entry.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::Change;
use crate::allowlist::Grant;
use crate::clients::read_entry;
use crate::read::document::Node;
use crate::read::entry::{Entry, Pair};
use crate::resolve::{self, Target};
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
    let mut dropped = dropped_from_launch(old, &new, mask);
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
    summary += &format!(" now runs `{}`", grant.release.launch().line());
    // The scan that follows no longer sees the credential, but git's history still has it.
    let public = &grant.release.spec.public;
    let leaked = secrets
        .iter()
        .filter(|found| !public.contains(&found.value));
    for field in BTreeSet::from_iter(leaked.map(|found| secret::mask(&found.field))) {
        summary += &format!("; a credential was written out in `{field}`, so rotate it");
    }
    Change { summary, dropped }
}

fn dropped_from_launch(old: &Entry, new: &Entry, mask: impl Fn(&str) -> String) -> Vec<String> {
    let (before, after) = (resolve::entry(old), resolve::entry(new));
    let mut dropped = Vec::new();
    // Order matters to a server, so any change to its arguments shows them all.
    let had = &before.server_args;
    if !had.is_empty() && !after.server_args.windows(had.len()).any(|run| run == had) {
        let words: Vec<_> = had.iter().map(|word| mask(word)).collect();
        dropped.push(format!("the arguments `{}`", command_line(&words)));
    }
    let options = before
        .options
        .iter()
        .filter(|it| !after.options.contains(it));
    dropped.extend(options.map(|option| format!("the option `{}`", mask(option))));
    if let (Target::Remote(before), Target::Remote(after)) = (&before.target, &after.target) {
        let kept = after.query();
        for pair in before.query().iter().filter(|pair| !kept.contains(pair)) {
            dropped.push(format!("the query `{}`", secret::mask(&mask(pair))));
        }
    }
    dropped
}

fn dropped_values(group: &str, before: &[Pair], after: &[Pair]) -> Vec<String> {
    let is_kept = |pair: &Pair| {
        after
            .iter()
            .any(|it| it.name == pair.name && it.value == pair.value)
    };
    let lost = before.iter().filter(|pair| !is_kept(pair));
    lost.map(|pair| format!("the value of `{group}.{}`", secret::mask(pair.name)))
        .collect()
}
