//! The AI clients. Each is one module that fills in a [`Client`]: where its files are, how to write them, its policy
//! and its gaps.

mod agent;
mod argv_lists;
pub mod bundle;
pub mod claude_code;
mod claude_desktop;
mod codex;
pub mod copilot;
mod cosh;
mod cursor;
mod defined;
pub mod files;
pub(crate) mod gemini;
mod install;
mod kiro;
pub mod managed;
mod mdm;
mod one_identity;
mod opencode;
mod others;
pub mod portable;
pub mod vscode;
mod windsurf;
mod write;
mod zed;

use files::config::{Format, Layout};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use crate::allowlist::{Allowlist, Grant};
use crate::read::document::edit;
use crate::release::Release;
use crate::text::template::{Dialect, Spelling};

/// Fills a list that a client would take, if empty, to allow everything.
pub const PLACEHOLDER: &str = "mcpolicy-none";

/// The clients that have outputs.
pub static ALL: [&Client; 14] = [
    &portable::CLIENT,
    &copilot::CLIENT,
    &vscode::CLIENT,
    &claude_code::CLIENT,
    &codex::CLIENT,
    &gemini::CLIENT,
    &cursor::CLIENT,
    &windsurf::CLIENT,
    &claude_desktop::CLIENT,
    &zed::CLIENT,
    &opencode::CLIENT,
    &cosh::CLIENT,
    &vscode::DEVCONTAINER,
    &agent::CLIENT,
];

/// Those, and the clients whose files are only read.
pub fn readers() -> impl Iterator<Item = &'static Client> {
    ALL.iter().copied().chain([&kiro::CLIENT, &others::CLIENT])
}

pub fn by_id(id: &str) -> Option<&'static Client> {
    ALL.iter().copied().find(|client| client.id == id)
}

/// What to say of an id that [`by_id`] does not know.
pub fn unknown_id() -> String {
    format!("the client is unknown; use one of {}", ALL.map(|client| client.id).join(", "))
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum Os {
    #[default]
    Linux,
    Macos,
    Windows,
}

impl Os {
    pub const ALL: [Self; 3] = [Self::Linux, Self::Macos, Self::Windows];

    pub fn as_str(self) -> &'static str {
        ["linux", "macos", "windows"][self as usize]
    }

    pub fn title(self) -> &'static str {
        ["Linux", "macOS", "Windows"][self as usize]
    }
}

/// Why a release is not in a client's files.
pub type LeftOut = &'static str;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct ConfigOptions {
    /// Have VS Code prompt for secrets. That keeps the server from Copilot's agent.
    pub inputs: bool,
}

/// How far a client holds a developer to one part of a release.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Held))]
#[serde(rename_all = "lowercase")]
pub enum Enforced {
    Yes,
    Partly,
    No,
}

impl Enforced {
    pub fn as_str(self) -> &'static str {
        ["yes", "partly", "no"][self as usize]
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Enforcement {
    pub version: Enforced,
    pub arguments: Enforced,
    pub environment: Enforced,
    pub tools: Enforced,
    /// Whether its policy can allow two releases of a server at once.
    pub two_versions: Enforced,
}

impl Enforcement {
    pub const NONE: Self = Self::new([Enforced::No; 5]);

    const fn new([version, arguments, environment, tools, two_versions]: [Enforced; 5]) -> Self {
        Self { version, arguments, environment, tools, two_versions }
    }

    pub fn columns(&self) -> [Enforced; 5] {
        [self.version, self.arguments, self.environment, self.tools, self.two_versions]
    }
}

pub struct Client {
    pub id: &'static str,
    pub title: &'static str,
    /// The files that it reads. Its config is written in the first.
    pub layouts: &'static [Layout],
    /// The name under which its config is downloaded.
    pub file_name: &'static str,
    /// Where its config goes in a project.
    pub project_file: Option<&'static str>,
    /// Where its config goes under the home folder, by [`Os`].
    pub user_file: Option<[&'static str; 3]>,
    /// More files under the home folder that can define servers. `*` stands for a name.
    pub other_user_files: &'static [&'static str],
    pub dialect: Dialect,
    /// Spellings of a reference that it fills in besides its dialect's.
    pub also_expands: &'static [Spelling],
    /// The launch keys that it reads in an entry; `command[]` and `command{}` are a list and an object.
    pub keys: &'static [&'static str],
    /// Whether Claude Code reads its files, and so drops a `url` with no `type` and a server with a reserved name.
    pub is_read_by_claude_code: bool,
    /// Whether its policy goes by a server's name.
    pub matches_names: bool,
    pub has_sandbox: bool,
    /// Whether it passes the variables of a project's `.env` on to its servers.
    pub loads_dotenv: bool,
    /// A release as an entry of its config.
    pub write: fn(&Release, ConfigOptions) -> Result<Json, LeftOut>,
    /// Top-level keys that its config needs beside the servers.
    pub top_level_keys: fn(&Selection) -> Map<String, Json>,
    /// Whether its managed policy lets this grant start.
    pub admits: fn(&Allowlist, &Grant) -> Result<(), LeftOut>,
    /// The main one first.
    pub policy_files: &'static [&'static managed::PolicyFile],
    /// Its policy as text for a vendor's dashboard.
    pub dashboard: Option<fn(&Allowlist, Os) -> String>,
    pub enforcement: Enforcement,
    /// What it cannot enforce.
    pub gaps: &'static [&'static str],
    /// Whether the tests run its outputs through the real client.
    pub is_tested: bool,
}

/// What most clients have in common.
const USUAL: Client = Client {
    id: "",
    title: "",
    layouts: &[],
    file_name: "mcp.json",
    project_file: None,
    user_file: None,
    other_user_files: &[],
    dialect: Dialect::Portable,
    also_expands: &[],
    keys: &["command", "args", "env", "url", "headers"],
    is_read_by_claude_code: false,
    matches_names: false,
    has_sandbox: false,
    loads_dotenv: false,
    write: portable::write,
    top_level_keys: |_| Map::new(),
    admits: |_, _| Ok(()),
    policy_files: &[],
    dashboard: None,
    enforcement: Enforcement::NONE,
    gaps: &[],
    is_tested: false,
};

/// The servers that go into one config.
pub struct Selection<'p> {
    pub entries: Vec<(&'p Grant, Json)>,
    pub left_out: Vec<(&'p Grant, LeftOut)>,
    pub options: ConfigOptions,
}

impl Client {
    pub fn format(&'static self) -> Format {
        Format { client: self, layout: &self.layouts[0] }
    }

    pub fn has_policy(&self) -> bool {
        !self.policy_files.is_empty() || self.dashboard.is_some()
    }

    /// A grant as an entry of this client's config, if it can express the release and its policy would let it start.
    pub fn entry(&self, allowlist: &Allowlist, grant: &Grant, options: ConfigOptions) -> Result<Json, LeftOut> {
        let entry = (self.write)(&grant.release, options)?;
        (self.admits)(allowlist, grant).map(|()| entry)
    }

    /// The current release of each named server or, with no names, of each that is not optional. The error is a name
    /// that the team does not have.
    pub fn select<'p>(
        &self,
        allowlist: &'p Allowlist,
        names: &[String],
        options: ConfigOptions,
    ) -> Result<Selection<'p>, String> {
        if let Some(unknown) = names.iter().find(|name| allowlist.server(name).is_empty()) {
            return Err(unknown.clone());
        }
        let mut selection = Selection { entries: Vec::new(), left_out: Vec::new(), options };
        for grant in allowlist
            .current()
            .filter(|grant| if names.is_empty() { !grant.optional } else { names.contains(&grant.release.alias) })
        {
            match self.entry(allowlist, grant, options) {
                Ok(entry) => selection.entries.push((grant, entry)),
                Err(why) => selection.left_out.push((grant, why)),
            }
        }
        Ok(selection)
    }

    /// A whole config file.
    pub fn render(&self, selection: &Selection) -> String {
        let layout = &self.layouts[0];
        let servers =
            selection.entries.iter().map(|(grant, entry)| (grant.release.alias.clone(), entry.clone())).collect();
        let nested = layout.homes[0].iter().rev().fold(servers, |inner: Json, key| Json::from_iter([(*key, inner)]));
        let mut root = (self.top_level_keys)(selection);
        root.extend(nested.as_object().cloned().unwrap_or_default());
        edit::render(&root.into(), layout.syntax)
    }

    /// Every allowed release that this client cannot run: its policy cannot hold it, or its config cannot express it.
    pub fn left_out<'p>(&self, allowlist: &'p Allowlist) -> Vec<(&'p Grant, LeftOut)> {
        allowlist
            .grants
            .iter()
            .filter_map(|grant| Some((grant, self.entry(allowlist, grant, ConfigOptions::default()).err()?)))
            .collect()
    }

    /// What it holds this team to. In monitor mode that is nothing.
    pub fn enforces(&self, allowlist: &Allowlist) -> Enforcement {
        if allowlist.is_enforced() { self.enforcement } else { Enforcement::NONE }
    }
}
