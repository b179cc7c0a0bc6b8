//! Who has something, who would break, and who was exposed: the whole list, and the summary that a
//! step shows.

use std::collections::BTreeSet;

use askama::Template;
use mcpolicy_policy::inventory::Kind;

use super::parts::*;
use super::visit::Visit;
use crate::change::Actor;
use crate::error::Result;
use crate::inventory::Inventory;
use crate::inventory::question::{Question, QuestionQuery};
use crate::inventory::uses::{Scope, Use, Uses};
use crate::runtime::text;

const NAMED: usize = 5;

async fn question(v: &Visit) -> Result<Question> {
    let query = &v.query;
    let asked = QuestionQuery {
        subject: query.optional("subject"),
        index: query.optional("index"),
        denied: query.is_ticked("denied"),
        enforce: query.optional("enforce"),
        retire: query.number("retire")?,
        revoke: query.number("revoke")?,
        package: query.optional("package"),
        versions: query.optional("versions"),
        host: query.optional("host"),
        release: query.number("release")?,
        block: query.number("block")?,
    };
    Question::read(asked, &v.served, &v.app.database.pool).await
}

/// What keeps an answer from being complete, apart from the reports that cannot tell.
fn caveats(v: &Visit, uses: &Uses) -> Vec<String> {
    let silent = match uses.silent_teams.len() {
        0 => None,
        1..=NAMED => Some(text::list(&uses.silent_teams)),
        many => Some(format!(
            "{} and {} more teams",
            text::list(&uses.silent_teams[..NAMED]),
            many - NAMED
        )),
    };
    let silent = silent.map(|teams| {
        format!("no repository of {teams} has reported, so what those have is unknown")
    });
    let partial =
        (!v.actor.audits()).then(|| "this covers only the teams that you approve for".into());
    silent.into_iter().chain(partial).collect()
}

#[derive(Default, Template)]
#[template(path = "parts/impact.html")]
pub struct Impact {
    has_reports: bool,
    /// How many repositories, and how many devices.
    counts: [usize; 2],
    /// The first of each, with their pages.
    names: Vec<(String, String)>,
    /// Of how many others the reports cannot tell.
    unknown: usize,
    caveats: Vec<String>,
    address: String,
}

impl askama::filters::HtmlSafe for Impact {}

impl Impact {
    pub fn new(v: &Visit, inventory: &Inventory, question: &Question) -> Self {
        let has_reports = inventory.visible_to(&v.actor).next().is_some();
        let answer = || {
            Uses::answering(
                question,
                &Scope::default(),
                inventory,
                &v.served.forecast,
                &v.actor,
            )
            .ok()
        };
        let Some(uses) = has_reports.then(answer).flatten() else {
            return Self::default();
        };
        let names = [Kind::Repository, Kind::Device].map(|kind| (kind, uses.names(kind)));
        let first = names.iter().flat_map(|(kind, names)| {
            names
                .iter()
                .take(NAMED)
                .map(move |it| ((*it).into(), page_of(kind, it)))
        });
        Self {
            has_reports,
            counts: names.each_ref().map(|(_, names)| names.len()),
            names: first.collect(),
            unknown: uses.unknown.len(),
            caveats: caveats(v, &uses),
            address: address("/inventory/uses", question.fields()),
        }
    }
}

#[derive(Template)]
#[template(path = "uses.html")]
struct Page<'a> {
    v: &'a Visit,
    question: &'a Question,
    uses: &'a Uses<'a>,
    rows: Paged<Use<'a>>,
    /// What is to be rotated, if it is about an incident.
    credentials: BTreeSet<String>,
    caveats: Vec<String>,
    teams: Vec<String>,
}

impl Page<'_> {
    /// The same question and filters at another address, for one kind or for the chosen one.
    fn at(&self, path: &str, kind: &str) -> String {
        let query = &self.v.query;
        let kind = if kind.is_empty() {
            query.text("kind")
        } else {
            kind.into()
        };
        let filters = [
            ("team", query.text("team")),
            ("standing", query.text("standing")),
            ("kind", kind),
        ];
        address(path, self.question.fields().into_iter().chain(filters))
    }
}

pub async fn show(v: &Visit) -> Result<String> {
    v.actor.require_overseer(&v.served)?;
    let (inventory, question, forecast) =
        (v.inventory().await?, question(v).await?, &v.served.forecast);
    let scope = Scope {
        team: v.query.optional("team"),
        kind: v.query.parsed("kind")?,
        standing: v.query.parsed("standing")?,
    };
    let uses = Uses::answering(&question, &scope, &inventory, forecast, &v.actor)?;
    let page = Page {
        v,
        question: &question,
        uses: &uses,
        rows: Paged {
            items: uses.rows(forecast, skipped(&v.query), PAGE_SIZE),
            pager: pager(&v.query, uses.len().max(uses.unknown.len())),
        },
        credentials: if question.is_about_the_past() {
            uses.credentials()
        } else {
            BTreeSet::new()
        },
        caveats: caveats(v, &uses),
        teams: v.teams(Actor::reads),
    };
    Ok(page.render()?)
}
