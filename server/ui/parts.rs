//! Small pieces that many pages draw.

use std::borrow::Borrow;
use std::fmt::Display;

use askama::Template;
use askama::filters::HtmlSafe;
use mcpolicy_policy::inventory::Kind;
use mcpolicy_policy::text::printable;
use serde_json::Value as Json;
use similar::{ChangeTag, TextDiff};

pub use super::assets::version;
pub use super::form::problems;

use crate::runtime::clock::{DAY, Time};

/// A message whose backticks mark code.
#[derive(Template)]
#[template(
    ext = "html",
    source = "{% for part in text.split('`') %}{% if loop.index0 % 2 == 1 %}<code>{{ part }}</code>{% else %}{{ part }}{% endif %}{% endfor %}"
)]
pub struct Prose {
    text: String,
}

impl HtmlSafe for Prose {}

pub fn prose(text: impl Display) -> Prose {
    Prose {
        text: printable(&text.to_string().replace('\n', " ")).into_owned(),
    }
}

/// The same with a capital letter and a full stop.
pub fn sentence(text: impl Display) -> Prose {
    let mut text = text.to_string();
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    prose(if text.ends_with('.') {
        text
    } else {
        text + "."
    })
}

/// A launch or another text in which a hidden character could mislead a reviewer.
pub fn exact(text: impl Display) -> String {
    printable(&text.to_string()).into_owned()
}

/// `1 server`, `2 servers`
pub fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    match (number.as_str(), noun.strip_suffix("ry")) {
        ("1", _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number} {stem}ries"),
        _ => format!("{number} {noun}s"),
    }
}

/// `today`, `3 days ago`
pub fn ago(time: impl Borrow<Time>) -> String {
    match (Time::now().start_of_day().0 - time.borrow().start_of_day().0) / DAY {
        ..=0 => "today".into(),
        1 => "yesterday".into(),
        days @ ..=90 => format!("{days} days ago"),
        _ => format!("on {}", time.borrow().date()),
    }
}

/// A path with the query fields that are not empty.
pub fn address<'n>(path: &str, fields: impl IntoIterator<Item = (&'n str, String)>) -> String {
    let fields = fields.into_iter().filter(|(_, value)| !value.is_empty());
    format!(
        "{path}?{}",
        url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(fields)
            .finish()
    )
}

pub fn list_of(kind: impl Borrow<Kind>) -> &'static str {
    match kind.borrow() {
        Kind::Repository => "/repositories",
        Kind::Device => "/devices",
    }
}

/// The page of a repository or device. A name can hold anything, so it is no part of the path.
pub fn page_of(kind: impl Borrow<Kind>, name: &str) -> String {
    address(&format!("{}/one", list_of(kind)), [("name", name.into())])
}

/// Text with a button that copies it.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<div class="copyable"><pre tabindex="0"><code>{{ text }}</code></pre></div>"#
)]
pub struct Copyable {
    text: String,
}

impl HtmlSafe for Copyable {}

pub fn copyable(text: impl Display) -> Copyable {
    Copyable {
        text: text.to_string().trim_end().into(),
    }
}

/// Two JSON values, line by line.
#[derive(Template)]
#[template(path = "parts/diff.html")]
pub struct Diff {
    lines: Vec<(char, String)>,
}

impl HtmlSafe for Diff {}

pub fn diff(before: &Json, after: &Json) -> Diff {
    let [before, after] = [before, after].map(|json| {
        if json.is_null() {
            String::new()
        } else {
            format!("{json:#}\n")
        }
    });
    let compared = TextDiff::configure()
        .timeout(std::time::Duration::from_millis(50))
        .diff_lines(&before, &after);
    let line = |change: similar::Change<&str>| {
        let sign = match change.tag() {
            ChangeTag::Delete => '-',
            ChangeTag::Insert => '+',
            ChangeTag::Equal => ' ',
        };
        (sign, exact(change.value().trim_end()))
    };
    Diff {
        lines: compared.iter_all_changes().map(line).collect(),
    }
}

/// One page of a list that is held in memory.
pub struct Paged<T> {
    pub items: Vec<T>,
    pub pager: Pager,
}

#[derive(Template)]
#[template(path = "parts/pager.html")]
pub struct Pager {
    pub total: usize,
    range: (usize, usize),
    previous: Option<String>,
    next: Option<String>,
}

impl HtmlSafe for Pager {}

pub const PAGE_SIZE: usize = 50;

/// How many items come before the page that the URL names.
pub fn skipped(query: &super::form::Fields) -> usize {
    (query
        .raw("page")
        .parse::<usize>()
        .unwrap_or(1)
        .clamp(1, 1_000_000)
        - 1)
        * PAGE_SIZE
}

pub fn pager(query: &super::form::Fields, total: usize) -> Pager {
    let (skipped, page) = (skipped(query), skipped(query) / PAGE_SIZE + 1);
    Pager {
        total,
        range: ((skipped + 1).min(total), (skipped + PAGE_SIZE).min(total)),
        previous: (page > 1).then(|| query.with("page", page - 1)),
        next: (skipped + PAGE_SIZE < total).then(|| query.with("page", page + 1)),
    }
}

pub fn paged<T>(query: &super::form::Fields, all: impl IntoIterator<Item = T>) -> Paged<T> {
    let all: Vec<_> = all.into_iter().collect();
    Paged {
        pager: pager(query, all.len()),
        items: all
            .into_iter()
            .skip(skipped(query))
            .take(PAGE_SIZE)
            .collect(),
    }
}
