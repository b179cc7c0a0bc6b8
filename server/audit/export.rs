//! The log as a file.

use actix_web::web::Bytes;
use futures_util::{Stream, StreamExt, stream};
use mcpolicy_policy::audit::Event;
use serde::Deserialize;
use sqlx::PgPool;

use super::{Filter, Order, Pages};
use crate::error::Result;
use crate::runtime::spreadsheet;

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, utoipa::ToSchema)]
#[schema(as = ExportFormat)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// One event a line. An unfiltered export can be verified.
    #[default]
    Jsonl,
    Csv,
}

/// Oldest first.
pub fn stream(pool: PgPool, filter: Filter, format: Format) -> impl Stream<Item = Result<Bytes>> {
    let columns = [
        "revision", "at", "actor", "action", "summary", "reason", "subjects", "changes",
        "previous", "hash",
    ];
    let heading = (format == Format::Csv).then(|| spreadsheet::heading(&columns).map(Bytes::from));
    let pages = stream::try_unfold(
        Pages {
            pool,
            filter,
            order: Order::OldestFirst,
        },
        move |mut pages| async move {
            let Some(events) = pages.next().await? else {
                return Ok(None);
            };
            let bytes = match format {
                Format::Jsonl => lines(&events)?,
                Format::Csv => spreadsheet::rows(events.into_iter().map(cells))?,
            };
            Ok(Some((Bytes::from(bytes), pages)))
        },
    );
    stream::iter(heading).chain(pages)
}

fn lines(events: &[Event]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for event in events {
        serde_json::to_writer(&mut bytes, event)?;
        bytes.push(b'\n');
    }
    Ok(bytes)
}

fn cells(event: Event) -> Vec<String> {
    let Event {
        revision,
        at,
        actor,
        action,
        summary,
        reason,
        subjects,
        changes,
        previous,
        hash,
    } = event;
    let changes = serde_json::json!(changes).to_string();
    vec![
        revision.to_string(),
        at,
        actor,
        action,
        summary,
        reason,
        subjects.join(" "),
        changes,
        previous,
        hash,
    ]
}
