//! A change in the making. Use cases are plain functions over it, so a preview is a change that is
//! never committed.

mod actor;
mod principal;

use std::collections::HashSet;
use std::sync::Arc;

use mcpolicy_policy::audit::Edit;

pub use actor::{Actor, CiJob, EVERY_TEAM};
pub use principal::{could_be_one, who_can_act_as};

use crate::error::Result;
use crate::runtime::clock::Time;
use crate::store::model::{Action, BlockRecord, ReleaseRecord, Stamp};
use crate::store::{Catalog, Record};

pub struct Change<'a> {
    pub before: &'a Catalog,
    after: Catalog,
    pub actor: &'a Actor,
    pub now: Time,
    pub reason: String,
    /// Set when a second admin has agreed to it.
    pub is_confirmed: bool,
    /// What the actor should know besides what was done, such as which part was not.
    pub notes: Vec<String>,
    steps: Vec<Step>,
    touched: indexmap::IndexSet<(String, String)>,
}

/// One thing that a change does, as the audit log tells it.
pub struct Step {
    pub action: Action,
    pub summary: String,
}

/// Reads see the change so far.
impl std::ops::Deref for Change<'_> {
    type Target = Catalog;

    fn deref(&self) -> &Catalog {
        &self.after
    }
}

impl<'a> Change<'a> {
    pub fn new(before: &'a Catalog, actor: &'a Actor) -> Self {
        let mut after = before.clone();
        // Replicas' clocks differ, and the log is searched by time.
        let now = Time::now().max(before.head.changed_at);
        after.head.revision += 1;
        after.head.changed_at = now;
        let (reason, steps, touched) = Default::default();
        Self {
            before,
            after,
            actor,
            now,
            reason,
            is_confirmed: false,
            notes: Vec::new(),
            steps,
            touched,
        }
    }

    pub fn next_id(&mut self) -> i64 {
        self.after.head.last_id += 1;
        self.after.head.last_id
    }

    pub fn set_reason(&mut self, reason: &str) -> Result<()> {
        self.reason = crate::runtime::text::prose("reason", reason)?;
        Ok(())
    }

    /// For the steps that must be explained.
    pub fn require_reason(&mut self, reason: &str) -> Result<()> {
        self.reason = crate::runtime::text::required(
            "reason",
            crate::runtime::text::prose("reason", reason)?,
        )?;
        Ok(())
    }

    pub fn stamp(&self) -> Stamp {
        Stamp {
            by: self.actor.name(),
            at: self.now,
            revision: self.head.revision,
            reason: self.reason.clone(),
        }
    }

    /// Says what was done. The first step names the audit event.
    pub fn log_step(&mut self, action: Action, summary: String) {
        self.steps.push(Step { action, summary });
    }

    pub fn tell(&mut self, note: String) {
        self.notes.push(note);
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The action that names the whole change.
    pub fn action(&self) -> Option<Action> {
        self.steps.first().map(|step| step.action)
    }

    pub fn put<R: Record>(&mut self, record: R) {
        self.touched
            .insert((R::KIND.into(), record.key().to_string()));
        self.after.set(record.key(), Some(record));
    }

    /// Changes a record, or gives a 404.
    pub fn update<R: Record>(
        &mut self,
        key: impl Into<R::Key>,
        edit: impl FnOnce(&mut R),
    ) -> Result<Arc<R>> {
        let mut record = R::clone(&*self.get::<R>(key)?);
        edit(&mut record);
        let key = record.key();
        self.put(record);
        self.get(key)
    }

    /// Removes a record and returns it, or gives a 404.
    pub fn remove<R: Record>(&mut self, key: impl Into<R::Key>) -> Result<Arc<R>> {
        let record = self.get::<R>(key)?;
        self.touched
            .insert((R::KIND.into(), record.key().to_string()));
        self.after.set::<R>(record.key(), None);
        Ok(record)
    }

    pub fn replay(&mut self, edit: &Edit) -> Result<()> {
        self.touched.insert((edit.kind.clone(), edit.key.clone()));
        self.after
            .load(&edit.kind, &edit.key, Some(&edit.after.to_string()))
    }

    /// Each touched record of a kind, before and after.
    pub fn touched<R: Record>(&self) -> impl Iterator<Item = (Option<&Arc<R>>, Option<&Arc<R>>)> {
        let keys = self
            .touched
            .iter()
            .filter(|(kind, _)| kind == R::KIND)
            .filter_map(|(_, key)| key.parse().ok());
        keys.map(|key: R::Key| {
            (
                R::table(self.before).get(&key),
                R::table(&self.after).get(&key),
            )
        })
    }

    pub fn touches<R: Record>(&self) -> bool {
        self.touched::<R>().next().is_some()
    }

    /// The touched records of a kind that were neither made nor removed, before and after.
    pub fn edited<R: Record>(&self) -> impl Iterator<Item = (&Arc<R>, &Arc<R>)> {
        self.touched::<R>()
            .filter_map(|(before, after)| before.zip(after))
    }

    pub fn created<R: Record>(&self) -> impl Iterator<Item = &Arc<R>> {
        self.touched::<R>()
            .filter_map(|(before, after)| after.filter(|_| before.is_none()))
    }

    pub fn removed<R: Record>(&self) -> impl Iterator<Item = &Arc<R>> {
        self.touched::<R>()
            .filter_map(|(before, after)| before.filter(|_| after.is_none()))
    }

    /// The releases that were touched, or that a block began or ceased to cover.
    pub fn affected_releases(&self) -> Vec<Arc<ReleaseRecord>> {
        let mut affected: Vec<_> = self
            .touched::<ReleaseRecord>()
            .filter_map(|(_, after)| after.cloned())
            .collect();
        let (before, after) = (
            self.before.blocked_releases(),
            self.after.blocked_releases(),
        );
        if self.touches::<BlockRecord>() {
            let moved = before
                .iter()
                .filter(|id| !after.contains(*id))
                .chain(after.iter().filter(|id| !before.contains(*id)));
            affected.extend(moved.filter_map(|id| self.releases.get(id).cloned()));
        }
        affected
    }

    /// The records that differ, credentials included.
    pub fn edits(&self) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        for (kind, key) in &self.touched {
            let (before, after) = (self.before.json(kind, key)?, self.after.json(kind, key)?);
            if before != after {
                edits.push(Edit {
                    kind: kind.clone(),
                    key: key.clone(),
                    before,
                    after,
                });
            }
        }
        Ok(edits)
    }

    pub fn summary(&self) -> String {
        let mut seen = HashSet::new();
        let sentences: Vec<_> = self
            .steps
            .iter()
            .map(|step| step.summary.as_str())
            .filter(|text| seen.insert(*text))
            .collect();
        match sentences.len() {
            ..=5 => sentences.join("; "),
            count => format!("{}; and {} more", sentences[..4].join("; "), count - 4),
        }
    }

    /// The catalog with the change in it.
    pub fn into_catalog(self) -> Catalog {
        self.after
    }
}
