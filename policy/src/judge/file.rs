//! The verdict on a whole config file.

use super::{Context, Verdict, judge};
use crate::allowlist::Allowlist;
use crate::clients::files::{Config, Contents};
use crate::clients::{Client, ConfigOptions};
use crate::finding::{Finding, Rule, Unless};
use crate::text::secret;

pub struct FileVerdict<'p> {
    /// About the file's structure and the settings beside its servers.
    pub findings: Vec<Finding>,
    /// One for each of the contents' servers.
    pub servers: Vec<Verdict<'p>>,
    /// The credentials that the servers have written out.
    pub secrets: secret::Known,
}

pub fn judge_file<'p>(
    allowlist: &'p Allowlist,
    config: &Config,
    contents: &Contents,
    context: Context,
) -> FileVerdict<'p> {
    let mut findings = possible_findings(config, contents);
    findings.retain(|it| {
        !it.unless
            .as_ref()
            .is_some_and(|it| holds(it, allowlist, context.client))
    });
    if !allowlist.is_enforced() {
        findings
            .iter_mut()
            .for_each(Finding::soften_for_monitor_mode);
    }
    let servers = contents.servers.iter().map(|server| {
        judge(
            allowlist,
            &server.entry,
            Context {
                misplaced: server.misplaced,
                ..context
            },
        )
    });
    let mut verdict = FileVerdict {
        findings,
        servers: servers.collect(),
        secrets: secret::Known::default(),
    };
    verdict.conceal_repeats(allowlist, contents);
    verdict
}

/// What some policy would find in a file beside its servers.
pub(crate) fn possible_findings(config: &Config, contents: &Contents) -> Vec<Finding> {
    let mut findings = contents.findings.clone();
    if let Some(check) = config.format.layout.settings {
        check(&config.root, &mut findings);
    }
    for (offset, comment) in config.comments() {
        for range in secret::find_in_comment(comment) {
            let finding = Finding::new(
                Rule::HardcodedSecret,
                (offset + range.start..offset + range.end).into(),
                "a credential is written out in a comment",
                "rotate it, and take it out of the file",
            );
            findings.push(finding.unless(Unless::Public(comment[range].into())));
        }
    }
    findings
}

pub(crate) fn holds(condition: &Unless, allowlist: &Allowlist, client: &Client) -> bool {
    let is_defined = |name: &String| {
        let current = allowlist.server(name).first();
        current.is_some_and(|it| {
            client
                .entry(allowlist, it, ConfigOptions::default())
                .is_ok()
        })
    };
    match condition {
        Unless::Trusted(indexes) => allowlist.settings.trusts(indexes),
        Unless::Public(text) => allowlist.is_public(text),
        Unless::Defined(names) => names.iter().any(is_defined),
    }
}

impl FileVerdict<'_> {
    /// One server's credential may stand in another's entry, where nothing marks it.
    fn conceal_repeats(&mut self, allowlist: &Allowlist, contents: &Contents) {
        let has_secret = |verdict: &Verdict| {
            verdict
                .findings
                .iter()
                .any(|it| it.rule == Rule::HardcodedSecret)
        };
        let servers = contents.servers.iter().zip(&self.servers);
        let secrets: Vec<_> = servers
            .filter(|(_, verdict)| has_secret(verdict))
            .flat_map(|(server, _)| server.entry.secrets())
            .filter(|found| !allowlist.is_public(&found.value))
            .collect();
        if secrets.is_empty() {
            return;
        }
        self.secrets = secret::Known::new(secrets.iter().map(|found| &*found.value));
        let of_servers = self.servers.iter_mut().flat_map(|it| &mut it.findings);
        for finding in of_servers.chain(&mut self.findings) {
            // These name only a field, and a password such as `password` would garble them.
            if finding.rule != Rule::HardcodedSecret {
                finding.conceal(&self.secrets);
            }
        }
    }
}
