//! Sorts what a scan found by repository, for `--report`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use mcpolicy_policy::allowlist::Teams;
use mcpolicy_policy::inventory::{Kind, Report, Sighting};

use crate::find_configs::{Tree, slashed};
use crate::git::{self, Absence, Status};

/// One report for each repository that was searched, also if it has no server. `in_ci` is the
/// repository that the credential or the CI system names.
pub fn reports(
    tree: &Tree,
    team: &Teams,
    in_ci: Option<&str>,
    found: Vec<(PathBuf, Vec<Sighting>)>,
) -> Vec<Report> {
    let mut sorter = Sorter {
        tree,
        team,
        in_ci,
        built: None,
        reports: BTreeMap::new(),
        edited: BTreeSet::new(),
    };
    sorter.built = in_ci
        .and(std::env::current_dir().ok())
        .and_then(|here| sorter.root_of(&here));
    for folder in tree.roots.iter().chain(&tree.clones) {
        sorter.add(folder, &[]);
    }
    for (path, servers) in &found {
        sorter.add(path, servers);
    }
    for (root, report) in &mut sorter.reports {
        leave_out_the_absent(report, root, tree);
        report.replaces.retain(|_| !sorter.edited.contains(root));
    }
    sorter.reports.into_values().collect()
}

struct Sorter<'s> {
    tree: &'s Tree,
    team: &'s Teams,
    in_ci: Option<&'s str>,
    /// The root of the repository that CI names. In a folder of clones, that is the one around them.
    built: Option<PathBuf>,
    reports: BTreeMap<PathBuf, Report>,
    /// Those in which a config is not as it was committed.
    edited: BTreeSet<PathBuf>,
}

impl Sorter<'_> {
    fn root_of(&self, path: &Path) -> Option<PathBuf> {
        let searched = || {
            self.tree
                .roots
                .iter()
                .find(|root| path.starts_with(root))
                .cloned()
        };
        self.tree
            .repository(path)
            .map(|clone| clone.root.clone())
            .or_else(searched)
    }

    /// The searched repository of which this one is a submodule. Its scan fails by what this one has.
    fn parent_of(&self, root: &Path) -> Option<PathBuf> {
        let is_searched = self
            .tree
            .roots
            .iter()
            .any(|it| root.starts_with(it) && root != it);
        let parent = self
            .tree
            .repository(root.parent().filter(|_| is_searched)?)?;
        let is_submodule = parent.tracked_under(root)?.next().is_some();
        is_submodule.then(|| parent.root.clone())
    }

    fn add(&mut self, path: &Path, servers: &[Sighting]) {
        let roots: Vec<_> =
            std::iter::successors(self.root_of(path), |root| self.parent_of(root)).collect();
        let taken = roots
            .iter()
            .filter_map(|root| self.add_to(root, path, servers))
            .count();
        if taken == 0 && servers.iter().any(Sighting::is_server) {
            let why = format!(
                "`{}` is not reported: no repository with an `origin` has it",
                path.display()
            );
            crate::tell("warning", &why);
        }
    }

    /// None if the repository has no name.
    fn add_to(&mut self, root: &Path, path: &Path, servers: &[Sighting]) -> Option<()> {
        let (clone, is_built) = (
            self.tree.repository(root),
            self.built.as_deref() == Some(root),
        );
        let name = self
            .in_ci
            .filter(|_| is_built)
            .or_else(|| clone.as_ref()?.name())?;
        let report = self
            .reports
            .entry(root.to_owned())
            .or_insert_with(|| Report {
                commit: clone.as_ref().and_then(|clone| clone.commit()),
                ..Report::new(Kind::Repository, name.into(), self.team.clone())
            });
        let inside = slashed(path.strip_prefix(root).unwrap_or(path));
        let is_default = || {
            let in_git = || {
                clone.as_ref().is_some_and(|clone| {
                    clone.is_on_default_branch() && !clone.differs_from_origin()
                })
            };
            is_built
                .then(git::ci_builds_default_branch)
                .flatten()
                .unwrap_or_else(in_git)
        };
        if !report.replaces_path(&inside) && is_default() {
            report.replaces.push(inside.clone());
        }
        let status = clone
            .as_ref()
            .filter(|_| path != root)
            .map_or(Status::Same, |it| it.status(&inside));
        self.edited
            .extend((status == Status::Edited).then(|| root.to_owned()));
        let is_untracked = status == Status::Untracked;
        report.servers.extend(servers.iter().map(|it| Sighting {
            path: inside.clone(),
            is_untracked,
            ..it.clone()
        }));
        Some(())
    }
}

/// A checkout that lacks a config says nothing of it, and so replaces only the files that it has.
fn leave_out_the_absent(report: &mut Report, root: &Path, tree: &Tree) {
    let is_unread = |it: &Sighting| it.subject == "file:syntax";
    let Some(clone) = tree
        .repository(root)
        .filter(|_| report.servers.iter().any(is_unread))
    else {
        return;
    };
    let absent = clone.absent();
    let is_absent = |it: &Sighting| {
        let mut places = absent.iter().filter(|(_, why)| *why != Absence::Submodule);
        is_unread(it) && places.any(|(place, _)| Path::new(&it.path).starts_with(place))
    };
    if report.servers.iter().any(is_absent) {
        report.servers.retain(|it| !is_absent(it));
        let present = report.servers.iter().map(|it| it.path.clone());
        report.replaces = present.filter(|path| report.replaces_path(path)).collect();
    }
}
