//! A release's life: submitted, decided, made current, and taken away.

pub mod current;
pub mod decide;
pub mod lifecycle;
pub mod packages;
pub mod requests;
pub mod submit;
pub mod upgrade;
pub mod view;

use mcpolicy_policy::release::Release;
use mcpolicy_policy::resolve::Resolution;

use crate::error::{Error, Result};
use crate::store::Catalog;
use crate::store::model::ReleaseRecord;

/// Refuses a launch that has been revoked, under any alias or spelling, or that a block covers.
pub fn require_not_taken_away(catalog: &Catalog, release: &Release) -> Result<()> {
    if let Some(block) = catalog.block_on(release) {
        let path = block
            .coverage
            .path_in(release.resolution())
            .map(|it| format!(", which it runs through `{it}`"))
            .unwrap_or_default();
        return Err(Error::conflict(format!(
            "`{}` is blocked as `{}`{path}: {}",
            release.alias, block.coverage, block.reason
        )));
    }
    require_not_revoked(catalog, release)
}

pub fn require_not_revoked(catalog: &Catalog, release: &Release) -> Result<()> {
    let denials = catalog.denials();
    let mut related = release
        .identities()
        .flat_map(|it| denials.revocations_of(&it.digest()));
    match related.find(|other| release.includes(&other.release)) {
        Some(revocation) => Err(Error::conflict(format!(
            "the launch of `{}` was revoked as release {} ({}); only an admin's approval of that release, with a reason, brings it back",
            release.alias, revocation.release.id, revocation.reason
        ))),
        None => Ok(()),
    }
}

/// npx would run the tree that it has installed under the same name, whatever the flags say now.
pub fn require_own_cache(catalog: &Catalog, release: &Release) -> Result<()> {
    let ours = release.resolution();
    let Some(name) = ours
        .cutoff
        .alias
        .as_ref()
        .filter(|_| ours.frozen_at().is_some())
    else {
        return Ok(());
    };
    let clashes = |theirs: &Resolution| {
        theirs.cutoff.alias.as_ref() == Some(name)
            && theirs.target == ours.target
            && (theirs.frozen_at(), theirs.cutoff.skips_scripts)
                != (ours.frozen_at(), ours.cutoff.skips_scripts)
    };
    match catalog.releases.values().any(|it| clashes(it.resolution())) {
        true => Err(Error::invalid(
            format!("mcpServers.{}.args", release.alias),
            format!(
                "another release installs this package as `{name}` with other flags, and npx would reuse that tree; write another id after `frozen-`"
            ),
        )),
        false => Ok(()),
    }
}

fn wrong_state(record: &ReleaseRecord, step: &str) -> Error {
    Error::conflict(format!(
        "{} is {}, so it cannot be {step}",
        record.label(),
        record.state.as_str()
    ))
}
