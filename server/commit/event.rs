//! The audit event of a change.

use std::collections::BTreeSet;

use mcpolicy_policy::allowlist::ORG;
use mcpolicy_policy::audit::{Edit, Event};
use serde_json::Value as Json;

use crate::change::Change;
use crate::store::Catalog;
use crate::store::model::{Action, BlockRecord, Server};

/// The catalog after a change, and the event that joins it to the log.
pub fn seal(change: Change, edits: &[Edit]) -> (Catalog, Event) {
    let edits: Vec<_> = edits
        .iter()
        .filter(|edit| !super::derived::is_derived(&edit.kind))
        .collect();
    let mut event = Event {
        revision: change.head.revision,
        at: change.now.to_string(),
        actor: change.actor.name(),
        action: change
            .action()
            .map(Action::as_str)
            .unwrap_or_default()
            .into(),
        summary: change.summary(),
        reason: change.reason.clone(),
        subjects: subjects(&change, &edits).into_iter().collect(),
        changes: edits.into_iter().map(without_secrets).collect(),
        previous: change.before.head.audit_head.clone(),
        hash: String::new(),
    };
    event.hash = event.digest();
    let mut catalog = change.into_catalog();
    catalog.head.audit_head.clone_from(&event.hash);
    (catalog, event)
}

/// What the log's filters find the event by. A team's history is read from the events that name it
/// or `org`.
fn subjects(change: &Change, edits: &[&Edit]) -> BTreeSet<String> {
    let mut subjects: BTreeSet<_> = edits
        .iter()
        .map(|edit| format!("{}:{}", edit.kind, edit.key))
        .collect();
    let mut teams = BTreeSet::new();
    for record in change.affected_releases() {
        let old = change.before.releases.get(&record.id);
        teams.extend(old.iter().flat_map(|old| old.grants.keys()).cloned());
        teams.extend(record.grants.keys().cloned());
        teams.extend(record.requests.iter().map(|request| request.team.clone()));
        subjects.insert(format!("server:{}", record.alias));
    }
    for (old, new) in change.edited::<Server>() {
        teams.extend(new.moved_since(old).cloned());
    }
    if change.touches::<BlockRecord>() {
        teams.insert(ORG.into());
    }
    subjects.extend(teams.iter().map(|team| format!("team:{team}")));
    subjects
}

pub fn without_secrets(edit: &Edit) -> Edit {
    let mut edit = edit.clone();
    for record in [&mut edit.before, &mut edit.after]
        .into_iter()
        .filter_map(Json::as_object_mut)
    {
        record.shift_remove("secret");
    }
    edit
}
