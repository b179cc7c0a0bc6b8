//! Reading a posted form or a query string.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::ui::parts::address;

/// A posted form or a query string.
#[derive(Default, Clone)]
pub struct Fields(pub(super) Vec<(String, String)>);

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
        let mut parts = self.raw("do").split(':');
        let verb = parts.next().unwrap_or_default();
        (
            verb,
            parts.next().and_then(|id| id.parse().ok()).unwrap_or(0),
        )
    }

    pub fn pairs(&self) -> impl Iterator<Item = &(String, String)> {
        self.0.iter()
    }

    pub fn without(&self, name: &str) -> Self {
        Self(self.0.iter().filter(|it| it.0 != name).cloned().collect())
    }

    /// This query with one field replaced, for a link to the next page.
    pub fn with(&self, name: &str, value: impl ToString) -> String {
        let others = self
            .0
            .iter()
            .filter(|(other, _)| other != name)
            .map(|(name, value)| (name.as_str(), value.clone()));
        address("", others.chain([(name, value.to_string())]))
    }
}
