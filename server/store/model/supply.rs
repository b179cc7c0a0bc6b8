//! The records of where packages come from, and of what has been learnt about them.

use std::collections::BTreeSet;

use mcpolicy_policy::allowlist::settings::Settings;
use mcpolicy_policy::release::Pin;
use mcpolicy_policy::resolve::Resolution;
use mcpolicy_policy::resolve::package::Ecosystem;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Action, Stamp, is_default};
use crate::runtime::clock::{DAY, Time};
use crate::runtime::secret::Secret;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum SourceKind {
    Npm,
    /// A simple index, as pip takes it.
    Pypi,
    Oci,
    /// An OSV endpoint, for advisories.
    Osv,
    /// An upstream MCP registry, to search and request from.
    Registry,
}

impl SourceKind {
    pub const ALL: [Self; 5] = [Self::Npm, Self::Pypi, Self::Oci, Self::Osv, Self::Registry];

    /// What it is an index of, if it is one.
    pub fn ecosystem(self) -> Option<Ecosystem> {
        match self {
            Self::Npm => Some(Ecosystem::Npm),
            Self::Pypi => Some(Ecosystem::Pypi),
            Self::Oci => Some(Ecosystem::Oci),
            Self::Osv | Self::Registry => None,
        }
    }
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pypi => "pypi",
            Self::Oci => "oci",
            Self::Osv => "osv",
            Self::Registry => "registry",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Npm => "npm index",
            Self::Pypi => "PyPI index",
            Self::Oci => "image registry",
            Self::Osv => "OSV endpoint",
            Self::Registry => "upstream MCP registry",
        }
    }
}

/// An address that the service may call.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Source {
    pub id: i64,
    pub kind: SourceKind,
    /// With no final slash.
    pub url: String,
    /// For an image registry, the host in the names of its images. Empty for images that name none.
    pub images: String,
    /// For an image registry, another origin that may hand out its tokens.
    pub token_origin: Option<String>,
    pub made: Stamp,
    pub secret: Option<Secret<Credential>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Credential {
    /// Without one, the password is sent as a bearer token.
    pub username: Option<String>,
    pub password: String,
}

/// What an index says of one version.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Provenance {
    /// A package URL without the version.
    pub package: String,
    pub version: String,
    /// One for each of its files.
    pub hashes: BTreeSet<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub published: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub publisher: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub licence: Option<String>,
    /// Where its publisher says that the code is.
    #[serde(skip_serializing_if = "is_default")]
    pub source: Option<String>,
    /// What runs when it is installed.
    #[serde(skip_serializing_if = "is_default")]
    pub install_scripts: Vec<String>,
    /// That it is deprecated or yanked, and why.
    #[serde(skip_serializing_if = "is_default")]
    pub withdrawn: Option<String>,
}

impl Provenance {
    /// Whether it was published less than the minimum age ago.
    pub fn is_young(&self, settings: &Settings) -> bool {
        let days = i64::from(settings.minimum_age_days);
        days > 0
            && self
                .published
                .is_some_and(|time| Time::now() < time.plus(days * DAY))
    }
}

/// A launch's pin, given what the indexes say. A date freezes nothing while it is still to come, or
/// where the index gives no times.
pub fn firm_pin<'p>(
    launch: &Resolution,
    provenance: impl IntoIterator<Item = &'p Provenance>,
) -> Pin {
    let is_to_come = || {
        launch
            .frozen_at()
            .is_some_and(|time| time > Time::now().0 + 1)
    };
    match Pin::of(launch) {
        Pin::Frozen if is_to_come() || provenance.into_iter().any(|it| it.published.is_none()) => {
            Pin::Version
        }
        pin => pin,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AlertKind {
    Advisory,
    /// Its tools or its tree are no longer those that were approved.
    Drift,
    ChangedHash,
    Withdrawn,
    NewerVersion,
}

impl AlertKind {
    pub fn as_str(self) -> &'static str {
        self.action().as_str().trim_start_matches("alert.")
    }
    /// The step that announces such an alert.
    pub fn action(self) -> Action {
        match self {
            Self::Advisory => Action::AlertAdvisory,
            Self::Drift => Action::AlertDrift,
            Self::ChangedHash => Action::AlertChangedHash,
            Self::Withdrawn => Action::AlertWithdrawn,
            Self::NewerVersion => Action::AlertNewerVersion,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Alert {
    pub kind: AlertKind,
    /// A package URL without the version. Empty for drift.
    pub package: String,
    /// The advisory's id, the newer version, or a digest of the drift.
    pub id: String,
    pub summary: String,
    /// The way to the package, if it is a dependency.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

impl std::fmt::Display for Alert {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.summary)?;
        self.path
            .iter()
            .try_for_each(|path| write!(formatter, ", in `{path}`"))
    }
}

impl Alert {
    pub fn is_malware(&self) -> bool {
        self.kind == AlertKind::Advisory && self.id.starts_with("MAL-")
    }
}

/// What the watch has found about one release, for as long as it holds.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Alerts {
    pub release: i64,
    pub alerts: Vec<Alert>,
    /// Those of them that someone has dealt with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dismissed: Vec<Alert>,
}
