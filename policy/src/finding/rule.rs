//! The table of rules. All that the commands and the service know of a rule comes from its row
//! here.

use serde::{Deserialize, Serialize};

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

/// A rule's level, and what may lower it to a warning.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Weight {
    Warning,
    /// An error that monitor mode or an exemption lowers.
    Error,
    /// An error that only monitor mode lowers: an exemption is for a launch, not for files that
    /// swap its code.
    Unexemptable,
    Always,
}

/// What a finding is about, which says who notices it and what can mend it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Concern {
    /// The launch has been taken away from everyone.
    Denial,
    /// The command or URL is not that of an allowed release.
    Launch,
    /// Anything else, which clients do not compare.
    Other,
}

/// Whether `scan --fix` rewrites an entry that has the finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Fix {
    Rewrite,
    Leave,
}

struct Row {
    id: &'static str,
    weight: Weight,
    concern: Concern,
    fix: Fix,
    summary: &'static str,
}

macro_rules! rules {
    ($($rule:ident $id:literal $weight:ident $concern:ident $fix:ident $summary:literal;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        #[serde(rename_all = "kebab-case")]
        pub enum Rule { $($rule),* }

        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$rule),*];

            fn row(self) -> Row {
                match self {
                    $(Self::$rule => Row {
                        id: $id,
                        weight: Weight::$weight,
                        concern: Concern::$concern,
                        fix: Fix::$fix,
                        summary: $summary,
                    }),*
                }
            }
        }
    };
}

rules! {
    Blocked            "blocked"              Always       Denial  Rewrite
        "The launch uses a blocked package, image or host";
    Revoked            "revoked"              Always       Denial  Rewrite
        "The launch has been revoked";
    HardcodedSecret    "hardcoded-secret"     Always       Other   Rewrite
        "A credential is written out";
    Syntax             "syntax"               Always       Other   Rewrite
        "The file cannot be read with certainty";
    DuplicateKey       "duplicate-key"        Always       Other   Rewrite
        "A key is repeated, so clients may read different values";
    NotApproved        "not-approved"         Error        Launch  Leave
        "No allowed release has this package, image, URL or command";
    Unpinned           "unpinned"             Error        Launch  Rewrite
        "The package is approved, but its version floats";
    VersionNotApproved "version-not-approved" Error        Launch  Rewrite
        "The package is approved at another version";
    LaunchMismatch     "launch-mismatch"      Error        Launch  Rewrite
        "The artifact is approved with other arguments or another spelling";
    NameMismatch       "name-mismatch"        Error        Other   Rewrite
        "The server must be configured under its alias";
    EnvNotApproved     "env-not-approved"     Error        Other   Rewrite
        "A variable, header or helper is not part of the release";
    SandboxWeakened    "sandbox-weakened"     Error        Other   Rewrite
        "The release's sandbox is missing or wider";
    LimitWeakened      "limit-weakened"       Error        Other   Rewrite
        "The release's tool limit is missing or wider";
    ShadowedPackage    "shadowed-package"     Unexemptable Other   Rewrite
        "A file in the repository changes what the package runs";
    PolicyOverride     "policy-override"      Error        Other   Rewrite
        "A setting widens the allowlist, injects environment, runs a command or skips confirmations";
    WrongTopLevelKey   "wrong-top-level-key"  Warning      Other   Rewrite
        "The servers are under another client's key";
    ClientIgnores      "client-ignores"       Warning      Other   Rewrite
        "A client would drop or mis-start the server";
    NotPortable        "not-portable"         Warning      Other   Leave
        "The `cmd /c` spelling is admitted only on Windows";
    RiskySetting       "risky-setting"        Warning      Other   Leave
        "A setting widens what a client starts, or is unknown";
    Deprecated         "deprecated"           Warning      Other   Rewrite
        "The release is allowed only until its sunset date";
}

impl Rule {
    pub fn id(self) -> &'static str {
        self.row().id
    }

    pub fn summary(self) -> &'static str {
        self.row().summary
    }

    pub fn level(self) -> Level {
        match self.row().weight {
            Weight::Warning => Level::Warning,
            Weight::Error | Weight::Unexemptable | Weight::Always => Level::Error,
        }
    }

    pub fn yields_to_monitor_mode(self) -> bool {
        matches!(self.row().weight, Weight::Error | Weight::Unexemptable)
    }

    pub fn yields_to_exemption(self) -> bool {
        self.row().weight == Weight::Error
    }

    /// Whether it is a block or a revocation.
    pub fn is_denial(self) -> bool {
        self.row().concern == Concern::Denial
    }

    /// Whether a client that matches launches would block the entry too.
    pub fn is_seen_by_clients(self) -> bool {
        matches!(self.row().concern, Concern::Denial | Concern::Launch)
    }

    /// Whether it says that a file cannot be read with certainty, which no policy changes.
    pub fn is_flaw(self) -> bool {
        matches!(self, Self::Syntax | Self::DuplicateKey)
    }

    pub fn calls_for_rewrite(self) -> bool {
        self.row().fix == Fix::Rewrite
    }
}

/// A set of rules.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Rules(u64);

impl Rules {
    pub fn iter(self) -> impl Iterator<Item = Rule> {
        let up_to_the_last = (u64::BITS - self.0.leading_zeros()) as usize;
        let rules = Rule::ALL[..up_to_the_last].iter().copied();
        rules.filter(move |rule| self.0 & (1 << *rule as u32) != 0)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl Extend<Rule> for Rules {
    fn extend<I: IntoIterator<Item = Rule>>(&mut self, rules: I) {
        for rule in rules {
            self.0 |= 1 << rule as u32;
        }
    }
}

impl FromIterator<Rule> for Rules {
    fn from_iter<I: IntoIterator<Item = Rule>>(rules: I) -> Self {
        let mut set = Self::default();
        set.extend(rules);
        set
    }
}
