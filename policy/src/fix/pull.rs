//! Writes a team's servers into a file that may have others.

use serde_json::Value as Json;

use super::describe::describe;
use super::merge::merge;
use super::{Change, Rewrite, parse};
use crate::allowlist::Grant;
use crate::clients::Selection;
use crate::clients::files::Format;
use crate::judge::Context;
use crate::read::document::edit::{self, Edit, EditError};
use crate::read::document::{Node, Syntax};

/// Writes the selected servers into a file, keeping everything else in it.
pub fn pull(text: &str, format: Format, selection: &Selection) -> Result<Rewrite, EditError> {
    let client = format.client;
    let added = |grant: &Grant| Change {
        summary: format!("added `{}`", grant.release.alias),
        dropped: Vec::new(),
    };
    if text.trim().is_empty() {
        return Ok(Rewrite {
            text: client.render(selection),
            changes: selection
                .entries
                .iter()
                .map(|(grant, _)| added(grant))
                .collect(),
        });
    }
    let config = parse(text, format)?;
    if format.layout.syntax == Syntax::FrontMatter {
        crate::read::document::parse(text, Syntax::FrontMatter)
            .map_err(|error| EditError(error.located(text)))?;
    }
    let contents = config.contents();
    let placed = || {
        contents
            .servers
            .iter()
            .filter(|server| !server.misplaced && server.project.is_none())
    };
    let usual = format.layout.homes.first().copied().unwrap_or_default();
    let home = placed().next().map_or(usual, |server| &server.home);
    let existing: std::collections::HashMap<_, _> =
        placed().map(|server| (server.entry.name, server)).collect();
    let (mut edits, mut changes) = (Vec::new(), Vec::new());
    for (grant, generated) in &selection.entries {
        let alias = grant.release.alias.as_str();
        let Some(server) = existing.get(alias) else {
            changes.push(added(grant));
            edits.push(Edit::Set(edit::path(home, alias), generated.clone()));
            continue;
        };
        let merged = merge(
            &server.entry,
            &grant.release,
            generated.clone(),
            Context::bare(client),
        );
        if merged != server.entry.node.to_json() {
            changes.push(describe(&server.entry, alias, grant, &merged));
            edits.push(Edit::Set(edit::path(&server.home, alias), merged));
        }
    }
    for (key, wanted) in (client.top_level_keys)(selection) {
        let old = config.root.get(&key).map(Node::to_json);
        let merged = extended(old.clone().unwrap_or(wanted.clone()), wanted);
        if old.as_ref() != Some(&merged) {
            changes.push(Change {
                summary: format!("updated `{key}`"),
                dropped: Vec::new(),
            });
            edits.push(Edit::Set(vec![key], merged));
        }
    }
    Ok(Rewrite {
        text: edit::apply(text, format.layout.syntax, &edits)?,
        changes,
    })
}

/// A top-level value with what it lacks of `wanted`. Items of a list are told apart by their `id`.
fn extended(mut value: Json, wanted: Json) -> Json {
    match (&mut value, wanted) {
        (Json::Array(items), Json::Array(mut wanted)) => {
            wanted.retain(|new| !items.iter().any(|old| old["id"] == new["id"]));
            items.extend(wanted);
        }
        (Json::Object(members), Json::Object(wanted)) => members.extend(wanted),
        _ => {}
    }
    value
}
