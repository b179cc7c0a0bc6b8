//! Rewrites a config file's entries to the team's releases, for `scan --fix` and `pull`.

mod describe;
mod entry;
mod merge;
mod pull;

pub use pull::{Existing, pull};

use std::collections::HashSet;

use crate::allowlist::Allowlist;
use crate::clients::ConfigOptions;
use crate::clients::files::{Config, Contents, Format, Server};
use crate::finding::Rule;
use crate::judge::{Context, judge_file};
use crate::read::document::Node;
use crate::read::document::edit::{self, Edit, EditError};
use crate::text::secret;
use entry::Mender;

/// A file's new text, and what changed in it.
#[derive(Debug, Default)]
pub struct Rewrite {
    pub text: String,
    pub changes: Vec<Change>,
    /// Why entries are left to a person.
    pub left: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    /// What was done, such as "`docs` now runs `npx …`".
    pub summary: String,
    /// The options, variables and keys that no release allows, which the entry has no longer.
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

/// Repairs a wrong top-level key, then moves each entry to the release that is nearest to it.
pub fn fix(
    text: &str,
    format: Format,
    allowlist: &Allowlist,
    context: Context,
) -> Result<Rewrite, EditError> {
    if !format.layout.can_be_edited() {
        return Ok(Rewrite {
            text: text.into(),
            ..Rewrite::default()
        });
    }
    let mut done = Rewrite {
        text: text.into(),
        ..Rewrite::default()
    };
    // A new version can make another release the nearest, which takes a second pass.
    for _ in 0..3 {
        let pass = fix_once(&done.text, format, allowlist, context)?;
        if pass.text == done.text {
            return Ok(Rewrite {
                left: pass.left,
                ..done
            });
        }
        done.text = pass.text;
        done.changes.extend(pass.changes);
    }
    // In a file of an odd shape, an edit can land beside the entry that it was meant for.
    Err(EditError(
        "its shape is too unusual to rewrite with certainty".into(),
    ))
}

fn fix_once(
    text: &str,
    format: Format,
    allowlist: &Allowlist,
    context: Context,
) -> Result<Rewrite, EditError> {
    let Rewrite {
        text,
        mut changes,
        mut left,
    } = repair_keys(text, format)?;
    let config = parse(&text, format)?;
    let contents = config.contents();
    let context = Context {
        shadows: &|_| Vec::new(),
        ..context
    };
    let verdict = judge_file(allowlist, &config, &contents, context);
    let mender = Mender {
        allowlist,
        context,
        options: ConfigOptions::default(),
        wanted: None,
    };
    let mut names: HashSet<_> = contents
        .servers
        .iter()
        .map(|it| it.entry.name.to_owned())
        .collect();
    let other_texts = texts_beside_servers(&config.root, &contents);
    let mut edits = Vec::new();
    let judged = contents.servers.iter().zip(&verdict.servers);
    for (server, verdict) in judged.filter(|(server, _)| !server.misplaced) {
        let why_name_stays = |alias: &str| match names.contains(alias) {
            true => Some("that name is taken"),
            false => other_texts
                .iter()
                .any(|it| it.contains(server.entry.name))
                .then_some("a setting in the file may refer to it by its name"),
        };
        let mended = mender.mend(server, verdict, why_name_stays);
        left.extend(mended.left);
        let Some((name, json, change)) = mended.new else {
            continue;
        };
        if name != server.entry.name {
            edits.push(Edit::Rename(
                edit::path(&server.home, server.entry.name),
                name.clone(),
            ));
        }
        edits.push(Edit::Set(edit::path(&server.home, &name), json));
        names.insert(name);
        changes.push(change);
    }
    let conceal = |text: &String| verdict.secrets.replace(text, secret::MASK).into_owned();
    changes
        .iter_mut()
        .for_each(|change| change.summary = conceal(&change.summary));
    Ok(Rewrite {
        text: edit::apply(&text, format.layout.syntax, &edits)?,
        changes,
        left: left.iter().map(conceal).collect(),
    })
}

/// The keys and strings of a file's other settings, such as a list of servers or tools to deny.
fn texts_beside_servers<'a>(root: &'a Node<'a>, contents: &Contents) -> Vec<&'a str> {
    let entries: HashSet<_> = contents
        .servers
        .iter()
        .map(|it| std::ptr::from_ref(it.entry.node).addr())
        .collect();
    let is_other = |node: &Node| !entries.contains(&std::ptr::from_ref(node).addr());
    let (mut texts, mut pending) = (Vec::new(), vec![root]);
    while let Some(node) = pending.pop() {
        texts.extend(node.as_str());
        pending.extend(node.items().iter().filter(|item| is_other(item)));
        // Prose restricts nothing.
        for member in node
            .members()
            .iter()
            .filter(|it| is_other(&it.node) && it.key != "description")
        {
            texts.push(&member.key);
            pending.push(&member.node);
        }
    }
    texts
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
            ..Rewrite::default()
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
            ..Rewrite::default()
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

/// Whether a client that reads the same file, through a link, would have something new to object to.
pub fn harms(other: Format, allowlist: &Allowlist, old: &str, new: &str) -> bool {
    let objections = |text| {
        let config = Config::parse(text, other).ok()?;
        let verdict = judge_file(
            allowlist,
            &config,
            &config.contents(),
            Context::bare(other.client),
        );
        let of_servers = verdict.servers.into_iter().flat_map(|it| it.findings);
        Some(Vec::from_iter(
            of_servers.chain(verdict.findings).map(|it| it.rule),
        ))
    };
    let (before, after) = (objections(old).unwrap_or_default(), objections(new));
    let count = |rules: &[Rule], rule| rules.iter().filter(|it| **it == rule).count();
    after.is_none_or(|after| {
        Rule::ALL
            .iter()
            .any(|rule| count(&after, *rule) > count(&before, *rule))
    })
}
