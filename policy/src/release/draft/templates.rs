//! Brings the references in an entry into their one spelling.

use super::Reader;
use crate::text::secret;
use crate::text::template::{self, Spelling};

impl Reader<'_, '_> {
    /// A text with its credentials and placeholders turned into references, and those in canonical
    /// spelling.
    pub(super) fn template(&mut self, field: &str, label: &str, text: &str) -> String {
        let text = self.fill_blanks(field, label, text);
        let is_credential = secret::is_secret_name(label);
        if text.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')) {
            self.problem(
                field,
                "a control character cannot go into every client's policy; remove it",
            );
        }
        let is_value = field.contains('.');
        let canonical = template::replace(&text, |reference| {
            if matches!(reference.spelling, Spelling::Command | Spelling::Other) {
                self.problem(
                    field,
                    "only some clients fill in this reference; write fixed text or `${NAME}`",
                );
                return None;
            }
            if reference
                .default
                .is_some_and(|default| !default.is_empty() || !is_value)
            {
                self.problem(
                    field,
                    "not every client knows defaults; write fixed text or `${NAME}`",
                );
            }
            let name = if template::is_variable_name(reference.name)
                && reference.spelling != Spelling::Input
            {
                reference.name.to_owned()
            } else {
                template::variable_name(reference.name)
            };
            if is_credential || secret::is_secret_name(&name) || self.lists("secret", &name) {
                self.secrets.insert(name.clone());
            }
            Some(format!(
                "${{{name}{}}}",
                if reference.default.is_some() && is_value {
                    ":-"
                } else {
                    ""
                }
            ))
        });
        if [&*text, &canonical]
            .iter()
            .any(|text| template::replace(text, |_| Some(" ".into())).contains("${"))
        {
            self.problem(field, "a `${` is not closed; write `${NAME}`");
        }
        canonical.into_owned()
    }
}
