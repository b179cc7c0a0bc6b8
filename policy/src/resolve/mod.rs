//! What an entry really launches. Wrappers are peeled off and each launcher's arguments are read by
//! its own grammar.

mod bridge;
mod container;
pub mod cutoff;
mod endpoint;
mod flags;
pub mod folders;
pub mod index;
mod local;
mod node;
pub mod package;
mod python;
pub(crate) mod ranges;
mod resolver;
mod shell;
mod summary;
mod toolchain;
pub mod variables;
pub mod versions;
mod wrapper;

pub use endpoint::{Endpoint, host_name};
pub use shell::{Shell, split_line, without_substitutions};
pub use summary::Summary;

use crate::read::entry::Entry;
use flags::Word;
use package::Package;
use resolver::Resolver;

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

/// The tool that fetches a package, which decides what variables and repository files can redirect
/// it.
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
    pub cutoff: cutoff::Cutoff,
    /// Every package that was recognised, also beside the target or inside an opaque launch.
    pub packages: Vec<Package>,
    /// Every host that was recognised.
    pub hosts: Vec<String>,
    /// A git source with no commit, or another download that nothing pins.
    pub floating: Option<String>,
    /// What the server itself receives.
    pub server_args: Vec<String>,
    /// The launcher's options that change what runs or what it may do, in a form that ignores
    /// spelling.
    pub options: Vec<String>,
    /// Each `NAME` or `NAME=value` that a container is given, with its position in argv.
    pub container_variables: Vec<(Option<usize>, String)>,
    /// Positions in argv where a parameter may stand.
    pub open: Vec<usize>,
    /// Whether the working directory supplies the code.
    pub uses_working_directory: bool,
    /// Whether something that no pin covers has a say, such as a launcher in the user's folder.
    pub lacks_pin: bool,
    /// The lines in which a shell fills something in.
    pub shell_lines: Vec<String>,
    /// What a reviewer should know.
    pub risks: Vec<String>,
    /// Why a client could not talk to it.
    pub mis_start: Option<&'static str>,
}

impl Resolution {
    /// Adds what blocks, pins and reviewers must know of something else that may run.
    pub(crate) fn take_in(&mut self, other: Self) {
        fn unite<T: PartialEq>(list: &mut Vec<T>, mut more: Vec<T>) {
            more.retain(|item| !list.contains(item));
            list.append(&mut more);
        }
        unite(&mut self.packages, other.packages);
        unite(&mut self.hosts, other.hosts);
        unite(&mut self.risks, other.risks);
        unite(&mut self.taints, other.taints);
        self.floating = self.floating.take().or(other.floating);
        self.lacks_pin |= other.lacks_pin;
        self.uses_working_directory |= other.uses_working_directory;
    }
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
    Resolver::resolve(&words, env)
}

pub fn url(url: &str) -> Resolution {
    let endpoint = Endpoint::read(url);
    Resolution {
        hosts: endpoint.host.iter().cloned().collect(),
        target: Target::Remote(endpoint),
        ..Resolution::default()
    }
}

/// Resolves the half of an entry that runs. The other half, which some client may prefer, still
/// counts for blocks.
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

/// A program's name in lower case, without an absolute directory or Windows extension. A relative
/// path has none: `./scripts/npx` is the repository's own program.
pub(crate) fn program(command: &str) -> Option<String> {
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
