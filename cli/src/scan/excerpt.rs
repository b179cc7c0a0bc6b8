//! The source line of a finding, with every credential on it masked.

use std::ops::Range;

use mcpolicy_policy::clients::files::Contents;
use mcpolicy_policy::finding::{Finding, Rule};
use mcpolicy_policy::text::{Lines, Span, printable, secret};

/// Bytes shown on each side of a finding's start, on a long line.
const REACH: usize = 160;
/// Bytes read before that, since the name that marks a credential comes first.
const LEAD: usize = 512;

pub struct Excerpt {
    pub line: String,
    pub marked: Range<usize>,
}

pub struct Excerpts<'t> {
    text: &'t str,
    pub lines: Lines<'t>,
    /// The places that the rules know to hold a credential; none if no line may be shown.
    secrets: Option<Vec<Range<usize>>>,
}

impl<'t> Excerpts<'t> {
    /// Gives positions, and no lines.
    pub fn hidden(text: &'t str) -> Self {
        Self {
            text,
            lines: Lines::new(text),
            secrets: None,
        }
    }

    pub fn masked<'f>(
        text: &'t str,
        contents: &Contents,
        findings: impl Iterator<Item = &'f Finding>,
    ) -> Self {
        let of_entries: Vec<_> = contents
            .servers
            .iter()
            .flat_map(|server| server.entry.secrets())
            .collect();
        let known = secret::Known::new(of_entries.iter().map(|found| &*found.value));
        let mut secrets: Vec<_> = known.anywhere(text).collect();
        for found in &of_entries {
            let source = text
                .get(found.span.start..found.span.end)
                .unwrap_or_default();
            // A value that is spelt with escapes is not found as it stands, so its whole field
            // goes.
            if !source.contains(&found.value) {
                secrets.push(found.span.start..found.span.end);
            }
        }
        for server in &contents.servers {
            let entry = &server.entry;
            let words = entry
                .argv
                .iter()
                .chain(&entry.urls)
                .map(|it| (it.value, it.span));
            let pairs = entry
                .env
                .iter()
                .chain(&entry.headers)
                .map(|it| (&*it.value, it.span));
            for (value, span) in words.chain(pairs) {
                let source = text.get(span.start..span.end).unwrap_or_default();
                if known.anywhere(value).count() > known.anywhere(source).count() {
                    secrets.push(span.start..span.end);
                }
            }
        }
        let starts: std::collections::HashSet<_> =
            of_entries.iter().map(|found| found.span.start).collect();
        let elsewhere = findings.filter(|finding| {
            finding.rule == Rule::HardcodedSecret && !starts.contains(&finding.span.start)
        });
        secrets.extend(elsewhere.map(|finding| finding.span.start..finding.span.end));
        Self {
            text,
            lines: Lines::new(text),
            secrets: Some(secret::merge(secrets)),
        }
    }

    pub fn of(&self, finding: &Finding) -> Option<Excerpt> {
        // What the rules could not read, they could not search for credentials.
        let known = self
            .secrets
            .as_ref()
            .filter(|_| finding.rule != Rule::Syntax)?;
        let (text, span) = (self.text, finding.span);
        let line = self.lines.span(span.start);
        let within = |offset: usize| text.floor_char_boundary(offset.clamp(line.start, line.end));
        let shown = Span {
            start: within(span.start.saturating_sub(REACH)),
            end: within(span.start + REACH),
        };
        let read = within(shown.start.saturating_sub(LEAD))..within(shown.end + REACH);
        let mut ranges: Vec<_> = secret::find("", &text[read.clone()])
            .into_iter()
            .map(|found| read.start + found.start..read.start + found.end)
            .collect();
        let first = known.partition_point(|range| range.end <= shown.start);
        ranges.extend(
            known[first..]
                .iter()
                .take_while(|range| range.start < shown.end)
                .cloned(),
        );
        let ranges = secret::merge(ranges);
        let part = |start: usize, end: usize| {
            let clipped = ranges
                .iter()
                .filter(|range| range.start < end && start < range.end);
            let clipped: Vec<_> = clipped
                .map(|range| range.start.max(start) - start..range.end.min(end) - start)
                .collect();
            printable(
                &secret::replace(&text[start..end], &clipped, secret::MASK).replace('\t', "    "),
            )
            .into_owned()
        };
        let (start, end) = (
            within(span.start),
            within(span.end.clamp(span.start, shown.end.max(span.start))),
        );
        let [before, marked, after] = [
            part(shown.start, start),
            part(start, end),
            part(end, shown.end),
        ];
        Some(Excerpt {
            marked: before.len()..before.len() + marked.len(),
            line: [before, marked, after].concat(),
        })
    }
}
