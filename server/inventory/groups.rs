//! The inventory by package or URL, and what can be done to whole groups.

use mcpolicy_policy::text::{secret, template};
use std::collections::{BTreeMap, BTreeSet, HashMap};

use mcpolicy_policy::inventory::{Kind, Sighting};
use mcpolicy_policy::text::command_line;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use super::standing::{Standing, Standings};
use super::{Inventory, Reporter};
use crate::catalogue::exemptions::{self, NewExemption};
use crate::change::{Actor, Change};
use crate::error::{Error, Result};
use crate::runtime::clock::{DAY, Time};

#[derive(Serialize, utoipa::ToSchema)]
pub struct Group<'i> {
    /// A package URL, a URL, `command:` and a program's name, or `file:` and a rule that files
    /// themselves break.
    pub subject: &'i str,
    /// As written; `""` where none is.
    pub versions: BTreeSet<&'i str>,
    pub repositories: usize,
    pub devices: usize,
    /// How many of its entries are neither allowed nor exempt.
    pub failing: usize,
    pub exempt: usize,
    /// How many of the failing ones are blocked or revoked.
    pub denied: usize,
    pub first_seen: Time,
    pub last_seen: Time,
    #[serde(skip)]
    last_reporter: usize,
}

#[derive(Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// Part of a package's name or of a URL.
    pub q: Option<String>,
    pub team: Option<String>,
    /// Only groups with an entry that fails.
    #[serde(default)]
    pub failing: bool,
}

impl Filter {
    fn reporters<'i>(
        &self,
        inventory: &'i Inventory,
        actor: &'i Actor,
    ) -> impl Iterator<Item = &'i Reporter> {
        inventory
            .visible_to(actor)
            .filter(|it| self.team.as_ref().is_none_or(|team| it.team.names(team)))
    }
}

/// The most widely used first.
pub fn groups<'i>(
    inventory: &'i Inventory,
    standings: &Standings,
    actor: &'i Actor,
    filter: &Filter,
) -> Vec<Group<'i>> {
    let mut groups = HashMap::<&str, Group>::new();
    for (at, reporter) in filter.reporters(inventory, actor).enumerate() {
        for seen in reporter.current() {
            let (subject, first_seen, last_seen) = (
                seen.sighting.subject.as_str(),
                seen.first_seen,
                seen.last_seen,
            );
            let group = groups.entry(subject).or_insert_with(|| {
                let (versions, repositories, devices, failing, exempt, denied) = Default::default();
                Group {
                    subject,
                    versions,
                    repositories,
                    devices,
                    failing,
                    exempt,
                    denied,
                    first_seen,
                    last_seen,
                    last_reporter: usize::MAX,
                }
            });
            if std::mem::replace(&mut group.last_reporter, at) != at {
                *if reporter.kind == Kind::Device {
                    &mut group.devices
                } else {
                    &mut group.repositories
                } += 1;
            }
            match standings.standing(reporter, &seen.sighting) {
                Standing::Allowed => {}
                Standing::Exempt => group.exempt += 1,
                Standing::Failing => {
                    group.failing += 1;
                    group.denied += usize::from(standings.is_denied(&seen.sighting));
                }
            }
            group.versions.extend(
                subject
                    .starts_with("pkg:")
                    .then(|| seen.sighting.version.as_deref().unwrap_or_default()),
            );
            (group.first_seen, group.last_seen) = (
                group.first_seen.min(first_seen),
                group.last_seen.max(last_seen),
            );
        }
    }
    let wanted = filter.q.as_deref().unwrap_or_default().to_lowercase();
    let is_wanted = |group: &Group| {
        (!filter.failing || group.failing > 0)
            && (wanted.is_empty() || group.subject.to_lowercase().contains(&wanted))
    };
    let mut groups: Vec<_> = groups.into_values().filter(is_wanted).collect();
    groups.sort_unstable_by_key(|group| {
        (
            std::cmp::Reverse(group.repositories + group.devices),
            group.subject,
        )
    });
    groups
}

/// The indexes that are named but not trusted, each with the number of entries that it affects.
pub fn untrusted_indexes<'i>(
    inventory: &'i Inventory,
    standings: &Standings,
    actor: &'i Actor,
) -> BTreeMap<&'i str, usize> {
    let mut indexes = BTreeMap::new();
    for url in inventory
        .visible_to(actor)
        .flat_map(Reporter::current)
        .flat_map(|seen| &seen.sighting.indexes)
    {
        *indexes.entry(url.as_str()).or_default() += 1;
    }
    indexes.retain(|url, _| !standings.policy_settings().trusts(url));
    indexes
}

/// The failing entries of these groups.
pub fn failing<'i>(
    inventory: &'i Inventory,
    standings: &Standings,
    actor: &'i Actor,
    filter: &Filter,
    subjects: &BTreeSet<String>,
) -> Vec<(&'i Reporter, &'i Sighting)> {
    let all = filter.reporters(inventory, actor).flat_map(|reporter| {
        reporter
            .current()
            .map(move |seen| (reporter, &seen.sighting))
    });
    all.filter(|(reporter, it)| {
        subjects.contains(&it.subject) && standings.standing(reporter, it) == Standing::Failing
    })
    .collect()
}

/// A snippet with each group's most common launch, for the form that reviews and approves it.
pub fn snippet(entries: &[(&Reporter, &Sighting)]) -> Result<String> {
    let mut counts = BTreeMap::<_, BTreeMap<_, (usize, &Sighting)>>::new();
    for (_, it) in entries.iter().filter(|(_, it)| !it.launch.is_empty()) {
        counts
            .entry(&it.subject)
            .or_default()
            .entry((&it.launch, &it.variables))
            .or_insert((0, it))
            .0 += 1;
    }
    let mut servers = Map::new();
    for (_, it) in counts
        .into_values()
        .filter_map(|launches| launches.into_values().max_by_key(|(count, _)| *count))
    {
        // The review names a variable for this server where a header has a placeholder.
        let is_remote = matches!(it.launch.as_slice(), [url] if url.contains("://"));
        let reference = |name: &String| match is_remote && secret::is_secret_name(name) {
            true => (name.clone(), "<secret>".to_owned()),
            false => (name.clone(), template::reference_to(name)),
        };
        let values = Json::from_iter(it.variables.iter().map(reference));
        let entry = match it.launch.as_slice() {
            [url] if url.contains("://") => json!({ "url": url, "headers": values }),
            words => json!({ "command": words[0], "args": words[1..], "env": values }),
        };
        let name = if servers.contains_key(&it.name) {
            format!("{}-{}", it.name, servers.len())
        } else {
            it.name.clone()
        };
        servers.insert(name, entry);
    }
    if servers.is_empty() {
        return Err(Error::invalid(
            "subjects",
            "tick a package, image or URL that fails; a local command must be pasted by hand",
        ));
    }
    Ok(json!({ "mcpServers": servers }).to_string())
}

/// Exempts these entries in their repositories for 30 days, and says how many it could.
pub fn exempt(
    change: &mut Change,
    standings: &Standings,
    entries: &[(&Reporter, &Sighting)],
    reason: &str,
) -> Result<usize> {
    change.actor.require_admin()?;
    let (until, mut count) = (change.now.plus(30 * DAY), 0);
    for (reporter, sighting) in entries
        .iter()
        .filter(|(it, _)| it.kind == Kind::Repository && it.name.contains('/'))
    {
        let Some(fingerprint) = standings.exemptable(sighting) else {
            continue;
        };
        if change.exemption(&reporter.name, fingerprint).is_some() {
            continue;
        }
        let launch = if sighting.launch.is_empty() {
            sighting.subject.clone()
        } else {
            command_line(&sighting.launch).chars().take(1000).collect()
        };
        let (fingerprint, launch) = (Some(fingerprint.clone()), Some(launch));
        exemptions::exempt(
            change,
            &NewExemption {
                repository: reporter.name.clone(),
                entry: None,
                fingerprint,
                launch,
                until,
                reason: reason.into(),
            },
        )?;
        count += 1;
    }
    if count == 0 {
        let advice = "an exemption is for a repository's entry that is not blocked, revoked or shadowed, and has no credential written out";
        return Err(Error::invalid(
            "subjects",
            format!("none of these has an entry to exempt; {advice}"),
        ));
    }
    Ok(count)
}
