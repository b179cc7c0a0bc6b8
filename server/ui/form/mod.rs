//! Reading forms, and drawing their fields so that they keep what was typed and show their own
//! errors.

mod field;
mod fields;
mod shown;

use std::borrow::Cow;
use std::fmt::Display;

use askama::Template;

pub use field::{Choice, Field};
pub use fields::Fields;
pub use shown::Shown;

use crate::error::Error;

/// What ties a form to one sign-in, and to one drawing of its page.
#[derive(Default)]
pub struct Seal {
    pub token: String,
    pub drawing: String,
}

/// An error as a page says it: without the API's names, since each field shows its own part.
pub fn problems(error: &Error) -> Vec<String> {
    if error.fields.is_empty() {
        return vec![in_page_terms(&error.detail)];
    }
    let problems = error.fields.iter().take(5);
    let mut lines: Vec<_> = problems.map(|it| in_page_terms(&it.message)).collect();
    lines.dedup();

    lines
}

fn in_page_terms(message: &str) -> String {
    let switches = ["accept_young", "accept_unpinned", "accept_unverified"];
    let message = message.replace("a `reason`", "a reason");
    switches.iter().fold(message, |text, name| {
        text.replace(&format!("set `{name}`"), "tick the box that accepts this")
    })
}

pub fn unknown_action() -> Error {
    Error::malformed("this form is unknown; reload the page")
}

/// Displayed, it is the form's hidden fields.
#[derive(Template)]
#[template(path = "parts/form.html")]
pub struct Form<'a> {
    action: String,
    seal: Option<&'a Seal>,
    /// Only if this very form was sent.
    sent: Option<Cow<'a, Fields>>,
    error: Option<&'a Error>,
    /// What the fields hold until someone types.
    initial: Shown,
    /// Whether `initial` is a record that others may change meanwhile.
    edits_record: bool,
}

impl askama::filters::HtmlSafe for Form<'_> {}

impl<'a> Form<'a> {
    pub fn new(
        action: String,
        seal: Option<&'a Seal>,
        posted: &'a Fields,
        error: Option<&'a Error>,
    ) -> Self {
        let is_sent = posted.raw("do") == action;
        Self {
            action,
            seal,
            sent: is_sent.then_some(Cow::Borrowed(posted)),
            error: error.filter(|_| is_sent),
            initial: Shown::default(),
            edits_record: false,
        }
    }

    pub fn of_query(query: &'a Fields) -> Self {
        Self {
            sent: (!query.0.is_empty()).then_some(Cow::Borrowed(query)),
            ..Self::new("filter".into(), None, query, None)
        }
    }

    pub fn prefilled(self, initial: Shown) -> Self {
        Self { initial, ..self }
    }

    /// For a form that edits a record. Its `act` reads it through [`Shown::merge`].
    pub fn editing(mut self, record: Shown) -> Self {
        self.sent = self
            .sent
            .map(|sent| Cow::Owned(record.merge_with_clashes(&sent).0));
        Self {
            edits_record: true,
            ..self.prefilled(record)
        }
    }

    fn values(&self) -> &Fields {
        self.sent.as_deref().unwrap_or(&self.initial.fields)
    }

    /// The attribute that keeps a folded form open once it has been sent.
    pub fn open(&self) -> &'static str {
        if self.sent.is_some() { " open" } else { "" }
    }

    /// Whether a field that is usually left out has a value, or has just been asked for.
    pub fn needs(&self, name: &str) -> bool {
        let mut problems = self.error.iter().flat_map(|error| &error.fields);
        self.values().is_ticked(name)
            || self.initial.fields.is_ticked(name)
            || problems.any(|problem| problem.field == name)
    }

    /// An `<input>` of this type.
    pub fn input(&self, kind: &'static str, name: impl Display, label: impl Display) -> Field {
        let name = name.to_string();
        let is_about_it = |field: &str| field.split(['.', '[']).next() == Some(&name);
        let problem = self.error.and_then(|error| {
            error
                .fields
                .iter()
                .find(|problem| is_about_it(&problem.field))
        });
        let is_password = kind == "password";
        let typed = (!is_password).then(|| self.values());
        Field {
            id: format!("{}-{name}", self.action.replace(':', "-")),
            value: typed
                .map(|sent| sent.raw(&name).to_owned())
                .unwrap_or_default(),
            chosen: typed.map(|sent| sent.all(&name)).unwrap_or_default(),
            is_typed: self.sent.is_some() && !is_password,
            // A browser must not fill a source's or a provider's secret with the admin's own
            // password.
            autocomplete: is_password.then_some("new-password"),
            error: problem
                .map(|problem| in_page_terms(&problem.message))
                .unwrap_or_default(),
            label: label.to_string(),
            kind,
            name,
            ..Field::default()
        }
    }

    pub fn text(&self, name: impl Display, label: impl Display) -> Field {
        self.input("text", name, label)
    }

    pub fn date(&self, name: &str, label: &str) -> Field {
        self.input("date", name, label)
    }

    pub fn area(&self, name: impl Display, label: impl Display, rows: usize) -> Field {
        Field {
            rows,
            ..self.input("area", name, label)
        }
    }

    pub fn checkbox(&self, name: &str, label: impl Display) -> Field {
        self.input("checkbox", name, label)
    }

    pub fn select<C: Choice>(
        &self,
        name: &str,
        label: &str,
        choices: impl IntoIterator<Item = C>,
    ) -> Field {
        Field {
            choices: choices.into_iter().map(|choice| choice.pair()).collect(),
            ..self.input("select", name, label)
        }
    }

    pub fn checkboxes<C: Choice>(
        &self,
        name: &str,
        label: &str,
        choices: impl IntoIterator<Item = C>,
    ) -> Field {
        Field {
            kind: "checkboxes",
            ..self.select(name, label, choices)
        }
    }
}
