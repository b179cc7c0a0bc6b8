//! One team, or the union of several.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The team that every other builds on.
pub const ORG: &str = "org";

/// The teams that one policy is for, written `a+b`. It is kept in one spelling, in order and
/// without the `org` that every team includes, so two equal unions compare equal.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "String")]
pub struct Teams(String);

const SEPARATOR: &str = "+";

impl Teams {
    pub fn org() -> Self {
        Self(ORG.into())
    }

    /// The union of these, each of which may itself be a union.
    pub fn union<'n>(names: impl IntoIterator<Item = &'n str>) -> Self {
        let slugs = names.into_iter().flat_map(|name| name.split(SEPARATOR));
        let mut slugs: Vec<_> = slugs.filter(|slug| *slug != ORG).collect();
        slugs.sort_unstable();
        slugs.dedup();
        if slugs.is_empty() {
            Self::org()
        } else {
            Self(slugs.join(SEPARATOR))
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The teams that it names. `org` is one only when it stands alone.
    pub fn slugs(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.split(SEPARATOR)
    }

    /// The teams whose grants count for it.
    pub fn with_org(&self) -> impl Iterator<Item = &str> + Clone {
        self.slugs().chain([ORG])
    }

    pub fn names(&self, slug: &str) -> bool {
        self.slugs().any(|own| own == slug)
    }

    pub fn is_org(&self) -> bool {
        self.0 == ORG
    }
}

impl Default for Teams {
    fn default() -> Self {
        Self::org()
    }
}

impl From<&str> for Teams {
    fn from(name: &str) -> Self {
        Self::union([name])
    }
}

impl From<String> for Teams {
    fn from(name: String) -> Self {
        name.as_str().into()
    }
}

impl fmt::Display for Teams {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_union_has_one_spelling() {
        for (written, expected) in [
            ("web", "web"),
            ("org", "org"),
            ("org+org", "org"),
            ("web+org+data+web", "data+web"),
        ] {
            assert_eq!(Teams::from(written).as_str(), expected);
        }
    }
}
