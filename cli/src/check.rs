//! `mcpolicy check`

use anyhow::{anyhow, bail};
use mcpolicy_policy::allowlist::Allowlist;
use mcpolicy_policy::clients::{Client, read_entry};
use mcpolicy_policy::finding::Finding;
use mcpolicy_policy::judge::{Context, Verdict, judge, judge_package, judge_url};
use mcpolicy_policy::read::document::Node;
use mcpolicy_policy::resolve::package::Package;
use mcpolicy_policy::snippet;
use mcpolicy_policy::text::Span;
use serde_json::json;

use crate::snapshot::PolicySource;
use crate::{Outcome, PlainFormat};

#[derive(clap::Args)]
pub struct Args {
    /// A package URL such as `pkg:npm/name@1.2.3`, or a server's URL
    #[arg(
        value_name = "PURL|URL",
        required_unless_present = "command",
        conflicts_with = "command"
    )]
    artifact: Option<String>,
    /// A command, after `--`; `NAME=value` words in front of it are its variables
    #[arg(last = true)]
    command: Vec<String>,
    /// The client that would run the command
    #[arg(long, value_name = "ID", default_value = "portable", value_parser = crate::client_parser())]
    client: &'static Client,
    #[arg(long, value_enum, default_value = "text")]
    format: PlainFormat,
    #[command(flatten)]
    source: PolicySource,
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let package = match args.artifact.as_deref() {
        Some(purl) if purl.starts_with("pkg:") => {
            Some(Package::from_purl(purl).map_err(|why| anyhow!(why))?)
        }
        Some(other) if !other.contains("://") => {
            bail!(
                "give a package URL such as `pkg:npm/name@1.2.3`, a server's URL, or `-- COMMAND…`"
            )
        }
        _ => None,
    };
    let policy = args.source.load(&[])?;
    let allowlist = &policy.allowlist;
    let verdict = match (&package, &args.artifact) {
        (Some(package), _) => judge_package(allowlist, package),
        (None, Some(url)) => judge_url(allowlist, url),
        (None, None) => {
            let here = std::env::current_dir()?
                .ancestors()
                .find_map(crate::git::Repository::at);
            let repository = policy
                .repository
                .or_else(crate::git::ci_repository)
                .or_else(|| Some(here?.name()?.to_owned()));
            judge_command(
                allowlist,
                &args.command,
                Context {
                    repository: repository.as_deref(),
                    ..Context::bare(args.client)
                },
            )
        }
    };
    let message = |finding: &Finding| finding.message_with_link(&allowlist.service_url);
    match args.format {
        PlainFormat::Json => {
            let findings: Vec<_> = verdict
                .findings
                .iter()
                .map(|f| json!({ "rule": f.rule, "level": f.level, "message": message(f) }))
                .collect();
            crate::print(&format!(
                "{:#}\n",
                json!({ "allowed": verdict.is_allowed(), "revision": allowlist.revision, "findings": findings })
            ))?;
        }
        PlainFormat::Text => {
            let mut lines: Vec<_> = verdict
                .findings
                .iter()
                .map(|f| format!("{}[{}]: {}", f.level.as_str(), f.rule.id(), message(f)))
                .collect();
            let answer = if verdict.is_allowed() {
                "allowed"
            } else {
                "not allowed"
            };
            lines.push(format!(
                "{answer} for `{}` at revision {}",
                allowlist.team, allowlist.revision
            ));
            crate::print_lines(&lines)?;
        }
    }
    Ok(Outcome::of(!verdict.is_allowed()))
}

/// A command has no name, so it is judged under the alias of the release that it matches.
fn judge_command<'p>(allowlist: &'p Allowlist, words: &[String], context: Context) -> Verdict<'p> {
    let entry = snippet::entry_of(words);
    let node = Node::from(&entry);
    let named = |name| {
        judge(
            allowlist,
            &read_entry(name, Span::default(), &node),
            Context {
                misplaced: true,
                ..context
            },
        )
    };
    let unnamed = named("");
    match unnamed.grant {
        Some(grant) => named(&grant.release.alias),
        None => unnamed,
    }
}
