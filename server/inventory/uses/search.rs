//! Which reported entries answer a question.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mcpolicy_policy::allowlist::block::{BlockTarget, Coverage};
use mcpolicy_policy::allowlist::{Mode, ORG};
use mcpolicy_policy::inventory::{Doubt, Sieve, Sighting};
use mcpolicy_policy::resolve::Target;

use crate::catalogue::blocks;
use crate::catalogue::releases::{lifecycle, view};
use crate::change::Actor;
use crate::error::Result;
use crate::inventory::Reporter;
use crate::inventory::forecast::Forecast;
use crate::inventory::plan::Plan;
use crate::inventory::question::Question;
use crate::store::model::{ReleaseRecord, Team};

/// Those of a reporter's first so many servers that are part of the answer, or may be, by position.
type Test<'t> = Box<dyn Fn(&Reporter, usize) -> Vec<(usize, Result<(), Doubt>)> + 't>;

fn positions(
    count: usize,
    is_part: impl Fn(usize) -> Result<bool, Doubt>,
) -> Vec<(usize, Result<(), Doubt>)> {
    let outcomes = (0..count).map(|at| (at, is_part(at)));
    outcomes
        .filter(|(_, it)| *it != Ok(false))
        .map(|(at, it)| (at, it.map(drop)))
        .collect()
}

/// The teams that an answer speaks for. What they have not reported is missing from it.
pub enum Reach {
    /// It only lists what has been reported.
    Reports,
    Teams(BTreeSet<String>),
    Everyone,
}

pub struct Search<'s> {
    /// The question in words.
    pub title: String,
    pub test: Test<'s>,
    /// The releases in question, which a device's managed files may start.
    pub releases: BTreeMap<i64, Arc<ReleaseRecord>>,
    pub reach: Reach,
}

impl<'s> Search<'s> {
    pub fn new(question: &'s Question, forecast: &'s Forecast, actor: &Actor) -> Result<Self> {
        let release = |id: &i64| view::visible(forecast, actor, *id);
        Ok(match question {
            Question::Has(subject) => Self::of(
                format!("Who has `{subject}`"),
                by_sighting(move |it| it.subject == *subject),
            ),
            Question::UsesIndex(address) => Self::of(
                format!("Who uses the index `{address}`"),
                by_sighting(move |it| it.indexes.contains(address)),
            ),
            Question::HasDenied => Self::of(
                "Who still has something blocked or revoked".into(),
                Box::new(|reporter, count| {
                    let judged = forecast.judge(reporter);
                    positions(count, |at| Ok(judged.predictions[at].is_denied()))
                }),
            ),
            Question::BreaksIfEnforced(team) => Self::enforcing(forecast, team)?,
            Question::BreaksIfRetired(id) => Self::retiring(forecast, &*release(id)?),
            Question::BreaksIfRevoked(id) => Self::revoking(forecast, &*release(id)?)?,
            Question::BreaksIfBlocked(coverage) => Self::blocking(forecast, coverage)?,
            Question::ExposedToRelease(id) => Self::exposed_to_release(forecast, &release(id)?)?,
            Question::ExposedToBlock(_, coverage) => Self::of(
                format!("Who was exposed to `{coverage}`"),
                sifted(
                    Sieve::of_block(coverage),
                    by_sighting(move |it| it.is_covered_by(coverage)),
                ),
            )
            .about(forecast.covered_by(coverage)),
        })
    }

    fn of(title: String, test: Test<'s>) -> Self {
        Self {
            title,
            test,
            releases: BTreeMap::new(),
            reach: Reach::Reports,
        }
    }

    /// For a question that concerns every team.
    fn about<'r>(self, releases: impl Iterator<Item = &'r Arc<ReleaseRecord>>) -> Self {
        let releases = releases.map(|it| (it.id, it.clone())).collect();
        Self {
            releases,
            reach: Reach::Everyone,
            ..self
        }
    }

    fn enforcing(forecast: &'s Forecast, team: &'s str) -> Result<Self> {
        forecast.get::<Team>(team)?;
        let fails = |reporter: &Reporter, count: usize| {
            let judged = forecast.judge(reporter);
            positions(count, |at| judged.predictions[at].fails(Mode::Enforce))
        };
        Ok(Self {
            reach: Reach::Teams([team.into()].into()),
            ..Self::of(
                format!("What fails while `{team}` is enforced"),
                Box::new(fails),
            )
        })
    }

    fn retiring(forecast: &'s Forecast, record: &ReleaseRecord) -> Self {
        // One that is not allowed cannot be retired, and nobody breaks.
        let test = match Plan::after(forecast, |change| lifecycle::retire(change, record.id, "")) {
            Ok(plan) => breaks(forecast, plan, Sieve::NOTHING, |_| false),
            Err(_) => by_sighting(|_| false),
        };
        let reach = match record.grants.contains_key(ORG) {
            true => Reach::Everyone,
            false => Reach::Teams(record.grants.keys().cloned().collect()),
        };
        Self {
            reach,
            ..Self::of(format!("Who breaks if {} is retired", record.label()), test)
        }
    }

    fn revoking(forecast: &'s Forecast, record: &ReleaseRecord) -> Result<Self> {
        let plan = Plan::after(forecast, |change| lifecycle::revoke(change, record.id, ""))?;
        let test = breaks(
            forecast,
            plan,
            Sieve::of_release(record),
            Sighting::starting(record),
        );
        let twins = lifecycle::same_launches(forecast, record);
        let search = Self::of(format!("Who breaks if {} is revoked", record.label()), test);
        Ok(search.about(twins.iter().filter_map(|id| forecast.releases.get(id))))
    }

    fn blocking(forecast: &'s Forecast, coverage: &'s Coverage) -> Result<Self> {
        let plan = Plan::after(forecast, |change| {
            blocks::cover(change, coverage.clone(), "")
        })?;
        let test = breaks(forecast, plan, Sieve::of_block(coverage), move |it| {
            it.is_covered_by(coverage)
        });
        Ok(
            Self::of(format!("Who breaks if `{coverage}` is blocked"), test)
                .about(forecast.covered_by(coverage)),
        )
    }

    /// Also the entries that run the same code with other arguments, or unpinned.
    fn exposed_to_release(forecast: &'s Forecast, record: &Arc<ReleaseRecord>) -> Result<Self> {
        let (starts_it, title) = (
            Sighting::starting(record),
            format!("Who was exposed to {}", record.label()),
        );
        let Target::Package(package) = &record.resolution().target else {
            let subject = record.resolution().subject();
            let is_alike = |other: &&Arc<ReleaseRecord>| {
                other.id == record.id
                    || (subject.is_some() && other.resolution().subject() == subject)
            };
            let alike = Vec::from_iter(forecast.releases.values().filter(is_alike));
            let subject = subject.map(|it| Sighting::subject_for(&it));
            let test =
                by_sighting(move |it| starts_it(it) || Some(&it.subject) == subject.as_ref());
            return Ok(Self::of(title, test).about(alike.into_iter()));
        };
        let versions = package.pinned_version().map(str::to_owned);
        let code = blocks::coverage(BlockTarget {
            package: Some(package.purl()),
            versions,
            host: None,
        })?;
        let alike = Vec::from_iter(forecast.covered_by(&code).cloned());
        let sieve = Sieve::from_iter([Sieve::of_release(record), Sieve::of_block(&code)]);
        let test = sifted(
            sieve,
            by_sighting(move |it| starts_it(it) || it.is_covered_by(&code)),
        );
        Ok(Self::of(title, test).about(alike.iter()))
    }
}

fn by_sighting<'t>(holds: impl Fn(&Sighting) -> bool + 't) -> Test<'t> {
    Box::new(move |reporter, count| {
        positions(count, |at| Ok(holds(&reporter.servers[at].sighting)))
    })
}

fn sifted(sieve: Sieve, test: Test<'_>) -> Test<'_> {
    Box::new(move |reporter, count| {
        if sieve.meets(reporter.sieve()) {
            test(reporter, count)
        } else {
            Vec::new()
        }
    })
}

/// What passes today and would fail, and what the step denies outright even if it fails already. `aim`
/// meets all that it is aimed at.
fn breaks<'t>(
    forecast: &'t Forecast,
    plan: Plan<'t>,
    aim: Sieve,
    is_aimed_at: impl Fn(&Sighting) -> bool + 't,
) -> Test<'t> {
    Box::new(move |reporter, count| {
        let plan = plan.of(&reporter.team).filter(|it| it.may_touch(reporter));
        if plan.is_none() && !aim.meets(reporter.sieve()) {
            return Vec::new();
        }
        positions(count, |at| {
            let sighting = &reporter.servers[at].sighting;
            let planned = plan.as_ref().and_then(|it| it.predict(reporter, sighting));
            if planned.is_none() && !is_aimed_at(sighting) {
                return Ok(false);
            }
            let judged = forecast.judge(reporter);
            let (today, mode) = (judged.predictions[at], judged.predictor.mode);
            let planned = planned.unwrap_or(today);
            let is_denied = planned.is_denied() && (!today.is_denied() || is_aimed_at(sighting));
            match today.fails(mode) {
                _ if is_denied => Ok(true),
                Ok(true) => Ok(false),
                Ok(false) | Err(_) => planned.fails(mode),
            }
        })
    })
}
