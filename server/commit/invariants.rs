//! What holds after every change, whichever use case made it.

use std::collections::BTreeSet;

use mcpolicy_policy::allowlist::{ORG, Teams};
use mcpolicy_policy::clients::{self, Os, managed};

use crate::catalogue::{allowlists, releases};
use crate::change::Change;
use crate::error::{Error, Result};
use crate::store::model::{Organisation, Person};

pub fn uphold(change: &mut Change) -> Result<()> {
    releases::current::settle(change)?;
    super::constraints::check(change)?;
    keep_an_admin(change)?;
    keep_files_valid(change)
}

fn keep_an_admin(change: &Change) -> Result<()> {
    let lost_one = change
        .touched::<Person>()
        .any(|(before, _)| before.is_some_and(|person| person.is_active_admin()));
    if lost_one && change.admins().next().is_none() {
        return Err(Error::conflict(
            "this is the last admin; make someone else an admin first",
        ));
    }
    Ok(())
}

/// A bad policy file locks people out, so a change that would lead to one is refused. Taking away
/// never is.
fn keep_files_valid(change: &Change) -> Result<()> {
    let are_settings_new = change.touches::<Organisation>();
    let mut widened: BTreeSet<_> = are_settings_new
        .then(|| ORG.to_owned())
        .into_iter()
        .collect();
    for record in change
        .affected_releases()
        .iter()
        .filter(|record| !change.is_blocked(record.id))
    {
        let old = change
            .before
            .releases
            .get(&record.id)
            .filter(|old| !change.before.is_blocked(old.id));
        widened.extend(
            record
                .grants
                .keys()
                .filter(|team| old.is_none_or(|old| !old.grants.contains_key(*team)))
                .cloned(),
        );
    }
    if widened.contains(ORG) {
        widened.extend(change.teams.keys().cloned());
    }
    let settings = change.settings();
    let in_use = clients::ALL
        .iter()
        .filter(|client| client.is_in_use(&settings));
    let mut files: Vec<_> = in_use.flat_map(|client| client.policy_files).collect();
    // Two clients may read one file.
    files.dedup_by_key(|file| (file.client, file.name));
    for team in widened.iter().filter(|_| !files.is_empty()) {
        let allowlist = allowlists::of(change, &team.as_str().into(), "", change.now)?;
        files
            .iter()
            .try_for_each(|file| (file.has_room_for)(&allowlist))
            .map_err(Error::conflict)?;
    }
    if are_settings_new {
        let org = allowlists::of(change, &Teams::org(), "", change.now)?;
        for client in clients::ALL
            .iter()
            .filter(|client| client.is_in_use(&settings) && !settings.extra_keys.is_empty())
        {
            Os::ALL
                .iter()
                .try_for_each(|os| managed::outputs(client, &org, *os).map(drop))
                .map_err(Error::conflict)?;
        }
    }
    Ok(())
}
