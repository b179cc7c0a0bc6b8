//! The last verified snapshot of each team, and the newest revision seen from each instance.

use mcpolicy_policy::text::short_sha256;
use std::path::PathBuf;

use anyhow::ensure;
use mcpolicy_policy::allowlist::snapshot::Snapshot;
use mcpolicy_policy::inventory::Deployed;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub struct Saved {
    pub signed: String,
    pub keys: String,
}

/// A point in one instance's history.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub instance: String,
    pub epoch: i64,
    pub revision: i64,
}

impl Version {
    pub fn of(snapshot: &Snapshot) -> Self {
        Self {
            instance: snapshot.iss.clone(),
            epoch: snapshot.epoch,
            revision: snapshot.policy.revision,
        }
    }

    pub fn deployed(&self) -> Deployed {
        Deployed {
            epoch: self.epoch,
            revision: self.revision,
        }
    }

    /// Refuses to go back, which would undo a revocation.
    pub fn require_at_least(&self, seen: &Self) -> anyhow::Result<()> {
        let is_older = self.instance == seen.instance && self.deployed() < seen.deployed();
        ensure!(
            !is_older,
            "the policy of revision {} is older than revision {}, which this machine has already seen",
            self.revision,
            seen.revision
        );
        Ok(())
    }
}

/// A folder, or why there is none.
pub struct Cache(Result<PathBuf, &'static str>);

impl Cache {
    pub fn open(untrusted: &[PathBuf]) -> Self {
        let set = |name| {
            std::env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let folder = set("MCPOLICY_CACHE_DIR")
            .or_else(|| dirs::cache_dir().map(|folder| folder.join("mcpolicy")));
        let Some(folder) = folder.and_then(|folder| std::path::absolute(folder).ok()) else {
            return Self(Err("there is no cache folder; set MCPOLICY_CACHE_DIR"));
        };
        let real = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
        if untrusted
            .iter()
            .any(|root| folder.starts_with(root) || real(&folder).starts_with(real(root)))
        {
            return Self(Err(
                "the cache is inside the scanned folder, so it is used only with `--key`",
            ));
        }
        Self(Ok(folder))
    }

    pub fn why_empty(&self) -> &'static str {
        self.0.as_ref().err().unwrap_or(&"no policy is cached")
    }

    fn path(&self, kind: &str, name: &str) -> Option<PathBuf> {
        self.0
            .as_ref()
            .ok()
            .map(|folder| folder.join(format!("{kind}-{}.json", short_sha256(name))))
    }

    fn read<T: DeserializeOwned>(&self, kind: &str, name: &str) -> Option<T> {
        serde_json::from_slice(&std::fs::read(self.path(kind, name)?).ok()?).ok()
    }

    /// A cache that cannot be written costs only the fallback, so it does not fail the command.
    fn write(&self, kind: &str, name: &str, value: &impl Serialize) {
        if let (Some(path), Ok(bytes)) = (self.path(kind, name), serde_json::to_vec(value))
            && let Err(error) = crate::text_file::replace(&path, &bytes, |_| Ok(()))
        {
            crate::tell(
                "warning",
                &format!("cannot write `{}`: {error}", path.display()),
            );
        }
    }

    pub fn saved(&self, slot: &str) -> Option<Saved> {
        self.read("snapshot", slot)
    }

    pub fn save(&self, slot: &str, saved: &Saved) {
        self.write("snapshot", slot, saved);
    }

    /// Notes a verified snapshot's version, unless a newer one has been seen.
    pub fn admit(&self, version: &Version) -> anyhow::Result<()> {
        let seen: Option<Version> = self.read("seen", &version.instance);
        seen.iter()
            .try_for_each(|seen| version.require_at_least(seen))?;
        if seen.as_ref() != Some(version) {
            self.write("seen", &version.instance, version);
        }
        Ok(())
    }
}
