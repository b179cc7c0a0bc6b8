//! The part of a release's page that shows what it was seen to be.

use askama::Template;
use askama::filters::HtmlSafe;
use mcpolicy_policy::examination::{DID_NOT_START, Diff, Item, Reworded, is_examinable};
use mcpolicy_policy::release::limits::is_tool_name;
use serde_json::Value as Json;

use super::parts::*;
use super::visit::Visit;
use crate::error::Result;
use crate::examinations::view::ExaminationView;
use crate::examinations::{Examined, queue};
use crate::store::model::ReleaseRecord;

/// The most changed tools whose texts one page compares. Each comparison can take 50 ms.
const COMPARED: usize = 40;

#[derive(Template)]
#[template(path = "parts/examination.html")]
pub struct Section<'a> {
    v: &'a Visit,
    record: &'a ReleaseRecord,
    seen: Option<ExaminationView>,
    is_asked: bool,
}

impl HtmlSafe for Section<'_> {}

impl<'a> Section<'a> {
    pub async fn of(v: &'a Visit, record: &'a ReleaseRecord) -> Result<Self> {
        let pool = &v.app.database.pool;
        let seen = match Examined::of(pool, record).await? {
            Some(it) => Some(ExaminationView::new(pool, &v.served, &v.actor, record, &it).await?),
            None => None,
        };
        Ok(Self {
            v,
            record,
            seen,
            is_asked: queue::is_asked(pool, record).await?,
        })
    }

    pub fn did_not_start(&self) -> bool {
        self.seen
            .as_ref()
            .is_some_and(|it| it.outcome == DID_NOT_START)
    }

    fn action(&self, verb: &str) -> String {
        format!("{verb}:{}", self.record.id)
    }

    fn is_examinable(&self) -> bool {
        is_examinable(self.record.resolution())
    }

    fn may_request(&self) -> bool {
        self.record
            .teams()
            .iter()
            .any(|team| self.v.actor.reports(team))
            && !self.v.served.is_blocked(self.record.id)
    }

    fn can_skip_scripts(&self, seen: &ExaminationView) -> bool {
        let has_scripts = seen
            .examination
            .packages
            .iter()
            .any(|it| !it.scripts.is_empty());
        let could = mcpolicy_policy::release::skip_scripts(self.record.launch().argv()).is_some();
        has_scripts
            && could
            && seen.examination.starts_without_scripts
            && !self.record.grants.is_empty()
    }

    /// The form for a release with only the tools that call themselves read-only, if there are any.
    fn read_only_preset(&self, tools: &[Item]) -> Option<String> {
        let names = tools
            .iter()
            .filter(|it| it.is_read_only() && is_tool_name(it.name()));
        let ticks = Vec::from_iter(names.map(|it| ("tool", it.name().to_owned())));
        let fixed = [
            ("release", self.record.id.to_string()),
            ("limit", "on".into()),
        ];
        (!ticks.is_empty()).then(|| address("/add", fixed.into_iter().chain(ticks)))
    }
}

/// A server's text with its lines kept, and with all that could hide in it spelt out.
fn lines(text: &str) -> String {
    Vec::from_iter(
        text.trim()
            .lines()
            .map(|line| exact(line.replace('\t', "  "))),
    )
    .join("\n")
}

fn whole(item: &Item) -> String {
    lines(&format!("{:#}", item.0))
}

#[derive(Template)]
#[template(path = "parts/changes.html")]
pub struct Changes<'a> {
    diff: &'a Diff,
}

impl HtmlSafe for Changes<'_> {}

pub fn changes(diff: &Diff) -> Changes<'_> {
    Changes { diff }
}

impl Changes<'_> {
    fn texts(&self) -> Vec<(&'static str, &Reworded)> {
        let tools = self.diff.tools.iter().map(|it| ("Tool", it));
        let prompts = self.diff.prompts.iter().map(|it| ("Prompt", it));
        self.diff
            .instructions
            .iter()
            .map(|it| ("The", it))
            .chain(tools)
            .chain(prompts)
            .collect()
    }
}

/// With each text of several lines as a list of them, so that a change shows as the lines it is in.
fn by_lines(json: &Json) -> Json {
    match json {
        Json::String(text) if text.contains('\n') => text.split('\n').collect(),
        Json::Array(items) => items.iter().map(by_lines).collect(),
        Json::Object(members) => members
            .iter()
            .map(|(key, value)| (key, by_lines(value)))
            .collect(),
        other => other.clone(),
    }
}

fn compared(item: &Reworded) -> super::parts::Diff {
    diff(&by_lines(&item.before), &by_lines(&item.after))
}
