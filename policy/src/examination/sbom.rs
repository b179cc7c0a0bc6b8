//! A tree as a CycloneDX file.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value as Json, json};

use super::{Examination, Locked};

fn hash(integrity: &str) -> Option<Json> {
    let (name, digest) = integrity.split(' ').next()?.split_once(['-', ':'])?;
    let bytes = hex::decode(digest)
        .ok()
        .or_else(|| BASE64_STANDARD.decode(digest).ok())?;
    let algorithm = match (name, bytes.len()) {
        ("sha1", 20) => "SHA-1",
        ("sha256", 32) => "SHA-256",
        ("sha512", 64) => "SHA-512",
        _ => return None,
    };
    Some(json!({ "alg": algorithm, "content": hex::encode(bytes) }))
}

fn component(locked: &Locked) -> Option<Json> {
    let package = locked.package()?;
    let hashes = Vec::from_iter(locked.integrity.as_deref().and_then(hash));
    Some(json!({
        "type": "library", "bom-ref": locked.purl, "name": package.id, "version": package.version,
        "purl": locked.purl, "hashes": hashes,
    }))
}

impl Examination {
    /// `time` is that of the examination, in RFC 3339.
    pub fn cyclonedx(&self, alias: &str, time: &str) -> Json {
        let packages: BTreeMap<_, _> = self.packages.iter().map(|it| (&it.purl, it)).collect();
        let roots = Vec::from_iter(packages.values().filter(|it| it.is_root).map(|it| &it.purl));
        let mut dependencies = vec![json!({ "ref": alias, "dependsOn": roots })];
        for (purl, package) in &packages {
            let known = BTreeSet::from_iter(
                package
                    .depends_on
                    .iter()
                    .filter(|it| packages.contains_key(it)),
            );
            dependencies.push(json!({ "ref": purl, "dependsOn": known }));
        }
        json!({
            "bomFormat": "CycloneDX", "specVersion": "1.5", "version": 1,
            "metadata": { "timestamp": time, "component": { "type": "application", "bom-ref": alias, "name": alias } },
            "components": Vec::from_iter(packages.values().filter_map(|it| component(it))),
            "dependencies": dependencies,
        })
    }
}
