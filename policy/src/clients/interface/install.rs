//! Lays a policy over a file that is already on a machine, and that others may have written to.

use serde_json::Value as Json;

use super::managed::{Members, PolicyFile, merge, values_at};
use crate::read::document::Syntax;
use crate::read::document::edit::{self, Edit};

pub struct Installation {
    pub text: String,
    /// What the file holds only because of us, and so is ours to take back later.
    pub added: Members,
    /// Our keys under which someone else's value gave way.
    pub replaced: Vec<&'static str>,
    /// Our keys under which someone else's restrictions stay in force.
    pub kept: Vec<&'static str>,
}

impl PolicyFile {
    /// What to install over `existing`: what earlier runs `added` goes, and `document` comes in.
    /// The rest stays, under our keys too unless `document` has them, so that monitor mode never
    /// unlocks what someone else locked.
    pub fn install(
        &self,
        existing: &str,
        added: &[Members],
        document: &Members,
    ) -> Result<Installation, String> {
        let mut merged = self
            .read(existing)
            .map_err(|why| format!("the installed file cannot be read: {why}"))?;
        let whole: Vec<_> = self
            .owned
            .iter()
            .copied()
            .filter(|path| !self.denials.contains(path))
            .collect();
        for ours in added {
            for path in &whole {
                remove(&mut merged, path, ours);
            }
            subtract(&mut merged, ours);
        }
        let replaced = whole
            .iter()
            .filter(|path| remove(&mut merged, path, document));
        let replaced = replaced.map(|path| path.trim_end_matches(".*")).collect();
        let mut added = document.clone();
        subtract(&mut added, &merged);
        merge(&mut merged, document.clone(), &whole);

        let (merged, mut text) = self.seal(merged)?;
        let (ours, _) = self.seal(document.clone())?;
        let differs = |path: &&str| {
            !path.ends_with('*') && values_at(&merged, path) != values_at(&ours, path)
        };
        let kept = self.owned.iter().copied().filter(differs).collect();
        if self.syntax == Syntax::Toml && !existing.trim().is_empty() {
            text = edit::apply(existing, self.syntax, &[Edit::Set(Vec::new(), merged)])
                .map_err(|error| error.0)?;
        }
        Ok(Installation {
            text,
            added,
            replaced,
            kept,
        })
    }

    /// Whether installing this document would leave a file as it is.
    pub fn holds(&self, existing: &str, added: &[Members], document: &Members) -> bool {
        self.install(existing, added, document)
            .is_ok_and(|updated| self.read(&updated.text) == self.read(existing))
    }
}

fn subtract(base: &mut Members, written: &Members) {
    for (key, written) in written {
        let is_spent = match (base.get_mut(key), written) {
            (Some(Json::Object(old)), Json::Object(written)) => {
                subtract(old, written);
                old.is_empty()
            }
            (Some(Json::Array(old)), Json::Array(written)) => {
                old.retain(|item| !written.contains(item));
                old.is_empty()
            }
            (old, written) => old.is_some_and(|old| old == written),
        };
        if is_spent {
            base.shift_remove(key);
        }
    }
}

/// Removes a path that `ours` has, and says whether it held something else. A final `*` stands for
/// the members that `ours` has there.
fn remove(base: &mut Members, path: &str, ours: &Members) -> bool {
    let Some((key, rest)) = path.split_once('.') else {
        let named = ours.iter().filter(|(key, _)| path == "*" || *key == path);
        return named
            .filter(|(key, value)| base.shift_remove(*key).is_some_and(|old| old != **value))
            .count()
            > 0;
    };
    let inner = base
        .get_mut(key)
        .and_then(Json::as_object_mut)
        .filter(|inner| !inner.is_empty());
    let Some((inner, ours)) = inner.zip(ours.get(key).and_then(Json::as_object)) else {
        return false;
    };
    let differed = remove(inner, rest, ours);
    if inner.is_empty() {
        base.shift_remove(key);
    }
    differed
}
