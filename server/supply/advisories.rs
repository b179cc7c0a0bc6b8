//! The advisories on exact versions, as alerts.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use mcpolicy_policy::resolve::package::Package;

use super::lookup::Purpose;
use super::osv;
use crate::runtime::outbound::Outbound;
use crate::store::Catalog;
use crate::store::model::{Alert, AlertKind, Source, SourceKind};

/// Calls for advisories' details that are under way at a time.
const AT_ONCE: usize = 8;

/// By package and version, or why the endpoint gave no answer.
pub struct Advisories(Result<HashMap<String, Vec<Alert>>, String>);

impl Default for Advisories {
    fn default() -> Self {
        Self(Ok(HashMap::new()))
    }
}

fn key(package: &Package) -> String {
    format!(
        "{}@{}",
        package.purl(),
        package.pinned_version().unwrap_or_default()
    )
}

impl Advisories {
    /// Empty if no endpoint is set.
    pub async fn of(
        outbound: &Outbound,
        catalog: &Catalog,
        packages: &[&Package],
        purpose: Purpose,
    ) -> Self {
        let Some(endpoint) = catalog.source(SourceKind::Osv) else {
            return Self::default();
        };
        let ids = match osv::advisories(outbound, endpoint, packages).await {
            Ok(ids) => ids,
            Err(why) => return Self(Err(format!("the OSV endpoint cannot be used: {why}"))),
        };
        let summaries = summaries(
            outbound,
            catalog,
            endpoint,
            ids.iter().flatten().collect(),
            purpose,
        )
        .await;
        let alert = |package: &Package, id: &String| {
            let summary = summaries.get(id).cloned().unwrap_or(Some(id.clone()))?;
            Some(Alert {
                kind: AlertKind::Advisory,
                package: package.purl(),
                id: id.clone(),
                summary,
                path: None,
            })
        };
        let found = packages.iter().zip(&ids).map(|(package, ids)| {
            (
                key(package),
                ids.iter().filter_map(|id| alert(package, id)).collect(),
            )
        });
        Self(Ok(found.collect()))
    }

    pub fn on(&self, package: &Package) -> Result<&[Alert], &str> {
        match &self.0 {
            Ok(found) => Ok(found.get(&key(package)).map_or(&[], Vec::as_slice)),
            Err(why) if osv::covers(package) => Err(why),
            Err(_) => Ok(&[]),
        }
    }

    pub fn failure(&self) -> Option<&String> {
        self.0.as_ref().err()
    }
}

/// None for an advisory that has been withdrawn. One whose details are slow to come is left out.
async fn summaries(
    outbound: &Outbound,
    catalog: &Catalog,
    endpoint: &Source,
    ids: BTreeSet<&String>,
    purpose: Purpose,
) -> HashMap<String, Option<String>> {
    if ids.is_empty() {
        return HashMap::new();
    }
    let stored = catalog.alerts.values().flat_map(|it| &it.alerts);
    let known = stored.filter(|it| it.kind == AlertKind::Advisory && ids.contains(&it.id));
    let mut summaries: HashMap<_, _> = known
        .map(|it| (it.id.clone(), Some(it.summary.clone())))
        .collect();
    let fetch = async |id: &String| {
        let summary = osv::summary(outbound, endpoint, id).await;
        (
            id.clone(),
            summary.map(|text| format!("{id} {text}").trim_end().to_owned()),
        )
    };
    let unknown: Vec<_> = ids
        .into_iter()
        .filter(|id| !summaries.contains_key(*id))
        .collect();
    let patience = Duration::from_secs(if purpose == Purpose::Review { 10 } else { 3600 });
    let fetched = stream::iter(unknown).map(fetch).buffer_unordered(AT_ONCE);
    summaries.extend(
        fetched
            .take_until(tokio::time::sleep(patience))
            .collect::<Vec<_>>()
            .await,
    );
    summaries
}
