//! The forms that approve a release. Teams that have asked for, or hold, the same terms share one,
//! so that each form shows the terms that it would give.

use super::form::{Fields, Shown};
use super::visit::Visit;
use crate::catalogue::releases::decide::{self, Approval};
use crate::catalogue::releases::{requests, submit};
use crate::change::{Actor, Change};
use crate::error::{Error, Result};
use crate::runtime::clock::Time;
use crate::store::model::{ReleaseRecord, Stamp, State, Terms};

pub struct GrantForm {
    pub action: String,
    pub terms: Terms,
    pub teams: Vec<String>,
    /// Those of the teams whose requests it would decide.
    pub waiting: Vec<String>,
}

pub fn all(v: &Visit, record: &ReleaseRecord) -> Vec<GrantForm> {
    let decidable = requests::decidable(&v.actor, &v.served, record);
    let mut teams = v.teams(Actor::approves);
    teams.retain(|team| may_grant(v, record, team));
    // The first form is for the requests, and also takes the teams that have no terms yet.
    teams.sort_by_key(|team| {
        (
            !decidable.contains(team),
            decide::standing_terms(record, team).is_none(),
        )
    });
    let mut forms = Vec::<GrantForm>::new();
    for team in teams {
        let terms = decide::standing_terms(record, &team);
        let at = forms
            .iter()
            .position(|form| terms.is_none_or(|it| *it == form.terms));
        let at = at.unwrap_or_else(|| {
            let action = match forms.len() {
                0 => format!("approve:{}", record.id),
                earlier => format!("approve:{}:{earlier}", record.id),
            };
            let terms = terms.cloned().unwrap_or_default();
            forms.push(GrantForm {
                action,
                terms,
                teams: Vec::new(),
                waiting: Vec::new(),
            });
            forms.len() - 1
        });
        forms[at]
            .waiting
            .extend(decidable.get(&team).map(|team| (*team).clone()));
        forms[at].teams.push(team);
    }
    forms
}

fn may_grant(v: &Visit, record: &ReleaseRecord, team: &str) -> bool {
    match record.state {
        State::Revoked => v.actor.is_admin(),
        State::Rejected => false,
        _ if submit::is_direct(&v.actor, &v.served) => true,
        _ => {
            !requests::answered_by(record, team).is_empty()
                && requests::conflict_of_interest(&v.actor, &v.served, record, team).is_none()
        }
    }
}

pub fn shown(terms: &Terms) -> Shown {
    Shown::default()
        .checkbox("optional", terms.optional)
        .text("expires", terms.expires.map(Time::date).unwrap_or_default())
        .text(
            "repositories",
            Vec::from_iter(terms.repositories.clone()).join(" "),
        )
}

/// Refuses a form that was drawn before one of these steps, which its sender has not seen.
pub fn require_seen<'s>(form: &Fields, mut steps: impl Iterator<Item = &'s Stamp>) -> Result<()> {
    match form.number::<i64>("drawn-at")? {
        Some(drawn) if steps.any(|step| step.revision > drawn) => Err(Error::conflict(
            "this release was decided on after the page was opened, so nothing was saved; look at it again",
        )),
        _ => Ok(()),
    }
}

/// What a posted form approves.
pub fn approval(change: &Change, id: i64, form: &Fields) -> Result<Approval> {
    let (record, teams) = (change.get::<ReleaseRecord>(id)?, form.all("teams"));
    let standing: Vec<_> = teams
        .iter()
        .filter_map(|it| decide::standing_terms(&record, it))
        .collect();
    if standing
        .iter()
        .any(|terms| shown(terms).has_moved_since(form))
    {
        return Err(Error::conflict(
            "the terms have changed since this page was opened, so nothing was saved; check them and approve again",
        ));
    }
    let of_teams = record.requests.iter().filter(|it| teams.contains(&it.team));
    let decisions = of_teams
        .filter_map(|it| it.decision.as_ref())
        .map(|it| &it.made);
    let ending = (!record.is_live()).then_some(&record.entered);
    require_seen(form, decisions.chain(ending))?;
    // The field shows only the day, so an expiry on that day keeps its time.
    let day: Option<Time> = form.parsed("expires")?;
    let mut expiries = standing.iter().filter_map(|terms| terms.expires);
    let expires = expiries
        .find(|time| Some(time.start_of_day()) == day)
        .or(day);
    // An empty field takes a term away only if the form had shown it.
    let is_meant = |name| form.is_ticked(name) || form.has_shown();
    Ok(Approval {
        teams,
        reason: form.text("reason"),
        optional: is_meant("optional").then(|| form.is_ticked("optional")),
        expires: is_meant("expires").then_some(expires),
        repositories: is_meant("repositories").then(|| form.words("repositories")),
        accept_unpinned: form.is_ticked("accept_unpinned"),
        ..Approval::default()
    })
}
