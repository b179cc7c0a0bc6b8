//! How far the policy has got: the revisions on devices, and the repositories that pass over time.

use mcpolicy_policy::inventory::Kind;
use serde::Serialize;
use sqlx::PgPool;

use super::standing::{Standing, Standings, grants};
use super::{Inventory, Reporter};
use crate::change::Actor;
use crate::error::Result;
use crate::runtime::clock::{DAY, Time};
use crate::store::model::ReleaseRecord;

#[derive(Serialize, utoipa::ToSchema)]
pub struct Device<'i> {
    pub name: &'i str,
    pub team: &'i str,
    /// Absent if it has no known policy, or one from before a restore.
    pub revision: Option<i64>,
    /// Whether its team's policy has changed since that revision.
    pub is_behind: bool,
    /// Its user-level servers.
    pub servers: usize,
    pub last_seen: Time,
}

fn revision(standings: &Standings, device: &Reporter) -> Option<i64> {
    device
        .deployed
        .filter(|deployed| deployed.epoch == standings.head.epoch)
        .map(|deployed| deployed.revision)
}

pub fn devices<'i>(
    inventory: &'i Inventory,
    standings: &Standings,
    actor: &'i Actor,
) -> impl Iterator<Item = Device<'i>> {
    inventory
        .visible_to(actor)
        .filter(|it| it.kind == Kind::Device)
        .map(|it| Device {
            name: &it.name,
            team: it.team.as_str(),
            revision: revision(standings, it),
            is_behind: revision(standings, it) < Some(standings.last_change_for(&it.team)),
            servers: it.current().count(),
            last_seen: it.last_seen,
        })
}

#[derive(Default, Serialize, utoipa::ToSchema)]
pub struct Readiness {
    /// The devices of the teams that hold the release.
    pub devices: usize,
    /// Those whose policy is no older than its approval.
    pub ready: usize,
}

pub fn readiness(
    inventory: &Inventory,
    standings: &Standings,
    actor: &Actor,
    record: &ReleaseRecord,
) -> Readiness {
    let mut readiness = Readiness::default();
    for device in inventory
        .visible_to(actor)
        .filter(|it| it.kind == Kind::Device)
    {
        if let Some(approved) = grants(record, device)
            .map(|grant| grant.approved.revision)
            .min()
        {
            readiness.devices += 1;
            readiness.ready += usize::from(revision(standings, device) >= Some(approved));
        }
    }
    readiness
}

#[derive(Clone, Copy, Serialize, utoipa::ToSchema)]
pub struct Compliance {
    pub day: Time,
    pub repositories: i64,
    /// Those in which every entry is allowed, with no need of an exemption or of monitor mode.
    pub passing: i64,
}

fn today(inventory: &Inventory, standings: &Standings) -> Compliance {
    let mut today = Compliance {
        day: Time::now().start_of_day(),
        repositories: 0,
        passing: 0,
    };
    for it in inventory
        .reporters
        .values()
        .filter(|it| it.kind == Kind::Repository)
    {
        today.repositories += 1;
        today.passing += i64::from(
            it.current()
                .all(|seen| standings.standing(it, &seen.sighting) == Standing::Allowed),
        );
    }
    today
}

/// The last 90 days, oldest first. Today is as of now.
pub async fn trend(
    pool: &PgPool,
    inventory: &Inventory,
    standings: &Standings,
) -> Result<Vec<Compliance>> {
    let today = today(inventory, standings);
    let earlier = sqlx::query_as!(
        Compliance,
        "SELECT day, repositories, passing FROM compliance WHERE day >= $1 AND day < $2 ORDER BY day",
        today.day.plus(-89 * DAY).sql(),
        today.day.sql(),
    );
    Ok(earlier
        .fetch_all(pool)
        .await?
        .into_iter()
        .chain([today])
        .filter(|day| day.repositories > 0)
        .collect())
}

pub async fn save(
    pool: &PgPool,
    Compliance {
        day,
        repositories,
        passing,
    }: Compliance,
) -> Result<()> {
    sqlx::query!(
        "INSERT INTO compliance VALUES ($1, $2, $3) ON CONFLICT (day) DO UPDATE SET repositories = $2, passing = $3",
        day.sql(),
        repositories,
        passing,
    )
    .execute(pool)
    .await?;
    Ok(())
}

pub async fn note_today(pool: &PgPool, inventory: &Inventory, standings: &Standings) -> Result<()> {
    save(pool, today(inventory, standings)).await
}
