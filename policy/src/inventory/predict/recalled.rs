//! The facts about an entry, as its report states them.

use super::Predictor;
use crate::finding::BLANK;
use crate::inventory::evidence::EntryEvidence;
use crate::inventory::{Sighting, seal};
use crate::judge::Facts;
use crate::read::entry::{Entry, WrittenSecret};
use crate::release::IdentityDigest;
use crate::resolve::{self, Resolution, Target};
use crate::text::Span;

pub(super) struct Recalled<'r> {
    pub predictor: &'r Predictor,
    pub sighting: &'r Sighting,
    pub evidence: &'r EntryEvidence,
    /// With the seals opened that can be.
    pub entry: &'r Entry<'r>,
}

impl Facts for Recalled<'_> {
    fn resolution(&self) -> Resolution {
        let (sighting, text) = (self.sighting, &self.evidence.text);
        let mut resolution = self.entry.resolution();
        if !seal::has_seal(text) && !text.contains(BLANK) {
            return resolution;
        }
        resolution.packages = sighting.parsed_packages().collect();
        resolution.hosts.clone_from(&sighting.hosts);
        if resolution
            .subject()
            .is_none_or(|it| Sighting::subject_for(&it) != sighting.subject)
        {
            // What it starts is named in a sealed word, such as a shell line.
            let mut packages = resolution.packages.iter();
            resolution.target = match packages.find(|it| it.purl() == sighting.subject) {
                Some(package) => Target::Package(package.clone()),
                None if sighting.subject.starts_with("command:") => Target::Local,
                None => resolve::url(&sighting.subject).target,
            };
        }
        resolution
    }

    fn identities(&self, _: &Resolution) -> Vec<IdentityDigest> {
        self.evidence.identities.clone()
    }

    fn secrets(&self) -> Vec<WrittenSecret> {
        let secret = |(field, value): &(String, String)| WrittenSecret {
            field: field.clone(),
            label: String::new(),
            span: Span::default(),
            value: self.predictor.open(value),
        };
        self.evidence.written.iter().map(secret).collect()
    }

    fn fingerprint(&self) -> Option<String> {
        self.sighting.fingerprint().map(str::to_owned)
    }

    fn is_whole(&self) -> bool {
        false
    }
}
