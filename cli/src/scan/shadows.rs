//! Reads the files around a config that can change what its packages run.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use mcpolicy_policy::allowlist::settings::Settings;
use mcpolicy_policy::clients::Client;
use mcpolicy_policy::finding::Finding;
use mcpolicy_policy::judge::shadow::{self, Shadow};
use mcpolicy_policy::resolve::Resolution;

use crate::find_configs::{Source, Tree, slashed};
use crate::text_file::TextFile;

/// Findings for one entry; past a few, more say nothing new.
const MOST: usize = 5;

#[derive(Default)]
pub struct Shadows {
    read: RefCell<HashMap<PathBuf, Vec<Shadow>>>,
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
        let Some(fetcher) = launch.fetcher.filter(|_| !source.is_user_level) else {
            return Vec::new();
        };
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
            let (path, kind) = (folder.join(name), name.to_ascii_lowercase());
            if kind == "node_modules" {
                let modules = shadow::module_paths(launch)
                    .into_iter()
                    .map(|inside| path.join(inside));
                findings.extend(
                    modules
                        .filter(|module| is_tracked(tree, &path, module))
                        .take(1)
                        .map(|module| shadow::tracked_code(&shown(&module, tree))),
                );
            } else if shadow::stands_in_for(&kind, fetcher) {
                if folder == project && is_tracked(tree, &path, &path) {
                    findings.push(shadow::tracked_code(&shown(&path, tree)));
                }
            } else if shadow::is_read_by(&kind, fetcher, client) {
                // A developer's own variables are not the repository's doing, and a subfolder's are
                // a subproject's.
                if kind.starts_with(".env")
                    && !(project.starts_with(folder) && is_tracked(tree, &path, &path))
                {
                    continue;
                }
                let tracks = |name: &str| self.tracks(tree, folder, name);
                let mut read = self.read.borrow_mut();
                let shadows =
                    read.entry(path.clone())
                        .or_insert_with(|| match TextFile::read(&path) {
                            Ok(file) => shadow::read(&kind, &file.text),
                            Err(_) => vec![shadow::unreadable()],
                        });
                findings.extend(
                    shadows
                        .iter()
                        .filter_map(|line| {
                            line.judge(|| shown(&path, tree), tracks, launch, settings)
                        })
                        .take(MOST),
                );
            }
            if findings.len() >= MOST {
                break;
            }
        }
        findings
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
