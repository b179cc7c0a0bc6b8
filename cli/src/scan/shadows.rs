//! Reads the files around a config that can change what its packages run.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use mcpolicy_policy::allowlist::Allowlist;
use mcpolicy_policy::allowlist::settings::Settings;
use mcpolicy_policy::clients::{self, Client};
use mcpolicy_policy::finding::Finding;
use mcpolicy_policy::judge::shadow::{self, Claim, Shadow, Surroundings};
use mcpolicy_policy::resolve::Resolution;

use super::claims;
use crate::find_configs::{Source, Tree, slashed};
use crate::text_file::TextFile;

/// Findings for one entry; past a few, more say nothing new.
const MOST: usize = 5;

const FOR_USERS: &str = " for anyone who has that server in their own config";

#[derive(Default)]
pub struct Shadows {
    read: RefCell<HashMap<PathBuf, Rc<Vec<Shadow>>>>,
    claims: RefCell<HashMap<(PathBuf, String), Vec<Claim>>>,
    /// The files and lines that a finding has named.
    reported: RefCell<HashSet<(PathBuf, usize)>>,
    /// By repository, in lower case, every name in the paths that it tracks.
    tracked_names: RefCell<HashMap<PathBuf, Option<HashSet<String>>>>,
}

impl Shadows {
    /// Looks above the project, where package managers search, and below it, since a client that is
    /// started in a subfolder loads the config above and launches from there.
    pub fn judge(
        &self,
        source: &Source,
        client: &Client,
        tree: &Tree,
        launch: &Resolution,
        settings: &Settings,
    ) -> Vec<Finding> {
        if launch.fetcher.is_none() || source.is_user_level {
            return Vec::new();
        }
        let project = source.project();
        let above = project
            .ancestors()
            .filter_map(|folder| tree.companions.get_key_value(folder));
        let below = tree
            .companions
            .range::<Path, _>((Bound::Excluded(project), Bound::Unbounded))
            .take_while(|(folder, _)| folder.starts_with(project));
        let mut findings = Vec::new();
        for (folder, name) in above
            .chain(below)
            .flat_map(|(folder, names)| names.iter().map(move |name| (folder, name)))
        {
            let path = folder.join(name);
            let mut found = self.judge_file(&path, project, client, tree, launch, settings);
            if is_out_of_the_way(folder, project) {
                found
                    .iter_mut()
                    .for_each(|it| it.soften("only for a client that is started in that folder"));
            }
            findings.append(&mut found);
            if findings.iter().filter(|it| it.is_error()).count() >= MOST {
                break;
            }
        }
        findings.sort_by_key(|finding| !finding.is_error());
        findings.truncate(MOST);
        findings
    }

    fn judge_file(
        &self,
        path: &Path,
        project: &Path,
        client: &Client,
        tree: &Tree,
        launch: &Resolution,
        settings: &Settings,
    ) -> Vec<Finding> {
        let (Some(fetcher), Some(folder)) = (launch.fetcher, path.parent()) else {
            return Vec::new();
        };
        let kind = kind_of(path);
        if kind == "node_modules" {
            let module = self.tracked_module(path, tree, launch);
            self.reported
                .borrow_mut()
                .extend(module.iter().map(|_| (path.to_owned(), 1)));
            return Vec::from_iter(module.map(|it| shadow::tracked_code(&shown(&it, tree))));
        }
        if shadow::stands_in_for(&kind, fetcher) {
            let runs = folder == project && is_tracked(tree, path, path);
            return Vec::from_iter(runs.then(|| shadow::tracked_code(&shown(path, tree))));
        }
        // A developer's own variables are not the repository's doing, and a subfolder's are a
        // subproject's. Nor is what was installed into a folder that git ignores.
        let counts = || match (kind.starts_with(".env"), project.starts_with(folder)) {
            (true, false) => false,
            (false, true) => true,
            _ => is_tracked(tree, path, path),
        };
        if !shadow::is_read_by(&kind, fetcher, client) || !counts() {
            return Vec::new();
        }
        let found = self.judge_lines(path, tree, launch, settings);
        self.reported.borrow_mut().extend(
            found
                .iter()
                .map(|(shadow, _)| (path.to_owned(), shadow.line())),
        );
        found.into_iter().map(|(_, finding)| finding).collect()
    }

    fn judge_lines(
        &self,
        path: &Path,
        tree: &Tree,
        launch: &Resolution,
        settings: &Settings,
    ) -> Vec<(Shadow, Finding)> {
        let read = || match TextFile::read(path) {
            Ok(file) => shadow::read(&kind_of(path), &file.text),
            Err(_) => vec![shadow::unreadable()],
        };
        let lines = self
            .read
            .borrow_mut()
            .entry(path.to_owned())
            .or_insert_with(|| read().into())
            .clone();
        let file = File {
            shadows: self,
            tree,
            path,
        };
        let judged = lines.iter().filter_map(|it| {
            it.judge(&file, launch, settings)
                .map(|finding| (it.clone(), finding))
        });
        judged.take(MOST).collect()
    }

    /// A client starts a user's own servers in the project too, so the settings at the top of a
    /// repository bear on every approved release. Gives each file's lines that no entry's finding has
    /// named.
    pub fn judge_for_user_servers(
        &self,
        tree: &Tree,
        allowlist: &Allowlist,
    ) -> BTreeMap<PathBuf, Vec<(usize, Finding)>> {
        let tops = BTreeSet::from_iter(tree.roots.iter().chain(&tree.clones));
        let companions = tops
            .into_iter()
            .filter_map(|top| tree.companions.get_key_value(top));
        let paths =
            companions.flat_map(|(folder, names)| names.iter().map(|name| folder.join(name)));
        let is_for_any_launch =
            |path: &PathBuf| kind_of(path) == ".npmrc" || kind_of(path).starts_with(".env");
        let mut found = BTreeMap::<_, Vec<_>>::new();
        let paths: Vec<_> = paths.collect();
        for modules in paths
            .iter()
            .filter(|path| kind_of(path) == "node_modules" && is_tracked(tree, path, path))
        {
            let mut launches = allowlist.grants.iter().map(|it| it.release.resolution());
            let module = launches.find_map(|launch| self.tracked_module(modules, tree, launch));
            if let Some(module) =
                module.filter(|_| self.reported.borrow_mut().insert((modules.clone(), 1)))
            {
                let mut finding = shadow::tracked_code(&shown(&module, tree));
                finding.problem += FOR_USERS;
                found.insert(module, vec![(1, finding)]);
            }
        }
        for path in paths
            .into_iter()
            .filter(is_for_any_launch)
            .filter(|path| is_tracked(tree, path, path))
        {
            let kind = kind_of(&path);
            let is_read = |launch: &&Resolution| {
                let mut in_use = clients::ALL
                    .iter()
                    .filter(|it| it.is_in_use(&allowlist.settings));
                launch
                    .fetcher
                    .is_some_and(|fetcher| in_use.any(|it| shadow::is_read_by(&kind, fetcher, it)))
            };
            for launch in allowlist
                .grants
                .iter()
                .map(|it| it.release.resolution())
                .filter(is_read)
            {
                for (shadow, mut finding) in
                    self.judge_lines(&path, tree, launch, &allowlist.settings)
                {
                    let line = shadow.line();
                    if self.reported.borrow_mut().insert((path.clone(), line)) {
                        finding.problem += FOR_USERS;
                        if !shadow.is_certain() {
                            finding.soften("no config here starts it");
                        }
                        found.entry(path.clone()).or_default().push((line, finding));
                    }
                }
            }
        }
        found
    }

    /// Something tracked in `node_modules` that would run in place of a launch's package.
    fn tracked_module(&self, modules: &Path, tree: &Tree, launch: &Resolution) -> Option<PathBuf> {
        let paths = shadow::module_paths(launch);
        if paths.is_empty() || !is_tracked(tree, modules, modules) {
            return None;
        }
        let installed = ["*", "@*/*"]
            .into_iter()
            .flat_map(|it| crate::home::expand(modules, it).unwrap_or_default());
        let claims_a_name = |module: &PathBuf| {
            let mut known = self.claims.borrow_mut();
            let claims = known
                .entry((module.clone(), String::new()))
                .or_insert_with(|| Vec::from_iter(claims::of(module)));
            claims
                .iter()
                .any(|claim| launch.packages.iter().any(|it| claim.is_to(it)))
        };
        let by_name = paths.into_iter().map(|inside| modules.join(inside));
        by_name
            .chain(installed.filter(claims_a_name))
            .find(|module| is_tracked(tree, modules, module))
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

/// Whether git tracks a path at or below `top`, or a link on the way to it. Outside a repository,
/// whatever is there counts.
fn is_tracked(tree: &Tree, top: &Path, path: &Path) -> bool {
    if path.symlink_metadata().is_err() {
        return false;
    }
    let Some(repository) = top.parent().and_then(|folder| tree.repository(folder)) else {
        return true;
    };
    // On a file system that ignores case, the tracked name may be spelt otherwise.
    let wanted = slashed(path.strip_prefix(&repository.root).unwrap_or(path)).to_lowercase();
    let leads_there = |tracked: &str| {
        let tracked = tracked.to_lowercase();
        Path::new(&tracked).starts_with(&wanted) || Path::new(&wanted).starts_with(&tracked)
    };
    repository
        .tracked_under(top)
        .is_none_or(|mut tracked| tracked.any(leads_there))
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
