//! For clients whose policy goes by name alone, so that the only way to pin a server is to define
//! it for everyone.

use crate::release::Launch;
use serde_json::{Map, Value as Json};

use crate::allowlist::{Allowlist, Grant};
use crate::clients::interface::{Client, ConfigOptions, LeftOut};

pub(crate) fn admits(
    allowlist: &Allowlist,
    grant: &Grant,
    spelling: &Launch,
) -> Result<(), LeftOut> {
    let current = allowlist
        .server(&grant.release.alias)
        .first()
        .unwrap_or(grant);
    if !allowlist.is_enforced() {
        Ok(())
    } else if current.release.launch() != grant.release.launch() {
        Err("its policy defines the current release, which takes the place of any other")
    } else if spelling.has_wildcard() {
        Err("it matches no patterns, so a variable could send this server anywhere")
    } else if spelling != grant.release.launch() && grant.release.spec.choices.widen() {
        Err("its policy defines the usual spelling, which takes the place of any other")
    } else if current.optional {
        Err("its policy would start an optional server for everyone, so it leaves it out")
    } else {
        Ok(())
    }
}

/// The entry of each server that the policy defines.
pub(crate) fn servers(client: &Client, allowlist: &Allowlist) -> Map<String, Json> {
    let selection = client
        .select(allowlist, &[], ConfigOptions::default())
        .into_iter()
        .flat_map(|selection| selection.entries);
    selection
        .map(|(grant, entry)| (grant.release.alias.clone(), entry))
        .collect()
}

/// The aliases that have been taken away and have no allowed release left.
pub(crate) fn denied_names(allowlist: &Allowlist) -> std::collections::BTreeSet<&str> {
    let releases = allowlist
        .denials
        .revoked
        .iter()
        .map(|revocation| &revocation.release)
        .chain(&allowlist.denials.blocked);
    releases
        .map(|release| release.alias.as_str())
        .filter(|alias| allowlist.server(alias).is_empty())
        .collect()
}
