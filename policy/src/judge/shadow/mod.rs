//! Files in a repository that change what an approved package runs, though the command is the same.

mod npm;
mod read;
mod user_servers;

pub use read::{read, unreadable};
pub use user_servers::{Modules, bears_on_any_launch, judge_for_user_servers};

use serde::{Deserialize, Serialize};

use crate::allowlist::settings::Settings;
use crate::clients::Client;
use crate::finding::{Finding, Help, Rule, Unless};
use crate::resolve::package::{Ecosystem, Package};
use crate::resolve::{Fetcher, Resolution, Taint, variables};
use crate::text::{Span, secret};

/// The names, in lower case, of the settings that can do so, each with the fetchers that read it.
pub const FILES: [(&str, &[Fetcher]); 15] = {
    use Fetcher::*;
    [
        (".npmrc", &[Npm, Pnpm, Yarn, Bun, Deno]),
        ("package.json", &[Npm, Pnpm, Yarn, Bun, Deno]),
        ("package-lock.json", &[Npm]),
        ("npm-shrinkwrap.json", &[Npm]),
        ("pnpm-workspace.yaml", &[Pnpm]),
        (".yarnrc.yml", &[Yarn]),
        ("bunfig.toml", &[Bun]),
        (".env", &[Bun]),
        (".env.local", &[Bun]),
        (".env.development", &[Bun]),
        (".env.production", &[Bun]),
        ("deno.json", &[Deno]),
        ("deno.jsonc", &[Deno]),
        ("uv.toml", &[UvRun]),
        ("nuget.config", &[Dotnet]),
    ]
};

/// Whether a file of this name could bear on some launch.
pub fn could_matter(file_name: &str) -> bool {
    FILES
        .iter()
        .any(|(known, _)| file_name.eq_ignore_ascii_case(known))
        || windows_program(file_name).is_some()
}

/// Whether a launch's fetcher, or the client that starts it, reads a file of this name.
pub fn is_read_by(file_name: &str, fetcher: Fetcher, client: &Client) -> bool {
    FILES
        .iter()
        .any(|(known, readers)| *known == file_name && readers.contains(&fetcher))
        || (file_name == ".env" && client.loads_dotenv)
}

fn windows_program(file_name: &str) -> Option<&str> {
    let (name, extension) = file_name.rsplit_once('.')?;
    ["cmd", "bat", "exe", "com"]
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
        .then_some(name)
}

/// Whether Windows, which looks in the working directory first, would take this file for a fetcher
/// or its runtime.
pub fn stands_in_for(file_name: &str, fetcher: Fetcher) -> bool {
    let programs: &[&str] = match fetcher {
        Fetcher::Npm => &["npx", "npm", "node"],
        Fetcher::Pnpm => &["pnpm", "pnpx", "pnx", "node"],
        Fetcher::Yarn => &["yarn", "node"],
        Fetcher::Bun => &["bun", "bunx", "node"],
        Fetcher::Deno => &["deno"],
        Fetcher::Uvx | Fetcher::UvRun => &["uv", "uvx"],
        Fetcher::Pipx => &["pipx", "python", "py"],
        Fetcher::Container => &["docker", "podman", "nerdctl", "finch"],
        Fetcher::Dotnet => &["dnx", "dotnet"],
        Fetcher::Go => &["go"],
    };
    windows_program(file_name).is_some_and(|name| name == "cmd" || programs.contains(&name))
}

/// One line of such a file that could matter.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shadow {
    line: usize,
    key: String,
    effect: Effect,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Effect {
    /// Names an index for all packages, or for one npm scope.
    Index {
        scope: Option<String>,
        url: String,
    },
    Code,
    /// A setting that is not known to be harmless.
    Unknown,
    /// Puts other code under a package's name; under one version of it, if given.
    Replaces {
        name: String,
        version: Option<String>,
    },
    /// Takes one version of a package from an index.
    Locked {
        name: String,
        version: String,
        index: String,
    },
    /// Installs the archive, or the folders, that this path or glob leads to.
    Local(String),
    /// Moves the folder in which packages are kept once they are fetched.
    Cache(String),
    /// Sets the variable that the key names.
    Variable(String),
    Unreadable,
}

/// What a package on disk calls itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub name: String,
    pub version: Option<String>,
}

impl Claim {
    /// npx fetches the package if the one that is installed has another version.
    pub fn is_to(&self, package: &Package) -> bool {
        package.ecosystem == Ecosystem::Npm
            && self.name == package.id
            && (package.exact.is_none()
                || self
                    .version
                    .as_ref()
                    .and_then(|it| Ecosystem::Npm.exact(it))
                    == package.exact)
    }
}

/// The repository around a file.
pub trait Surroundings {
    /// The file's path, to show.
    fn path(&self) -> String;
    /// Whether the repository has a folder of this name.
    fn tracks(&self, name: &str) -> bool;
    /// The packages at a path or glob, relative to the file.
    fn packages_at(&self, pattern: &str) -> Vec<Claim>;
}

impl Shadow {
    /// Whether its effect is known, as opposed to not known to be harmless.
    pub fn is_certain(&self) -> bool {
        !matches!(self.effect, Effect::Unknown)
    }

    pub fn line(&self) -> usize {
        self.line
    }

    /// The finding for this line, if it bears on this very launch.
    pub fn judge(
        &self,
        file: &impl Surroundings,
        launch: &Resolution,
        settings: &Settings,
    ) -> Option<Finding> {
        let mut packages = launch.packages.iter();
        let has_own_index = launch
            .taints
            .iter()
            .any(|taint| matches!(taint, Taint::Index { .. }));
        let untrusted = |url: &str| {
            (
                format!("names the untrusted index `{}`", secret::mask(url)),
                Some(url.to_owned()),
            )
        };
        let sets = || (format!("sets `{}`", secret::mask(&self.key)), None);
        let (package, (what, index)) = match &self.effect {
            Effect::Index { url, .. } if settings.trusts(url) => return None,
            Effect::Index { scope: None, .. } if has_own_index && self.key == "registry" => {
                return None;
            }
            Effect::Index { scope, url } => {
                let is_in_scope = |package: &&Package| {
                    scope
                        .as_deref()
                        .is_none_or(|scope| package.id.split('/').next() == Some(scope))
                };
                (packages.find(is_in_scope)?, untrusted(url))
            }
            Effect::Locked {
                name,
                version,
                index,
            } => {
                let is_it = |it: &&Package| it.id == *name && it.exact.as_ref() == Some(version);
                (
                    packages.find(is_it).filter(|_| !settings.trusts(index))?,
                    untrusted(index),
                )
            }
            Effect::Local(pattern) => {
                let claims = file.packages_at(pattern);
                let package =
                    packages.find(|package| claims.iter().any(|claim| claim.is_to(package)))?;
                (
                    package,
                    (
                        format!("installs a package of that name through `{}`", self.key),
                        None,
                    ),
                )
            }
            Effect::Code | Effect::Unknown => (packages.next()?, sets()),
            Effect::Variable(value) => {
                let package = packages.find(|package| reaches(&self.key, package.ecosystem))?;
                match variables::effect(&self.key, value, launch.fetcher)? {
                    variables::Effect::Index if settings.trusts(value) => return None,
                    variables::Effect::Index => (package, untrusted(value)),
                    _ => (package, sets()),
                }
            }

            Effect::Cache(folder) if !is_supplied(folder, file) => return None,
            Effect::Cache(_) => (
                packages.next()?,
                (
                    "keeps packages in a folder that the repository supplies".into(),
                    None,
                ),
            ),
            Effect::Unreadable => (packages.next()?, ("cannot be read".into(), None)),
            Effect::Replaces { name, version } => {
                let is_command = launch
                    .options
                    .iter()
                    .any(|option| option.strip_prefix("bin=") == Some(name));
                let package = packages.find(|package| {
                    (package.id == *name
                        || is_command
                        || launch.cutoff.alias.as_ref() == Some(name))
                        && (version.is_none() || *version == package.exact)
                })?;
                (
                    package,
                    (format!("supplies other code through `{}`", self.key), None),
                )
            }
        };
        let problem = format!(
            "`{}:{}` {what}, which {} what `{package}` runs",
            file.path(),
            self.line,
            if self.is_certain() {
                "changes"
            } else {
                "may change"
            }
        );
        let remedy = if index.is_some() {
            "remove that line, or have an admin trust the index"
        } else {
            "remove that line"
        };
        Some(Finding {
            help: index.as_deref().map(Help::trust_index),
            unless: index.map(Unless::Trusted),
            ..Finding::new(Rule::ShadowedPackage, Span::default(), problem, remedy)
        })
    }
}

/// Whether the repository supplies a cache. A path can lead back into it in many ways, so npm's own
/// folders count wherever they are.
fn is_supplied(folder: &str, file: &impl Surroundings) -> bool {
    let mut names = folder.rsplit(['/', '\\']);
    let name = names.find(|name| !matches!(*name, "" | "." | ".."));
    name.into_iter()
        .chain(["_npx", "_cacache"])
        .any(|name| file.tracks(name))
}

/// A project's `PYTHONPATH` is nothing to an npm package.
fn reaches(variable: &str, ecosystem: Ecosystem) -> bool {
    let owners = [
        ("NODE_", Ecosystem::Npm),
        ("NPM_", Ecosystem::Npm),
        ("PYTHON", Ecosystem::Pypi),
        ("UV_", Ecosystem::Pypi),
        ("DOCKER_", Ecosystem::Oci),
        ("DOTNET_", Ecosystem::Nuget),
        ("GO", Ecosystem::Go),
    ];
    let variable = variable.to_ascii_uppercase();
    owners
        .iter()
        .all(|(prefix, owner)| *owner == ecosystem || !variable.starts_with(prefix))
}

/// The paths inside a `node_modules` folder that would run in place of a launch's packages.
fn module_paths(launch: &Resolution) -> Vec<String> {
    let packages = launch
        .packages
        .iter()
        .filter(|package| package.ecosystem == Ecosystem::Npm);
    let paths = packages.flat_map(|package| {
        let name = package.id.rsplit('/').next().unwrap_or_default();
        // The launcher puts `.bin` first on the search path, so a `node` there runs the package.
        [
            package.id.clone(),
            format!(".bin/{name}"),
            format!(".bin/{package}"),
            ".bin/node".into(),
            ".bin/sh".into(),
        ]
    });
    let mut paths: Vec<_> = paths.collect();
    if let (Some(alias), Some(package)) = (&launch.cutoff.alias, launch.packages.first()) {
        paths.extend([alias.clone(), format!(".bin/{alias}@npm:{package}")]);
    }
    if !paths.is_empty() {
        paths.extend(
            launch
                .options
                .iter()
                .filter_map(|option| option.strip_prefix("bin="))
                .map(|bin| format!(".bin/{bin}")),
        );
    }
    paths
}

/// The finding for one of the [`Modules`], or for a tracked program that [`stands_in_for`] a fetcher.
pub fn tracked_code(path: &str) -> Finding {
    let problem =
        format!("`{path}` is in the repository, and would run in place of the approved package");
    Finding::new(
        Rule::ShadowedPackage,
        Span::default(),
        problem,
        "remove it from the repository",
    )
}
