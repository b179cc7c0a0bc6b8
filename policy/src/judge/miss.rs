//! How an entry that matches no release differs from the nearest one.

use super::nearest::{Meant, Step};
use serde_json::json;

use super::Context;
use super::launch::{launch_span, words, written};
use crate::allowlist::{Allowlist, Grant, Teams, date};
use crate::finding::{BLANK, Finding, Help, Rule};
use crate::read::entry::{Entry, Pair, Text};
use crate::resolve::package::Package;
use crate::resolve::{Resolution, Taint, Target, split_command};
use crate::text::{Span, secret};

/// The allowed release that an entry most nearly is.
pub(super) fn nearest<'p>(
    allowlist: &'p Allowlist,
    entry: &Entry,
    resolution: &Resolution,
    context: Context,
) -> Option<&'p Grant> {
    let subject = resolution.subject();
    let mut candidates = subject.iter().flat_map(|it| allowlist.of_subject(it));
    let first = candidates.next();
    if subject.is_some() && candidates.next().is_none() {
        return first;
    }
    let meant = Meant::of(entry, context);
    let rank = |step: &Step| {
        (
            meant.distance(step),
            !same_versions(resolution, step.grant.release.resolution()),
        )
    };
    meant
        .steps(allowlist)
        .into_iter()
        .min_by_key(rank)
        .map(|step| step.grant)
        .or(first)
}

/// Links the first finding that a choice would mend to the form that asks for it.
pub(super) fn offer_choice(
    allowlist: &Allowlist,
    entry: &Entry,
    resolution: &Resolution,
    grant: &Grant,
    context: Context,
    findings: &mut [Finding],
) {
    let is_about_a_value = |span| {
        entry
            .env
            .iter()
            .chain(&entry.headers)
            .any(|pair| pair.span == span)
    };
    let is_mendable = |it: &&mut Finding| {
        it.rule == Rule::LaunchMismatch
            || (it.rule == Rule::EnvNotApproved && is_about_a_value(it.span))
    };
    let Some(finding) = findings
        .iter_mut()
        .find(is_mendable)
        .filter(|it| it.help.is_none())
    else {
        return;
    };
    let release = &grant.release;
    if let Some(wider) = release.widened_for(&Meant::of(entry, context).launch, &resolution.open) {
        finding.remedy += ", or ask for this as a choice";
        finding.help = Some(Help::Request {
            team: allowlist.team.to_string(),
            snippet: json!({ &release.alias: wider.to_entry() }),
        });
    }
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
    let Some(nearest) = nearest else {
        return not_approved(entry, resolution, &allowlist.team);
    };
    let siblings = allowlist.server(&nearest.release.alias);
    let is_approved_version = siblings.iter().any(|grant| {
        let theirs = grant.release.resolution();
        theirs.subject() == resolution.subject() && same_versions(resolution, theirs)
    });
    if let Some(package) =
        other_version(resolution, nearest.release.resolution()).filter(|_| !is_approved_version)
    {
        let remedy = format!("write `{}`", written(nearest, context));
        return match package.exact {
            None => Finding::new(
                Rule::Unpinned,
                package_span(entry, package),
                format!("`{package}` is not pinned"),
                remedy,
            ),
            Some(_) => Finding {
                help: Some(request_help(entry, &allowlist.team)),
                ..Finding::new(
                    Rule::VersionNotApproved,
                    package_span(entry, package),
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

fn not_approved(entry: &Entry, resolution: &Resolution, team: &Teams) -> Finding {
    let problem = match &resolution.target {
        Target::Package(package) => format!("`{package}` is not approved for `{team}`"),
        Target::Remote(endpoint) => match &endpoint.id {
            Some(id) => format!("`{id}` is not approved for `{team}`"),
            None => format!("this URL is not approved for `{team}`"),
        },
        Target::Opaque(why) => format!("this launch is not approved for `{team}`, and {why}"),
        Target::Git { .. } | Target::Local => format!("this command is not approved for `{team}`"),
    };
    let span = match &resolution.target {
        Target::Package(package) => package_span(entry, package),
        _ => launch_span(entry),
    };
    let remedy = "remove the server, or ask for it";
    Finding {
        help: Some(request_help(entry, team)),
        ..Finding::new(Rule::NotApproved, span, problem, remedy)
    }
}

/// The argument that names a package.
fn package_span(entry: &Entry, package: &Package) -> Span {
    let name = package.id.rsplit('/').next().unwrap_or_default();
    let version = package.version.as_deref().unwrap_or_default();
    let names_it = |word: &&Text| word.value.contains(name) && word.value.contains(version);
    let word = entry.argv.iter().find(names_it);
    word.map_or(launch_span(entry), |word| word.span)
}

/// The first place in which an entry differs from a release of the same artifact.
/// The flags that freeze a launch say little to a reader, so the date stands for them.
fn difference_in_freeze(entry: &Entry, grant: &Grant) -> Option<String> {
    let approved = grant.release.resolution().frozen_at()?;
    let ours = match crate::resolve::entry(entry).frozen_at() {
        Some(time) if date(time) == date(approved) => return None,
        Some(time) => format!("is frozen as of {}", date(time)),
        None => "is not frozen".into(),
    };
    Some(format!(
        "this launch {ours}, and the approved one has its dependencies as of {}",
        date(approved)
    ))
}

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
    if let Some(problem) = difference_in_freeze(entry, grant) {
        return (launch_span(entry), problem);
    }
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
        secret::replace(text, &secret::find(label, text), BLANK).into_owned()
    };
    let pairs = |pairs: &[Pair]| -> serde_json::Value {
        pairs
            .iter()
            .map(|pair| (pair.name, clean(pair.name, &pair.value)))
            .collect()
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
    let snippet = json!({ secret::mask(entry.name): server });
    Help::Request {
        team: team.to_string(),
        snippet,
    }
}
