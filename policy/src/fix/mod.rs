//! Rewrites a config file's entries to the team's releases, for `scan --fix` and `pull`.

mod describe;
mod merge;
mod pull;

pub use pull::pull;

use crate::allowlist::Allowlist;
use crate::clients::ConfigOptions;
use crate::clients::files::{Config, Format, Server};
use crate::finding::Rule;
use crate::judge::{Context, judge_file, launch};
use crate::read::document::edit::{self, Edit, EditError};
use describe::describe;
use merge::merge;

/// A file's new text, and what changed in it.
#[derive(Debug, Default)]
pub struct Rewrite {
    pub text: String,
    pub changes: Vec<Change>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    /// What was done, such as "`docs` now runs `npx …`".
    pub summary: String,
    /// The arguments, variables and keys that the entry had and has no longer. Any of them may have
    /// restricted it.
    pub dropped: Vec<String>,
}

fn parse(text: &str, format: Format) -> Result<Config<'_>, EditError> {
    let config = Config::parse(text, format).map_err(|error| EditError(error.located(text)))?;
    if config.contents().problem() == Some(Rule::DuplicateKey) {
        return Err(EditError(
            "it repeats a key, so which copy to keep is unclear".into(),
        ));
    }
    Ok(config)
}

/// Repairs a wrong top-level key, then moves each entry that has a finding to the current release
/// of its server.
pub fn fix(
    text: &str,
    format: Format,
    allowlist: &Allowlist,
    context: Context,
) -> Result<Rewrite, EditError> {
    let rewrite = fix_once(text, format, allowlist, context)?;
    // In a file of an odd shape, an edit can land beside the entry that it was meant for.
    if rewrite.text != text
        && fix_once(&rewrite.text, format, allowlist, context)?.text != rewrite.text
    {
        return Err(EditError(
            "its shape is too unusual to rewrite with certainty".into(),
        ));
    }
    Ok(rewrite)
}

fn fix_once(
    text: &str,
    format: Format,
    allowlist: &Allowlist,
    context: Context,
) -> Result<Rewrite, EditError> {
    let Rewrite { text, mut changes } = repair_keys(text, format)?;
    let config = parse(&text, format)?;
    let contents = config.contents();
    let verdict = judge_file(
        allowlist,
        &config,
        &contents,
        Context {
            shadows: &|_| Vec::new(),
            ..context
        },
    );
    let mut names: std::collections::HashSet<_> = contents
        .servers
        .iter()
        .map(|server| server.entry.name)
        .collect();
    let mut edits = Vec::new();
    for (server, verdict) in contents
        .servers
        .iter()
        .zip(&verdict.servers)
        .filter(|(server, _)| !server.misplaced)
    {
        let needs_fixing = verdict
            .findings
            .iter()
            .any(|finding| finding.rule.calls_for_rewrite());
        let current = verdict
            .grant
            .and_then(|grant| allowlist.server(&grant.release.alias).first())
            .filter(|_| needs_fixing);
        let Some(current) = current else { continue };
        let Ok(generated) = format
            .client
            .entry(allowlist, current, ConfigOptions::default())
        else {
            continue;
        };
        let (alias, name) = (current.release.alias.as_str(), server.entry.name);
        let renames = launch::why_alias_is_needed(name, &current.release, format.client).is_some();
        if renames && !names.insert(alias) {
            continue;
        }
        if renames {
            edits.push(Edit::Rename(edit::path(&server.home, name), alias.into()));
        }
        let merged = merge(&server.entry, &current.release, generated, context);
        if renames || merged != server.entry.node.to_json() {
            changes.push(describe(
                &server.entry,
                if renames { alias } else { name },
                current,
                &merged,
            ));
            edits.push(Edit::Set(
                edit::path(&server.home, if renames { alias } else { name }),
                merged,
            ));
        }
    }
    Ok(Rewrite {
        text: edit::apply(&text, format.layout.syntax, &edits)?,
        changes,
    })
}

fn repair_keys(text: &str, format: Format) -> Result<Rewrite, EditError> {
    let config = parse(text, format)?;
    let contents = config.contents();
    let (misplaced, placed): (Vec<&Server>, Vec<_>) =
        contents.servers.iter().partition(|server| server.misplaced);
    let wrong = misplaced
        .iter()
        .find_map(|server| server.home.first().copied());
    let (Some(wrong), Some(usual)) = (wrong, format.layout.homes.first()) else {
        return Ok(Rewrite {
            text: text.into(),
            changes: Vec::new(),
        });
    };
    let home = placed
        .first()
        .map(|server| &server.home[..])
        .filter(|home| !home.is_empty())
        .unwrap_or(usual);
    let moving = || misplaced.iter().filter(|server| server.home == [wrong]);
    let clashes = moving().any(|server| {
        placed
            .iter()
            .any(|other| other.entry.name == server.entry.name)
    });
    if clashes
        || home[0] == wrong
        || config
            .root
            .get(wrong)
            .is_none_or(|map| map.members().len() != moving().count())
    {
        return Ok(Rewrite {
            text: text.into(),
            changes: Vec::new(),
        });
    }
    let edit = match home {
        [key] if config.root.get(key).is_none() => Edit::Rename(vec![wrong.into()], (*key).into()),
        _ => Edit::Move(
            wrong.into(),
            home.iter().map(|key| (*key).to_owned()).collect(),
        ),
    };
    let mut rest = repair_keys(&edit::apply(text, format.layout.syntax, &[edit])?, format)?;
    rest.changes.insert(
        0,
        Change {
            summary: format!("moved the servers from `{wrong}` to `{}`", home.join(".")),
            dropped: Vec::new(),
        },
    );
    Ok(rest)
}
