//! Rewrites a config file's entries to the team's releases, for `scan --fix` and `pull`.

use serde_json::{Map, Value as Json};

use crate::allowlist::{Allowlist, Grant};
use crate::clients::files::{Config, Format, Server};
use crate::clients::{self, ConfigOptions, Selection, read_entry};
use crate::finding::Rule;
use crate::judge::{Context, environment, judge_file, launch};
use crate::read::Role;
use crate::read::document::edit::{self, Edit, EditError};
use crate::read::document::{Node, Syntax};
use crate::read::entry::Entry;
use crate::release::Release;
use crate::resolve;
use crate::text::{command_line, secret};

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
    /// The arguments, variables and keys that the entry had and has no longer. Any of them may have restricted it.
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

/// Repairs a wrong top-level key, then moves each entry that has a finding to the current release of its server.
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

/// Writes the selected servers into a file, keeping everything else in it.
pub fn pull(text: &str, format: Format, selection: &Selection) -> Result<Rewrite, EditError> {
    let client = format.client;
    let added = |grant: &Grant| Change {
        summary: format!("added `{}`", grant.release.alias),
        dropped: Vec::new(),
    };
    if text.trim().is_empty() {
        return Ok(Rewrite {
            text: client.render(selection),
            changes: selection
                .entries
                .iter()
                .map(|(grant, _)| added(grant))
                .collect(),
        });
    }
    let config = parse(text, format)?;
    if format.layout.syntax == Syntax::FrontMatter {
        crate::read::document::parse(text, Syntax::FrontMatter)
            .map_err(|error| EditError(error.located(text)))?;
    }
    let contents = config.contents();
    let placed = || {
        contents
            .servers
            .iter()
            .filter(|server| !server.misplaced && server.project.is_none())
    };
    let usual = format.layout.homes.first().copied().unwrap_or_default();
    let home = placed().next().map_or(usual, |server| &server.home);
    let existing: std::collections::HashMap<_, _> =
        placed().map(|server| (server.entry.name, server)).collect();
    let (mut edits, mut changes) = (Vec::new(), Vec::new());
    for (grant, generated) in &selection.entries {
        let alias = grant.release.alias.as_str();
        let Some(server) = existing.get(alias) else {
            changes.push(added(grant));
            edits.push(Edit::Set(edit::path(home, alias), generated.clone()));
            continue;
        };
        let merged = merge(
            &server.entry,
            &grant.release,
            generated.clone(),
            Context::bare(client),
        );
        if merged != server.entry.node.to_json() {
            changes.push(describe(&server.entry, alias, grant, &merged));
            edits.push(Edit::Set(edit::path(&server.home, alias), merged));
        }
    }
    for (key, wanted) in (client.top_level_keys)(selection) {
        let old = config.root.get(&key).map(Node::to_json);
        let mut merged = old.clone().unwrap_or(wanted.clone());
        match (&mut merged, wanted) {
            (Json::Array(items), Json::Array(wanted)) => {
                let missing: Vec<_> = wanted
                    .into_iter()
                    .filter(|new| !items.iter().any(|old| old["id"] == new["id"]))
                    .collect();
                items.extend(missing);
            }
            (Json::Object(members), Json::Object(wanted)) => members.extend(wanted),
            _ => {}
        }
        if old.as_ref() != Some(&merged) {
            changes.push(Change {
                summary: format!("updated `{key}`"),
                dropped: Vec::new(),
            });
            edits.push(Edit::Set(vec![key], merged));
        }
    }
    Ok(Rewrite {
        text: edit::apply(text, format.layout.syntax, &edits)?,
        changes,
    })
}

/// The generated entry, with what the old one may keep: its labels, its own tighter limits, and references that it
/// points at other variables.
fn merge(old: &Entry, release: &Release, generated: Json, context: Context) -> Json {
    let Json::Object(mut merged) = generated else {
        return generated;
    };
    for (role, member) in &old.extras {
        let stays = match role {
            Role::Label
            | Role::Switch
            | Role::Timeout { .. }
            | Role::DeniedTools
            | Role::Unknown => true,
            Role::AllowedTools => !clients::skips_confirmation(*role, member),
            Role::SkipsConfirmation => !member.node.is_set(),
            Role::Environment
            | Role::Command
            | Role::SandboxRules
            | Role::SandboxSwitch
            | Role::OAuth => false,
        };
        let value = member.node.to_json();
        let is_own_list = *role == Role::AllowedTools
            && merged.get(&*member.key) == Some(&serde_json::json!(["*"]));
        if stays
            && (is_own_list || !merged.contains_key(&*member.key))
            && !value.is_null()
            && secret::find(&member.key, &value.to_string()).is_empty()
        {
            merged.insert(member.key.to_string(), value);
        }
    }
    for (key, pairs) in [
        ("env", &old.env),
        ("environment", &old.env),
        ("headers", &old.headers),
    ] {
        let Some(values) = merged.get_mut(key).and_then(Json::as_object_mut) else {
            continue;
        };
        for pair in pairs
            .iter()
            .filter(|pair| !pair.forwarded && environment::is_expanded(&pair.value, context))
        {
            let is_accepted = release
                .launch()
                .values()
                .get(pair.name)
                .is_some_and(|approved| {
                    environment::accepts(approved, &pair.value, key == "headers")
                });
            if let (Some(value), true) = (values.get_mut(pair.name), is_accepted) {
                *value = Json::from(&*pair.value);
            }
        }
    }
    // A `type` that only says what the entry already is stays as the file has it, or leaves it out.
    if release.launch().url().is_none()
        && old.url().is_none()
        && !context.client.launch_keys.contains(&"command[]")
    {
        match old.kind.map(|kind| kind.value) {
            Some(kind @ ("stdio" | "local")) => drop(merged.insert("type".into(), kind.into())),
            None => drop(merged.shift_remove("type")),
            Some(_) => {}
        }
    }
    merged.into()
}

fn describe(old: &Entry, name: &str, grant: &Grant, merged: &Json) -> Change {
    let node = Node::from(merged);
    let new = read_entry(name, node.span, &node);
    let before = resolve::entry(old);
    let after = resolve::entry(&new);
    let secrets = old.secrets();
    let mask = |text: &str| {
        secrets.iter().fold(text.to_owned(), |text, found| {
            text.replace(&found.value, secret::MASK)
        })
    };
    let mut dropped = Vec::new();
    // Order matters to a server, so any change to its arguments shows them all.
    let kept_in_order = |wanted: &[String], within: &[String]| {
        wanted.is_empty() || within.windows(wanted.len()).any(|run| run == wanted)
    };
    if !kept_in_order(&before.server_args, &after.server_args) {
        dropped.push(format!(
            "the arguments `{}`",
            command_line(
                &before
                    .server_args
                    .iter()
                    .map(|word| mask(word))
                    .collect::<Vec<_>>()
            )
        ));
    }
    dropped.extend(
        before
            .options
            .iter()
            .filter(|option| !after.options.contains(option))
            .map(|option| format!("the option `{}`", mask(option))),
    );
    if let (resolve::Target::Remote(before), resolve::Target::Remote(after)) =
        (&before.target, &after.target)
    {
        let kept = after.query();
        dropped.extend(
            before
                .query()
                .iter()
                .filter(|pair| !kept.contains(pair))
                .map(|pair| format!("the query `{}`", secret::mask(&mask(pair)))),
        );
    }
    for (group, before, after) in [
        ("env", &old.env, &new.env),
        ("headers", &old.headers, &new.headers),
    ] {
        let lost = before.iter().filter(|pair| {
            !after
                .iter()
                .any(|kept| kept.name == pair.name && kept.value == pair.value)
        });
        dropped
            .extend(lost.map(|pair| format!("the value of `{group}.{}`", secret::mask(pair.name))));
    }
    let members = merged.as_object().map_or_else(Map::new, Clone::clone);
    let lost = old.extras.iter().filter(|(_, member)| {
        member.node.is_set() && members.get(&*member.key) != Some(&member.node.to_json())
    });
    dropped.extend(lost.map(|(_, member)| format!("the value of `{}`", member.key)));
    let renamed = if name == old.name {
        String::new()
    } else {
        format!(" is named `{name}` and")
    };
    let mut summary = format!(
        "`{}`{renamed} now runs `{}`",
        mask(old.name),
        grant.release.launch().line()
    );
    // The scan that follows no longer sees the credential, but git's history still has it.
    let leaked = secrets
        .iter()
        .filter(|found| !grant.release.spec.public.contains(&found.value));
    for field in leaked
        .map(|found| &found.field)
        .collect::<std::collections::BTreeSet<_>>()
    {
        summary += &format!(
            "; a credential was written out in `{}`, so rotate it",
            secret::mask(field)
        );
    }
    Change { summary, dropped }
}
