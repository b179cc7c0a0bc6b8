//! Packages and images: their names, versions and pins.

use std::fmt;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ecosystem {
    Npm,
    Pypi,
    Oci,
    Nuget,
    Go,
}

impl Ecosystem {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pypi => "pypi",
            Self::Oci => "oci",
            Self::Nuget => "nuget",
            Self::Go => "go",
        }
    }

    /// A version in the form that compares equal however it was written. None for a tag or a range.
    pub fn exact(self, version: &str) -> Option<String> {
        let version = version.trim();
        match self {
            Self::Npm => full_version(version.trim_start_matches(['=', 'v', ' ']), 3..=3)
                .map(without_leading_zeros),
            Self::Nuget => {
                let version =
                    without_leading_zeros(full_version(version, 3..=4)?).to_ascii_lowercase();
                let is_padded = full_version(&version, 4..=4).is_some() && !version.contains('-');
                Some(
                    version
                        .strip_suffix(".0")
                        .filter(|_| is_padded)
                        .unwrap_or(&version)
                        .to_owned(),
                )
            }
            Self::Go if is_hex(version, 40) => Some(version.to_ascii_lowercase()),
            Self::Go => full_version(version.strip_prefix('v')?, 3..=3).map(str::to_owned),
            Self::Oci => {
                let digest = version.rsplit('@').next()?;
                is_hex(digest.strip_prefix("sha256:")?, 64).then(|| digest.to_ascii_lowercase())
            }
            Self::Pypi => {
                let version: pep440_rs::Version = version.trim_start_matches('=').parse().ok()?;
                let mut release = version.release().to_vec();
                while release.len() > 1 && release.last() == Some(&0) {
                    release.pop();
                }
                Some(version.with_release(release).to_string())
            }
        }
    }
}

/// A package or image, as a launch names it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Package {
    pub ecosystem: Ecosystem,
    /// The normalised name.
    pub id: String,
    /// As written, less a leading `@` or `==`.
    pub version: Option<String>,
    /// The one version that this can be, in a form that compares equal however it was written.
    pub exact: Option<String>,
}

impl Package {
    /// Normalises the name and works out whether the version is exact.
    pub fn new(ecosystem: Ecosystem, name: &str, version: Option<&str>) -> Self {
        let version = version.map(str::trim).filter(|version| !version.is_empty());
        let id = match ecosystem {
            Ecosystem::Npm | Ecosystem::Go => name.to_owned(),
            Ecosystem::Nuget => name.to_ascii_lowercase(),
            Ecosystem::Pypi => name
                .split(['-', '_', '.'])
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join("-")
                .to_lowercase(),
            Ecosystem::Oci => image_id(name),
        };
        let exact = version.and_then(|version| ecosystem.exact(version));
        Self {
            ecosystem,
            id,
            version: version.map(str::to_owned),
            exact,
        }
    }

    /// Reads `[host/]path[:tag][@digest]`.
    pub fn image(reference: &str) -> Self {
        let name = reference.split('@').next().unwrap_or(reference);
        let last = name.rfind('/').map_or(0, |slash| slash + 1);
        let end = name[last..]
            .find(':')
            .map_or(name.len(), |colon| last + colon);
        Self::new(Ecosystem::Oci, &name[..end], reference.get(end + 1..))
    }

    /// Reads a package URL such as `pkg:npm/%40scope/name@1.2.3`.
    pub fn from_purl(purl: &str) -> Result<Self, String> {
        let malformed = || "write a package URL, such as `pkg:npm/name@1.2.3`".to_owned();
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let body = purl
            .trim()
            .strip_prefix("pkg:")
            .and_then(|rest| rest.split('#').next())
            .ok_or_else(malformed)?;
        let (body, qualifiers) = body.split_once('?').unwrap_or((body, ""));
        let (kind, path) = body
            .trim_start_matches('/')
            .split_once('/')
            .ok_or_else(malformed)?;
        let (name, version) = split_version(path);
        let (mut name, version) = (decode(name), version.map(decode));
        let repository = qualifiers
            .split('&')
            .find_map(|pair| pair.strip_prefix("repository_url="))
            .map(decode);
        let repository = repository.as_deref().map(|url| {
            url.rsplit("://")
                .next()
                .unwrap_or(url)
                .trim_end_matches('/')
        });
        let ecosystem = match kind.to_ascii_lowercase().as_str() {
            "npm" => Ecosystem::Npm,
            "pypi" => Ecosystem::Pypi,
            "nuget" => Ecosystem::Nuget,
            "golang" => Ecosystem::Go,
            "oci" => {
                name = repository.map_or(name, str::to_owned);
                Ecosystem::Oci
            }
            "docker" => {
                name = repository.map_or(name.clone(), |host| format!("{host}/{name}"));
                Ecosystem::Oci
            }
            _ => {
                return Err(
                    "the package type must be npm, pypi, docker, oci, nuget or golang".into(),
                );
            }
        };
        let last = name.rsplit('/').next().unwrap_or_default();
        if !is_plain_name(&name) || last.is_empty() || last.contains([':', '@']) {
            return Err(malformed());
        }
        Ok(Self::new(ecosystem, &name, version.as_deref()))
    }

    /// The exact version as its index spells it, or the digest.
    pub fn pinned_version(&self) -> Option<&str> {
        let exact = self.exact.as_deref()?;
        let written = self
            .version
            .as_deref()
            .unwrap_or(exact)
            .trim_start_matches('=');
        Some(
            if matches!(self.ecosystem, Ecosystem::Npm | Ecosystem::Oci) {
                exact
            } else {
                written
            },
        )
    }

    /// The package URL without a version.
    pub fn purl(&self) -> String {
        let kind = match self.ecosystem {
            Ecosystem::Oci => "docker",
            Ecosystem::Go => "golang",
            other => other.as_str(),
        };
        format!("pkg:{kind}/{}", self.id)
    }

    /// The registry host of an image or module that names one.
    pub fn host(&self) -> Option<&str> {
        let (first, _) = self
            .id
            .split_once('/')
            .filter(|_| matches!(self.ecosystem, Ecosystem::Oci | Ecosystem::Go))?;
        is_host(first).then(|| first.split(':').next().unwrap_or(first))
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(version) = &self.version else {
            return f.write_str(&self.id);
        };
        let separator = match self.ecosystem {
            Ecosystem::Oci if !version.starts_with("sha256:") => ":",
            Ecosystem::Pypi if version.starts_with(['<', '>', '~', '!', '=']) => "",
            _ => "@",
        };
        write!(f, "{}{separator}{version}", self.id)
    }
}

/// Splits `name@version`, where the name may begin with `@`.
pub fn split_version(spec: &str) -> (&str, Option<&str>) {
    match spec.bytes().skip(1).position(|byte| byte == b'@') {
        Some(at) => (&spec[..=at], Some(&spec[at + 2..])),
        None => (spec, None),
    }
}

/// A package URL without its version.
pub fn split_purl(purl: &str) -> &str {
    purl.rsplit_once('@')
        .filter(|(name, _)| !name.ends_with('/'))
        .map_or(purl, |(name, _)| name)
}

/// Whether a name has only characters that some registry allows.
pub fn is_plain_name(name: &str) -> bool {
    !name.is_empty()
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_./@~:".contains(&byte))
}

pub fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_host(component: &str) -> bool {
    component.contains(['.', ':']) || component == "localhost"
}

fn image_id(name: &str) -> String {
    let (host, path) = name
        .split_once('/')
        .filter(|(first, _)| is_host(first))
        .unwrap_or(("", name));
    let host = host.to_ascii_lowercase();
    let host = host.trim_end_matches(":443").trim_end_matches('.');
    match (host.is_empty() || is_default_hub(host), path.contains('/')) {
        (true, true) => path.to_owned(),
        (true, false) => format!("library/{path}"),
        (false, _) => format!("{host}/{path}"),
    }
}

fn is_default_hub(host: &str) -> bool {
    // The library knows the hub's address. Its parser takes milliseconds to set up, so most hosts
    // never reach it.
    host.contains("docker")
        && "image"
            .parse::<oci_spec::distribution::Reference>()
            .is_ok_and(|default| {
                host.strip_suffix(default.registry())
                    .is_some_and(|prefix| ["", "index.", "registry-1."].contains(&prefix))
            })
}

/// `1.2.3`, `1.2.3-beta.1` or `1.2.3+build` without the build part, which plays no part in choosing
/// a version.
fn full_version(text: &str, parts: std::ops::RangeInclusive<usize>) -> Option<&str> {
    let version = text.split('+').next()?;
    let (numbers, prerelease) = version.split_once('-').unwrap_or((version, "0"));
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_tail = text
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b".-+".contains(&byte));
    (parts.contains(&numbers.split('.').count())
        && numbers.split('.').all(is_number)
        && !prerelease.is_empty()
        && is_tail)
        .then_some(version)
}

/// `01.2.3` is `1.2.3` to npm and NuGet.
fn without_leading_zeros(version: &str) -> String {
    let (numbers, prerelease) = version.split_at(version.find('-').unwrap_or(version.len()));
    let numbers = numbers.split('.').map(|part| {
        &part[part
            .bytes()
            .take_while(|b| *b == b'0')
            .count()
            .min(part.len() - 1)..]
    });
    numbers.collect::<Vec<_>>().join(".") + prerelease
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_version_are_equal() {
        for (ecosystem, a, b) in [
            (Ecosystem::Npm, "1.2.3", "=v01.2.3+build"),
            (Ecosystem::Pypi, "1.0", "1.0.0"),
            (Ecosystem::Pypi, "2.0rc1", "2.0.0-RC.1"),
            (Ecosystem::Nuget, "1.2.3", "1.2.3.0"),
        ] {
            assert!(ecosystem.exact(a).is_some());
            assert_eq!(ecosystem.exact(a), ecosystem.exact(b));
        }
    }

    #[test]
    fn the_default_hub_is_left_off() {
        let hub = "image"
            .parse::<oci_spec::distribution::Reference>()
            .unwrap()
            .registry()
            .to_owned();
        assert_eq!(
            Package::image(&format!("{hub}/notes:1")).id,
            "library/notes"
        );
        assert_eq!(
            Package::image(&format!("index.{hub}/team/notes")).id,
            "team/notes"
        );
        assert_eq!(
            Package::image("docker.example.com:5000/notes:1").id,
            "docker.example.com:5000/notes"
        );
    }

    #[test]
    fn reads_package_urls() {
        let read = |purl| Package::from_purl(purl).map(|package| package.to_string());
        assert_eq!(
            read("pkg:npm/%40scope/name@1.2.3").unwrap(),
            "@scope/name@1.2.3"
        );
        assert_eq!(read("pkg:npm/@scope/name").unwrap(), "@scope/name");
        assert_eq!(read("pkg:pypi/My_Tool@1").unwrap(), "my-tool@1");
        assert_eq!(
            read("pkg:oci/x?repository_url=images.example.com/team/x").unwrap(),
            "images.example.com/team/x"
        );
        assert!(
            read("npm/name").is_err()
                && read("pkg:npm/").is_err()
                && read("pkg:docker/x:1").is_err()
        );
    }
}
