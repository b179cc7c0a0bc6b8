//! What `pull` and `scan --fix` make sure of before they replace a config.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use mcpolicy_policy::allowlist::Allowlist;
use mcpolicy_policy::clients::files::Format;
use mcpolicy_policy::fix;

/// Where a path leads, also if its end does not exist yet.
pub fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved = |start: &Path| {
        Some(
            start
                .canonicalize()
                .ok()?
                .join(path.strip_prefix(start).ok()?)
                .components()
                .collect(),
        )
    };
    path.ancestors().find_map(resolved).unwrap_or(path.clone())
}

/// A repository's links must not turn a run into a write anywhere else.
pub fn require_inside(path: &Path, repository: &Path) -> anyhow::Result<()> {
    let real = real_path(path);
    ensure!(
        real.starts_with(real_path(repository)),
        "it is a link that leads out of the repository, to `{}`",
        real.display()
    );
    Ok(())
}

/// `readers` are the formats of every path that leads to the file.
pub fn require_harmless(
    readers: &[Format],
    own: Format,
    allowlist: &Allowlist,
    old: &str,
    new: &str,
) -> anyhow::Result<()> {
    let mut others = readers
        .iter()
        .filter(|other| other.client.id != own.client.id);
    if let Some(other) = others.find(|other| fix::harms(**other, allowlist, old, new)) {
        bail!(
            "{} reads it too, through a link, and spells this differently; give each client a file of its own",
            other.client.title
        );
    }
    Ok(())
}

/// Keeps other runs from a file between reading and replacing it.
pub struct Turn {
    _lock: Option<File>,
}

impl Turn {
    /// The file itself is replaced, so it cannot carry the lock. Where nothing can be locked, the
    /// write goes ahead without.
    pub fn take(path: &Path) -> Self {
        let path = real_path(path);
        let holder = if cfg!(unix) {
            path.parent().and_then(|folder| File::open(folder).ok())
        } else {
            let name = mcpolicy_policy::text::short_sha256(path.to_string_lossy().as_bytes());
            File::create(std::env::temp_dir().join(format!("mcpolicy-{name}.lock"))).ok()
        };
        Self {
            _lock: holder.filter(|holder| holder.lock().is_ok()),
        }
    }
}
