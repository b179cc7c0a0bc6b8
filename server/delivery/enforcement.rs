//! What is enforced where.

use std::collections::{BTreeMap, BTreeSet};

use mcpolicy_policy::allowlist::Allowlist;
use mcpolicy_policy::clients::{self, Client, Enforcement, Os, managed};
use serde::Serialize;

use super::Served;
use crate::catalogue::shared_secrets;
use crate::change::Actor;
use crate::error::Result;
use crate::runtime::text;
use crate::store::model::ReleaseRecord;

#[derive(Serialize, utoipa::ToSchema)]
pub struct ClientReport {
    pub client: &'static str,
    pub title: &'static str,
    /// The name of its config.
    pub config: &'static str,
    /// Where its config goes.
    pub config_place: String,
    /// Whether its outputs are tested on the real client. If not, they follow its documentation.
    pub tested: bool,
    pub enforces: Enforcement,
    /// What it cannot enforce.
    #[schema(value_type = Vec<String>)]
    pub gaps: &'static [&'static str],
    pub left_out: Vec<LeftOut>,
    pub managed: Vec<ManagedFile>,
    /// Why there is no managed policy for this team, such as its size.
    pub problem: Option<String>,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct LeftOut {
    pub release: i64,
    pub alias: String,
    pub reason: &'static str,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct ManagedFile {
    pub os: Os,
    pub file: String,
    /// Where it goes.
    pub place: String,
}

/// The clients that the organisation uses.
pub fn report(allowlist: &Allowlist) -> Vec<ClientReport> {
    clients::ALL
        .iter()
        .filter(|client| client.is_in_use(&allowlist.settings))
        .map(|client| of_client(client, allowlist))
        .collect()
}

fn of_client(client: &Client, allowlist: &Allowlist) -> ClientReport {
    let (mut files, mut problem) = (Vec::new(), None);
    for os in Os::ALL {
        match managed::outputs(client, allowlist, os) {
            Ok(outputs) => files.extend(outputs.into_iter().map(|output| ManagedFile {
                os,
                file: output.name,
                place: output.place,
            })),
            Err(why) => problem = Some(why),
        }
    }
    let left_out = client.left_out(allowlist).into_iter();
    ClientReport {
        client: client.id,
        title: client.title,
        config: client.file_name,
        config_place: client.config_place(),
        tested: client.is_tested,
        enforces: client.enforces(allowlist),
        gaps: client.gaps,
        left_out: left_out
            .map(|(grant, reason)| LeftOut {
                release: grant.release.id,
                alias: grant.release.alias.clone(),
                reason,
            })
            .collect(),
        managed: files,
        problem,
    }
}

/// What the teams that have or want a server should know.
pub fn warnings(served: &Served, actor: &Actor, alias: &str) -> Result<Vec<String>> {
    let mut shared = BTreeSet::new();
    for record in served.releases_of(alias).filter(|it| it.is_live()) {
        let mut teams = record.teams();
        teams.retain(|team| actor.reads(team));
        shared.extend(shared_secrets::of_release(served, actor, record, &teams));
    }
    Ok(shared
        .into_iter()
        .chain(side_by_side_warnings(served, actor, alias)?)
        .collect())
}

/// The clients whose policy cannot hold all of a server's allowed releases at once.
fn side_by_side_warnings(served: &Served, actor: &Actor, alias: &str) -> Result<Vec<String>> {
    let releases: Vec<_> = served
        .releases_of(alias)
        .filter(|record| !record.grants.is_empty())
        .collect();
    let teams: BTreeSet<_> = releases
        .iter()
        .flat_map(|record| record.grants.keys())
        .filter(|team| actor.reads(team))
        .collect();
    let mut affected: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for team in teams.into_iter().filter(|_| releases.len() > 1) {
        let view = served.view(team.as_str())?;
        let (allowlist, grants) = (&view.allowlist, view.allowlist.server(alias));
        for client in clients::ALL
            .iter()
            .filter(|client| client.is_in_use(&allowlist.settings) && allowlist.is_enforced())
        {
            let admits = |grant| (client.admits)(allowlist, grant).is_ok();
            let shut_out = grants
                .iter()
                .skip(1)
                .filter(|grant| admits(&grants[0]) && !admits(grant));
            shut_out.for_each(|grant| {
                affected
                    .entry((grant.release.id, client.title))
                    .or_default()
                    .push(team)
            });
        }
    }
    let warning = |((id, client), teams): ((i64, &str), Vec<&String>)| {
        Ok(format!(
            "{client} cannot allow {} beside the current release for {}, so there the policy and the config must change together",
            served.get::<ReleaseRecord>(id)?.label(),
            text::list(teams)
        ))
    };
    affected.into_iter().map(warning).collect()
}
