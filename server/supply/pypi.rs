//! A Python index: the simple API in its JSON form (PEP 691), and the JSON API for what that leaves
//! out.

use std::collections::BTreeMap;

use mcpolicy_policy::resolve::package::{Ecosystem, Package};
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value as Json;

use super::lookup::{Miss, Versions, present};
use super::sources::{first_text, line};
use crate::runtime::clock::Time;
use crate::runtime::outbound::{self, ANSWER_BYTES, Outbound};
use crate::store::model::{Provenance, Source};

#[derive(Deserialize)]
struct Project {
    files: Vec<File>,
}

#[derive(Deserialize)]
struct File {
    filename: String,
    hashes: BTreeMap<String, String>,
    #[serde(rename = "upload-time")]
    uploaded: Option<Time>,
    /// A boolean, or a reason.
    #[serde(default)]
    yanked: Json,
}

impl File {
    fn is_wheel(&self) -> bool {
        self.filename.ends_with(".whl")
    }

    fn version(&self) -> Option<&str> {
        if self.is_wheel() {
            return self.filename.split('-').nth(1);
        }
        let stem = [".tar.gz", ".zip", ".tar.bz2"]
            .iter()
            .find_map(|ending| self.filename.strip_suffix(ending))?;
        stem.rsplit('-').next()
    }
}

pub(super) async fn versions(
    outbound: &Outbound,
    index: &Source,
    package: &Package,
) -> Result<Versions, Miss> {
    let accept = |request| {
        index
            .sign(request)
            .header("accept", "application/vnd.pypi.simple.v1+json")
    };
    let response = outbound
        .query(Method::GET, index.at([&*package.id, ""])?, accept)
        .await?;
    let project: Project = outbound::json(present(response)?, 8 * ANSWER_BYTES).await?;
    let mut by_version = BTreeMap::<_, Vec<_>>::new();
    for file in &project.files {
        if let Some(exact) = file
            .version()
            .and_then(|version| Ecosystem::Pypi.exact(version))
        {
            by_version.entry(exact).or_default().push(file);
        }
    }
    let provenance = |files: Vec<&File>| {
        let is_yanked = files
            .iter()
            .all(|file| file.yanked == true || file.yanked.is_string());
        let reason = first_text(files.iter().map(|file| &file.yanked));
        Provenance {
            version: line(files[0].version().unwrap_or_default()),
            hashes: files
                .iter()
                .filter_map(|file| Some(line(&format!("sha256:{}", file.hashes.get("sha256")?))))
                .collect(),
            // A file that was added later is as young as a new version.
            published: files.iter().filter_map(|file| file.uploaded).max(),
            install_scripts: Vec::from_iter(
                (!files.iter().any(|file| file.is_wheel()))
                    .then(|| "it has no wheel, so installing runs its build script".into()),
            ),
            withdrawn: is_yanked
                .then(|| reason.map_or("yanked".into(), |why| format!("yanked: {why}"))),
            ..Provenance::default()
        }
    };
    Ok(Versions {
        all: by_version.into_values().map(provenance).collect(),
        ..Versions::default()
    })
}

/// The publisher, licence and source. Many mirrors lack this API, and then they stay unknown.
pub(super) async fn add_details(
    outbound: &Outbound,
    index: &Source,
    package: &Package,
    provenance: &mut Provenance,
) {
    let Some(root) = index.url.strip_suffix("/simple") else {
        return;
    };
    let details = async {
        let url = Source {
            url: root.into(),
            ..index.clone()
        }
        .at(["pypi", &package.id, &provenance.version, "json"])?;
        outbound::json::<Json>(
            outbound
                .query(Method::GET, url, |it| index.sign(it))
                .await?,
            ANSWER_BYTES,
        )
        .await
    };
    let Ok(details) = details.await else { return };
    let info = &details["info"];
    let links = [
        "Source",
        "Source Code",
        "Repository",
        "source",
        "repository",
        "Homepage",
    ]
    .map(|name| &info["project_urls"][name]);
    provenance.publisher =
        first_text(["author", "author_email", "maintainer"].map(|key| &info[key]));
    provenance.licence = first_text([&info["license_expression"], &info["license"]]);
    provenance.source = first_text(links.into_iter().chain([&info["home_page"]]));
}
