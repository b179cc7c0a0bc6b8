//! `mcpolicy doctor`

use crate::snapshot::Version;
use mcpolicy_policy::allowlist::{Allowlist, Teams};
use mcpolicy_policy::clients::files::Config;
use mcpolicy_policy::clients::files::Format;
use mcpolicy_policy::clients::managed::Hazard;
use mcpolicy_policy::clients::{Client, Enforced, Os};
use mcpolicy_policy::finding::Finding;
use mcpolicy_policy::inventory::Deployed;
use mcpolicy_policy::judge::{Context, forbidden_definitions, judge_file};
use mcpolicy_policy::text::secret;
use serde::Serialize;
use std::path::Path;

use crate::check_in::CheckIn;
use crate::machine::{self, Machine, Receipt, Slot};
use crate::snapshot::{PolicySource, Verified};
use crate::text_file::TextFile;
use crate::{Outcome, PlainFormat, count};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    machine: Machine,
    #[arg(long, value_enum, default_value = "text")]
    format: PlainFormat,
    #[command(flatten)]
    check_in: CheckIn,
    #[command(flatten)]
    source: PolicySource,
}

#[derive(Default, Serialize)]
struct Diagnosis {
    client: &'static str,
    files: Vec<FileState>,
    problems: Vec<String>,
}

#[derive(Serialize)]
struct FileState {
    path: String,
    /// None if the file is missing, or is not one that we know.
    team: Option<Teams>,
    revision: Option<i64>,
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    // The files are worth looking at even when the service is not there.
    let policy = (args.source.is_set() || args.check_in.report)
        .then(|| args.source.load(&[]))
        .transpose();
    let allowlist = policy
        .as_ref()
        .ok()
        .and_then(Option::as_ref)
        .map(|policy| &policy.allowlist);
    let receipt = args.machine.receipt()?;
    let mut diagnoses = Vec::new();
    for (client, slots) in args
        .machine
        .clients(allowlist.map(|allowlist| &*allowlist.settings))
    {
        let mut diagnosis = Diagnosis {
            client: client.id,
            files: Vec::new(),
            problems: Vec::new(),
        };
        for slot in &slots {
            diagnosis.examine(slot, args.machine.os(), &receipt, allowlist);
            diagnosis.look_around(slot, &args.machine)?;
        }
        if let Some(allowlist) = allowlist {
            diagnosis.judge_user_files(client, allowlist)?;
        }
        diagnoses.push(diagnosis);
    }
    diagnoses.push(Diagnosis {
        client: "mcpolicy",
        files: Vec::new(),
        problems: allowlist
            .and_then(|it| it.settings.locks.need_upgrade())
            .into_iter()
            .chain(
                receipt
                    .damage
                    .iter()
                    .map(|why| format!("{why}; run `mcpolicy deploy`")),
            )
            .collect(),
    });
    diagnoses.retain(|diagnosis| !diagnosis.files.is_empty() || !diagnosis.problems.is_empty());
    print(&diagnoses, allowlist, args.format)?;
    if let (true, Ok(Some(policy))) = (args.check_in.report, &policy) {
        let deployed = match args.machine.is_narrowed() {
            true => revision_in_force(&args.machine, &receipt, policy),
            false => oldest_in_force(&diagnoses, &receipt, &policy.version),
        };
        args.check_in.send(
            &args.source.address,
            &args.machine,
            &policy.allowlist,
            deployed,
        );
    }
    let has_problems = diagnoses.iter().any(|it| !it.problems.is_empty());
    policy.map(|_| Outcome::of(has_problems))
}

fn print(
    diagnoses: &[Diagnosis],
    allowlist: Option<&Allowlist>,
    format: PlainFormat,
) -> anyhow::Result<()> {
    if let PlainFormat::Json = format {
        let revision = allowlist.map(|allowlist| allowlist.revision);
        let report = serde_json::json!({ "revision": revision, "clients": diagnoses });
        return crate::print(&format!("{report:#}\n"));
    }
    let scope = match allowlist {
        Some(it) => format!("against `{}` at revision {}", it.team, it.revision),
        None => "with no policy to compare with; set MCPOLICY_URL to check for drift and user-level servers".into(),
    };
    let problems = diagnoses.iter().map(|it| it.problems.len()).sum();
    let mut lines: Vec<_> = diagnoses.iter().flat_map(Diagnosis::lines).collect();
    lines.push(format!("{}, {scope}", count(problems, "problem")));
    crate::print_lines(&lines)
}

/// The revision of the whole device, over every client that the organisation uses.
pub fn revision_in_force(
    machine: &Machine,
    receipt: &Receipt,
    policy: &Verified,
) -> Option<Deployed> {
    let clients = machine.clients_in_use(Some(&policy.allowlist.settings));
    let slots: Vec<_> = clients.into_iter().flat_map(|(_, slots)| slots).collect();
    if slots
        .iter()
        .any(|it| !it.file.is_optional && !it.path.exists())
    {
        return None;
    }
    let mut diagnosis = Diagnosis::default();
    for slot in &slots {
        diagnosis.examine(slot, machine.os(), receipt, Some(&policy.allowlist));
    }
    oldest_in_force(&[diagnosis], receipt, &policy.version)
}

/// None if any file's revision is unknown, or is of another epoch.
fn oldest_in_force(
    diagnoses: &[Diagnosis],
    receipt: &Receipt,
    newest: &Version,
) -> Option<Deployed> {
    let files = diagnoses.iter().flat_map(|diagnosis| &diagnosis.files);
    let revision = files.map(|file| file.revision).min().flatten()?;
    let epoch = newest.epoch;
    let is_of_this_epoch =
        revision == newest.revision || receipt.files.values().all(|it| it.version.epoch == epoch);
    is_of_this_epoch.then_some(Deployed { epoch, revision })
}

impl Diagnosis {
    fn lines(&self) -> Vec<String> {
        let files = self
            .files
            .iter()
            .map(|file| match (&file.team, file.revision) {
                (Some(team), Some(revision)) => {
                    format!("  {}: `{team}` at revision {revision}", file.path)
                }
                _ => format!("  {}: no known revision", file.path),
            });
        [self.client.to_owned()]
            .into_iter()
            .chain(files)
            .chain(
                self.problems
                    .iter()
                    .map(|problem| format!("  problem: {problem}")),
            )
            .collect()
    }

    fn examine(&mut self, slot: &Slot, os: Os, receipt: &Receipt, allowlist: Option<&Allowlist>) {
        let (file, path) = (slot.file, slot.path.display().to_string());
        let deployed = receipt.files.get(slot.name);
        let current = allowlist.map(|allowlist| (allowlist, file.document(allowlist, os)));
        let expected = current
            .as_ref()
            .map(|(_, document)| document)
            .or(deployed.map(|deployed| &deployed.document));
        if file.is_optional
            && expected.is_none_or(|document| document.is_empty())
            && deployed.is_none()
        {
            return;
        }
        let mut state = FileState {
            path: path.clone(),
            team: None,
            revision: None,
        };
        let mut report = |problem: String| self.problems.push(format!("`{path}`: {problem}"));
        match TextFile::read_if_present(&slot.path) {
            Ok(None) => {
                report("it is missing, so this file enforces nothing; run `mcpolicy deploy`".into())
            }
            Err(error) => report(format!("it cannot be read: {error}")),
            Ok(Some(TextFile { text, mark, .. })) => {
                let encoding = mark.and(file.on_byte_order_mark).map(str::to_owned);
                [
                    machine::access_problem(&slot.path).filter(|_| os != Os::Windows),
                    encoding,
                    file.check(&text).err(),
                ]
                .into_iter()
                .flatten()
                .for_each(&mut report);
                let forbidden = allowlist.map(|it| forbidden_definitions(it, file, &text, &[]));
                for server in forbidden.into_iter().flatten() {
                    let (name, rule) = (secret::mask(&server.name), server.rule.id());
                    report(format!(
                        "it defines the server `{name}` ({rule}); run `mcpolicy deploy`"
                    ));
                }
                let added = deployed.map_or(&[][..], |deployed| &deployed.added);
                let as_deployed =
                    deployed.filter(|deployed| file.holds(&text, added, &deployed.document));
                match (
                    current.filter(|(_, document)| file.holds(&text, added, document)),
                    as_deployed,
                ) {
                    (Some((allowlist, _)), _) => {
                        (state.team, state.revision) =
                            (Some(allowlist.team.clone()), Some(allowlist.revision))
                    }
                    (None, Some(deployed)) => {
                        (state.team, state.revision) =
                            (Some(deployed.team.clone()), Some(deployed.version.revision));
                        allowlist.inspect(|allowlist| {
                            report(format!(
                                "it differs from revision {}; run `mcpolicy deploy`",
                                allowlist.revision
                            ))
                        });
                    }
                    (None, None) if deployed.is_some() => report(
                        "it has been changed since it was deployed; run `mcpolicy deploy`".into(),
                    ),
                    (None, None) => drop(allowlist.inspect(|_| {
                        report("it is not the team's current policy; run `mcpolicy deploy`".into())
                    })),
                }
            }
        }
        self.files.push(state);
    }

    /// What stands beside a managed file and can void it.
    fn look_around(&mut self, slot: &Slot, machine: &Machine) -> anyhow::Result<()> {
        let Some(folder) = slot.path.parent() else {
            return Ok(());
        };
        for hazard in slot.file.hazards {
            match hazard {
                Hazard::Files { pattern, problem } => {
                    for path in crate::home::expand(folder, pattern)? {
                        let text = TextFile::read(&path).ok().map(|file| file.text);
                        if let Some(problem) = problem(text.as_deref()) {
                            self.problems
                                .push(format!("`{}`: {problem}", path.display()));
                        }
                    }
                }
                Hazard::OpenFolder { effect } if machine.os() != Os::Windows => {
                    if let Some(problem) = machine::access_problem(folder) {
                        self.problems
                            .push(format!("`{}`: {problem}, so {effect}", folder.display()));
                    }
                }
                Hazard::Variable { name, effect }
                    if machine.is_this_one() && std::env::var_os(name).is_some() =>
                {
                    self.problems.push(format!("{name} is set, which {effect}"));
                }
                Hazard::OpenFolder { .. } | Hazard::Variable { .. } => {}
            }
        }
        Ok(())
    }

    fn judge_user_files(
        &mut self,
        client: &'static Client,
        allowlist: &Allowlist,
    ) -> anyhow::Result<()> {
        for crate::home::UserFile { path, format, .. } in crate::home::files_of(client)? {
            let problems = judge_user_file(&path, format, client, allowlist);
            for problem in problems.unwrap_or_else(|why| vec![why]) {
                self.problems
                    .push(format!("`{}`: {problem}", path.display()));
            }
        }
        Ok(())
    }
}

/// The file's own errors, and one for each server.
fn judge_user_file(
    path: &Path,
    format: Format,
    client: &Client,
    allowlist: &Allowlist,
) -> Result<Vec<String>, String> {
    let text = TextFile::read(path)
        .map_err(|error| error.to_string())?
        .text;
    let config = Config::parse(&text, format).map_err(|error| error.located(&text))?;
    let contents = config.contents();
    let verdict = judge_file(allowlist, &config, &contents, Context::bare(format.client));
    let matches_launches = client.enforces(allowlist).version != Enforced::No;

    let errors = verdict.findings.iter().filter(|it| it.is_error());
    let mut problems: Vec<_> = errors.map(Finding::message).collect();
    for (server, verdict) in contents.servers.iter().zip(&verdict.servers) {
        let is_seen = |finding: &Finding| matches_launches && verdict.is_seen_by_clients(finding);
        let errors = verdict.findings.iter().filter(|it| it.is_error());
        if let Some(error) = errors.min_by_key(|error| !is_seen(error)) {
            let fate = if is_seen(error) {
                "will be blocked"
            } else {
                "breaks the policy"
            };
            let name = secret::mask(server.entry.name);
            problems.push(format!("`{name}` {fate}: {}", error.problem));
        }
    }
    Ok(problems)
}
