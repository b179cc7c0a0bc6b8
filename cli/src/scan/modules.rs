//! Lists what a repository tracks in a `node_modules` folder.

use std::collections::HashSet;
use std::path::Path;

use mcpolicy_policy::judge::shadow::Modules;

use super::claims;
use crate::find_configs::{Tree, slashed};

pub fn tracked(folder: &Path, tree: &Tree) -> Modules {
    let is_tracked = test_of_tracking(folder, tree);
    let mut modules = Modules::default();
    let holds_more = |name: &str| name.starts_with('@') || name.eq_ignore_ascii_case(".bin");
    let mut folders = vec![folder.to_owned()];
    let mut paths = Vec::new();
    while let Some(listed) = folders.pop() {
        for entry in std::fs::read_dir(&listed).into_iter().flatten().flatten() {
            let is_shallow = listed
                .strip_prefix(folder)
                .is_ok_and(|it| it.iter().count() < 2);
            folders.extend(
                (is_shallow && holds_more(&entry.file_name().to_string_lossy()))
                    .then(|| entry.path()),
            );
            paths.push(entry.path());
        }
    }
    paths.sort();
    for path in paths {
        let name = slashed(path.strip_prefix(folder).unwrap_or(&path));
        if !is_tracked(&name.to_lowercase()) {
            continue;
        }
        let claim = (!name.starts_with(".bin"))
            .then(|| claims::of(&path))
            .flatten();
        modules.claims.extend(
            claim
                .filter(|it| it.name != name)
                .map(|it| (name.clone(), it)),
        );
        modules.paths.insert(name);
    }
    modules
}

/// Whether git tracks a path inside the folder, anything below it, or a link on the way to it.
/// Outside a repository, whatever is there counts.
fn test_of_tracking(folder: &Path, tree: &Tree) -> impl Fn(&str) -> bool {
    let repository = folder.parent().and_then(|parent| tree.repository(parent));
    let tracked = repository.and_then(|repository| {
        let top = slashed(folder.strip_prefix(&repository.root).ok()?);
        let inside = |path: &str| path[top.len()..].trim_start_matches('/').to_lowercase();
        Some(HashSet::<_>::from_iter(
            repository.tracked_under(folder)?.map(inside),
        ))
    });
    let folders: HashSet<_> = tracked
        .iter()
        .flatten()
        .flat_map(|it| leading_to(it))
        .map(str::to_owned)
        .collect();
    move |path| {
        tracked.as_ref().is_none_or(|tracked| {
            tracked.contains(path)
                || folders.contains(path)
                || leading_to(path).any(|it| tracked.contains(it))
        })
    }
}

/// The first folders on the way to a path, from the empty one on.
fn leading_to(path: &str) -> impl Iterator<Item = &str> {
    let folders = path.match_indices('/').map(|(at, _)| &path[..at]);
    [""].into_iter().chain(folders.take(3))
}
