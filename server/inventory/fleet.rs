//! How far the policy has got: the revisions on devices.

use mcpolicy_policy::inventory::Kind;
use serde::Serialize;

use super::{Inventory, Reporter};
use crate::change::Actor;
use crate::runtime::clock::Time;
use crate::store::Catalog;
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

fn revision(catalog: &Catalog, device: &Reporter) -> Option<i64> {
    device
        .deployed
        .filter(|deployed| deployed.epoch == catalog.head.epoch)
        .map(|deployed| deployed.revision)
}

impl<'i> Device<'i> {
    pub fn new(catalog: &Catalog, reporter: &'i Reporter) -> Self {
        let revision = revision(catalog, reporter);
        Self {
            name: &reporter.name,
            team: reporter.team.as_str(),
            revision,
            is_behind: revision < Some(catalog.last_change_for(&reporter.team)),
            servers: reporter
                .current()
                .iter()
                .filter(|it| it.sighting.is_server())
                .count(),
            last_seen: reporter.last_seen,
        }
    }
}

pub fn devices<'i>(
    inventory: &'i Inventory,
    catalog: &Catalog,
    actor: &'i Actor,
) -> impl Iterator<Item = Device<'i>> {
    let devices = inventory
        .visible_to(actor)
        .filter(|it| it.kind == Kind::Device);
    devices.map(|it| Device::new(catalog, it))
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
    catalog: &Catalog,
    actor: &Actor,
    record: &ReleaseRecord,
) -> Readiness {
    let mut readiness = Readiness::default();
    for device in inventory
        .visible_to(actor)
        .filter(|it| it.kind == Kind::Device)
    {
        let grants = device
            .team
            .with_org()
            .filter_map(|team| record.grants.get(team));
        if let Some(approved) = grants.map(|grant| grant.approved.revision).min() {
            readiness.devices += 1;
            readiness.ready += usize::from(revision(catalog, device) >= Some(approved));
        }
    }
    readiness
}
