//! Blocks: a range of a package, an image or a host that nothing may use.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::resolve::cutoff::tree_key;
use crate::resolve::ranges::{Versions, read_versions};

use crate::resolve::package::{Package, split_purl};
use crate::resolve::{self, Resolution};

/// A block as it is stored and sent.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct BlockTarget {
    /// A package URL without a version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    /// An npm or PEP 440 range, or an image's digest. Without it, every version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub versions: Option<String>,
    /// A host, with its subdomains.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
}

#[derive(Debug, Clone)]
enum Matcher {
    Package(Package, Versions),
    Host(String),
}

/// The trees that were seen to hold a blocked package, by [`Resolution::tree_key`], each with the
/// path to that package.
pub type Trees = BTreeMap<String, String>;

/// What a block covers, checked and ready to match.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "BlockTarget", into = "BlockTarget")]
pub struct Coverage {
    target: BlockTarget,
    matcher: Matcher,
    through: Arc<Trees>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "StoredBlock", into = "StoredBlock")]
pub struct Block {
    pub id: i64,
    pub coverage: Coverage,
    pub reason: String,
}

/// Read without `flatten`, which would hide the fields that this version does not know.
#[derive(Serialize, Deserialize)]
struct StoredBlock {
    id: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    package: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    versions: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<String>,
    reason: String,
    #[serde(default, skip_serializing_if = "Trees::is_empty")]
    through: Arc<Trees>,
}

impl From<Block> for StoredBlock {
    fn from(
        Block {
            id,
            coverage,
            reason,
        }: Block,
    ) -> Self {
        let BlockTarget {
            package,
            versions,
            host,
        } = coverage.target;
        Self {
            id,
            package,
            versions,
            host,
            reason,
            through: coverage.through,
        }
    }
}

impl TryFrom<StoredBlock> for Block {
    type Error = Invalid;

    fn try_from(stored: StoredBlock) -> Result<Self, Invalid> {
        let target = BlockTarget {
            package: stored.package,
            versions: stored.versions,
            host: stored.host,
        };
        Ok(Self {
            id: stored.id,
            coverage: Coverage {
                through: stored.through,
                ..target.try_into()?
            },
            reason: stored.reason,
        })
    }
}

/// Why a block cannot be made.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Invalid {
    pub field: &'static str,
    pub message: String,
}

impl From<Coverage> for BlockTarget {
    fn from(coverage: Coverage) -> Self {
        coverage.target
    }
}

impl TryFrom<BlockTarget> for Coverage {
    type Error = Invalid;

    fn try_from(target: BlockTarget) -> Result<Self, Invalid> {
        let invalid = |field, message: &str| Invalid {
            field,
            message: message.into(),
        };
        let versions = target
            .versions
            .as_deref()
            .map(str::trim)
            .filter(|versions| !versions.is_empty());
        match (&target.package, &target.host) {
            (Some(purl), None) => {
                let package =
                    Package::from_purl(purl).map_err(|message| invalid("package", &message))?;
                if versions.is_some() && package.version.is_some() {
                    return Err(invalid(
                        "versions",
                        "the package URL already names a version; give one of the two",
                    ));
                }
                let versions = versions
                    .or(package.version.as_deref())
                    .filter(|versions| *versions != "*");
                let matcher = versions.map_or(Ok(Versions::All), |text| {
                    read_versions(package.ecosystem, text)
                });
                let target = BlockTarget {
                    package: Some(package.purl()),
                    versions: versions.map(str::to_owned),
                    host: None,
                };
                Ok(Self {
                    target,
                    matcher: Matcher::Package(
                        package,
                        matcher.map_err(|message| invalid("versions", message))?,
                    ),
                    through: Arc::default(),
                })
            }
            (None, Some(_)) if versions.is_some() => Err(invalid(
                "versions",
                "a host has no versions; leave this out",
            )),
            (None, Some(host)) => {
                let host = host.trim().trim_start_matches("*.");
                let name = if host.contains("://") {
                    resolve::Endpoint::read(host).host
                } else {
                    resolve::host_name(host)
                };
                let host = name.ok_or_else(|| {
                    invalid(
                        "host",
                        "write a host name with no port or path, such as `mcp.example.com`",
                    )
                })?;
                Ok(Self {
                    target: BlockTarget {
                        package: None,
                        versions: None,
                        host: Some(host.clone()),
                    },
                    matcher: Matcher::Host(host),
                    through: Arc::default(),
                })
            }
            _ => Err(invalid("package", "give either `package` or `host`")),
        }
    }
}

impl Coverage {
    pub fn target(&self) -> &BlockTarget {
        &self.target
    }

    pub fn covers_package(&self, package: &Package) -> bool {
        match &self.matcher {
            Matcher::Package(blocked, versions) => {
                blocked.ecosystem == package.ecosystem
                    && blocked.id.eq_ignore_ascii_case(&package.id)
                    && versions.reach(package)
            }
            Matcher::Host(_) => package.host().is_some_and(|host| self.covers_host(host)),
        }
    }

    pub fn covers_host(&self, host: &str) -> bool {
        let Matcher::Host(blocked) = &self.matcher else {
            return false;
        };
        host.strip_suffix(blocked.as_str())
            .is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('.'))
    }

    pub fn through(&self) -> &Trees {
        &self.through
    }

    /// Adds trees, and says whether any was new. A machine keeps a tree once it has installed it, so
    /// none is ever taken out.
    pub fn reach(&mut self, trees: Trees) -> bool {
        let known = self.through.len();
        for (key, path) in trees {
            if !self.through.contains_key(&key) {
                Arc::make_mut(&mut self.through).insert(key, path);
            }
        }
        self.through.len() > known
    }

    /// Whether the key of some tree that it reaches begins so, as with a package URL.
    pub fn reaches_a_tree_of(&self, start: &str) -> bool {
        let mut rest = self
            .through
            .range::<str, _>((Bound::Included(start), Bound::Unbounded));
        rest.next().is_some_and(|(key, _)| key.starts_with(start))
    }

    /// Whether it reaches a tree of the same packages, whatever their date or extras.
    pub fn reaches_a_relative_of(&self, launch: &Resolution) -> bool {
        if self.through.is_empty() || launch.packages.is_empty() {
            return false;
        }
        let floating = tree_key(&launch.packages, None);
        self.through.contains_key(&floating) || self.reaches_a_tree_of(&format!("{floating} "))
    }

    /// The path to the blocked package, if that is among a launch's dependencies.
    pub fn path_in(&self, launch: &Resolution) -> Option<&str> {
        if self.through.is_empty() {
            return None;
        }
        self.through.get(&launch.tree_key()?).map(String::as_str)
    }

    pub fn covers(&self, launch: &Resolution) -> bool {
        launch
            .packages
            .iter()
            .any(|package| self.covers_package(package))
            || launch.hosts.iter().any(|host| self.covers_host(host))
            || self.path_in(launch).is_some()
    }

    /// Every launch that this covers has one of its [`keys`] beginning with one of these.
    pub fn keys(&self) -> impl Iterator<Item = String> {
        let own = match &self.matcher {
            Matcher::Package(package, _) => package.purl().to_ascii_lowercase(),
            Matcher::Host(host) => host.chars().rev().collect(),
        };
        let roots = self.through.keys().filter_map(|key| key.split(' ').next());
        roots
            .map(|root| split_purl(root).to_ascii_lowercase())
            .chain([own])
    }
}

/// What to index a launch by, so that a block need not look at every launch. Hosts are reversed,
/// which puts subdomains after their domain.
pub fn keys(launch: &Resolution) -> impl Iterator<Item = String> {
    let hosts = launch
        .hosts
        .iter()
        .map(String::as_str)
        .chain(launch.packages.iter().filter_map(Package::host));
    let packages = launch
        .packages
        .iter()
        .map(|package| package.purl().to_ascii_lowercase());
    packages.chain(hosts.map(|host| host.chars().rev().collect()))
}

impl std::fmt::Display for Coverage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.matcher, &self.target.versions) {
            (Matcher::Host(host), _) => f.write_str(host),
            (Matcher::Package(package, _), Some(versions)) => {
                write!(f, "{} {versions}", package.id)
            }
            (Matcher::Package(package, _), None) => f.write_str(&package.id),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_covered_launch_is_found_by_the_blocks_key() {
        for (package, host, line) in [
            (Some("pkg:npm/NOTES"), None, "npx Notes@1.0.0"),
            (Some("pkg:pypi/my_tool"), None, "uvx --with My.Tool other"),
            (Some("pkg:docker/tools"), None, "docker run library/tools"),
            (
                None,
                Some("Example.com"),
                "docker run images.example.com:5000/tools",
            ),
            (
                None,
                Some("example.com"),
                "npx mcp-remote https://a.b.EXAMPLE.com/mcp",
            ),
        ] {
            let target = BlockTarget {
                package: package.map(Into::into),
                versions: None,
                host: host.map(Into::into),
            };
            let (coverage, launch) = (
                Coverage::try_from(target).unwrap(),
                resolve::command(line.split(' '), []),
            );
            assert!(
                coverage.covers(&launch)
                    && keys(&launch).any(|key| coverage.keys().any(|it| key.starts_with(&it))),
                "{line}"
            );
        }
    }

    fn coverage(package: &str, versions: &str) -> Result<Coverage, Invalid> {
        BlockTarget {
            package: Some(package.into()),
            versions: Some(versions.into()),
            host: None,
        }
        .try_into()
    }

    #[test]
    fn a_range_covers_its_versions_and_whatever_could_resolve_into_it() {
        for (purl, range, line, covered) in [
            ("pkg:npm/a", ">=1.0.16", "npx a@1.0.16", true),
            ("pkg:npm/a", ">=1.0.16", "npx a@1.0.9", false),
            ("pkg:npm/a", ">=1.0.16", "npx a@2.0.0-beta.1", true),
            ("pkg:npm/a", ">=1.0.16", "npx a@1.0.16-rc.1", false),
            ("pkg:npm/a", "<2.0.0", "npx a@2.0.0-rc.1", true),
            ("pkg:npm/a", "1.x", "npx a@1.4.0-rc.1", true),
            ("pkg:npm/a", ">=1.0.16", "npx a", true),
            ("pkg:npm/a", ">=1.0.16", "npx a@next", true),
            ("pkg:npm/a", ">=1.0.16", "npx a@^1.0.0", true),
            ("pkg:npm/a", ">=1.0.16", "npx a@~0.9.0", false),
            ("pkg:npm/a", "1.0.16", "bunx b@npm:a@v1.0.16", true),
            (
                "pkg:npm/a",
                "*",
                "sh -c 'cd x && timeout 5 pnpm dlx a@1.0.0'",
                true,
            ),
            ("pkg:npm/a", "*", "npx -p b -p a run", true),
            ("pkg:npm/a", "*", "npx ab", false),
            ("pkg:pypi/A_b", ">=1.2,<2", "uvx a.b==1.10", true),
            ("pkg:pypi/a", "<2", "uvx a==2.0rc1", true),
            ("pkg:pypi/a", ">1", "uvx a==1.post1", true),
            ("pkg:pypi/a", "==1.2", "uvx a==1.2.0+local", true),
            ("pkg:pypi/a", "==1.*", "uvx a@2.0", false),
            ("pkg:pypi/a", ">=2", "uvx 'a<1.5'", false),
            ("pkg:pypi/a", ">=2", "uvx 'a>=1'", true),
            ("pkg:pypi/a", ">=2", "uvx a", true),
            ("pkg:pypi/a", "1.0", "uv run --with a==1 main.py", true),
            ("pkg:docker/team/a", "*", "podman run -i team/a:1", true),
        ] {
            let argv = resolve::split_line(line, resolve::Shell::Posix).concat();
            let launch = resolve::command(argv.iter().map(String::as_str), []);
            assert_eq!(
                coverage(purl, range).unwrap().covers(&launch),
                covered,
                "{purl} {range} against {line}"
            );
        }
    }

    #[test]
    fn a_range_that_would_be_misread_is_refused() {
        for range in [">=1.0.0, <2.0.0", "latest", ">=1.0.0 and <2"] {
            assert!(coverage("pkg:npm/a", range).is_err(), "{range}");
        }
        assert!(coverage("pkg:docker/a", "1.2").is_err());
    }

    #[test]
    fn a_host_is_covered_however_it_is_spelt() {
        let coverage: Coverage = BlockTarget {
            package: None,
            versions: None,
            host: Some("Bad.Example".into()),
        }
        .try_into()
        .unwrap();
        for url in [
            "https://bad.example/x",
            "http://u@A.BAD.example.:8443",
            "https://%62ad.example",
            "${U:-https://bad.example}",
        ] {
            assert!(coverage.covers(&resolve::url(url)), "{url}");
        }
        assert!(!coverage.covers(&resolve::url("https://notbad.example/bad.example")));
        for variable in [
            ("DB", "postgres://${U}:${PW}@db.bad.example/a"),
            ("PGHOST", "bad.example:5432"),
        ] {
            assert!(
                coverage.covers(&resolve::command(["npx", "db"], [variable])),
                "{variable:?}"
            );
        }
        assert!(coverage.covers(&resolve::command(
            ["npx", "mcp-remote", "https://bad.example/mcp"],
            []
        )));
        assert!(coverage.covers(&resolve::command(
            ["docker", "run", "bad.example:5000/x"],
            []
        )));
    }
}
