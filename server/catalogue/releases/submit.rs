//! New launches, and more teams for known ones.

use mcpolicy_policy::allowlist::settings::Settings;
use mcpolicy_policy::resolve::Resolution;
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use mcpolicy_policy::allowlist::ORG;

use mcpolicy_policy::clients::{alias_problem, read_entry};
use mcpolicy_policy::read::document::Node;
use mcpolicy_policy::registry::import;
use mcpolicy_policy::release::{Draft, Problem, Release, Spec};
use mcpolicy_policy::text::{Span, secret};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::decide::{self, TermsByTeam};
use super::requests;
use crate::catalogue::servers;
use crate::change::Change;
use crate::error::{Error, Result};
use crate::runtime::clock::Time;
use crate::store::Catalog;
use crate::store::model::{Details, ReleaseRecord, Server, State, Terms};

#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Submission {
    pub teams: BTreeSet<String>,
    /// Entries as in `.mcp.json`, by alias. An entry may also have `title`, `description`, `tools`,
    /// `deniedTools`, `sandbox`, `timeout`, `startupTimeout`, `oauth`, `headersHelper`, `secret`,
    /// `public`, and the choices `optionalArgs` and `values`. A
    /// `server.json` stands for its first package or remote.
    #[serde(rename = "mcpServers")]
    #[schema(value_type = std::collections::BTreeMap<String, Object>)]
    pub servers: IndexMap<String, Json>,
    #[serde(default)]
    pub reason: String,
    /// Whom to ask about these servers.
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
    /// Needed, with a reason, to approve while an index or the OSV endpoint fails.
    #[serde(default)]
    pub accept_unverified: bool,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Submitted {
    pub id: i64,
    pub alias: String,
    /// `requested` while any of the named teams waits for it.
    pub state: State,
}

pub fn draft(alias: &str, entry: &Json, catalog: &Catalog) -> Draft {
    draft_under(&catalog.policy_settings(), alias, entry)
}

pub fn draft_under(settings: &Settings, alias: &str, entry: &Json) -> Draft {
    let node = Node::from(entry);
    Draft::new(
        &read_entry(alias, Span::default(), &node),
        &settings.trusted_indexes,
    )
}

/// A warning if a launch would take the alias of a server that runs something else.
pub fn changes_subject(catalog: &Catalog, alias: &str, launch: &Resolution) -> Option<String> {
    let mut live = catalog
        .releases_of(alias)
        .filter(|it| it.is_live())
        .peekable();
    let subject = launch.subject();
    let is_other = live.peek().is_some() && live.all(|it| it.resolution().subject() != subject);
    is_other.then(|| format!(
        "`{alias}` so far runs another package, image or address, and this is a release of the same server; if it is a different server, give it another alias"
    ))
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
    let terms = Terms {
        optional: submission.optional,
        expires: submission.expires,
        repositories: submission.repositories.clone(),
    };
    let terms = decide::checked(terms, change.now)?;
    let mut submitted = Vec::new();
    let entries = submission
        .servers
        .iter()
        .map(|(alias, entry)| Ok((alias, as_entry(change, alias, entry)?)));
    let entries = entries.collect::<Result<Vec<_>>>()?;
    for ((alias, entry), draft) in entries.iter().zip(drafts(change, &entries)?) {
        // A publisher's words do not take the place of those that a known server has.
        let is_imported = matches!(entry, Cow::Owned(_));
        let labels = if is_imported && change.servers.contains_key(*alias) {
            &Json::Null
        } else {
            &**entry
        };
        let details = details(change, alias, labels, &submission.owner);
        change
            .notes
            .extend(draft.notes.iter().map(|note| format!("`{alias}`: {note}")));
        let warning = changes_subject(change, alias, &draft.resolution);
        change.notes.extend(warning);
        let id = record(change, alias, draft.spec, details.clone())?;
        submitted.push(offer(
            change,
            id,
            &submission.teams,
            &terms,
            submission.accept_unpinned,
        )?);
        servers::fill_in(change, alias, &details)?;
    }
    if change.steps().is_empty() && !change.reason.is_empty() {
        change.tell("the reason was not stored, since there is no change to store it with".into());
    }
    Ok(submitted)
}

fn details(change: &mut Change, alias: &str, entry: &Json, owner: &str) -> Details {
    let label = |key: &str| entry[key].as_str().unwrap_or_default().to_owned();
    let mut registry_name = label("name");
    let is_its_own = change
        .servers
        .get(alias)
        .is_some_and(|it| it.registry_name() == registry_name);
    if !servers::is_free_name(change, &registry_name) {
        // An entry's `name` is often just its key again.
        if registry_name.contains('/') && !is_its_own {
            change.tell(format!("`{alias}` did not get the registry name `{registry_name:.200}`, which is taken or not valid"));
        }
        registry_name.clear();
    }
    Details {
        title: label("title"),
        description: label("description"),
        owner: owner.into(),
        registry_name,
        ..Details::default()
    }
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

/// Every entry's draft, or all that is wrong with any.
fn drafts(change: &Change, entries: &[(&String, Cow<Json>)]) -> Result<Vec<Draft>> {
    let may_mark_public = change.actor.approves_any(change);
    let (mut drafts, mut problems) = (Vec::new(), Vec::new());
    for (alias, entry) in entries {
        let at = format!("mcpServers.{}", secret::mask(alias));
        problems.extend(alias_problem(alias).map(|message| Problem {
            field: at.clone(),
            message: message.into(),
        }));
        let mut draft = draft(alias, entry, change);
        if !draft.spec.public.is_empty() && !may_mark_public {
            let message = "only an approver can mark a value as public; write a reference, or ask one to add it".into();
            draft.problems.push(Problem {
                field: "public".into(),
                message,
            });
        }
        for Problem { field, message } in draft.problems.drain(..) {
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
        drafts.push(draft);
    }
    if problems.is_empty() {
        Ok(drafts)
    } else {
        Err(Error::invalid_fields(problems))
    }
}

/// The id of the release with this launch, which is made if it is new.
pub fn record(change: &mut Change, alias: &str, spec: Spec, details: Details) -> Result<i64> {
    if let Some(known) = existing(change, alias, &spec) {
        return super::require_not_taken_away(change, known).map(|()| known.id);
    }
    let id = create(change, alias, spec, &details)?;
    super::require_not_taken_away(change, &*change.get::<ReleaseRecord>(id)?)?;
    Ok(id)
}

/// A release that nobody holds or waits for yet, with its server if that is new too.
pub fn create(change: &mut Change, alias: &str, spec: Spec, details: &Details) -> Result<i64> {
    let release = Release::new(change.next_id(), alias.into(), spec);
    if !change.servers.contains_key(alias) {
        change.put(Server {
            alias: alias.into(),
            details: servers::checked(details)?,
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

/// Grants a release or, where that needs someone else, asks for it. A team that holds it keeps
/// every term that is not given anew.
fn offer(
    change: &mut Change,
    id: i64,
    teams: &BTreeSet<String>,
    given: &Terms,
    accept_unpinned: bool,
) -> Result<Submitted> {
    let record = change.get::<ReleaseRecord>(id)?;
    let is_direct = is_direct(change.actor, change.before);
    let mut wanted = TermsByTeam::new();
    for team in teams {
        let new = if is_direct {
            terms_to_grant(&record, team, given)
        } else {
            terms_to_ask(&record, team, given)
        };
        if let Some(note) = note_on_terms(change, &record, team, given, new.as_ref()) {
            change.tell(note);
        }
        wanted.extend(new.map(|terms| (team.clone(), terms)));
    }
    let state = if is_direct || wanted.is_empty() {
        decide::grant(change, id, &wanted, accept_unpinned)?.state
    } else {
        requests::ask(change, id, &wanted)?;
        State::Requested
    };
    Ok(Submitted {
        id,
        alias: record.alias.clone(),
        state,
    })
}

fn held<'r>(record: &'r ReleaseRecord, team: &str) -> Option<&'r Terms> {
    record.grants.get(team).map(|grant| &grant.terms)
}

/// None if the team has just these.
fn terms_to_grant(record: &ReleaseRecord, team: &str, given: &Terms) -> Option<Terms> {
    let Some(standing) = held(record, team).or_else(|| decide::standing_terms(record, team)) else {
        return Some(given.clone());
    };
    Some(given.over(standing)).filter(|terms| Some(terms) != held(record, team))
}

/// A grant that will run out or is confined to some repositories can be asked for again.
fn terms_to_ask(record: &ReleaseRecord, team: &str, given: &Terms) -> Option<Terms> {
    let lasts = |team| {
        held(record, team).is_some_and(|it| it.expires.is_none() && it.repositories.is_empty())
    };
    let Some(own) = held(record, team) else {
        return (!lasts(ORG)).then(|| given.clone());
    };
    let terms = given.over(&Terms {
        expires: None,
        ..own.clone()
    });
    (given.over(own) != *own || !(lasts(team) || lasts(ORG))).then_some(terms)
}

/// Where a team ends up with other terms than the submitter may think.
fn note_on_terms(
    catalog: &Catalog,
    record: &ReleaseRecord,
    team: &str,
    given: &Terms,
    new: Option<&Terms>,
) -> Option<String> {
    let label = record.label();
    match (new, held(record, team)) {
        (None, None) => Some(format!("`{team}` already has {label} through `org`")),
        (None, Some(held)) if held == given => Some(format!("`{team}` already has {label}")),
        (None, Some(held)) => Some(format!(
            "`{team}` already has {label}, and keeps its terms ({held}); change them on the release's page"
        )),
        (Some(new), _) if new != given => Some(format!(
            "`{team}` keeps those of its terms for {label} that were not given anew ({new})"
        )),
        (Some(new), _) => {
            let current = catalog
                .releases
                .get(&catalog.current(&record.alias, &[team])?)?;
            let theirs =
                held(current, team).filter(|it| current.id != record.id && new.over(it) != *new)?;
            Some(format!(
                "`{team}` has {} on terms that {label} does not have ({theirs})",
                current.label()
            ))
        }
    }
}
