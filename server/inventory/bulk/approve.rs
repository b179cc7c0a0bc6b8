//! Proposes a release for each group, and says what approving releases would mend.

use std::collections::{BTreeMap, BTreeSet};

use mcpolicy_policy::allowlist::{Grant, Mode};
use mcpolicy_policy::clients::alias_problem;
use mcpolicy_policy::inventory::{self, Kind, Prediction, Proposal, Sighting};
use mcpolicy_policy::release::suggest_alias;
use mcpolicy_policy::resolve::package::Package;
use mcpolicy_policy::resolve::{self, Resolution};
use serde_json::{Map, Value as Json, json};

use super::{DENIED, NOTHING_FAILS, Picked, Skipped, Target};
use crate::change::Actor;
use crate::error::{Error, Result};
use crate::inventory::forecast::{Forecast, Judged};
use crate::inventory::plan::Plan;
use crate::inventory::{Inventory, Seen};
use crate::runtime::text;
use crate::store::Catalog;

#[derive(Default)]
pub struct Proposed {
    /// For the form that reviews and approves it.
    pub snippet: String,
    /// The teams that have what it is made from.
    pub teams: BTreeSet<String>,
    pub notes: Vec<String>,
}

pub fn propose(catalog: &Catalog, picked: &Picked) -> Result<Proposed> {
    let (mut servers, mut skipped, mut proposed) = (Map::new(), Vec::new(), Proposed::default());
    for (subject, targets) in &picked.0 {
        let alias = alias_for(catalog, &servers, subject, targets);
        match proposal(catalog, &alias, subject, targets) {
            Ok(proposal) => {
                proposed.notes.extend(notes_on(&alias, &proposal));
                proposed.teams.extend(
                    targets
                        .iter()
                        .flat_map(|it| it.reporter.team.slugs())
                        .map(str::to_owned),
                );
                servers.insert(alias, proposal.entry);
            }
            Err(why) => skipped.push(Skipped::group(subject, why)),
        }
    }
    proposed.notes.extend(Skipped::in_words(&skipped));
    if servers.is_empty() {
        proposed
            .notes
            .insert(0, "tick a package, image or URL that fails".into());
        return Err(Error::invalid("subjects", proposed.notes.join("; ")));
    }
    Ok(Proposed {
        snippet: json!({ "mcpServers": servers }).to_string(),
        ..proposed
    })
}

fn proposal(
    catalog: &Catalog,
    alias: &str,
    subject: &str,
    targets: &[Target],
) -> Result<Proposal, &'static str> {
    let open = targets.iter().filter(|it| !it.prediction.is_denied());
    let sightings: Vec<_> = open.map(|it| it.sighting).collect();
    match sightings.first() {
        None if targets.is_empty() => Err(NOTHING_FAILS),
        None => Err(DENIED),
        Some(first) if !first.is_server() => Err("the file itself has to change"),
        _ if subject.starts_with("command:") => {
            Err("a report does not hold a local command, so paste it by hand")
        }
        _ => inventory::propose(
            alias,
            &sightings,
            &catalog.policy_settings().trusted_indexes,
        )
        .ok_or(
            "its reports withhold its address or are from an older version, so paste it by hand",
        ),
    }
}

fn notes_on(alias: &str, proposal: &Proposal) -> impl Iterator<Item = String> {
    let open = (!proposal.open.is_empty()).then(|| format!(
        "reports withhold the values of {}, so `{alias}` takes any text there; to allow only some, list them under Values and check again",
        text::list(&proposal.open)
    ));
    let gap = proposal.has_gap.then(|| format!(
        "reports withhold a value in the command or URL of `{alias}`; write it in place of the reference, and check again to see who has it"
    ));
    open.into_iter().chain(gap)
}

/// The name that most entries have, unless a server that runs something else has it.
fn alias_for(
    catalog: &Catalog,
    taken: &Map<String, Json>,
    subject: &str,
    targets: &[Target],
) -> String {
    let launch = match Package::from_purl(subject) {
        Ok(package) => Resolution {
            target: resolve::Target::Package(package),
            ..Resolution::default()
        },
        Err(_) => resolve::url(subject),
    };
    let mut counts = BTreeMap::<_, usize>::new();
    for target in targets {
        *counts.entry(target.sighting.name.as_str()).or_default() += 1;
    }
    let usual = counts
        .into_iter()
        .max_by_key(|(_, count)| *count)
        .map_or("", |(name, _)| name);
    let [usual, own] = [usual, ""].map(|name| suggest_alias(name, &launch));
    let is_free = |alias: &String| {
        let mut releases = catalog.releases_of(alias).peekable();
        let is_its_own = releases.peek().is_none()
            || releases.any(|it| it.resolution().subject().as_deref() == Some(subject));
        is_its_own && !taken.contains_key(alias) && alias_problem(alias).is_none()
    };
    let numbered = (2..1000).map(|number| format!("{usual:.60}-{number}"));
    [usual.clone(), own]
        .into_iter()
        .chain(numbered)
        .find(is_free)
        .unwrap_or_else(|| "server".into())
}

/// What one release would do for the repositories that use its package or URL.
#[derive(Clone, Copy, Default)]
pub struct Gain {
    pub repositories: usize,
    /// Those in which every such entry passes today, and then.
    pub before: usize,
    pub after: usize,
    /// Those of the latter in which nothing else fails either.
    pub clean: usize,
    pub unknown: usize,
}

/// One for each of the grants, which must have distinct ids. Modes aside: it counts as if every team
/// were enforced.
pub fn gains(
    inventory: &Inventory,
    forecast: &Forecast,
    actor: &Actor,
    grants: &[Grant],
    teams: BTreeSet<String>,
) -> Vec<Gain> {
    let plan = Plan::granting(forecast, grants.to_vec(), teams);
    let subjects: Vec<_> = grants
        .iter()
        .map(|it| {
            it.release
                .resolution()
                .subject()
                .map(|it| Sighting::subject_for(&it))
        })
        .collect();
    let mut gains = vec![Gain::default(); grants.len()];
    for reporter in inventory
        .visible_to(actor)
        .filter(|it| it.kind == Kind::Repository)
    {
        let today = forecast.judge(reporter);
        let entries = reporter.current().iter().zip(&*today.predictions);
        let predict = |(seen, today): (&Seen, &Prediction)| {
            plan.predict(reporter, &seen.sighting).unwrap_or(*today)
        };
        let planned = Judged {
            reporter,
            predictor: today.predictor.clone(),
            predictions: entries.map(predict).collect(),
        };
        for ((grant, subject), gain) in grants.iter().zip(&subjects).zip(&mut gains) {
            let uses_it = |at: &usize| {
                planned.predictions[*at].release == Some(grant.release.id)
                    || subject.as_ref() == Some(&reporter.servers[*at].sighting.subject)
            };
            let positions: Vec<_> = (0..planned.predictions.len()).filter(uses_it).collect();
            if !positions.is_empty() {
                gain.count(forecast, &today, &planned, &positions);
            }
        }
    }
    gains
}

impl Gain {
    fn count(
        &mut self,
        forecast: &Forecast,
        today: &Judged,
        planned: &Judged,
        positions: &[usize],
    ) {
        let outcomes = |judged: &Judged| {
            Vec::from_iter(
                positions
                    .iter()
                    .map(|at| judged.predictions[*at].fails(Mode::Enforce)),
            )
        };
        let passes = |judged: &Judged| outcomes(judged).iter().all(|it| *it == Ok(false));
        self.repositories += 1;
        self.before += usize::from(passes(today));
        self.after += usize::from(passes(planned));
        self.clean += usize::from(forecast.scan_fails(planned, Mode::Enforce) == Ok(false));
        self.unknown += usize::from(!passes(planned) && !outcomes(planned).contains(&Ok(true)));
    }
}
