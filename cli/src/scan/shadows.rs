//! Reads the files around a config that can change what its packages run.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use mcpolicy_policy::allowlist::Allowlist;
use mcpolicy_policy::allowlist::settings::Settings;
use mcpolicy_policy::clients::Client;
use mcpolicy_policy::finding::Finding;
use mcpolicy_policy::inventory::Sighting;
use mcpolicy_policy::judge::shadow::{self, Claim, Modules, Shadow, Surroundings};
use mcpolicy_policy::resolve::Resolution;

use super::{claims, modules};
use crate::find_configs::{Source, Tree, slashed};
use crate::git::Repository;
use crate::text_file::TextFile;

/// Findings for one entry; past a few, more say nothing new.
const MOST: usize = 5;

/// A file, and a line of it.
type Place = (PathBuf, usize);

#[derive(Default)]
pub struct Shadows {
    read: RefCell<HashMap<PathBuf, Rc<Vec<Shadow>>>>,
    claims: RefCell<HashMap<(PathBuf, String), Vec<Claim>>>,
    modules: RefCell<HashMap<PathBuf, Rc<Modules>>>,
    /// Those that a finding has named.
    reported: RefCell<HashSet<Place>>,
    /// By repository, in lower case, every name in the paths that it tracks.
    tracked_names: RefCell<HashMap<PathBuf, Option<HashSet<String>>>>,
}

/// A launch in a config, and the indexes that are trusted for it.
#[derive(Clone, Copy)]
struct Case<'c> {
    source: &'c Source,
    client: &'c Client,
    tree: &'c Tree,
    launch: &'c Resolution,
    settings: &'c Settings,
}

impl Shadows {
    pub fn judge(
        &self,
        source: &Source,
        client: &Client,
        tree: &Tree,
        launch: &Resolution,
        settings: &Settings,
    ) -> Vec<Finding> {
        let mut findings = Vec::new();
        let mut errors = 0;
        for (place, finding) in self.around(Case {
            source,
            client,
            tree,
            launch,
            settings,
        }) {
            self.reported.borrow_mut().insert(place);
            errors += usize::from(finding.is_error());
            findings.push(finding);
            if errors == MOST {
                break;
            }
        }
        findings.sort_by_key(|finding| !finding.is_error());
        findings.truncate(MOST);
        findings
    }

    /// All that some policy would find, for a report.
    pub fn possible(
        &self,
        source: &Source,
        client: &Client,
        tree: &Tree,
        launch: &Resolution,
    ) -> Vec<Finding> {
        let settings = &Settings::default();
        let found = self.around(Case {
            source,
            client,
            tree,
            launch,
            settings,
        });
        found.map(|(_, finding)| finding).collect()
    }

    /// Looks above the project, where package managers search, and below it, since a client that is
    /// started in a subfolder loads the config above and launches from there.
    fn around(&self, case: Case) -> impl Iterator<Item = (Place, Finding)> {
        let (project, companions) = (case.source.project(), &case.tree.companions);
        let above = project
            .ancestors()
            .filter_map(|folder| companions.get_key_value(folder));
        let below = companions
            .range::<Path, _>((Bound::Excluded(project), Bound::Unbounded))
            .take_while(move |(folder, _)| folder.starts_with(project));
        let can_be_shadowed = case.launch.fetcher.is_some() && !case.source.is_user_level;
        let folders = above.chain(below).take_while(move |_| can_be_shadowed);
        let paths = folders.flat_map(|(folder, names)| names.iter().map(|name| folder.join(name)));
        paths.flat_map(move |path| {
            self.judge_file(&path, case)
                .into_iter()
                .map(move |(line, mut finding)| {
                    if path
                        .parent()
                        .is_some_and(|it| is_out_of_the_way(it, project))
                    {
                        finding.soften("only for a client that is started in that folder");
                    }
                    ((path.clone(), line), finding)
                })
        })
    }

    /// Each finding with its line.
    fn judge_file(&self, path: &Path, case: Case) -> Vec<(usize, Finding)> {
        let Case { tree, launch, .. } = case;
        let (Some(fetcher), Some(folder)) = (launch.fetcher, path.parent()) else {
            return Vec::new();
        };
        let (kind, project) = (kind_of(path), case.source.project());
        let tracked_code = |path: &Path| (1, shadow::tracked_code(&shown(path, tree)));
        if kind == "node_modules" {
            let modules = self.modules_in(path, tree);
            return Vec::from_iter(
                modules
                    .in_place_of(launch)
                    .map(|it| tracked_code(&path.join(it))),
            );
        }
        if shadow::stands_in_for(&kind, fetcher) {
            let runs = folder == project && is_tracked(tree, path);
            return Vec::from_iter(runs.then(|| tracked_code(path)));
        }
        // A developer's own variables are not the repository's doing, and a subfolder's are a
        // subproject's. Nor is what was installed into a folder that git ignores.
        let counts = || match (kind.starts_with(".env"), project.starts_with(folder)) {
            (true, false) => false,
            (false, true) => true,
            _ => is_tracked(tree, path),
        };
        if !shadow::is_read_by(&kind, fetcher, case.client) || !counts() {
            return Vec::new();
        }
        let file = File {
            shadows: self,
            tree,
            path,
        };
        let judge = |line: &Shadow| Some((line.line(), line.judge(&file, launch, case.settings)?));
        self.lines_of(path).iter().filter_map(judge).collect()
    }

    /// Gives each file's lines that bear on users' own servers, and that no entry's finding has named.
    pub fn judge_for_user_servers(
        &self,
        tree: &Tree,
        allowlist: &Allowlist,
    ) -> BTreeMap<PathBuf, Vec<(usize, Finding)>> {
        let is_new = |path: &Path, line| self.reported.borrow_mut().insert((path.to_owned(), line));
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for path in &bearing_on_any_launch(tree) {
            if kind_of(path) == "node_modules" {
                let modules = self.modules_in(path, tree);
                let first = modules.judge_for_user_servers(&shown(path, tree), allowlist);
                if let Some((module, finding)) = first.filter(|_| is_new(path, 1)) {
                    found.insert(path.join(module), vec![(1, finding)]);
                }
                continue;
            }
            let file = File {
                shadows: self,
                tree,
                path,
            };
            let mut lines = shadow::judge_for_user_servers(
                &kind_of(path),
                &self.lines_of(path),
                &file,
                allowlist,
            );
            lines.retain(|(line, _)| is_new(path, *line));
            found.extend((!lines.is_empty()).then(|| (path.clone(), lines)));
        }
        found
    }

    /// The same files, for a report.
    pub fn sight_for_user_servers(
        &self,
        tree: &Tree,
        allowlist: &Allowlist,
    ) -> Vec<(PathBuf, Vec<Sighting>)> {
        let sight = |path: &Path| match &*kind_of(path) {
            "node_modules" => Some(Sighting::of_modules(
                &self.modules_in(path, tree),
                allowlist,
            )),
            kind => Sighting::of_lines(
                kind,
                &self.lines_of(path),
                &File {
                    shadows: self,
                    tree,
                    path,
                },
                allowlist,
            ),
        };
        let paths = bearing_on_any_launch(tree).into_iter();
        paths
            .filter_map(|path| sight(&path).map(|found| (path, vec![found])))
            .collect()
    }

    fn lines_of(&self, path: &Path) -> Rc<Vec<Shadow>> {
        let read = || match TextFile::read(path) {
            Ok(file) => shadow::read(&kind_of(path), &file.text),
            Err(_) => vec![shadow::unreadable()],
        };
        let mut known = self.read.borrow_mut();
        known
            .entry(path.to_owned())
            .or_insert_with(|| read().into())
            .clone()
    }

    fn modules_in(&self, folder: &Path, tree: &Tree) -> Rc<Modules> {
        let list = || match is_tracked(tree, folder) {
            true => modules::tracked(folder, tree),
            false => Modules::default(),
        };
        let mut known = self.modules.borrow_mut();
        known
            .entry(folder.to_owned())
            .or_insert_with(|| list().into())
            .clone()
    }

    /// Whether git tracks anything under a folder of this name. Outside a repository, one in
    /// `folder` counts.
    fn tracks(&self, tree: &Tree, folder: &Path, name: &str) -> bool {
        let Some(repository) = tree.repository(folder) else {
            return folder.join(name).exists();
        };
        let mut known = self.tracked_names.borrow_mut();
        let names = known.entry(repository.root.clone()).or_insert_with(|| {
            Some(
                repository
                    .tracked()?
                    .iter()
                    .flat_map(|path| path.split('/'))
                    .map(str::to_lowercase)
                    .collect(),
            )
        });
        names
            .as_ref()
            .is_none_or(|names| names.contains(&name.to_lowercase()))
    }
}

struct File<'f> {
    shadows: &'f Shadows,
    tree: &'f Tree,
    path: &'f Path,
}

impl Surroundings for File<'_> {
    fn path(&self) -> String {
        shown(self.path, self.tree)
    }

    fn tracks(&self, name: &str) -> bool {
        self.path
            .parent()
            .is_some_and(|folder| self.shadows.tracks(self.tree, folder, name))
    }

    fn packages_at(&self, pattern: &str) -> Vec<Claim> {
        let folder = self.path.parent().unwrap_or(self.path);
        let mut known = self.shadows.claims.borrow_mut();
        known
            .entry((folder.to_owned(), pattern.into()))
            .or_insert_with(|| claims::at(folder, pattern))
            .clone()
    }
}

fn kind_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_ascii_lowercase()
}

/// Whether a folder below the project is one in which people do not work: test data, others' code,
/// or deeper than a workspace's packages.
fn is_out_of_the_way(folder: &Path, project: &Path) -> bool {
    const NAMES: [&str; 7] = [
        "fixtures",
        "__fixtures__",
        "testdata",
        "test",
        "tests",
        "vendor",
        "third_party",
    ];
    folder.strip_prefix(project).is_ok_and(|inside| {
        inside.iter().count() > 2 || inside.iter().any(|name| NAMES.iter().any(|it| name == *it))
    })
}

/// The tracked files at the top of each repository that bear on launches which they do not name.
fn bearing_on_any_launch(tree: &Tree) -> Vec<PathBuf> {
    let tops = BTreeSet::from_iter(tree.roots.iter().chain(&tree.clones));
    let companions = tops
        .into_iter()
        .filter_map(|top| tree.companions.get_key_value(top));
    let paths = companions.flat_map(|(folder, names)| names.iter().map(|name| folder.join(name)));
    let bears = |kind: &str| kind == "node_modules" || shadow::bears_on_any_launch(kind);
    paths
        .filter(|path| bears(&kind_of(path)) && is_tracked(tree, path))
        .collect()
}

/// Whether git tracks a path, or anything below it. Outside a repository, whatever is there counts.
fn is_tracked(tree: &Tree, path: &Path) -> bool {
    let repository = path.parent().and_then(|folder| tree.repository(folder));
    let has_it = |repository: Rc<Repository>| {
        repository
            .tracked_under(path)
            .is_none_or(|mut it| it.next().is_some())
    };
    path.symlink_metadata().is_ok() && repository.is_none_or(has_it)
}

fn shown(path: &Path, tree: &Tree) -> String {
    let top = path
        .parent()
        .and_then(|folder| tree.repository(folder))
        .map(|repository| repository.root.clone());
    slashed(
        tree.roots
            .iter()
            .chain(&top)
            .find_map(|root| path.strip_prefix(root).ok())
            .unwrap_or(path),
    )
}
