//! What git knows of a folder, read from its files. Running git would run what a repository
//! configures.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use mcpolicy_policy::allowlist::repository_name;
use mcpolicy_policy::inventory::is_commit;

use crate::text_file::TextFile;

pub struct Repository {
    pub root: PathBuf,
    git_dir: PathBuf,
    tracked: OnceCell<Option<Vec<String>>>,
    name: OnceCell<Option<String>>,
}

impl Repository {
    /// The repository whose work tree begins in this folder.
    pub fn at(folder: &Path) -> Option<Self> {
        let dot_git = folder.join(".git");
        let git_dir = if std::fs::metadata(&dot_git).ok()?.is_dir() {
            dot_git
        } else {
            folder.join(
                TextFile::read(&dot_git)
                    .ok()?
                    .text
                    .strip_prefix("gitdir:")?
                    .trim(),
            )
        };
        Some(Self {
            root: folder.to_owned(),
            git_dir,
            tracked: OnceCell::new(),
            name: OnceCell::new(),
        })
    }

    fn read(&self, name: impl AsRef<Path>) -> Option<String> {
        TextFile::read(&self.git_dir.join(name))
            .ok()
            .map(|file| file.text.trim().to_owned())
    }

    /// A file that all of a repository's work trees share.
    fn read_shared(&self, name: &str) -> Option<String> {
        self.read(Path::new(&self.read("commondir").unwrap_or_default()).join(name))
    }

    /// The commit that `HEAD` or a reference points at.
    fn commit_of(&self, target: &str) -> Option<String> {
        let Some(name) = target.strip_prefix("ref: ") else {
            return is_commit(target).then(|| target.into());
        };
        let packed = || {
            self.read_shared("packed-refs")?
                .lines()
                .find_map(|line| Some(line.strip_suffix(name)?.strip_suffix(' ')?.to_owned()))
        };
        self.read_shared(name)
            .or_else(packed)
            .filter(|commit| is_commit(commit))
    }

    pub fn commit(&self) -> Option<String> {
        self.commit_of(&self.read("HEAD")?)
    }

    /// Whether the branch that is checked out is the default one of `origin` or, if git has not
    /// noted that, a usual one.
    pub fn is_on_default_branch(&self) -> bool {
        let head = self.read("HEAD").unwrap_or_default();
        let branch = head.strip_prefix("ref: refs/heads/");
        match self.read_shared("refs/remotes/origin/HEAD") {
            Some(default) if branch.is_some() => {
                default.strip_prefix("ref: refs/remotes/origin/") == branch
            }
            Some(default) => self
                .commit_of(&default)
                .is_some_and(|commit| commit == head),
            None => matches!(branch, Some("main" | "master")),
        }
    }

    /// The name of its `origin`.
    pub fn name(&self) -> Option<&str> {
        let read = || {
            let config = self.read_shared("config")?;
            let section = config
                .split_once("[remote \"origin\"]")?
                .1
                .lines()
                .take_while(|line| !line.trim().starts_with('['));
            section
                .filter_map(|line| line.split_once('='))
                .find(|(key, _)| key.trim() == "url")
                .map(|(_, url)| repository_name(url))
        };
        self.name.get_or_init(read).as_deref()
    }

    /// The tracked paths, in order and relative to the root. None if the index cannot be read.
    pub fn tracked(&self) -> Option<&[String]> {
        self.tracked.get_or_init(|| self.read_index()).as_deref()
    }

    /// Those at or below a path.
    pub fn tracked_under(&self, path: &Path) -> Option<impl Iterator<Item = &str>> {
        let tracked = self.tracked()?;
        let prefix = crate::find_configs::slashed(path.strip_prefix(&self.root).ok()?);
        let start = tracked.partition_point(|other| *other < prefix);
        let length = tracked[start..].partition_point(|other| other.starts_with(&prefix));
        let is_below = move |other: &&str| {
            other.len() == prefix.len() || other.as_bytes()[prefix.len()] == b'/'
        };
        Some(
            tracked[start..start + length]
                .iter()
                .map(String::as_str)
                .filter(is_below),
        )
    }

    fn read_index(&self) -> Option<Vec<String>> {
        let path = self.git_dir.join("index");
        if !path.exists() {
            return Some(Vec::new());
        }
        let index = gix_index::File::at(
            path.is_file().then_some(path)?,
            gix_hash::Kind::Sha1,
            true,
            Default::default(),
        )
        .ok()?;
        let mut paths: Vec<_> = index
            .entries()
            .iter()
            .map(|entry| entry.path(&index).to_string())
            .collect();
        paths.sort_unstable();
        Some(paths)
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Whether the CI system says that it is building the default branch. None if it does not say.
pub fn ci_builds_default_branch() -> Option<bool> {
    if let Some(default) = variable("CI_DEFAULT_BRANCH") {
        return Some(variable("CI_COMMIT_BRANCH") == Some(default));
    }
    // `pull_request_target` and a merge queue run under the name of the branch that they aim at.
    if !["push", "schedule", "workflow_dispatch"].contains(&&*variable("GITHUB_EVENT_NAME")?) {
        return Some(false);
    }
    let event: serde_json::Value =
        serde_json::from_slice(&std::fs::read(variable("GITHUB_EVENT_PATH")?).ok()?).ok()?;
    Some(
        variable("GITHUB_REF")?
            == format!(
                "refs/heads/{}",
                event["repository"]["default_branch"].as_str()?
            ),
    )
}

/// The repository that the CI system says it is building.
pub fn ci_repository() -> Option<String> {
    let github = variable("GITHUB_REPOSITORY").map(|name| match variable("GITHUB_SERVER_URL") {
        Some(server) => format!("{server}/{name}"),
        None => name,
    });
    github
        .or_else(|| variable("CI_PROJECT_URL"))
        .or_else(|| variable("CI_PROJECT_PATH"))
        .map(|name| repository_name(&name))
}
