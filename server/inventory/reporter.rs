//! A repository or device, and what one more report makes of it. Stored as it is serialised here, so
//! add fields with defaults and rename none.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::OnceLock;

use mcpolicy_policy::allowlist::Teams;
use mcpolicy_policy::inventory::{Deployed, Doubt, Kind, Report, Sieve, Sighting};
use serde::{Deserialize, Serialize};

use super::forecast::LastForecast;
use crate::runtime::clock::Time;

/// The most that one report may have. As many earlier ones are kept beside them.
pub const SERVERS: usize = 5000;

#[derive(Serialize, Deserialize)]
pub struct Reporter {
    pub kind: Kind,
    pub name: String,
    pub team: Teams,
    /// While its team is `org`, the teams and people whose credentials may report for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keepers: Vec<String>,
    pub commit: Option<String>,
    pub deployed: Option<Deployed>,
    #[serde(default)]
    pub extent: Extent,
    #[serde(default)]
    pub first_seen: Option<Time>,
    pub last_seen: Time,
    /// The current ones first.
    pub servers: Vec<Seen>,
    /// The releases that its managed files start, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub managed: Vec<i64>,
    /// Those that they once did, each with the last time.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub formerly_managed: BTreeMap<i64, Time>,
    #[serde(skip)]
    pub(super) last_forecast: LastForecast,
    /// Its gap and its sieve, which every question asks of every reporter.
    #[serde(skip)]
    pub(super) summary: OnceLock<(Option<&'static str>, Sieve)>,
}

/// How much of it the current servers show.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    /// They are from a version that reported less.
    #[default]
    Outdated,
    SideBranch,
    Part,
    /// As of this time.
    Whole(Time),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Seen {
    pub sighting: Arc<Sighting>,
    /// False once a later report lacks it, and for what only a pull request had.
    pub is_current: bool,
    pub first_seen: Time,
    pub last_seen: Time,
}

impl Reporter {
    /// One of which nothing is known yet.
    pub fn new(kind: Kind, name: String, team: Teams, now: Time) -> Self {
        Self {
            kind,
            name,
            team,
            keepers: Vec::new(),
            commit: None,
            deployed: None,
            extent: Extent::SideBranch,
            first_seen: Some(now),
            last_seen: now,
            servers: Vec::new(),
            managed: Vec::new(),
            formerly_managed: BTreeMap::new(),
            last_forecast: LastForecast::default(),
            summary: OnceLock::new(),
        }
    }

    pub fn current(&self) -> &[Seen] {
        &self.servers[..self.servers.partition_point(|seen| seen.is_current)]
    }

    /// The name that exemptions and grants know it by.
    pub fn repository(&self) -> Option<&str> {
        (self.kind == Kind::Repository).then_some(&self.name)
    }

    /// Why it may have something that its current servers do not show.
    pub fn gap(&self) -> Option<&'static str> {
        self.summary().0
    }

    /// Of all that it has or had.
    pub fn sieve(&self) -> Sieve {
        self.summary().1
    }

    pub(super) fn summary(&self) -> &(Option<&'static str>, Sieve) {
        let sieve = || {
            self.servers
                .iter()
                .map(|it| Sieve::of_sighting(&it.sighting))
                .collect()
        };
        self.summary.get_or_init(|| (self.find_gap(), sieve()))
    }

    fn find_gap(&self) -> Option<&'static str> {
        let hides = |Seen { sighting, .. }: &Seen| match sighting.evidence {
            None => Some(Doubt::NoEvidence.reason()),
            Some(_) => {
                (sighting.subject == "file:syntax").then_some("one of its files cannot be read")
            }
        };
        match self.extent {
            Extent::Outdated => {
                Some("its last report is from an older mcpolicy, which says too little")
            }
            Extent::SideBranch => Some(
                "it has been seen only on another branch than its default one, or with changes that `origin` lacks",
            ),
            Extent::Part => Some("only a part of it has been scanned"),
            Extent::Whole(_) => self.current().iter().find_map(hides),
        }
    }

    /// A report that replaces nothing, such as a pull request's, only adds to what was once seen.
    pub fn take_in(&mut self, mut report: Report, now: Time) {
        let sightings = std::mem::take(&mut report.servers);
        self.merge_servers(sightings, &report, now);
        if !report.replaces.is_empty() || self.kind == Kind::Device {
            self.extent = match self.extent {
                _ if report.version < Report::VERSION => Extent::Outdated,
                _ if self.kind == Kind::Device || report.replaces_path("") => Extent::Whole(now),
                whole @ Extent::Whole(_) => whole,
                _ => Extent::Part,
            };
            self.merge_managed(&report.managed);
            (self.team, self.commit, self.deployed) = (report.team, report.commit, report.deployed);
        }
        self.last_seen = now;
    }

    fn merge_servers(&mut self, sightings: Vec<Sighting>, report: &Report, now: Time) {
        let earlier = std::mem::take(&mut self.servers);
        let mut servers: BTreeMap<_, _> = identities(earlier.iter().map(|it| &*it.sighting))
            .into_iter()
            .zip(earlier)
            .collect();
        for seen in servers.values_mut() {
            seen.is_current &= !report.replaces_path(&seen.sighting.path);
        }
        for (identity, mut sighting) in identities(sightings.iter()).into_iter().zip(sightings) {
            let is_current = report.replaces_path(&sighting.path) && !sighting.is_untracked;
            let mut first_seen = now;
            if let Some(old) = servers.get_mut(&identity) {
                // What a variable held under an earlier name has to be rotated too.
                let names = BTreeSet::from_iter(
                    old.sighting
                        .credentials
                        .iter()
                        .cloned()
                        .chain(sighting.credentials),
                );
                sighting.credentials = names.into_iter().take(1000).collect();
                first_seen = old.first_seen;
                if old.is_current && !is_current {
                    Arc::make_mut(&mut old.sighting).credentials = sighting.credentials;
                    continue;
                }
            }
            servers.insert(
                identity,
                Seen {
                    sighting: sighting.into(),
                    is_current,
                    first_seen,
                    last_seen: now,
                },
            );
        }
        self.servers = servers.into_values().collect();
        self.put_in_order();
    }

    pub fn put_in_order(&mut self) {
        self.servers
            .sort_by_key(|seen| std::cmp::Reverse((seen.is_current, seen.last_seen)));
        self.servers.truncate(2 * SERVERS);
    }

    fn merge_managed(&mut self, managed: &BTreeSet<i64>) {
        let gone = self.managed.iter().filter(|id| !managed.contains(id));
        self.formerly_managed
            .extend(gone.map(|id| (*id, self.last_seen)));
        self.formerly_managed.retain(|id, _| !managed.contains(id));
        while self.formerly_managed.len() > SERVERS {
            self.formerly_managed.pop_first();
        }
        self.managed = managed.iter().copied().collect();
    }

    /// Whether it has something from before this time.
    pub fn has_older_than(&self, cutoff: Time) -> bool {
        let servers = self.servers.iter().map(|seen| seen.last_seen);
        let whole = match self.extent {
            Extent::Whole(time) => Some(time),
            _ => None,
        };
        let mut times = servers
            .chain(self.formerly_managed.values().copied())
            .chain(whole);
        self.last_seen < cutoff || times.any(|time| time < cutoff)
    }

    pub fn forget_older_than(&mut self, cutoff: Time) {
        self.servers.retain(|seen| seen.last_seen >= cutoff);
        self.formerly_managed.retain(|_, time| *time >= cutoff);
        if matches!(self.extent, Extent::Whole(time) if time < cutoff) {
            self.extent = if self.current().is_empty() {
                Extent::SideBranch
            } else {
                Extent::Part
            };
        }
    }
}

/// A launch is the same one while its findings come and go. Twins in one file are numbered.
fn identities<'s>(sightings: impl Iterator<Item = &'s Sighting>) -> Vec<(String, usize)> {
    let mut counts = HashMap::new();
    let identity = |it: &Sighting| {
        let digests = it.digests.as_ref().map(|it| (&it.words, &it.entry));
        let identity = serde_json::json!([
            it.path, it.project, it.name, it.subject, it.version, digests
        ])
        .to_string();
        let count = counts.entry(identity.clone()).or_insert(0);
        *count += 1;
        (identity, *count)
    };
    sightings.map(identity).collect()
}
