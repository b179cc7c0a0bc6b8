//! A release: one immutable launch of a server. Every config, policy entry and verdict is derived
//! from it.

mod address;
pub mod choices;
mod draft;
mod freeze;
mod identity;
mod launch;
pub mod limits;
pub(crate) mod naming;
mod repin;
mod shared_secrets;
mod spec;
mod to_entry;

use std::collections::BTreeSet;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

pub use address::lacks_path;
pub use choices::Choices;
pub use draft::{Draft, Problem, suggest_alias};
pub use freeze::{freeze, skip_scripts, thaw};
pub use identity::{Identity, IdentityDigest, fingerprint};
pub use launch::{Launch, Transport, Values};
pub use limits::{Limits, OAuth, Sandbox};
pub use repin::{locate, repin};
pub use shared_secrets::SharedSecret;
pub use spec::{Spec, Variable};

use crate::resolve::package::Ecosystem;
use crate::resolve::{Resolution, Taint, Target};
use crate::text::template::{self, Spelling};

/// The most of a release's `other_tools` that are kept, unless it has more at one time.
const OTHER_TOOLS: usize = 500;

/// How firmly a launch fixes its code, strongest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum Pin {
    Digest,
    Frozen,
    Version,
    Commit,
    Url,
    Command,
}

impl Pin {
    pub fn of(launch: &Resolution) -> Self {
        let adds_code = launch
            .taints
            .iter()
            .any(|taint| matches!(taint, Taint::Code { .. }));
        if adds_code
            || launch.lacks_pin
            || launch.uses_working_directory
            || launch.via == Some(Target::Local)
        {
            return Self::Command;
        }
        match &launch.target {
            Target::Package(package) if package.ecosystem == Ecosystem::Oci => Self::Digest,
            Target::Package(_) if launch.frozen_at().is_some() => Self::Frozen,
            Target::Package(_) => Self::Version,
            Target::Git { .. } => Self::Commit,
            Target::Remote(_) => Self::Url,
            Target::Local | Target::Opaque(_) => Self::Command,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Digest => "digest",
            Self::Frozen => "frozen",
            Self::Version => "version",
            Self::Commit => "commit",
            Self::Url => "url",
            Self::Command => "command",
        }
    }

    /// What the pin fixes and what it leaves open.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Digest => "The digest fixes every byte of the image.",
            Self::Frozen => {
                "No dependency that was published later can run. One from git or a URL, and what an install script downloads, can still change."
            }
            Self::Version => "The package's version is fixed. Its dependencies still float.",
            Self::Commit => "The git commit is fixed. Its dependencies still float.",
            Self::Url => "Only the address is fixed. Whoever runs the server can change it.",
            Self::Command => "Only the text of the command is fixed, not the code that it finds.",
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(from = "StoredRelease")]
pub struct Release {
    pub id: i64,
    pub alias: String,
    #[serde(flatten)]
    pub spec: Spec,
    /// The tools that it was seen to have and that its list of allowed ones leaves out.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub other_tools: BTreeSet<String>,
    #[serde(skip)]
    derived: OnceLock<Box<Derived>>,
    #[serde(skip)]
    spellings: OnceLock<Vec<Launch>>,
}

#[derive(Debug)]
struct Derived {
    resolution: Resolution,
    identity: Identity,
    /// Those of the spellings, if it has choices.
    others: Vec<Identity>,
}

/// Read without `flatten`, which would hide the fields that this version does not know.
#[derive(Deserialize)]
struct StoredRelease {
    id: i64,
    alias: String,
    launch: Launch,
    #[serde(default)]
    limits: Limits,
    #[serde(default)]
    secrets: BTreeSet<String>,
    #[serde(default)]
    public: BTreeSet<String>,
    #[serde(default)]
    choices: Choices,
    #[serde(default)]
    header_helper: Option<String>,
    #[serde(default)]
    other_tools: BTreeSet<String>,
}

impl From<StoredRelease> for Release {
    fn from(stored: StoredRelease) -> Self {
        let spec = Spec {
            launch: stored.launch,
            limits: stored.limits,
            secrets: stored.secrets,
            public: stored.public,
            choices: stored.choices,
            header_helper: stored.header_helper,
        };
        Self {
            other_tools: stored.other_tools,
            ..Self::new(stored.id, stored.alias, spec)
        }
    }
}

impl Release {
    pub fn new(id: i64, alias: String, spec: Spec) -> Self {
        Self {
            id,
            alias,
            spec,
            other_tools: BTreeSet::new(),
            derived: OnceLock::new(),
            spellings: OnceLock::new(),
        }
    }

    /// The same release, now that it has been seen to have these tools. None if that adds nothing.
    pub fn knowing_tools<'t>(&self, tools: impl Iterator<Item = &'t str>) -> Option<Self> {
        let allowed = self.spec.limits.allowed_tools.as_ref()?;
        // Any other name could mean more than itself in a client's rule.
        let is_other = |tool: &&str| {
            limits::is_tool_name(&tool.replace('/', "_")) && !allowed.iter().any(|it| it == tool)
        };
        let mut other_tools: BTreeSet<_> = tools.filter(is_other).map(str::to_owned).collect();
        // One that has gone may come back, but a server that keeps renaming must not fill the policy.
        let room = OTHER_TOOLS.saturating_sub(other_tools.len());
        let gone = Vec::from_iter(
            self.other_tools
                .difference(&other_tools)
                .take(room)
                .cloned(),
        );
        other_tools.extend(gone);
        (other_tools != self.other_tools).then(|| Self {
            other_tools,
            ..Self::new(self.id, self.alias.clone(), self.spec.clone())
        })
    }

    /// What to give a client that can only deny tools.
    pub fn tools_to_deny(&self) -> Vec<String> {
        let denied = &self.spec.limits.denied_tools;
        let others = self.other_tools.iter().filter(|it| !denied.contains(it));
        denied.iter().chain(others).cloned().collect()
    }

    /// The launch that configs are written with.
    pub fn launch(&self) -> &Launch {
        &self.spellings()[0]
    }

    /// That, and each other launch that its choices allow.
    pub fn spellings(&self) -> &[Launch] {
        match self.spec.choices.is_empty() {
            true => std::slice::from_ref(&self.spec.launch),
            false => self.spellings.get_or_init(|| self.spec.spellings().into()),
        }
    }

    fn derived(&self) -> &Derived {
        self.derived.get_or_init(|| {
            let resolution = self.spec.resolve();
            let identity = Identity::of_spec(&self.spec, self.launch(), &resolution);
            let spellings = self
                .spellings()
                .iter()
                .filter(|_| self.spec.choices.widen());
            let values = self
                .spec
                .choices
                .each_set_of_values(self.spec.launch.values());
            let mut others = Vec::new();
            for spelling in spellings {
                let (words, resolution) = (
                    Vec::from_iter(spelling.words().map(str::to_owned)),
                    spelling.resolve(),
                );
                let launches = values
                    .iter()
                    .map(|values| spelling.respelt(words.clone(), values.clone()));
                others.extend(launches.map(|launch| Identity::of_launch(&launch, &resolution)));
            }
            Box::new(Derived {
                resolution,
                identity,
                others,
            })
        })
    }

    pub fn resolution(&self) -> &Resolution {
        &self.derived().resolution
    }

    pub fn identity(&self) -> &Identity {
        &self.derived().identity
    }

    /// Its own, and that of each launch which it allows.
    pub fn identities(&self) -> impl Iterator<Item = &Identity> {
        [self.identity()].into_iter().chain(&self.derived().others)
    }

    /// Whether it is the other in another spelling, or has the other among its choices. Revoking the
    /// other then takes this one away too.
    pub fn includes(&self, other: &Self) -> bool {
        self.identities()
            .any(|own| own.full == other.identity().full)
    }

    /// Whether a reference has a say in which code runs, so that no pattern may stand for it.
    pub fn has_parameter_in_code(&self) -> bool {
        let is_filled_in =
            |word: &str| template::references(word).any(|it| it.spelling == Spelling::Braced);
        let mut words = self.launch().argv().iter().enumerate();
        words.any(|(at, word)| is_filled_in(word) && !self.resolution().open.contains(&at))
    }

    pub fn pin(&self) -> Pin {
        Pin::of(self.resolution())
    }
}
