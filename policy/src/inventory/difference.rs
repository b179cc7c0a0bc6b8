//! Which sightings two policies could judge differently, so that the others need no second verdict.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::{Evidence, Predictor, Sieve, Sighting};
use crate::allowlist::block::Coverage;
use crate::allowlist::{Allowlist, Denials, Grant, subjects};
use crate::release::Release;

/// Whether entries of other subjects than its own can be this release, as with a wildcard in a URL.
/// Those of a package never can.
fn is_loose(release: &Release) -> bool {
    match release.resolution().subject() {
        Some(subject) if subject.starts_with("pkg:") => false,
        Some(_) => release.spec.launch.has_parameter() || release.spec.choices.widen(),
        None => true,
    }
}

pub(super) fn is_package(sighting: &Sighting) -> bool {
    sighting.subject.starts_with("pkg:")
}

/// Whether a sighting is this release, or a near miss of it, for all that its subject says.
pub(super) fn could_be(sighting: &Sighting, release: &Release) -> bool {
    match release.resolution().subject() {
        Some(subject) if Sighting::subject_for(&subject) == sighting.subject => true,
        Some(_) => {
            is_loose(release)
                && !is_package(sighting)
                && subjects(release).iter().any(|it| is_alike(it, sighting))
        }
        None => sighting.subject.starts_with("command:"),
    }
}

/// Whether a subject with references in it may stand for the sighting's.
fn is_alike(subject: &str, sighting: &Sighting) -> bool {
    let fixed = subject.split('$').next().unwrap_or_default();
    sighting.subject.starts_with(fixed)
        || sighting.subject.contains(['$', '{', '<'])
        || sighting.subject.starts_with("command:")
}

#[derive(Default)]
pub struct Difference {
    are_settings_new: bool,
    has_other_grants: bool,
    has_other_revocations: bool,
    /// Those of the releases that have come, gone or changed.
    subjects: BTreeSet<String>,
    has_loose_release: bool,
    blocks: Vec<Coverage>,
    /// Those of the exemptions that have come or gone.
    fingerprints: HashSet<String>,
}

impl Difference {
    pub fn between(old: &Predictor, new: &Predictor) -> Self {
        let (old, new) = (&old.allowlist, &new.allowlist);
        let mut difference = Self {
            are_settings_new: old.settings != new.settings,
            ..Self::default()
        };
        if !are_same(&old.grants, &new.grants) {
            difference.add_grants(old, new);
            difference.add_grants(new, old);
        }
        if !Arc::ptr_eq(&old.denials, &new.denials) {
            difference.add_denials(&old.denials, &new.denials);
            difference.add_denials(&new.denials, &old.denials);
            // A client with no deny list leaves out a wildcard that reaches something denied.
            let mut releases = new.grants.iter().map(|it| &it.release);
            difference.has_loose_release |= releases.any(|it| !it.spec.choices.any.is_empty());
        }
        if !Arc::ptr_eq(&old.exemptions, &new.exemptions) {
            let [old, new] = [old, new].map(|it| BTreeSet::from_iter(it.exemptions.iter()));
            let others = old.symmetric_difference(&new);
            difference.fingerprints = others.map(|it| it.fingerprint.clone()).collect();
        }
        difference
    }

    /// A server's releases bear on each other, since some clients take only the current one.
    fn add_grants(&mut self, ours: &Allowlist, theirs: &Allowlist) {
        let is_changed =
            |grants: &&[Grant]| !are_same(grants, theirs.server(&grants[0].release.alias));
        for grant in ours.servers().filter(is_changed).flatten() {
            self.has_other_grants = true;
            self.add_release(&grant.release);
        }
    }

    fn add_denials(&mut self, ours: &Denials, theirs: &Denials) {
        // A block never ceases to reach a tree, so their number tells whether it reaches more.
        let extent = |it: &Coverage| (it.target().clone(), it.through().len());
        let extents: HashSet<_> = theirs
            .blocks
            .iter()
            .map(|it| extent(&it.coverage))
            .collect();
        let blocks = ours.blocks.iter().map(|it| &it.coverage);
        self.blocks
            .extend(blocks.filter(|it| !extents.contains(&extent(it))).cloned());
        let revoked: HashSet<_> = theirs
            .revoked
            .iter()
            .map(|it| Arc::as_ptr(&it.release))
            .collect();
        for revocation in &ours.revoked {
            if !revoked.contains(&Arc::as_ptr(&revocation.release)) {
                self.has_other_revocations = true;
                self.add_release(&revocation.release);
            }
        }
    }

    fn add_release(&mut self, release: &Release) {
        self.subjects
            .extend(subjects(release).iter().map(|it| Sighting::subject_for(it)));
        self.has_loose_release |= is_loose(release);
    }

    pub fn is_empty(&self) -> bool {
        let has_other_releases =
            self.has_other_grants || self.has_other_revocations || self.has_loose_release;
        !self.are_settings_new
            && !has_other_releases
            && self.blocks.is_empty()
            && self.fingerprints.is_empty()
    }

    /// Meets each sighting that this touches.
    pub fn sieve(&self) -> Sieve {
        let kinds = [
            (
                self.are_settings_new || !self.fingerprints.is_empty(),
                Sieve::EVERYTHING,
            ),
            (self.has_loose_release, Sieve::NO_PACKAGE),
            (
                self.has_other_grants || self.has_other_revocations,
                Sieve::TURNS_ON_ANY_RELEASE,
            ),
        ];
        let kinds = kinds
            .into_iter()
            .filter_map(|(applies, sieve)| applies.then_some(sieve));
        let subjects = self.subjects.iter().map(|it| Sieve::of_text(it));
        kinds
            .chain(subjects)
            .chain(self.blocks.iter().map(Sieve::of_block))
            .collect()
    }

    pub fn touches(&self, sighting: &Sighting) -> bool {
        self.are_settings_new
            || self.subjects.contains(&sighting.subject)
            || (self.has_loose_release && !is_package(sighting))
            || ((self.has_other_grants || self.has_other_revocations)
                && turns_on_any_release(sighting))
            || self.blocks.iter().any(|it| sighting.is_covered_by(it))
            || (!self.fingerprints.is_empty()
                && sighting
                    .fingerprint()
                    .is_some_and(|it| self.fingerprints.contains(it)))
    }
}

fn are_same(ours: &[Grant], theirs: &[Grant]) -> bool {
    let is_same = |(a, b): (&Grant, &Grant)| {
        Arc::ptr_eq(&a.release, &b.release)
            && (a.optional, a.sunset, &a.repositories) == (b.optional, b.sunset, &b.repositories)
    };
    ours.len() == theirs.len() && ours.iter().zip(theirs).all(is_same)
}

/// Any release can make a text public, be swapped by a file, or be what a reference's default names.
pub(super) fn turns_on_any_release(sighting: &Sighting) -> bool {
    match sighting.evidence.as_deref() {
        Some(Evidence::Entry(entry)) => !entry.written.is_empty() || entry.identities.len() != 1,
        Some(_) => true,
        None => false,
    }
}
