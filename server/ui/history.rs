//! "What could this team run on that date, and who approved it?", and two revisions side by side.

use askama::Template;
use mcpolicy_policy::allowlist::{Mode, Teams};

use super::parts::*;
use super::visit::Visit;
use crate::audit::history::{self, Comparison, Past, When};
use crate::error::{Error, Result};
use crate::runtime::clock::Time;

#[derive(Template)]
#[template(path = "history.html")]
struct Page<'a> {
    v: &'a Visit,
    team: String,
    teams: Vec<(String, String)>,
    date: String,
    answer: Result<Answer, Error>,
}

enum Answer {
    Past(Past),
    Comparison(Comparison),
}

/// A browser gives a time of day with or without its seconds.
fn moment(date: &str, time: &str) -> String {
    match time.matches(':').count() {
        _ if time.is_empty() => date.into(),
        1 => format!("{date}T{time}:00Z"),
        _ => format!("{date}T{time}Z"),
    }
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
                    at: Some(moment(date, v.query.raw("time"))),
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
        teams: super::audit::team_choices(v).await?,
        date,
    }
    .render()?)
}
