//! New launches, and more teams for known ones.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use mcpolicy_policy::allowlist::ORG;
use mcpolicy_policy::allowlist::settings::Settings;
use mcpolicy_policy::clients::{alias_problem, read_entry};
use mcpolicy_policy::read::document::Node;
use mcpolicy_policy::registry::import;
use mcpolicy_policy::release::{Draft, Problem, Release, Spec};
use mcpolicy_policy::text::{Span, secret};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::decide;
use crate::catalogue::servers;
use crate::change::Change;
use crate::error::{Error, Result};
use crate::runtime::clock::Time;
use crate::runtime::text;
use crate::store::Catalog;
use crate::store::model::{Action, Details, ReleaseRecord, Request, Server, State, Terms};

/// More requests for one team tell an approver nothing new.
const WAITING_PER_TEAM: usize = 20;

#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Submission {
    pub teams: BTreeSet<String>,
    /// Entries as in `.mcp.json`, by alias. An entry may also have `title`, `description`, `tools`,
    /// `deniedTools`, `sandbox`, `timeout`, `startupTimeout`, `oauth`, `secret` and `public`. A
    /// `server.json` stands for its first package or remote.
    #[serde(rename = "mcpServers")]
    #[schema(value_type = std::collections::BTreeMap<String, Object>)]
    pub servers: IndexMap<String, Json>,
    #[serde(default)]
    pub reason: String,
    /// The owner of each server that is new.
    #[serde(default)]
    pub owner: String,
    /// Allowed, but written into a config only when named.
    #[serde(default)]
    pub optional: bool,
    pub expires: Option<Time>,
    /// The only repositories in which CI accepts it.
    #[serde(default)]
    pub repositories: BTreeSet<String>,
    /// Needed, with a reason, to approve a launch whose code nothing pins.
    #[serde(default)]
    pub accept_unpinned: bool,
    /// Needed to approve a version that is younger than the minimum age.
    #[serde(default)]
    pub accept_young: bool,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Submitted {
    pub id: i64,
    pub alias: String,
    /// `requested` while any of the named teams waits for it.
    pub state: State,
}

pub fn draft(entry: &Json, settings: &Settings) -> Draft {
    Draft::new(
        &read_entry("", Span::default(), &Node::from(entry)),
        &settings.trusted_indexes,
    )
}

/// The release that has this alias, launch and limits.
pub fn existing<'c>(
    catalog: &'c Catalog,
    alias: &str,
    spec: &Spec,
) -> Option<&'c Arc<ReleaseRecord>> {
    catalog
        .releases_of(alias)
        .find(|record| record.spec.is_same_release(spec))
}

/// Whether what this actor submits is approved at once.
pub fn is_direct(actor: &crate::change::Actor, catalog: &Catalog) -> bool {
    actor.is_admin() && !catalog.settings().second_person
}

pub fn submit(change: &mut Change, submission: &Submission) -> Result<Vec<Submitted>> {
    submission
        .teams
        .iter()
        .try_for_each(|team| change.actor.require_reporter(team))?;
    if submission.teams.is_empty() {
        return Err(Error::invalid(
            "teams",
            "name at least one team; `org` stands for everyone",
        ));
    }
    change.require_teams("teams", &submission.teams)?;
    if submission.servers.is_empty() {
        return Err(Error::invalid("mcpServers", "give at least one server"));
    }
    change.set_reason(&submission.reason)?;
    let Submission {
        optional,
        expires,
        repositories,
        ..
    } = submission;
    let terms = decide::checked(
        Terms {
            optional: *optional,
            expires: *expires,
            repositories: repositories.clone(),
        },
        change.now,
    )?;
    let mut submitted = Vec::new();
    let entries = submission
        .servers
        .iter()
        .map(|(alias, entry)| Ok((alias, as_entry(change, alias, entry)?)));
    let entries = entries.collect::<Result<Vec<_>>>()?;
    for ((alias, entry), spec) in entries.iter().zip(specs(change, &entries)?) {
        let label = |key: &str| entry[key].as_str().unwrap_or_default().to_owned();
        let details = Details {
            title: label("title"),
            description: label("description"),
            owner: submission.owner.clone(),
            registry_name: Some(label("name"))
                .filter(|name| servers::is_free_name(change, name))
                .unwrap_or_default(),
            ..Details::default()
        };
        let id = record(change, alias, spec, details)?;
        submitted.push(offer(
            change,
            id,
            &submission.teams,
            &terms,
            submission.accept_unpinned,
        )?);
    }
    Ok(submitted)
}

fn as_entry<'j>(catalog: &Catalog, alias: &str, given: &'j Json) -> Result<Cow<'j, Json>> {
    let Some(server) = import::server_of(given) else {
        return Ok(Cow::Borrowed(given));
    };
    let entries = import::entries(server, &|url| catalog.is_default_index(url));
    Ok(Cow::Owned(
        entries
            .map_err(|why| Error::invalid(format!("mcpServers.{alias}"), why))?
            .swap_remove(0)
            .1,
    ))
}

/// Every entry's spec, or all that is wrong with any.
fn specs(change: &Change, entries: &[(&String, Cow<Json>)]) -> Result<Vec<Spec>> {
    let (settings, may_mark_public) = (change.settings(), change.actor.approves_any(change));
    let (mut specs, mut problems) = (Vec::new(), Vec::new());
    for (alias, entry) in entries {
        let at = format!("mcpServers.{}", secret::mask(alias));
        problems.extend(alias_problem(alias).map(|message| Problem {
            field: at.clone(),
            message: message.into(),
        }));
        let mut draft = draft(entry, &settings);
        if !draft.spec.public.is_empty() && !may_mark_public {
            let message = "only an approver can mark a value as public; write a reference, or ask one to add it".into();
            draft.problems.push(Problem {
                field: "public".into(),
                message,
            });
        }
        for Problem { field, message } in draft.problems {
            let field = if field.is_empty() {
                at.clone()
            } else {
                format!("{at}.{field}")
            };
            problems.push(Problem {
                field,
                message: secret::mask(&message).into_owned(),
            });
        }
        specs.push(draft.spec);
    }
    if problems.is_empty() {
        Ok(specs)
    } else {
        Err(Error::invalid_fields(problems))
    }
}

/// The id of the release with this launch, which is made if it is new.
pub fn record(change: &mut Change, alias: &str, spec: Spec, details: Details) -> Result<i64> {
    if let Some(known) = existing(change, alias, &spec) {
        return super::require_not_taken_away(change, known).map(|()| known.id);
    }
    let release = Release::new(change.next_id(), alias.into(), spec);
    super::require_not_taken_away(change, &release)?;
    if !change.servers.contains_key(alias) {
        change.put(Server {
            alias: alias.into(),
            details: servers::checked(&details)?,
            ..Server::default()
        });
    }
    let id = release.id;
    let (grants, requests, provenance) = Default::default();
    change.put(ReleaseRecord {
        release: release.into(),
        state: State::Requested,
        entered: change.stamp(),
        sunset: None,
        grants,
        requests,
        provenance,
    });
    Ok(id)
}

/// Grants a release to the teams that lack it or, where that needs someone else, asks for it.
pub fn offer(
    change: &mut Change,
    id: i64,
    teams: &BTreeSet<String>,
    terms: &Terms,
    accept_unpinned: bool,
) -> Result<Submitted> {
    let record = change.get::<ReleaseRecord>(id)?;
    let state = if is_direct(change.actor, change.before) {
        let missing = teams
            .iter()
            .filter(|team| !record.grants.contains_key(*team))
            .cloned()
            .collect();
        decide::grant(change, id, &missing, terms, accept_unpinned)?.state
    } else {
        // A grant that will run out or is confined to some repositories can be asked for again.
        let lasts = |team: &str| {
            record
                .grants
                .get(team)
                .is_some_and(|g| g.terms.expires.is_none() && g.terms.repositories.is_empty())
        };
        let missing: Vec<_> = teams
            .iter()
            .filter(|team| !lasts(team) && !lasts(ORG))
            .collect();
        request(change, &record, &missing)?;
        if missing.is_empty() {
            record.state
        } else {
            State::Requested
        }
    };
    Ok(Submitted {
        id,
        alias: record.alias.clone(),
        state,
    })
}

pub fn request(change: &mut Change, record: &ReleaseRecord, teams: &[&String]) -> Result<()> {
    let (requester, made) = (change.actor.principal(), change.stamp());
    let is_news = |team: &&&String| {
        let waiting: Vec<_> = record
            .waiting()
            .filter(|request| request.team == ***team)
            .collect();
        waiting.len() < WAITING_PER_TEAM
            && waiting.iter().all(|request| request.requester != requester)
    };
    let teams: Vec<_> = teams.iter().filter(is_news).collect();
    if teams.is_empty() {
        return Ok(());
    }
    change.log_step(
        Action::ReleaseRequested,
        format!("asked for {} for {}", record.label(), text::list(&teams)),
    );
    change.update::<ReleaseRecord>(record.id, |record| {
        if !record.state.is_allowed() && record.state != State::Requested {
            (record.state, record.entered) = (State::Requested, made.clone());
        }
        let request = |team: &&&String| Request {
            team: (**team).clone(),
            requester,
            made: made.clone(),
            decision: None,
        };
        record.requests.extend(teams.iter().map(request));
    })?;
    Ok(())
}
