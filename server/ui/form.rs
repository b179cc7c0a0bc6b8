//! Reading forms, and drawing their fields so that they keep what was typed and show their own
//! errors.

use std::collections::BTreeSet;
use std::fmt::Display;

use askama::Template;
use serde::de::DeserializeOwned;

use super::parts::prose;
use crate::error::{Error, Result};

/// A posted form or a query string.
#[derive(Default)]
pub struct Fields(Vec<(String, String)>);

impl Fields {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let pairs = url::form_urlencoded::parse(bytes)
            .map(|(name, value)| (name.into_owned(), value.replace("\r\n", "\n")));
        let fields = Self(pairs.take(20_001).collect());
        if fields.0.len() > 20_000 || fields.0.iter().any(|(_, value)| value.contains('\0')) {
            return Err(Error::malformed(
                "the form holds a NUL, or more than the limit of 20,000 fields",
            ));
        }
        Ok(fields)
    }

    /// The last value of a field as it was typed, so that a button can override a hidden field.
    pub fn raw(&self, name: &str) -> &str {
        self.0
            .iter()
            .rfind(|(other, _)| other == name)
            .map_or("", |(_, value)| value)
    }

    pub fn text(&self, name: &str) -> String {
        self.raw(name).trim().into()
    }

    pub fn optional(&self, name: &str) -> Option<String> {
        Some(self.text(name)).filter(|text| !text.is_empty())
    }

    pub fn is_ticked(&self, name: &str) -> bool {
        !self.raw(name).is_empty()
    }

    /// The ticked boxes of a group.
    pub fn all(&self, name: &str) -> BTreeSet<String> {
        self.0
            .iter()
            .filter(|(other, value)| other == name && !value.is_empty())
            .map(|(_, value)| value.clone())
            .collect()
    }

    /// A field's words, however they are set apart.
    pub fn words<C: FromIterator<String>>(&self, name: &str) -> C {
        self.raw(name)
            .split([' ', '\n', '\t', ','])
            .filter(|word| !word.is_empty())
            .map(str::to_owned)
            .collect()
    }

    /// A time, or one of an enum's names; none if the field is empty.
    pub fn parsed<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let parse = |text: String| {
            T::deserialize(serde_json::Value::String(text))
                .map_err(|why| Error::invalid(name, why.to_string()))
        };
        self.optional(name).map(parse).transpose()
    }

    pub fn required<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.parsed(name)?
            .ok_or_else(|| Error::invalid(name, "this is required; fill it in"))
    }

    pub fn number<T: std::str::FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.optional(name)
            .map(|text| {
                text.parse()
                    .map_err(|_| Error::invalid(name, "write a whole number"))
            })
            .transpose()
    }

    /// Which form this is: a verb, and the id of the record that it is for.
    pub fn action(&self) -> (&str, i64) {
        let (verb, id) = self
            .raw("do")
            .split_once(':')
            .unwrap_or((self.raw("do"), ""));
        (verb, id.parse().unwrap_or_default())
    }

    /// This query with one field replaced, for a link to the next page.
    pub fn with(&self, name: &str, value: impl ToString) -> String {
        let others = self
            .0
            .iter()
            .filter(|(other, _)| other != name)
            .map(|(name, value)| (name.as_str(), value.clone()));
        super::parts::address("", others.chain([(name, value.to_string())]))
    }
}

pub fn unknown_action() -> Error {
    Error::malformed("this form is unknown; reload the page")
}

/// Displayed, it is the form's hidden fields.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<input type="hidden" name="form-token" value="{{ token }}"><input type="hidden" name="do" value="{{ action }}">"#
)]
pub struct Form<'a> {
    action: String,
    token: &'a str,
    /// Only if this very form was sent.
    sent: Option<&'a Fields>,
    error: Option<&'a Error>,
}

impl askama::filters::HtmlSafe for Form<'_> {}

impl<'a> Form<'a> {
    pub fn new(
        action: String,
        token: &'a str,
        posted: &'a Fields,
        error: Option<&'a Error>,
    ) -> Self {
        let is_sent = posted.raw("do") == action;
        Self {
            action,
            token,
            sent: is_sent.then_some(posted),
            error: error.filter(|_| is_sent),
        }
    }

    pub fn of_query(query: &'a Fields) -> Self {
        Self {
            action: "filter".into(),
            token: "",
            sent: Some(query).filter(|query| !query.0.is_empty()),
            error: None,
        }
    }

    /// The attribute that keeps a folded form open once it has been sent.
    pub fn open(&self) -> &'static str {
        if self.sent.is_some() { " open" } else { "" }
    }

    /// Whether it was sent, and failed for this field.
    pub fn refuses(&self, name: &str) -> bool {
        self.error
            .is_some_and(|error| error.fields.iter().any(|problem| problem.field == name))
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
        let typed = self.sent.filter(|_| kind != "password");
        Field {
            id: format!("{}-{name}", self.action.replace(':', "-")),
            value: typed
                .map(|sent| sent.raw(&name).to_owned())
                .unwrap_or_default(),
            chosen: typed.map(|sent| sent.all(&name)).unwrap_or_default(),
            is_typed: typed.is_some(),
            error: problem
                .map(|problem| problem.message.clone())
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

/// A value and its label.
pub trait Choice {
    fn pair(&self) -> (String, String);
}

impl Choice for str {
    fn pair(&self) -> (String, String) {
        (self.into(), self.into())
    }
}

impl Choice for String {
    fn pair(&self) -> (String, String) {
        self.as_str().pair()
    }
}

impl<V: Display, L: Display> Choice for (V, L) {
    fn pair(&self) -> (String, String) {
        (self.0.to_string(), self.1.to_string())
    }
}

impl<C: Choice + ?Sized> Choice for &C {
    fn pair(&self) -> (String, String) {
        C::pair(self)
    }
}

#[derive(Default, Template)]
#[template(path = "parts/field.html")]
pub struct Field {
    kind: &'static str,
    id: String,
    name: String,
    label: String,
    value: String,
    chosen: BTreeSet<String>,
    choices: Vec<(String, String)>,
    is_typed: bool,
    is_required: bool,
    is_code: bool,
    rows: usize,
    hint: String,
    example: String,
    autocomplete: Option<&'static str>,
    error: String,
}

impl askama::filters::HtmlSafe for Field {}

impl Field {
    /// What it holds until someone types.
    pub fn value(self, value: impl Display) -> Self {
        if self.is_typed {
            self
        } else {
            self.fixed(value)
        }
    }

    /// What it holds whatever was typed.
    pub fn fixed(self, value: impl Display) -> Self {
        Self {
            value: value.to_string(),
            ..self
        }
    }

    pub fn ticked(self, is_ticked: impl std::borrow::Borrow<bool>) -> Self {
        self.value(if *is_ticked.borrow() { "on" } else { "" })
    }

    pub fn chosen<T: Display>(self, chosen: impl IntoIterator<Item = T>) -> Self {
        if self.is_typed {
            self
        } else {
            Self {
                chosen: chosen.into_iter().map(|value| value.to_string()).collect(),
                ..self
            }
        }
    }

    /// Puts a choice for "no value" first.
    pub fn or_none(mut self, label: &str) -> Self {
        self.choices.insert(0, (String::new(), label.into()));
        self
    }

    pub fn required(self) -> Self {
        Self {
            is_required: true,
            ..self
        }
    }

    pub fn code(self) -> Self {
        Self {
            is_code: true,
            ..self
        }
    }

    pub fn hint(self, hint: impl Display) -> Self {
        Self {
            hint: hint.to_string(),
            ..self
        }
    }

    pub fn example(self, example: &str) -> Self {
        Self {
            example: example.into(),
            ..self
        }
    }

    pub fn autocomplete(self, kind: &'static str) -> Self {
        Self {
            autocomplete: Some(kind),
            ..self
        }
    }
}
