//! A resolution in short: for `inspect`, and as a key.

use serde::Serialize;

use super::package::Package;
use super::{Resolution, Target};

/// What `inspect` prints of a launch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Summary {
    pub kind: &'static str,
    pub id: Option<String>,
    pub version: Option<String>,
    pub pinned: Option<bool>,
}

impl Summary {
    fn of(target: &Target) -> Self {
        let bare = |kind, id| Self {
            kind,
            id,
            version: None,
            pinned: None,
        };
        match target {
            Target::Package(package) => Self {
                kind: package.ecosystem.as_str(),
                id: Some(package.id.clone()),
                version: package.version.clone(),
                pinned: Some(package.exact.is_some()),
            },
            Target::Remote(endpoint) => bare("remote", endpoint.id.clone()),
            Target::Local => bare("local", None),
            Target::Git { .. } | Target::Opaque(_) => bare("opaque", None),
        }
    }
}

impl Resolution {
    pub fn summary(&self) -> Summary {
        if !self.taints.is_empty() && self.target != Target::Local {
            return Summary::of(&Target::Opaque(""));
        }
        let mut summary = Summary::of(&self.target);
        let is_bridge =
            |package: &Package| matches!(&self.via, Some(Target::Package(via)) if via == package);
        let all_pinned = self
            .packages
            .iter()
            .all(|package| package.exact.is_some() || is_bridge(package));
        summary.pinned = summary.pinned.map(|pinned| pinned && all_pinned);
        summary
    }

    pub fn via_summary(&self) -> Option<Summary> {
        self.via.as_ref().map(Summary::of)
    }

    /// What is launched, whatever the version: the key by which releases of one artifact are found.
    pub fn subject(&self) -> Option<String> {
        match &self.target {
            Target::Package(package) => Some(package.purl()),
            Target::Remote(endpoint) => endpoint.id.clone(),
            Target::Git { source, .. } => {
                let path = source.rfind('/').unwrap_or(0);
                let end = source
                    .find('#')
                    .into_iter()
                    .chain(source[path..].find('@').map(|at| path + at))
                    .min();
                Some(source[..end.unwrap_or(source.len())].to_owned())
            }
            Target::Local | Target::Opaque(_) => None,
        }
    }
}
