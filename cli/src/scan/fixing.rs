//! `scan --fix`, as far as it deals with files.

use std::collections::HashMap;
use std::path::PathBuf;

use mcpolicy_policy::clients::files::Format;
use mcpolicy_policy::fix;
use mcpolicy_policy::judge::Context;

use super::Scanner;
use super::report::Report;
use crate::find_configs::{Source, Tree};
use crate::rewrite::{self, Turn};
use crate::tell;

impl Scanner<'_> {
    /// All are mended before any is judged, since two paths may lead to one file.
    pub(super) fn fix_all(&self, sources: &[Source], tree: &Tree, report: &mut Report) {
        let mut readers = HashMap::<PathBuf, Vec<Format>>::new();
        for source in &tree.sources {
            readers
                .entry(rewrite::real_path(&source.path))
                .or_default()
                .extend(source.format);
        }
        for source in sources.iter().filter(|source| !source.is_installed) {
            let readers = readers.get(&rewrite::real_path(&source.path));
            if let Err(why) = self.fix(source, tree, readers.map_or(&[], |it| it), report) {
                tell(
                    "warning",
                    &format!("`{}` was left as it is: {why:#}", source.shown),
                );
            }
        }
    }

    fn fix(
        &self,
        source: &Source,
        tree: &Tree,
        readers: &[Format],
        report: &mut Report,
    ) -> anyhow::Result<()> {
        let _turn = Turn::take(&source.path);
        // The scan reports a file that cannot be read.
        let Ok((file, format)) = source.open() else {
            return Ok(());
        };
        let repository = self.repository_of(source, tree);
        let context = Context {
            repository: repository.as_deref(),
            ..Context::bare(format.client)
        };
        let rewrite = fix::fix(&file.text, format, self.allowlist, context)?;
        if rewrite.text != file.text {
            if !source.is_user_level {
                rewrite::require_inside(&source.path, &tree.boundary_of(source))?;
            }
            rewrite::require_harmless(readers, format, self.allowlist, &file.text, &rewrite.text)?;
            file.rewrite(&source.path, &rewrite.text)?;
        }
        report.add_fixes(&source.shown, rewrite.changes);
        for why in &rewrite.left {
            tell("left", &format!("{}: {why}", source.shown));
        }
        Ok(())
    }
}
