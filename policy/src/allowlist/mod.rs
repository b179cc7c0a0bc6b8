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

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::{Arc, OnceLock};

use block::Block;
use serde::{Deserialize, Serialize};
use settings::Settings;

use crate::release::{IdentityDigest, Launch, Release};
use crate::text::short_sha256;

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
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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

    /// Whether a wildcard of this release admits a blocked host or a revoked URL. A client with no
    /// deny list must then leave the release out.
    pub fn are_under_wildcard_of(&self, release: &Release) -> bool {
        let open = release.spellings().iter().filter(|it| it.has_wildcard());
        let urls: Vec<_> = open.filter_map(|it| it.url_with(|_| "*")).collect();
        if urls.is_empty() {
            return false;
        }
        let mut domains = urls
            .iter()
            .filter_map(|url| url.split_once("://*")?.1.split(['/', ':']).next());
        let hosts = || {
            self.blocks
                .iter()
                .filter_map(|it| it.coverage.target().host.as_ref())
        };
        let mut revoked = self
            .revoked
            .iter()
            .filter(|it| !it.release.spec.choices.widen())
            .filter_map(|it| it.release.launch().url());
        domains.any(|domain| hosts().any(|host| host.ends_with(domain)))
            || revoked.any(|url| release.spelling_for(&[url.into()], true, false).is_some())
    }

    /// The revocations of launches with this core identity.
    pub fn revocations_of(
        &self,
        launch: &IdentityDigest,
    ) -> impl Iterator<Item = &Revocation> + use<'_> {
        let index = self.by_core.get_or_init(|| {
            group(&self.revoked, |item| {
                BTreeSet::from_iter(item.release.identities().map(|it| short_sha256(&it.core)))
            })
        });
        index
            .get(&launch.core)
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

fn group<T, K: Hash + Eq, I: IntoIterator<Item = K>>(
    items: &[T],
    keys: impl Fn(&T) -> I,
) -> HashMap<K, Vec<usize>> {
    let mut groups: HashMap<K, Vec<usize>> = HashMap::new();
    for (at, item) in items.iter().enumerate() {
        for key in keys(item) {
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
    with_references: OnceLock<Vec<usize>>,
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
        if !policy.exemptions.is_sorted() {
            Arc::make_mut(&mut policy.exemptions).sort();
        }
        Self {
            policy,
            hasher: RandomState::new(),
            by_words: OnceLock::new(),
            by_subject: OnceLock::new(),
            with_references: OnceLock::new(),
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

    pub fn exemptions_in(&self, repository: &str) -> impl Iterator<Item = &Exemption> {
        let all = self.exemptions.as_slice();
        let names = (!all.is_empty()).then(|| repository::spellings(repository));
        names.into_iter().flatten().flat_map(move |name| {
            let rest = &all[all.partition_point(|it| *it.repository < *name)..];
            rest.iter().take_while(move |it| it.repository == name)
        })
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

    /// The grants that have a spelling whose argv, or URL, is exactly this.
    pub fn exactly<'w>(
        &self,
        words: impl Iterator<Item = &'w str> + Clone,
        is_url: bool,
    ) -> impl Iterator<Item = (&Grant, &Launch)> {
        let index = self.by_words.get_or_init(|| {
            group(&self.grants, |grant| {
                Vec::from_iter(
                    grant
                        .release
                        .spellings()
                        .iter()
                        .map(|it| self.hash(it.words())),
                )
            })
        });
        let candidates = index.get(&self.hash(words.clone())).into_iter().flatten();
        candidates
            .map(|at| &self.grants[*at])
            .filter_map(move |grant| {
                let is_it =
                    |it: &&Launch| it.url().is_some() == is_url && it.words().eq(words.clone());
                Some((grant, grant.release.spellings().iter().find(is_it)?))
            })
    }

    /// The grants with a reference among their words, which a config may write in more ways than an
    /// index can hold.
    pub fn with_references(&self) -> impl Iterator<Item = &Grant> {
        let has_one = |at: &usize| {
            let spec = &self.grants[*at].release.spec;
            spec.launch.has_parameter()
                || spec
                    .choices
                    .optional_args
                    .iter()
                    .flatten()
                    .any(|it| it.contains('$'))
        };
        let index = self
            .with_references
            .get_or_init(|| (0..self.grants.len()).filter(has_one).collect());
        index.iter().map(|at| &self.grants[*at])
    }

    /// The grants of this package, image or URL, at any version. A local program's subject is its
    /// command.
    pub fn of_subject(&self, subject: &str) -> impl Iterator<Item = &Grant> + Clone + use<'_> {
        let index = self
            .by_subject
            .get_or_init(|| group(&self.grants, |grant| subjects(&grant.release)));
        index
            .get(subject)
            .into_iter()
            .flatten()
            .map(|at| &self.grants[*at])
    }
}

pub(crate) fn subjects(release: &Release) -> BTreeSet<String> {
    let usual = release
        .resolution()
        .subject()
        .or(release.launch().argv().first().cloned());
    let others = release.spellings()[1..]
        .iter()
        .filter_map(|it| it.resolve().subject());
    usual.into_iter().chain(others).collect()
}
