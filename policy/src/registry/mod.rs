//! `server.json`, the MCP Registry's description of a server.

pub mod export;
pub mod import;

use crate::resolve::package::Ecosystem;

/// The key in `_meta` under which a registry gives a server's status.
pub const OFFICIAL: &str = "io.modelcontextprotocol.registry/official";

/// How VS Code starts a kind of package: `before`, the runtime arguments, the package, `after`, and
/// then `separator` with the package's arguments if it has any.
struct Runtime {
    ecosystem: Ecosystem,
    before: &'static [&'static str],
    after: &'static [&'static str],
    separator: Option<&'static str>,
}

const RUNTIMES: [Runtime; 4] = [
    Runtime {
        ecosystem: Ecosystem::Npm,
        before: &["npx"],
        after: &[],
        separator: None,
    },
    Runtime {
        ecosystem: Ecosystem::Pypi,
        before: &["uvx"],
        after: &[],
        separator: None,
    },
    Runtime {
        ecosystem: Ecosystem::Oci,
        before: &["docker", "run", "-i", "--rm"],
        after: &[],
        separator: None,
    },
    Runtime {
        ecosystem: Ecosystem::Nuget,
        before: &["dnx"],
        after: &["--yes"],
        separator: Some("--"),
    },
];
