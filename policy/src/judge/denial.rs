//! Blocks and revocations, which nothing softens.

use super::Facts;
use crate::allowlist::block::Block;
use crate::allowlist::{Allowlist, Revocation};
use crate::finding::{Finding, Rule};
use crate::read::entry::Entry;
use crate::release::IdentityDigest;
use crate::resolve::Resolution;
use crate::text::{Span, short_sha256};

pub(super) fn blocked(block: &Block, launch: &Resolution, span: Span) -> Finding {
    if let Some(path) = block.coverage.path_in(launch) {
        let problem = format!(
            "`{}` is blocked, and this server runs it through `{path}`: {}",
            block.coverage, block.reason
        );
        return Finding::new(
            Rule::Blocked,
            span,
            problem,
            "move to a release without it, or remove the server",
        );
    }
    let remedy = if block.coverage.target().versions.is_some() {
        "move to an approved version outside that range"
    } else {
        "remove the server"
    };
    Finding::new(
        Rule::Blocked,
        span,
        format!("`{}` is blocked: {}", block.coverage, block.reason),
        remedy,
    )
}

pub(super) fn revoked(allowlist: &Allowlist, revocation: &Revocation, span: Span) -> Finding {
    let remedy = match allowlist.server(&revocation.release.alias).first() {
        Some(current) => format!(
            "move to `{}`, which `mcpolicy scan --fix` writes if nothing is lost by it",
            current.release.launch().line()
        ),
        None => "remove the server".into(),
    };
    Finding::new(
        Rule::Revoked,
        span,
        format!("this launch is revoked: {}", revocation.reason),
        remedy,
    )
}

/// Reports what has been taken away, and says whether there was any.
pub(super) fn judge(
    allowlist: &Allowlist,
    entry: &Entry,
    facts: &dyn Facts,
    resolution: &Resolution,
    findings: &mut Vec<Finding>,
) -> bool {
    let before = findings.len();
    let names_it = |word: &&crate::read::entry::Text| {
        resolution
            .packages
            .iter()
            .any(|package| word.value.contains(&package.id))
    };
    let span = || {
        entry
            .url()
            .or(entry
                .argv
                .iter()
                .find(names_it)
                .or(entry.argv.first())
                .copied())
            .map_or(entry.span, |text| text.span)
    };
    let denials = &allowlist.denials;
    findings.extend(
        denials
            .blocks
            .iter()
            .filter(|block| block.coverage.covers(resolution))
            .map(|block| blocked(block, resolution, span())),
    );
    if !denials.revoked.is_empty() {
        let mut identities = facts.identities(resolution).into_iter();
        let revocation = identities.find_map(|identity| revocation_of(allowlist, &identity));
        findings.extend(revocation.map(|revocation| revoked(allowlist, revocation, span())));
    }
    findings.len() > before
}

fn revocation_of<'p>(allowlist: &'p Allowlist, launch: &IdentityDigest) -> Option<&'p Revocation> {
    // Where a corrected launch differs only in its options or variables, those tell the two apart.
    let is_corrected = |revocation: &Revocation| {
        let mut cores = revocation.release.identities().map(|it| &it.core);
        let core = cores.find(|core| short_sha256(core) == launch.core);
        let mut allowed = allowlist
            .grants
            .iter()
            .flat_map(|grant| grant.release.identities());
        allowed.any(|other| Some(&other.core) == core)
    };
    let is_the_very_one = |it: &Revocation| it.release.identity().digest().full == launch.full;
    let mut revocations = allowlist.denials.revocations_of(launch);
    revocations.find(|it| is_the_very_one(it) || !is_corrected(it))
}
