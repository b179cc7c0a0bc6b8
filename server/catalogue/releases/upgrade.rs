//! Asks for another launch of an approved server.

use std::sync::Arc;

use mcpolicy_policy::release::{Launch, repin};

use super::decide::TermsByTeam;
use super::{requests, submit, view};
use crate::catalogue::alerts;
use crate::change::Change;
use crate::error::{Error, Result};
use crate::store::Catalog;
use crate::store::model::{AlertKind, ReleaseRecord};

/// A release's argv at the newer version that the watch has found.
pub fn newer(catalog: &Catalog, old: &ReleaseRecord) -> Result<Vec<String>> {
    let newer = alerts::of(catalog, old)
        .into_iter()
        .filter(|alert| alert.kind == AlertKind::NewerVersion);
    let upgraded = newer.fold(old.spec.launch.argv().to_vec(), |argv, alert| {
        let package = old
            .resolution()
            .packages
            .iter()
            .find(|package| package.purl() == alert.package);
        package
            .and_then(|package| repin(&argv, package, &alert.id))
            .unwrap_or(argv)
    });
    if upgraded == old.spec.launch.argv() {
        return Err(Error::conflict(format!(
            "no newer version of {} is known that could be filled in",
            old.label()
        )));
    }
    Ok(upgraded)
}

/// The same release with another argv, for the teams that hold the old one, and on their terms. It
/// is a request even from an admin, so that it is looked at before it is approved.
pub fn request(change: &mut Change, id: i64, new_argv: &[String]) -> Result<Arc<ReleaseRecord>> {
    let old = view::visible(change, change.actor, id)?;
    let mut spec = old.spec.clone();
    if let Launch::Stdio { argv, .. } = &mut spec.launch {
        *argv = new_argv.to_vec();
    }
    change.set_reason(&format!("an upgrade from {}", old.label()))?;
    let id = submit::record(change, &old.alias, spec, Default::default())?;
    let new = change.get::<ReleaseRecord>(id)?;
    let lacks_it = |team: &String| change.actor.reports(team) && !new.grants.contains_key(team);
    let grants = old.grants.iter().filter(|(team, _)| lacks_it(team));
    let teams: TermsByTeam = grants
        .map(|(team, grant)| (team.clone(), grant.terms.clone()))
        .collect();
    if teams.is_empty() && new.grants.is_empty() {
        return Err(Error::forbidden("none of your teams holds this release"));
    }
    requests::ask(change, id, &teams)?;
    change.get(id)
}
