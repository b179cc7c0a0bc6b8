//! Which of an index's versions a launch asks for.

use super::package::{Ecosystem, Package};

/// The highest of these versions that the package's range admits. With no range, or with `latest`,
/// the highest that is no pre-release. None for a tag.
pub fn highest<'v>(package: &Package, versions: impl Iterator<Item = &'v str>) -> Option<&'v str> {
    let range = package
        .version
        .as_deref()
        .filter(|range| *range != "latest");
    if package.ecosystem == Ecosystem::Pypi {
        let range: pep440_rs::VersionSpecifiers = range.unwrap_or_default().parse().ok()?;
        let parsed =
            versions.filter_map(|text| Some((text.parse::<pep440_rs::Version>().ok()?, text)));
        // As installers do, it takes a pre-release only if there is nothing else.
        let admitted = parsed.filter(|(version, _)| range.contains(version));
        return admitted
            .max_by_key(|(version, _)| (!version.any_prerelease(), version.clone()))
            .map(|(_, text)| text);
    }
    let range = super::ranges::semver_range(range.unwrap_or("*"))?;
    let parsed =
        versions.filter_map(|text| Some((nodejs_semver::Version::parse(text).ok()?, text)));
    parsed
        .filter(|(version, _)| range.satisfies(version))
        .max()
        .map(|(_, text)| text)
}

/// Whether a version comes after the one that a package is pinned to.
pub fn is_newer(version: &str, than: &Package) -> bool {
    let Some(pinned) = &than.exact else {
        return false;
    };
    match than.ecosystem {
        Ecosystem::Oci => version != pinned,
        Ecosystem::Pypi => version.parse::<pep440_rs::Version>().ok() > pinned.parse().ok(),
        _ => {
            nodejs_semver::Version::parse(version).ok() > nodejs_semver::Version::parse(pinned).ok()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn picks_what_an_installer_would() {
        let pick = |ecosystem, range, versions: &'static str| {
            highest(
                &Package::new(ecosystem, "notes", range),
                versions.split(' '),
            )
        };
        assert_eq!(
            pick(
                Ecosystem::Npm,
                Some("^1.2"),
                "1.9.0 1.10.0 1.11.0-rc.1 2.0.0"
            ),
            Some("1.10.0")
        );
        assert_eq!(pick(Ecosystem::Npm, Some("next"), "1.0.0"), None);
        assert_eq!(pick(Ecosystem::Pypi, None, "1.9 1.10 2.0rc1"), Some("1.10"));
        assert_eq!(
            pick(Ecosystem::Pypi, Some("<1.10"), "1.9 1.10"),
            Some("1.9")
        );
        assert_eq!(
            pick(Ecosystem::Pypi, Some("latest"), "0.1a1"),
            Some("0.1a1")
        );
    }
}
