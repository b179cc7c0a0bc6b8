//! What `scan --report`, `deploy` and `doctor` tell the service, and what the judge makes of it under
//! any later policy.
//!
//! A report holds each entry as it is written, less what could be private: a credential is blanked,
//! and any other such text is *sealed*, which leaves only its digest. A seal opens where the policy
//! has the same text, and elsewhere the text's only bearing on a verdict is that it differs.

mod credentials;
mod difference;
mod evidence;
mod predict;
mod propose;
mod redact;
mod seal;
mod sieve;
mod sighting;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use difference::Difference;
pub use evidence::Evidence;
pub use predict::{Doubt, Prediction, Predictor};
pub use propose::{Proposal, propose};
pub use sieve::Sieve;
pub use sighting::{Digests, Sighting};

use crate::allowlist::Teams;
use crate::resolve::package::is_hex;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = ReporterKind))]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Repository,
    Device,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Repository => "repository",
            Self::Device => "device",
        }
    }
}

/// What one repository or device has.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Report {
    /// From 2 on, a report holds everything that some policy could fail, with the evidence.
    #[serde(default)]
    pub version: u32,
    pub kind: Kind,
    /// `host/owner/name`, or the device's host name.
    pub name: String,
    /// A slug, or several joined by `+`.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub team: Teams,
    #[serde(default)]
    pub commit: Option<String>,
    /// The restore epoch and revision of a device's managed policy.
    #[serde(default)]
    pub deployed: Option<Deployed>,
    /// The releases that a device's managed files start for every user.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub managed: BTreeSet<i64>,
    /// The files and folders whose earlier servers this replaces; `""` is the whole repository.
    /// Servers outside them, such as a pull request's, are kept only as a record of exposure.
    pub replaces: Vec<String>,
    pub servers: Vec<Sighting>,
}

/// Whether a text is the id of a git commit.
pub fn is_commit(text: &str) -> bool {
    is_hex(text, 40) || is_hex(text, 64)
}

impl Report {
    pub const VERSION: u32 = 2;

    /// One that says nothing yet.
    pub fn new(kind: Kind, name: String, team: Teams) -> Self {
        Self {
            version: Self::VERSION,
            kind,
            name,
            team,
            commit: None,
            deployed: None,
            managed: BTreeSet::new(),
            replaces: Vec::new(),
            servers: Vec::new(),
        }
    }

    pub fn replaces_path(&self, path: &str) -> bool {
        let is_under = |place: &String| {
            path.strip_prefix(place)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.replaces
            .iter()
            .any(|place| place.is_empty() || is_under(place))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Deployed {
    pub epoch: i64,
    pub revision: i64,
}

/// A report that the service did not take.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Refusal {
    pub name: String,
    pub why: String,
}
