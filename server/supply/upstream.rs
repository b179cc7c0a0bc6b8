//! Searches the upstream MCP registry. Nothing that it lists is stored or approved from here.

use mcpolicy_policy::registry::{OFFICIAL, import};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::review::{self, Review};
use super::sources::first_text;
use crate::error::{Error, Result};
use crate::runtime::outbound::{self, ANSWER_BYTES, Outbound};
use crate::store::Catalog;
use crate::store::model::SourceKind;

#[derive(Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct Search {
    /// Part of a name.
    #[param(required = false)]
    pub q: String,
    /// The `next` of the page before.
    #[param(required = false)]
    pub cursor: String,
    /// Every version, and not only each server's latest.
    #[param(required = false)]
    pub all_versions: bool,
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = UpstreamServer)]
pub struct Listed {
    pub name: String,
    pub version: String,
    pub description: String,
    /// `active`, or `deprecated`.
    pub status: String,
    /// Each way of starting it, before any index has been asked.
    pub launches: Vec<Review>,
    /// Why there is none.
    pub problem: Option<String>,
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = UpstreamPage)]
pub struct Page {
    pub servers: Vec<Listed>,
    pub next: Option<String>,
}

pub async fn search(outbound: &Outbound, catalog: &Catalog, search: &Search) -> Result<Page> {
    let registry = catalog
        .source(SourceKind::Registry)
        .ok_or_else(|| Error::missing("upstream registry; an admin can set one"))?;
    let fetch = async {
        let mut url = registry.at(["v0.1", "servers"])?;
        let version = if search.all_versions { "" } else { "latest" };
        let fields = [
            ("limit", "30"),
            ("version", version),
            ("search", search.q.trim()),
            ("cursor", &search.cursor),
        ];
        url.query_pairs_mut()
            .extend_pairs(fields.into_iter().filter(|(_, value)| !value.is_empty()));
        outbound::json::<Json>(
            outbound
                .query(Method::GET, url, |it| registry.sign(it))
                .await?,
            ANSWER_BYTES,
        )
        .await
    };
    let unusable =
        |why: String| Error::unavailable(format!("the upstream registry cannot be used: {why}"));
    let answer = fetch.await.map_err(unusable)?;
    let items = answer
        .get("servers")
        .ok_or_else(|| unusable("its answer has no `servers`".into()))?;
    let listed = |item: &Json| {
        let (server, official) = (&item["server"], &item["_meta"][OFFICIAL]);
        let entries = import::entries(server, &|url| catalog.is_default_index(url));
        let [name, version, description] = ["name", "version", "description"]
            .map(|key| first_text([&server[key]]).unwrap_or_default());
        Listed {
            name,
            version,
            description,
            status: first_text([&official["status"]]).unwrap_or("active".into()),
            problem: entries.as_ref().err().cloned(),
            launches: entries
                .into_iter()
                .flatten()
                .take(10)
                .map(|(name, entry)| review::pasted(catalog, None, &name, &entry))
                .collect(),
        }
    };
    let next = answer["metadata"]["nextCursor"]
        .as_str()
        .filter(|cursor| !cursor.is_empty())
        .map(str::to_owned);
    Ok(Page {
        servers: items
            .as_array()
            .into_iter()
            .flatten()
            .take(100)
            .map(listed)
            .collect(),
        next,
    })
}
