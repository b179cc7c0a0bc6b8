//! Brings the references in an entry into their one spelling.

use super::Reader;
use crate::resolve::folders;
use crate::text::secret;
use crate::text::template::{self, Spelling};

const CONTROL_CHARACTER: &str =
    "a control character cannot go into every client's policy; remove it";

impl Reader<'_, '_> {
    /// A text with its credentials and placeholders turned into references, and those in canonical
    /// spelling.
    pub(super) fn template(&mut self, field: &str, label: &str, text: &str) -> String {
        let text = self.translate_folders(field, &text.replace("$(pwd)", "${cwd}"), text);
        let text = self.fill_blanks(field, label, &text);
        let is_credential = secret::is_secret_name(label);
        if text.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')) {
            self.problem(field, CONTROL_CHARACTER);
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
            let is_optional = is_value && reference.default == Some("");
            if let Some(default) = reference.default.filter(|_| !is_optional) {
                self.take_default(field, &name, default);
            }
            Some(format!(
                "${{{name}{}}}",
                if is_optional { ":-" } else { "" }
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

    /// A line that a shell reads keeps its own `$NAME` and `$(…)`.
    pub(super) fn shell_line(&mut self, field: &str, line: &str) -> String {
        let line = self.translate_folders(field, line, line);
        let line = self.fill_blanks(field, "", &line);
        if line.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')) {
            self.problem(field, CONTROL_CHARACTER);
        }
        let canonical = |it: &template::Reference| {
            (it.spelling == Spelling::Env).then(|| format!("${{{}}}", it.name))
        };
        template::replace(&line, canonical).into_owned()
    }

    fn translate_folders(&mut self, field: &str, text: &str, written: &str) -> String {
        let translated = folders::translate(text).into_owned();
        if translated != written {
            self.notes.push(format!(
                "a policy cannot match an editor's name for a folder, so `{field}` has `.` for the project and `${{HOME}}` for the user's"
            ));
        }
        translated
    }

    /// Keeps a reference's default, to become a choice.
    fn take_default(&mut self, field: &str, name: &str, default: &str) {
        let is_plain = !default.is_empty()
            && !default.contains(['$', '{', '*'])
            && !self.secrets.contains(name);
        if !is_plain || self.defaults.entry(name.into()).or_insert(default.into()) != default {
            self.problem(
                field,
                "not every client knows defaults; write fixed text or `${NAME}`",
            );
        }
    }
}
