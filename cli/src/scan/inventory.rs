//! Sorts what a scan found by repository, for `--report`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use mcpolicy_policy::allowlist::Teams;
use mcpolicy_policy::inventory::{Kind, Report, Sighting};

use crate::find_configs::{Tree, slashed};
use crate::git;

/// One report for each repository that was searched, also if it has no server. `in_ci` is the
/// repository that the credential or the CI system names.
pub fn reports(
    tree: &Tree,
    team: &Teams,
    in_ci: Option<&str>,
    found: Vec<(PathBuf, Vec<Sighting>)>,
) -> Vec<Report> {
    let root_of = |path: &Path| {
        let searched = || {
            tree.roots
                .iter()
                .find(|root| path.starts_with(root))
                .cloned()
        };
        tree.repository(path)
            .map(|clone| clone.root.clone())
            .or_else(searched)
    };
    // In a folder of clones, CI's name is that of the repository around them, if there is one.
    let built = std::env::current_dir().ok().and_then(|here| root_of(&here));
    let mut reports = BTreeMap::<PathBuf, Report>::new();
    let places = tree
        .roots
        .iter()
        .chain(&tree.clones)
        .map(|folder| (folder.clone(), Vec::new()));
    for (path, servers) in places.chain(found) {
        let Some(root) = root_of(&path) else { continue };
        let (clone, is_built) = (
            tree.repository(&root),
            in_ci.is_some() && built.as_ref() == Some(&root),
        );
        let Some(name) = in_ci
            .filter(|_| is_built)
            .or_else(|| clone.as_ref()?.name())
        else {
            if servers.iter().any(Sighting::is_server) {
                crate::tell(
                    "warning",
                    &format!(
                        "`{}` is not reported: no repository with an `origin` has it",
                        path.display()
                    ),
                );
            }
            continue;
        };
        let report = reports.entry(root.clone()).or_insert_with(|| Report {
            commit: clone.as_ref().and_then(|clone| clone.commit()),
            ..Report::new(Kind::Repository, name.into(), team.clone())
        });
        let inside = slashed(path.strip_prefix(&root).unwrap_or(&path));
        let is_default = || {
            let in_git = || {
                clone
                    .as_ref()
                    .is_some_and(|clone| clone.is_on_default_branch())
            };
            is_built
                .then(git::ci_builds_default_branch)
                .flatten()
                .unwrap_or_else(in_git)
        };
        if !report.replaces_path(&inside) && is_default() {
            report.replaces.push(inside.clone());
        }
        report
            .servers
            .extend(servers.into_iter().map(|server| Sighting {
                path: inside.clone(),
                ..server
            }));
    }
    reports.into_values().collect()
}
