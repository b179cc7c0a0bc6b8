//! What a form showed of a record when it was drawn. With it, a form from an older tab changes only
//! what its user has changed.

use std::collections::BTreeSet;
use std::fmt::Display;

use mcpolicy_policy::release::Problem;

use super::Fields;
use crate::error::{Error, Result};

/// The hidden field that carries it.
pub(super) const FIELD: &str = "shown";

#[derive(Default)]
pub struct Shown {
    pub(super) fields: Fields,
    /// The names of the groups of checkboxes.
    groups: Vec<&'static str>,
}

impl Shown {
    pub fn text(mut self, name: &str, value: impl Display) -> Self {
        self.fields.0.push((name.into(), value.to_string()));
        self
    }

    pub fn checkbox(self, name: &str, is_ticked: bool) -> Self {
        self.text(name, if is_ticked { "on" } else { "" })
    }

    pub fn checkboxes(
        mut self,
        name: &'static str,
        ticked: impl IntoIterator<Item: Display>,
    ) -> Self {
        self.groups.push(name);
        ticked
            .into_iter()
            .fold(self, |shown, value| shown.text(name, value))
    }

    pub(super) fn encoded(&self) -> String {
        let mut text = url::form_urlencoded::Serializer::new(String::new());
        text.extend_pairs(self.fields.pairs()).finish()
    }

    /// Whether a form was drawn from something else than this.
    pub fn has_moved_since(&self, posted: &Fields) -> bool {
        posted
            .optional(FIELD)
            .is_some_and(|then| then != self.encoded())
    }

    /// A posted form, with today's value in each field that its user left alone. It is refused if
    /// someone else has changed the same field in another way.
    pub fn merge(&self, posted: &Fields) -> Result<Fields> {
        match self.merge_with_clashes(posted) {
            (merged, clashes) if clashes.is_empty() => Ok(merged),
            (_, clashes) => Err(Error::invalid_fields(clashes)),
        }
    }

    /// A field that clashes keeps what was typed.
    pub(super) fn merge_with_clashes(&self, posted: &Fields) -> (Fields, Vec<Problem>) {
        let (mut merged, mut clashes) = (posted.clone(), Vec::new());
        if !self.has_moved_since(posted) {
            return (merged, clashes);
        }
        let then = Fields::parse(posted.raw(FIELD).as_bytes()).unwrap_or_default();
        for name in &self.groups {
            let [was, mine, theirs] = [&then, posted, &self.fields].map(|it| it.all(name));
            let ticked = &(&theirs - &(&was - &mine)) | &(&mine - &was);
            merged = merged.without(name);
            merged
                .0
                .extend(ticked.into_iter().map(|value| ((*name).into(), value)));
        }
        let names: BTreeSet<_> = self.fields.pairs().map(|(name, _)| name.as_str()).collect();
        for name in names.into_iter().filter(|name| !self.groups.contains(name)) {
            let [was, mine, theirs] = [&then, posted, &self.fields].map(|it| it.text(name));
            if mine == was {
                merged = merged.without(name);
                merged.0.push((name.into(), theirs));
            } else if theirs != was && theirs != mine {
                let message = format!(
                    "since this page was opened, someone has changed this to `{theirs:.300}`; save again to put yours in its place"
                );
                clashes.push(Problem::new(name, message));
            }
        }
        (merged, clashes)
    }
}

impl Fields {
    /// Whether this form was drawn from a record.
    pub fn has_shown(&self) -> bool {
        self.is_ticked(FIELD)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn person(role: &str, teams: &[&str]) -> Shown {
        Shown::default()
            .text("role", role)
            .checkboxes("teams", teams)
    }

    #[test]
    fn an_older_tab_changes_only_what_its_user_changed() {
        let drawn = person("admin", &["a", "b"]);
        let post = |typed: Shown| typed.text(FIELD, drawn.encoded()).fields;
        let now = person("member", &["b", "c"]);

        let merged = now.merge(&post(person("admin", &["a", "d"]))).unwrap();
        assert_eq!(merged.text("role"), "member");
        assert_eq!(Vec::from_iter(merged.all("teams")), ["c", "d"]);

        assert!(now.merge(&post(person("member", &[]))).is_ok());
        let clash = now.merge(&post(person("auditor", &[]))).err().unwrap();
        assert!(clash.detail.contains("changed this to `member`"), "{clash}");
    }
}
