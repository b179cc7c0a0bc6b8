//! The walk through a command line, which each launcher's grammar calls back into.

use super::flags::{self, Word};
use super::package::{Ecosystem, Package};
use super::{
    Fetcher, Resolution, Shell, Taint, Target, bridge, endpoint, folders, host_name, launcher,
    local, program, split_command, split_line, variables,
};

/// Wrappers inside wrappers that are followed before a launch counts as opaque.
const DEPTH: usize = 16;

pub(super) struct Resolver {
    pub found: Resolution,
    pub env: Vec<(String, String)>,
    depth: usize,
}

impl Resolver {
    pub fn resolve(words: &[Word], env: Vec<(String, String)>) -> Resolution {
        let mut resolver = Self {
            found: Resolution::default(),
            env,
            depth: 0,
        };
        let target = resolver.run(words);
        words.iter().for_each(|word| resolver.note_hosts(word.text));
        resolver.apply_variables();
        Resolution {
            target,
            ..resolver.found
        }
    }
    pub fn run(&mut self, words: &[Word]) -> Target {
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
        if folders::starts_at_home(first.text) {
            self.found.lacks_pin = true;
            self.found.risks.push(
                "its launcher is whatever the user keeps at that place in their own folder".into(),
            );
        }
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
    pub fn launch(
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
            // `@acme/mcp` and `@acme/node` are servers that only share a runner's name.
            let is_scoped_server =
                package.id.starts_with('@') && bin.is_none_or(|bin| is_own(&bin));
            if !is_scoped_server && let Some(script) = local::script_of(bin.unwrap_or(name), args) {
                return local::script(self, script, args);
            }
        }
        self.found.uses_working_directory |= source == Target::Local;
        self.pass(args);
        source
    }

    pub fn cross(&mut self, bridge: bridge::Bridge, via: Target, args: &[Word]) -> Target {
        self.found.via.get_or_insert(via);
        bridge(self, args)
    }

    /// Hands arguments to the server, and looks among them for a launch that it may start in turn.
    pub fn pass(&mut self, args: &[Word]) {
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
    pub fn side_launch(&mut self, run: impl FnOnce(&mut Resolver) -> Target) -> Resolution {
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
    pub fn line(&mut self, line: &str, shell: Shell) -> Target {
        let commands = split_line(line, shell);
        if line.contains(['$', '`']) {
            self.note_filled_in(line, shell);
        }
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

    fn note_filled_in(&mut self, line: &str, shell: Shell) {
        self.found.lacks_pin = true;
        self.found.shell_lines.push(line.to_owned());
        self.found.risks.push("its shell line is completed when it starts, so a user's variables and programs can change what it does".into());
        // Blocks must also see a package that follows a substitution.
        let whole = super::without_substitutions(line);
        for command in split_line(&whole, shell).iter().filter(|_| whole != line) {
            self.side_launch(|resolver| resolver.simple_command(command));
        }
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
    pub fn assign(&mut self, word: &str) -> bool {
        let is_name = |name: &str| {
            !name.is_empty() && !name.starts_with('-') && !name.contains([' ', '/', '\\'])
        };
        let pair = word.split_once('=').filter(|(name, _)| is_name(name));
        self.env
            .extend(pair.map(|(name, value)| (name.to_owned(), value.to_owned())));
        self.found.options.extend(pair.map(|_| word.to_owned()));
        pair.is_some()
    }

    pub fn note(&mut self, package: Package) {
        self.found.hosts.extend(package.host().and_then(host_name));
        self.found.packages.push(package);
    }

    pub fn note_hosts(&mut self, text: &str) {
        self.found.hosts.extend(endpoint::hosts_in(text));
    }

    pub fn index(&mut self, by: &str, url: &str) {
        self.found.options.push(format!("index={url}"));
        self.found.taints.push(Taint::Index {
            by: by.to_owned(),
            url: url.to_owned(),
        });
    }

    pub fn code(&mut self, by: &str, value: &str) {
        self.found.options.push(format!("{by}={value}"));
        self.found.taints.push(Taint::Code { by: by.to_owned() });
    }

    pub fn risk(&mut self, option: String, why: &str) {
        self.found.risks.push(format!("`{option}` {why}"));
        self.found.options.push(option);
    }

    /// A flag that names a folder in which the launcher may find a copy of the package.
    pub fn folder(&mut self, flag: &str, path: &str) {
        self.found.uses_working_directory |= !local::is_absolute(path);
        self.risk(
            format!("{flag}={path}"),
            "steers which copy of the package is picked",
        );
    }

    pub fn git(&mut self, source: &str, revision: Option<&str>) -> Target {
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
            if ["HOST", "HOSTNAME"].iter().any(|it| name.ends_with(it)) && !value.contains('/') {
                self.note_hosts(&format!("://{value}"));
            }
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
