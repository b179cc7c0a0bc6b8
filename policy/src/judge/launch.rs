//! Is the command or URL an allowed release, and does the client take it as it is written?

use std::borrow::Cow;

use super::Context;
use crate::allowlist::{Allowlist, Grant, date, names_repository};
use crate::clients::Client;
use crate::finding::{Finding, Rule};
use crate::read::entry::Entry;
use crate::release::{Launch, Release, Transport};
use crate::text::{Span, command_line, template};

/// The argv or URL in canonical spelling.
pub(super) fn words<'a>(entry: &Entry<'a>, context: Context) -> Vec<Cow<'a, str>> {
    let read = |text: &'a str| match context.misplaced {
        true => template::replace(text, |reference| {
            reference
                .default
                .is_none()
                .then(|| format!("${{{}}}", reference.name))
        }),
        false => context.client.dialect.read(text),
    };
    entry.url().map_or_else(
        || entry.argv.iter().map(|word| read(word.value)).collect(),
        |url| vec![read(url.value)],
    )
}

/// The grants that a client would match, each with whether the entry is its `cmd /c` spelling.
pub(super) fn exact_matches<'p>(
    allowlist: &'p Allowlist,
    entry: &Entry,
    context: Context,
) -> impl Iterator<Item = (&'p Grant, bool)> + use<'p> {
    let words = words(entry, context);
    let exactly = |words: &[Cow<str>]| {
        allowlist
            .exactly(words.iter().map(|word| &**word), entry.url().is_some())
            .collect::<Vec<_>>()
    };
    let mut grants = exactly(&words);
    let is_cmd = grants.is_empty() && words.len() > 2 && words[0] == "cmd" && words[1] == "/c";
    if is_cmd {
        grants = exactly(&words[2..]);
        grants.retain(|grant| grant.release.launch().has_cmd_spelling());
    }
    grants.into_iter().map(move |grant| (grant, is_cmd))
}

/// Where the launch begins.
pub(super) fn launch_span(entry: &Entry) -> Span {
    entry
        .url()
        .or(entry.argv.first().copied())
        .map_or(entry.span, |text| text.span)
}

/// A grant's launch as it should be written in this client's file.
pub(super) fn written(grant: &Grant, context: Context) -> String {
    let launch = grant.release.launch();
    let words: Vec<_> = launch
        .words()
        .map(|word| context.client.dialect.write(word))
        .collect();
    if launch.url().is_some() {
        words.concat()
    } else {
        command_line(&words)
    }
}

/// Why a release cannot go under this name, if it cannot.
pub(crate) fn why_alias_is_needed(
    name: &str,
    release: &Release,
    client: &Client,
) -> Option<&'static str> {
    if name == release.alias {
        None
    } else if client.matches_names {
        Some("this client matches servers by name")
    } else if let Some(why) = (client.reserves_name)(name) {
        Some(why)
    } else {
        release
            .spec
            .limits
            .limit_tools()
            .then_some("its tool limits go by name")
    }
}

pub(super) fn judge_exact(
    allowlist: &Allowlist,
    entry: &Entry,
    grant: &Grant,
    is_cmd: bool,
    context: Context,
    findings: &mut Vec<Finding>,
) {
    let (release, client) = (&grant.release, context.client);
    let mut report = |rule, span, problem: String, remedy: String| {
        findings.push(Finding::new(rule, span, problem, remedy))
    };
    let use_current = || match allowlist
        .server(&release.alias)
        .first()
        .filter(|current| current.release.id != release.id)
    {
        Some(current) => format!("write `{}`", written(current, context)),
        None => "ask an approver for a release to move to".into(),
    };
    if is_cmd {
        let problem = "only the Windows policy admits the `cmd /c` spelling".into();
        report(
            Rule::NotPortable,
            launch_span(entry),
            problem,
            format!("write `{}`", written(grant, context)),
        );
    }
    if let Err(why) = (client.admits)(allowlist, grant) {
        report(
            Rule::LaunchMismatch,
            launch_span(entry),
            format!("{} would block this release: {why}", client.title),
            use_current(),
        );
    }
    if let Some(why) = why_alias_is_needed(entry.name, release, client) {
        report(
            Rule::NameMismatch,
            entry.span,
            format!("the server is not under its alias, and {why}"),
            format!("name it `{}`", release.alias),
        );
    }
    if !grant.repositories.is_empty()
        && !context.repository.is_some_and(|here| {
            grant
                .repositories
                .iter()
                .any(|name| names_repository(name, here))
        })
    {
        let problem = format!(
            "this command is approved only in {}",
            grant.repositories.join(", ")
        );
        let here = context
            .repository
            .unwrap_or("this repository, whose name is unknown");
        report(
            Rule::NotApproved,
            launch_span(entry),
            problem,
            format!("ask an approver to add {here}"),
        );
    }
    if let Some(sunset) = grant.sunset {
        report(
            Rule::Deprecated,
            launch_span(entry),
            format!("this release is allowed only until {}", date(sunset)),
            use_current(),
        );
    }
    findings.extend(judge_type(entry, release.launch(), client));
}

fn judge_type(entry: &Entry, launch: &Launch, client: &Client) -> Option<Finding> {
    let spellings: &[&str] = match launch {
        Launch::Stdio { .. } => &["stdio", "local"],
        Launch::Remote { transport, .. } => match transport {
            Transport::Http => &["http", "streamable-http", "remote"],
            Transport::Sse => &["sse", "remote"],
        },
    };
    let (rule, span, problem) = match entry.kind {
        Some(kind) if !spellings.contains(&kind.value) => (
            Rule::LaunchMismatch,
            kind.span,
            "`type` is not the release's",
        ),
        None if launch.url().is_some() => (
            Rule::ClientIgnores,
            launch_span(entry),
            client.on_untyped_url?,
        ),
        _ => return None,
    };
    let remedy = format!("write `\"type\": \"{}\"`", spellings[0]);
    Some(Finding::new(rule, span, problem, remedy))
}
