//! uvx, uv run, pipx and python.

use super::cutoff::Cutoff;
use super::flags::{Flag, Grammar, Word, after, among};
use super::package::{Ecosystem, Package};
use super::{Fetcher, Resolver, Target, index, local};
use crate::text::template;

const UV_INDEXES: &str = "--index --default-index -i --index-url --extra-index-url -f --find-links";
const UV_CODE: &str = "--with-editable --with-requirements --config-file --overrides --env-file";
const UV_OTHER_VALUES: &str = "--from -w --with -p --python -c --constraints --constraint -b \
    --build-constraints -C --config-setting --config-settings-package -P --upgrade-package \
    --directory --project --cache-dir --exclude-newer --exclude-newer-package --prerelease \
    --resolution --index-strategy --python-platform --python-preference --link-mode \
    --allow-insecure-host --trusted-host --color --keyring-provider --fork-strategy \
    --refresh-package --reinstall-package --no-build-package --no-binary-package \
    --no-build-isolation-package --torch-backend --package --extra --group --no-group --only-group \
    --no-extra --preview-features";

const UV: Grammar = Grammar {
    takes_value: |name| {
        [UV_INDEXES, UV_CODE, UV_OTHER_VALUES]
            .iter()
            .any(|names| among(names, name))
    },
    clusters: true,
};
const PIPX: Grammar = Grammar {
    takes_value: |name| {
        among(
            "--spec --with --python --python-args --backend -i --index-url --pip-args",
            name,
        )
    },
    clusters: false,
};
const PYTHON: Grammar = Grammar {
    takes_value: |name| among("-W -X -m -c", name),
    clusters: true,
};

pub(super) fn uvx(resolver: &mut Resolver, words: &[Word]) -> Target {
    let (flags, rest) = UV.leading(words);
    run_tool(resolver, Fetcher::Uvx, &flags, rest)
}

pub(super) fn uv(resolver: &mut Resolver, words: &[Word]) -> Target {
    let (mut flags, rest) = UV.leading(words);
    let tool = after(rest, "tool").map(|rest| UV.leading(rest));
    let is_tool = tool.is_some();
    let (between, rest) = tool.unwrap_or((Vec::new(), rest));
    let Some(rest) = after(rest, "run uvx") else {
        return local::project(resolver, words);
    };
    let (more, rest) = UV.leading(rest);
    flags.extend(between.into_iter().chain(more));
    if is_tool {
        run_tool(resolver, Fetcher::Uvx, &flags, rest)
    } else {
        run_project(resolver, &flags, rest)
    }
}

pub(super) fn pipx(resolver: &mut Resolver, words: &[Word]) -> Target {
    let Some(rest) = after(PIPX.leading(words).1, "run") else {
        return local::project(resolver, words);
    };
    let (flags, rest) = PIPX.leading(rest);
    match rest.split_first() {
        Some((app, args)) if flags.iter().any(|flag| flag.name == "--path") => {
            local::script(resolver, app.text, args)
        }
        _ => run_tool(resolver, Fetcher::Pipx, &flags, rest),
    }
}

pub(super) fn python(resolver: &mut Resolver, words: &[Word]) -> Target {
    let module = words.iter().position(|word| word.text.starts_with("-m"));
    let (own, args) = words.split_at(module.map_or(words.len(), |at| {
        words
            .len()
            .min(at + 1 + usize::from(words[at].text == "-m"))
    }));
    let (flags, rest) = PYTHON.leading(own);
    if let Some((script, _)) = rest.split_first() {
        return local::script(resolver, script.text, &words[own.len() - rest.len() + 1..]);
    }
    match flags
        .iter()
        .find(|flag| flag.name == "-m")
        .map(|flag| flag.value)
    {
        Some("pipx") => pipx(resolver, args),
        Some("uv") => uv(resolver, args),
        _ => {
            // Unless isolated, Python imports from the working directory first.
            resolver.found.uses_working_directory |=
                !flags.iter().any(|flag| among("-I -P", &flag.name));
            resolver.pass(args);
            Target::Local
        }
    }
}

/// Applies the flags that both uv and pipx know, and returns what `--with` adds.
fn apply(resolver: &mut Resolver, flags: &[Flag]) -> Vec<Target> {
    let mut added = Vec::new();
    for Flag { name, value, .. } in flags {
        match &**name {
            "-w" | "--with" => {
                added.extend(split_requirements(value).map(|text| requirement(resolver, text)))
            }
            name if among(UV_INDEXES, name) => resolver.index(name, index::without_label(value)),
            name if among(UV_CODE, name) || among("--pip-args --python-args", name) => {
                resolver.code(name, value)
            }
            "-p" | "--python" if local::is_path(value) && !local::is_absolute(value) => {
                resolver.code(name, value)
            }
            "--cache-dir" => resolver.folder(name, value),
            "--allow-insecure-host" | "--trusted-host" => {
                resolver.risk(format!("{name}={value}"), "turns off certificate checks")
            }
            "-c" | "--constraints" | "--exclude-newer" => {
                resolver.found.options.push(format!("{name}={value}"))
            }
            _ => {}
        }
    }
    added
}

/// `--with a,b` names two packages, but the commas of `a>=1,<2` and `a[x,y]` belong to one.
fn split_requirements(value: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut next) = (0, value.chars().skip(1));
    value.split(move |c: char| {
        let starts_name = next
            .next()
            .is_some_and(|next| next.is_alphanumeric() || next == ' ');
        depth += i32::from(c == '[') - i32::from(c == ']');
        c == ',' && depth == 0 && starts_name
    })
}

fn install_extras(resolver: &mut Resolver, added: Vec<Target>) {
    for target in added {
        match target {
            Target::Package(package) => {
                resolver.found.options.push(format!(
                    "with={}@{}",
                    package.id,
                    package.exact.as_deref().unwrap_or_default()
                ));
                resolver.note(package);
            }
            other => {
                resolver.found.uses_working_directory |= other == Target::Local;
                resolver.code("--with", &format!("{other:?}"));
            }
        }
    }
}

fn run_tool(resolver: &mut Resolver, fetcher: Fetcher, flags: &[Flag], rest: &[Word]) -> Target {
    let added = apply(resolver, flags);
    install_extras(resolver, added);
    if fetcher == Fetcher::Uvx {
        resolver.found.cutoff = Cutoff::of_uvx(flags);
    }
    let Some((first, args)) = rest.split_first() else {
        return Target::NOTHING;
    };
    let from = flags
        .iter()
        .rfind(|flag| among("--from --spec", &flag.name))
        .map(|flag| flag.value);
    let spec = from.unwrap_or(first.text);
    resolver.found.options.extend(
        spec.split_once('[')
            .and_then(|(_, rest)| rest.split_once(']'))
            .map(|(e, _)| format!("extras={e}")),
    );
    let source = requirement(resolver, spec);
    resolver.launch(fetcher, source, from.map(|_| first.text), args)
}

/// `uv run` starts the local project, unless the command is a package that `--with` brings.
fn run_project(resolver: &mut Resolver, flags: &[Flag], rest: &[Word]) -> Target {
    let mut added = apply(resolver, flags);
    let Some((first, args)) = rest.split_first() else {
        return local::project(resolver, rest);
    };
    let command = Package::new(Ecosystem::Pypi, first.text, None).id;
    let own = added
        .iter()
        .position(|target| matches!(target, Target::Package(package) if package.id == command));
    let source = own.map(|at| added.remove(at));
    install_extras(resolver, added);
    let is_elsewhere =
        |flag: &Flag| among("--directory --project", &flag.name) && local::is_absolute(flag.value);
    let has_project = !flags.iter().any(|flag| flag.name == "--no-project");
    let target = match source {
        Some(source) => resolver.launch(Fetcher::UvRun, source, None, args),
        None if first.text.contains("://") => resolver.launch(
            Fetcher::UvRun,
            Target::Opaque("it runs a script from a URL"),
            None,
            args,
        ),
        None => local::script(resolver, first.text, args),
    };
    resolver.found.uses_working_directory =
        !flags.iter().any(is_elsewhere) && (has_project || resolver.found.uses_working_directory);
    target
}

/// Reads `name`, `name@V`, a PEP 508 requirement, a URL or a path.
fn requirement(resolver: &mut Resolver, text: &str) -> Target {
    let text = text.trim();
    let end = text
        .find(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '-' | '_' | '.'))
        .unwrap_or(text.len());
    let (name, rest) = text.split_at(end);
    let rest = rest.trim_start();
    let rest = rest
        .strip_prefix('[')
        .and_then(|rest| rest.split_once(']'))
        .map_or(rest, |(_, rest)| rest)
        .trim_start();
    let source = rest.strip_prefix('@').map_or(text, str::trim_start);
    let is_archive = [".whl", ".tar.gz", ".zip", ".py"]
        .iter()
        .any(|extension| source.ends_with(extension));
    if source.starts_with("git+") {
        let address = source.split('#').next().unwrap_or(source);
        return resolver.git(
            source,
            address.rsplit_once('@').map(|(_, revision)| revision),
        );
    }
    if source.contains("://") && !source.starts_with("file:") {
        return Target::Opaque("the package is downloaded from a URL");
    }
    if source.starts_with("file:")
        || local::is_path(source)
        || source.contains(['/', '\\'])
        || is_archive
    {
        return Target::Local;
    }
    let rest = rest
        .split(';')
        .next()
        .unwrap_or(rest)
        .trim()
        .trim_start_matches('(')
        .trim_end_matches(')');
    if name.is_empty() || !(rest.is_empty() || rest.starts_with(['@', '=', '<', '>', '~', '!'])) {
        return Target::Opaque(if template::has_reference(text) {
            "a variable names the package"
        } else {
            "its package is unreadable"
        });
    }
    let version = ["===", "==", "@"]
        .iter()
        .find_map(|operator| rest.strip_prefix(operator))
        .unwrap_or(rest);
    Target::Package(Package::new(Ecosystem::Pypi, name, Some(version)))
}
