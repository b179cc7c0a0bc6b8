//! `mcpolicy examine`

mod container;
mod conversation;
mod credentials;
mod http;
mod launch;
mod npm;
mod process;
mod report;
mod sandbox;
mod stand_ins;
mod stdio;
mod uv;
mod worker;

use std::time::Duration;

use anyhow::{anyhow, ensure};
use mcpolicy_policy::release::{Launch, Transport};
use mcpolicy_policy::text::template;

use crate::service::Address;
use crate::{Outcome, PlainFormat};
use launch::Examiner;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).args(["server", "command", "pending", "watch"]))]
pub struct Args {
    /// A remote server's URL
    #[arg(value_name = "URL")]
    server: Option<String>,
    /// A command, after `--`; `NAME=value` words in front of it are its variables
    #[arg(last = true)]
    command: Vec<String>,
    /// Examine all that the service has waiting, and upload the results
    #[arg(long)]
    pending: bool,
    /// The same, for good
    #[arg(long)]
    watch: bool,
    /// How long a server may take to start and list its tools
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=300))]
    timeout: u64,
    #[arg(long, value_enum, default_value = "text")]
    format: PlainFormat,
    #[command(flatten)]
    service: Address,
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let examiner = Examiner {
        patience: Duration::from_secs(args.timeout),
        credentials: credentials::from_environment()?,
    };
    if args.pending || args.watch {
        return worker::run(&examiner, &args.service.service()?, args.watch);
    }
    let launch = launch_of(args)?;
    if launch.url().is_none() {
        sandbox::require()?;
    }
    let examination = examiner.examine(&launch);
    match args.format {
        PlainFormat::Json => crate::print(&report::json(&examination)?)?,
        PlainFormat::Text => crate::print_lines(&report::lines(&launch, &examination))?,
    }
    Ok(Outcome::of(!examination.started))
}

fn launch_of(args: &Args) -> anyhow::Result<Launch> {
    if let Some(url) = &args.server {
        let parsed = url::Url::parse(url)
            .ok()
            .filter(|it| matches!(it.scheme(), "http" | "https"));
        let parsed = parsed.ok_or_else(|| anyhow!("give a server's URL, or `-- COMMAND…`"))?;
        let transport = if parsed.path().ends_with("/sse") {
            Transport::Sse
        } else {
            Transport::Http
        };
        let (headers, oauth) = Default::default();
        return Ok(Launch::Remote {
            url: url.clone(),
            transport,
            headers,
            oauth,
        });
    }
    let variable = |word: &String| {
        let (name, value) = word
            .split_once('=')
            .filter(|(name, _)| template::is_variable_name(name))?;
        Some((name.to_owned(), value.to_owned()))
    };
    let env: Vec<_> = args.command.iter().map_while(variable).collect();
    let argv = args.command[env.len()..].to_vec();
    ensure!(!argv.is_empty(), "give a command after the variables");
    Ok(Launch::Stdio {
        argv,
        env: env.into_iter().collect(),
    })
}
