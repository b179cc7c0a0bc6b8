//! Who has something, who would break, and who was exposed: the whole list, and the summary that a
//! step shows.

use askama::Template;
use mcpolicy_policy::inventory::Kind;

use super::form::Fields;
use super::parts::*;
use super::visit::Visit;
use crate::error::Result;
use crate::inventory::Inventory;
use crate::inventory::question::{Question, QuestionQuery};
use crate::inventory::uses::{Use, Uses};

const NAMED: usize = 5;

fn question(query: &Fields) -> Result<Question> {
    Question::try_from(QuestionQuery {
        subject: query.optional("subject"),
        enforce: query.optional("enforce"),
        retire: query.number("retire")?,
        revoke: query.number("revoke")?,
        package: query.optional("package"),
        versions: query.optional("versions"),
        host: query.optional("host"),
        release: query.number("release")?,
        block: query.number("block")?,
    })
}

#[derive(Template)]
#[template(path = "parts/impact.html")]
pub struct Impact {
    has_reports: bool,
    /// How many repositories, and how many devices.
    counts: [usize; 2],
    /// The first of each.
    names: Vec<String>,
    address: String,
}

impl askama::filters::HtmlSafe for Impact {}

impl Impact {
    pub fn new(v: &Visit, inventory: &Inventory, question: &Question) -> Self {
        let uses = Uses::answering(question, inventory, &v.served.standings, &v.actor).ok();
        let names = [Kind::Repository, Kind::Device]
            .map(|kind| uses.as_ref().map(|it| it.names(kind)).unwrap_or_default());
        Self {
            has_reports: uses.is_some() && inventory.visible_to(&v.actor).next().is_some(),
            counts: names.each_ref().map(Vec::len),
            names: names
                .iter()
                .flat_map(|names| names.iter().take(NAMED))
                .map(|name| (*name).into())
                .collect(),
            address: address("/inventory/uses", question.fields()),
        }
    }
}

#[derive(Template)]
#[template(path = "uses.html")]
struct Page<'a> {
    v: &'a Visit,
    uses: &'a Uses<'a>,
    rows: Paged<Use<'a>>,
    is_exposure: bool,
}

pub async fn show(v: &Visit) -> Result<String> {
    v.actor.require_overseer(&v.served)?;
    let (inventory, question) = (v.inventory().await?, question(&v.query)?);
    let uses = Uses::answering(&question, &inventory, &v.served.standings, &v.actor)?;
    let rows = Paged {
        items: uses.rows(&v.served.standings, skipped(&v.query), PAGE_SIZE),
        pager: pager(&v.query, uses.len()),
    };
    Ok(Page {
        v,
        uses: &uses,
        rows,
        is_exposure: question.is_about_the_past(),
    }
    .render()?)
}
