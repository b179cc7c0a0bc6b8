//! One client: where its files are, how to read and write them, its policy and its gaps.

use serde_json::{Map, Value as Json};

use super::managed::{Output, PolicyFile};
use super::{Enforcement, Layout, Os, PerOs};
use crate::allowlist::settings::Settings;
use crate::allowlist::{Allowlist, Grant};
use crate::read::Key;
use crate::read::document::{Member, edit};
use crate::release::{Launch, Release};
use crate::text::template::{Dialect, Spelling};

/// Fills a list that a client would take, if empty, to allow everything.
pub const PLACEHOLDER: &str = "mcpolicy-none";

/// Why a release is not in a client's files.
pub type LeftOut = &'static str;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct ConfigOptions {
    /// Have VS Code prompt for secrets. That keeps the server from Copilot's agent.
    pub inputs: bool,
}

pub struct Client {
    pub id: &'static str,
    pub title: &'static str,

    // Where its files are.
    /// The kinds of file that it reads. Its config is written in the first.
    pub layouts: &'static [Layout],
    /// Its folders in a project, where none of the layouts' paths begins with them.
    pub other_folders: &'static [&'static str],
    /// The name under which its config is downloaded.
    pub file_name: &'static str,
    /// Where its config goes in a project.
    pub project_file: Option<&'static str>,
    /// Where it goes instead, in a project that already has this file.
    pub other_project_file: Option<&'static str>,
    /// Whether it reads a project's file, but takes no servers from it.
    pub ignores_project_servers: bool,
    /// Where its config goes under the home folder.
    pub user_file: Option<PerOs<&'static str>>,
    /// More files under the home folder that can define servers. `*` stands for a name.
    pub other_user_files: &'static [&'static str],
    /// The folders under the home folder in which it keeps a plugin each.
    pub plugin_folders: &'static [&'static str],
    /// A folder under the home folder that only its packaged build has, and that build's config in it.
    pub packaged_user_file: Option<(&'static str, &'static str)>,
    /// Folders and files under the home folder, each with the variable that names another folder
    /// for it.
    pub moved_by: &'static [(&'static str, &'static str)],

    // How it reads an entry.
    /// The keys that it adds to the common ones. They are understood in every client's files.
    pub own_keys: &'static [Key],
    /// The launch keys that it reads in an entry; `command[]` and `command{}` are a list and an
    /// object.
    pub launch_keys: &'static [&'static str],
    /// Whether a key skips the confirmation of tool calls, for its keys whose value decides that.
    pub skips_confirmation: fn(&Member) -> Option<bool>,
    pub dialect: Dialect,
    /// Spellings of a reference that it fills in besides its dialect's.
    pub also_expands: &'static [Spelling],
    /// Whether its configs have text in place of a parameter, which its policy matches by a pattern.
    pub fills_parameters: bool,
    /// Whether `${workspaceFolder}` stays in its configs, because `.` is not known to be the project.
    pub keeps_folder_names: bool,
    /// What to do about a credential that one of its files has written out.
    pub on_written_secret: &'static str,
    /// Why a server cannot have this name in its files.
    pub reserves_name: fn(&str) -> Option<&'static str>,
    /// What becomes of a `url` that has no `type`, if it does not start.
    pub on_untyped_url: Option<&'static str>,
    /// What to know of its sandbox, if it has one.
    pub sandbox_caveat: Option<&'static str>,
    /// Whether it passes the variables of a project's `.env` on to its servers.
    pub loads_dotenv: bool,

    // How its config is written.
    /// A release as an entry of its config.
    pub write: fn(&Release, ConfigOptions) -> Result<Json, LeftOut>,
    /// That entry as it must be spelt under these keys, where one file has room for two formats.
    pub respell: fn(home: &[&str], Json) -> Json,
    /// The keys that its config needs beside the servers.
    pub top_level_keys: fn(&Selection) -> Map<String, Json>,

    // Its policy.
    /// Whether its policy goes by a server's name.
    pub matches_names: bool,
    /// Whether its policy lets this spelling of a grant start.
    pub admits: fn(&Allowlist, &Grant, &Launch) -> Result<(), LeftOut>,
    /// The main one first.
    pub policy_files: &'static [&'static PolicyFile],
    /// Its policy as text for a vendor's dashboard.
    pub dashboard: Option<fn(&Allowlist, Os) -> String>,
    pub team_tree: Option<TeamTree>,
    pub enforcement: Enforcement,
    /// What it cannot enforce.
    pub gaps: &'static [&'static str],
    /// Whether the tests run its outputs through the real client.
    pub is_tested: bool,
}

/// A policy for several teams at once, as the files of a repository.
pub struct TeamTree {
    pub folder: &'static str,
    pub files: fn(org: &Allowlist, teams: &[&Allowlist]) -> Outputs,
}

type Outputs = Result<Vec<Output>, String>;

/// What most clients have in common.
pub(crate) const USUAL: Client = Client {
    id: "",
    title: "",
    layouts: &[],
    file_name: "mcp.json",
    project_file: None,
    user_file: None,
    other_user_files: &[],
    plugin_folders: &[],
    packaged_user_file: None,
    dialect: Dialect::Portable,
    also_expands: &[],
    launch_keys: &["command", "args", "env", "url", "headers"],
    other_folders: &[],
    other_project_file: None,
    ignores_project_servers: false,
    moved_by: &[],
    own_keys: &[],
    skips_confirmation: |_| None,
    fills_parameters: false,
    keeps_folder_names: false,
    on_written_secret: "rotate it, and write a reference to a variable in its place",
    reserves_name: |_| None,
    on_untyped_url: None,
    matches_names: false,
    sandbox_caveat: None,
    loads_dotenv: false,
    write: |_, _| Err("no config is written for it"),
    respell: |_, entry| entry,
    top_level_keys: |_| Map::new(),
    admits: |_, _, _| Ok(()),
    policy_files: &[],
    dashboard: None,
    team_tree: None,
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
    /// Where its config goes, in words.
    pub fn config_place(&self) -> String {
        let project = self
            .project_file
            .map(|path| format!("`{path}` in a project"));
        let user = self
            .user_file
            .map(|paths| format!("`~/{}`", paths.on(Os::Macos)));
        Vec::from_iter(project.into_iter().chain(user)).join(", or ")
    }
    /// Whether the organisation uses it.
    pub fn is_in_use(&self, settings: &Settings) -> bool {
        settings
            .clients
            .as_ref()
            .is_none_or(|ids| ids.iter().any(|id| id == self.id))
    }

    pub fn has_policy(&self) -> bool {
        !self.policy_files.is_empty() || self.dashboard.is_some()
    }

    /// A grant as an entry of this client's config, if it can express the release and its policy
    /// would let it start.
    pub fn entry(
        &self,
        allowlist: &Allowlist,
        grant: &Grant,
        options: ConfigOptions,
    ) -> Result<Json, LeftOut> {
        let entry = (self.write)(&grant.release, options)?;
        (self.admits)(allowlist, grant, grant.release.launch()).map(|()| entry)
    }

    /// The current release of each named server or, with no names, of each that is not optional.
    /// The error is a name that the team does not have.
    pub fn select<'p>(
        &self,
        allowlist: &'p Allowlist,
        names: &[String],
        options: ConfigOptions,
    ) -> Result<Selection<'p>, String> {
        if let Some(unknown) = names.iter().find(|name| allowlist.server(name).is_empty()) {
            return Err(unknown.clone());
        }
        let is_wanted = |grant: &&Grant| match names {
            [] => !grant.optional,
            _ => names.contains(&grant.release.alias),
        };
        let mut selection = Selection {
            entries: Vec::new(),
            left_out: Vec::new(),
            options,
        };
        for grant in allowlist.current().filter(is_wanted) {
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
        let servers = selection
            .entries
            .iter()
            .map(|(grant, entry)| (grant.release.alias.clone(), entry.clone()))
            .collect();
        let nested = layout.homes[0]
            .iter()
            .rev()
            .fold(servers, |inner: Json, key| Json::from_iter([(*key, inner)]));
        let mut root = (self.top_level_keys)(selection);
        root.extend(nested.as_object().cloned().unwrap_or_default());
        edit::render(&root.into(), layout.syntax)
    }

    /// Every allowed release that this client cannot run: its policy cannot hold it, or its config
    /// cannot express it.
    pub fn left_out<'p>(&self, allowlist: &'p Allowlist) -> Vec<(&'p Grant, LeftOut)> {
        allowlist
            .grants
            .iter()
            .filter_map(|grant| {
                Some((
                    grant,
                    self.entry(allowlist, grant, ConfigOptions::default())
                        .err()?,
                ))
            })
            .collect()
    }

    /// The releases that it runs, but not with each of their choices.
    pub fn narrowed<'p>(&self, allowlist: &'p Allowlist) -> Vec<(&'p Grant, LeftOut)> {
        let narrowed = |grant: &'p Grant| {
            let mut others = grant.release.spellings()[1..].iter();
            let why =
                others.find_map(|spelling| (self.admits)(allowlist, grant, spelling).err())?;
            self.entry(allowlist, grant, ConfigOptions::default())
                .ok()?;
            Some((grant, why))
        };
        allowlist.grants.iter().filter_map(narrowed).collect()
    }

    /// What it holds this team to. In monitor mode that is nothing.
    pub fn enforces(&self, allowlist: &Allowlist) -> Enforcement {
        if allowlist.is_enforced() {
            self.enforcement
        } else {
            Enforcement::NONE
        }
    }
}
