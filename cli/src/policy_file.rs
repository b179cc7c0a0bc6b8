//! `mcpolicy export` and `mcpolicy apply`

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use mcpolicy_policy::read::document::edit::{self, Edit};
use mcpolicy_policy::read::document::{self, Syntax};
use reqwest::Method;
use serde::Deserialize;

use crate::service::Address;
use crate::text_file::TextFile;
use crate::{Outcome, count, print_lines};

#[derive(clap::Args)]
pub struct ExportArgs {
    /// Write this file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    address: Address,
}

#[derive(clap::Args)]
pub struct ApplyArgs {
    /// An edited export; its `base` is brought up to date afterwards
    file: PathBuf,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first; without a terminal it never does
    #[arg(long, short)]
    yes: bool,
    /// Approve versions that are younger than the minimum age too
    #[arg(long)]
    accept_young: bool,
    /// Approve versions even if an index or the OSV endpoint fails; needs `--reason`
    #[arg(long, requires = "reason")]
    accept_unverified: bool,
    /// For the audit log
    #[arg(long, default_value = "", hide_default_value = true)]
    reason: String,
    #[command(flatten)]
    address: Address,
}

#[derive(Deserialize)]
struct Plan {
    steps: Vec<String>,
    #[serde(default)]
    warnings: Vec<String>,
    needs_confirmation: bool,
    base: String,
}

pub fn export(args: &ExportArgs) -> anyhow::Result<Outcome> {
    let service = args.address.service()?;
    let text = service.send(service.api(Method::GET, "/policy")?)?;
    match &args.output {
        Some(path) => TextFile::EMPTY
            .rewrite(path, &text)
            .with_context(|| format!("cannot write `{}`", path.display()))?,
        None => crate::print(&text)?,
    }
    Ok(Outcome::Clean)
}

pub fn apply(args: &ApplyArgs) -> anyhow::Result<Outcome> {
    let unreadable = || format!("cannot read `{}`", args.file.display());
    let file = TextFile::read(&args.file).with_context(unreadable)?;
    let root = document::parse(&file.text, Syntax::Json)
        .map_err(|error| anyhow!(error.located(&file.text)))
        .with_context(unreadable)?;
    if let Some(repeat) = root.first_repeat() {
        return Err(anyhow!("`{}` is given twice; keep one", repeat.key)).with_context(unreadable);
    }
    let (service, body) = (args.address.service()?, root.to_json());
    let send = |dry_run: bool| -> anyhow::Result<Plan> {
        let request = service
            .api(Method::POST, "/policy")?
            .query(&[("dry_run", dry_run), ("accept_young", args.accept_young)])
            .query(&[("accept_unverified", args.accept_unverified.then_some(true))])
            .query(&[("reason", &args.reason)]);
        Ok(serde_json::from_str(&service.send(
            request.json(&body).timeout(Duration::from_secs(300)),
        )?)?)
    };
    let mut plan = send(true)?;
    let mut lines: Vec<_> = plan.steps.iter().map(|step| format!("  {step}")).collect();
    lines.insert(
        0,
        if lines.is_empty() {
            "The policy already matches this file."
        } else {
            "The plan, as the audit log will put it:"
        }
        .into(),
    );
    lines.extend(
        plan.needs_confirmation
            .then(|| "It will wait for a second admin.".into()),
    );
    print_lines(&lines)?;
    plan.warnings
        .iter()
        .for_each(|it| crate::tell("warning", it));
    if args.dry_run {
        return Ok(Outcome::Clean);
    }
    if !plan.steps.is_empty() {
        ensure!(args.yes || is_confirmed()?, "nothing was applied");
        plan = send(false)?;
        print_lines(&[format!("Applied {}.", count(plan.steps.len(), "step"))])?;
    }
    if body["base"] != plan.base {
        let text = edit::apply(
            &file.text,
            Syntax::Json,
            &[Edit::Set(vec!["base".into()], plan.base.into())],
        );
        let written = text.map_err(|error| error.0).and_then(|text| {
            file.rewrite(&args.file, &text)
                .map_err(|error| error.to_string())
        });
        match written {
            Ok(()) => print_lines(&[format!(
                "Updated `base` in `{}`; commit that.",
                args.file.display()
            )])?,
            Err(why) => crate::tell(
                "warning",
                &format!("`base` is out of date, so export again before the next edit: {why}"),
            ),
        }
    }
    Ok(Outcome::Clean)
}

fn is_confirmed() -> std::io::Result<bool> {
    if !std::io::stdin().is_terminal() {
        return Ok(true);
    }
    write!(std::io::stderr(), "Apply it? [y/N] ")?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(answer.trim().to_lowercase().starts_with('y'))
}
