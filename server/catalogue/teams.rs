//! Teams.

use std::sync::Arc;

use mcpolicy_policy::allowlist::{Mode, ORG};
use serde::Deserialize;

use crate::change::Change;
use crate::error::{Error, Result};
use crate::runtime::text;
use crate::store::model::{Action, Link, Person, Team, TrustRule};

#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTeam {
    pub slug: String,
    #[serde(default)]
    pub title: String,
    #[serde(default)]
    pub mode: Mode,
}

/// What is left out stays as it is.
#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TeamEdit {
    pub title: Option<String>,
    pub mode: Option<Mode>,
    /// An empty text removes it.
    pub gallery_url: Option<String>,
    pub reason: String,
}

pub fn create(change: &mut Change, new: &NewTeam) -> Result<Team> {
    change.actor.require_admin()?;
    let slug = &new.slug;
    let is_plain = slug
        .bytes()
        .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    if !is_plain || !(1..=64).contains(&slug.len()) || slug.starts_with('-') {
        return Err(Error::invalid(
            "slug",
            "a slug is 1 to 64 lower-case letters, digits and hyphens, such as `payments`",
        ));
    }
    if change.teams.contains_key(slug) {
        return Err(Error::conflict(format!("the team `{slug}` already exists")));
    }
    let team = Team {
        slug: slug.clone(),
        title: text::line("title", &new.title)?,
        mode: new.mode,
        gallery_url: None,
    };
    change.log_step(Action::TeamCreated, format!("created the team `{slug}`"));
    change.put(team.clone());
    Ok(team)
}

pub fn edit(change: &mut Change, slug: &str, edit: &TeamEdit) -> Result<Arc<Team>> {
    change.actor.require_admin()?;
    change.set_reason(&edit.reason)?;
    let old = change.get::<Team>(slug)?;
    let team = Team {
        slug: slug.into(),
        title: text::line("title", edit.title.as_ref().unwrap_or(&old.title))?,
        mode: edit.mode.unwrap_or(old.mode),
        gallery_url: match edit.gallery_url.as_deref().map(str::trim) {
            None => old.gallery_url.clone(),
            Some("") => None,
            Some(address) => Some(
                text::web_link("gallery_url", address)?
                    .trim_end_matches('/')
                    .into(),
            ),
        },
    };
    if team.mode != old.mode {
        change.log_step(
            Action::TeamModeChanged,
            format!("put `{slug}` into {} mode", team.mode.as_str()),
        );
    } else if team != *old {
        change.log_step(Action::TeamChanged, format!("changed the team `{slug}`"));
    }
    change.put(team);
    change.get(slug)
}

/// Takes the team out of everything that names it, so that a later team with this slug inherits
/// nothing.
pub fn delete(change: &mut Change, slug: &str) -> Result<()> {
    change.actor.require_admin()?;
    if slug == ORG {
        return Err(Error::conflict(
            "`org` is the baseline of every team, and cannot be deleted",
        ));
    }
    let in_use = [
        (
            change.granted_to(slug).next().is_some(),
            "withdraw its grants",
        ),
        (
            change
                .waiting()
                .any(|record| record.waiting().any(|request| request.team == slug)),
            "decide its requests",
        ),
        (
            change
                .tokens
                .values()
                .any(|token| token.teams.contains(slug)),
            "delete its tokens",
        ),
        (
            change
                .sso()
                .is_some_and(|sso| sso.groups.iter().any(|rule| rule.teams.contains(slug))),
            "take it out of the group rules",
        ),
    ];
    if let Some((_, advice)) = in_use.iter().find(|(is_in_use, _)| *is_in_use) {
        return Err(Error::conflict(format!(
            "the team `{slug}` is still in use; {advice} first"
        )));
    }
    change.remove::<Team>(slug)?;
    change.log_step(Action::TeamDeleted, format!("deleted the team `{slug}`"));
    let known = (*change).clone();
    for link in known.links.values().filter(|link| link.team == slug) {
        change.remove::<Link>(link.id)?;
    }
    for rule in known.trust_rules.values().filter(|rule| rule.team == slug) {
        change.remove::<TrustRule>(rule.id)?;
    }
    for server in known
        .servers
        .values()
        .filter(|server| server.current.contains_key(slug))
    {
        change.update::<crate::store::model::Server>(&server.alias, |server| {
            server.current.retain(|team, _| team != slug)
        })?;
    }
    for person in known
        .people
        .values()
        .filter(|person| person.teams.contains(slug) || person.approves.contains(slug))
    {
        change.update::<Person>(person.id, |person| {
            person.teams.remove(slug);
            person.approves.remove(slug);
        })?;
    }
    Ok(())
}
