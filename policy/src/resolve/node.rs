//! npx, npm exec, pnpm dlx, yarn dlx, bunx and deno.

use super::cutoff::Cutoff;
use super::flags::{Flag, Grammar, Word, after, among};
use super::package::{Ecosystem, Package, is_plain_name, split_version};
use super::{Fetcher, Resolver, Shell, Target, local};
use crate::text::template;

/// npm's settings that are not booleans. Any other flag, known or not, leaves the next word alone.
const NPM_VALUES: &str = "-p -c -C -w -L -m -n --package --call --reg --registry --userconfig \
    --globalconfig --cache --prefix --workspace --loglevel --tag --before --enjoy-by \
    --node-options --node-arg --npm --shell --script-shell --_auth --access --also --audit-level \
    --auth-type --ca --cache-max --cache-min --cafile --cert --cidr --cpu --depth --diff \
    --diff-dst-prefix --diff-src-prefix --diff-unified --editor --expect-result-count \
    --fetch-retries --fetch-retry-factor --fetch-retry-maxtimeout --fetch-retry-mintimeout \
    --fetch-timeout --git --heading --https-proxy --include --init-author-email --init-author-name \
    --init-author-url --init-license --init-module --init-type --init-version --install-strategy \
    --key --libc --local-address --location --lockfile-version --logs-dir --logs-max --maxsockets \
    --message --min-release-age --node-gyp --noproxy --omit --only --os --otp --pack-destination \
    --preid --provenance-file --proxy --replace-registry-host --save-prefix --sbom-format \
    --sbom-type --scope --searchexclude --searchlimit --searchopts --searchstaleness \
    --tag-version-prefix --umask --user-agent --viewer --which --allow-git \
    --allow-remote --min-release-age-exclude";

const NPM: Grammar = Grammar {
    takes_value: |name| among(NPM_VALUES, name) || is_registry_flag(name),
    clusters: false,
};
const PNPM: Grammar = Grammar {
    takes_value: |name| {
        among(
            "--package --allow-build --registry -C --dir --env-file --reporter --loglevel -F --filter --store-dir",
            name,
        )
    },
    clusters: false,
};
const YARN_OR_BUN: Grammar = Grammar {
    takes_value: |name| among("-p --package --cwd --registry", name),
    clusters: false,
};
const DENO: Grammar = Grammar {
    takes_value: |name| {
        among(
            "-c --config --import-map --preload --require --cert --location --seed --ext -L --log-level",
            name,
        )
    },
    clusters: false,
};

/// npm also takes any unambiguous abbreviation of a setting.
fn abbreviates(name: &str, setting: &str, shortest: usize) -> bool {
    let name = name.trim_start_matches('-');
    name.len() >= shortest && setting.starts_with(name)
}

fn is_registry_flag(name: &str) -> bool {
    among("--reg --registry --config.registry", name) || name.ends_with(":registry")
}

pub(super) fn npx(resolver: &mut Resolver, words: &[Word]) -> Target {
    let (flags, rest) = NPM.leading(words);
    execute(resolver, Fetcher::Npm, &flags, rest)
}

pub(super) fn npm(resolver: &mut Resolver, words: &[Word]) -> Target {
    let (flags, others) = NPM.scattered(words);
    match after(&others, "exec exe x") {
        Some(rest) => execute(resolver, Fetcher::Npm, &flags, rest),
        None => local::project(resolver, words),
    }
}

pub(super) fn pnpm(resolver: &mut Resolver, words: &[Word]) -> Target {
    subcommand(resolver, Fetcher::Pnpm, PNPM, "dlx", words)
}

pub(super) fn pnpx(resolver: &mut Resolver, words: &[Word]) -> Target {
    let (flags, rest) = PNPM.leading(words);
    execute(resolver, Fetcher::Pnpm, &flags, rest)
}

pub(super) fn yarn(resolver: &mut Resolver, words: &[Word]) -> Target {
    subcommand(resolver, Fetcher::Yarn, YARN_OR_BUN, "dlx", words)
}

pub(super) fn bun(resolver: &mut Resolver, words: &[Word]) -> Target {
    subcommand(resolver, Fetcher::Bun, YARN_OR_BUN, "x", words)
}

pub(super) fn bunx(resolver: &mut Resolver, words: &[Word]) -> Target {
    let (flags, rest) = YARN_OR_BUN.leading(words);
    execute(resolver, Fetcher::Bun, &flags, rest)
}

fn subcommand(
    resolver: &mut Resolver,
    fetcher: Fetcher,
    grammar: Grammar,
    name: &str,
    words: &[Word],
) -> Target {
    let (mut flags, rest) = grammar.leading(words);
    let Some(rest) = after(rest, name) else {
        let rest = after(rest, "run").unwrap_or(rest);
        return match rest.split_first().filter(|_| fetcher == Fetcher::Bun) {
            Some((script, args)) => local::script(resolver, script.text, args),
            None => local::project(resolver, words),
        };
    };
    let (more, rest) = grammar.leading(rest);
    flags.extend(more);
    execute(resolver, fetcher, &flags, rest)
}

fn execute(resolver: &mut Resolver, fetcher: Fetcher, flags: &[Flag], rest: &[Word]) -> Target {
    let (mut specs, mut line) = (Vec::new(), None);
    if fetcher == Fetcher::Npm {
        let named = flags.iter().find(|it| among("-p --package", &it.name));
        let spec = named.map(|it| it.value).or(rest.first().map(|it| it.text));
        resolver.found.cutoff = Cutoff::of_npx(flags, spec.unwrap_or_default());
    }
    for Flag { name, value, .. } in flags {
        match &**name {
            "-p" | "--package" => specs.push(*value),
            "-c" | "--shell-mode" if fetcher == Fetcher::Pnpm => {
                line = Some(
                    rest.iter()
                        .map(|word| word.text)
                        .collect::<Vec<_>>()
                        .join(" "),
                );
            }
            "-c" | "--call" => line = Some((*value).to_owned()),
            name if is_registry_flag(name) || abbreviates(name, "registry", 3) => {
                resolver.index(name, value)
            }
            name if among("--shell --node-arg -n --npm --env-file", name)
                || [
                    ("userconfig", 5),
                    ("globalconfig", 7),
                    ("node-options", 6),
                    ("script-shell", 3),
                ]
                .iter()
                .any(|(setting, shortest)| abbreviates(name, setting, *shortest)) =>
            {
                resolver.code(name, value);
            }
            "-C" | "--prefix" | "--dir" | "--cwd" | "--cache" | "--store-dir" | "-w"
            | "--workspace" => {
                resolver.folder(name, value);
            }
            "--before" if resolver.found.cutoff.frozen_at.is_some() => {
                resolver.found.options.push(format!("{name}={value}"))
            }
            "--tag" | "--before" => {
                resolver.risk(
                    format!("{name}={value}"),
                    "steers which copy of the package is picked",
                );
            }
            _ => {}
        }
    }
    let mut sources: Vec<_> = specs.iter().map(|text| spec(resolver, text)).collect();
    if line.is_some() || sources.len() > 1 {
        for source in sources {
            if let Target::Package(package) = source {
                resolver.note(package);
            }
        }
        if let Some(line) = &line {
            resolver.side_launch(|inner| inner.line(line, Shell::Posix));
        }
        resolver.found.fetcher.get_or_insert(fetcher);
        resolver.pass(rest.get(1..).unwrap_or_default());
        return Target::Opaque(if line.is_some() {
            "it runs a shell line"
        } else {
            "it installs several packages"
        });
    }
    let Some((first, args)) = rest.split_first() else {
        return Target::NOTHING;
    };
    match sources.pop() {
        Some(source) => resolver.launch(fetcher, source, Some(first.text), args),
        None => {
            let source = spec(resolver, first.text);
            resolver.launch(fetcher, source, None, args)
        }
    }
}

/// Reads a spec as npm does: a name with a version, an alias, git, a tarball or a path.
fn spec(resolver: &mut Resolver, text: &str) -> Target {
    let mut text = text.trim();
    let (mut name, mut version) = split_version(text);
    while let Some(aliased) = version
        .and_then(|version| version.strip_prefix("npm:"))
        .or(text.strip_prefix("npm:"))
    {
        text = aliased;
        (name, version) = split_version(text);
    }
    let is_name = is_plain_name(name)
        && !name.contains(':')
        && name.matches('/').count() == usize::from(name.starts_with('@'));
    let source = version.filter(|_| is_name && name != "git").unwrap_or(text);
    let is_tarball = [".tgz", ".tar.gz", ".tar"]
        .iter()
        .any(|extension| source.ends_with(extension));
    let is_git = [
        "git+",
        "git:",
        "git@",
        "github:",
        "gitlab:",
        "bitbucket:",
        "gist:",
        "ssh:",
    ]
    .iter()
    .any(|p| source.starts_with(p))
        || source
            .split('#')
            .next()
            .is_some_and(|address| address.ends_with(".git"));
    if source.starts_with("file:")
        || source.starts_with("link:")
        || local::is_path(source)
        || (is_tarball && !source.contains("://"))
    {
        Target::Local
    } else if template::has_reference(name) {
        Target::Opaque("a variable names the package")
    } else if is_git || (source.contains('/') && !source.contains(':') && !source.starts_with('@'))
    {
        resolver.git(
            source,
            source
                .split_once('#')
                .map(|(_, revision)| revision.split("::").next().unwrap_or(revision)),
        )
    } else if !is_name || source.contains("://") {
        Target::Opaque("the package does not come from the npm registry by name")
    } else {
        Target::Package(Package::new(Ecosystem::Npm, name, version))
    }
}

pub(super) fn deno(resolver: &mut Resolver, words: &[Word]) -> Target {
    let (mut flags, rest) = DENO.leading(words);
    let (more, rest) = DENO.leading(after(rest, "run x serve").unwrap_or(rest));
    flags.extend(more);
    let Some((first, args)) = rest.split_first() else {
        return local::project(resolver, words);
    };
    for Flag { name, value, .. } in &flags {
        match &**name {
            "-c" | "--config" | "--import-map" | "--preload" | "--require" | "--env-file" => {
                resolver.code(name, value)
            }
            name if name == "-A" || name.starts_with("--allow") || name.starts_with("--deny") => {
                resolver.found.options.push(format!(
                    "{}={value}",
                    if name == "-A" { "--allow-all" } else { name }
                ));
            }
            _ => {}
        }
    }
    if let Some(specifier) = first.text.strip_prefix("npm:") {
        let specifier = specifier.trim_start_matches('/');
        let subpath = specifier
            .match_indices('/')
            .nth(usize::from(specifier.starts_with('@')))
            .map(|(at, _)| at);
        let source = spec(resolver, &specifier[..subpath.unwrap_or(specifier.len())]);
        resolver.launch(
            Fetcher::Deno,
            source,
            subpath.map(|at| &specifier[at..]),
            args,
        )
    } else if first.text.starts_with("jsr:")
        || first.text.starts_with("http:")
        || first.text.starts_with("https:")
    {
        let version = first
            .text
            .strip_prefix("jsr:")
            .map(|module| split_version(module).1?.split('/').next());
        if version.is_some_and(|version| version.and_then(|it| Ecosystem::Npm.exact(it)).is_none())
        {
            resolver.found.floating = Some(first.text.to_owned());
        }
        resolver.launch(
            Fetcher::Deno,
            Target::Opaque("the module does not come from the npm registry"),
            None,
            args,
        )
    } else {
        local::script(resolver, first.text, args)
    }
}
