//! Checks the chain, and that the policy in force is the one that the log leads to.

use std::collections::HashMap;

use mcpolicy_policy::audit::Chain;
use serde::Serialize;
use sqlx::PgPool;

use super::{Filter, Order, Pages};
use crate::error::Result;
use crate::store::{Catalog, POLICY_KINDS, tables};

#[derive(Serialize, utoipa::ToSchema)]
pub struct Verification {
    pub intact: bool,
    /// The first thing that is wrong.
    pub problem: Option<String>,
    /// How far the log holds.
    pub revision: i64,
    /// The hash of that event. Note it elsewhere, to detect a cut or rewritten log later.
    pub head: String,
}

pub async fn verify(pool: &PgPool, noted_head: Option<&str>) -> Result<Verification> {
    // Read anew, since it is the database that may have been tampered with.
    let stored = tables::read(pool, &Catalog::default()).await?;
    let mut chain = Chain::new(noted_head);
    let problem = first_problem(pool, &stored, &mut chain).await?;
    Ok(Verification {
        intact: problem.is_none(),
        problem,
        revision: chain.revision,
        head: chain.head,
    })
}

async fn first_problem(
    pool: &PgPool,
    stored: &Catalog,
    chain: &mut Chain,
) -> Result<Option<String>> {
    let filter = Filter {
        before: Some(stored.head.revision + 1),
        ..Filter::default()
    };
    let mut pages = Pages {
        pool: pool.clone(),
        filter,
        order: Order::OldestFirst,
    };
    let mut logged = HashMap::new();
    while let Some(events) = pages.next().await? {
        for event in events {
            if let Err(problem) = chain.follow(&event) {
                return Ok(Some(problem));
            }
            let edits = event
                .changes
                .into_iter()
                .filter(|edit| POLICY_KINDS.contains(&edit.kind.as_str()));
            logged.extend(edits.map(|edit| ((edit.kind, edit.key), edit.after.to_string())));
        }
    }
    if (chain.revision, &chain.head) != (stored.head.revision, &stored.head.audit_head) {
        return Ok(Some(format!(
            "the log ends at revision {}, but the policy is at {}",
            chain.revision, stored.head.revision
        )));
    }
    let mut replayed = Catalog::default();
    logged
        .iter()
        .try_for_each(|((kind, key), body)| replayed.load(kind, key, Some(body)))?;
    for (kind, key) in stored
        .keys()
        .into_iter()
        .chain(replayed.keys())
        .filter(|(kind, _)| POLICY_KINDS.contains(kind))
    {
        if stored.json(kind, &key)? != replayed.json(kind, &key)? {
            return Ok(Some(format!(
                "the {kind} `{key}` was changed in the database with no event"
            )));
        }
    }
    Ok(chain.finish().err())
}
