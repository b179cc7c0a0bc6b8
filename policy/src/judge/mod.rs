//! The one decision, for the API, the UI and the scanner.

mod artifact;
mod definitions;
mod denial;
pub(crate) mod environment;
mod facts;
pub(crate) mod file;
mod keys;
pub(crate) mod launch;
mod limits;
mod miss;
pub(crate) mod nearest;

mod reader;
pub mod shadow;

pub use artifact::{judge_package, judge_url};
pub use definitions::{Forbidden, each_definition, forbidden_definitions};
pub(crate) use facts::Facts;
pub use file::{FileVerdict, judge_file};
pub use reader::likely_formats;

use crate::allowlist::{Allowlist, Grant, date};
use crate::clients::Client;
use crate::finding::{Finding, Rule};
use crate::read::entry::Entry;

use crate::resolve::Resolution;
use crate::text::secret;

/// Where an entry was found.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub client: &'static Client,
    /// The repository, in the form that [`crate::allowlist::repository_name`] gives.
    pub repository: Option<&'a str>,
    /// Whether the entry stands under another client's key, so that its spelling is not held
    /// against it.
    pub misplaced: bool,
    /// Reports the files around the config that change what a launch runs.
    pub shadows: &'a dyn Fn(&Resolution) -> Vec<Finding>,
}

impl Context<'_> {
    /// An entry on its own, with no repository around it.
    pub fn bare(client: &'static Client) -> Self {
        Self {
            client,
            repository: None,
            misplaced: false,
            shadows: &|_| Vec::new(),
        }
    }
}

#[derive(Debug, Default)]
pub struct Verdict<'p> {
    pub findings: Vec<Finding>,
    /// The release that the entry is, or is a near miss of.
    pub grant: Option<&'p Grant>,
    /// Whether the entry's command or URL is one of that release's.
    pub is_match: bool,
}

impl Verdict<'_> {
    pub fn is_allowed(&self) -> bool {
        !self.findings.iter().any(Finding::is_error)
    }

    /// Whether a client that matches launches would block the entry for this finding. It knows
    /// nothing of the repositories that a grant names.
    pub fn is_seen_by_clients(&self, finding: &Finding) -> bool {
        finding.rule.is_seen_by_clients() && !(self.is_match && finding.rule == Rule::NotApproved)
    }
}

pub fn judge<'p>(allowlist: &'p Allowlist, entry: &Entry, context: Context) -> Verdict<'p> {
    judge_by(allowlist, entry, entry, context)
}

pub(crate) fn judge_by<'p>(
    allowlist: &'p Allowlist,
    entry: &Entry,
    facts: &dyn Facts,
    context: Context,
) -> Verdict<'p> {
    let mut findings: Vec<_> = entry.flaws.iter().map(|(_, flaw)| flaw.clone()).collect();
    if entry.argv.is_empty() && entry.urls.is_empty() && keys::only_adjusts(entry) {
        return Verdict {
            findings,
            ..Verdict::default()
        };
    }
    if entry.argv.is_empty() && matches!(entry.urls[..], [url] if url.value.is_empty()) {
        let remedy = "remove the entry, or fill in an approved URL";
        findings.push(Finding::new(
            Rule::ClientIgnores,
            entry.urls[0].span,
            "the URL is empty, so nothing starts",
            remedy,
        ));
        keys::judge(entry, context, &mut findings);
        judge_secrets(allowlist, entry, facts, false, context, &mut findings);
        return Verdict {
            findings,
            ..Verdict::default()
        };
    }
    let exact = best_match(allowlist, entry, context, &mut findings);
    let (is_exact, mut grant) = (exact.is_some(), exact.map(|it| it.grant));
    keys::judge(entry, context, &mut findings);

    // An allowed release is neither blocked nor revoked, so an entry that is exactly one, with
    // nothing of its own filled in, needs no resolving.
    let is_the_release = errors(&findings) == 0
        && exact.is_some_and(|it| it.is_verbatim && !it.grant.release.spec.has_choice_of_values());
    let resolution = (!is_the_release).then(|| facts.resolution());
    if let Some(resolution) = &resolution {
        let is_denied = denial::judge(allowlist, entry, facts, resolution, &mut findings);
        if !is_exact {
            grant = miss::nearest(allowlist, entry, resolution, context);
            if !is_denied && (entry.flaws.is_empty() || grant.is_some()) {
                findings.push(miss::explain_miss(
                    allowlist, entry, resolution, grant, context,
                ));
            }
            grant.inspect(|grant| environment::judge(entry, grant, context, &mut findings));
        }
        if let Some(grant) = grant.filter(|_| !is_denied && facts.is_whole()) {
            miss::offer_choice(allowlist, entry, resolution, grant, context, &mut findings);
        }
        findings.extend(
            resolution
                .mis_start
                .map(|why| Finding::new(Rule::ClientIgnores, entry.span, why, "use `run -i --rm`")),
        );
    }
    keys::judge_header_helper(entry, grant, &mut findings);
    if let Some(grant) = grant {
        limits::judge_sandbox(entry, grant, context, &mut findings);
        limits::judge_tools(entry, grant, context, &mut findings);
        let shadows = (context.shadows)(resolution.as_ref().unwrap_or(grant.release.resolution()));
        findings.extend(shadows.into_iter().map(|finding| Finding {
            span: entry.span,
            ..finding
        }));
    }
    if !is_the_release || !entry.extras.is_empty() {
        judge_secrets(
            allowlist,
            entry,
            facts,
            is_the_release,
            context,
            &mut findings,
        );
    }
    soften(allowlist, facts, context, &mut findings);
    Verdict {
        findings,
        grant,
        is_match: is_exact,
    }
}

fn errors(findings: &[Finding]) -> usize {
    findings.iter().filter(|finding| finding.is_error()).count()
}

/// Of the spellings that an entry is, the one with which least else is wrong. Adds what is.
fn best_match<'p>(
    allowlist: &'p Allowlist,
    entry: &Entry,
    context: Context,
    findings: &mut Vec<Finding>,
) -> Option<launch::Match<'p>> {
    let judged = launch::exact_matches(allowlist, entry, context)
        .into_iter()
        .map(|found| {
            let mut findings = Vec::new();
            launch::judge_exact(allowlist, entry, found, context, &mut findings);
            environment::judge(entry, found.grant, context, &mut findings);
            let mut beside = Vec::new();
            keys::judge_header_helper(entry, Some(found.grant), &mut beside);
            limits::judge_tools(entry, found.grant, context, &mut beside);
            (
                (
                    errors(&findings) + beside.len(),
                    found.grant.release.alias != entry.name,
                ),
                found,
                findings,
            )
        });
    let (_, best, mut found) = judged.min_by_key(|(rank, ..)| *rank)?;
    findings.append(&mut found);
    Some(best)
}

/// Reports each credential, and masks it in what the other rules have said.
fn judge_secrets(
    allowlist: &Allowlist,
    entry: &Entry,
    facts: &dyn Facts,
    is_the_release: bool,
    context: Context,
    findings: &mut Vec<Finding>,
) {
    let mut secrets = facts.secrets();
    // What was approved is no finding, whatever it looks like.
    let is_approved =
        |field: &str| is_the_release && !entry.extras.iter().any(|(_, extra)| extra.key == field);
    secrets.retain(|found| !allowlist.is_public(&found.value) && !is_approved(&found.field));
    if !secrets.is_empty() {
        let known = secret::Known::new(secrets.iter().map(|found| &*found.value));
        findings
            .iter_mut()
            .for_each(|finding| finding.conceal(&known));
    }
    secrets.sort_by_key(|found| found.span.start);
    secrets.dedup_by(|a, b| a.field == b.field);
    findings.extend(secrets.iter().map(|found| {
        let problem = format!(
            "a credential is written out in `{}`",
            secret::mask(&found.field)
        );
        Finding::new(
            Rule::HardcodedSecret,
            found.span,
            problem,
            context.client.on_written_secret,
        )
    }));
}

fn soften(allowlist: &Allowlist, facts: &dyn Facts, context: Context, findings: &mut [Finding]) {
    if !findings.iter().any(Finding::is_error) {
        return;
    }
    if !allowlist.is_enforced() {
        return findings
            .iter_mut()
            .for_each(Finding::soften_for_monitor_mode);
    }
    let Some(repository) = context.repository else {
        return;
    };
    let mut exemptions = allowlist.exemptions_in(repository).peekable();
    let fingerprint = exemptions.peek().and_then(|_| facts.fingerprint());
    if let Some(exemption) =
        exemptions.find(|exemption| Some(&exemption.fingerprint) == fingerprint.as_ref())
    {
        let why = format!("exempt until {}", date(exemption.until));

        findings
            .iter_mut()
            .filter(|finding| finding.rule.yields_to_exemption())
            .for_each(|finding| finding.soften(&why));
    }
}
