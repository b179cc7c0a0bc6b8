//! `mcpolicy pull`

use mcpolicy_policy::release::SharedSecret;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, anyhow, bail};
use mcpolicy_policy::allowlist::Allowlist;
use mcpolicy_policy::clients::files::{Config, Format};
use mcpolicy_policy::clients::{self, Client, ConfigOptions, Selection};
use mcpolicy_policy::finding::Rule;
use mcpolicy_policy::fix::{self, Existing, Rewrite};
use mcpolicy_policy::judge::{Context, judge, judge_file};
use mcpolicy_policy::text::secret;
use mcpolicy_policy::text::template::{self, Spelling};

use crate::git::Repository;
use crate::rewrite::{self, Turn};
use crate::snapshot::PolicySource;
use crate::text_file::TextFile;
use crate::{Outcome, count, machine, tell};

#[derive(clap::Args)]
pub struct Args {
    /// The servers to write [default: all that are not optional]
    #[arg(value_name = "ALIAS")]
    aliases: Vec<String>,
    #[arg(long, value_name = "ID", default_value = "portable", value_parser = crate::client_parser())]
    client: &'static Client,
    /// Whose file to write [default: the project's, if the client has one]
    #[arg(long, value_enum)]
    scope: Option<ConfigOwner>,
    /// Write this file instead
    #[arg(long, short, value_name = "FILE", conflicts_with = "scope")]
    output: Option<PathBuf>,
    /// Write nothing, and exit 1 if the file would change or holds something that was taken away
    #[arg(long)]
    check: bool,
    /// Overwrite an entry that has a server's name, also where that loses arguments or values
    #[arg(long)]
    replace: bool,
    /// Have VS Code prompt for secrets, which keeps those servers from Copilot's agent
    #[arg(long)]
    inputs: bool,
    #[command(flatten)]
    source: PolicySource,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ConfigOwner {
    Project,
    User,
}

/// The file to write.
struct Target {
    path: PathBuf,
    format: Format,
    /// Whether the project decides where the path leads.
    is_in_project: bool,
}

impl Target {
    fn check(&self, allowlist: &Allowlist, old: &str, new: &str) -> anyhow::Result<()> {
        if !self.is_in_project {
            return Ok(());
        }
        let here = std::env::current_dir()?;
        let top = here
            .ancestors()
            .find_map(Repository::at)
            .map_or(here.clone(), |it| it.root);
        rewrite::require_inside(&self.path, &top)?;
        let real = rewrite::real_path(&self.path);
        let is_linked = |path: &&str| {
            Path::new(path) != self.path && rewrite::real_path(Path::new(path)) == real
        };
        let linked = clients::ALL
            .iter()
            .filter_map(|it| it.project_file)
            .filter(is_linked);
        rewrite::require_harmless(
            &Vec::from_iter(linked.filter_map(Format::at)),
            self.format,
            allowlist,
            old,
            new,
        )
    }

    /// Reads, merges and writes, while no other run does.
    fn pull(
        &self,
        args: &Args,
        allowlist: &Allowlist,
        selection: &Selection,
    ) -> anyhow::Result<(Rewrite, bool)> {
        if !args.check {
            self.check(allowlist, "", "")?;
            self.path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        }
        let _turn = Turn::take(&self.path);
        let file = TextFile::read_if_present(&self.path)?.unwrap_or(TextFile::EMPTY);
        let existing = if args.replace {
            Existing::Replace
        } else {
            Existing::Mend
        };
        let rewrite = fix::pull(&file.text, self.format, allowlist, selection, existing)?;
        let differs = rewrite.text != file.text;
        if differs && !args.check {
            self.check(allowlist, &file.text, &rewrite.text)?;
            file.rewrite(&self.path, &rewrite.text)?;
        }
        Ok((rewrite, differs))
    }
}

impl Args {
    fn target(&self) -> anyhow::Result<Target> {
        let client = self.client;
        let user = client.user_file.map(|paths| paths.on(machine::this_os()));
        let (usual, path) = match (self.scope, client.project_file, user) {
            (None | Some(ConfigOwner::Project), Some(project), _) => {
                let other = client
                    .other_project_file
                    .filter(|other| Path::new(other).exists());
                (project, other.unwrap_or(project).into())
            }
            (None | Some(ConfigOwner::User), _, Some(user)) => (
                user,
                crate::home::packaged_file(client)?.map_or_else(|| crate::home::path(user), Ok)?,
            ),
            (Some(ConfigOwner::User), ..) => {
                bail!(
                    "`{}` has no user-level file; name a client with `--client`, or leave `--scope` out",
                    client.id
                )
            }
            _ => bail!(
                "{} reads no servers from a project; use `--scope user`",
                client.title
            ),
        };
        let layout = Format::at(usual).unwrap_or(Format::of(client)).layout;
        Ok(Target {
            is_in_project: self.output.is_none() && path.is_relative(),
            path: self.output.clone().unwrap_or(path),
            format: Format { client, layout },
        })
    }
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let target = args.target()?;
    let shown = target.path.display().to_string();
    let allowlist = args.source.load(&[])?.allowlist;
    let selection = args
        .client
        .select(
            &allowlist,
            &args.aliases,
            ConfigOptions {
                inputs: args.inputs,
            },
        )
        .map_err(|alias| {
            anyhow!(
                "`{}` has no server `{alias}`; see {1}/teams/{0}, or ask for it at {1}/add",
                allowlist.team,
                allowlist.service_url
            )
        })?;
    for (grant, why) in &selection.left_out {
        let message = format!(
            "`{}` is left out for {}: {why}",
            grant.release.alias, args.client.title
        );
        if !args.aliases.is_empty() {
            bail!(message);
        }
        tell("warning", &message);
    }
    let untouched = || format!("`{shown}` was left as it is");
    let (rewrite, differs) = target
        .pull(args, &allowlist, &selection)
        .with_context(untouched)?;
    let mut lines = Vec::from_iter(
        rewrite
            .left
            .iter()
            .map(|why| format!("{why}; `--replace` overwrites it")),
    );
    for change in &rewrite.changes {
        lines.push(format!(
            "{}{}",
            if args.check { "drift: " } else { "" },
            change.summary
        ));
        lines.extend(
            (!change.dropped.is_empty())
                .then(|| format!("  this drops {}", change.dropped.join(", "))),
        );
    }
    let state = match (differs, args.check) {
        (false, _) if !rewrite.left.is_empty() => "is unchanged, with",
        (false, _) => "is up to date, with",
        (true, false) => "now has",
        (true, true) => "is out of date; run `mcpolicy pull` to write",
    };
    lines.push(format!(
        "`{shown}` {state} {} of `{}` at revision {}",
        count(selection.entries.len(), "server"),
        allowlist.team,
        allowlist.revision
    ));
    if allowlist.team.is_org() && allowlist.grants.is_empty() {
        lines.push(
            "note: `org` has only what is approved for everyone; `--team` names another team"
                .into(),
        );
    }
    let config = Config::parse(&rewrite.text, target.format)?;
    let holds_denied = describe_the_rest(&config, &allowlist, &selection, &mut lines);
    let is_stuck = !rewrite.left.is_empty() && has_failing_server(&config, &allowlist, &selection);
    if !args.check {
        describe_needs(&config, &selection, &mut lines);
    }
    crate::print_lines(&lines)?;
    Ok(Outcome::of(
        args.check && (differs || holds_denied || is_stuck),
    ))
}

/// Whether an entry that has a selected server's name is not allowed.
fn has_failing_server(config: &Config, allowlist: &Allowlist, selection: &Selection) -> bool {
    let contents = config.contents();
    let is_selected = |name: &str| {
        selection
            .entries
            .iter()
            .any(|(grant, _)| grant.release.alias == name)
    };
    let mut ours = contents
        .servers
        .iter()
        .filter(|server| is_selected(server.entry.name));
    ours.any(|server| {
        !judge(
            allowlist,
            &server.entry,
            Context::bare(config.format.client),
        )
        .is_allowed()
    })
}

/// Names the kept entries that the policy does not allow, and says whether any was revoked or
/// blocked.
fn describe_the_rest(
    config: &Config,
    allowlist: &Allowlist,
    selection: &Selection,
    lines: &mut Vec<String>,
) -> bool {
    let contents = config.contents();
    let verdict = judge_file(
        allowlist,
        config,
        &contents,
        Context::bare(config.format.client),
    );
    let ours: BTreeSet<_> = selection
        .entries
        .iter()
        .map(|(grant, _)| grant.release.alias.as_str())
        .collect();
    let mut holds_denied = false;
    for (server, verdict) in contents
        .servers
        .iter()
        .zip(&verdict.servers)
        .filter(|(server, _)| !ours.contains(server.entry.name))
    {
        let name = secret::mask(server.entry.name);
        let denial = verdict
            .findings
            .iter()
            .find(|finding| finding.rule.is_denial());
        let twin = verdict
            .grant
            .map(|grant| grant.release.alias.as_str())
            .filter(|alias| ours.contains(alias));
        holds_denied |= denial.is_some();
        lines.extend(
            match (
                denial,
                twin,
                verdict.findings.iter().find(|finding| finding.is_error()),
            ) {
                (Some(denial), ..) => Some(format!(
                    "`{name}` is still there and must be removed: {}",
                    denial.problem
                )),
                (_, Some(alias), _) => Some(format!(
                    "kept `{name}`, which is the same server as `{alias}`; remove it"
                )),
                (.., error) => error.map(|error| {
                    format!("kept `{name}`, which a scan will fail: {}", error.problem)
                }),
            },
        );
    }
    lines.extend(
        verdict
            .findings
            .iter()
            .filter(|finding| finding.rule == Rule::ClientIgnores)
            .map(|finding| format!("warning: {}", finding.message())),
    );
    holds_denied
}

/// Lists the variables that the written servers read and that are not set here.
fn describe_needs(config: &Config, selection: &Selection, lines: &mut Vec<String>) {
    let contents = config.contents();
    let entries: std::collections::HashMap<_, _> = contents
        .servers
        .iter()
        .map(|server| (server.entry.name, &server.entry))
        .collect();
    let mut needs = BTreeSet::new();
    for (release, entry) in selection
        .entries
        .iter()
        .filter_map(|(grant, _)| Some((&grant.release, entries.get(&*grant.release.alias)?)))
    {
        let is_optional = |name: &str| {
            release
                .launch()
                .values()
                .get(name)
                .is_some_and(|value| template::references(value).all(|r| r.default.is_some()))
        };
        let words = entry
            .argv
            .iter()
            .chain(&entry.urls)
            .map(|word| (word.value, false));
        for (text, is_optional) in words.chain(
            entry
                .env
                .iter()
                .chain(&entry.headers)
                .map(|pair| (&*pair.value, is_optional(pair.name))),
        ) {
            let unset = template::references(text)
                .filter(|r| r.spelling != Spelling::Input && std::env::var_os(r.name).is_none());
            needs.extend(unset.map(|reference| {
                let kind = if release.spec.secrets.contains(reference.name) {
                    ", a secret"
                } else {
                    ""
                };
                format!(
                    "  {} (for {}{kind}{})",
                    reference.name,
                    release.alias,
                    if is_optional { ", optional" } else { "" }
                )
            }));
        }
    }
    if !needs.is_empty() {
        lines.push("Set these variables where the client starts:".into());
        lines.extend(needs);
    }
    let releases = selection.entries.iter().map(|(grant, _)| &*grant.release);
    lines.extend(
        SharedSecret::among(releases)
            .iter()
            .map(|shared| format!("warning: {shared}")),
    );
    let has_sandbox = selection
        .entries
        .iter()
        .any(|(grant, _)| grant.release.spec.limits.sandbox.is_some());
    if let Some(caveat) = config.format.client.sandbox_caveat.filter(|_| has_sandbox) {
        lines.push(format!("note: {caveat}"));
    }
}
