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
    FileVerdict {
        findings,
        servers: servers.collect(),
    }
}
