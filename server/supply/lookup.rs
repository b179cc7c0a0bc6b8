//! Asks the indexes about the packages of launches.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use mcpolicy_policy::resolve::package::{Ecosystem, Package};
use mcpolicy_policy::resolve::{Resolution, Taint, versions};

use super::sources::index_of;
use super::{npm, oci, pypi};
use crate::runtime::outbound::Outbound;
use crate::store::Catalog;
use crate::store::model::{Provenance, Source, SourceKind};

/// Calls under way at a time. Each may hold a large answer.
const AT_ONCE: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Someone is waiting, and wants every detail.
    Review,
    /// Nobody is waiting, and only hashes, withdrawals and newer versions count.
    Watch,
}

#[derive(Clone)]
pub enum Miss {
    /// The index has no package of that name.
    NoPackage,
    /// The index has the package, but not that version.
    NoVersion,
    /// Why there is no index to ask.
    Unasked(&'static str),
    /// Why the index gave no answer.
    Failed(String),
}

impl<T: Into<String>> From<T> for Miss {
    fn from(why: T) -> Self {
        Self::Failed(why.into())
    }
}

#[derive(Clone)]
pub struct Found {
    pub provenance: Provenance,
    /// The version that the index recommends now.
    pub newest: Option<String>,
}

/// What an index has of one package.
#[derive(Default)]
pub(super) struct Versions {
    pub tags: BTreeMap<String, String>,
    pub all: Vec<Provenance>,
}

impl Versions {
    /// The version that a tag or range stands for now.
    fn resolve(&self, package: &Package) -> Option<&str> {
        let tagged = self
            .tags
            .get(package.version.as_deref().unwrap_or("latest"))
            .map(String::as_str);
        let all = || self.all.iter().map(|it| it.version.as_str());
        let sound = self
            .all
            .iter()
            .filter(|it| it.withdrawn.is_none())
            .map(|it| it.version.as_str());
        let latest = || {
            versions::highest(
                package,
                self.tags.get("latest").map(String::as_str).into_iter(),
            )
        };
        tagged
            .or_else(latest)
            .or_else(|| versions::highest(package, sound))
            .or_else(|| versions::highest(package, all()))
    }

    fn find(&self, package: &Package) -> Result<Found, Miss> {
        let exact = |version: &str| package.ecosystem.exact(version);
        let wanted = package
            .exact
            .clone()
            .or_else(|| exact(self.resolve(package)?))
            .ok_or(Miss::NoVersion)?;
        let provenance = self
            .all
            .iter()
            .find(|it| exact(&it.version).as_ref() == Some(&wanted))
            .ok_or(Miss::NoVersion)?;
        let newest = match package.ecosystem {
            Ecosystem::Oci => self.tags.values().next().map(String::as_str),
            ecosystem => self.resolve(&Package::new(ecosystem, &package.id, None)),
        };
        Ok(Found {
            provenance: Provenance {
                package: package.purl(),
                ..provenance.clone()
            },
            newest: newest.map(super::sources::line),
        })
    }
}

/// What was learnt, by package and version.
#[derive(Default)]
pub struct Lookups(HashMap<(String, Option<String>), Result<Found, Miss>>);

fn key(package: &Package) -> (String, Option<String>) {
    (package.purl(), package.version.clone())
}

fn index_for<'c>(
    catalog: &'c Catalog,
    launch: &Resolution,
    package: &Package,
) -> Result<&'c Source, Miss> {
    let is_other =
        |taint: &Taint| matches!(taint, Taint::Index { url, .. } if !catalog.is_default_index(url));
    let index = index_of(catalog, package).ok_or(Miss::Unasked("no index is set for it"))?;
    if launch.taints.iter().any(is_other) {
        Err(Miss::Unasked("the launch fetches it from another index"))
    } else {
        Ok(index)
    }
}

impl Lookups {
    pub async fn of<'r>(
        outbound: &Outbound,
        catalog: &Catalog,
        launches: impl Iterator<Item = &'r Resolution>,
        purpose: Purpose,
    ) -> Self {
        // One call gives all of a package's versions, but only one of an image's.
        let mut groups = BTreeMap::<_, (&Source, Vec<&Package>)>::new();
        for (launch, package) in
            launches.flat_map(|launch| launch.packages.iter().map(move |package| (launch, package)))
        {
            if let Ok(index) = index_for(catalog, launch, package) {
                let name = (
                    package.purl(),
                    package
                        .version
                        .as_ref()
                        .filter(|_| package.ecosystem == Ecosystem::Oci),
                );
                groups
                    .entry(name)
                    .or_insert((index, Vec::new()))
                    .1
                    .push(package);
            }
        }
        let patience = Duration::from_secs(if purpose == Purpose::Review { 20 } else { 3600 });
        let calls = groups
            .into_values()
            .map(|(index, packages)| ask(outbound, index, packages, purpose));
        let answers = stream::iter(calls)
            .buffer_unordered(AT_ONCE)
            .take_until(tokio::time::sleep(patience));
        Self(answers.flat_map(stream::iter).collect().await)
    }

    /// An index that has none of several packages which it once had is broken, or has moved.
    pub fn doubt_empty_indexes<'r>(
        &mut self,
        catalog: &Catalog,
        packages: impl Iterator<Item = &'r Package>,
    ) {
        let mut by_index = BTreeMap::<_, (&Source, Vec<_>)>::new();
        for package in packages.filter(|package| self.0.contains_key(&key(package))) {
            if let Some(index) = index_of(catalog, package) {
                by_index
                    .entry(index.id)
                    .or_insert((index, Vec::new()))
                    .1
                    .push(key(package));
            }
        }
        for (index, keys) in by_index.into_values() {
            let are_several = keys.iter().any(|(name, _)| *name != keys[0].0);
            if are_several
                && keys
                    .iter()
                    .all(|key| matches!(self.0[key], Err(Miss::NoPackage)))
            {
                let why = format!(
                    "the {} answers 404 for every package; check its address and credential",
                    index.kind.title()
                );
                self.0.extend(
                    keys.into_iter()
                        .map(|key| (key, Err(Miss::Failed(why.clone())))),
                );
            }
        }
    }

    /// Why an index gave no answer, if one did not.
    pub fn failure(&self) -> Option<String> {
        self.0.values().find_map(|found| {
            if let Err(Miss::Failed(why)) = found {
                Some(why.clone())
            } else {
                None
            }
        })
    }

    pub fn get(
        &self,
        catalog: &Catalog,
        launch: &Resolution,
        package: &Package,
    ) -> Result<Found, Miss> {
        index_for(catalog, launch, package)?;
        self.0
            .get(&key(package))
            .cloned()
            .unwrap_or_else(|| Err("the index did not answer in time".into()))
    }
}

async fn ask(
    outbound: &Outbound,
    index: &Source,
    packages: Vec<&Package>,
    purpose: Purpose,
) -> HashMap<(String, Option<String>), Result<Found, Miss>> {
    let versions = match index.kind {
        SourceKind::Npm => npm::versions(outbound, index, packages[0]).await,
        SourceKind::Pypi => pypi::versions(outbound, index, packages[0]).await,
        SourceKind::Oci => oci::versions(outbound, index, packages[0], purpose).await,
        SourceKind::Osv | SourceKind::Registry => Err("it is no index".into()),
    };
    let versions = versions.map_err(|miss| match miss {
        Miss::Failed(why) => format!("the {} cannot be used: {why}", index.kind.title()).into(),
        absent => absent,
    });
    let mut answers = HashMap::new();
    for package in packages {
        let mut found = versions
            .as_ref()
            .map_err(Miss::clone)
            .and_then(|versions| versions.find(package));
        if let (Ok(found), Ecosystem::Pypi, Purpose::Review) =
            (&mut found, package.ecosystem, purpose)
        {
            pypi::add_details(outbound, index, package, &mut found.provenance).await;
        }
        answers.insert(key(package), found);
    }
    answers
}

/// An answer, unless it says that there is no such package.
pub(super) fn present(response: reqwest::Response) -> Result<reqwest::Response, Miss> {
    if response.status() == 404 {
        Err(Miss::NoPackage)
    } else {
        Ok(response)
    }
}
