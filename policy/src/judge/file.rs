//! The verdict on a whole config file.

use super::{Context, Verdict, judge};
use crate::allowlist::Allowlist;
use crate::clients::files::{Config, Contents};
use crate::finding::{Finding, Rule};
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
    let mut findings = contents.findings.clone();
    if let Some(check) = config.format.layout.settings {
        check(&config.root, allowlist, &mut findings);
    }
    for (offset, comment) in config.comments() {
        let found = secret::find_in_comment(comment).into_iter();
        findings.extend(
            found
                .filter(|range| !allowlist.is_public(&comment[range.clone()]))
                .map(|range| {
                    let (span, remedy) = (
                        (offset + range.start..offset + range.end).into(),
                        "rotate it, and take it out of the file",
                    );
                    Finding::new(
                        Rule::HardcodedSecret,
                        span,
                        "a credential is written out in a comment",
                        remedy,
                    )
                }),
        );
    }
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
