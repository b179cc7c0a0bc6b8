//! The operating systems that clients run on.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum Os {
    #[default]
    Linux,
    Macos,
    Windows,
}

impl Os {
    pub const ALL: [Self; 3] = [Self::Linux, Self::Macos, Self::Windows];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Linux => "linux",
            Self::Macos => "macos",
            Self::Windows => "windows",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Linux => "Linux",
            Self::Macos => "macOS",
            Self::Windows => "Windows",
        }
    }
}

/// A value for each system.
#[derive(Debug, Clone, Copy)]
pub struct PerOs<T> {
    pub linux: T,
    pub macos: T,
    pub windows: T,
}

impl<T: Copy> PerOs<T> {
    pub const fn all(value: T) -> Self {
        Self {
            linux: value,
            macos: value,
            windows: value,
        }
    }

    pub fn on(self, os: Os) -> T {
        match os {
            Os::Linux => self.linux,
            Os::Macos => self.macos,
            Os::Windows => self.windows,
        }
    }
}
