//! `mcpolicy inspect`

use mcpolicy_policy::clients::files::Config;
use mcpolicy_policy::finding::Rule;
use mcpolicy_policy::read::entry::Entry;
use mcpolicy_policy::resolve::{self, Summary, Taint, Target};
use mcpolicy_policy::text::{Lines, secret};
use serde::Serialize;

use crate::find_configs::SearchArgs;
use crate::{Outcome, PlainFormat, count};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    search: SearchArgs,
    #[arg(long, value_enum, default_value = "text")]
    format: PlainFormat,
}

#[derive(Serialize)]
struct File {
    path: String,
    problem: Option<Rule>,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    servers: Vec<Server>,
}

#[derive(Serialize)]
struct Server {
    name: String,
    line: usize,
    #[serde(flatten)]
    summary: Summary,
    secret: bool,
    via: Option<Summary>,
    /// What to show when there is no id.
    #[serde(skip)]
    description: String,
    #[serde(skip)]
    floats: bool,
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let mut tree = args.search.discover()?;
    let mut files = Vec::new();
    while let Some(source) = tree.sources.get(files.len()) {
        let mut file = File {
            path: source.shown.clone(),
            problem: Some(Rule::Syntax),
            detail: None,
            servers: Vec::new(),
        };
        let read = source.open().and_then(|(opened, format)| {
            let config =
                Config::parse(&opened.text, format).map_err(|error| error.located(&opened.text))?;
            let (contents, lines) = (config.contents(), Lines::new(&opened.text));
            file.problem = contents.problem();
            file.detail = contents
                .findings
                .iter()
                .find(|finding| Some(finding.rule) == file.problem)
                .map(|finding| secret::mask(&finding.message()).into());
            file.servers = contents
                .distinct()
                .into_iter()
                .map(|entry| describe(entry, &lines))
                .collect();
            Ok(contents.includes)
        });
        match read {
            Ok(includes) => includes
                .iter()
                .for_each(|path| tree.include(files.len(), path)),
            Err(why) => file.detail = Some(why),
        }
        files.push(file);
    }
    match args.format {
        PlainFormat::Json => crate::print(
            &(serde_json::to_string_pretty(&serde_json::json!({ "files": files }))? + "\n"),
        )?,
        PlainFormat::Text => crate::print_lines(&table(&files))?,
    }
    Ok(Outcome::of(
        files.iter().any(|file| file.problem == Some(Rule::Syntax)),
    ))
}

fn describe(entry: &Entry, lines: &Lines) -> Server {
    let (launch, secrets) = (resolve::entry(entry), entry.secrets());
    let mask = |text: &str| {
        secret::mask(&secrets.iter().fold(text.to_owned(), |text, found| {
            text.replace(&found.value, secret::MASK)
        }))
        .into_owned()
    };
    let masked = |summary: Summary| Summary {
        id: summary.id.as_deref().map(mask),
        version: summary.version.as_deref().map(mask),
        ..summary
    };
    let description = match (&launch.target, launch.taints.first()) {
        (Target::Local, _) => entry
            .argv
            .first()
            .map_or("", |command| command.value)
            .to_owned(),
        (Target::Package(package), Some(Taint::Index { by, .. } | Taint::Code { by })) => {
            format!("{package}, changed by {by}")
        }
        (_, Some(Taint::Index { by, .. } | Taint::Code { by })) => format!("changed by {by}"),
        (Target::Git { source, .. }, _) => source.clone(),
        (Target::Opaque(why), _) => (*why).to_owned(),
        (Target::Remote(_), _) => "an address that a variable gives".into(),
        (Target::Package(package), _) => package.to_string(),
    };
    let summary = masked(launch.summary());
    Server {
        name: mask(entry.name),
        line: lines.line(entry.span.start),
        description: summary
            .id
            .clone()
            .filter(|_| summary.kind == "remote")
            .unwrap_or_else(|| mask(&description)),
        summary,
        secret: !secrets.is_empty(),
        via: launch.via_summary().map(masked),
        floats: launch.floating.is_some()
            || launch
                .packages
                .iter()
                .any(|package| package.exact.is_none()),
    }
}

fn table(files: &[File]) -> Vec<String> {
    let servers = || files.iter().flat_map(|file| &file.servers);
    let width = servers()
        .map(|server| server.name.chars().count())
        .max()
        .unwrap_or(0)
        .min(32);
    let mut lines = Vec::new();
    for file in files
        .iter()
        .filter(|file| file.problem.is_some() || !file.servers.is_empty())
    {
        lines.push(file.path.clone());
        lines.extend(file.problem.map(|rule| {
            format!(
                "  {}: {}",
                rule.id(),
                file.detail.as_deref().unwrap_or(rule.summary())
            )
        }));
        for server in &file.servers {
            let via = server
                .via
                .as_ref()
                .map(|via| format!("via {}", via.id.as_deref().unwrap_or("a local bridge")));
            let marks = [
                via,
                server.floats.then(|| "UNPINNED".into()),
                server.secret.then(|| "CREDENTIAL WRITTEN OUT".into()),
            ];
            let marks: String = marks
                .into_iter()
                .flatten()
                .map(|mark| format!("  [{mark}]"))
                .collect();
            lines.push(format!(
                "  {:>4}  {:width$}  {:6}  {}{marks}",
                server.line, server.name, server.summary.kind, server.description
            ));
        }
        lines.push(String::new());
    }
    let (unpinned, secrets) = (
        servers().filter(|server| server.floats).count(),
        servers().filter(|server| server.secret).count(),
    );
    let total = format!(
        "{} in {}",
        count(servers().count(), "server"),
        count(files.len(), "file")
    );
    lines.push(format!(
        "{total}: {unpinned} unpinned, {secrets} with a credential written out"
    ));
    lines
}
