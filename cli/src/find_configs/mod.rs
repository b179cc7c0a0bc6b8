//! Finds the config files in a tree, and the files beside them that can change what a package runs.
//! No ignore file is read: the tree has no say in what is scanned.

mod source;
mod unread;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use anyhow::Context;
use globset::{Glob, GlobSet, GlobSetBuilder};
use mcpolicy_policy::clients::files::Format;
use mcpolicy_policy::judge::shadow;

pub use source::{Source, format_of};

use crate::git::Repository;

/// Folders of installed dependencies, in which only tracked files count.
const DEPENDENCY_FOLDERS: [&str; 2] = ["node_modules", "site-packages"];
/// How far below a client's folder its files stand. Only agents may be deeper.
const LINK_DEPTH: usize = 3;

#[derive(clap::Args)]
pub struct SearchArgs {
    /// Folders to search, or files to read whatever they are called [default: the current folder]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Read the user-level files of every client
    #[arg(long)]
    home: bool,
    /// Skip the files and folders that match, such as `fixtures` or `tests/**/*.json`
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
}

#[derive(Default)]
pub struct Tree {
    /// The folders that were searched.
    pub roots: Vec<PathBuf>,
    /// The work trees that begin inside those.
    pub clones: Vec<PathBuf>,
    pub sources: Vec<Source>,
    pub skipped: Vec<String>,
    /// By folder, the names of its `node_modules` and of the files that [`shadow`] knows.
    pub companions: BTreeMap<PathBuf, Vec<String>>,
    repositories: std::cell::RefCell<HashMap<PathBuf, Option<Rc<Repository>>>>,
    /// How the user named each of the roots.
    shown_roots: Vec<PathBuf>,
    known: HashSet<PathBuf>,
    followed: HashSet<(PathBuf, String)>,
    excluded: GlobSet,
}

pub fn slashed(path: &Path) -> String {
    let text = path.to_string_lossy();
    if cfg!(windows) {
        text.replace('\\', "/")
    } else {
        text.into_owned()
    }
}

/// A path without its `.` and `..` parts.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if tidy.file_name().is_some() => drop(tidy.pop()),
            other => tidy.push(other),
        }
    }
    tidy
}

/// A searched folder: where it is, and how the user named it.
struct Root {
    path: PathBuf,
    shown: PathBuf,
}

impl Root {
    fn show(&self, path: &Path) -> String {
        match path.strip_prefix(&self.path) {
            Ok(inside) if inside.as_os_str().is_empty() => slashed(&self.shown),
            inside => slashed(&self.shown.join(inside.unwrap_or(path))),
        }
    }
}

impl SearchArgs {
    pub fn discover(&self) -> anyhow::Result<Tree> {
        let mut excluded = GlobSetBuilder::new();
        for pattern in &self.exclude {
            let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
            let pattern = if pattern.contains('/') {
                pattern.to_owned()
            } else {
                format!("**/{pattern}")
            };
            excluded.add(Glob::new(&pattern).context("`--exclude` is not a glob")?);
        }
        let mut tree = Tree {
            excluded: excluded.build()?,
            ..Tree::default()
        };
        let here = [PathBuf::from(".")];
        for given in if self.paths.is_empty() && !self.home {
            &here[..]
        } else {
            &self.paths
        } {
            given
                .symlink_metadata()
                .with_context(|| format!("cannot read `{}`", given.display()))?;
            let mut root = Root {
                path: tidy(&std::path::absolute(given)?),
                shown: tidy(given),
            };
            // After a link, `..` is not where the name suggests.
            if given.components().any(|part| part == Component::ParentDir) {
                root.path = given.canonicalize().unwrap_or(root.path);
            }
            let start = if given.is_dir() {
                tree.walk(&root, &root.path, usize::MAX);
                tree.report_unread(&root);
                tree.roots.push(root.path.clone());
                tree.shown_roots.push(root.shown);
                root.path
            } else {
                let format = format_of(&root.path);
                let source = Source::new(root.path, slashed(&root.shown), format);
                let project = source.project().to_owned();
                tree.add(source);
                project
            };
            tree.look_above(&start);
        }
        let user_files = self.home.then(crate::home::files).transpose()?;
        for file in user_files.into_iter().flatten() {
            let mut source = Source::new(file.path.clone(), slashed(&file.path), Some(file.format));
            (source.is_user_level, source.is_installed) = (true, file.is_installed);
            tree.add(source);
        }
        tree.sources.sort_by(|a, b| a.shown.cmp(&b.shown));
        tree.skipped.sort();
        for path in &tree.skipped {
            crate::tell(
                "note",
                &format!("skipped `{path}`, which `--exclude` matches"),
            );
        }
        Ok(tree)
    }
}

impl Tree {
    fn add(&mut self, source: Source) {
        if self.known.insert(source.path.clone()) {
            self.sources.push(source);
        }
    }

    /// Adds a file that a plugin's manifest names for its servers.
    pub fn include(&mut self, manifest: usize, relative: &str) {
        let source = self.sources[manifest].included(relative);
        // A file that is another client's too has been read for that client's keys alone.
        let is_read = |other: &Source| {
            other.path == source.path && other.format.is_none_or(|it| it.layout.flat)
        };
        if self.known.insert(source.path.clone()) || !self.sources.iter().any(is_read) {
            self.sources.push(source);
        }
    }

    /// A path in a searched folder, as the user would write it.
    pub fn show(&self, path: &Path) -> String {
        let mut roots = self.roots.iter().zip(&self.shown_roots);
        let shown = roots.find_map(|(root, shown)| Some(shown.join(path.strip_prefix(root).ok()?)));
        slashed(shown.as_deref().unwrap_or(path))
    }

    /// All that a change under test could have written: what is searched, and the repositories
    /// around that.
    pub fn checkouts(&self) -> Vec<PathBuf> {
        let is_named = |it: &&Source| {
            !it.is_user_level && !self.roots.iter().any(|root| it.path.starts_with(root))
        };
        let named = self.sources.iter().filter(is_named).map(Source::project);
        let places = self.roots.iter().map(PathBuf::as_path).chain(named);
        let repositories = places
            .filter_map(|place| self.repository(place))
            .map(|it| it.root.clone());
        HashSet::<PathBuf>::from_iter(repositories.chain(self.roots.clone()))
            .into_iter()
            .collect()
    }

    /// The folder outside which a file's links must not lead a write.
    pub fn boundary_of(&self, source: &Source) -> PathBuf {
        let root = self.roots.iter().find(|root| source.path.starts_with(root));
        let start = root.map_or(source.project(), |root| root);
        self.repository(start)
            .map_or(start.to_owned(), |it| it.root.clone())
    }

    /// The repository that a folder is in.
    pub fn repository(&self, folder: &Path) -> Option<Rc<Repository>> {
        if let Some(known) = self.repositories.borrow().get(folder) {
            return known.clone();
        }
        let found = Repository::at(folder)
            .map(Rc::new)
            .or_else(|| self.repository(folder.parent()?));
        self.repositories
            .borrow_mut()
            .insert(folder.to_owned(), found.clone());
        found
    }

    /// Package managers also read the folders above, so those are looked at as far as the
    /// repository goes.
    fn look_above(&mut self, start: &Path) {
        let top = self
            .repository(start)
            .map_or(start.to_owned(), |repository| repository.root.clone());
        for folder in start
            .ancestors()
            .take_while(|folder| folder.starts_with(&top))
        {
            if !self.companions.contains_key(folder)
                && !self.roots.iter().any(|root| root == folder)
            {
                let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
                let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
                let names =
                    names.filter(|name| name == "node_modules" || shadow::could_matter(name));
                self.companions.insert(folder.to_owned(), names.collect());
            }
        }
    }

    fn is_excluded(&self, root: &Root, path: &Path) -> bool {
        !self.excluded.is_empty()
            && (self.excluded.is_match(root.show(path))
                || path
                    .strip_prefix(&root.path)
                    .is_ok_and(|inside| self.excluded.is_match(inside)))
    }

    fn walk(&mut self, root: &Root, start: &Path, depth: usize) {
        let mut entries = walkdir::WalkDir::new(start)
            .min_depth(1)
            .max_depth(depth)
            .into_iter();
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    let path = error.path().unwrap_or(start).to_owned();
                    let why = error
                        .io_error()
                        .map_or_else(|| error.to_string(), ToString::to_string);
                    let (shown, why) = (
                        root.show(&path),
                        format!("the folder cannot be searched: {why}"),
                    );
                    self.add(Source::unreadable(path, shown, why));
                    continue;
                }
            };
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
            if name == ".git" {
                self.clones.extend(path.parent().map(Path::to_owned));
            }
            if !(entry.file_type().is_dir() || (entry.path_is_symlink() && path.is_dir())) {
                self.consider(root, path, &name);
                continue;
            }
            let (is_excluded, holds_dependencies) = (
                self.is_excluded(root, path),
                DEPENDENCY_FOLDERS.contains(&&*name),
            );
            if (name == ".git" || is_excluded || holds_dependencies) && !entry.path_is_symlink() {
                entries.skip_current_dir();
            }
            if is_excluded {
                self.skipped.push(root.show(path));
            } else if holds_dependencies {
                self.search_tracked(root, path, &name);
            } else if entry.path_is_symlink() {
                self.follow(root, path, &name);
            } else if name == "agents" && depth != usize::MAX {
                entries.skip_current_dir();
                self.walk(root, path, usize::MAX);
            }
        }
    }

    /// A link named `.vscode` makes any folder a client's. Other links lead to what is searched in
    /// its own place.
    fn follow(&mut self, root: &Root, link: &Path, name: &str) {
        let is_client_folder = |folder: &Path| {
            folder
                .file_name()
                .and_then(|name| name.to_str())
                .is_some_and(Format::is_client_folder)
        };
        let is_for_agents = |folder: &Path| {
            folder.ends_with("agents") && folder.parent().is_some_and(is_client_folder)
        };
        let agents = link.ancestors().find(|folder| is_for_agents(folder));
        let client_folder = agents.and_then(Path::parent).or(link
            .ancestors()
            .take(LINK_DEPTH)
            .find(|it| is_client_folder(it)));
        if let (Some(client_folder), Ok(target)) = (client_folder, link.canonicalize()) {
            // The place is part of the key, since one target can be a config in one client's folder
            // and not in another's.
            let place = format!("{:?}/{name}", client_folder.file_name());
            if self.followed.insert((target, place)) {
                self.walk(root, link, agents.map_or(LINK_DEPTH, |_| usize::MAX));
            }
        }
    }

    fn search_tracked(&mut self, root: &Root, folder: &Path, name: &str) {
        let Some(parent) = folder.parent() else {
            return;
        };
        if name == "node_modules" {
            self.companions
                .entry(parent.to_owned())
                .or_default()
                .push(name.into());
        }
        let Some(repository) = self.repository(parent) else {
            return;
        };
        let Some(tracked) = repository.tracked_under(folder) else {
            return self.walk(root, folder, usize::MAX);
        };
        for path in tracked
            .filter(|path| Format::at(path).is_some())
            .map(|path| repository.root.join(path))
            .filter(|path| path.exists())
        {
            self.consider(root, &path, "");
        }
    }

    fn consider(&mut self, root: &Root, path: &Path, name: &str) {
        let format = format_of(path);
        if format.is_none() && !shadow::could_matter(name) {
            return;
        }
        if self.is_excluded(root, path) {
            self.skipped.push(root.show(path));
        } else if let (None, Some(folder)) = (format, path.parent()) {
            self.companions
                .entry(folder.to_owned())
                .or_default()
                .push(name.into());
        } else {
            self.add(Source::new(path.to_owned(), root.show(path), format));
        }
    }
}
