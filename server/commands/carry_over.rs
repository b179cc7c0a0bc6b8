//! What a restore keeps of the database that it replaces: all that was banned or ended there.

use crate::catalogue::exemptions;
use std::collections::HashSet;

use sqlx::PgConnection;

use crate::access::{ci, links, tokens};
use crate::audit::webhooks;
use crate::catalogue::blocks;
use crate::catalogue::releases::{lifecycle, submit};
use crate::change::Change;
use crate::error::Result;
use crate::store::model::*;
use crate::store::{Catalog, Record, tables};

pub struct Replaced {
    catalog: Catalog,
    /// The kind and key of each record that had been deleted.
    deleted: HashSet<(String, String)>,
}

impl Replaced {
    pub async fn read(connection: &mut PgConnection) -> Result<Self> {
        let catalog = tables::catch_up(connection, &Catalog::default()).await?;
        catalog.head.format.require_writable()?;
        let deleted = sqlx::query!("SELECT kind, key FROM records WHERE body IS NULL");
        let deleted = deleted.fetch_all(connection).await?;
        let deleted = deleted.into_iter().map(|row| (row.kind, row.key)).collect();
        Ok(Self { catalog, deleted })
    }

    /// Keeps the deletions of records that are newer than the backup, and keeps their ids from being
    /// used again, so that a later backup which is restored next does not bring them back.
    pub async fn keep_deletions(&self, connection: &mut PgConnection) -> Result<()> {
        let (kinds, keys): (Vec<_>, Vec<_>) = self.deleted.iter().cloned().unzip();
        sqlx::query!(
            "WITH same AS (UPDATE instance SET last_id = greatest(last_id, $4) WHERE id = $3 RETURNING revision)
             INSERT INTO records (kind, key, revision, body)
             SELECT kind, key, revision, NULL FROM unnest($1::text[], $2::text[]) AS deleted (kind, key), same
             ON CONFLICT DO NOTHING",
            &kinds,
            &keys,
            self.catalog.head.id,
            self.catalog.head.last_id,
        )
        .execute(connection)
        .await?;
        Ok(())
    }

    pub fn carry_over(&self, change: &mut Change) -> Result<()> {
        self.revoke_again(change)?;
        for record in self.catalog.blocks.values() {
            let kept = blocks::block(change, &(&record.block).into())?;
            let mut coverage = kept.block.coverage.clone();
            if coverage.reach(record.block.coverage.through().clone()) {
                change.log_step(
                    Action::BlockExtended,
                    format!(
                        "the block of `{coverage}` still reaches the releases that depend on it"
                    ),
                );
                change.update::<BlockRecord>(kept.block.id, |it| it.block.coverage = coverage)?;
            }
        }
        // Another instance's ids mean nothing here.
        if self.catalog.head.id == change.head.id {
            self.delete_again::<Token>(change, tokens::delete)?;
            self.delete_again::<Link>(change, links::delete)?;
            self.delete_again::<TrustRule>(change, ci::distrust)?;
            self.delete_again::<Webhook>(change, webhooks::delete)?;
            self.delete_again::<Exemption>(change, exemptions::end)?;
            self.withdraw_keys_again(change)?;
            self.end_access_again(change);
            self.keep_disabled_newcomers(change);
        }
        change.set_reason("")
    }

    fn revoke_again(&self, change: &mut Change) -> Result<()> {
        let releases = self.catalog.releases.values();
        for record in releases.filter(|record| record.state == State::Revoked) {
            change.set_reason(&record.entered.reason)?;
            // A launch that is newer than the backup must not be approved again either.
            let id = match lifecycle::same_launches(change, record).first() {
                Some(id) => *id,
                None => submit::create(
                    change,
                    &record.alias,
                    record.spec.clone(),
                    &Details::default(),
                )?,
            };
            lifecycle::revoke(change, id, &record.entered.reason)?;
        }
        Ok(())
    }

    fn deleted_ids<R: Record<Key = i64>>(&self, restored: &Catalog) -> Vec<i64> {
        let was_deleted = |id: &i64| self.deleted.contains(&(R::KIND.into(), id.to_string()));
        R::table(restored)
            .keys()
            .copied()
            .filter(was_deleted)
            .collect()
    }

    fn delete_again<R: Record<Key = i64>>(
        &self,
        change: &mut Change,
        delete: fn(&mut Change, i64) -> Result<()>,
    ) -> Result<()> {
        let ids = self.deleted_ids::<R>(change);
        ids.into_iter().try_for_each(|id| delete(change, id))
    }

    /// The keys that took their place come along, so that one is left to sign with.
    fn withdraw_keys_again(&self, change: &mut Change) -> Result<()> {
        let withdrawn = self.deleted_ids::<SigningKey>(change);
        if withdrawn.is_empty() {
            return Ok(());
        }
        for id in withdrawn {
            change.remove::<SigningKey>(id)?;
            change.log_step(Action::KeyDeleted, format!("withdrew signing key {id}"));
        }
        for key in self.catalog.keys.values() {
            if change.keys.values().all(|it| it.public != key.public) {
                let id = change.next_id();
                change.put(SigningKey {
                    id,
                    ..SigningKey::clone(key)
                });
            }
        }
        Ok(())
    }

    /// A later backup may have them, from before they were disabled.
    fn keep_disabled_newcomers(&self, change: &mut Change) {
        for later in self.catalog.people.values().filter(|it| it.disabled) {
            if change.person_by_email(&later.email).is_none() {
                let mut person = Person::clone(later);
                (person.id, person.role) = (change.next_id(), Role::Member);
                (person.teams, person.approves) = Default::default();
                let summary = format!("kept `{}` disabled", person.email);
                change.log_step(Action::PersonChanged, summary);
                change.put(person);
            }
        }
    }

    /// Nobody gets back an account, a password or a role that they had lost.
    fn end_access_again(&self, change: &mut Change) {
        for restored in change.before.people.values() {
            let Some(later) = self.catalog.person_by_email(&restored.email) else {
                continue;
            };
            let mut person = Person::clone(restored);
            person.disabled |= later.disabled;
            if later.generation > person.generation {
                (person.secret, person.generation) = (later.secret.clone(), later.generation);
                person.is_recovered &= later.is_recovered;
                person.invited_by.extend(&later.invited_by);
            }
            if later.identity.is_some() && later.identity != person.identity {
                (person.identity, person.secret) = (later.identity.clone(), later.secret.clone());
            }
            // A team that was deleted took its members with it, and they come back with it.
            let has_left = |team: &String| {
                self.catalog.teams.contains_key(team) && !later.teams.contains(team)
            };
            person.teams.retain(|team| !has_left(team));
            if later.role != Role::Admin && later.role != person.role {
                // An auditor's rights are not among an approver's.
                person.role = if person.role == Role::Admin {
                    later.role
                } else {
                    Role::Member
                };
                person.approves.clone_from(&later.approves);
                person
                    .approves
                    .retain(|team| change.teams.contains_key(team));
            }
            person
                .approves
                .retain(|team| later.role == Role::Admin || later.approves.contains(team));
            if person.role != Role::Approver {
                person.approves.clear();
            }
            if person != **restored {
                let summary = format!("kept what `{}` had since lost or changed", person.email);
                change.log_step(Action::PersonChanged, summary);
                change.put(person);
            }
        }
    }
}
