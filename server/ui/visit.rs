//! What a page is given, and how its forms end.

use super::form::Seal;
use crate::access::ticket::Ticket;
use crate::supply::verification::Waivers;
use std::sync::Arc;

use actix_web::{HttpRequest, HttpResponse};

use super::form::{Fields, Form};
use crate::app::App;
use crate::change::{Actor, Change};
use crate::commit::{Committed, Outcome, Proposed};
use crate::delivery::Served;
use crate::error::{Error, Result};
use crate::inventory::Inventory;
use crate::store::model::Person;
use crate::workflows::submission;

pub struct Visit {
    pub app: &'static App,
    pub served: Arc<Served>,
    pub actor: Actor,
    pub person: Arc<Person>,
    pub request: HttpRequest,
    pub query: Fields,
    /// The form that was posted; empty for a GET.
    pub posted: Fields,
    /// Why that form failed.
    pub error: Option<Error>,
    /// What the last form did.
    pub notice: String,
    pub revealed: Option<Revealed>,
    pub sign_in_key: String,
    pub seal: Seal,
}

/// A credential that is shown once.
pub struct Revealed {
    pub title: String,
    pub value: String,
    pub advice: String,
}

/// How a form ended.
pub enum Done {
    /// Go to this address, and show this notice there.
    Go(String, String),
    /// Show the page again, with the form as it was posted.
    Stay,
    Reveal(Revealed),
    Respond(HttpResponse),
}

impl Done {
    /// Goes on from a change that is in force. One that waits for a second admin leads to the page
    /// that lists those.
    pub fn after<T>(outcome: Outcome<T>, then: impl FnOnce(T) -> Self) -> Self {
        match outcome {
            Outcome::Done(done) => then(done),
            Outcome::Proposed(proposed) => proposed.into(),
        }
    }

    /// Goes to an address with a change's summary.
    pub fn went<T>(address: &str, outcome: Outcome<Committed<T>>) -> Self {
        Self::after(outcome, |done| Self::Go(address.into(), done.notice()))
    }
}

impl From<Proposed> for Done {
    fn from(proposed: Proposed) -> Self {
        Self::Go("/requests".into(), proposed.to_string())
    }
}

impl Visit {
    pub fn param(&self, name: &str) -> &str {
        self.request.match_info().query(name)
    }

    pub fn id(&self, name: &str) -> Result<i64> {
        self.param(name)
            .parse()
            .map_err(|_| Error::missing("page at this address"))
    }

    /// The fields of the form with this action.
    pub fn form(&self, action: impl ToString) -> Form<'_> {
        Form::new(
            action.to_string(),
            Some(&self.seal),
            &self.posted,
            self.error.as_ref(),
        )
    }

    /// What was typed as a reason into a form that someone else's change has overtaken, and that the
    /// page may no longer have.
    pub fn unsaved_reason(&self) -> Option<String> {
        self.error
            .as_ref()
            .filter(|error| error.fields.is_empty())?;
        self.posted.optional("reason")
    }

    /// The fields of a form that lives in the URL.
    pub fn filters(&self) -> Form<'_> {
        Form::of_query(&self.query)
    }

    pub async fn change<T>(
        &self,
        use_case: impl FnOnce(&mut Change) -> Result<T>,
    ) -> Result<Outcome<Committed<T>>> {
        self.app.replica.change(&self.actor, use_case).await
    }

    /// For a change whose answer shows a credential, and so cannot be a redirect. Reloading that
    /// answer sends the form again.
    pub async fn change_once<T>(
        &self,
        use_case: impl FnOnce(&mut Change) -> Result<T>,
    ) -> Result<Outcome<Committed<T>>> {
        if !self.posted.is_ticked("drawing") {
            return self.change(use_case).await;
        }
        let (pool, key) = (
            &self.app.database.pool,
            self.posted.with("page", self.request.path()),
        );
        if !Ticket::SentForm.claim(pool, &key).await? {
            return Err(Error::conflict(
                "this form has been sent already, so nothing more was made; what it showed cannot be shown again",
            ));
        }
        let outcome = self.change(use_case).await;
        if outcome.is_err() {
            Ticket::take(pool, &key).await?;
        }
        outcome
    }

    /// Makes a change, and comes back to this page with its summary.
    pub async fn apply<T>(&self, use_case: impl FnOnce(&mut Change) -> Result<T>) -> Result<Done> {
        self.apply_and_go(self.request.path(), use_case).await
    }

    pub async fn apply_and_go<T>(
        &self,
        address: &str,
        use_case: impl FnOnce(&mut Change) -> Result<T>,
    ) -> Result<Done> {
        Ok(Done::went(address, self.change(use_case).await?))
    }

    /// Makes a change that may request or approve releases.
    pub async fn submit<T>(
        &self,
        use_case: impl Fn(&mut Change) -> Result<T>,
    ) -> Result<Outcome<Committed<T>>> {
        let [young, unverified] =
            ["accept_young", "accept_unverified"].map(|it| self.posted.is_ticked(it));
        let waivers = Waivers::new(young, unverified, self.posted.raw("reason"))?;
        submission::commit(self.app, &self.actor, waivers, use_case).await
    }

    /// Empty for those who may see none of it.
    pub async fn inventory(&self) -> Result<Arc<Inventory>> {
        if self.actor.oversees(&self.served) {
            self.app.inventory().await
        } else {
            Ok(Arc::default())
        }
    }

    /// The slugs of the teams that pass a test of the visitor's rights, `org` first.
    pub fn teams(&self, may: fn(&Actor, &str) -> bool) -> Vec<String> {
        let mut teams: Vec<_> = self
            .served
            .teams
            .keys()
            .filter(|team| may(&self.actor, team))
            .cloned()
            .collect();
        teams.sort_by_key(|team| team != mcpolicy_policy::allowlist::ORG);
        teams
    }

    /// The team that the URL or the form names, or else the visitor's own.
    pub fn chosen_team(&self) -> String {
        let named = self.posted.optional("team").or(self.query.optional("team"));
        named
            .or(self.person.teams.first().cloned())
            .unwrap_or(mcpolicy_policy::allowlist::ORG.into())
    }

    /// The query that carries a developer's choices from one of their pages to the other.
    pub fn team_and_client(&self) -> String {
        let chosen = |name| {
            (
                name,
                self.posted.optional(name).unwrap_or(self.query.text(name)),
            )
        };
        let query = super::parts::address("", ["team", "client"].map(chosen));
        let is_there = self.is_at("/use") || self.is_at("/try");
        if is_there && query.len() > 1 {
            query
        } else {
            String::new()
        }
    }

    /// Whether a link of the menu leads to this page or to one above it.
    pub fn is_at(&self, path: &str) -> bool {
        let here = self
            .request
            .path()
            .replace("/releases/", "/servers/")
            .replace("/discover", "/servers");
        here == path
            || here
                .strip_prefix(path)
                .is_some_and(|rest| rest.starts_with('/'))
    }

    /// How many things wait for the visitor's decision.
    pub fn to_decide(&self) -> usize {
        let is_theirs = |record: &&Arc<_>| {
            !crate::catalogue::releases::requests::decidable(&self.actor, &self.served, record)
                .is_empty()
        };
        let proposals = self
            .served
            .proposals
            .values()
            .filter(|it| self.actor.is_admin() && it.proposer != self.person.id);
        self.served.waiting().filter(is_theirs).count() + proposals.count()
    }
}
