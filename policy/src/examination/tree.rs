//! The packages that a launch installs, and the way to each.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::Examination;
use crate::resolve::package::{Ecosystem, Package};

/// The most packages that a path names. Those in the middle of a longer one are left out.
const PATH_LENGTH: usize = 8;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Locked {
    /// With its version.
    pub purl: String,
    /// `sha512-BASE64` or `sha256:HEX`.
    pub integrity: Option<String>,
    /// Whether the launch itself names it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_root: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<String>,
    /// What runs when it is installed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scripts: Vec<String>,
    /// Where it comes from, if not from an index.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// In seconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub published: Option<i64>,
}

impl Locked {
    pub fn purl_of(ecosystem: Ecosystem, name: &str, version: &str) -> String {
        let name = Package::new(ecosystem, name, None)
            .purl()
            .replace('@', "%40");
        format!(
            "{name}@{}",
            version
                .replace('+', "%2B")
                .replace('!', "%21")
                .replace(':', "%3A")
        )
    }

    pub fn package(&self) -> Option<Package> {
        let is_plain = self.purl.len() <= 400
            && self.purl.bytes().all(|it| it.is_ascii_graphic())
            && !self.purl.contains("%00");
        Package::from_purl(&self.purl)
            .ok()
            .filter(|it| is_plain && it.version.is_some())
    }

    /// `name@version`
    pub fn label(&self) -> String {
        self.package()
            .map_or_else(|| self.purl.clone(), |it| it.to_string())
    }
}

impl Examination {
    /// Each package that the launch does not name itself, with a shortest path to it, such as
    /// `notes@1.0.0 > http@2.1.0`.
    pub fn dependencies(&self) -> Vec<(Package, String)> {
        let all = &self.packages;
        let positions: HashMap<_, _> = all
            .iter()
            .enumerate()
            .map(|(at, it)| (&it.purl, at))
            .collect();
        let labels: Vec<_> = all.iter().map(Locked::label).collect();
        let mut paths: Vec<_> = (0..all.len())
            .map(|at| all[at].is_root.then(|| vec![labels[at].as_str()]))
            .collect();
        let mut open: VecDeque<_> = (0..all.len()).filter(|at| all[*at].is_root).collect();
        while let Some(parent) = open.pop_front() {
            for &child in all[parent]
                .depends_on
                .iter()
                .filter_map(|it| positions.get(it))
            {
                if paths[child].is_none() {
                    let mut path = paths[parent].clone().unwrap_or_default();
                    if path.len() == PATH_LENGTH {
                        path.splice(1..3, ["…"]);
                    }
                    path.push(&labels[child]);
                    paths[child] = Some(path);
                    open.push_back(child);
                }
            }
        }
        let described = |at: usize| {
            let path = paths[at]
                .as_ref()
                .map_or_else(|| labels[at].clone(), |it| it.join(" > "));
            Some((all[at].package()?, path))
        };
        (0..all.len())
            .filter(|at| !all[*at].is_root)
            .filter_map(described)
            .collect()
    }
}
