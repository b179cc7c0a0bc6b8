//! What a client's policy holds a developer to.

use serde::Serialize;

/// How far a client holds a developer to one part of a release.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Held))]
#[serde(rename_all = "lowercase")]
pub enum Enforced {
    Yes,
    Partly,
    No,
}

impl Enforced {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Yes => "yes",
            Self::Partly => "partly",
            Self::No => "no",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Enforcement {
    pub version: Enforced,
    pub arguments: Enforced,
    pub environment: Enforced,
    pub tools: Enforced,
    /// Whether its policy can allow two releases of a server at once.
    pub two_versions: Enforced,
}

impl Enforcement {
    pub const NONE: Self = Self {
        version: Enforced::No,
        arguments: Enforced::No,
        environment: Enforced::No,
        tools: Enforced::No,
        two_versions: Enforced::No,
    };

    pub fn columns(&self) -> [Enforced; 5] {
        [
            self.version,
            self.arguments,
            self.environment,
            self.tools,
            self.two_versions,
        ]
    }
}
