//! Advisories from an OSV endpoint.

use std::collections::BTreeSet;

use mcpolicy_policy::resolve::package::{Ecosystem, Package};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::sources::{first_text, line};
use crate::runtime::outbound::{self, ANSWER_BYTES, Outbound};
use crate::store::model::Source;

/// The most queries that one request may have.
const BATCH: usize = 1000;
const PAGES: usize = 20;

#[derive(Deserialize)]
struct Batch {
    results: Vec<Page>,
}

#[derive(Deserialize)]
struct Page {
    #[serde(default)]
    vulns: Vec<Hit>,
    next_page_token: Option<String>,
}

#[derive(Deserialize)]
struct Hit {
    id: String,
}

fn query(package: &Package) -> Option<Json> {
    let ecosystem = match package.ecosystem {
        Ecosystem::Npm => "npm",
        Ecosystem::Pypi => "PyPI",
        Ecosystem::Nuget => "NuGet",
        Ecosystem::Go => "Go",
        Ecosystem::Oci => return None,
    };
    Some(
        json!({ "package": { "ecosystem": ecosystem, "name": package.id }, "version": package.pinned_version()? }),
    )
}

/// Whether an endpoint can be asked about it.
pub fn covers(package: &Package) -> bool {
    query(package).is_some()
}

/// The ids of each package's advisories. All or none, so that a failure never looks like a clean
/// result.
pub async fn advisories(
    outbound: &Outbound,
    endpoint: &Source,
    packages: &[&Package],
) -> Result<Vec<BTreeSet<String>>, String> {
    let mut ids = vec![BTreeSet::new(); packages.len()];
    let mut open: Vec<_> = packages
        .iter()
        .enumerate()
        .filter_map(|(at, package)| Some((at, query(package)?)))
        .collect();
    for _ in 0..PAGES {
        for batch in std::mem::take(&mut open).chunks(BATCH) {
            let body =
                json!({ "queries": Json::from_iter(batch.iter().map(|(_, query)| query.clone())) });
            let response = outbound.query(Method::POST, endpoint.at(["v1", "querybatch"])?, |it| {
                endpoint.sign(it).json(&body)
            });
            let Batch { results } = outbound::json(response.await?, 4 * ANSWER_BYTES).await?;
            if results.len() != batch.len() {
                return Err("it did not answer each query".into());
            }
            for ((at, query), page) in batch.iter().zip(results) {
                ids[*at].extend(page.vulns.iter().map(|hit| line(&hit.id)));
                if let Some(token) = page.next_page_token.filter(|token| !token.is_empty()) {
                    let mut query = query.clone();
                    query["page_token"] = token.into();
                    open.push((*at, query));
                }
            }
        }
    }
    if open.is_empty() {
        Ok(ids)
    } else {
        Err(format!(
            "its answer has more than the limit of {PAGES} pages"
        ))
    }
}

/// What an advisory is about, which may be unknown; none if it has been withdrawn.
pub async fn summary(outbound: &Outbound, endpoint: &Source, id: &str) -> Option<String> {
    let details = async {
        let response = outbound
            .query(Method::GET, endpoint.at(["v1", "vulns", id])?, |it| {
                endpoint.sign(it)
            })
            .await?;
        outbound::json::<Json>(response, ANSWER_BYTES).await
    };
    let details = details.await.unwrap_or_default();
    let severity = first_text([&details["database_specific"]["severity"]])
        .map(|it| format!(" ({})", it.to_lowercase()));
    let summary = first_text([&details["summary"], &details["details"]]).unwrap_or_default()
        + &severity.unwrap_or_default();
    details["withdrawn"].is_null().then_some(summary)
}
