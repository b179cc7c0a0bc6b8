//! The time as of which a launcher picks a package's dependencies.

use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::flags::{Flag, among};
use super::package::Package;
use super::{Resolution, Target};
use crate::text::short_sha256;

/// How a frozen npx launch's alias begins.
pub const ALIAS_PREFIX: &str = "frozen-";

/// The flags of npx that are known to leave a cut-off in force. npm takes abbreviations and
/// negations of every setting, so any other might not.
const NPM_NEUTRAL: &str = "-y --yes -q --quiet -s --silent --loglevel -p --package --registry \
    --ignore-scripts --prefer-online --no-fund --no-audit --no-update-notifier";

const UV_STEERING: &str = "--python --prerelease --resolution --index-strategy --fork-strategy --python-platform \
    -c --constraints --constraint --exclude-newer-package";

#[derive(Debug, Clone, Default)]
pub struct Cutoff {
    /// As the launch writes it.
    pub written: Option<String>,
    /// In seconds since 1970, if nothing that is installed or configured can get round it.
    pub frozen_at: Option<i64>,
    /// Whether no install script or build runs.
    pub skips_scripts: bool,
    /// The name under which npx installs the package.
    pub alias: Option<String>,
    /// uvx's other flags that change what is picked, each as `--name=value`.
    pub steering: Vec<String>,
}

fn values<'a>(flags: &[Flag<'a>], name: &str) -> Vec<&'a str> {
    flags
        .iter()
        .filter(|it| it.name == name)
        .map(|it| it.value)
        .collect()
}

fn is_on(flags: &[Flag], name: &str) -> bool {
    matches!(values(flags, name).last(), Some(&("" | "true")))
}

/// A date alone would be read in each machine's own zone.
fn instant(times: &[&str]) -> Option<i64> {
    let [time] = times else { return None };
    OffsetDateTime::parse(time, &Rfc3339)
        .ok()
        .map(OffsetDateTime::unix_timestamp)
}

impl Cutoff {
    /// npx keeps a tree under the spec alone, so without an alias it would reuse a floating one.
    pub(super) fn of_npx(flags: &[Flag], spec: &str) -> Self {
        let times = values(flags, "--before");
        let alias = spec.split_once("@npm:").map(|(alias, _)| alias);
        let is_airtight = alias.is_some_and(|it| it.starts_with(ALIAS_PREFIX))
            && values(flags, "--min-release-age-exclude") == [""]
            && flags.iter().all(|it| {
                among(NPM_NEUTRAL, &it.name)
                    || among("--before --min-release-age-exclude", &it.name)
            });
        Self {
            written: times.last().map(|it| (*it).into()),
            frozen_at: instant(&times).filter(|_| is_airtight),
            skips_scripts: is_on(flags, "--ignore-scripts"),
            alias: alias.map(str::to_owned),
            steering: Vec::new(),
        }
    }

    /// Without `--isolated`, uvx would reuse an installed tool.
    pub(super) fn of_uvx(flags: &[Flag]) -> Self {
        let steers = |Flag { name, value, .. }: &Flag| {
            let name = if name == "-p" { "--python" } else { name };
            among(UV_STEERING, name).then(|| format!("{name}={value}"))
        };
        let times = values(flags, "--exclude-newer");
        let is_airtight =
            is_on(flags, "--isolated") && values(flags, "--exclude-newer-package").is_empty();
        Self {
            written: times.last().map(|it| (*it).into()),
            frozen_at: instant(&times).filter(|_| is_airtight),
            skips_scripts: is_on(flags, "--no-build"),
            alias: None,
            steering: flags.iter().filter_map(steers).collect(),
        }
    }
}

/// Whether one of a resolution's options is its cut-off.
pub fn is_cutoff(option: &str) -> bool {
    option.starts_with("--before=") || option.starts_with("--exclude-newer=")
}

/// Launches with the same key get the same dependencies.
pub fn tree_key<'p>(
    packages: impl IntoIterator<Item = &'p Package>,
    variant: Option<&str>,
) -> String {
    let named = |it: &Package| format!("{}@{}", it.purl(), it.exact.as_deref().unwrap_or_default());
    let mut parts: Vec<_> = packages.into_iter().map(named).collect();
    parts.sort();
    parts.dedup();
    parts.extend(variant.map(str::to_owned));
    parts.join(" ")
}

impl Resolution {
    /// The time as of which all that it runs is fixed.
    pub fn frozen_at(&self) -> Option<i64> {
        let is_exact = matches!(self.target, Target::Package(_))
            && self.packages.iter().all(|it| it.exact.is_some());
        self.cutoff.frozen_at.filter(|_| is_exact)
    }

    /// A digest of all besides its packages that decides its tree, if there is any such thing.
    pub fn tree_variant(&self) -> Option<String> {
        let extras = self.options.iter().filter(|it| it.starts_with("extras="));
        let parts = Vec::from_iter(
            self.cutoff
                .written
                .iter()
                .chain(&self.cutoff.steering)
                .chain(extras)
                .map(String::as_str),
        );
        (!parts.is_empty()).then(|| short_sha256(parts.join("\0")))
    }

    pub fn tree_key(&self) -> Option<String> {
        (!self.packages.is_empty())
            .then(|| tree_key(&self.packages, self.tree_variant().as_deref()))
    }
}
