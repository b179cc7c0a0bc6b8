//! What is enforced where.

use mcpolicy_policy::allowlist::Allowlist;
use mcpolicy_policy::clients::managed;
use mcpolicy_policy::clients::{self, Client, Enforcement, Os};
use serde::Serialize;

#[derive(Serialize, utoipa::ToSchema)]
pub struct ClientReport {
    pub client: &'static str,
    pub title: &'static str,
    /// The name of its config.
    pub config: &'static str,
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
        tested: client.is_tested,
        enforces: client.enforces(allowlist),
        gaps: client.gaps,
        left_out: left_out
            .map(|(grant, reason)| LeftOut { release: grant.release.id, alias: grant.release.alias.clone(), reason })
            .collect(),
        managed: files,
        problem,
    }
}
