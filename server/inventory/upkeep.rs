//! Changes to the inventory that no report makes: moving, forgetting and pruning.

use mcpolicy_policy::allowlist::Teams;

use super::{Inventory, Reporter, Seen, canonical_name, key, rows};
use crate::change::Change;
use crate::error::Result;
use crate::runtime::clock::{DAY, Time};
use crate::store::database::Database;
use crate::store::model::Action;

/// What an admin can do to a repository or device.
pub enum Step {
    Move(Teams),
    Forget,
}

impl Step {
    /// Checks it, and puts it into the audit log.
    pub fn record(&self, change: &mut Change, reporter: &Reporter, reason: &str) -> Result<()> {
        change.actor.require_admin()?;
        change.set_reason(reason)?;
        let what = format!("the {} `{}`", reporter.kind.as_str(), reporter.name);
        match self {
            Self::Move(team) => {
                change.require_teams("team", team.slugs())?;
                let summary = format!("moved {what} from `{}` to `{team}`", reporter.team);
                change.log_step(Action::InventoryMoved, summary);
            }
            Self::Forget => change.log_step(Action::InventoryForgotten, format!("forgot {what}")),
        }
        Ok(())
    }

    pub async fn take(&self, database: &Database, reporter: &Reporter) -> Result<()> {
        let keys = [key(reporter.kind, &reporter.name)];
        let mut transaction = database.begin_exclusive().await?;
        let sequence = rows::lock(&mut transaction).await?;
        match self {
            Self::Move(team) => {
                let mut reporters = rows::load(&mut transaction, &keys).await?;
                for reporter in reporters.values_mut() {
                    (reporter.team, reporter.keepers) = (team.clone(), Vec::new());
                }
                rows::save(&mut transaction, sequence, reporters).await?;
            }
            Self::Forget => rows::delete(&mut transaction, &keys).await?,
        }
        Ok(transaction.commit().await?)
    }
}

/// Forgets the reporters and servers that have not been seen for this many days.
pub async fn prune(database: &Database, inventory: &Inventory, days: u16) -> Result<()> {
    // Whole days, so that replicas read everything again once a day at most.
    let cutoff = Time::now().start_of_day().plus(-i64::from(days) * DAY);
    let stale = inventory.all().filter(|it| it.has_older_than(cutoff));
    let keys: Vec<_> = stale.map(|it| key(it.kind, &it.name)).collect();
    if keys.is_empty() {
        return Ok(());
    }
    let mut transaction = database.begin_exclusive().await?;
    let sequence = rows::lock(&mut transaction).await?;
    let mut reporters = rows::load(&mut transaction, &keys).await?;
    reporters.retain(|_, reporter| reporter.last_seen >= cutoff);
    reporters
        .values_mut()
        .for_each(|it| it.forget_older_than(cutoff));
    rows::delete(&mut transaction, &keys).await?;
    rows::save(&mut transaction, sequence, reporters).await?;
    Ok(transaction.commit().await?)
}

/// Joins the rows that an older version stored under two addresses of one repository.
pub async fn unite_twins(database: &Database, inventory: &Inventory) -> Result<()> {
    let misspelt = inventory
        .all()
        .filter(|it| canonical_name(it.kind, &it.name) != it.name);
    let both = |it: &Reporter| {
        [
            key(it.kind, &it.name),
            key(it.kind, &canonical_name(it.kind, &it.name)),
        ]
    };
    let keys: Vec<_> = misspelt.flat_map(both).collect();
    if keys.is_empty() {
        return Ok(());
    }
    let mut transaction = database.begin_exclusive().await?;
    let sequence = rows::lock(&mut transaction).await?;
    let mut oldest_first = Vec::from_iter(rows::load(&mut transaction, &keys).await?.into_values());
    oldest_first.sort_by_key(|it| it.last_seen);
    let mut united = std::collections::HashMap::<_, Reporter>::new();
    for mut reporter in oldest_first {
        reporter.name = canonical_name(reporter.kind, &reporter.name);
        let key = key(reporter.kind, &reporter.name);
        let earlier = united.remove(&key).into_iter().flat_map(|it| it.servers);
        reporter.servers.extend(earlier.map(|seen| Seen {
            is_current: false,
            ..seen
        }));
        reporter.put_in_order();
        united.insert(key, reporter);
    }
    rows::delete(&mut transaction, &keys).await?;
    rows::save(&mut transaction, sequence, united).await?;
    Ok(transaction.commit().await?)
}
