//! The verdict on a package or URL alone, however it would be launched.

use super::{Verdict, denial};
use crate::allowlist::{Allowlist, Grant, date};
use crate::finding::{Finding, Rule};
use crate::release::Release;
use crate::resolve::package::Package;
use crate::resolve::{self, Resolution, Target};
use crate::text::Span;

pub fn judge_package<'p>(allowlist: &'p Allowlist, package: &Package) -> Verdict<'p> {
    let asked = Resolution {
        target: Target::Package(package.clone()),
        packages: vec![package.clone()],
        ..Resolution::default()
    };
    let is_it = |release: &Release| match &release.resolution().target {
        Target::Package(other) if package.exact.is_some() => {
            other.purl() == package.purl() && other.exact == package.exact
        }
        _ => false,
    };
    let near_miss = match package.exact {
        Some(_) => (Rule::VersionNotApproved, "is not an approved version"),
        None => (Rule::Unpinned, "is not pinned"),
    };
    decide(allowlist, &asked, &package.to_string(), is_it, near_miss)
}

pub fn judge_url<'p>(allowlist: &'p Allowlist, url: &str) -> Verdict<'p> {
    let asked = resolve::url(url);
    let is_it = |release: &Release| match &release.resolution().target {
        Target::Remote(endpoint) => {
            endpoint.url == url || release.spelling_for(&[url.into()], true, false).is_some()
        }
        _ => false,
    };
    let name = asked.subject().map_or("this URL".into(), |id| {
        crate::text::secret::mask(&id).into_owned()
    });
    let mut verdict = decide(
        allowlist,
        &asked,
        &name,
        is_it,
        (Rule::LaunchMismatch, "is not spelt exactly as approved"),
    );
    if !crate::text::secret::find("", url).is_empty()
        && !verdict.grant.is_some_and(|grant| is_it(&grant.release))
    {
        let remedy = "rotate it, and write a reference to a variable in its place";
        verdict.findings.push(Finding::new(
            Rule::HardcodedSecret,
            Span::default(),
            "a credential is written out in `url`",
            remedy,
        ));
    }
    verdict
}

fn decide<'p>(
    allowlist: &'p Allowlist,
    asked: &Resolution,
    name: &str,
    is_it: impl Fn(&Release) -> bool,
    near_miss: (Rule, &str),
) -> Verdict<'p> {
    let span = Span::default();
    let subject = asked.subject();
    let grants: Vec<&Grant> = subject
        .iter()
        .flat_map(|subject| allowlist.of_subject(subject))
        .collect();
    let with_wildcards = allowlist
        .with_references()
        .filter(|grant| grant.release.launch().has_wildcard());
    let exact = grants
        .iter()
        .copied()
        .chain(with_wildcards)
        .filter(|grant| is_it(&grant.release))
        .min_by_key(|grant| grant.sunset.is_some());
    let denials = &allowlist.denials;
    // A block on the floating tree of a package leaves a frozen release of it allowed.
    let frozen = exact
        .map(|it| it.release.resolution())
        .filter(|it| it.frozen_at().is_some());
    let launch = frozen.unwrap_or(asked);
    let mut findings: Vec<_> = denials
        .blocks
        .iter()
        .filter(|block| block.coverage.covers(launch))
        .map(|b| denial::blocked(b, launch, span))
        .collect();
    let is_revoked = |release: &Release| match (&asked.target, &release.resolution().target) {
        (Target::Remote(ours), Target::Remote(theirs)) => {
            theirs.id == ours.id && theirs.query() == ours.query()
        }
        (Target::Remote(_), _) => false,
        _ => is_it(release),
    };
    let revocation = || {
        denials
            .revoked
            .iter()
            .find(|revocation| is_revoked(&revocation.release))
    };
    // One address under a wildcard can be revoked.
    let exact =
        exact.filter(|grant| !grant.release.launch().has_wildcard() || revocation().is_none());
    let mut finding = if let Some(grant) = exact {
        let until = |sunset| format!("`{name}` is allowed only until {}", date(sunset));
        grant.sunset.map(|sunset| {
            Finding::new(
                Rule::Deprecated,
                span,
                until(sunset),
                "move to the current release",
            )
        })
    } else if let Some(revocation) = revocation() {
        Some(denial::revoked(allowlist, revocation, span))
    } else if !findings.is_empty() {
        None
    } else if let Some(grant) = grants.first() {
        Some(Finding::new(
            near_miss.0,
            span,
            format!("`{name}` {}", near_miss.1),
            format!("use `{}`", grant.release.launch().line()),
        ))
    } else {
        Some(Finding::new(
            Rule::NotApproved,
            span,
            format!("`{name}` is not approved for `{}`", allowlist.team),
            "ask for it",
        ))
    };
    finding
        .iter_mut()
        .filter(|_| !allowlist.is_enforced())
        .for_each(Finding::soften_for_monitor_mode);
    findings.extend(finding);
    Verdict {
        findings,
        grant: exact.or(grants.first().copied()),
        is_match: exact.is_some(),
    }
}
