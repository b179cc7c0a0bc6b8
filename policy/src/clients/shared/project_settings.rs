//! Reporting the settings in a repository that reach past the policy.

use crate::finding::{Finding, Rule};
use crate::read::document::{Node, find};
use crate::text::secret;

/// A setting that is a finding for some of its values.
pub struct Watched {
    /// Its keys, joined by dots.
    pub setting: &'static str,
    pub applies: fn(&Node) -> bool,
    pub rule: Rule,
    pub effect: &'static str,
}

pub fn report_watched(root: &Node, watched: &[Watched], findings: &mut Vec<Finding>) {
    for Watched {
        setting,
        applies,
        rule,
        effect,
    } in watched
    {
        let path: Vec<_> = setting.split('.').collect();
        for found in find(root, &path).iter().filter(|found| applies(found.node)) {
            findings.push(Finding::new(
                *rule,
                found.key_span,
                format!("`{setting}` {effect}"),
                "remove it",
            ));
        }
    }
}

/// Reports a credential in the value of `field`. `label` is the name that the value goes by.
pub fn report_secret(label: &str, node: &Node, field: &str, findings: &mut Vec<Finding>) {
    if node
        .as_str()
        .is_some_and(|text| !secret::find(label, text).is_empty())
    {
        let problem = format!("a credential is written out in `{field}`");
        findings.push(Finding::new(
            Rule::HardcodedSecret,
            node.span,
            problem,
            "rotate it, and take it out of the file",
        ));
    }
}
