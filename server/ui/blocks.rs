//! One form that blocks a package range, an image or a host, and first shows what it hits.

use std::sync::Arc;

use askama::Template;
use mcpolicy_policy::allowlist::block::Block;
use mcpolicy_policy::allowlist::block::Coverage;
use mcpolicy_policy::resolve::package::Package;

use super::form::{Fields, unknown_action};
use super::parts::*;
use super::uses::Impact;
use super::visit::{Done, Visit};
use crate::audit::{self, Changes, Order};
use crate::catalogue::blocks::{self, NewBlock};
use crate::error::{Error, Result};
use crate::examinations::dependencies;
use crate::inventory::question::Question;
use crate::store::Record;
use crate::store::model::{Action, BlockRecord, ReleaseRecord};

const KINDS: [(&str, &str); 6] = [
    ("npm", "npm package"),
    ("pypi", "PyPI package"),
    ("image", "Container image"),
    ("nuget", "NuGet package"),
    ("golang", "Go module"),
    ("host", "Host"),
];

#[derive(Template)]
#[template(path = "blocks.html")]
struct Page<'a> {
    v: &'a Visit,
    blocks: Paged<&'a Arc<BlockRecord>>,
    preview: Option<Preview<'a>>,
    /// The last blocks that were lifted, each with the day.
    lifted: Vec<(Block, String)>,
}

struct Preview<'a> {
    coverage: Coverage,
    hits: Vec<&'a Arc<ReleaseRecord>>,
    never_examined: Vec<&'a Arc<ReleaseRecord>>,
    impact: Impact,
}

impl<'a> Preview<'a> {
    async fn of(v: &'a Visit) -> Result<Self> {
        let pool = &v.app.database.pool;
        let coverage = dependencies::with_trees(pool, read(&v.posted)?.1).await?;
        let question = Question::BreaksIfBlocked(coverage.clone().into());
        Ok(Self {
            hits: blocks::hits(&v.served, &coverage),
            never_examined: dependencies::never_examined(pool, &v.served, &coverage).await?,
            impact: Impact::new(v, &*v.inventory().await?, &question),
            coverage,
        })
    }
}

fn read(form: &Fields) -> Result<(NewBlock, Coverage)> {
    let name = crate::runtime::text::required("name", form.text("name"))?;
    let mut new = NewBlock {
        versions: form.optional("versions"),
        reason: form.text("reason"),
        ..NewBlock::default()
    };
    match form.raw("kind") {
        _ if name.starts_with("pkg:") => new.package = Some(name),
        "host" => new.host = Some(name),
        "image" => {
            let image = Package::image(&name);
            (new.package, new.versions) = (Some(image.purl()), new.versions.or(image.exact));
        }
        kind => new.package = Some(format!("pkg:{kind}/{name}")),
    }
    let coverage = new.coverage().map_err(|error| match error.fields.first() {
        Some(problem) if problem.field != "versions" => Error::invalid("name", &problem.message),
        _ => error,
    })?;
    Ok((new, coverage))
}

/// With the kind of package, which tells `pkg:npm/notes` from `pkg:pypi/notes`.
fn in_full(coverage: &Coverage) -> String {
    let target = coverage.target();
    let parts = [&target.package, &target.versions, &target.host];
    Vec::from_iter(parts.into_iter().flatten().map(String::as_str)).join(" ")
}

pub async fn show(v: &Visit) -> Result<String> {
    let preview = match v.posted.action().0 == "block" && v.error.is_none() {
        true => Some(Preview::of(v).await?),
        false => None,
    };
    Ok(Page {
        v,
        blocks: paged(&v.query, v.served.blocks.values().rev()),
        preview,
        lifted: if v.actor.oversees(&v.served) {
            lifted(v).await?
        } else {
            Vec::new()
        },
    }
    .render()?)
}

async fn lifted(v: &Visit) -> Result<Vec<(Block, String)>> {
    let filter = audit::Filter {
        action: Some(Action::BlockLifted.as_str().into()),
        ..audit::Filter::default()
    };
    let mut lifted = Vec::new();
    for event in audit::page(
        &v.app.database.pool,
        &filter,
        Order::NewestFirst,
        Changes::With,
        10,
    )
    .await?
    {
        let edits = event
            .changes
            .into_iter()
            .filter(|it| it.kind == BlockRecord::KIND && it.after.is_null());
        let records = edits.filter_map(|it| serde_json::from_value::<BlockRecord>(it.before).ok());
        lifted.extend(records.map(|it| (it.block, format!("{:.10}", event.at))));
    }
    Ok(lifted)
}

pub async fn act(v: &Visit) -> Result<Done> {
    v.actor.require_admin()?;
    match v.posted.action() {
        ("block", _) => {
            let (new, coverage) = read(&v.posted)?;
            // Only what was previewed is blocked, so an edit after the preview leads to a new one.
            if v.posted.raw("previewed") == in_full(&coverage) {
                v.apply(|change| blocks::block(change, &new)).await
            } else {
                Ok(Done::Stay)
            }
        }
        ("lift", id) => {
            v.apply(|change| blocks::lift(change, id, v.posted.raw("reason")))
                .await
        }
        _ => Err(unknown_action()),
    }
}
