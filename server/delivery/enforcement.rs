//! What is enforced where.

use crate::store::Catalog;
use mcpolicy_policy::allowlist::Policy;
use mcpolicy_policy::release::{Release, Spec};
use std::collections::{BTreeMap, BTreeSet};

use mcpolicy_policy::allowlist::{Allowlist, Grant};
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
    /// The releases that it runs, but not with each of their choices.
    pub narrowed: Vec<LeftOut>,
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
    let listed = |grants: Vec<(&Grant, &'static str)>| {
        let item = |(grant, reason): (&Grant, _)| LeftOut {
            release: grant.release.id,
            alias: grant.release.alias.clone(),
            reason,
        };
        grants.into_iter().map(item).collect()
    };
    ClientReport {
        client: client.id,
        title: client.title,
        config: client.file_name,
        config_place: client.config_place(),
        tested: client.is_tested,
        enforces: client.enforces(allowlist),
        gaps: client.gaps,
        left_out: listed(client.left_out(allowlist)),
        narrowed: listed(client.narrowed(allowlist)),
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
            let admits =
                |grant: &Grant| (client.admits)(allowlist, grant, grant.release.launch()).is_ok();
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

/// What each client in use cannot express of a release's choices, as if a team had it alone.
pub fn gaps_in_choices(catalog: &Catalog, spec: &Spec) -> Vec<String> {
    if !spec.choices.widen() {
        return Vec::new();
    }
    let release = Release::new(0, String::new(), spec.clone()).into();
    let grant = Grant {
        release,
        optional: false,
        until: None,
        sunset: None,
        repositories: Vec::new(),
    };
    let alone = Allowlist::new(
        Policy {
            grants: vec![grant],
            ..Policy::default()
        },
        0,
    );
    let settings = catalog.settings();
    let in_use = clients::ALL
        .iter()
        .filter(|it| it.is_in_use(&settings) && it.has_policy());
    let gap = |client: &&Client| match (
        client.narrowed(&alone).first(),
        client.left_out(&alone).first(),
    ) {
        (Some((_, why)), _) => Some(format!(
            "{} does not allow every choice: {why}",
            client.title
        )),
        (_, Some((_, why))) => Some(format!("{} leaves it out: {why}", client.title)),
        _ => None,
    };
    in_use.filter_map(gap).collect()
}
