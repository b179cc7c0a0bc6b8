//! The developer's page: tick some of the team's servers, choose a client, and take the config.

use actix_web::{HttpRequest, HttpResponse};
use askama::Template;
use mcpolicy_policy::allowlist::Allowlist;
use mcpolicy_policy::allowlist::settings::Settings;
use mcpolicy_policy::clients::{self, Client, ConfigOptions, Selection, vscode};
use mcpolicy_policy::release::Variable;
use mcpolicy_policy::release::{Release, SharedSecret};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::form::Fields;
use super::gate::redirect;
use super::parts::*;
use super::visit::Visit;
use crate::change::Actor;
use crate::error::{Error, Result};
use crate::examinations::tools::Budget;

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
    budget: Budget,
}

impl Page<'_> {
    fn releases(&self) -> impl Iterator<Item = &Release> {
        self.selection
            .entries
            .iter()
            .map(|(grant, _)| &*grant.release)
    }
}

pub fn is_offered(client: &Client, settings: &Settings) -> bool {
    client.id == clients::portable::CLIENT.id || client.is_in_use(settings)
}

pub fn client_choices(v: &Visit) -> Vec<(&'static str, String)> {
    let settings = v.served.settings();
    let used = clients::ALL
        .iter()
        .filter(|client| is_offered(client, &settings));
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
    let is_ticked_here = v.query.raw("ticked-for") == allowlist.team.as_str();
    if !is_ticked_here {
        names.clone_from(&usual);
    }
    let options = ConfigOptions {
        inputs: client.id == vscode::CLIENT.id && v.query.is_ticked("inputs"),
    };
    // To `select`, no names means all the usual ones.
    let selection = match names.is_empty() {
        true => Selection {
            entries: Vec::new(),
            left_out: Vec::new(),
            options,
        },
        false => client
            .select(allowlist, &names, options)
            .map_err(Error::missing)?,
    };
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

    let releases = selection.entries.iter().map(|(grant, _)| &*grant.release);
    Ok(Page {
        budget: Budget::of(&v.app.database.pool, releases).await?,
        v,
        allowlist,
        teams: v.teams(Actor::reads),
        clients: client_choices(v),
        client,
        names,
        selection,
        variables,
        command,
    }
    .render()?)
}

/// Download is a button of the form, so that it takes the ticks as they are now, and not as they were
/// when the page was drawn. This only rewrites an address; the API checks the sign-in.
pub async fn download(request: HttpRequest) -> Result<HttpResponse> {
    let query = Fields::parse(request.query_string().as_bytes())?;
    let (team, servers) = (query.raw("team"), Vec::from_iter(query.all("servers")));
    if servers.is_empty() || query.raw("ticked-for") != team {
        return Ok(redirect(&format!("/use{}", query.with("page", ""))).finish());
    }
    let [team, client] =
        [team, query.raw("client")].map(|it| utf8_percent_encode(it, NON_ALPHANUMERIC));
    let inputs = query.raw("client") == vscode::CLIENT.id && query.is_ticked("inputs");
    let fields = [
        ("servers", servers.join(",")),
        ("inputs", if inputs { "true" } else { "" }.into()),
    ];
    Ok(redirect(&address(
        &format!("/api/v1/teams/{team}/config/{client}"),
        fields,
    ))
    .finish())
}
