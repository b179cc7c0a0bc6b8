//! What holds after every change, whichever use case made it.

use std::collections::BTreeSet;
use std::sync::Arc;

use mcpolicy_policy::allowlist::{ORG, Teams};
use mcpolicy_policy::clients::{self, Os, managed};

use crate::catalogue::{allowlists, releases};
use crate::change::{Actor, Change};
use crate::error::{Error, Result};
use crate::store::model::{Action, Organisation, Person, SingleSignOn};

pub fn uphold(change: &mut Change) -> Result<()> {
    releases::current::settle(change)?;
    super::constraints::check(change)?;
    keep_enough_admins(change)?;
    keep_files_valid(change)
}

/// With no admin, or with one under the two-person rule, nobody could put things right.
fn keep_enough_admins(change: &Change) -> Result<()> {
    let is_lost = |(before, after): (&Arc<Person>, &Arc<Person>)| {
        // Whoever resets someone else's password can do so again if the link is lost.
        let resets_own = change.actor.person().is_some_and(|it| it.id == after.id)
            && before.secret.is_some()
            && after.secret.is_none();
        before.is_active_admin() && (!after.is_active_admin() || resets_own)
    };
    let may_lose =
        change.edited().any(is_lost) || change.removed::<SingleSignOn>().next().is_some();
    // After a restore that leaves no admin, `serve` prints a set-up link.
    if !may_lose
        || change.before.admins().next().is_none()
        || change.action() == Some(Action::InstanceRestored)
    {
        return Ok(());
    }
    let [had, has] = [change.before, change].map(|it| it.admins_who_can_sign_in().count());
    if change.admins().next().is_none() || (has == 0 && had > 0) {
        return Err(Error::conflict(
            "this is the last admin who can sign in; make someone else an admin first",
        ));
    }
    // The identity provider, which can take an admin away, can also bring another.
    let is_by_hand = !matches!(change.actor, Actor::System(_));
    if change.settings().second_person && is_by_hand && has < 2 && has < had {
        return Err(Error::conflict(
            "the two-person rule needs two admins, or nobody could confirm a change; add another first, if need be with `mcpolicy recover` on the server",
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
