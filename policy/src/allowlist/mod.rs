//! A team's policy at one revision, and the indexes by which it answers quickly.

pub mod block;
mod formerly;
mod repository;
pub mod settings;
pub mod snapshot;
mod teams;

pub use formerly::Formerly;
pub use repository::{names_repository, repository_name};
pub use teams::{ORG, Teams};

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::{Arc, OnceLock};

use block::Block;
use serde::{Deserialize, Serialize};
use settings::Settings;

use crate::release::Release;

/// Seconds since 1970, UTC.
pub type Timestamp = i64;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Enforce,
    /// Findings are warnings, and managed files carry only the denials.
    Monitor,
}

impl Mode {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Enforce => "enforce",
            Self::Monitor => "monitor",
        }
    }
}

/// A release that the team may run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Grant {
    pub release: Arc<Release>,
    /// Goes into a config only when named.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
    /// When the grant expires or the release's sunset comes, whichever is first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sunset: Option<Timestamp>,
    /// If not empty, CI accepts the release only in these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repositories: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Revocation {
    pub release: Arc<Release>,
    pub reason: String,
}

/// Lets one repository keep one unapproved entry in CI until a date.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Exemption {
    pub repository: String,
    pub fingerprint: String,
    pub until: Timestamp,
}

/// What has been taken away from everyone.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Denials {
    pub blocks: Vec<Block>,
    /// Newest first.
    pub revoked: Vec<Revocation>,
    /// Releases that a block covers, for clients' deny lists.
    pub blocked: Vec<Arc<Release>>,
    #[serde(skip)]
    by_core: OnceLock<HashMap<String, Vec<usize>>>,
}

impl Denials {
    pub fn new(blocks: Vec<Block>, revoked: Vec<Revocation>, blocked: Vec<Arc<Release>>) -> Self {
        Self {
            blocks,
            revoked,
            blocked,
            by_core: OnceLock::new(),
        }
    }

    /// The revocations of launches with this core identity.
    pub fn revocations_of(&self, core: &str) -> impl Iterator<Item = &Revocation> {
        let index = self.by_core.get_or_init(|| {
            group(&self.revoked, |item| {
                Some(item.release.identity().core.clone())
            })
        });
        index
            .get(core)
            .into_iter()
            .flatten()
            .map(|at| &self.revoked[*at])
    }
}

/// Everything that decides a team's verdicts and files.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Policy {
    pub team: Teams,
    pub revision: i64,
    pub mode: Mode,
    /// By alias. A server's first grant is its current one, and the next takes over if that
    /// expires.
    pub grants: Vec<Grant>,
    pub denials: Arc<Denials>,
    pub exemptions: Arc<Vec<Exemption>>,
    pub settings: Arc<Settings>,
    /// Where people reach the service.
    pub service_url: String,
    /// The registry that VS Code's gallery should list.
    pub gallery_url: Option<String>,
    /// Only the service's downloads need it, so no snapshot has it.
    #[serde(skip)]
    pub formerly: Formerly,
}

/// A date as people read it.
pub fn date(timestamp: Timestamp) -> String {
    time::OffsetDateTime::from_unix_timestamp(timestamp)
        .map_or_else(|_| timestamp.to_string(), |time| time.date().to_string())
}

fn group<T, K: Hash + Eq>(items: &[T], key: impl Fn(&T) -> Option<K>) -> HashMap<K, Vec<usize>> {
    let mut groups: HashMap<K, Vec<usize>> = HashMap::new();
    for (at, item) in items.iter().enumerate() {
        if let Some(key) = key(item) {
            groups.entry(key).or_default().push(at);
        }
    }
    groups
}

/// A policy as it stands at one time.
#[derive(Debug)]
pub struct Allowlist {
    policy: Policy,
    hasher: RandomState,
    by_words: OnceLock<HashMap<u64, Vec<usize>>>,
    by_subject: OnceLock<HashMap<String, Vec<usize>>>,
}

impl std::ops::Deref for Allowlist {
    type Target = Policy;

    fn deref(&self) -> &Policy {
        &self.policy
    }
}

impl Allowlist {
    /// Drops what has expired by `now`, so that expiries hold in a snapshot kept offline.
    pub fn new(mut policy: Policy, now: Timestamp) -> Self {
        policy
            .grants
            .retain(|grant| grant.until.is_none_or(|until| now < until));
        policy
            .grants
            .sort_by(|a, b| a.release.alias.cmp(&b.release.alias));
        if policy
            .exemptions
            .iter()
            .any(|exemption| exemption.until <= now)
        {
            policy.exemptions = Arc::new(
                policy
                    .exemptions
                    .iter()
                    .filter(|exemption| now < exemption.until)
                    .cloned()
                    .collect(),
            );
        }
        Self {
            policy,
            hasher: RandomState::new(),
            by_words: OnceLock::new(),
            by_subject: OnceLock::new(),
        }
    }

    pub fn is_enforced(&self) -> bool {
        self.mode == Mode::Enforce
    }

    /// Whether an approver has said that this value only looks like a credential.
    pub fn is_public(&self, value: &str) -> bool {
        self.grants
            .iter()
            .any(|grant| grant.release.spec.public.contains(value))
    }

    /// Each server's grants, current first.
    pub fn servers(&self) -> impl Iterator<Item = &[Grant]> {
        self.grants
            .chunk_by(|a, b| a.release.alias == b.release.alias)
    }

    /// A server's grants, current first; none if the team has no such server.
    pub fn server(&self, alias: &str) -> &[Grant] {
        let rest = &self.grants[self
            .grants
            .partition_point(|grant| grant.release.alias.as_str() < alias)..];
        &rest[..rest
            .iter()
            .take_while(|grant| grant.release.alias == alias)
            .count()]
    }

    pub fn current(&self) -> impl Iterator<Item = &Grant> {
        self.servers().filter_map(<[Grant]>::first)
    }

    fn hash<'w>(&self, words: impl Iterator<Item = &'w str>) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        words.for_each(|word| word.hash(&mut hasher));
        hasher.finish()
    }

    /// The grants whose argv, or URL, is exactly this.
    pub fn exactly<'w>(
        &self,
        words: impl Iterator<Item = &'w str> + Clone,
        is_url: bool,
    ) -> impl Iterator<Item = &Grant> {
        let index = self.by_words.get_or_init(|| {
            group(&self.grants, |grant| {
                Some(self.hash(grant.release.launch().words()))
            })
        });
        let candidates = index
            .get(&self.hash(words.clone()))
            .into_iter()
            .flatten()
            .map(|at| &self.grants[*at]);
        candidates.filter(move |grant| {
            let launch = grant.release.launch();
            launch.url().is_some() == is_url && launch.words().eq(words.clone())
        })
    }

    /// The grants of this package, image or URL, at any version.
    pub fn of_subject(&self, subject: &str) -> impl Iterator<Item = &Grant> + Clone + use<'_> {
        let index = self
            .by_subject
            .get_or_init(|| group(&self.grants, |grant| grant.release.resolution().subject()));
        index
            .get(subject)
            .into_iter()
            .flatten()
            .map(|at| &self.grants[*at])
    }
}
