//! The policy as one file for git. It holds no people, credentials or history.

mod apply;

use mcpolicy_policy::text::short_sha256;
use std::collections::{BTreeMap, BTreeSet};

use mcpolicy_policy::allowlist::Mode;
use mcpolicy_policy::release::Pin;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use utoipa::ToSchema;

pub use apply::{Plan, apply};

use crate::catalogue::blocks::NewBlock;
use crate::catalogue::exemptions::NewExemption;
use crate::error::Result;
use crate::runtime::clock::Time;
use crate::store::Catalog;
use crate::store::model::{Details, Server, Terms, is_default};

const FORMAT: &str = "mcpolicy-policy-1";

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PolicyFile {
    /// `mcpolicy-policy-1`
    format: String,
    /// A digest of the policy as it was exported. Without it, the file can only fill an instance
    /// that has no policy yet.
    #[serde(default)]
    base: Option<String>,
    #[schema(value_type = Object)]
    settings: Map<String, Json>,
    teams: BTreeMap<String, TeamEntry>,
    servers: BTreeMap<String, ServerEntry>,
    blocks: Vec<NewBlock>,
    exemptions: Vec<NewExemption>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct TeamEntry {
    #[serde(skip_serializing_if = "is_default")]
    title: String,
    mode: Mode,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ServerEntry {
    #[serde(default, skip_serializing_if = "is_default")]
    details: Details,
    releases: Vec<ReleaseEntry>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ReleaseEntry {
    /// As in `POST /releases`.
    #[schema(value_type = Object)]
    entry: Json,
    teams: BTreeMap<String, Terms>,
    /// The teams that have it as their own current release.
    #[serde(default, skip_serializing_if = "is_default")]
    current: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    sunset: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    accept_unpinned: bool,
}

pub fn export(catalog: &Catalog) -> Result<PolicyFile> {
    let team = |team: &crate::store::model::Team| {
        (
            team.slug.clone(),
            TeamEntry {
                title: team.title.clone(),
                mode: team.mode,
            },
        )
    };
    let servers = catalog
        .servers
        .values()
        .map(|server| (server.alias.clone(), server_entry(catalog, server)));
    let mut file = PolicyFile {
        format: FORMAT.into(),
        base: None,
        settings: serde_json::from_value(serde_json::to_value(catalog.settings())?)?,
        teams: catalog.teams.values().map(|each| team(each)).collect(),
        servers: servers
            .filter(|(_, server)| !server.releases.is_empty())
            .collect(),
        blocks: catalog
            .blocks
            .values()
            .map(|record| (&record.block).into())
            .collect(),
        exemptions: catalog
            .exemptions
            .values()
            .map(|exemption| (&**exemption).into())
            .collect(),
    };
    file.base = Some(short_sha256(serde_json::to_vec(&file)?));
    Ok(file)
}

fn server_entry(catalog: &Catalog, server: &Server) -> ServerEntry {
    let held = catalog
        .releases_of(&server.alias)
        .filter(|record| !record.grants.is_empty());
    let releases = held.map(|record| ReleaseEntry {
        entry: record.spec.to_entry(),
        teams: record
            .grants
            .iter()
            .map(|(team, grant)| (team.clone(), grant.terms.clone()))
            .collect(),
        current: server
            .current
            .iter()
            .filter(|(_, id)| **id == record.id)
            .map(|(team, _)| team.clone())
            .collect(),
        sunset: record.sunset,
        accept_unpinned: record.pin() == Pin::Command,
    });
    ServerEntry {
        details: server.details.clone(),
        releases: releases.collect(),
    }
}
