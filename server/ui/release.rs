//! One release: what it runs, how it differs from the approved one, and the steps that can be
//! taken.

use std::sync::Arc;

use askama::Template;
use mcpolicy_policy::allowlist::ORG;
use mcpolicy_policy::release::Pin;

use super::form::{Form, unknown_action};
use super::parts::*;
use super::uses::Impact;
use super::visit::{Done, Visit};
use crate::catalogue::releases::decide::{self, Approval, ForTeams};
use crate::catalogue::releases::lifecycle::{self, Deprecation};
use crate::catalogue::releases::view::{self, ReleaseView};
use crate::catalogue::releases::{current, submit, upgrade};
use crate::change::Actor;
use crate::error::Result;
use crate::inventory::Inventory;
use crate::inventory::fleet::{self, Readiness};
use crate::inventory::question::Question;
use crate::runtime::text;
use crate::store::model::{AlertKind, ReleaseRecord, State};

/// A release with the forms for what the visitor may do to it.
#[derive(Template)]
#[template(path = "parts/release.html")]
pub struct Card<'a> {
    v: &'a Visit,
    record: &'a ReleaseRecord,
    inventory: &'a Inventory,
    seen: ReleaseView,
    /// The teams for which the visitor could make it current.
    promotable: Vec<String>,
    withdrawable: Vec<String>,
    may_end: bool,
}

impl askama::filters::HtmlSafe for Card<'_> {}

impl<'a> Card<'a> {
    pub fn new(v: &'a Visit, inventory: &'a Inventory, record: &'a ReleaseRecord) -> Self {
        let theirs = v.teams(Actor::approves);
        let has_own = |team: &str| {
            v.served
                .servers
                .get(&record.alias)
                .is_some_and(|server| server.current.contains_key(team))
        };
        let could_have = |team: &String| {
            record.grants.contains_key(team)
                || (record.grants.contains_key(ORG) && (has_own(team) || !v.actor.approves(ORG)))
        };
        let is_usable = record.state == State::Approved && !v.served.is_blocked(record.id);
        let is_promotable = |team: &&String| {
            is_usable
                && could_have(team)
                && v.served.current(&record.alias, &[team]) != Some(record.id)
        };
        Self {
            v,
            record,
            inventory,
            seen: ReleaseView::new(&v.served, &v.actor, record),
            promotable: theirs.iter().filter(is_promotable).cloned().collect(),
            withdrawable: theirs
                .iter()
                .filter(|team| record.grants.contains_key(*team))
                .cloned()
                .collect(),
            may_end: record.state.is_allowed() && lifecycle::manages(&v.actor, record),
        }
    }

    fn form(&self, verb: &str) -> Form<'a> {
        self.v.form(format!("{verb}:{}", self.record.id))
    }

    /// Who breaks if it is retired.
    fn retiring(&self) -> Impact {
        Impact::new(
            self.v,
            self.inventory,
            &Question::BreaksIfRetired(self.record.id),
        )
    }

    /// Who breaks if it is revoked.
    fn revoking(&self) -> Impact {
        Impact::new(
            self.v,
            self.inventory,
            &Question::BreaksIfRevoked(self.record.id),
        )
    }

    fn readiness(&self) -> Readiness {
        fleet::readiness(
            self.inventory,
            &self.v.served.standings,
            &self.v.actor,
            self.record,
        )
    }

    fn has_young(&self) -> bool {
        self.record.grants.is_empty() && self.seen.packages.iter().any(|package| package.is_young)
    }

    fn links_to_review(&self) -> bool {
        !self.v.request.path().starts_with("/releases/")
            && self
                .seen
                .requests
                .iter()
                .any(|request| request.decision.is_none())
    }

    /// Who loses it if it ends.
    fn holders(&self) -> String {
        match &self.record.grants {
            grants if grants.contains_key(ORG) => "every team".into(),
            grants if grants.is_empty() => "no team at present".into(),
            grants => text::list(grants.keys()),
        }
    }
}

#[derive(Template)]
#[template(path = "release.html")]
struct Page<'a> {
    v: &'a Visit,
    record: &'a ReleaseRecord,
    card: Card<'a>,
    /// The release that the same teams run now.
    baseline: Option<&'a Arc<ReleaseRecord>>,
    /// The teams whose requests the visitor can decide.
    decidable: Vec<&'a String>,
    /// The teams that the visitor can approve it for.
    grantable: Vec<String>,
    /// Why an approver cannot decide.
    conflict: Option<&'static str>,
}

pub async fn show(v: &Visit) -> Result<String> {
    let (served, actor) = (&v.served, &v.actor);
    let record = view::visible(served, actor, v.id("id")?)?;
    let teams: Vec<_> = record
        .waiting()
        .map(|request| &request.team)
        .chain(record.grants.keys())
        .map(String::as_str)
        .collect();
    let others = || {
        served
            .releases_of(&record.alias)
            .rev()
            .filter(|other| other.id != record.id && view::sees(actor, other))
    };
    let current = others().find(|other| Some(other.id) == served.current(&record.alias, &teams));
    let decidable: Vec<_> = decide::decidable(actor, served, &record)
        .into_iter()
        .collect();
    let may_grant = match record.state {
        State::Revoked => actor.is_admin(),
        State::Rejected | State::Retired => false,
        _ => !decidable.is_empty() || submit::is_direct(actor, served),
    };
    let theirs = record
        .waiting()
        .filter(|request| actor.approves(&request.team));
    let inventory = v.inventory().await?;
    let page = Page {
        v,
        record: &record,
        card: Card::new(v, &inventory, &record),
        baseline: current.or_else(|| others().find(|other| !other.grants.is_empty())),
        decidable,
        grantable: if may_grant {
            v.teams(Actor::approves)
        } else {
            Vec::new()
        },
        conflict: theirs
            .filter_map(|request| {
                decide::conflict_of_interest(actor, served, &record, &request.team)
            })
            .next(),
    };
    Ok(page.render()?)
}

pub async fn act(v: &Visit) -> Result<Done> {
    let (form, (verb, id)) = (&v.posted, v.posted.action());
    let (reason, teams) = (form.text("reason"), form.all("teams"));
    // The API takes no teams to mean all, which is not what unticking every box means.
    if teams.is_empty() && ["approve", "promote", "withdraw"].contains(&verb) {
        return Err(crate::error::Error::invalid(
            "teams",
            "tick at least one team",
        ));
    }
    match verb {
        "approve" => {
            let (optional, accept_unpinned) = (
                form.is_ticked("optional"),
                form.is_ticked("accept_unpinned"),
            );
            let (expires, repositories) = (form.parsed("expires")?, form.words("repositories"));
            let approval = Approval {
                teams,
                reason,
                optional,
                expires,
                repositories,
                accept_unpinned,
                ..Approval::default()
            };
            Ok(Done::went(
                v.request.path(),
                v.submit(|change| decide::approve(change, id, &approval))
                    .await?,
            ))
        }
        "upgrade" => {
            let outcome = v.submit(|change| upgrade::request(change, id)).await?;
            Ok(Done::after(outcome, |done| {
                Done::Go(format!("/releases/{}", done.value.id), done.notice())
            }))
        }
        "reject" => {
            v.apply(|change| decide::reject(change, id, &ForTeams { teams, reason }))
                .await
        }
        "promote" => {
            v.apply(|change| current::promote(change, id, &ForTeams { teams, reason }))
                .await
        }
        "deprecate" => {
            v.apply(|change| {
                lifecycle::deprecate(
                    change,
                    id,
                    &Deprecation {
                        sunset: form.required("sunset")?,
                        reason,
                    },
                )
            })
            .await
        }
        "keep" => v.apply(|change| lifecycle::cancel_sunset(change, id)).await,
        "retire" => {
            v.apply(|change| lifecycle::retire(change, id, &reason))
                .await
        }
        "revoke" => {
            v.apply(|change| lifecycle::revoke(change, id, &reason))
                .await
        }
        "withdraw" => {
            let alias = v.served.get::<ReleaseRecord>(id)?.alias.clone();
            let withdraw = |change: &mut crate::change::Change| {
                teams
                    .iter()
                    .try_for_each(|team| lifecycle::withdraw(change, team, id, &reason))
            };
            // An approver may see nothing of it afterwards.
            v.apply_and_go(
                &if v.actor.is_admin() {
                    format!("/servers/{alias}")
                } else {
                    "/servers".into()
                },
                withdraw,
            )
            .await
        }
        _ => Err(unknown_action()),
    }
}
