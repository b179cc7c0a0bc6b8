//! The records that decide what may run.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use mcpolicy_policy::allowlist::Mode;
use mcpolicy_policy::allowlist::block::Block;
use mcpolicy_policy::allowlist::settings::Settings;
use mcpolicy_policy::audit::Edit;
use mcpolicy_policy::release::{Pin, Release};
use mcpolicy_policy::resolve::package::Package;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Action, Provenance, is_default};
use crate::runtime::clock::Time;
use crate::runtime::secret::Secret;
use crate::runtime::text;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Team {
    pub slug: String,
    pub title: String,
    pub mode: Mode,
    /// The registry that VS Code's gallery lists for this team.
    pub gallery_url: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Details {
    #[serde(skip_serializing_if = "is_default")]
    pub title: String,
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// Whom to ask about it.
    #[serde(skip_serializing_if = "is_default")]
    pub owner: String,
    #[serde(skip_serializing_if = "is_default")]
    pub links: Vec<String>,
    /// Its name in an MCP registry, such as `com.example/notes`.
    #[serde(skip_serializing_if = "is_default")]
    pub registry_name: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Server {
    pub alias: String,
    pub details: Details,
    /// The release that goes into configs, by team. A team that is not here follows `org`.
    pub current: BTreeMap<String, i64>,
}

/// The namespace of the servers that have no registry name of their own.
pub const OWN_NAMESPACE: &str = "internal.mcpolicy";

impl Server {
    /// The teams whose own current release is another than in `old`.
    pub fn moved_since<'s>(&'s self, old: &'s Self) -> impl Iterator<Item = &'s String> {
        old.current
            .keys()
            .chain(self.current.keys())
            .filter(|team| old.current.get(*team) != self.current.get(*team))
    }

    pub fn registry_name(&self) -> String {
        let given = Some(&self.details.registry_name).filter(|name| !name.is_empty());
        given
            .cloned()
            .unwrap_or_else(|| format!("{OWN_NAMESPACE}/{}", self.alias))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Requested,
    Approved,
    Rejected,
    Deprecated,
    Retired,
    Revoked,
}

impl State {
    pub const ALL: [Self; 6] = [
        Self::Requested,
        Self::Approved,
        Self::Rejected,
        Self::Deprecated,
        Self::Retired,
        Self::Revoked,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Requested => "requested",
            Self::Approved => "approved",
            Self::Rejected => "rejected",
            Self::Deprecated => "deprecated",
            Self::Retired => "retired",
            Self::Revoked => "revoked",
        }
    }

    pub fn is_allowed(self) -> bool {
        matches!(self, Self::Approved | Self::Deprecated)
    }
}

/// Who did something, when and why.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Stamp {
    pub by: String,
    pub at: Time,
    pub revision: i64,
    pub reason: String,
}

/// The conditions of a grant.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Terms {
    /// Allowed, but written into a config only when named.
    #[serde(skip_serializing_if = "is_default")]
    pub optional: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub expires: Option<Time>,
    /// If any are named, CI accepts the release only in these.
    #[serde(skip_serializing_if = "is_default")]
    pub repositories: BTreeSet<String>,
}

impl Terms {
    /// These terms, and those of `held` wherever these say nothing.
    pub fn over(&self, held: &Self) -> Self {
        let repositories = if self.repositories.is_empty() {
            &held.repositories
        } else {
            &self.repositories
        };
        Self {
            optional: self.optional || held.optional,
            expires: self.expires.or(held.expires),
            repositories: repositories.clone(),
        }
    }
}

impl fmt::Display for Terms {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let repositories = (!self.repositories.is_empty()).then(|| text::list(&self.repositories));
        let parts = [
            self.optional.then(|| "optional".to_owned()),
            self.expires
                .map(|time| format!("until {}", time.readable())),
            repositories.map(|names| format!("in CI only for {names}")),
        ];
        match Vec::from_iter(parts.into_iter().flatten())
            .join(", ")
            .as_str()
        {
            "" => formatter.write_str("no conditions"),
            parts => formatter.write_str(parts),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = Grant)]
pub struct GrantRecord {
    pub terms: Terms,
    pub approved: Stamp,
}

/// One person's wish to have a release for one team.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Request {
    pub team: String,
    /// The id of the person who asked or, for a token that no person made, of that token.
    pub requester: i64,
    pub made: Stamp,
    /// The terms that are asked for. Version 0.1.0 did not store them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terms: Option<Terms>,
    /// Absent while it waits.
    pub decision: Option<Decision>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Decision {
    pub approved: bool,
    /// Whether the requester took it back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub withdrawn: bool,
    pub made: Stamp,
}

/// A release with all that has been decided about it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReleaseRecord {
    pub release: Arc<Release>,
    pub state: State,
    /// The step that led to this state.
    pub entered: Stamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub sunset: Option<Time>,
    /// By team. Empty unless the state allows it. Behind a pointer, since a map makes room for
    /// eleven at once.
    pub grants: BTreeMap<String, Arc<GrantRecord>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<Request>,
    /// What the indexes said of its packages when they were first asked. A package that is not here
    /// is unverified.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub provenance: Vec<Provenance>,
}

impl std::ops::Deref for ReleaseRecord {
    type Target = Release;

    fn deref(&self) -> &Release {
        &self.release
    }
}

impl ReleaseRecord {
    pub fn waiting(&self) -> impl Iterator<Item = &Request> {
        self.requests
            .iter()
            .filter(|request| request.decision.is_none())
    }

    /// Whether any team holds it or waits for it.
    pub fn is_live(&self) -> bool {
        !self.grants.is_empty() || self.waiting().next().is_some()
    }

    /// The teams that hold it or wait for it.
    pub fn teams(&self) -> BTreeSet<&String> {
        let waiting = self.waiting().map(|request| &request.team);
        self.grants.keys().chain(waiting).collect()
    }

    /// When a grant or the release itself next runs out.
    pub fn next_expiry(&self) -> Option<Time> {
        self.grants
            .values()
            .filter_map(|grant| grant.terms.expires)
            .chain(self.sunset)
            .min()
    }

    pub fn pin(&self) -> Pin {
        super::firm_pin(self.resolution(), &self.provenance)
    }

    pub fn provenance_of(&self, package: &Package) -> Option<&Provenance> {
        let is_its_version =
            |it: &&Provenance| package.ecosystem.exact(&it.version) == package.exact;
        self.provenance
            .iter()
            .filter(|it| it.package == package.purl())
            .find(is_its_version)
    }

    pub fn set_provenance(&mut self, provenance: Provenance) {
        self.provenance
            .retain(|it| (&it.package, &it.version) != (&provenance.package, &provenance.version));
        self.provenance.push(provenance);
    }

    /// The alias with the version or else the id, and with any date and number of tools, for a message.
    pub fn label(&self) -> String {
        let date = self
            .resolution()
            .frozen_at()
            .map(|it| format!(" as of {}", Time(it).date()))
            .unwrap_or_default();
        let allowed = self.spec.limits.allowed_tools.as_ref().map(Vec::len);
        let tools = allowed
            .map(|it| format!(" with {it} tool{}", if it == 1 { "" } else { "s" }))
            .unwrap_or_default();
        format!(
            "`{}` {}{date}{tools}",
            self.alias,
            self.version()
                .unwrap_or_else(|| format!("(release {})", self.id))
        )
    }

    /// The package's version, or the start of the image's digest.
    pub fn version(&self) -> Option<String> {
        let mcpolicy_policy::resolve::Target::Package(package) = &self.resolution().target else {
            return None;
        };
        package.pinned_version().map(|exact| {
            exact
                .chars()
                .take(if exact.contains(':') { 19 } else { 64 })
                .collect()
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BlockRecord {
    pub block: Block,
    pub made: Stamp,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Exemption {
    pub id: i64,
    pub repository: String,
    /// A digest of the entry, as written.
    pub fingerprint: String,
    /// Its command line or URL.
    pub launch: String,
    pub until: Time,
    pub made: Stamp,
}

/// The one record of the organisation's settings.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Organisation(pub Arc<Settings>);

/// A change that waits for a second admin.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Proposal {
    pub id: i64,
    pub proposer: i64,
    pub action: Action,
    pub summary: String,
    pub made: Stamp,
    /// The edits, which may hold credentials.
    pub secret: Secret<Vec<Edit>>,
}
