//! A team's allowlist as an MCP registry, v0.1.

use std::collections::{BTreeSet, HashMap, HashSet};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use mcpolicy_policy::allowlist::{Allowlist, Grant};
use mcpolicy_policy::registry::{OFFICIAL, export};
use mcpolicy_policy::resolve::Target;
use mcpolicy_policy::resolve::package::Ecosystem;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::enforcement::LeftOut;
use crate::error::{Error, Result};
use crate::runtime::clock::Time;
use crate::store::Catalog;
use crate::store::model::{ReleaseRecord, Server};

const SCHEMA: &str = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json";

const APPROVAL: &str = "internal.mcpolicy/approval";

struct Item {
    name: String,
    version: String,
    release: i64,
    /// The name and title in lower case.
    words: String,
    updated: Time,
    is_latest: bool,
    is_deleted: bool,
    json: String,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Registry {
    /// By name, and then by version as text.
    #[serde(skip)]
    items: Vec<Item>,
    /// How many releases it lists.
    pub listed: usize,
    pub left_out: Vec<LeftOut>,
}

#[derive(Deserialize)]
pub struct Query {
    limit: Option<usize>,
    #[serde(default)]
    cursor: String,
    search: Option<String>,
    version: Option<String>,
    updated_since: Option<String>,
    include_deleted: Option<bool>,
}

/// VS Code does not repeat the search for the next page, so the cursor carries it.
#[derive(Default, Serialize, Deserialize)]
struct Cursor(String, String, String);

/// Each release's version: its package's, or else its place among the server's. A later release of
/// the same one gets a suffix. Releases are never deleted, so none of this ever changes.
fn versions<'c>(
    catalog: &'c Catalog,
    alias: &str,
) -> impl Iterator<Item = (&'c ReleaseRecord, String)> + use<'c> {
    let mut taken = HashSet::new();
    catalog
        .releases_of(alias)
        .enumerate()
        .map(move |(at, record)| {
            let own = match &record.resolution().target {
                Target::Package(package) if package.ecosystem != Ecosystem::Oci => {
                    package.pinned_version()
                }
                _ => None,
            };
            let version = own.map_or_else(|| format!("{}.0.0", at + 1), str::to_owned);
            (
                &**record,
                if taken.insert(version.clone()) {
                    version
                } else {
                    format!("{version}+r{}", record.id)
                },
            )
        })
}

/// The schema takes 100 characters at most.
fn brief(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() <= 100 {
        line
    } else {
        line.chars().take(99).chain(['…']).collect()
    }
}

fn describe(server: &Server, name: &str, version: &str, (key, launch): (&str, Json)) -> Json {
    let details = &server.details;
    let title = if details.title.is_empty() {
        &server.alias
    } else {
        &details.title
    };
    let description = if details.description.is_empty() {
        title
    } else {
        &details.description
    };
    let mut described = json!({
        "$schema": SCHEMA, "name": name, "title": brief(title), "description": brief(description), "version": version, key: launch,
    });
    if let Some(link) = details.links.first() {
        described["websiteUrl"] = link.as_str().into();
    }
    described
}

impl Registry {
    pub fn new(catalog: &Catalog, allowlist: &Allowlist) -> Self {
        let teams: Vec<_> = allowlist.team.with_org().collect();
        let granted: HashMap<_, _> = allowlist
            .grants
            .iter()
            .map(|grant| (grant.release.id, grant))
            .collect();
        let ours = |(_, team): &&(i64, String)| teams.contains(&team.as_str());
        let lost: HashSet<_> = catalog
            .listings
            .values()
            .flat_map(|it| &it.former_grants)
            .filter(ours)
            .map(|it| it.0)
            .collect();
        let aliases: BTreeSet<_> = granted
            .keys()
            .chain(&lost)
            .filter_map(|id| Some(&catalog.releases.get(id)?.alias))
            .collect();
        let mut registry = Self {
            items: Vec::new(),
            listed: 0,
            left_out: Vec::new(),
        };
        for server in aliases
            .into_iter()
            .filter_map(|alias| catalog.servers.get(alias))
        {
            let current = allowlist
                .server(&server.alias)
                .first()
                .map(|grant| grant.release.id);
            for (record, version) in versions(catalog, &server.alias) {
                let grant = granted.get(&record.id).copied();
                if grant.is_some() || lost.contains(&record.id) {
                    registry.add(
                        catalog,
                        server,
                        record,
                        &version,
                        grant,
                        current == Some(record.id),
                    );
                }
            }
        }
        // A name that has passed to another server lists that one, and not the tombstone.
        registry.items.sort_by(|a, b| {
            (&a.name, &a.version, a.is_deleted).cmp(&(&b.name, &b.version, b.is_deleted))
        });
        registry
            .items
            .dedup_by(|a, b| (&a.name, &a.version) == (&b.name, &b.version));
        registry
    }

    /// Under the server's name and, as a tombstone, under each that it had before.
    fn add(
        &mut self,
        catalog: &Catalog,
        server: &Server,
        record: &ReleaseRecord,
        version: &str,
        grant: Option<&Grant>,
        is_current: bool,
    ) {
        let launch = match export::launch(record) {
            Ok(launch) => launch,
            Err(reason) => {
                return self.left_out.extend(grant.map(|_| LeftOut {
                    release: record.id,
                    alias: record.alias.clone(),
                    reason,
                }));
            }
        };
        self.listed += usize::from(grant.is_some());
        let (listing, name) = (catalog.listings.get(&server.alias), server.registry_name());
        let updated = listing.map_or(record.entered.at, |listing| listing.updated);
        let former = listing
            .iter()
            .flat_map(|listing| &listing.former_names)
            .filter(|former| **former != name);
        for (name, grant) in former.map(|former| (former, None)).chain([(&name, grant)]) {
            let is_latest = is_current && grant.is_some();
            let status = grant.map_or("deleted", |grant| {
                if grant.sunset.is_some() {
                    "deprecated"
                } else {
                    "active"
                }
            });
            let published = record
                .grants
                .values()
                .map(|grant| grant.approved.at)
                .min()
                .unwrap_or(record.entered.at);
            let mut meta = json!({ OFFICIAL: { "status": status, "publishedAt": published, "updatedAt": updated, "isLatest": is_latest } });
            if let Some(grant) = grant {
                meta[APPROVAL] = json!({
                    "alias": server.alias, "release": record.id, "pin": record.pin(), "optional": grant.optional, "until": grant.until.map(Time),
                });
            }
            self.items.push(Item {
                json: json!({ "server": describe(server, name, version, launch.clone()), "_meta": meta }).to_string(),
                words: format!("{name}\n{}", server.details.title).to_lowercase(),
                name: name.clone(),
                version: version.into(),
                release: record.id,
                is_deleted: grant.is_none(),
                updated,
                is_latest,
            });
        }
    }

    pub fn list(&self, query: &Query) -> Result<String> {
        let decoded =
            || serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(&query.cursor).ok()?).ok();
        let cursor = if query.cursor.is_empty() {
            Some(Cursor::default())
        } else {
            decoded()
        };
        let Cursor(name, version, search) =
            cursor.ok_or_else(|| Error::malformed("the cursor is not one of this registry's"))?;
        let search = query
            .search
            .as_ref()
            .map_or(search, |search| search.to_lowercase());
        let since = query
            .updated_since
            .as_ref()
            .map(|time| time.parse::<Time>())
            .transpose();
        let since = since.map_err(|why| Error::malformed(format!("updated_since: {why}")))?;
        if (since.is_some() && query.include_deleted == Some(false)) || query.limit == Some(0) {
            return Err(Error::malformed(
                "`limit` must be 1 or more, and `updated_since` always includes what was deleted",
            ));
        }
        let rest = &self.items[self
            .items
            .partition_point(|item| (&item.name, &item.version) <= (&name, &version))..];
        let mut found = rest.iter().filter(|item| {
            item.words.contains(&search)
                && query.version.as_ref().is_none_or(|version| item.is(version))
                // Times are whole seconds, so leaving out the same second could lose a change.
                && since.map_or(query.shows(item), |since| item.updated >= since)
        });
        let page: Vec<_> = found
            .by_ref()
            .take(query.limit.unwrap_or(30).min(100))
            .collect();
        let cursor = |last: &&Item| {
            json!(Cursor(
                last.name.clone(),
                last.version.clone(),
                search.clone()
            ))
            .to_string()
        };
        Ok(list_of(
            &page,
            found
                .next()
                .and(page.last())
                .map(|last| BASE64_URL_SAFE_NO_PAD.encode(cursor(last))),
        ))
    }

    fn named(&self, name: &str, query: &Query) -> Vec<&Item> {
        let rest =
            self.items[self.items.partition_point(|item| item.name.as_str() < name)..].iter();
        rest.take_while(|item| item.name == name)
            .filter(|item| query.shows(item))
            .collect()
    }

    /// Newest first.
    pub fn versions(&self, name: &str, query: &Query) -> Result<String> {
        let mut items = self.named(name, query);
        items.sort_by_key(|item| std::cmp::Reverse(item.release));
        if items.is_empty() {
            Err(Error::missing("such server"))
        } else {
            Ok(list_of(&items, None))
        }
    }

    pub fn version(&self, name: &str, version: &str, query: &Query) -> Result<String> {
        let item = self
            .named(name, query)
            .into_iter()
            .find(|item| item.is(version));
        item.map(|item| item.json.clone())
            .ok_or_else(|| Error::missing("such server, or no such version of it"))
    }
}

impl Item {
    fn is(&self, version: &str) -> bool {
        if version == "latest" {
            self.is_latest
        } else {
            self.version == version
        }
    }
}

impl Query {
    fn shows(&self, item: &Item) -> bool {
        !item.is_deleted || self.include_deleted == Some(true)
    }
}

fn list_of(items: &[&Item], next: Option<String>) -> String {
    let mut metadata = json!({ "count": items.len() });
    if let Some(next) = next {
        metadata["nextCursor"] = next.into();
    }
    let servers: Vec<_> = items.iter().map(|item| item.json.as_str()).collect();
    format!(
        r#"{{"servers":[{}],"metadata":{metadata}}}"#,
        servers.join(",")
    )
}
