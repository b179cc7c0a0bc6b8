//! The developer's page: tick some of the team's servers, choose a client, and take the config.

use askama::Template;
use mcpolicy_policy::allowlist::Allowlist;
use mcpolicy_policy::clients::{self, Client, ConfigOptions, Selection, vscode};
use mcpolicy_policy::release::Variable;
use mcpolicy_policy::release::{Release, SharedSecret};

use super::parts::*;
use super::visit::Visit;
use crate::change::Actor;
use crate::error::{Error, Result};

#[derive(Template)]
#[template(path = "use.html")]
struct Page<'a> {
    v: &'a Visit,
    allowlist: &'a Allowlist,
    teams: Vec<String>,
    clients: Vec<(&'static str, String)>,
    client: &'static Client,
    names: Vec<String>,
    selection: Selection<'a>,
    variables: Vec<Variable>,
    command: String,
    download: String,
}

impl Page<'_> {
    fn releases(&self) -> impl Iterator<Item = &Release> {
        self.selection
            .entries
            .iter()
            .map(|(grant, _)| &*grant.release)
    }
}

pub fn client_choices(v: &Visit) -> Vec<(&'static str, String)> {
    let settings = v.served.settings();
    let used = clients::ALL
        .iter()
        .filter(|client| client.id == clients::portable::CLIENT.id || client.is_in_use(&settings));
    used.map(|client| {
        (
            client.id,
            format!(
                "{} ({})",
                client.title,
                client.project_file.unwrap_or(client.file_name)
            ),
        )
    })
    .collect()
}

pub async fn show(v: &Visit) -> Result<String> {
    let view = v.served.view_for(&v.actor, &v.chosen_team())?;
    let allowlist = &view.allowlist;
    let client = v
        .query
        .optional("client")
        .map_or(Some(&clients::portable::CLIENT), |id| clients::by_id(&id));
    let client = client.ok_or_else(|| Error::invalid("client", clients::unknown_id()))?;
    let usual: Vec<_> = allowlist
        .current()
        .filter(|grant| !grant.optional)
        .map(|grant| grant.release.alias.clone())
        .collect();
    // Ticks that were made for another team's list do not carry over.
    let mut names: Vec<_> = v
        .query
        .all("servers")
        .into_iter()
        .filter(|alias| !allowlist.server(alias).is_empty())
        .collect();
    if names.is_empty() || v.query.raw("ticked-for") != allowlist.team.as_str() {
        names.clone_from(&usual);
    }
    let options = ConfigOptions {
        inputs: client.id == vscode::CLIENT.id && v.query.is_ticked("inputs"),
    };
    let selection = client
        .select(allowlist, &names, options)
        .map_err(Error::missing)?;
    let mut variables: Vec<_> = selection
        .entries
        .iter()
        .flat_map(|(grant, _)| grant.release.spec.variables())
        .collect();
    variables.sort();
    variables.dedup_by(|a, b| a.name == b.name);
    let written = selection
        .entries
        .iter()
        .map(|(grant, _)| grant.release.alias.as_str());
    let named: Vec<_> = written.filter(|_| names != usual).collect();
    let words = [
        "mcpolicy",
        "pull",
        "--team",
        allowlist.team.as_str(),
        "--client",
        client.id,
    ]
    .into_iter()
    .chain(options.inputs.then_some("--inputs"));
    let command = words
        .chain(named.iter().copied())
        .collect::<Vec<_>>()
        .join(" ");
    let fields = [
        ("servers", named.join(",")),
        ("inputs", if options.inputs { "true" } else { "" }.into()),
    ];
    let download = address(
        &format!("/api/v1/teams/{}/config/{}", allowlist.team, client.id),
        fields,
    );
    Ok(Page {
        v,
        allowlist,
        teams: v.teams(Actor::reads),
        clients: client_choices(v),
        client,
        names,
        selection,
        variables,
        command,
        download,
    }
    .render()?)
}
