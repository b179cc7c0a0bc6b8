//! Servers that someone else has defined in a managed file, such as a download that was installed
//! by hand.

use serde_json::Value as Json;

use super::{Context, judge};
use crate::allowlist::Allowlist;
use crate::clients::managed::{Members, PolicyFile};
use crate::clients::{self, read_entry};
use crate::finding::{Finding, Rule};
use crate::read::document::Node;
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
    let (Some(definitions), Some(client)) = (&file.definitions, clients::by_id(file.client)) else {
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

fn members_at<'m>(root: &'m Members, keys: &[&str]) -> Option<&'m Members> {
    keys.iter().try_fold(root, |members, key| {
        members.get(*key).and_then(Json::as_object)
    })
}
