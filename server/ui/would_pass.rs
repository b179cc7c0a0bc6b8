//! "Would this pass?" for a pasted file. Nothing of it is stored.

use askama::Template;
use mcpolicy_policy::allowlist::Allowlist;
use mcpolicy_policy::clients::files::{Config, Format};
use mcpolicy_policy::clients::{self, Client};
use mcpolicy_policy::finding::Finding;
use mcpolicy_policy::judge::{Context, judge_file, likely_formats};
use mcpolicy_policy::text::{Lines, secret};

use super::parts::*;
use super::visit::{Done, Visit};
use crate::change::Actor;
use crate::error::{Error, Result};

#[derive(Template)]
#[template(path = "try.html")]
struct Page<'a> {
    v: &'a Visit,
    teams: Vec<String>,
    clients: Vec<(&'static str, String)>,
    trial: Option<Trial>,
}

struct Trial {
    client: &'static Client,
    /// If the client was guessed, the others that read such a file and would get the other verdict.
    dissenters: Option<Vec<&'static Client>>,
    passes: bool,
    allowed: Vec<String>,
    /// With their lines.
    findings: Vec<(usize, Finding)>,
}

fn trial(v: &Visit) -> Result<Trial> {
    let view = v.served.view_for(&v.actor, &v.chosen_team())?;
    let text = v.posted.raw("file").trim_start_matches('\u{feff}');
    if let Some(client) = clients::by_id(v.posted.raw("client")) {
        return trial_as(Format::of(client), text, &view.allowlist);
    }
    let is_in_use =
        |it: &Format| super::get_config::is_offered(it.client, &view.allowlist.settings);
    let mut likely = likely_formats(text).into_iter().filter(is_in_use);
    let format = likely
        .next()
        .unwrap_or_else(|| Format::guess("pasted", text));
    let trial = trial_as(format, text, &view.allowlist)?;
    let others = likely.filter_map(|format| trial_as(format, text, &view.allowlist).ok());
    let dissenters = others
        .filter(|it| it.passes != trial.passes)
        .map(|it| it.client)
        .collect();
    Ok(Trial {
        dissenters: Some(dissenters),
        ..trial
    })
}

fn trial_as(format: Format, text: &str, allowlist: &Allowlist) -> Result<Trial> {
    let config =
        Config::parse(text, format).map_err(|error| Error::invalid("file", error.located(text)))?;
    let contents = config.contents();
    let verdict = judge_file(allowlist, &config, &contents, Context::bare(format.client));
    if contents.servers.is_empty() && verdict.findings.is_empty() {
        return Err(Error::invalid(
            "file",
            "there is no server in this; paste a whole config file, and choose its client",
        ));
    }
    let allowed = contents
        .servers
        .iter()
        .zip(&verdict.servers)
        .filter(|(_, verdict)| verdict.is_allowed());
    let allowed = allowed
        .map(|(server, _)| secret::mask(server.entry.name).into_owned())
        .collect();
    let lines = Lines::new(text);
    let findings = verdict.findings.into_iter().chain(
        verdict
            .servers
            .into_iter()
            .flat_map(|verdict| verdict.findings),
    );
    let mut findings: Vec<_> = findings
        .map(|finding| (lines.line(finding.span.start), finding))
        .collect();
    findings.sort_by_key(|(line, _)| *line);
    Ok(Trial {
        client: format.client,
        dissenters: None,
        passes: !findings.iter().any(|(_, finding)| finding.is_error()),
        allowed,
        findings,
    })
}

pub async fn show(v: &Visit) -> Result<String> {
    let trial = (v.posted.action().0 == "try" && v.error.is_none())
        .then(|| trial(v))
        .transpose()?;
    Ok(Page {
        v,
        teams: v.teams(Actor::reads),
        clients: super::get_config::client_choices(v),
        trial,
    }
    .render()?)
}

pub async fn act(v: &Visit) -> Result<Done> {
    trial(v).map(|_| Done::Stay)
}
