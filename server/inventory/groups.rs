//! The inventory by package or URL.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use mcpolicy_policy::inventory::{Kind, Prediction};
use serde::{Deserialize, Serialize};

use super::forecast::{Forecast, Standing};
use super::{Inventory, Reporter, Seen};
use crate::change::Actor;
use crate::runtime::clock::Time;

#[derive(Default, Serialize, utoipa::ToSchema)]
pub struct Group<'i> {
    /// A package URL, a URL, `command:` and a program's name, or `file:` and a rule that files
    /// themselves break.
    pub subject: &'i str,
    /// As written; `""` where none is.
    pub versions: BTreeSet<&'i str>,
    pub repositories: usize,
    pub devices: usize,
    /// How many of its entries fail while their team is enforced.
    pub failing: usize,
    pub exempt: usize,
    /// Of how many the reports cannot tell.
    pub unknown: usize,
    /// How many of the failing ones are blocked or revoked.
    pub denied: usize,
    pub first_seen: Time,
    pub last_seen: Time,
    #[serde(skip)]
    last_reporter: Option<usize>,
}

#[derive(Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// Part of a package's name, of a URL, or of a repository's name.
    pub q: Option<String>,
    pub team: Option<String>,
    /// Only groups with an entry that fails, or may.
    #[serde(default)]
    pub failing: bool,
}

impl Filter {
    pub fn reporters<'i>(
        &self,
        inventory: &'i Inventory,
        actor: &'i Actor,
    ) -> impl Iterator<Item = &'i Reporter> {
        let visible = inventory.visible_to(actor);
        visible.filter(|it| self.team.as_ref().is_none_or(|team| it.team.names(team)))
    }

    /// The repositories that the search finds by name.
    pub fn named<'i>(&self, inventory: &'i Inventory, actor: &'i Actor) -> Vec<&'i Reporter> {
        let Some(wanted) = self.wanted() else {
            return Vec::new();
        };
        let is_named = |it: &&Reporter| it.kind == Kind::Repository && it.name.contains(&wanted);
        self.reporters(inventory, actor).filter(is_named).collect()
    }

    fn wanted(&self) -> Option<String> {
        self.q
            .as_deref()
            .map(|it| it.trim().to_lowercase())
            .filter(|it| !it.is_empty())
    }
}

impl<'i> Group<'i> {
    /// `reporter` numbers the one that has it.
    fn add(&mut self, reporter: usize, kind: Kind, seen: &'i Seen, prediction: &Prediction) {
        if self.last_reporter.replace(reporter) != Some(reporter) {
            match kind {
                Kind::Repository => self.repositories += 1,
                Kind::Device => self.devices += 1,
            }
        }
        match Standing::of(prediction) {
            Standing::Allowed => {}
            Standing::Exempt => self.exempt += 1,
            Standing::Unknown => self.unknown += 1,
            Standing::Failing => self.failing += 1,
        }
        self.denied += usize::from(prediction.is_denied());
        if self.subject.starts_with("pkg:") {
            self.versions
                .insert(seen.sighting.version.as_deref().unwrap_or_default());
        }
        self.first_seen = self.first_seen.min(seen.first_seen);
        self.last_seen = self.last_seen.max(seen.last_seen);
    }
}

/// The most widely used first.
pub fn groups<'i>(
    inventory: &'i Inventory,
    forecast: &Forecast,
    actor: &'i Actor,
    filter: &Filter,
) -> Vec<Group<'i>> {
    let mut groups = tally(filter.reporters(inventory, actor), forecast, |_| true);
    if let Some(wanted) = filter.wanted() {
        let of_named = filter
            .named(inventory, actor)
            .into_iter()
            .flat_map(Reporter::current);
        let of_named: BTreeSet<_> = of_named
            .map(|seen| seen.sighting.subject.as_str())
            .collect();
        groups.retain(|it| {
            it.subject.to_lowercase().contains(&wanted) || of_named.contains(it.subject)
        });
    }
    groups.retain(|group| !filter.failing || group.failing + group.unknown > 0);
    groups
}

/// Only the entries that are blocked or revoked.
pub fn denied<'i>(
    inventory: &'i Inventory,
    forecast: &Forecast,
    actor: &'i Actor,
) -> Vec<Group<'i>> {
    tally(inventory.visible_to(actor), forecast, Prediction::is_denied)
}

fn tally<'i>(
    reporters: impl Iterator<Item = &'i Reporter>,
    forecast: &Forecast,
    counts: fn(&Prediction) -> bool,
) -> Vec<Group<'i>> {
    let mut groups = HashMap::<&str, Group>::new();
    for (number, reporter) in reporters.enumerate() {
        for (seen, prediction) in forecast
            .judge(reporter)
            .entries()
            .filter(|(_, it)| counts(it))
        {
            let (subject, first_seen) = (seen.sighting.subject.as_str(), seen.first_seen);
            let group = groups.entry(subject).or_insert_with(|| Group {
                subject,
                first_seen,
                ..Group::default()
            });
            group.add(number, reporter.kind, seen, prediction);
        }
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_unstable_by_key(|it| (std::cmp::Reverse(it.repositories + it.devices), it.subject));
    groups
}

/// The indexes that are named but not trusted, each with the number of entries that it affects.
pub fn untrusted_indexes<'i>(
    inventory: &'i Inventory,
    forecast: &Forecast,
    actor: &'i Actor,
    filter: &Filter,
) -> BTreeMap<&'i str, usize> {
    let mut indexes = BTreeMap::new();
    let names_one = |it: &&Reporter| {
        it.current()
            .iter()
            .any(|seen| !seen.sighting.indexes.is_empty())
    };
    for reporter in filter.reporters(inventory, actor).filter(names_one) {
        for url in forecast
            .judge(reporter)
            .entries()
            .flat_map(|(seen, _)| &seen.sighting.indexes)
        {
            *indexes.entry(url.as_str()).or_default() += 1;
        }
    }
    let settings = forecast.policy_settings();
    indexes.retain(|url, _| !settings.trusts(url));
    indexes
}
