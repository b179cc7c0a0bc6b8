//! The audit log.

use askama::Template;
use mcpolicy_policy::audit::{Edit, Event};

use super::parts::*;
use super::visit::{Done, Visit};
use crate::audit::{self, Changes, Filter, Order, verify};
use crate::error::{Error, Result};
use crate::store::model::Action;

/// What the filter offers.
fn kinds() -> Vec<&'static str> {
    let mut kinds: Vec<_> = Action::ALL.iter().map(|action| action.kind()).collect();
    kinds.sort_unstable();
    kinds.dedup();
    kinds
}

/// With the teams that have been deleted, since the log still has them.
pub async fn team_choices(v: &Visit) -> Result<Vec<(String, String)>> {
    let choice = |team: String| match v.served.teams.contains_key(&team) {
        true => (team.clone(), team),
        false => (team.clone(), format!("{team} (deleted)")),
    };
    let teams = audit::teams_ever(&v.app.database.pool).await?;
    Ok(teams.into_iter().map(choice).collect())
}

#[derive(Template)]
#[template(path = "audit.html")]
struct List<'a> {
    v: &'a Visit,
    events: Vec<Event>,
    older: Option<String>,
    teams: Vec<(String, String)>,
}

#[derive(Template)]
#[template(path = "event.html")]
struct Page<'a> {
    v: &'a Visit,
    event: Event,
    changes: Paged<Edit>,
}

pub async fn list(v: &Visit) -> Result<String> {
    v.actor.require_auditor()?;
    let [actor, action, team, server] =
        ["actor", "action", "team", "server"].map(|name| v.query.optional(name));
    let (since, until, before) = (
        v.query.parsed("since")?,
        v.query.parsed("until")?,
        v.query.number("before")?,
    );
    let filter = Filter {
        actor,
        action,
        team,
        server,
        since,
        until,
        before,
        ..Filter::default()
    };
    let mut events = audit::page(
        &v.app.database.pool,
        &filter,
        Order::NewestFirst,
        Changes::Without,
        PAGE_SIZE + 1,
    )
    .await?;
    let has_more = events.len() > PAGE_SIZE;
    events.truncate(PAGE_SIZE);
    let older = events
        .last()
        .filter(|_| has_more)
        .map(|last| v.query.with("before", last.revision));
    Ok(List {
        v,
        events,
        older,
        teams: team_choices(v).await?,
    }
    .render()?)
}

pub async fn act(v: &Visit) -> Result<Done> {
    v.actor.require_auditor()?;
    let verification =
        verify::verify(&v.app.database.pool, v.posted.optional("head").as_deref()).await?;
    match verification.problem {
        Some(problem) => Err(Error::conflict(format!("the log does not hold: {problem}"))),
        None => Ok(Done::Go(
            "/audit".into(),
            format!(
                "all {} events hold, up to the hash `{}`",
                verification.revision, verification.head
            ),
        )),
    }
}

pub async fn show(v: &Visit) -> Result<String> {
    v.actor.require_auditor()?;
    let mut event = audit::event(&v.app.database.pool, v.id("revision")?, Changes::With).await?;
    Ok(Page {
        v,
        changes: paged(&v.query, std::mem::take(&mut event.changes)),
        event,
    }
    .render()?)
}
