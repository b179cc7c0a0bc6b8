//! A summary of some sightings in one number, by which a question passes over most reporters without
//! reading their entries. It may let through what is no answer, and never holds an answer back.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::Sighting;
use super::difference::{is_package, turns_on_any_release};
use crate::allowlist::block::Coverage;
use crate::release::Release;
use crate::text::short_sha256;

#[derive(Debug, Clone, Copy, Default)]
pub struct Sieve(u128);

impl FromIterator<Self> for Sieve {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        Self(parts.into_iter().fold(0, |all, part| all | part.0))
    }
}

impl Sieve {
    pub const NOTHING: Self = Self(0);
    pub const EVERYTHING: Self = Self(u128::MAX);
    pub(super) const NO_PACKAGE: Self = Self(1);
    pub(super) const TURNS_ON_ANY_RELEASE: Self = Self(2);

    /// One of the other 126 bits.
    pub(super) fn of_text(text: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        text.to_ascii_lowercase().hash(&mut hasher);
        Self(4 << (hasher.finish() % 126))
    }

    pub fn of_sighting(sighting: &Sighting) -> Self {
        let packages = sighting
            .parsed_packages()
            .map(|it| Self::of_text(&it.purl()));
        let core = sighting.digests.iter().map(|it| Self::of_text(&it.core));
        let kinds = [
            (!is_package(sighting)).then_some(Self::NO_PACKAGE),
            turns_on_any_release(sighting).then_some(Self::TURNS_ON_ANY_RELEASE),
            Some(Self::of_text(&sighting.subject)),
        ];
        packages
            .chain(core)
            .chain(kinds.into_iter().flatten())
            .collect()
    }

    /// Meets each sighting that the block covers.
    pub fn of_block(coverage: &Coverage) -> Self {
        match coverage.target().package {
            Some(_) => coverage.keys().map(|it| Self::of_text(&it)).collect(),
            None => Self::EVERYTHING,
        }
    }

    /// Meets each sighting that starts the release.
    pub fn of_release(release: &Release) -> Self {
        release
            .identities()
            .map(|it| Self::of_text(&short_sha256(&it.core)))
            .collect()
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}
