//! Finds the argument that names a package, and writes another version into it.

use std::ops::Range;

use crate::resolve;
use crate::resolve::package::{Ecosystem, Package};

/// Where a word's name begins: after an alias, or after Deno's `npm:`.
fn name_start(text: &str) -> usize {
    let aliased = text.find("@npm:").map(|at| at + "@npm:".len());
    aliased
        .or(text.starts_with("npm:").then_some("npm:".len()))
        .unwrap_or(0)
}

/// Where a word's name ends, with any extras, and its version begins.
fn name_length(ecosystem: Ecosystem, text: &str) -> usize {
    let separators: &[char] = if ecosystem == Ecosystem::Pypi {
        &['@', '=', '<', '>', '~', '!', ' ']
    } else {
        &['@']
    };
    // An npm name may itself begin with `@`.
    let start = name_start(text) + 1;
    text.get(start..)
        .and_then(|rest| rest.find(separators))
        .map_or(text.len(), |at| start + at)
}

/// The position of the first argument that names the package, and the bytes within it of the name
/// and any alias.
pub fn locate(argv: &[String], package: &Package) -> Option<(usize, Range<usize>)> {
    argv.iter().enumerate().skip(1).find_map(|(at, word)| {
        let start = if word.starts_with('-') {
            word.find('=')? + 1
        } else {
            0
        };
        let text = &word[start..];
        let name = &text[..name_length(package.ecosystem, text)];
        let named = match package.ecosystem {
            Ecosystem::Oci => Package::image(text),
            ecosystem => {
                let version = text[name.len()..].trim_start_matches('@');
                let version = version
                    .strip_prefix("==")
                    .filter(|rest| !rest.starts_with('='))
                    .unwrap_or(version);
                Package::new(
                    ecosystem,
                    name[name_start(name)..].split('[').next()?,
                    Some(version),
                )
            }
        };
        (named.id == package.id && named.exact == package.exact)
            .then_some((at, start..start + name.len()))
    })
}

/// The argv with an exact version or a digest in place of the package's own. None where that cannot
/// be done with certainty, as inside a shell line.
pub fn repin(argv: &[String], package: &Package, version: &str) -> Option<Vec<String>> {
    let (at, name) = locate(argv, package)?;
    let (kept, rest) = argv[at].split_at(name.end);
    let separator = if package.ecosystem == Ecosystem::Pypi && !rest.starts_with('@') {
        "=="
    } else {
        "@"
    };
    let mut pinned = argv.to_vec();
    pinned[at] = format!("{kept}{separator}{version}");
    let [before, after] =
        [argv, &pinned].map(|argv| resolve::command(argv.iter().map(String::as_str), []));
    let wanted = package.ecosystem.exact(version)?;
    let has_it = after
        .packages
        .iter()
        .any(|other| other.id == package.id && other.exact.as_ref() == Some(&wanted));
    (has_it && before.server_args == after.server_args).then_some(pinned)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repinned(line: &str, version: &str) -> Option<String> {
        let argv = crate::snippet::words(line).unwrap();
        let package = resolve::command(argv.iter().map(String::as_str), [])
            .packages
            .remove(0);
        repin(&argv, &package, version).map(|argv| argv.join(" "))
    }

    #[test]
    fn writes_the_version_as_each_launcher_takes_it() {
        for (line, expected) in [
            (
                "npx -y @scope/notes@latest notes",
                "npx -y @scope/notes@2.0.0 notes",
            ),
            (
                "npx --package=notes@1.0.0 notes",
                "npx --package=notes@2.0.0 notes",
            ),
            ("npx notes", "npx notes@2.0.0"),
            (
                "deno run -A npm:@scope/notes",
                "deno run -A npm:@scope/notes@2.0.0",
            ),
            ("uvx My_Notes[cli]>=1 --x", "uvx My_Notes[cli]==2.0.0 --x"),
            ("uvx notes@latest", "uvx notes@2.0.0"),
            (
                "uvx --from notes==1.0 notes",
                "uvx --from notes==2.0.0 notes",
            ),
        ] {
            assert_eq!(repinned(line, "2.0.0").as_deref(), Some(expected));
        }
        let digest = format!("sha256:{}", "a".repeat(64));
        let image = "docker run -i --rm -e A images.example.com:5000/notes:1";
        assert_eq!(repinned(image, &digest), Some(format!("{image}@{digest}")));
    }

    #[test]
    fn leaves_alone_what_it_cannot_pin_with_certainty() {
        assert_eq!(repinned("sh -c 'npx notes@latest'", "2.0.0"), None);
        assert_eq!(repinned("npx notes", "2.0.0 || 3"), None);
    }
}
