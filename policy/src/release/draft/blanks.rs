//! What an entry must leave to its user: credentials that are written out, and placeholders. Each
//! becomes a reference to a variable that is named for the server.

use std::ops::Range;

use super::Reader;
use crate::read::entry::Entry;
use crate::release::naming;
use crate::text::{placeholder, secret, template};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Credential,
    PlaceholderForCredential,
    Placeholder,
}

struct Blank {
    range: Range<usize>,
    /// What names its variable.
    label: String,
    kind: Kind,
}

impl Reader<'_, '_> {
    /// Takes note of the entry's credentials, so that they are also found where they are repeated.
    pub(super) fn learn_secrets(&mut self, entry: &Entry) {
        let mut secrets = entry.secrets();
        for found in &secrets {
            if self.lists("public", &found.field) {
                self.public.insert(found.value.clone());
            }
        }
        secrets.retain(|found| !self.public.contains(&found.value));
        self.known = secret::Known::new(secrets.iter().map(|found| &*found.value));
        // The launch's own fields are refused as they are filled in.
        let is_extra = |field: &str| entry.extras.iter().any(|(_, member)| member.key == field);
        for found in secrets.iter().filter(|found| is_extra(&found.field)) {
            self.problem(
                &found.field,
                "a credential is written out; remove it, and rotate it if it is real",
            );
        }
    }

    /// The text with a reference in each blank.
    pub(super) fn fill_blanks(&mut self, field: &str, label: &str, text: &str) -> String {
        let (mut filled, mut copied) = (String::new(), 0);
        for blank in self.blanks(field, label, text) {
            let written = &text[blank.range.clone()];
            if self.lists("public", field) {
                self.public.insert(written.into());
            }
            if self.public.contains(written) {
                continue;
            }
            filled += &text[copied..blank.range.start];
            copied = blank.range.end;
            if filled.ends_with(":-") && blank.kind == Kind::Credential {
                self.problem(field, "a credential is written out as a default; remove it, and rotate it if it is real");
                continue;
            }
            let is_whole_variable = field.starts_with("env.") && written.len() == text.len();
            let name = match is_whole_variable {
                true => naming::for_variable(self.entry.name, label),
                false => self.unused_name(&blank.label, written),
            };
            filled += &format!("${{{name}}}");
            self.tell_of(field, &name, blank.kind, written);
        }
        filled + &text[copied..]
    }

    /// In order, and with no overlap.
    fn blanks(&self, field: &str, label: &str, text: &str) -> Vec<Blank> {
        let slots = secret::slots(label, text).into_iter().map(|slot| Blank {
            range: slot.range,
            label: slot.label.into(),
            kind: if slot.is_placeholder {
                Kind::PlaceholderForCredential
            } else {
                Kind::Credential
            },
        });
        let repeats = self.known.in_value(text).into_iter().map(|range| Blank {
            range,
            label: "secret".into(),
            kind: Kind::Credential,
        });
        let mut blanks: Vec<_> = slots.chain(repeats).collect();
        let is_in_slot = |range: &Range<usize>| {
            blanks
                .iter()
                .any(|it| it.range.start < range.end && range.start < it.range.end)
        };
        let mut placeholders = placeholder::find(text);
        placeholders.retain(|found| !is_in_slot(&found.range));
        // More clients can fill in a whole value than a part of one.
        let is_one_value = field.starts_with("env.") && !text.contains([' ', '$', '"']);
        if is_one_value && !placeholders.is_empty() {
            let kind = blanks
                .iter()
                .map(|it| it.kind)
                .min_by_key(|kind| *kind != Kind::Credential);
            return vec![Blank {
                range: 0..text.len(),
                label: label.into(),
                kind: kind.unwrap_or(Kind::Placeholder),
            }];
        }
        blanks.extend(placeholders.into_iter().map(|found| {
            let outer = if found.range.len() == text.len() {
                label
            } else {
                ""
            };
            let says_little = |name: &str| {
                name.trim_start_matches('-').len() < 2
                    || ["src", "source", "--volume"].contains(&name)
            };
            let label = [found.label, outer, &found.meaning]
                .into_iter()
                .find(|it| !says_little(it));
            Blank {
                label: label.unwrap_or("value").into(),
                range: found.range,
                kind: Kind::Placeholder,
            }
        }));
        blanks.sort_by_key(|blank| blank.range.start);
        blanks.dedup_by(|next, kept| {
            let overlaps = next.range.start < kept.range.end;
            if overlaps {
                kept.range.end = kept.range.end.max(next.range.end);
            }
            overlaps
        });
        blanks
    }

    /// The same text under the same label gets the same variable, and another text gets another.
    fn unused_name(&mut self, label: &str, written: &str) -> String {
        let name = naming::for_label(self.entry.name, label);
        let texts = self.made_up.entry(name.clone()).or_default();
        match texts.insert_full(written.into()).0 {
            0 => name,
            earlier => format!("{name}_{}", earlier + 1),
        }
    }

    fn tell_of(&mut self, field: &str, name: &str, kind: Kind, written: &str) {
        if kind != Kind::Placeholder {
            self.secrets.insert(name.into());
        }
        let keep = "list the field under `public`";
        match kind {
            Kind::Credential => self.problem(field, format!(
                "a credential is written out; write the reference `${{{name}}}` in its place, and rotate it if it is real; if it is not a secret, {keep}"
            )),
            Kind::PlaceholderForCredential => self.notes.push(format!("the placeholder in `{field}` became the reference `${{{name}}}`")),
            Kind::Placeholder => self.notes.push(format!(
                "the placeholder `{}` in `{field}` became the reference `${{{name}}}`; if it is the real value, {keep}",
                secret::mask(&template::shape(written))
            )),
        }
    }
}
