//! One release: what it runs, how it differs from the approved one, and the steps that can be
//! taken.

use super::examination::Section;
use super::grant_forms::{self, GrantForm};
use crate::catalogue::alerts::{self, Dismissal};
use crate::catalogue::releases::requests;
use crate::catalogue::shared_secrets;
use crate::change::Change;
use crate::error::Error;
use crate::examinations::queue;
use crate::examinations::view::ReleaseDiff;
use crate::workflows::upgrade::{self, Step};
use std::sync::Arc;

use askama::Template;
use mcpolicy_policy::allowlist::ORG;
use mcpolicy_policy::release::{Pin, freeze};

use super::form::{Form, unknown_action};
use super::parts::*;
use super::uses::Impact;
use super::visit::{Done, Visit};
use crate::catalogue::releases::decide::{self, ForTeams};
use crate::catalogue::releases::lifecycle::{self, Deprecation};
use crate::catalogue::releases::view::{self, ReleaseView};
use crate::catalogue::releases::{current, submit};
use crate::change::Actor;
use crate::error::Result;
use crate::inventory::Inventory;
use crate::inventory::fleet::{self, Readiness};
use crate::inventory::question::Question;
use crate::runtime::text;
use crate::store::model::{Alert, AlertKind, ReleaseRecord, State};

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
        fleet::readiness(self.inventory, &self.v.served, &self.v.actor, self.record)
    }

    fn has_young(&self) -> bool {
        self.record.grants.is_empty() && self.seen.packages.iter().any(|package| package.is_young)
    }

    fn may_dismiss(&self) -> bool {
        lifecycle::manages(&self.v.actor, self.record)
    }

    /// An admin approves a retired release on its own page. Anything else is submitted again.
    fn can_be_submitted_again(&self) -> bool {
        let is_over = [State::Rejected, State::Retired].contains(&self.seen.state);
        is_over && self.seen.block.is_none() && self.v.actor.reports(ORG)
    }

    /// Its own and malware, and then the advisories on its dependencies, of which there can be many.
    fn alerts(&self) -> (Vec<&Alert>, Vec<&Alert>) {
        self.seen
            .alerts
            .iter()
            .partition(|it| it.path.is_none() || it.is_malware())
    }

    /// Also where it is blocked, since other dependencies may be the way out.
    fn may_upgrade(&self) -> bool {
        self.record
            .grants
            .keys()
            .any(|team| self.v.actor.reports(team))
    }

    fn can_be_frozen(&self) -> bool {
        freeze(self.record.launch().argv(), 0).is_some()
    }

    fn is_own_page(&self) -> bool {
        self.v.request.path().starts_with("/releases/")
    }

    fn links_to_review(&self) -> bool {
        !self.is_own_page()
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
    difference: Option<ReleaseDiff>,
    examination: Section<'a>,
    /// The teams whose requests the visitor can decide.
    decidable: Vec<&'a String>,
    grant_forms: Vec<GrantForm>,
    has_own_request: bool,
    warnings: Vec<String>,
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
            // One that is only history is no upgrade of a later one.
            .filter(|other| other.id < record.id || record.waiting().next().is_some())
    };
    let current = others().find(|other| Some(other.id) == served.current(&record.alias, &teams));
    let decidable = Vec::from_iter(requests::decidable(actor, served, &record));
    let theirs = record
        .waiting()
        .filter(|request| actor.approves(&request.team));
    let inventory = v.inventory().await?;
    let baseline = current.or_else(|| others().find(|other| !other.grants.is_empty()));
    let difference = match baseline {
        Some(it) => Some(ReleaseDiff::between(&v.app.database.pool, it, &record).await?),
        None => None,
    };
    let page = Page {
        v,
        record: &record,
        card: Card::new(v, &inventory, &record),
        baseline,
        difference,
        examination: Section::of(v, &record).await?,
        decidable,
        grant_forms: grant_forms::all(v, &record),
        warnings: shared_secrets::of_release(served, actor, &record, &record.teams()),
        has_own_request: record.waiting().any(|it| it.requester == v.person.id),
        conflict: theirs
            .filter_map(|request| {
                requests::conflict_of_interest(actor, served, &record, &request.team)
            })
            .next(),
    };
    Ok(page.render()?)
}

pub async fn act(v: &Visit) -> Result<Done> {
    let (form, (verb, id)) = (&v.posted, v.posted.action());
    let named = ForTeams {
        teams: form.all("teams"),
        reason: form.text("reason"),
    };
    let reason = &named.reason;
    // The API takes no teams to mean all, which is not what unticking every box means.
    if named.teams.is_empty() && ["approve", "reject", "promote", "withdraw"].contains(&verb) {
        return Err(Error::invalid("teams", "tick at least one team"));
    }
    // These end it for every team that holds it, which the form has named.
    let require_same_holders = |change: &Change| {
        let record = change.get::<ReleaseRecord>(id)?;
        grant_forms::require_seen(form, record.grants.values().map(|grant| &grant.approved))
    };
    match verb {
        "approve" => {
            let approve =
                |it: &mut Change| decide::approve(it, id, &grant_forms::approval(it, id, form)?);
            Ok(Done::went(v.request.path(), v.submit(approve).await?))
        }
        "upgrade" => upgrade_by(v, id, Step::Newer).await,
        "freeze" => upgrade_by(v, id, Step::Freeze).await,
        "refresh" => upgrade_by(v, id, Step::Refresh).await,
        "skip-scripts" => upgrade_by(v, id, Step::SkipScripts).await,
        "examine" => {
            let record = view::visible(&v.served, &v.actor, id)?;
            queue::ask(&v.app.database.pool, &v.actor, &record).await?;
            Ok(Done::Go(
                v.request.path().into(),
                "it is next in line for an examiner".into(),
            ))
        }
        "reject" => v.apply(|it| decide::reject(it, id, &named)).await,
        "take-back" => v.apply(|it| requests::withdraw(it, id, &named)).await,
        "promote" => v.apply(|it| current::promote(it, id, &named)).await,
        "deprecate" => {
            let deprecation = Deprecation {
                sunset: form.required("sunset")?,
                reason: reason.clone(),
            };
            v.apply(|it| {
                require_same_holders(it).and_then(|()| lifecycle::deprecate(it, id, &deprecation))
            })
            .await
        }
        "keep" => v.apply(|it| lifecycle::cancel_sunset(it, id)).await,
        "retire" => {
            v.apply(|it| require_same_holders(it).and_then(|()| lifecycle::retire(it, id, reason)))
                .await
        }
        "revoke" => v.apply(|it| lifecycle::revoke(it, id, reason)).await,
        "withdraw" => withdraw_grants(v, id, &named).await,
        "dismiss" => {
            let dismissal = Dismissal {
                kind: form.required("kind")?,
                id: form.text("alert"),
                package: form.optional("package"),
                reason: reason.clone(),
            };
            v.apply(|it| alerts::dismiss(it, id, &dismissal)).await
        }
        _ => Err(unknown_action()),
    }
}

async fn upgrade_by(v: &Visit, id: i64, step: Step) -> Result<Done> {
    let outcome = upgrade::request(v.app, &v.actor, id, step).await?;
    Ok(Done::after(outcome, |done| {
        Done::Go(format!("/releases/{}", done.value.id), done.notice())
    }))
}

async fn withdraw_grants(v: &Visit, id: i64, named: &ForTeams) -> Result<Done> {
    // An approver may see nothing of the server afterwards.
    let next = match v.actor.is_admin() {
        true => format!("/servers/{}", v.served.get::<ReleaseRecord>(id)?.alias),
        false => "/servers".into(),
    };
    let withdraw = |change: &mut Change| {
        let mut teams = named.teams.iter();
        teams.try_for_each(|team| lifecycle::withdraw(change, team, id, &named.reason))
    };
    v.apply_and_go(&next, withdraw).await
}
