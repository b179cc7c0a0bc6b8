//! What git knows of a folder, read from its files. Running git would run what a repository
//! configures.

mod ci;
mod reftable;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use gix_index::entry::{Flags, Mode};
use mcpolicy_policy::allowlist::repository_name;
use mcpolicy_policy::inventory::is_commit;

pub use ci::{ci_builds_default_branch, ci_repository};

use crate::text_file::TextFile;

pub struct Repository {
    pub root: PathBuf,
    git_dir: PathBuf,
    index: OnceCell<Option<Index>>,
    name: OnceCell<Option<String>>,
}

#[derive(Default)]
struct Index {
    /// In order, and relative to the root.
    tracked: Vec<String>,
    /// Those that may be missing from the work tree by design.
    optional: Vec<(String, Absence)>,
    /// For each of `tracked`, its content's id, unless it is no plain file.
    blobs: Vec<Option<gix_hash::ObjectId>>,
}

/// How a file in the work tree stands to what git has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Same,
    Edited,
    Untracked,
}

/// Why something that git has is not in the work tree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Absence {
    Everything,
    SparseFile,
    SparseFolder,
    Submodule,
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
            index: OnceCell::new(),
            name: OnceCell::new(),
        })
    }

    fn read(&self, name: impl AsRef<Path>) -> Option<String> {
        TextFile::read(&self.git_dir.join(name))
            .ok()
            .map(|file| file.text.trim().to_owned())
    }

    /// The git folder that all of a repository's work trees share.
    fn shared_dir(&self) -> PathBuf {
        self.git_dir
            .join(self.read("commondir").unwrap_or_default())
    }

    fn read_shared(&self, name: &str) -> Option<String> {
        let file = TextFile::read(&self.shared_dir().join(name)).ok()?;
        Some(file.text.trim().to_owned())
    }

    /// With `reftable`, the file only holds a name that no branch can have.
    fn head(&self) -> Option<String> {
        reftable::find(&self.git_dir, "HEAD").or_else(|| self.read("HEAD"))
    }

    fn reference(&self, name: &str) -> Option<String> {
        let packed = || {
            self.read_shared("packed-refs")?
                .lines()
                .find_map(|line| Some(line.strip_suffix(name)?.strip_suffix(' ')?.to_owned()))
        };
        self.read_shared(name)
            .or_else(packed)
            .or_else(|| reftable::find(&self.shared_dir(), name))
    }

    /// The commit that `HEAD` or a reference points at.
    fn commit_of(&self, target: &str) -> Option<String> {
        let commit = match target.strip_prefix("ref: ") {
            Some(name) => self.reference(name)?,
            None => target.into(),
        };
        is_commit(&commit).then_some(commit)
    }

    pub fn commit(&self) -> Option<String> {
        self.commit_of(&self.head()?)
    }

    /// Whether the branch that is checked out is the default one of `origin` or, if git has not
    /// noted that, a usual one.
    pub fn is_on_default_branch(&self) -> bool {
        let head = self.head().unwrap_or_default();
        let branch = head.strip_prefix("ref: refs/heads/");
        match self.reference("refs/remotes/origin/HEAD") {
            Some(default) if branch.is_some() => {
                default.strip_prefix("ref: refs/remotes/origin/") == branch
            }
            Some(default) => self
                .commit_of(&default)
                .is_some_and(|commit| commit == head),
            None => matches!(branch, Some("main" | "master")),
        }
    }

    /// Whether its branch is known to be at another commit than `origin`'s.
    pub fn differs_from_origin(&self) -> bool {
        let head = self.head().unwrap_or_default();
        let branch = head.strip_prefix("ref: refs/heads/");
        let theirs =
            branch.and_then(|it| self.commit_of(&format!("ref: refs/remotes/origin/{it}")));
        theirs.is_some_and(|commit| Some(commit) != self.commit())
    }

    /// By git's index, so a change that is staged counts as none. Without an index nothing differs.
    pub fn status(&self, inside: &str) -> Status {
        let Some(index) = self.index().filter(|it| !it.tracked.is_empty()) else {
            return Status::Same;
        };
        let find = |path: &str| index.tracked.binary_search_by(|it| it.as_str().cmp(path));
        let Ok(at) = find(inside) else {
            // A submodule or a link stands for what is below it, and a folder for what is in it.
            let mut folders = inside.match_indices('/').map(|(at, _)| &inside[..at]);
            let is_known = folders.any(|it| find(it).is_ok()) || self.root.join(inside).is_dir();
            return if is_known {
                Status::Same
            } else {
                Status::Untracked
            };
        };
        let is_edited = |id: gix_hash::ObjectId| {
            let bytes = std::fs::read(self.root.join(inside)).unwrap_or_default();
            // Git may have changed the line ends on checking it out.
            let without_returns =
                || Vec::from_iter(bytes.iter().copied().filter(|it| *it != b'\r'));
            !is_blob(id, &bytes) && !is_blob(id, &without_returns())
        };
        if index.blobs[at].is_some_and(is_edited) {
            Status::Edited
        } else {
            Status::Same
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
        Some(&self.index()?.tracked)
    }

    /// What is not checked out, relative to the root.
    pub fn absent(&self) -> Vec<(&str, Absence)> {
        let holds_nothing = |folder: &Path| {
            let mut entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
            entries.all(|entry| entry.file_name() == ".git")
        };
        let has_history =
            || self.commit().is_some() || !holds_nothing(&self.git_dir.join("objects/pack"));
        let is_unfilled = match self.git_dir.join("index").exists() {
            true => holds_nothing(&self.root) && self.tracked().is_some_and(|it| !it.is_empty()),
            false => has_history(),
        };
        if is_unfilled {
            return vec![("", Absence::Everything)];
        }
        let is_absent = |(path, why): &&(String, Absence)| match why {
            Absence::Submodule => holds_nothing(&self.root.join(path)),
            _ => !self.root.join(path).exists(),
        };
        let optional = self.index().into_iter().flat_map(|index| &index.optional);
        optional
            .filter(is_absent)
            .map(|(path, why)| (path.as_str(), *why))
            .collect()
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

    fn index(&self) -> Option<&Index> {
        self.index.get_or_init(|| self.read_index()).as_ref()
    }

    fn read_index(&self) -> Option<Index> {
        let path = self.git_dir.join("index");
        if !path.exists() {
            // A work tree that was copied without its git folder says nothing of what is tracked.
            return self.git_dir.join("HEAD").exists().then(Index::default);
        }
        let config = self.read_shared("config").unwrap_or_default();
        let is_sha256 = config
            .lines()
            .any(|line| line.to_lowercase().contains("objectformat") && line.contains("sha256"));
        let hash = if is_sha256 {
            gix_hash::Kind::Sha256
        } else {
            gix_hash::Kind::Sha1
        };
        let file = gix_index::File::at(
            path.is_file().then_some(path)?,
            hash,
            true,
            Default::default(),
        )
        .ok()?;
        let (mut index, mut all) = (Index::default(), Vec::new());
        for entry in file.entries() {
            let path = entry.path(&file).to_string();
            let absence = match entry.mode {
                mode if mode.is_submodule() => Some(Absence::Submodule),
                mode if mode.is_sparse() => Some(Absence::SparseFolder),
                _ => entry
                    .flags
                    .contains(Flags::SKIP_WORKTREE)
                    .then_some(Absence::SparseFile),
            };
            index
                .optional
                .extend(absence.map(|why| (path.clone(), why)));
            let is_file =
                [Mode::FILE, Mode::FILE_EXECUTABLE].contains(&entry.mode) && absence.is_none();
            all.push((path, is_file.then_some(entry.id)));
        }
        all.sort_unstable();
        (index.tracked, index.blobs) = all.into_iter().unzip();
        Some(index)
    }
}

fn is_blob(id: gix_hash::ObjectId, bytes: &[u8]) -> bool {
    let mut hasher = gix_hash::hasher(id.kind());
    hasher.update(format!("blob {}\0", bytes.len()).as_bytes());
    hasher.update(bytes);
    hasher.try_finalize().is_ok_and(|own| own == id)
}
