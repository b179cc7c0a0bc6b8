//! dnx and go run.

use super::flags::{Flag, Grammar, Word, after, among};
use super::package::{Ecosystem, Package, is_plain_name, split_version};
use super::{Fetcher, Resolver, Target, local};

const DNX: Grammar = Grammar {
    takes_value: |name| {
        among(
            "--version --source --add-source --configfile -a --arch -v --verbosity --framework",
            name,
        )
    },
    clusters: false,
};
const DNX_SWITCHES: &str = "-y --yes --prerelease --interactive --allow-roll-forward --ignore-failed-sources --no-http-cache";
const GO: Grammar = Grammar {
    takes_value: |name| {
        let values = "C tags ldflags gcflags asmflags mod modfile exec toolexec overlay p buildmode compiler pgo pkgdir";
        among(values, name.trim_start_matches('-'))
    },
    clusters: false,
};

pub(super) fn dotnet(resolver: &mut Resolver, words: &[Word]) -> Target {
    match (
        after(words, "dnx").or_else(|| after(after(words, "tool")?, "exec execute")),
        words.split_first(),
    ) {
        (Some(rest), _) => dnx(resolver, rest),
        (None, Some((assembly, args))) if local::is_absolute(assembly.text) => {
            local::script(resolver, assembly.text, args)
        }
        (None, _) => local::project(resolver, words),
    }
}

pub(super) fn dnx(resolver: &mut Resolver, words: &[Word]) -> Target {
    let (flags, mut others) = DNX.scattered(words);
    let mut version = None;
    for Flag { name, value, at } in &flags {
        match &**name {
            "--version" => version = Some(*value),
            "--source" | "--add-source" => resolver.index(name, value),
            "--configfile" => resolver.code(name, value),
            name if (DNX.takes_value)(name) || among(DNX_SWITCHES, name) => {}
            // dnx passes on the flags that it does not know.
            _ => others.extend(
                words
                    .iter()
                    .find(|word| word.at == *at && word.text.starts_with(&**name)),
            ),
        }
    }
    let Some((first, args)) = others.split_first() else {
        return Target::NOTHING;
    };
    let (name, inline) = split_version(first.text);
    let source = if is_plain_name(name) {
        Target::Package(Package::new(Ecosystem::Nuget, name, inline.or(version)))
    } else {
        Target::Opaque("a variable names the package")
    };
    resolver.launch(Fetcher::Dotnet, source, None, args)
}

pub(super) fn go(resolver: &mut Resolver, words: &[Word]) -> Target {
    let Some(rest) = after(GO.leading(words).1, "run") else {
        return local::project(resolver, words);
    };
    let (flags, rest) = GO.leading(rest);
    let Some((first, args)) = rest.split_first() else {
        return local::project(resolver, words);
    };
    let (path, Some(version)) = split_version(first.text) else {
        return local::project(resolver, rest);
    };
    for Flag { name, value, .. } in &flags {
        match name.trim_start_matches('-') {
            "exec" | "toolexec" | "overlay" => resolver.code(name, value),
            option => resolver.found.options.push(format!("{option}={value}")),
        }
    }
    let source = if is_plain_name(path) {
        Target::Package(Package::new(Ecosystem::Go, path, Some(version)))
    } else {
        Target::Opaque("a variable names the package")
    };
    resolver.launch(Fetcher::Go, source, None, args)
}
