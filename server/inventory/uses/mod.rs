//! Who has something, who would break if it went, and who was exposed to it.

mod row;
mod search;

use std::collections::BTreeSet;
use std::sync::Arc;

use mcpolicy_policy::allowlist::ORG;
use mcpolicy_policy::inventory::Kind;
use serde::{Deserialize, Serialize};

pub use row::Use;

use super::forecast::{Forecast, Standing, is_worth_showing};
use super::question::Question;
use super::{Inventory, Reporter};
use crate::change::Actor;
use crate::error::Result;
use crate::store::model::{ReleaseRecord, State};
use search::{Reach, Search};

/// Which part of an answer to give.
#[derive(Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Scope {
    pub team: Option<String>,
    #[param(inline)]
    pub kind: Option<Kind>,
    /// Only the entries that stand so today.
    #[param(inline)]
    pub standing: Option<Stands>,
}

/// A standing, or a part of `failing`.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Stands {
    Allowed,
    Exempt,
    Unknown,
    Failing,
    /// Blocked or revoked.
    Denied,
    /// Failing for another reason.
    Unapproved,
}

impl Stands {
    fn fits(self, forecast: &Forecast, reporter: &Reporter, found: &Found) -> bool {
        let is_denied = || match found {
            Found::Server(at) => forecast.judge(reporter).predictions[*at].is_denied(),
            Found::Managed(record) => {
                record.state == State::Revoked || forecast.is_blocked(record.id)
            }
        };
        match row::standing(forecast, reporter, found) {
            Some(Standing::Allowed) => self == Self::Allowed,
            Some(Standing::Exempt) => self == Self::Exempt,
            Some(Standing::Unknown) => self == Self::Unknown,
            Some(Standing::Failing) if is_denied() => matches!(self, Self::Failing | Self::Denied),
            Some(Standing::Failing) => matches!(self, Self::Failing | Self::Unapproved),
            None => false,
        }
    }
}

/// A repository or device of which the reports cannot tell.
#[derive(Serialize, utoipa::ToSchema)]
pub struct Unknown<'i> {
    pub kind: Kind,
    pub name: &'i str,
    pub team: &'i str,
    pub why: &'static str,
}

enum Found {
    /// By its position among the reporter's.
    Server(usize),
    /// One that the device's managed files start, or once did.
    Managed(Arc<ReleaseRecord>),
}

#[derive(Default)]
pub struct Uses<'i> {
    /// What was asked, such as "Who has `x`".
    pub title: String,
    found: Vec<(&'i Reporter, Found)>,
    pub unknown: Vec<Unknown<'i>>,
    /// The teams in question of which no repository has reported.
    pub silent_teams: Vec<String>,
    /// The references that the releases in question mark as secret.
    secrets: BTreeSet<String>,
}

impl<'i> Uses<'i> {
    pub fn answering(
        question: &Question,
        scope: &Scope,
        inventory: &'i Inventory,
        forecast: &Forecast,
        actor: &'i Actor,
    ) -> Result<Self> {
        let search = Search::new(question, forecast, actor)?;
        let mut uses = Self {
            secrets: search
                .releases
                .values()
                .flat_map(|it| it.spec.secrets.iter().cloned())
                .collect(),
            silent_teams: silent_teams(&search.reach, inventory, forecast, actor),
            ..Self::default()
        };
        uses.silent_teams
            .retain(|team| scope.team.as_ref().is_none_or(|it| it == team));
        let is_reached = |reporter: &&Reporter| match &search.reach {
            Reach::Teams(teams) => reporter.team.slugs().any(|team| teams.contains(team)),
            Reach::Reports | Reach::Everyone => true,
        };
        let is_in_scope = |it: &&Reporter| {
            scope.team.as_ref().is_none_or(|team| it.team.names(team))
                && scope.kind.is_none_or(|kind| it.kind == kind)
        };
        for reporter in inventory
            .visible_to(actor)
            .filter(is_in_scope)
            .filter(is_reached)
        {
            uses.search_in(reporter, &search, question.is_about_the_past(), forecast);
        }
        if let Some(wanted) = scope.standing {
            uses.found
                .retain(|(reporter, found)| wanted.fits(forecast, reporter, found));
        }
        uses.found.sort_by_key(|(reporter, _)| reporter.kind);
        uses.unknown.sort_by_key(|it| it.kind);
        Ok(Self {
            title: search.title,
            ..uses
        })
    }

    fn search_in(
        &mut self,
        reporter: &'i Reporter,
        search: &Search,
        with_past: bool,
        forecast: &Forecast,
    ) {
        let (before, mut doubt) = (self.found.len(), None);
        let servers = if with_past {
            &reporter.servers
        } else {
            reporter.current()
        };
        let is_only_a_list = matches!(search.reach, Reach::Reports);
        for (at, outcome) in (search.test)(reporter, servers.len()) {
            let seen = &servers[at];
            let is_shown = || {
                seen.sighting.is_server()
                    || is_worth_showing(seen, &forecast.judge(reporter).predictions[at])
            };
            match outcome {
                Ok(()) if !is_only_a_list || is_shown() => {
                    self.found.push((reporter, Found::Server(at)))
                }
                Ok(()) => {}
                Err(why) => doubt = Some(why.reason()),
            }
        }
        for (id, record) in &search.releases {
            if reporter.managed.binary_search(id).is_ok()
                || (with_past && reporter.formerly_managed.contains_key(id))
            {
                self.found.push((reporter, Found::Managed(record.clone())));
            }
        }
        if !is_only_a_list && self.found.len() == before {
            let (kind, name, team) = (reporter.kind, &reporter.name, reporter.team.as_str());
            self.unknown
                .extend(forecast.gap(reporter).or(doubt).map(|why| Unknown {
                    kind,
                    name,
                    team,
                    why,
                }));
        }
    }

    /// Every entry that one repository or device has or had.
    pub fn of(reporter: &'i Reporter, forecast: &Forecast) -> Self {
        let judged = forecast.judge(reporter);
        let is_shown = |at: &usize| match judged.predictions.get(*at) {
            Some(prediction) => is_worth_showing(&reporter.servers[*at], prediction),
            None => reporter.servers[*at].sighting.is_server(),
        };
        let servers = (0..reporter.servers.len())
            .filter(is_shown)
            .map(Found::Server);
        let ids = reporter
            .managed
            .iter()
            .chain(reporter.formerly_managed.keys());
        let managed = ids
            .filter_map(|id| forecast.releases.get(id))
            .cloned()
            .map(Found::Managed);
        let mut found: Vec<_> = servers
            .chain(managed)
            .map(|found| (reporter, found))
            .collect();
        found.sort_by_cached_key(|(_, found)| {
            std::cmp::Reverse(row::standing(forecast, reporter, found))
        });
        Self {
            found,
            ..Self::default()
        }
    }

    pub fn len(&self) -> usize {
        self.found.len()
    }

    /// Each repository, or each device, once.
    pub fn names(&self, kind: Kind) -> Vec<&'i str> {
        let of_kind = self.found.iter().filter(|(it, _)| it.kind == kind);
        let mut names: Vec<_> = of_kind.map(|(it, _)| it.name.as_str()).collect();
        names.dedup();
        names
    }
}

/// `org` counts only where it is asked about, or is the only team.
fn silent_teams(
    reach: &Reach,
    inventory: &Inventory,
    forecast: &Forecast,
    actor: &Actor,
) -> Vec<String> {
    let mut teams: BTreeSet<&str> = match reach {
        Reach::Reports => return Vec::new(),
        Reach::Teams(teams) => teams.iter().map(String::as_str).collect(),
        Reach::Everyone => {
            let all = (**forecast).teams.keys().map(String::as_str);
            all.filter(|team| *team != ORG || (**forecast).teams.len() == 1)
                .collect()
        }
    };
    let repositories = inventory.all().filter(|it| it.kind == Kind::Repository);
    for team in repositories.flat_map(|it| it.team.slugs()) {
        teams.remove(team);
    }
    teams.retain(|team| actor.audits() || actor.approves(team));
    teams.into_iter().map(str::to_owned).collect()
}
