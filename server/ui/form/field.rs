//! One field of a form, as it is drawn.

use std::collections::BTreeSet;
use std::fmt::Display;

use askama::Template;

use crate::ui::parts::{prose, sentence};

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
    pub(super) kind: &'static str,
    pub(super) id: String,
    pub(super) name: String,
    pub(super) label: String,
    pub(super) value: String,
    pub(super) chosen: BTreeSet<String>,
    pub(super) choices: Vec<(String, String)>,
    pub(super) is_typed: bool,
    pub(super) is_required: bool,
    pub(super) is_code: bool,
    pub(super) rows: usize,
    pub(super) hint: String,
    pub(super) example: String,
    pub(super) autocomplete: Option<&'static str>,
    pub(super) error: String,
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
