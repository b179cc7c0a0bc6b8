//! What the rules report.

use serde::{Deserialize, Serialize};

use crate::text::Span;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Warning,
    Error,
}

impl Level {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// How far a rule's level can be lowered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Weight {
    Warning,
    /// An error that monitor mode or an exemption turns into a warning.
    Error,
    Always,
}

macro_rules! rules {
    ($($rule:ident $id:literal $weight:ident $summary:literal;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        #[serde(rename_all = "kebab-case")]
        pub enum Rule { $($rule),* }

        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$rule),*];

            pub fn id(self) -> &'static str {
                match self { $(Self::$rule => $id),* }
            }

            pub fn summary(self) -> &'static str {
                match self { $(Self::$rule => $summary),* }
            }

            fn weight(self) -> Weight {
                match self { $(Self::$rule => Weight::$weight),* }
            }
        }
    };
}

rules! {
    Blocked "blocked" Always "The launch uses a blocked package, image or host";
    Revoked "revoked" Always "The launch has been revoked";
    HardcodedSecret "hardcoded-secret" Always "A credential is written out";
    Syntax "syntax" Always "The file cannot be read with certainty";
    DuplicateKey "duplicate-key" Always "A key is repeated, so clients may read different values";
    NotApproved "not-approved" Error "No allowed release has this package, image, URL or command";
    Unpinned "unpinned" Error "The package is approved, but its version floats";
    VersionNotApproved "version-not-approved" Error "The package is approved at another version";
    LaunchMismatch "launch-mismatch" Error "The artifact is approved with other arguments or another spelling";
    NameMismatch "name-mismatch" Error "The server must be configured under its alias";
    EnvNotApproved "env-not-approved" Error "A variable, header or helper is not part of the release";
    SandboxWeakened "sandbox-weakened" Error "The release's sandbox is missing or wider";
    ShadowedPackage "shadowed-package" Error "A file in the repository changes what the package runs";
    PolicyOverride "policy-override" Error "A setting widens the allowlist, injects environment, runs a command or skips confirmations";
    WrongTopLevelKey "wrong-top-level-key" Warning "The servers are under another client's key";
    ClientIgnores "client-ignores" Warning "A client would drop or mis-start the server";
    NotPortable "not-portable" Warning "The `cmd /c` spelling is admitted only on Windows";
    RiskySetting "risky-setting" Warning "A setting widens what a client starts, or is unknown";
    Deprecated "deprecated" Warning "The release is allowed only until its sunset date";
}

impl Rule {
    pub fn level(self) -> Level {
        if self.weight() == Weight::Warning { Level::Warning } else { Level::Error }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub rule: Rule,
    pub level: Level,
    pub span: Span,
    /// What is wrong.
    pub problem: String,
    /// What to do about it.
    pub remedy: String,
    /// A page of the service that helps, as a path and query.
    pub page: Option<String>,
}

impl Finding {
    pub fn new(rule: Rule, span: Span, problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { rule, level: rule.level(), span, problem: problem.into(), remedy: remedy.into(), page: None }
    }

    pub fn is_error(&self) -> bool {
        self.level == Level::Error
    }

    /// Problem and remedy on one line.
    pub fn message(&self) -> String {
        [&self.problem, "; ", &self.remedy].concat()
    }

    /// Lowers a plain error to a warning, and says why.
    pub(crate) fn soften(&mut self, why: &str) {
        if self.is_error() && self.rule.weight() == Weight::Error {
            self.level = Level::Warning;
            self.problem = format!("{} ({why})", self.problem);
        }
    }
}
