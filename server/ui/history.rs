//! "What could this team run on that date, and who approved it?", and two revisions side by side.

use askama::Template;
use mcpolicy_policy::allowlist::{Mode, Teams};

use super::parts::*;
use super::visit::Visit;
use crate::audit::history::{self, Comparison, Past, When};
use crate::change::Actor;
use crate::error::{Error, Result};
use crate::runtime::clock::Time;

#[derive(Template)]
#[template(path = "history.html")]
struct Page<'a> {
    v: &'a Visit,
    team: String,
    teams: Vec<String>,
    date: String,
    answer: Result<Answer, Error>,
}

enum Answer {
    Past(Past),
    Comparison(Comparison),
}

async fn answer(v: &Visit, team: &str, date: &str) -> Result<Answer> {
    let (pool, team) = (&v.app.database.pool, &Teams::from(team));
    Ok(match v.query.number("from")? {
        Some(from) => Answer::Comparison(
            history::compare(pool, &v.served, team, from, v.query.number("to")?).await?,
        ),
        None => Answer::Past(
            history::allowed(
                pool,
                &v.served,
                team,
                &When {
                    at: Some(date.into()),
                    revision: None,
                },
            )
            .await?,
        ),
    })
}

pub async fn show(v: &Visit) -> Result<String> {
    v.actor.require_auditor()?;
    let (team, date) = (
        v.chosen_team(),
        v.query.optional("at").unwrap_or(Time::now().date()),
    );
    Ok(Page {
        v,
        answer: answer(v, &team, &date).await,
        team,
        teams: v.teams(Actor::reads),
        date,
    }
    .render()?)
}
