//! An npm registry's document of one package.

use std::collections::BTreeMap;

use mcpolicy_policy::resolve::package::Package;
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value as Json;

use super::lookup::{Miss, Versions, present};
use super::sources::{first_text, line};
use crate::runtime::outbound::{self, Outbound};
use crate::store::model::{Provenance, Source};

/// Only the full document has the dates, and with thousands of versions it has tens of megabytes.
const DOCUMENT_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
struct Document {
    #[serde(default, rename = "dist-tags")]
    tags: BTreeMap<String, Json>,
    versions: Option<BTreeMap<String, Manifest>>,
    #[serde(default)]
    time: Json,
}

/// Publishers have given each of these in several shapes.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Manifest {
    dist: Dist,
    #[serde(rename = "_npmUser")]
    user: Json,
    author: Json,
    license: Json,
    repository: Json,
    scripts: Json,
    has_install_script: Json,
    deprecated: Json,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Dist {
    integrity: Json,
    shasum: Json,
}

pub(super) async fn versions(
    outbound: &Outbound,
    index: &Source,
    package: &Package,
) -> Result<Versions, Miss> {
    let response = outbound.query(Method::GET, index.at([&*package.id])?, |it| {
        index.sign(it).header("accept", "application/json")
    });
    let Document {
        tags,
        versions,
        time,
    } = outbound::json(present(response.await?)?, DOCUMENT_BYTES).await?;
    // Only a package that was unpublished as a whole has no list.
    let versions = versions.ok_or_else(|| {
        if time["unpublished"].is_null() {
            "its answer lists no versions".into()
        } else {
            Miss::NoPackage
        }
    })?;
    let provenance = |(version, it): (String, Manifest)| {
        let script = |name| Some(format!("{name}: {}", first_text([&it.scripts[name]])?));
        let mut install_scripts: Vec<_> = ["preinstall", "install", "postinstall"]
            .into_iter()
            .filter_map(script)
            .collect();
        if install_scripts.is_empty() && it.has_install_script == true {
            install_scripts.push("an install script that the index does not show".into());
        }
        Provenance {
            hashes: it
                .dist
                .integrity
                .as_str()
                .or(it.dist.shasum.as_str())
                .map(line)
                .into_iter()
                .collect(),
            published: time[&version].as_str().and_then(|time| time.parse().ok()),
            publisher: first_text([&it.user["name"], &it.author["name"], &it.author]),
            licence: first_text([&it.license, &it.license["type"]]),
            source: first_text([&it.repository["url"], &it.repository]),
            withdrawn: first_text([&it.deprecated]).map(|why| format!("deprecated: {why}")),
            install_scripts,
            version: line(&version),
            ..Provenance::default()
        }
    };
    let tags = tags
        .into_iter()
        .filter_map(|(tag, version)| Some((tag, version.as_str()?.into())))
        .collect();
    Ok(Versions {
        tags,
        all: versions.into_iter().map(provenance).collect(),
    })
}
