//! An examination for people to read, and for programs.

use std::collections::BTreeMap;

use mcpolicy_policy::examination::{Examination, Item};
use mcpolicy_policy::release::{Launch, Pin};
use mcpolicy_policy::text::{escape_json, printable, secret};

use crate::count;

const WEEK: i64 = 7 * 24 * 3600;

/// Characters that a terminal would act on are escaped, which leaves the value the same.
pub fn json(examination: &Examination) -> anyhow::Result<String> {
    let text = serde_json::to_string_pretty(examination)?;
    Ok(escape_json(&text, |c| {
        c > '~' && printable(c.encode_utf8(&mut [0; 4])).is_ascii()
    }) + "\n")
}

pub fn outcome(examination: &Examination) -> String {
    let (tools, packages) = (
        count(examination.tools.len(), "tool"),
        count(examination.packages.len(), "package"),
    );
    match &examination.problem {
        None if examination.packages.is_empty() => format!("it answers, with {tools}"),
        None => format!("it starts, with {tools} and {packages}"),
        Some(problem) if examination.needs_sign_in => problem.clone(),
        Some(problem) => format!("no tools were listed: {problem}"),
    }
}

fn indented(text: &str, depth: usize) -> impl Iterator<Item = String> {
    let lines = text.lines().filter(|it| !it.trim().is_empty());
    lines.map(move |line| format!("{:depth$}{}", "", line.trim_end().replace('\t', " ")))
}

fn described(items: &[Item]) -> Vec<String> {
    let lines = |item: &Item| {
        let hint = item.hint().map(|it| format!(" ({it})")).unwrap_or_default();
        Vec::from_iter(
            [format!("  {}{hint}", item.name())]
                .into_iter()
                .chain(indented(item.description(), 6)),
        )
    };
    items.iter().flat_map(lines).collect()
}

pub fn lines(launch: &Launch, examination: &Examination) -> Vec<String> {
    let mut lines = vec![secret::mask(&launch.short_line()).into_owned()];
    lines.extend(indented(&outcome(examination), 2));
    let resolution = launch.resolve();
    match (Pin::of(&resolution), resolution.frozen_at()) {
        (Pin::Frozen, Some(time)) => lines.push(format!(
            "  its dependencies are frozen as of {}",
            mcpolicy_policy::allowlist::date(time)
        )),
        (Pin::Version, _) => {
            lines.push("  it is not frozen, so its dependencies can change at any install".into())
        }
        _ => {}
    }
    let now = time::OffsetDateTime::now_utc().unix_timestamp();
    let concerns = [
        examination.concerns_in_text(&BTreeMap::new()),
        examination.concerns_in_tree(now - WEEK),
    ]
    .concat();
    let listed = |items: &[String]| Vec::from_iter(items.iter().map(|it| format!("  - {it}")));
    let packages = Vec::from_iter(examination.packages.iter().map(|it| it.label()));
    let size: usize = examination.tools.iter().map(Item::size).sum();
    let sections = [
        ("Look at these".into(), listed(&concerns)),
        (
            "Instructions".into(),
            indented(examination.instructions.as_deref().unwrap_or_default(), 2).collect(),
        ),
        (
            format!("Tools ({size} bytes of context; the hints are the server's own word)"),
            described(&examination.tools),
        ),
        ("Prompts".into(), described(&examination.prompts)),
        (
            "Packages".into(),
            packages
                .chunks(3)
                .map(|it| format!("  {}", it.join("  ")))
                .collect(),
        ),
        ("Notes".into(), listed(&examination.notes)),
    ];
    for (title, body) in sections.into_iter().filter(|(_, body)| !body.is_empty()) {
        lines.extend([String::new(), title].into_iter().chain(body));
    }
    lines
}
