//! `mcpolicy audit`

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use mcpolicy_policy::audit::{Chain, Event};
use reqwest::Method;

use crate::service::Address;
use crate::{Outcome, count};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write every event to standard output, oldest first
    Export {
        #[arg(long, default_value = "jsonl", value_parser = ["jsonl", "csv"])]
        format: String,
        #[command(flatten)]
        address: Address,
    },
    /// Find an edited or removed event; the hashes are computed here, so the service need not be
    /// trusted
    Verify {
        /// An export in JSON Lines [default: the service's log]
        file: Option<PathBuf>,
        /// A hash noted earlier, which must still be in the log; this finds a cut or rewritten tail
        #[arg(long, value_name = "HASH")]
        head: Option<String>,
        #[command(flatten)]
        address: Address,
    },
}

fn download(address: &Address, format: &str) -> anyhow::Result<impl Read + use<>> {
    let service = address.service()?;
    Ok(service.open(
        service
            .api(Method::GET, &format!("/audit/export?format={format}"))?
            .timeout(Duration::from_secs(3600)),
    )?)
}

impl Command {
    pub fn run(self) -> anyhow::Result<Outcome> {
        match self {
            Self::Export { format, address } => {
                std::io::copy(
                    &mut download(&address, &format)?,
                    &mut std::io::stdout().lock(),
                )
                .context("the export is incomplete")?;
                Ok(Outcome::Clean)
            }
            Self::Verify {
                file: Some(path),
                head,
                ..
            } => {
                let file = std::fs::File::open(&path)
                    .with_context(|| format!("cannot read `{}`", path.display()))?;
                verify(file, head.as_deref(), None)
            }
            Self::Verify {
                file: None,
                head,
                address,
            } => {
                // Only the service can compare the log with the policy that it holds.
                let service = address.service()?;
                let own = service.send(
                    service
                        .api(Method::GET, "/audit/verify")?
                        .timeout(Duration::from_secs(3600)),
                )?;
                let own: serde_json::Value = serde_json::from_str(&own)?;
                verify(
                    download(&address, "jsonl")?,
                    head.as_deref(),
                    own["problem"].as_str(),
                )
            }
        }
    }
}

fn verify(
    log: impl Read,
    noted_head: Option<&str>,
    known_problem: Option<&str>,
) -> anyhow::Result<Outcome> {
    let mut chain = Chain::new(noted_head);
    let mut problem = None;
    for (at, line) in BufReader::new(log).lines().enumerate() {
        let line = line.context("cannot read the log as UTF-8")?;
        let line = line.trim_start_matches('\u{feff}').trim();
        if !line.is_empty() {
            let event = serde_json::from_str::<Event>(line)
                .map_err(|_| format!("line {} is not an event in JSON Lines", at + 1));
            problem = event.and_then(|event| chain.follow(&event)).err();
        }
        if problem.is_some() {
            break;
        }
    }
    let is_empty = (chain.revision == 0).then(|| "it has no events".into());
    let problem = problem
        .or(known_problem.map(str::to_owned))
        .or(chain.finish().err())
        .or(is_empty);
    let events = count(usize::try_from(chain.revision)?, "event");
    crate::print_lines(&match &problem {
        Some(problem) => vec![format!("The log does not hold: {problem}.")],
        None => vec![
            format!("The log holds, with {events}. Note its head for `--head`:"),
            chain.head,
        ],
    })?;
    Ok(Outcome::of(problem.is_some()))
}
