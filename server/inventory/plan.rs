//! The judge's verdicts under a policy that is only planned.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use mcpolicy_policy::allowlist::{Grant, Policy, Teams};
use mcpolicy_policy::inventory::{Difference, Prediction, Predictor, Sieve, Sighting};

use super::Reporter;
use super::forecast::{Forecast, policy_of};
use crate::catalogue::releases::current;
use crate::change::{Actor, Change};
use crate::error::Result;

/// A team's planned policy, unless it stays as it is.
type PolicyFor<'p> = Box<dyn Fn(&Teams) -> Option<Policy> + 'p>;

pub struct Plan<'p> {
    today: &'p Forecast,
    policy_for: PolicyFor<'p>,
    teams: RefCell<HashMap<Teams, Option<Rc<TeamPlan>>>>,
}

pub struct TeamPlan {
    predictor: Predictor,
    difference: Difference,
    sieve: Sieve,
}

impl TeamPlan {
    pub fn may_touch(&self, reporter: &Reporter) -> bool {
        self.sieve.meets(reporter.sieve())
    }
    /// None if it is the same as today.
    pub fn predict(&self, reporter: &Reporter, sighting: &Sighting) -> Option<Prediction> {
        let predict = || self.predictor.predict(sighting, reporter.repository());
        self.difference.touches(sighting).then(predict)
    }
}

impl<'p> Plan<'p> {
    /// What a use case would leave. It runs on a change that is never committed.
    pub fn after<T>(
        today: &'p Forecast,
        use_case: impl FnOnce(&mut Change) -> Result<T>,
    ) -> Result<Self> {
        let actor = Actor::System("preview");
        let mut change = Change::new(today, &actor);
        use_case(&mut change)?;
        current::settle(&mut change)?;
        let mut holders = BTreeSet::new();
        for record in change.affected_releases() {
            let old = today.releases.get(&record.id);
            holders.extend(
                old.into_iter()
                    .chain([&record])
                    .flat_map(|it| it.grants.keys().cloned()),
            );
        }
        let catalog = change.into_catalog();
        let has_other_denials = !Arc::ptr_eq(catalog.denials(), today.denials());
        let policy_for = move |team: &Teams| {
            if team.with_org().any(|slug| holders.contains(slug)) {
                return Some(policy_of(&catalog, team));
            }
            has_other_denials.then(|| Policy {
                denials: catalog.denials().clone(),
                ..today.predictor(team).policy()
            })
        };
        Ok(Self::new(today, Box::new(policy_for)))
    }

    /// With these grants for these teams, behind the ones that they have.
    pub fn granting(today: &'p Forecast, grants: Vec<Grant>, teams: BTreeSet<String>) -> Self {
        let policy_for = move |team: &Teams| {
            team.with_org().any(|slug| teams.contains(slug)).then(|| {
                let mut policy = today.predictor(team).policy();
                policy.grants.extend(grants.iter().cloned());
                policy
            })
        };
        Self::new(today, Box::new(policy_for))
    }

    fn new(today: &'p Forecast, policy_for: PolicyFor<'p>) -> Self {
        Self {
            today,
            policy_for,
            teams: RefCell::default(),
        }
    }

    /// None if it is the same as today.
    pub fn predict(&self, reporter: &Reporter, sighting: &Sighting) -> Option<Prediction> {
        self.of(&reporter.team)?.predict(reporter, sighting)
    }

    /// None if the team's policy stays as it is.
    pub fn of(&self, team: &Teams) -> Option<Rc<TeamPlan>> {
        let mut teams = self.teams.borrow_mut();
        match teams.get(team) {
            Some(known) => known.clone(),
            None => teams
                .entry(team.clone())
                .or_insert_with(|| self.plan_for(team))
                .clone(),
        }
    }

    fn plan_for(&self, team: &Teams) -> Option<Rc<TeamPlan>> {
        let predictor = Predictor::new((self.policy_for)(team)?);
        let difference = Difference::between(&self.today.predictor(team), &predictor);
        Some(Rc::new(TeamPlan {
            sieve: difference.sieve(),
            predictor,
            difference,
        }))
    }
}
