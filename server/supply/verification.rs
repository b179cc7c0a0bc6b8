//! Holds what is requested or approved to what the indexes say: that it exists, and that it is old
//! enough.

use std::sync::Arc;

use mcpolicy_policy::resolve::package::Package;

use super::lookup::{Found, Lookups, Miss};
use crate::change::Change;
use crate::error::{Error, Result};
use crate::store::model::{Action, ReleaseRecord};

pub fn absent(package: &Package) -> String {
    format!("the index has no `{package}`; check the name and the version")
}

/// The releases that nobody held before this change, and that are now held or asked for anew.
pub fn advancing(change: &Change) -> Vec<Arc<ReleaseRecord>> {
    let touched = change
        .touched::<ReleaseRecord>()
        .filter(|(old, _)| old.is_none_or(|old| old.grants.is_empty()));
    let advances = |old: Option<&Arc<ReleaseRecord>>, new: &ReleaseRecord| {
        !new.grants.is_empty() || new.waiting().count() > old.map_or(0, |old| old.waiting().count())
    };
    touched
        .filter_map(|(old, new)| new.filter(|new| advances(old, new)).cloned())
        .collect()
}

/// Records what the indexes said of a release's packages, and refuses one that does not exist or is
/// too young.
pub fn hold(
    change: &mut Change,
    record: &ReleaseRecord,
    lookups: &Lookups,
    accept_young: bool,
) -> Result<()> {
    for package in &record.resolution().packages {
        let provenance = match (
            lookups.get(change, record.resolution(), package),
            record.provenance_of(package),
        ) {
            (Err(Miss::Absent), _) => {
                return Err(Error::invalid(
                    format!("mcpServers.{}.args", record.alias),
                    absent(package),
                ));
            }
            (Ok(found), Some(known))
                if known.hashes != found.provenance.hashes
                    && !record.grants.is_empty()
                    && !accept_young =>
            {
                let advice = "so it counts as new; to approve it all the same, set `accept_young`";
                return Err(Error::invalid(
                    "accept_young",
                    format!(
                        "the files of `{package}` have changed since it was submitted, {advice}"
                    ),
                ));
            }
            (Ok(Found { provenance, .. }), known)
                if known.is_none() || !record.grants.is_empty() =>
            {
                change.update::<ReleaseRecord>(record.id, |record| {
                    record.set_provenance(provenance.clone())
                })?;
                provenance
            }
            (_, Some(known)) => known.clone(),
            (Err(Miss::Unverified(why)), None) if change.has_index() => {
                change.log_step(
                    Action::ReleaseUnverified,
                    format!("`{package}` is unverified, because {why}"),
                );
                continue;
            }
            _ => continue,
        };
        if !record.grants.is_empty() && provenance.is_young(&change.settings()) {
            let (date, days) = (
                provenance.published.unwrap_or_default().date(),
                change.settings().minimum_age_days,
            );
            if !accept_young {
                let advice = format!(
                    "wait until it is {days} days old or, to approve it all the same, set `accept_young`"
                );
                return Err(Error::invalid(
                    "accept_young",
                    format!("`{package}` was published on {date}; {advice}"),
                ));
            }
            change.log_step(
                Action::ReleaseYoung,
                format!("accepted `{package}` though it is younger than {days} days"),
            );
        }
    }
    Ok(())
}
