//! Is the command or URL an allowed release, and if not, how does it differ?

use std::borrow::Cow;

use serde_json::json;

use super::Context;
use crate::allowlist::{Allowlist, Grant, Teams, date, names_repository};
use crate::clients::Client;
use crate::finding::{Finding, Help, Rule};
use crate::read::entry::{Entry, Pair};
use crate::release::{Launch, Release, Transport};
use crate::resolve::package::Package;
use crate::resolve::{Resolution, Taint, Target, split_command, without_cmd};
use crate::text::{Span, command_line, secret, template};

/// The argv or URL in canonical spelling.
fn words<'a>(entry: &Entry<'a>, context: Context) -> Vec<Cow<'a, str>> {
    let read = |text: &'a str| match context.misplaced {
        true => template::replace(text, |reference| {
            Some(format!("${{{}}}", reference.name)).filter(|_| reference.default.is_none())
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
fn launch_span(entry: &Entry) -> Span {
    entry
        .url()
        .or(entry.argv.first().copied())
        .map_or(entry.span, |text| text.span)
}

/// A grant's launch as it should be written in this client's file.
fn written(grant: &Grant, context: Context) -> String {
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
    let expected = match release.launch() {
        Launch::Stdio { .. } => "stdio",
        Launch::Remote { transport, .. } => transport.as_str(),
    };
    let agrees = |kind: &str| match release.launch() {
        Launch::Stdio { .. } => kind == "stdio" || kind == "local",
        Launch::Remote {
            transport: Transport::Http,
            ..
        } => matches!(kind, "http" | "streamable-http" | "remote"),
        Launch::Remote {
            transport: Transport::Sse,
            ..
        } => matches!(kind, "sse" | "remote"),
    };
    let remedy = || format!("write `\"type\": \"{expected}\"`");
    match entry.kind {
        Some(kind) if !agrees(kind.value) => report(
            Rule::LaunchMismatch,
            kind.span,
            "`type` is not the release's".into(),
            remedy(),
        ),
        None if release.launch().url().is_some() => {
            if let Some(problem) = client.on_untyped_url {
                report(
                    Rule::ClientIgnores,
                    launch_span(entry),
                    problem.into(),
                    remedy(),
                );
            }
        }
        _ => {}
    }
}

/// The allowed release that an entry most nearly is: of the same artifact, or a local program under its alias.
pub(super) fn nearest<'p>(
    allowlist: &'p Allowlist,
    entry: &Entry,
    resolution: &Resolution,
) -> Option<&'p Grant> {
    let Some(subject) = resolution.subject() else {
        let words: Vec<_> = entry.argv.iter().map(|word| word.value).collect();
        let words = without_cmd(&words).unwrap_or(&words);
        // An interpreter's first argument is the program.
        let shared = if resolution.uses_working_directory {
            2
        } else {
            1
        };
        let is_same = |grant: &&Grant| {
            grant.release.resolution().subject().is_none()
                && grant
                    .release
                    .launch()
                    .words()
                    .take(shared)
                    .eq(words.iter().copied().take(shared))
        };
        return allowlist.server(entry.name).iter().find(is_same);
    };
    let candidates = allowlist.of_subject(&subject);
    candidates.min_by_key(|grant| {
        let theirs = grant.release.resolution();
        (
            grant.release.alias != entry.name,
            theirs.server_args != resolution.server_args,
            !same_versions(resolution, theirs),
        )
    })
}

/// The first package of an entry that the release has too, but at another version.
fn other_version<'r>(ours: &'r Resolution, theirs: &Resolution) -> Option<&'r Package> {
    let differs = |a: &&Package| {
        theirs
            .packages
            .iter()
            .any(|b| (a.ecosystem, &a.id) == (b.ecosystem, &b.id) && a.exact != b.exact)
    };
    ours.packages.iter().find(differs)
}

fn same_versions(ours: &Resolution, theirs: &Resolution) -> bool {
    other_version(ours, theirs).is_none()
}

/// The one finding for an entry that matches no release exactly.
pub(super) fn explain_miss(
    allowlist: &Allowlist,
    entry: &Entry,
    resolution: &Resolution,
    nearest: Option<&Grant>,
    context: Context,
) -> Finding {
    let span_of = |package: &Package| {
        let name = package.id.rsplit('/').next().unwrap_or_default();
        let holds = |word: &&crate::read::entry::Text| {
            word.value.contains(name)
                && word
                    .value
                    .contains(package.version.as_deref().unwrap_or(""))
        };
        entry
            .argv
            .iter()
            .find(holds)
            .map_or(launch_span(entry), |word| word.span)
    };
    let Some(nearest) = nearest else {
        let (span, problem) = match &resolution.target {
            Target::Package(package) => (
                span_of(package),
                format!("`{package}` is not approved for `{}`", allowlist.team),
            ),
            Target::Remote(endpoint) => {
                let name = endpoint
                    .id
                    .as_ref()
                    .map_or("this URL".into(), |id| format!("`{id}`"));
                (
                    launch_span(entry),
                    format!("{name} is not approved for `{}`", allowlist.team),
                )
            }
            Target::Opaque(why) => (
                launch_span(entry),
                format!(
                    "this launch is not approved for `{}`, and {why}",
                    allowlist.team
                ),
            ),
            Target::Git { .. } | Target::Local => (
                launch_span(entry),
                format!("this command is not approved for `{}`", allowlist.team),
            ),
        };
        let finding = Finding::new(
            Rule::NotApproved,
            span,
            problem,
            "remove the server, or ask for it",
        );
        return Finding {
            help: Some(request_help(entry, &allowlist.team)),
            ..finding
        };
    };
    let siblings = allowlist.server(&nearest.release.alias);
    let is_approved_version = siblings.iter().any(|grant| {
        let theirs = grant.release.resolution();
        theirs.subject() == resolution.subject() && same_versions(resolution, theirs)
    });
    if let Some(package) =
        other_version(resolution, nearest.release.resolution()).filter(|_| !is_approved_version)
    {
        let remedy = format!("write `{}`", written(&siblings[0], context));
        return match package.exact {
            None => Finding::new(
                Rule::Unpinned,
                span_of(package),
                format!("`{package}` is not pinned"),
                remedy,
            ),
            Some(_) => Finding {
                help: Some(request_help(entry, &allowlist.team)),
                ..Finding::new(
                    Rule::VersionNotApproved,
                    span_of(package),
                    format!("`{package}` is not an approved version"),
                    remedy + ", or ask for this version",
                )
            },
        };
    }
    let (span, problem) = difference(entry, nearest, context);
    let untrusted = resolution.taints.iter().find_map(|taint| match taint {
        Taint::Index { url, .. } if !allowlist.settings.trusts(url) => Some(Help::trust_index(url)),
        _ => None,
    });
    Finding {
        help: untrusted,
        ..Finding::new(
            Rule::LaunchMismatch,
            span,
            problem,
            format!("write `{}`", written(nearest, context)),
        )
    }
}

/// The first place in which an entry differs from a release of the same artifact.
fn difference(entry: &Entry, grant: &Grant, context: Context) -> (Span, String) {
    let launch = grant.release.launch();
    if entry.url().is_some() || launch.url().is_some() {
        let what = if entry.url().is_some() == launch.url().is_some() {
            "`url` is not spelt exactly as approved"
        } else {
            "the server is approved, but not reached this way"
        };
        return (
            launch_span(entry),
            format!("{what}, so clients would block it"),
        );
    }
    let ours = words(entry, context);
    let at = ours
        .iter()
        .zip(launch.argv())
        .take_while(|(ours, theirs)| ours == theirs)
        .count();
    let field = at
        .checked_sub(1)
        .map_or("command".into(), |at| format!("args[{at}]"));
    let problem = match (
        entry.argv.get(at),
        launch
            .argv()
            .get(at)
            .map(|word| context.client.dialect.write(word)),
    ) {
        (Some(word), _) if at == 0 && split_command(word.value).is_some() => {
            "`command` holds the arguments too, which belong in `args`".into()
        }
        (Some(word), Some(expected)) if at > 0 && launch.argv()[at + 1..] == ours[at..] => {
            format!("`{expected}` is missing before `{}`", word.value)
        }
        (Some(word), Some(expected)) if launch.argv()[at..] != ours[at + 1..] => {
            format!(
                "`{field}` is `{}` where the release has `{expected}`",
                word.value
            )
        }
        (Some(word), _) => format!("`{field}`, `{}`, is not part of the release", word.value),
        (None, expected) => format!("`{field}`, `{}`, is missing", expected.unwrap_or_default()),
    };
    (
        entry
            .argv
            .get(at)
            .or(entry.argv.last())
            .map_or(entry.span, |word| word.span),
        problem,
    )
}

/// The form for asking for this entry, filled in with all but its credentials.
fn request_help(entry: &Entry, team: &Teams) -> Help {
    let clean = |label: &str, text: &str| {
        secret::replace(text, &secret::find(label, text), "${SECRET}").into_owned()
    };
    let pairs = |pairs: &[Pair]| -> serde_json::Value {
        let value = |pair: &Pair| {
            clean(pair.name, &pair.value).replace("${SECRET}", &template::reference_to(pair.name))
        };
        pairs.iter().map(|pair| (pair.name, value(pair))).collect()
    };
    let mut server = match entry.url() {
        Some(url) => {
            json!({ "url": clean("", url.value), "type": entry.kind.map(|kind| kind.value), "headers": pairs(&entry.headers) })
        }
        None => {
            let mut argv = entry
                .argv
                .iter()
                .enumerate()
                .map(|(at, word)| clean(entry.label_of(at), word.value));
            json!({ "command": argv.next(), "args": argv.collect::<Vec<_>>(), "env": pairs(&entry.env) })
        }
    };
    if let Some(members) = server.as_object_mut() {
        members.retain(|_, value| !value.is_null() && *value != json!({}) && *value != json!([]));
    }
    let snippet = json!({ secret::mask(entry.name): server }).to_string();
    Help::Request {
        team: team.to_string(),
        snippet,
    }
}
