//! Servers that someone else has defined in a managed file, such as a download that was installed
//! by hand.

use serde_json::Value as Json;

use super::{Context, judge};
use crate::allowlist::Allowlist;
use crate::clients::managed::{Members, PolicyFile};
use crate::clients::{self, Client, read_entry};
use crate::finding::{Finding, Rule};
use crate::read::document::Node;
use crate::read::entry::Entry;
use crate::text::Span;

pub struct Forbidden {
    pub name: String,
    /// Such as `revoked`.
    pub rule: Rule,
    /// The definition under its keys, as a part of the file.
    pub part: Members,
}

/// The definitions in an installed file that would start something which the policy forbids. Those
/// under a name in `ours` are left out, since they are replaced or taken back in any case.
pub fn forbidden_definitions(
    allowlist: &Allowlist,
    file: &PolicyFile,
    text: &str,
    ours: &[&Members],
) -> Vec<Forbidden> {
    let Some((definitions, client)) = file.definitions.as_ref().zip(clients::by_id(file.client))
    else {
        return Vec::new();
    };
    let installed = file.read(text).unwrap_or_default();
    let would_start = |finding: &&Finding| {
        matches!(finding.rule, Rule::Blocked | Rule::Revoked)
            || (!definitions.has_allowlist
                && finding.is_error()
                && finding.rule.is_seen_by_clients())
    };
    let mut forbidden = Vec::new();
    for home in definitions.homes {
        for (name, value) in members_at(&installed, home).into_iter().flatten() {
            let node = Node::from(value);
            let is_ours = ours
                .iter()
                .any(|it| members_at(it, home).is_some_and(|it| it.contains_key(name)));
            if is_ours || !clients::vocabulary().is_entry(&node) {
                continue;
            }
            let entry = read_entry(name, Span::default(), &node);
            let verdict = judge(allowlist, &entry, Context::bare(client));
            if let Some(finding) = verdict.findings.iter().find(would_start) {
                let under = |inner: Members, key: &&str| {
                    Members::from_iter([((*key).into(), inner.into())])
                };
                let part = home
                    .iter()
                    .rfold(Members::from_iter([(name.clone(), value.clone())]), under);
                forbidden.push(Forbidden {
                    name: name.clone(),
                    rule: finding.rule,
                    part,
                });
            }
        }
    }
    forbidden
}

/// Visits each server that an installed file starts for every user, whoever wrote it there.
pub fn each_definition(
    file: &PolicyFile,
    text: &str,
    mut visit: impl FnMut(&'static Client, &Entry),
) {
    let Some(client) = clients::by_id(file.client) else {
        return;
    };
    let homes = match &file.definitions {
        Some(definitions) => definitions.homes,
        None => file.own_definitions,
    };
    if homes.is_empty() {
        return;
    }
    let installed = Json::from(file.read(text).unwrap_or_default());
    for home in homes {
        let home = home.iter().fold(&installed, |json, key| &json[key]);
        // Claude Desktop takes its list as a string of JSON.
        let inner: Option<Json> = home.as_str().and_then(|it| serde_json::from_str(it).ok());
        let home = Node::from(inner.as_ref().unwrap_or(home));
        let named = home.members().iter().map(|it| (&*it.key, &it.node));
        let listed = home
            .items()
            .iter()
            .filter_map(|it| Some((it.get("name")?.as_str()?, it)));
        for (name, node) in named
            .chain(listed)
            .filter(|(_, node)| clients::vocabulary().is_entry(node))
        {
            visit(client, &read_entry(name, Span::default(), node));
        }
    }
}

fn members_at<'m>(root: &'m Members, keys: &[&str]) -> Option<&'m Members> {
    keys.iter().try_fold(root, |members, key| {
        members.get(*key).and_then(Json::as_object)
    })
}
