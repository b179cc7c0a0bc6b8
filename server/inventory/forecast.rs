//! The judge's verdicts on what has been reported, under one revision's policy. A reporter keeps its
//! last ones, and only the entries that a change can reach are judged again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use mcpolicy_policy::allowlist::{Mode, Policy, Teams};
use mcpolicy_policy::inventory::{Difference, Prediction, Predictor};
use serde::{Deserialize, Serialize};

use super::{Reporter, Seen};
use crate::catalogue::allowlists;
use crate::runtime::clock::Time;
use crate::store::Catalog;

/// How an entry, or all of a repository, stands while its team is enforced.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Allowed,
    Exempt,
    /// The report cannot tell.
    Unknown,
    /// CI fails it, or the device's clients block it.
    Failing,
}

impl Standing {
    pub fn of(prediction: &Prediction) -> Self {
        match prediction.fails(Mode::Enforce) {
            Ok(true) => Self::Failing,
            Ok(false) if prediction.is_exempt => Self::Exempt,
            Ok(false) => Self::Allowed,
            Err(_) => Self::Unknown,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Exempt => "exempt",
            Self::Unknown => "unknown",
            Self::Failing => "failing",
        }
    }
}

pub struct Forecast {
    catalog: Catalog,
    /// Built on first use: most revisions are never compared with reports.
    teams: RwLock<HashMap<Teams, Arc<TeamForecast>>>,
}

struct TeamForecast {
    predictor: Arc<Predictor>,
    /// What has changed since each policy that some reporter was last judged by.
    since: Mutex<Vec<(Arc<Predictor>, Arc<Difference>)>>,
}

/// A reporter's predictions, with the policy that they are for.
type Predicted = (Arc<Predictor>, Arc<[Prediction]>);

#[derive(Default)]
pub(super) struct LastForecast(Mutex<Option<Predicted>>);

/// A reporter with a prediction for each of its current servers.
pub struct Judged<'r> {
    pub reporter: &'r Reporter,
    pub predictor: Arc<Predictor>,
    pub predictions: Arc<[Prediction]>,
}

impl std::ops::Deref for Forecast {
    type Target = Catalog;

    fn deref(&self) -> &Catalog {
        &self.catalog
    }
}

/// A team that has been deleted has the policy of `org`.
pub(super) fn policy_of(catalog: &Catalog, team: &Teams) -> Policy {
    let team = Teams::union(
        team.slugs()
            .filter(|slug| catalog.teams.contains_key(*slug)),
    );
    allowlists::policy(catalog, &team, "", Time::now()).unwrap_or_default()
}

impl Forecast {
    pub fn new(catalog: Catalog) -> Self {
        Self {
            catalog,
            teams: RwLock::default(),
        }
    }

    fn team(&self, team: &Teams) -> Arc<TeamForecast> {
        if let Some(known) = self
            .teams
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .get(team)
        {
            return known.clone();
        }
        let predictor = Arc::new(Predictor::new(policy_of(self, team)));
        let new = Arc::new(TeamForecast {
            predictor,
            since: Mutex::default(),
        });
        let mut teams = self.teams.write().unwrap_or_else(PoisonError::into_inner);
        teams.entry(team.clone()).or_insert(new).clone()
    }

    pub fn predictor(&self, team: &Teams) -> Arc<Predictor> {
        self.team(team).predictor.clone()
    }

    pub fn judge<'r>(&self, reporter: &'r Reporter) -> Judged<'r> {
        let team = self.team(&reporter.team);
        let predict = |seen: &Seen| {
            team.predictor
                .predict(&seen.sighting, reporter.repository())
        };
        let mut last = reporter
            .last_forecast
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let predictions: Arc<[_]> = match last.take() {
            None => reporter.current().iter().map(predict).collect(),
            Some((old, predictions)) => match team.difference_since(&old) {
                None => predictions,
                Some(difference) => {
                    let entries = reporter.current().iter().zip(&*predictions);
                    let renew = |(seen, old): (&Seen, &Prediction)| {
                        if difference.touches(&seen.sighting) {
                            predict(seen)
                        } else {
                            *old
                        }
                    };
                    entries.map(renew).collect()
                }
            },
        };
        *last = Some((team.predictor.clone(), predictions.clone()));
        Judged {
            reporter,
            predictor: team.predictor.clone(),
            predictions,
        }
    }

    /// Why its reports cannot tell all that a scan would find.
    pub fn gap(&self, reporter: &Reporter) -> Option<&'static str> {
        let is_gone = reporter
            .team
            .slugs()
            .any(|slug| !self.catalog.teams.contains_key(slug));
        reporter
            .gap()
            .or(is_gone.then_some("its team has been deleted"))
    }

    /// Whether its next scan fails if its team is in this mode, or why that is unknown.
    pub fn scan_fails(&self, judged: &Judged, mode: Mode) -> Result<bool, &'static str> {
        let outcomes = || judged.predictions.iter().map(|it| it.fails(mode));
        if outcomes().any(|it| it == Ok(true)) {
            return Ok(true);
        }
        let doubt = || outcomes().find_map(Result::err).map(|it| it.reason());
        self.gap(judged.reporter)
            .or_else(doubt)
            .map_or(Ok(false), Err)
    }

    pub fn standing(&self, judged: &Judged) -> Standing {
        match self.scan_fails(judged, Mode::Enforce) {
            Ok(true) => Standing::Failing,
            Ok(false) if judged.predictions.iter().any(|it| it.is_exempt) => Standing::Exempt,
            Ok(false) => Standing::Allowed,
            Err(_) => Standing::Unknown,
        }
    }
}

impl TeamForecast {
    /// None if no verdict can have changed.
    fn difference_since(&self, old: &Arc<Predictor>) -> Option<Arc<Difference>> {
        if Arc::ptr_eq(old, &self.predictor) {
            return None;
        }
        let mut known = self.since.lock().unwrap_or_else(PoisonError::into_inner);
        let at = known
            .iter()
            .position(|(other, _)| Arc::ptr_eq(other, old))
            .unwrap_or_else(|| {
                known.push((
                    old.clone(),
                    Difference::between(old, &self.predictor).into(),
                ));
                known.len() - 1
            });
        let (_, difference) = &known[at];
        (!difference.is_empty()).then(|| difference.clone())
    }
}

impl<'r> Judged<'r> {
    /// Its current servers, and the files that have something wrong with them.
    pub fn entries(&self) -> impl Iterator<Item = (&'r Seen, &Prediction)> {
        let all = self.reporter.current().iter().zip(&*self.predictions);
        all.filter(|(seen, prediction)| is_worth_showing(seen, prediction))
    }
}

/// A file is reported if any policy could fail it, which today's need not.
pub(super) fn is_worth_showing(seen: &Seen, prediction: &Prediction) -> bool {
    seen.sighting.is_server() || Standing::of(prediction) != Standing::Allowed
}
