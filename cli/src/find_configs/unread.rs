//! What git has and the work tree lacks. A scan that skipped it would pass for what it never saw.

use mcpolicy_policy::judge::shadow;
use std::path::{Path, PathBuf};

use mcpolicy_policy::clients::files::Format;

use super::{Root, Source, Tree};
use crate::git::Absence;

/// A sparse checkout can lack thousands of files, and a few make the point.
const MOST: usize = 5;

impl Tree {
    pub(super) fn report_unread(&mut self, root: &Root) {
        let inside = self
            .clones
            .iter()
            .filter(|clone| clone.starts_with(&root.path));
        let mut tops: Vec<PathBuf> = inside.cloned().collect();
        tops.extend(
            self.repository(&root.path)
                .map(|it| it.root.clone())
                .filter(|it| *it != root.path),
        );
        for repository in Vec::from_iter(tops.iter().filter_map(|top| self.repository(top))) {
            let absent = repository
                .absent()
                .into_iter()
                .map(|(path, why)| (repository.root.join(path), why));
            let counts = |path: &Path| {
                // Package managers also read the folders above.
                let is_above =
                    path.parent().is_some_and(|it| root.path.starts_with(it)) && could_matter(path);
                (is_above || path.starts_with(&root.path))
                    && !path.ancestors().any(|it| self.is_excluded(root, it))
            };
            let absent: Vec<_> = absent.filter(|(path, _)| counts(path)).collect();
            let unread = absent.into_iter().filter_map(|(path, why)| {
                let why = problem(&path, root, why)?;
                Some(Source::unreadable(
                    path.components().collect(),
                    root.show(&path),
                    why.into(),
                ))
            });
            for source in Vec::from_iter(unread.take(MOST)) {
                self.add(source);
            }
        }
    }
}

fn problem(path: &Path, root: &Root, why: Absence) -> Option<&'static str> {
    let inside = path.strip_prefix(&root.path).unwrap_or(path);
    let is_a_clients = || {
        inside
            .iter()
            .filter_map(|name| name.to_str())
            .any(Format::is_client_folder)
    };
    match why {
        Absence::Everything => Some("nothing is checked out here, so no file could be judged"),
        Absence::SparseFolder => {
            Some("a sparse checkout has left this folder out, so its files could not be judged")
        }
        Absence::SparseFile => {
            // Whether a manifest stands beside it cannot be seen either.
            let format = Format::among(&super::slashed(path), |_| true);
            let is_config = format.is_some_and(|it| it.layout.needs_word.is_none());
            let is_setting = could_matter(path) && path.parent().is_some_and(Path::exists);
            (is_config || is_setting)
                .then_some("a sparse checkout has left this file out, so it could not be judged")
        }
        Absence::Submodule if is_a_clients() => {
            Some("this submodule is not checked out, so a client's files in it could not be judged")
        }
        Absence::Submodule => {
            crate::tell(
                "note",
                &format!(
                    "skipped `{}`, a submodule that is not checked out",
                    root.show(path)
                ),
            );
            None
        }
    }
}

fn could_matter(path: &Path) -> bool {
    path.file_name()
        .and_then(|name| name.to_str())
        .is_some_and(shadow::could_matter)
}
