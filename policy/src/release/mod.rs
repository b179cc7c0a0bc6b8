//! A release: one immutable launch of a server. Every config, policy entry and verdict is derived
//! from it.

mod address;
mod draft;
mod identity;
pub mod limits;
pub(crate) mod naming;
mod repin;
mod shared_secrets;
mod to_entry;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

pub use draft::{Draft, Problem, suggest_alias};
pub use identity::{Identity, fingerprint};
pub use limits::{Limits, OAuth, Sandbox};
pub use repin::{locate, repin};
pub use shared_secrets::SharedSecret;

use crate::resolve::package::Ecosystem;
use crate::resolve::{self, Resolution, Taint, Target};
use crate::text::{command_line, template};

/// Variables or headers, with references in canonical spelling.
pub type Values = BTreeMap<String, String>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    Http,
    Sse,
}

impl Transport {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Sse => "sse",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum Launch {
    Stdio {
        argv: Vec<String>,
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        env: BTreeMap<String, String>,
    },
    Remote {
        url: String,
        transport: Transport,
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        headers: BTreeMap<String, String>,
        #[serde(default, skip_serializing_if = "OAuth::is_empty")]
        oauth: OAuth,
    },
}

impl Launch {
    /// Empty for a remote server.
    pub fn argv(&self) -> &[String] {
        match self {
            Self::Stdio { argv, .. } => argv,
            Self::Remote { .. } => &[],
        }
    }

    pub fn url(&self) -> Option<&str> {
        match self {
            Self::Stdio { .. } => None,
            Self::Remote { url, .. } => Some(url),
        }
    }

    /// The variables of a local server, or the headers of a remote one.
    pub fn values(&self) -> &Values {
        match self {
            Self::Stdio { env, .. } => env,
            Self::Remote { headers, .. } => headers,
        }
    }

    /// The command line or URL, for people to read.
    pub fn line(&self) -> String {
        self.url()
            .map_or_else(|| command_line(self.argv()), str::to_owned)
    }

    /// What clients compare: each argument, or the URL.
    pub fn words(&self) -> impl Iterator<Item = &str> + Clone {
        self.argv().iter().map(String::as_str).chain(self.url())
    }

    pub fn has_parameter(&self) -> bool {
        self.words().any(template::has_reference)
    }

    /// Whether it is reached through a socket or pipe, which only VS Code can do.
    pub fn is_socket(&self) -> bool {
        self.url().is_some_and(|url| !url.starts_with("http"))
    }

    /// Whether `cmd /c` in front of the argv starts the same thing. cmd would reinterpret some
    /// characters, and whatever a parameter holds.
    pub fn has_cmd_spelling(&self) -> bool {
        let is_plain = |word: &String| {
            !word.is_empty()
                && !word.contains(|c: char| c.is_control() || "&|<>^%\"()!$".contains(c))
        };
        !self.argv().is_empty() && self.argv().iter().all(is_plain)
    }

    pub fn resolve(&self) -> Resolution {
        match self {
            Self::Stdio { argv, env } => resolve::command(
                argv.iter().map(String::as_str),
                env.iter().map(|(name, value)| (&**name, &**value)),
            ),
            Self::Remote { url, .. } => resolve::url(url),
        }
    }
}

/// How firmly a launch fixes its code, strongest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum Pin {
    Digest,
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
        if adds_code || launch.uses_working_directory || launch.via == Some(Target::Local) {
            return Self::Command;
        }
        match &launch.target {
            Target::Package(package) if package.ecosystem == Ecosystem::Oci => Self::Digest,
            Target::Package(_) => Self::Version,
            Target::Git { .. } => Self::Commit,
            Target::Remote(_) => Self::Url,
            Target::Local | Target::Opaque(_) => Self::Command,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Digest => "digest",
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
            Self::Version => "The package's version is fixed. Its dependencies still float.",
            Self::Commit => "The git commit is fixed. Its dependencies still float.",
            Self::Url => "Only the address is fixed. Whoever runs the server can change it.",
            Self::Command => "Only the text of the command is fixed, not the code that it finds.",
        }
    }
}

/// What is approved. Stored as it is serialised here, so a change needs a migration.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Spec {
    pub launch: Launch,
    #[serde(default, skip_serializing_if = "Limits::is_empty")]
    pub limits: Limits,
    /// The references that hold a credential.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub secrets: BTreeSet<String>,
    /// Fixed values that look like credentials or placeholders, which the approver marked as
    /// public.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub public: BTreeSet<String>,
}

/// A variable that the developer supplies.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Variable {
    pub name: String,
    pub secret: bool,
    pub required: bool,
}

impl Spec {
    /// Under one alias, the launch and the limits make a release. What is marked secret does not.
    pub fn is_same_release(&self, other: &Self) -> bool {
        self.launch == other.launch && self.limits == other.limits
    }
    pub fn variables(&self) -> Vec<Variable> {
        let texts = self
            .launch
            .words()
            .chain(self.launch.values().values().map(String::as_str));
        let mut required = BTreeMap::new();
        for reference in texts.flat_map(template::references) {
            *required.entry(reference.name).or_default() |= reference.default.is_none();
        }
        let variable = |(name, required): (&str, bool)| Variable {
            name: name.into(),
            secret: self.secrets.contains(name),
            required,
        };
        required.into_iter().map(variable).collect()
    }

    /// What a reviewer should know before approving.
    pub fn risks(&self, launch: &Resolution) -> Vec<String> {
        let mut risks = launch.risks.clone();
        risks.extend(launch.taints.iter().map(|taint| match taint {
            Taint::Index { by, url } => format!("`{by}` fetches from the index `{url}`"),
            Taint::Code { by } => {
                format!("`{by}` adds code, or settings that could, which no pin covers")
            }
        }));
        if let Target::Opaque(why) = launch.target {
            risks.push(format!("what runs cannot be told, because {why}"));
        }
        if launch.uses_working_directory {
            risks.push(
                "it depends on the working directory, so any repository can supply the code".into(),
            );
        }
        let whole = self
            .launch
            .argv()
            .iter()
            .filter(|word| template::whole(word).is_some());
        risks.extend(
            whole.map(|word| {
                format!("`{word}` is a whole argument, so a user can make it any flag")
            }),
        );
        if self.limits.sandbox.is_some() {
            risks.push("VS Code approves a sandboxed server's tool calls without asking".into());
        }
        risks
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(from = "StoredRelease")]
pub struct Release {
    pub id: i64,
    pub alias: String,
    #[serde(flatten)]
    pub spec: Spec,
    #[serde(skip)]
    derived: OnceLock<Box<(Resolution, Identity)>>,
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
}

impl From<StoredRelease> for Release {
    fn from(stored: StoredRelease) -> Self {
        let spec = Spec {
            launch: stored.launch,
            limits: stored.limits,
            secrets: stored.secrets,
            public: stored.public,
        };
        Self::new(stored.id, stored.alias, spec)
    }
}

impl Release {
    pub fn new(id: i64, alias: String, spec: Spec) -> Self {
        Self {
            id,
            alias,
            spec,
            derived: OnceLock::new(),
        }
    }

    pub fn launch(&self) -> &Launch {
        &self.spec.launch
    }

    fn derived(&self) -> &(Resolution, Identity) {
        self.derived.get_or_init(|| {
            let resolution = self.launch().resolve();
            let identity = Identity::of_launch(self.launch(), &resolution);
            Box::new((resolution, identity))
        })
    }

    pub fn resolution(&self) -> &Resolution {
        &self.derived().0
    }

    pub fn identity(&self) -> &Identity {
        &self.derived().1
    }

    pub fn pin(&self) -> Pin {
        Pin::of(self.resolution())
    }
}
