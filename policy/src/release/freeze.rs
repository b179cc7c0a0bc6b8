//! Writes a cut-off time into an npx or uvx launch, so that clients' exact matching holds its
//! dependencies still, and takes it out again.

use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::{Launch, locate};
use crate::resolve::cutoff::ALIAS_PREFIX;
use crate::resolve::{self, Fetcher, Resolution, Target};
use crate::text::{command_line, short_sha256};

fn resolved(argv: &[String]) -> Resolution {
    resolve::command(argv.iter().map(String::as_str), [])
}

/// Only a launcher that is the command itself has flags that can be rewritten with certainty.
fn launcher(argv: &[String]) -> Option<Fetcher> {
    match resolve::program(argv.first()?)?.as_str() {
        "npx" => Some(Fetcher::Npm),
        "uvx" => Some(Fetcher::Uvx),
        _ => None,
    }
}

fn with_flags(mut argv: Vec<String>, flags: impl IntoIterator<Item = String>) -> Vec<String> {
    let stays_first = |word: &&String| matches!(word.as_str(), "-y" | "--yes" | "--ignore-scripts");
    let at = 1 + argv[1..].iter().take_while(stays_first).count();
    argv.splice(at..at, flags);
    argv
}

/// The argv with its dependencies as of this time. None unless it is npx or uvx with exact versions.
pub fn freeze(argv: &[String], time: i64) -> Option<Vec<String>> {
    let mut floating = thaw(argv);
    let before = resolved(&floating);
    let Target::Package(package) = &before.target else {
        return None;
    };
    let written = OffsetDateTime::from_unix_timestamp(time)
        .ok()?
        .format(&Rfc3339)
        .ok()?;
    let flags = if launcher(argv)? == Fetcher::Npm {
        let (at, name) = locate(&floating, package)?;
        let id = short_sha256(format!("{written} {}", before.cutoff.skips_scripts));
        floating[at].insert_str(name.start, &format!("{ALIAS_PREFIX}{id:.8}@npm:"));
        [
            "--min-release-age-exclude=".into(),
            format!("--before={written}"),
        ]
    } else {
        ["--isolated".into(), format!("--exclude-newer={written}")]
    };
    let new_flags = flags
        .into_iter()
        .filter(|flag| flag != "--isolated" || !own_words(&floating, &before).contains(flag));
    let frozen = with_flags(floating.clone(), new_flags);
    let after = resolved(&frozen);
    let is_same_launch =
        (&after.target, &after.server_args) == (&before.target, &before.server_args);
    (is_same_launch && after.frozen_at() == Some(time)).then_some(frozen)
}

/// The launcher and its arguments, without the server's.
fn own_words<'a>(argv: &'a [String], launch: &Resolution) -> &'a [String] {
    &argv[..argv.len().saturating_sub(launch.server_args.len())]
}

/// The argv without what [`freeze`] adds. One that is not frozen stays as it is.
pub fn thaw(argv: &[String]) -> Vec<String> {
    let launch = resolved(argv);
    if launch.cutoff.frozen_at.is_none() || launcher(argv).is_none() {
        return argv.to_vec();
    }
    let alias = launch.cutoff.alias.as_ref().map(|it| format!("{it}@npm:"));
    let own = own_words(argv, &launch);
    let (mut words, mut thawed) = (own.iter(), Vec::new());
    while let Some(word) = words.next() {
        match word.split('=').next().unwrap_or_default() {
            "--before" | "--exclude-newer" | "--min-release-age-exclude" if !word.contains('=') => {
                words.next();
            }
            "--before" | "--exclude-newer" | "--min-release-age-exclude" | "--isolated" => {}
            _ => thawed.push(
                alias
                    .as_ref()
                    .map_or_else(|| word.clone(), |it| word.replacen(it, "", 1)),
            ),
        }
    }
    thawed.extend_from_slice(&argv[own.len()..]);
    thawed
}

/// The argv with the flag by which no install script or build runs. None if it has it already.
pub fn skip_scripts(argv: &[String]) -> Option<Vec<String>> {
    let cutoff = Some(resolved(argv).cutoff).filter(|it| !it.skips_scripts)?;
    let flag = match launcher(argv)? {
        Fetcher::Npm => "--ignore-scripts",
        _ => "--no-build",
    };
    let skipping = with_flags(thaw(argv), [flag.into()]);
    match cutoff.frozen_at {
        Some(time) => freeze(&skipping, time),
        None => Some(skipping),
    }
}

impl Launch {
    /// The command line or URL, without the flags that freeze it.
    pub fn short_line(&self) -> String {
        self.url()
            .map_or_else(|| command_line(&thaw(self.argv())), str::to_owned)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::release::{Pin, repin};
    use crate::snippet::words;

    const TIME: i64 = 1_764_115_200;

    #[test]
    fn a_frozen_launch_thaws_to_what_it_was() {
        for (line, frozen) in [
            (
                "npx -y @acme/notes@1.0.0 --before=x",
                "npx -y --min-release-age-exclude= --before=T ID@npm:@acme/notes@1.0.0 --before=x",
            ),
            (
                "npx -p notes@1.0.0 serve",
                "npx --min-release-age-exclude= --before=T -p ID@npm:notes@1.0.0 serve",
            ),
            (
                "npx --package=notes@1.0.0 serve",
                "npx --min-release-age-exclude= --before=T --package=ID@npm:notes@1.0.0 serve",
            ),
            (
                "uvx notes==1.0 --isolated",
                "uvx --isolated --exclude-newer=T notes==1.0 --isolated",
            ),
            (
                "uvx --with extra==2 --from notes[cli]==1.0 serve",
                "uvx --isolated --exclude-newer=T --with extra==2 --from notes[cli]==1.0 serve",
            ),
        ] {
            let argv = words(line).unwrap();
            let found = freeze(&argv, TIME).unwrap();
            let launch = resolved(&found);
            let alias = launch.cutoff.alias.clone().unwrap_or("ID".into());
            assert_eq!(
                found
                    .join(" ")
                    .replace("2025-11-26T00:00:00Z", "T")
                    .replace(&alias, "ID"),
                frozen
            );
            assert_eq!((Pin::of(&launch), launch.risks.len()), (Pin::Frozen, 0));
            assert_eq!(thaw(&found), argv);
            assert_eq!(
                freeze(&freeze(&argv, TIME + 1).unwrap(), TIME).unwrap(),
                found
            );
        }
    }

    #[test]
    fn each_time_and_each_way_to_install_has_a_cache_of_its_own() {
        let frozen = freeze(&words("npx -y notes@1.0.0").unwrap(), TIME).unwrap();
        let others = [freeze(&frozen, TIME + 1), skip_scripts(&frozen)];
        for other in others.map(Option::unwrap) {
            assert_ne!(other.last(), frozen.last());
            assert_eq!(Pin::of(&resolved(&other)), Pin::Frozen);
        }
        let newer = repin(&frozen, &resolved(&frozen).packages[0], "2.0.0").unwrap();
        assert_eq!(thaw(&newer).join(" "), "npx -y notes@2.0.0");
    }

    #[test]
    fn what_could_get_round_the_time_is_not_frozen() {
        for line in [
            "npx --before=T notes@1.0.0",
            "npx --before=T frozen-1@npm:notes@1.0.0",
            "npx --min-release-age-exclude=* --before=T frozen-1@npm:notes@1.0.0",
            "npx --min-release-age-exclude= --before=T --no-before frozen-1@npm:notes@1.0.0",
            "npx --min-release-age-exclude= --before=T frozen-1@npm:notes@latest",
            "npx --min-release-age-exclude= frozen-1@npm:notes@1.0.0 --before=T",
            "uvx --exclude-newer=T notes==1.0",
            "uvx --isolated --exclude-newer=2025-11-26 notes==1.0",
            "uvx --isolated --exclude-newer=T --exclude-newer-package=mcp=false notes==1.0",
            "pnpm dlx --min-release-age-exclude= --before=T frozen-1@npm:notes@1.0.0",
        ] {
            let argv = words(&line.replace("=T", "=2025-11-26T00:00:00Z")).unwrap();
            assert_eq!(Pin::of(&resolved(&argv)), Pin::Version, "{line}");
        }
        for line in [
            "npx notes",
            "bunx notes@1.0.0",
            "sh -c 'npx notes@1.0.0'",
            "uvx --with extra notes==1.0",
        ] {
            assert_eq!(freeze(&words(line).unwrap(), TIME), None, "{line}");
        }
    }
}
