//! Who has something, who would break, and who was exposed: the whole list, and the summary that a step shows.

use askama::Template;
use mcpolicy_policy::inventory::Kind;

use super::form::Fields;
use super::parts::*;
use super::visit::Visit;
use crate::error::Result;
use crate::inventory::Inventory;
use crate::inventory::uses::{Question, Use, Uses};

const NAMED: usize = 5;

fn question(query: &Fields) -> Result<Question> {
    let [subject, enforce, package, versions, host] =
        ["subject", "enforce", "package", "versions", "host"].map(|name| query.optional(name));
    let [retire, revoke, release, block] = ["retire", "revoke", "release", "block"].map(|name| query.number(name));
    Ok(Question {
        subject,
        enforce,
        package,
        versions,
        host,
        retire: retire?,
        revoke: revoke?,
        release: release?,
        block: block?,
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
    /// `fields` are those of the page with the whole list.
    pub fn new(v: &Visit, inventory: &Inventory, fields: &[(&str, String)]) -> Self {
        let query = address("", fields.iter().cloned());
        let uses = Fields::parse(&query.as_bytes()[1..])
            .and_then(|it| question(&it)?.answer(inventory, &v.served.standings, &v.actor))
            .ok();
        let names =
            [Kind::Repository, Kind::Device].map(|kind| uses.as_ref().map(|it| it.names(kind)).unwrap_or_default());
        Self {
            has_reports: uses.is_some() && inventory.visible_to(&v.actor).next().is_some(),
            counts: names.each_ref().map(Vec::len),
            names: names.iter().flat_map(|names| names.iter().take(NAMED)).map(|name| (*name).into()).collect(),
            address: format!("/inventory/uses{query}"),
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
    let uses = question.answer(&inventory, &v.served.standings, &v.actor)?;
    let rows = Paged {
        items: uses.rows(&v.served.standings, skipped(&v.query), PAGE_SIZE),
        pager: pager(&v.query, uses.len()),
    };
    Ok(Page { v, uses: &uses, rows, is_exposure: question.is_about_the_past() }.render()?)
}
