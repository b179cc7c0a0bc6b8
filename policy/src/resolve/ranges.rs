//! Ranges of versions, in each ecosystem's own order.

use version_ranges::Ranges;

use super::package::{Ecosystem, Package};

#[derive(Debug, Clone)]
pub enum Versions {
    All,
    Semver(nodejs_semver::Range),
    Pep440(Ranges<pep440_rs::Version>),
    /// A digest or commit.
    One(String),
}

pub fn read_versions(ecosystem: Ecosystem, text: &str) -> Result<Versions, &'static str> {
    let exact = ecosystem.exact(text);
    match ecosystem {
        Ecosystem::Oci => exact
            .map(Versions::One)
            .ok_or("a tag can move; block the whole image, or one `sha256:` digest"),
        Ecosystem::Pypi => pep440_range(text)
            .map(Versions::Pep440)
            .ok_or("write a PEP 440 range, such as `>=1.2,<1.4`"),
        Ecosystem::Npm | Ecosystem::Nuget | Ecosystem::Go => semver_range(text)
            .map(Versions::Semver)
            .or(exact.map(Versions::One))
            .ok_or("write an npm range, such as `>=1.0.16 <1.1.0`"),
    }
}

/// npm skips the parts of a range that it cannot read, which would silently change what a block
/// covers.
pub(super) fn semver_range(text: &str) -> Option<nodejs_semver::Range> {
    let is_part = |part: &str| {
        let version = part.trim_start_matches(['<', '>', '=', '~', '^', 'v']);
        let numbers = version.split(['-', '+']).next().unwrap_or_default();
        let is_number = |n: &str| {
            matches!(n, "x" | "X" | "*")
                || (!n.is_empty() && n.len() < 16 && n.bytes().all(|b| b.is_ascii_digit()))
        };
        version.is_empty()
            || part == "-"
            || (numbers.split('.').count() <= 3
                && numbers.split('.').all(is_number)
                && !part.contains(','))
    };
    (text.len() <= 256 && text.split([' ', '|']).all(is_part))
        .then(|| nodejs_semver::Range::parse(text).ok())
        .flatten()
}

/// A PEP 440 range by order alone: unlike an installer, `<2` here takes in `2.0rc1`, and `>1` takes
/// in `1.post1`.
fn pep440_range(text: &str) -> Option<Ranges<pep440_rs::Version>> {
    let text = if text.starts_with(|c: char| c.is_ascii_digit()) {
        format!("=={text}")
    } else {
        text.to_owned()
    };
    let specifiers: pep440_rs::VersionSpecifiers = text.parse().ok()?;
    let fits = |specifier: &pep440_rs::VersionSpecifier| {
        specifier
            .version()
            .release()
            .iter()
            .all(|part| *part < 1 << 60)
    };
    specifiers.iter().all(fits).then_some(())?;
    Some(specifiers.iter().fold(Ranges::full(), |range, specifier| {
        range.intersection(&match specifier.operator() {
            pep440_rs::Operator::LessThan => {
                Ranges::strictly_lower_than(specifier.version().clone())
            }
            pep440_rs::Operator::GreaterThan => {
                Ranges::strictly_higher_than(specifier.version().clone())
            }
            _ => specifier.clone().into(),
        })
    }))
}

impl Versions {
    /// Whether the package is, or could resolve to, one of these versions.
    pub fn reach(&self, package: &Package) -> bool {
        let written = package.version.as_deref().unwrap_or_default();
        match (self, &package.exact) {
            (Self::All, _) | (Self::One(_), None) => true,
            (Self::One(blocked), Some(exact)) => blocked == exact,
            (Self::Semver(range), Some(exact)) => nodejs_semver::Version::parse(exact)
                .map_or(true, |version| {
                    range.satisfies_with_prerelease(&version, true)
                }),
            (Self::Semver(range), None) => {
                package.ecosystem != Ecosystem::Npm
                    || semver_range(written).is_none_or(|wanted| range.allows_any(&wanted))
            }
            (Self::Pep440(range), Some(exact)) => {
                exact.parse().map_or(true, |version: pep440_rs::Version| {
                    range.contains(&version.without_local())
                })
            }
            (Self::Pep440(range), None) => {
                pep440_range(written).is_none_or(|wanted| !range.is_disjoint(&wanted))
            }
        }
    }
}
