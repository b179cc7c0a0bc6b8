//! The one binary.

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use mcpolicy_cli::Outcome;

/// Checks and scans spend much of their time on small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Approve an MCP server once; get every client's policy, every team's config and the CI verdict.
#[derive(Parser)]
#[command(
    name = "mcpolicy",
    version,
    after_help = "Exit codes: 0 no errors, 1 errors found, 2 could not decide."
)]
enum Command {
    #[command(flatten)]
    Client(Box<mcpolicy_cli::Command>),
    #[cfg(feature = "server")]
    #[command(flatten)]
    Server(mcpolicy::Command),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    mcpolicy_cli::exit_code(match Command::parse() {
        Command::Client(command) => command.run(),
        #[cfg(feature = "server")]
        Command::Server(command) => command.run().map(|()| Outcome::Clean),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "mcpolicy", &mut script);
            mcpolicy_cli::print(&String::from_utf8_lossy(&script)).map(|()| Outcome::Clean)
        }
    })
}
