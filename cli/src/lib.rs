//! The commands that run away from the service: on a developer's machine, in CI, or on a managed
//! device.

mod audit;
mod check;
mod check_in;
mod deploy;
mod doctor;
mod examine;
mod find_configs;
mod git;
mod home;
mod inspect;
mod machine;
mod policy_file;
mod pull;
mod rewrite;
mod scan;
mod service;
mod snapshot;
mod text_file;
mod upload;

use std::io::Write;
use std::process::ExitCode;

use mcpolicy_policy::clients::{self, Client};
use mcpolicy_policy::text::printable;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the MCP servers that are configured and what they really launch; needs no service
    Inspect(inspect::Args),
    /// Start a server in a sandbox, and list its packages and tools; needs no service
    Examine(examine::Args),
    /// Judge the MCP configs in a repository against a team's policy
    Scan(scan::Args),
    /// Judge one package, URL or command
    Check(check::Args),
    /// Write the team's servers into a client's config, keeping the rest of the file
    Pull(pull::Args),
    /// Install the team's managed policy for the clients on this machine
    Deploy(deploy::Args),
    /// Say which policy is in force on this machine, and what would void it
    Doctor(doctor::Args),
    /// Write the whole policy as one file, for git
    Export(policy_file::ExportArgs),
    /// Show what an exported file would change, and make the policy match it
    Apply(policy_file::ApplyArgs),
    /// Export or verify the audit log
    #[command(subcommand)]
    Audit(audit::Command),
}

/// How a command ended, when it could decide at all.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Clean,
    ErrorsFound,
}

impl Outcome {
    fn of(has_errors: bool) -> Self {
        if has_errors {
            Self::ErrorsFound
        } else {
            Self::Clean
        }
    }
}

impl Command {
    pub fn run(self) -> anyhow::Result<Outcome> {
        match self {
            Self::Inspect(args) => inspect::run(&args),
            Self::Examine(args) => examine::run(&args),
            Self::Scan(args) => scan::run(&args),
            Self::Check(args) => check::run(&args),
            Self::Pull(args) => pull::run(&args),
            Self::Deploy(args) => deploy::run(&args),
            Self::Doctor(args) => doctor::run(&args),
            Self::Export(args) => policy_file::export(&args),
            Self::Apply(args) => policy_file::apply(&args),
            Self::Audit(command) => command.run(),
        }
    }
}

/// 0 for no errors, 1 for errors found, and 2, with the cause printed, for a command that could not
/// decide.
pub fn exit_code(result: anyhow::Result<Outcome>) -> ExitCode {
    match result {
        Ok(Outcome::Clean) => ExitCode::SUCCESS,
        Ok(Outcome::ErrorsFound) => ExitCode::from(1),
        Err(error) => {
            tell("error", &format!("{error:#}"));
            ExitCode::from(2)
        }
    }
}

/// A line on standard error, which keeps standard output fit for other programs.
fn tell(label: &str, message: &str) {
    let _ = writeln!(std::io::stderr(), "{label}: {}", printable(message));
}

/// Writes a command's result. A reader that has gone away, such as `head`, does not change the
/// verdict.
pub fn print(text: &str) -> anyhow::Result<()> {
    match anstream::stdout().lock().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Lines that hold users' text.
fn print_lines(lines: &[String]) -> anyhow::Result<()> {
    print(
        &lines
            .iter()
            .flat_map(|line| [printable(line), "\n".into()])
            .collect::<String>(),
    )
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn client_parser() -> impl clap::builder::TypedValueParser<Value = &'static Client> {
    use clap::builder::{PossibleValuesParser, TypedValueParser};
    PossibleValuesParser::new(clients::ALL.map(|client| client.id))
        .try_map(|id| clients::by_id(&id).ok_or_else(clients::unknown_id))
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum PlainFormat {
    Text,
    Json,
}
