//! Turns the credentials and placeholders in an entry into references.

use super::Reader;
use crate::read::entry::Entry;
use crate::text::secret;
use crate::text::template::{self, Spelling};

impl Reader<'_, '_> {
    pub(super) fn refuse_secrets(&mut self, entry: &Entry) {
        for found in entry.secrets() {
            if self.public.contains(&found.value) {
                continue;
            }
            if self.lists("public", &found.field) {
                self.public.insert(found.value);
                continue;
            }
            let name = variable_for(&found.label, &found.field);
            let advice =
                "and rotate it if it is real; if it is not a secret, list the field under `public`";
            self.problem(
                &found.field,
                format!("a credential is written out; write the reference `${{{name}}}` in its place, {advice}"),
            );
        }
    }

    /// A text with its credentials and placeholders turned into references, and those in canonical
    /// spelling.
    pub(super) fn template(&mut self, field: &str, label: &str, text: &str) -> String {
        let name = variable_for(label, field);
        let mut found = secret::find(label, text);
        found.retain(|range| !self.public.contains(&text[range.clone()]));
        let is_credential = !found.is_empty() || secret::is_secret_name(label);
        let is_default = |range: &std::ops::Range<usize>| text[..range.start].ends_with(":-");
        let replacement = if found.iter().all(is_default) {
            String::new()
        } else {
            format!("${{{name}}}")
        };
        let mut text = secret::replace(text, &found, &replacement).into_owned();
        let (scheme, value) = text.split_at(
            ["Bearer ", "Basic "]
                .iter()
                .find(|s| text.starts_with(**s))
                .map_or(0, |s| s.len()),
        );
        let is_marked = value.starts_with('<') && value.ends_with('>') && !label.is_empty();
        if (is_marked
            || (secret::is_secret_name(label) && value != "0" && secret::is_placeholder(value)))
            && !template::has_reference(value)
        {
            self.notes.push(format!(
                "the placeholder in `{field}` became the reference `${{{name}}}`"
            ));
            text = format!("{scheme}${{{name}}}");
        }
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

/// The variable that should hold the credential of this variable, header or flag.
fn variable_for(label: &str, field: &str) -> String {
    match label {
        _ if field.starts_with("env.") && template::is_variable_name(label) => label.to_owned(),
        _ if label.len() < 3 || label.len() > 64 || label.eq_ignore_ascii_case("authorization") => {
            "TOKEN".into()
        }
        _ => template::variable_name(label.trim_start_matches("X-").trim_start_matches("x-")),
    }
}
