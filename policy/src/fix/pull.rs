//! Writes a team's servers into a file that may have others.

use serde_json::Value as Json;

use super::describe::describe;
use super::entry::Mender;
use super::{Change, Rewrite, parse};
use crate::allowlist::{Allowlist, Grant};
use crate::clients::Selection;
use crate::clients::files::Format;
use crate::judge::{Context, judge};
use crate::read::document::edit::{self, Edit, EditError};
use crate::read::document::{Node, Syntax};

/// What becomes of an entry that has a selected server's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    /// It moves to the server's nearest release, if it loses nothing by that.
    Mend,
    Replace,
}

/// Writes the selected servers into a file, keeping everything else in it.
pub fn pull(
    text: &str,
    format: Format,
    allowlist: &Allowlist,
    selection: &Selection,
    existing: Existing,
) -> Result<Rewrite, EditError> {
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
            left: Vec::new(),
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
    let by_name: std::collections::HashMap<_, _> =
        placed().map(|server| (server.entry.name, server)).collect();
    let (mut edits, mut changes, mut left) = (Vec::new(), Vec::new(), Vec::new());
    for (grant, generated) in &selection.entries {
        let alias = grant.release.alias.as_str();
        let own_home = by_name.get(alias).map_or(home, |server| &server.home);
        let generated = &(client.respell)(own_home, generated.clone());
        let Some(server) = by_name.get(alias) else {
            changes.push(added(grant));
            edits.push(Edit::Set(edit::path(home, alias), generated.clone()));
            continue;
        };
        let (entry, context) = (&server.entry, Context::bare(client));
        let new = if existing == Existing::Replace {
            let differs = *generated != entry.node.to_json();
            differs.then(|| (generated.clone(), describe(entry, alias, grant, generated)))
        } else {
            let mender = Mender {
                allowlist,
                context,
                options: selection.options,
                wanted: Some(grant),
            };
            let mended = mender.mend(server, &judge(allowlist, entry, context), |_| None);
            left.extend(mended.left);
            mended.new.map(|(_, json, change)| (json, change))
        };
        if let Some((json, change)) = new {
            changes.push(change);
            edits.push(Edit::Set(edit::path(&server.home, alias), json));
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
        left,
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
