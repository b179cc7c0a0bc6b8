//! Makes the policy match a file, through the same use cases, and so under the same rules, as every
//! other change.

use crate::store::Catalog;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use mcpolicy_policy::allowlist::block::BlockTarget;
use mcpolicy_policy::allowlist::settings::Settings;
use mcpolicy_policy::allowlist::{ORG, repository_name};
use mcpolicy_policy::clients::{alias_problem, checked_settings};
use mcpolicy_policy::release::{Draft, Problem};
use serde::Serialize;

use super::{FORMAT, PolicyFile, ReleaseEntry, ServerEntry, export};
use crate::catalogue::releases::decide::{self, ForTeams};
use crate::catalogue::releases::lifecycle::{self, Deprecation};
use crate::catalogue::releases::{current, requests, submit};
use crate::catalogue::teams::{self, NewTeam, TeamEdit};
use crate::catalogue::{blocks, exemptions, servers, settings};
use crate::change::Change;
use crate::commit::{invariants, proposals};
use crate::error::{Error, Result};
use crate::store::model::{Action, ReleaseRecord, Server, Terms};

#[derive(Serialize, utoipa::ToSchema)]
pub struct Plan {
    /// What is done, in order. Empty if the policy already matches.
    pub steps: Vec<String>,
    /// What in the file is not taken as it is written.
    pub warnings: Vec<String>,
    /// Whether it waits for a second admin.
    pub needs_confirmation: bool,
    /// The `base` of the policy afterwards.
    pub base: String,
}

pub fn apply(change: &mut Change, file: &PolicyFile, reason: &str) -> Result<Plan> {
    change.actor.require_admin()?;
    if file.format != FORMAT {
        return Err(Error::invalid(
            "format",
            format!("this version reads `{FORMAT}`; export the policy again"),
        ));
    }
    let present = export(change)?;
    let is_new =
        present.servers.is_empty() && present.blocks.is_empty() && present.exemptions.is_empty();
    let has_moved = file.base != present.base && !(file.base.is_none() && is_new);
    let moved = || {
        let advice = "export it again and redo your edits, or remove `base` to fill a new instance";
        Error::conflict(format!(
            "the policy has changed since this file was exported; {advice}"
        ))
    };
    let reason = if reason.trim().is_empty() {
        "from a policy file"
    } else {
        reason
    };
    change.log_step(Action::PolicyApplied, "applied a policy file".into());
    let matched = match_file(change, file, reason).and_then(|()| invariants::uphold(change));
    change.set_reason(reason)?;
    // A stale file that would change nothing is the same file applied twice.
    let is_idle = matched.is_ok() && change.edits()?.is_empty();
    if has_moved && !is_idle {
        return Err(moved());
    }
    matched?;
    let steps = change
        .steps()
        .iter()
        .skip(1)
        .filter(|_| !is_idle)
        .map(|step| step.summary.clone())
        .collect();
    Ok(Plan {
        steps,
        warnings: change.notes.clone(),
        needs_confirmation: proposals::is_needed(change),
        base: export(change)?.base.unwrap_or_default(),
    })
}

/// Says where in the file a use case's complaint belongs.
fn within<T>(place: &str, result: Result<T>) -> Result<T> {
    result.map_err(|error| match error.fields.is_empty() {
        true => Error::new(error.status, format!("{place}: {}", error.detail)),
        false => {
            let placed = |Problem { field, message }| Problem {
                field: format!("{place}.{field}"),
                message,
            };
            Error::invalid_fields(error.fields.into_iter().map(placed).collect())
        }
    })
}

fn match_file(change: &mut Change, file: &PolicyFile, reason: &str) -> Result<()> {
    let settings = within(
        "settings",
        settings::merged(&Settings::default(), &file.settings)
            .and_then(|s| Ok(checked_settings(s)?)),
    )?;
    for (slug, team) in &file.teams {
        let (title, mode) = (team.title.clone(), team.mode);
        let done = match change.teams.contains_key(slug) {
            true => teams::edit(
                change,
                slug,
                &TeamEdit {
                    title: Some(title),
                    mode: Some(mode),
                    ..TeamEdit::default()
                },
            )
            .map(drop),
            false => teams::create(
                change,
                &NewTeam {
                    slug: slug.clone(),
                    title,
                    mode,
                },
            )
            .map(drop),
        };
        within(&format!("teams.{slug}"), done)?;
    }
    let to_judge_by = change.trusting_sources(settings.clone().into());
    let drafts_of = |(alias, server): (&String, &ServerEntry)| {
        Vec::from_iter(
            server
                .releases
                .iter()
                .map(|it| draft(change, alias, it, &to_judge_by)),
        )
    };
    let drafts: Vec<_> = file.servers.iter().map(drafts_of).collect();
    take_away_the_rest(change, file, &drafts, reason)?;
    within("settings", settings::replace(change, settings))?;
    lift_other_blocks(change, file, reason)?;
    for ((alias, server), drafts) in file.servers.iter().zip(drafts) {
        within(
            &format!("servers.{alias}"),
            match_server(change, alias, server, drafts, reason),
        )?;
    }
    for (at, block) in file.blocks.iter().enumerate() {
        within(&format!("blocks[{at}]"), blocks::block(change, block))?;
    }
    match_exemptions(change, file)?;
    let unlisted: Vec<_> = change
        .teams
        .keys()
        .filter(|slug| *slug != ORG && !file.teams.contains_key(*slug))
        .cloned()
        .collect();
    unlisted
        .iter()
        .try_for_each(|slug| within("teams", teams::delete(change, slug)))
}

/// An entry that is just as it was exported is that release, even if it would be read otherwise
/// today.
fn draft(catalog: &Catalog, alias: &str, release: &ReleaseEntry, settings: &Settings) -> Draft {
    let draft = submit::draft_under(settings, alias, &release.entry);
    if draft.problems.is_empty() && draft.notes.is_empty() {
        return draft;
    }
    let mut held = catalog
        .releases_of(alias)
        .filter(|it| !it.grants.is_empty());
    match held.find(|it| it.spec.to_entry() == release.entry) {
        Some(known) => Draft {
            spec: known.spec.clone(),
            resolution: known.resolution().clone(),
            problems: draft.problems,
            notes: Vec::new(),
        },
        None => draft,
    }
}

/// Retires the releases and withdraws the grants that the file does not have.
fn take_away_the_rest(
    change: &mut Change,
    file: &PolicyFile,
    drafts: &[Vec<Draft>],
    reason: &str,
) -> Result<()> {
    let mut listed = BTreeMap::new();
    for ((alias, server), drafts) in file.servers.iter().zip(drafts) {
        let known = |(release, draft): (_, &Draft)| {
            Some((submit::existing(change, alias, &draft.spec)?.id, release))
        };
        listed.extend(server.releases.iter().zip(drafts).filter_map(known));
    }
    for record in change
        .before
        .releases
        .values()
        .filter(|record| !record.grants.is_empty())
    {
        let Some::<&&ReleaseEntry>(release) = listed.get(&record.id) else {
            lifecycle::retire(change, record.id, reason)?;
            continue;
        };
        let mut unlisted = record
            .grants
            .keys()
            .filter(|team| !release.teams.contains_key(*team));
        unlisted.try_for_each(|team| lifecycle::withdraw(change, team, record.id, reason))?;
    }
    Ok(())
}

fn lift_other_blocks(change: &mut Change, file: &PolicyFile, reason: &str) -> Result<()> {
    let coverages = file
        .blocks
        .iter()
        .enumerate()
        .map(|(at, block)| within(&format!("blocks[{at}]"), block.coverage()));
    let listed: HashSet<_> = coverages
        .map(|coverage| coverage.map(BlockTarget::from))
        .collect::<Result<_>>()?;
    let mut unlisted = change
        .before
        .blocks
        .values()
        .filter(|record| !listed.contains(record.block.coverage.target()));
    unlisted.try_for_each(|record| blocks::lift(change, record.block.id, reason))
}

fn match_server(
    change: &mut Change,
    alias: &str,
    server: &ServerEntry,
    drafts: Vec<Draft>,
    reason: &str,
) -> Result<()> {
    if let Some(message) = alias_problem(alias) {
        return Err(Error::invalid("alias", message));
    }
    let mut ids = Vec::new();
    for (at, (release, draft)) in server.releases.iter().zip(drafts).enumerate() {
        let id = within(
            &format!("releases[{at}]"),
            match_release(change, alias, release, draft, reason),
        )?;
        if ids.contains(&id) {
            return Err(Error::invalid(
                format!("releases[{at}]"),
                "this launch is listed twice; merge the two",
            ));
        }
        ids.push(id);
    }
    if change
        .servers
        .get(alias)
        .is_some_and(|known| known.details != server.details)
    {
        within("details", servers::describe(change, alias, &server.details))?;
    }
    let mut named = BTreeSet::new();
    for (at, (release, id)) in server.releases.iter().zip(ids).enumerate() {
        if let Some(team) = release.current.iter().find(|team| !named.insert(*team)) {
            return Err(Error::invalid(
                format!("releases[{at}].current"),
                format!("`{team}` has two current releases; keep one"),
            ));
        }
        within(
            &format!("releases[{at}]"),
            match_standing(change, id, release, reason),
        )?;
    }
    // A team for which the file names no current release follows `org`, if the file names one for
    // that.
    let followers = change
        .servers
        .get(alias)
        .into_iter()
        .flat_map(|known| known.current.keys());
    let followers: Vec<_> = followers
        .filter(|team| !named.contains(team) && named.iter().any(|team| *team == ORG))
        .cloned()
        .collect();
    for team in followers {
        change.log_step(
            Action::ReleasePromoted,
            format!("let `{team}` follow `org` for `{alias}`"),
        );
        change.update::<Server>(alias, |server| {
            server.current.retain(|other, _| *other != team)
        })?;
    }
    Ok(())
}

fn match_release(
    change: &mut Change,
    alias: &str,
    release: &ReleaseEntry,
    draft: Draft,
    reason: &str,
) -> Result<i64> {
    change.require_teams("teams", release.teams.keys())?;
    let known = submit::existing(change, alias, &draft.spec).cloned();
    let is_held = |team: &String, terms: &Terms| {
        known
            .iter()
            .any(|known| known.grants.get(team).is_some_and(|g| g.terms == *terms))
    };
    let wanted: Vec<_> = release
        .teams
        .iter()
        .filter(|(team, terms)| !is_held(team, terms))
        .collect();
    if !draft.problems.is_empty() && (known.is_none() || !wanted.is_empty()) {
        return within("entry", Err(Error::invalid_fields(draft.problems)));
    }
    if wanted.is_empty() {
        return known
            .map(|known| known.id)
            .ok_or_else(|| Error::invalid("teams", "name at least one team"));
    }
    change.set_reason(reason)?;
    change
        .notes
        .extend(draft.notes.iter().map(|note| format!("`{alias}`: {note}")));
    let id = submit::record(change, alias, draft.spec, Default::default())?;
    for (team, terms) in wanted {
        let terms = within(
            &format!("teams.{team}"),
            decide::checked(terms.clone(), change.now),
        )?;
        let wanted = [(team.clone(), terms)].into();
        if submit::is_direct(change.actor, change.before) {
            decide::grant(change, id, &wanted, release.accept_unpinned)?;
        } else {
            requests::ask(change, id, &wanted)?;
        }
    }
    Ok(id)
}

/// Whether the release is current and has a sunset. What still waits for approval has neither yet.
fn match_standing(
    change: &mut Change,
    id: i64,
    release: &ReleaseEntry,
    reason: &str,
) -> Result<()> {
    let record = change.get::<ReleaseRecord>(id)?;
    if !record.state.is_allowed() {
        return Ok(());
    }
    if record.sunset.is_some() && release.sunset.is_none() {
        lifecycle::cancel_sunset(change, id)?;
    }
    let current = &change.get::<Server>(&record.alias)?.current;
    let is_due = |team: &&String| {
        current.get(*team) != Some(&id) && !record.waiting().any(|request| request.team == **team)
    };
    let teams: BTreeSet<_> = release.current.iter().filter(is_due).cloned().collect();
    if !teams.is_empty() {
        current::promote(
            change,
            id,
            &ForTeams {
                teams,
                reason: reason.into(),
            },
        )?;
    }
    if let Some(sunset) = release
        .sunset
        .filter(|sunset| record.sunset != Some(*sunset))
    {
        lifecycle::deprecate(
            change,
            id,
            &Deprecation {
                sunset,
                reason: reason.into(),
            },
        )?;
    }
    Ok(())
}

fn match_exemptions(change: &mut Change, file: &PolicyFile) -> Result<()> {
    let known = change.before.exemptions.values();
    let mut unlisted: BTreeMap<_, _> = known
        .map(|known| ((known.repository.clone(), known.fingerprint.clone()), known))
        .collect();
    for (at, exemption) in file.exemptions.iter().enumerate() {
        let place = format!("exemptions[{at}]");
        let key = (
            repository_name(&exemption.repository),
            within(&place, exemption.subject())?.0,
        );
        if unlisted
            .remove(&key)
            .is_none_or(|known| known.until != exemption.until)
        {
            within(&place, exemptions::exempt(change, exemption))?;
        }
    }
    unlisted
        .into_values()
        .try_for_each(|known| exemptions::end(change, known.id))
}
