//! What a launch was seen to be: its tree of packages, whether it starts, and what it offers. All of
//! its text is a stranger's.

mod concerns;
mod diff;
mod sbom;
mod tree;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

pub use diff::{Diff, Moved, Reworded};
pub use tree::Locked;

use crate::release::{Launch, Release};
use crate::resolve::Resolution;
use crate::resolve::Target;
use crate::resolve::package::Ecosystem;
use crate::text::sha256;

/// The most tools, and the most prompts, that are kept.
pub const ITEMS: usize = 1000;
pub const PACKAGES: usize = 5000;
/// The most that a server may send, in MiB.
pub const OUTPUT_MIB: usize = 8;
/// The one outcome that is the server's own fault.
pub const DID_NOT_START: &str = "did not start";

/// Stored as it is serialised here, so add fields with defaults and rename none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Examination {
    /// Whether it answered and listed its tools.
    pub started: bool,
    /// Why not.
    pub problem: Option<String>,
    pub needs_sign_in: bool,
    /// Whether it started with no install script or build having run.
    pub starts_without_scripts: bool,
    /// The revision of the protocol that it spoke.
    pub protocol: Option<String>,
    pub packages: Vec<Locked>,
    /// Each as the server gave it.
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<Object>))]
    pub tools: Vec<Item>,
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<Object>))]
    pub prompts: Vec<Item>,
    pub instructions: Option<String>,
    /// How the examination differed from a user's launch.
    pub notes: Vec<String>,
}

/// A tool or a prompt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Item(pub Json);

impl Item {
    pub fn name(&self) -> &str {
        self.0["name"].as_str().unwrap_or_default()
    }

    pub fn description(&self) -> &str {
        self.0["description"].as_str().unwrap_or_default()
    }

    pub fn is_read_only(&self) -> bool {
        self.0["annotations"]["readOnlyHint"] == true
    }

    /// What the server says of a tool's effects. Nothing holds it to that.
    pub fn hint(&self) -> Option<&'static str> {
        let is_destructive = self.0["annotations"]["destructiveHint"] == true;
        match self.is_read_only() {
            true => Some("read-only"),
            false => is_destructive.then_some("destructive"),
        }
    }

    /// The bytes that it takes of a model's context.
    pub fn size(&self) -> usize {
        self.name().len() + self.description().len() + self.0["inputSchema"].to_string().len()
    }
}

impl Examination {
    pub fn failed(problem: impl Into<String>) -> Self {
        Self {
            problem: Some(problem.into()),
            ..Self::default()
        }
    }

    pub fn outcome(&self) -> &'static str {
        match self {
            Self { started: true, .. } => "starts",
            Self {
                needs_sign_in: true,
                ..
            } => "needs sign-in",
            // An index or the network may be at fault, so this says nothing of the server.
            _ if self.packages.is_empty() => "could not be examined",
            _ => DID_NOT_START,
        }
    }

    /// Why it cannot be kept.
    pub fn flaw(&self) -> Option<String> {
        if self.tools.len().max(self.prompts.len()) > ITEMS {
            return Some(format!(
                "it has more than the limit of {ITEMS} tools or prompts"
            ));
        }
        if self.packages.len() > PACKAGES {
            return Some(format!("it has more than the limit of {PACKAGES} packages"));
        }
        let unreadable = self.packages.iter().find(|it| it.package().is_none())?;
        Some(format!(
            "`{:.200}` is no package URL with a version",
            unreadable.purl
        ))
    }
}

/// Whether an examiner can fetch or reach what a launch runs. A program on users' machines is not
/// the one on its own.
pub fn is_examinable(launch: &Resolution) -> bool {
    match &launch.target {
        Target::Package(package) => matches!(
            package.ecosystem,
            Ecosystem::Npm | Ecosystem::Pypi | Ecosystem::Oci
        ),
        Target::Remote(endpoint) => endpoint.url.starts_with("http"),
        _ => false,
    }
}

/// Releases with the same key are examined as one, whatever their alias and limits.
pub fn launch_key(release: &Release) -> String {
    let transport = match release.launch() {
        Launch::Remote { transport, .. } => transport.as_str(),
        Launch::Stdio { .. } => "stdio",
    };
    let launch = release.resolution();
    // An identity passes over the case of a variable's name, which a server does not.
    let names = Vec::from_iter(release.launch().values().keys());
    let fetcher = launch.fetcher.map(|it| format!("{it:?}"));
    let parts = serde_json::json!([
        release.identity().full,
        transport,
        names,
        fetcher,
        launch.cutoff.skips_scripts,
        launch.cutoff.steering
    ]);
    sha256(parts.to_string())
}
