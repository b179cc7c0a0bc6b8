//! What the judge must know of an entry's text as a whole. A file's entry shows it. A report, which
//! withholds parts of the text, states it instead.

use crate::read::entry::{Entry, WrittenSecret};
use crate::release::{self, Identity, IdentityDigest};
use crate::resolve::{self, Resolution};

pub(crate) trait Facts {
    fn resolution(&self) -> Resolution;
    /// Its own, and that of what it starts where none of its variables is set.
    fn identities(&self, resolution: &Resolution) -> Vec<IdentityDigest>;
    fn secrets(&self) -> Vec<WrittenSecret>;
    fn fingerprint(&self) -> Option<String>;
    /// Whether a request could be filled in from the entry.
    fn is_whole(&self) -> bool;
}

impl Facts for Entry<'_> {
    fn resolution(&self) -> Resolution {
        resolve::entry(self)
    }

    fn identities(&self, resolution: &Resolution) -> Vec<IdentityDigest> {
        let own = Identity::of_entry(self, resolution);
        let all = [own].into_iter().chain(Identity::of_defaults(self));
        all.map(|identity| identity.digest()).collect()
    }

    fn secrets(&self) -> Vec<WrittenSecret> {
        Entry::secrets(self)
    }

    fn fingerprint(&self) -> Option<String> {
        Some(release::fingerprint(self))
    }

    fn is_whole(&self) -> bool {
        true
    }
}
