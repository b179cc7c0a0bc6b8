//! `mcpolicy scan`

mod claims;
mod excerpt;
mod fixing;
mod github;
mod inventory;
mod modules;
mod report;
mod sarif;
mod shadows;
mod text;

use mcpolicy_policy::allowlist::Allowlist;
use mcpolicy_policy::clients::files::Contents;
use mcpolicy_policy::clients::files::{Config, Format};
use mcpolicy_policy::finding::{Finding, Rule};

use mcpolicy_policy::inventory::Sighting;
use mcpolicy_policy::judge::FileVerdict;
use mcpolicy_policy::judge::{Context, judge_file};
use mcpolicy_policy::resolve::Resolution;
use mcpolicy_policy::text::Span;

use crate::Outcome;
use crate::find_configs::{SearchArgs, Source, Tree};
use crate::snapshot::PolicySource;
use crate::text_file::TextFile;
use excerpt::Excerpts;
use report::Report;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    search: SearchArgs,
    #[arg(long, value_enum, default_value = "text")]
    format: OutputFormat,
    /// Move each entry to its nearest release where that loses nothing, and repair wrong top-level
    /// keys; then judge the result
    #[arg(long)]
    fix: bool,
    /// Send what was found to the service's inventory, without any secret
    #[arg(long)]
    report: bool,
    #[command(flatten)]
    source: PolicySource,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum OutputFormat {
    Text,
    Json,
    Sarif,
    Github,
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let mut tree = args.search.discover()?;
    let policy = args.source.load(&tree.checkouts())?;
    let scanner = Scanner {
        args,
        allowlist: &policy.allowlist,
        repository: policy.repository.or_else(crate::git::ci_repository),
        shadows: shadows::Shadows::default(),
    };
    let mut report = Report::new(&policy.allowlist, std::mem::take(&mut tree.skipped));
    let mut mended = 0;
    while let Some(source) = tree.sources.get(report.files) {
        if args.fix && report.files == mended {
            scanner.fix_all(&tree.sources[mended..], &tree, &mut report);
            mended = tree.sources.len();
        }
        for include in scanner.scan(source, &tree, &mut report) {
            tree.include(report.files, &include);
        }
        report.files += 1;
    }
    scanner.judge_for_user_servers(&tree, &mut report);
    crate::print(&match args.format {
        OutputFormat::Text => text::render(&report),
        OutputFormat::Json => serde_json::to_string_pretty(&report)? + "\n",
        OutputFormat::Sarif => format!("{:#}\n", sarif::log(&report)),
        OutputFormat::Github => github::render(&report),
    })?;
    if args.report {
        let mut found = std::mem::take(&mut report.sightings);
        found.extend(
            scanner
                .shadows
                .sight_for_user_servers(&tree, scanner.allowlist),
        );
        let reports = inventory::reports(&tree, report.team, scanner.repository.as_deref(), found);
        crate::upload::send(&args.source.address, &reports);
    }
    Ok(Outcome::of(report.errors() > 0))
}

struct Scanner<'a> {
    args: &'a Args,
    allowlist: &'a Allowlist,
    /// The one that the credential or the CI system names.
    repository: Option<String>,
    shadows: shadows::Shadows,
}

impl Scanner<'_> {
    /// Judges one file, and returns the other files that it names.
    fn scan(&self, source: &Source, tree: &Tree, report: &mut Report) -> Vec<String> {
        let (file, format) = match source.open() {
            Ok(opened) => opened,
            Err(why) => {
                let finding = Finding::new(
                    Rule::Syntax,
                    Span::default(),
                    why,
                    "make it readable, or skip it with `--exclude`",
                );
                self.note(
                    source,
                    Sighting::of_unreadable(&finding, self.allowlist),
                    report,
                );
                report.add(&source.shown, &Excerpts::hidden(""), None, finding);
                return Vec::new();
            }
        };
        let allowlist = self.allowlist;
        let repository = self.repository_of(source, tree);
        let shadows = |launch: &Resolution| {
            self.shadows
                .judge(source, format.client, tree, launch, &allowlist.settings)
        };
        let context = Context {
            client: format.client,
            repository: repository.as_deref(),
            misplaced: false,
            shadows: &shadows,
        };

        let config = match Config::parse(&file.text, format) {
            Ok(config) => config,
            Err(error) => {
                let finding = error.into();
                self.note(
                    source,
                    Sighting::of_unreadable(&finding, self.allowlist),
                    report,
                );
                // In a file that does not parse, a secret cannot be told from the text around it.
                report.add(&source.shown, &Excerpts::hidden(&file.text), None, finding);
                return Vec::new();
            }
        };
        let contents = config.contents();
        let mut verdict = judge_file(allowlist, &config, &contents, context);
        if !contents.servers.is_empty() {
            verdict.findings.extend(unread(&file, format, source));
        }
        report.servers += contents.servers.len();
        if self.args.report {
            let shadows =
                |launch: &Resolution| self.shadows.possible(source, format.client, tree, launch);
            let context = Context {
                shadows: &shadows,
                ..context
            };
            let found = Sighting::of_config(&config, &contents, &verdict, allowlist, context);
            self.note(source, found, report);
        }
        self.add_findings(source, &file.text, &contents, verdict, report);
        contents.includes
    }

    fn judge_for_user_servers(&self, tree: &Tree, report: &mut Report) {
        for (path, findings) in self.shadows.judge_for_user_servers(tree, self.allowlist) {
            let text = TextFile::read(&path).unwrap_or(TextFile::EMPTY).text;

            for (line, mut finding) in findings {
                let start: usize = text
                    .split_inclusive('\n')
                    .take(line - 1)
                    .map(str::len)
                    .sum();
                finding.span = (start..start).into();
                if !self.allowlist.is_enforced() {
                    finding.soften_for_monitor_mode();
                }
                report.add(&tree.show(&path), &Excerpts::hidden(&text), None, finding);
            }
        }
    }

    /// Git's files are read only if the policy depends on the name.
    fn repository_of(&self, source: &Source, tree: &Tree) -> Option<String> {
        let mut grants = self.allowlist.grants.iter();
        let matters = !self.allowlist.exemptions.is_empty()
            || grants.any(|grant| !grant.repositories.is_empty());
        if source.is_user_level || !matters {
            return None;
        }
        let from_git = || Some(tree.repository(source.project())?.name()?.to_owned());
        self.repository.clone().or_else(from_git)
    }

    fn add_findings(
        &self,
        source: &Source,
        text: &str,
        contents: &Contents,
        verdict: FileVerdict,
        report: &mut Report,
    ) {
        let mut findings: Vec<_> = verdict.findings.into_iter().map(|it| (None, it)).collect();
        for (server, verdict) in contents.servers.iter().zip(verdict.servers) {
            let name = Some(server.entry.name);
            findings.extend(verdict.findings.into_iter().map(|it| (name, it)));
        }
        if findings.is_empty() {
            return;
        }
        findings.sort_by_key(|(_, finding)| finding.span.start);
        let excerpts = match self.args.format {
            OutputFormat::Text => {
                Excerpts::masked(text, contents, findings.iter().map(|(_, it)| it))
            }
            _ => Excerpts::hidden(text),
        };
        for (server, finding) in findings {
            report.add(&source.shown, &excerpts, server, finding);
        }
    }

    /// Keeps what a repository's file holds, for `--report`.
    fn note(
        &self,
        source: &Source,
        found: impl IntoIterator<Item = Sighting>,
        report: &mut Report,
    ) {
        if !source.is_user_level {
            report
                .sightings
                .push((source.path.clone(), found.into_iter().collect()));
        }
    }
}

/// Why a client would load none of a file's servers, for reasons that its text does not show.
fn unread(file: &TextFile, format: Format, source: &Source) -> Option<Finding> {
    let Format { client, layout } = format;
    let is_in_project = || {
        source.format.is_some()
            && !source.is_user_level
            && dirs::home_dir().as_deref() != Some(source.project())
    };
    let (problem, remedy) = match layout.strict {
        Some(strict) if file.mark.is_some() => (
            strict.on_byte_order_mark.into(),
            "save it as UTF-8 without one".into(),
        ),
        _ if client.ignores_project_servers && is_in_project() => (
            format!("{} ignores the servers in a project's file", client.title),
            format!(
                "run `mcpolicy pull --client {}`, which writes the user's file",
                client.id
            ),
        ),
        _ => return None,
    };
    Some(Finding::new(
        Rule::ClientIgnores,
        Span::default(),
        problem,
        remedy,
    ))
}
