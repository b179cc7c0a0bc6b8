//! What an entry really launches. Wrappers are peeled off and each launcher's arguments are read by its own grammar.

mod bridge;
mod container;
mod endpoint;
mod flags;
pub mod index;
mod local;
mod node;
pub mod package;
mod python;
mod shell;
mod toolchain;
pub mod variables;
pub mod versions;
mod wrapper;

use package::{Ecosystem, Package};
use serde::Serialize;

pub use endpoint::{Endpoint, host_name};
pub use shell::{Shell, split_line};

use crate::read::entry::Entry;
use flags::Word;

/// Wrappers inside wrappers that are followed before a launch counts as opaque.
const DEPTH: usize = 16;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Target {
    Package(Package),
    Remote(Endpoint),
    /// A package fetched from git, at a full commit hash or not.
    Git {
        source: String,
        at_commit: bool,
    },
    /// A script or binary on the machine.
    #[default]
    Local,
    /// Not one public artifact, for the reason given.
    Opaque(&'static str),
}

impl Target {
    /// A launcher with no package or image.
    pub const NOTHING: Self = Self::Opaque("it names nothing to run");
}

/// The tool that fetches a package, which decides what variables and repository files can redirect it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fetcher {
    Npm,
    Pnpm,
    Yarn,
    Bun,
    Deno,
    Uvx,
    UvRun,
    Pipx,
    Container,
    Dotnet,
    Go,
}

impl Fetcher {
    pub const ALL: [Self; 11] = {
        use Fetcher::*;
        [
            Npm, Pnpm, Yarn, Bun, Deno, Uvx, UvRun, Pipx, Container, Dotnet, Go,
        ]
    };
}

/// Something beside the package's name that changes which code runs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Taint {
    /// The flag or variable `by` names a package index.
    Index { by: String, url: String },
    /// The flag or variable adds code, or settings that could.
    Code { by: String },
}

#[derive(Debug, Clone, Default)]
pub struct Resolution {
    pub target: Target,
    /// The bridge in front of the target, such as `mcp-remote`.
    pub via: Option<Target>,
    pub fetcher: Option<Fetcher>,
    pub taints: Vec<Taint>,
    /// Every package that was recognised, also beside the target or inside an opaque launch.
    pub packages: Vec<Package>,
    /// Every host that was recognised.
    pub hosts: Vec<String>,
    /// A git source with no commit, or another download that nothing pins.
    pub floating: Option<String>,
    /// What the server itself receives.
    pub server_args: Vec<String>,
    /// The launcher's options that change what runs or what it may do, in a form that ignores spelling.
    pub options: Vec<String>,
    /// Positions in argv where a parameter may stand.
    pub open: Vec<usize>,
    /// Whether the working directory supplies the code.
    pub uses_working_directory: bool,
    /// What a reviewer should know.
    pub risks: Vec<String>,
    /// Why a client could not talk to it.
    pub mis_start: Option<&'static str>,
}

/// Resolves a command with the variables that it is given.
pub fn command<'a>(
    argv: impl IntoIterator<Item = &'a str>,
    env: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Resolution {
    let words: Vec<_> = argv
        .into_iter()
        .enumerate()
        .map(|(at, text)| Word { text, at: Some(at) })
        .collect();
    let env = env
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect();
    let mut resolver = Resolver {
        found: Resolution::default(),
        env,
        depth: 0,
    };
    let target = resolver.run(&words);
    words.iter().for_each(|word| resolver.note_hosts(word.text));
    resolver.apply_variables();
    Resolution {
        target,
        ..resolver.found
    }
}

pub fn url(url: &str) -> Resolution {
    let endpoint = Endpoint::read(url);
    Resolution {
        hosts: endpoint.host.iter().cloned().collect(),
        target: Target::Remote(endpoint),
        ..Resolution::default()
    }
}

/// Resolves the half of an entry that runs. The other half, which some client may prefer, still counts for blocks.
pub fn entry(entry: &Entry) -> Resolution {
    let local = || {
        command(
            entry.argv.iter().map(|word| word.value),
            entry.env.iter().map(|pair| (pair.name, &*pair.value)),
        )
    };
    let mut found = match entry.url() {
        Some(address) if entry.argv.is_empty() => url(address.value),
        Some(address) => {
            let Resolution {
                packages, hosts, ..
            } = local();
            Resolution {
                packages,
                hosts,
                ..url(address.value)
            }
        }
        None if entry.argv.is_empty() => Resolution {
            target: Target::Opaque("it has no command or URL"),
            ..Resolution::default()
        },
        None => local(),
    };
    if !entry.argv.is_empty() || entry.urls.len() > 1 {
        found.hosts.extend(
            entry
                .urls
                .iter()
                .filter_map(|address| Endpoint::read(address.value).host),
        );
    }
    found
}

/// The words of a command that is written as one string with its arguments, as some clients allow.
pub fn split_command(command: &str) -> Option<Vec<String>> {
    let (first, _) = command.trim().split_once(char::is_whitespace)?;
    let is_bare = !first.contains(['/', '\\']);
    let is_launcher = program(first).is_some_and(|name| launcher(&name).is_some());
    let shell = if command.contains('\\') {
        Shell::Cmd
    } else {
        Shell::Posix
    };
    let mut commands = split_line(command, shell);
    ((is_bare || is_launcher) && commands.len() == 1).then(|| commands.remove(0))
}

/// The argv behind `cmd /c`, when it is spelt in separate words.
pub fn without_cmd<S: AsRef<str>>(argv: &[S]) -> Option<&[S]> {
    match argv {
        [cmd, switch, rest @ ..] if !rest.is_empty() => (program(cmd.as_ref())? == "cmd"
            && switch.as_ref().eq_ignore_ascii_case("/c"))
        .then_some(rest),
        _ => None,
    }
}

/// A program's name in lower case, without an absolute directory or Windows extension. A relative path has none:
/// `./scripts/npx` is the repository's own program.
fn program(command: &str) -> Option<String> {
    let base = command.rsplit(['/', '\\']).next()?;
    if base.len() < command.len() && !local::is_absolute(command) {
        return None;
    }
    let mut name = base.to_ascii_lowercase();
    if [".exe", ".cmd", ".bat", ".ps1"]
        .iter()
        .any(|extension| name.ends_with(extension))
    {
        name.truncate(name.len() - 4);
    }
    Some(name)
}

type Launcher = fn(&mut Resolver, &[Word]) -> Target;

fn launcher(name: &str) -> Option<Launcher> {
    Some(match name {
        "npx" => node::npx,
        "npm" => node::npm,
        "pnpm" => node::pnpm,
        "pnpx" | "pnx" => node::pnpx,
        "yarn" => node::yarn,
        "bun" => node::bun,
        "bunx" => node::bunx,
        "deno" => node::deno,
        "uv" => python::uv,
        "uvx" => python::uvx,
        "pipx" => python::pipx,
        "docker" | "podman" | "nerdctl" | "finch" => container::run,
        "dnx" => toolchain::dnx,
        "dotnet" => toolchain::dotnet,
        "go" => toolchain::go,
        "sh" | "bash" | "zsh" | "dash" | "ash" | "ksh" | "fish" => wrapper::posix_shell,
        "cmd" => wrapper::cmd,
        "powershell" | "pwsh" => wrapper::powershell,
        "wsl" => wrapper::wsl,
        "env" => wrapper::env,
        "op" => wrapper::op,
        "mise" => wrapper::mise,
        _ if name == "py"
            || name
                .strip_prefix("python")
                .is_some_and(|v| v.bytes().all(|b| b.is_ascii_digit() || b == b'.')) =>
        {
            python::python
        }
        _ => return None,
    })
}

struct Resolver {
    found: Resolution,
    env: Vec<(String, String)>,
    depth: usize,
}

impl Resolver {
    fn run(&mut self, words: &[Word]) -> Target {
        let Some((first, rest)) = words.split_first() else {
            return Target::Opaque("it has no command");
        };
        if self.depth >= DEPTH {
            self.found.packages.extend(
                words
                    .iter()
                    .flat_map(|word| word.text.split_whitespace())
                    .flat_map(any_package),
            );
            return Target::Opaque("it nests too many wrappers");
        }
        self.depth += 1;
        let name = program(first.text);
        let target = if let Some(launcher) = name.as_deref().and_then(launcher) {
            launcher(self, rest)
        } else if let Some(split) = split_command(first.text).filter(|split| split.len() > 1) {
            self.run(&[flags::unplaced(&split).as_slice(), rest].concat())
        } else if first
            .text
            .trim()
            .split_once(' ')
            .is_some_and(|(word, _)| !word.contains(['/', '\\']))
        {
            self.line(first.text, Shell::Posix)
        } else if let Some(bridge) = name.as_deref().and_then(bridge::by_program) {
            self.cross(bridge, Target::Local, rest)
        } else {
            local::program(self, *first, rest)
        };
        self.depth -= 1;
        target
    }

    /// A package that is about to run with these arguments, under its own command or under `bin`.
    fn launch(
        &mut self,
        fetcher: Fetcher,
        source: Target,
        bin: Option<&str>,
        args: &[Word],
    ) -> Target {
        self.found.fetcher.get_or_insert(fetcher);
        if let Target::Package(package) = &source {
            self.note(package.clone());
            let name = package.id.rsplit('/').next().unwrap_or_default();
            let is_own = |bin: &&str| Package::new(package.ecosystem, bin, None).id == name;
            self.found.options.extend(
                bin.filter(|bin| !is_own(bin))
                    .map(|bin| format!("bin={bin}")),
            );
            if let Some(bridge) = bridge::by_package(package) {
                return self.cross(bridge, source, args);
            }
            if let Some(script) = local::script_of(bin.unwrap_or(name), args) {
                return local::script(self, script, args);
            }
        }
        self.found.uses_working_directory |= source == Target::Local;
        self.pass(args);
        source
    }

    fn cross(&mut self, bridge: bridge::Bridge, via: Target, args: &[Word]) -> Target {
        self.found.via.get_or_insert(via);
        bridge(self, args)
    }

    /// Hands arguments to the server, and looks among them for a launch that it may start in turn.
    fn pass(&mut self, args: &[Word]) {
        self.found.server_args = args.iter().map(|word| word.text.to_owned()).collect();
        let launches = |word: &Word| {
            let first = word.text.split(' ').next().unwrap_or_default();
            first.len() < 256 && program(first).is_some_and(|name| launcher(&name).is_some())
        };
        let inner = args
            .iter()
            .position(launches)
            .map_or((args.len(), Vec::new()), |at| {
                let seen = self.side_launch(|resolver| resolver.run(&args[at..]));
                if seen.packages.is_empty() && seen.floating.is_none() {
                    (args.len(), Vec::new())
                } else {
                    (at, seen.open)
                }
            });
        self.found.open.extend(
            args[..inner.0]
                .iter()
                .filter_map(|word| word.at)
                .chain(inner.1),
        );
    }

    /// Resolves a side launch, keeping what blocks and pins need to know of it.
    fn side_launch(&mut self, run: impl FnOnce(&mut Resolver) -> Target) -> Resolution {
        let mut inner = Resolver {
            found: Resolution::default(),
            env: Vec::new(),
            depth: self.depth,
        };
        run(&mut inner);
        inner.apply_variables();
        self.found
            .packages
            .extend(inner.found.packages.iter().cloned());
        self.found.hosts.append(&mut inner.found.hosts);
        self.found.taints.extend(
            inner
                .found
                .taints
                .drain(..)
                .filter(|taint| matches!(taint, Taint::Index { .. })),
        );
        self.found.floating = self.found.floating.take().or(inner.found.floating.clone());
        inner.found
    }

    /// A line that a shell reads. One simple command is unwrapped.
    fn line(&mut self, line: &str, shell: Shell) -> Target {
        let commands = split_line(line, shell);
        if let [only] = commands.as_slice() {
            return self.simple_command(only);
        }
        for command in &commands {
            let seen = self.side_launch(|resolver| resolver.simple_command(command));
            self.found.uses_working_directory |= seen.uses_working_directory;
        }
        self.found.server_args = vec![line.to_owned()];
        Target::Opaque("it is a shell line with several commands")
    }

    fn simple_command(&mut self, command: &[String]) -> Target {
        let words = flags::unplaced(command);
        let mut rest = words.as_slice();
        while let Some((first, after)) = rest.split_first() {
            if !matches!(first.text, "exec" | "call") && !self.assign(first.text) {
                break;
            }
            rest = after;
        }
        self.run(rest)
    }

    /// Takes a `NAME=value` word as a variable.
    fn assign(&mut self, word: &str) -> bool {
        let is_name = |name: &str| {
            !name.is_empty() && !name.starts_with('-') && !name.contains([' ', '/', '\\'])
        };
        let pair = word.split_once('=').filter(|(name, _)| is_name(name));
        self.env
            .extend(pair.map(|(name, value)| (name.to_owned(), value.to_owned())));
        self.found.options.extend(pair.map(|_| word.to_owned()));
        pair.is_some()
    }

    fn note(&mut self, package: Package) {
        self.found.hosts.extend(package.host().and_then(host_name));
        self.found.packages.push(package);
    }

    fn note_hosts(&mut self, text: &str) {
        self.found.hosts.extend(endpoint::hosts_in(text));
    }

    fn index(&mut self, by: &str, url: &str) {
        self.found.options.push(format!("index={url}"));
        self.found.taints.push(Taint::Index {
            by: by.to_owned(),
            url: url.to_owned(),
        });
    }

    fn code(&mut self, by: &str, value: &str) {
        self.found.options.push(format!("{by}={value}"));
        self.found.taints.push(Taint::Code { by: by.to_owned() });
    }

    fn risk(&mut self, option: String, why: &str) {
        self.found.risks.push(format!("`{option}` {why}"));
        self.found.options.push(option);
    }

    /// A flag that names a folder in which the launcher may find a copy of the package.
    fn folder(&mut self, flag: &str, path: &str) {
        self.found.uses_working_directory |= !local::is_absolute(path);
        self.risk(
            format!("{flag}={path}"),
            "steers which copy of the package is picked",
        );
    }

    fn git(&mut self, source: &str, revision: Option<&str>) -> Target {
        let at_commit =
            revision.is_some_and(|revision| crate::resolve::package::is_hex(revision, 40));
        if !at_commit {
            self.found.floating = Some(source.to_owned());
        }
        self.found.hosts.extend(
            source
                .strip_prefix("git@")
                .and_then(|rest| host_name(rest.split(':').next()?)),
        );
        Target::Git {
            source: source.to_owned(),
            at_commit,
        }
    }

    fn apply_variables(&mut self) {
        for (name, value) in std::mem::take(&mut self.env) {
            self.note_hosts(&value);
            match variables::effect(&name, &value, self.found.fetcher) {
                Some(variables::Effect::Index) => self.found.taints.push(Taint::Index {
                    by: name,
                    url: value,
                }),
                Some(variables::Effect::Code) => self.found.taints.push(Taint::Code { by: name }),
                Some(variables::Effect::Lookup) => {
                    self.found.uses_working_directory |= variables::finds_code_here(&name, &value);
                    self.found
                        .risks
                        .push(format!("`{name}` changes where programs or code are found"))
                }
                None => {}
            }
        }
    }
}

/// A word read as a package of each kind that it could be, for when its launcher is out of reach.
fn any_package(word: &str) -> [Package; 3] {
    let word = word.trim_matches(['"', '\'', '\\']);
    let name = crate::resolve::package::split_version(word.split("==").next().unwrap_or(word)).0;
    [
        Package::new(Ecosystem::Npm, name, None),
        Package::new(Ecosystem::Pypi, name, None),
        Package::image(word),
    ]
}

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
