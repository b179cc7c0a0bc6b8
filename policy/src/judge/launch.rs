//! Is the command or URL an allowed release, and does the client take it as it is written?

use std::borrow::Cow;

use super::Context;
use crate::allowlist::{Allowlist, Grant, date, names_repository};
use crate::clients::Client;
use crate::finding::{Finding, Rule};
use crate::read::entry::Entry;
use crate::release::{Launch, Release, Transport};
use crate::resolve::folders;
use crate::text::template::{self, Reference, Spelling};
use crate::text::{Span, command_line};

/// The argv or URL as it is written.
pub(crate) fn written_words<'a>(entry: &Entry<'a>) -> Vec<&'a str> {
    let argv = || entry.argv.iter().map(|word| word.value).collect();
    entry.url().map_or_else(argv, |url| vec![url.value])
}

/// A word of an argv or URL in canonical spelling.
pub(crate) fn canonical<'a>(word: &'a str, context: Context) -> Cow<'a, str> {
    if context.misplaced {
        template::replace(word, |it| {
            it.default.is_none().then(|| format!("${{{}}}", it.name))
        })
    } else if context.client.keeps_folder_names && word.contains("${workspace") {
        folders::translate(&context.client.dialect.read(word))
            .into_owned()
            .into()
    } else if context.client.fills_parameters {
        word.into()
    } else {
        // No client's policy is matched against these spellings, so they need not be its own.
        let is_also_read = |it: &Reference| {
            matches!(it.spelling, Spelling::Env | Spelling::Actions)
                && context.client.also_expands.contains(&it.spelling)
        };
        match template::replace(word, |it| {
            is_also_read(it).then(|| format!("${{{}}}", it.name))
        }) {
            Cow::Borrowed(word) => context.client.dialect.read(word),
            respelt => respelt,
        }
    }
}

pub(super) fn words<'a>(entry: &Entry<'a>, context: Context) -> Vec<Cow<'a, str>> {
    written_words(entry)
        .into_iter()
        .map(|word| canonical(word, context))
        .collect()
}

/// A spelling of a grant that a client would take an entry for.
#[derive(Clone, Copy)]
pub(super) struct Match<'p> {
    pub grant: &'p Grant,
    spelling: &'p Launch,
    /// Whether the entry has `cmd /c` in front.
    is_cmd: bool,
    /// Whether the entry has nothing of its own in the spelling's blanks.
    pub is_verbatim: bool,
}

pub(super) fn exact_matches<'p>(
    allowlist: &'p Allowlist,
    entry: &Entry,
    context: Context,
) -> Vec<Match<'p>> {
    let (is_url, fills) = (entry.url().is_some(), context.client.fills_parameters);
    let find = |words: &[Cow<str>], is_cmd: bool| {
        let found = |is_verbatim| {
            move |(grant, spelling)| Match {
                grant,
                spelling,
                is_cmd,
                is_verbatim,
            }
        };
        let verbatim = allowlist.exactly(words.iter().map(|word| &**word), is_url);
        let mut matches: Vec<_> = verbatim.map(found(true)).collect();
        if matches.is_empty() && (is_url || fills || words.iter().any(|word| word.contains('$'))) {
            let fit =
                |grant: &'p Grant| Some((grant, grant.release.spelling_for(words, is_url, fills)?));
            matches.extend(
                allowlist
                    .with_references()
                    .filter_map(fit)
                    .map(found(false)),
            );
        }
        matches.retain(|it| !is_cmd || (it.is_verbatim && it.spelling.has_cmd_spelling()));
        matches
    };
    let words = words(entry, context);
    match (find(&words, false), &words[..]) {
        (none, [cmd, switch, rest @ ..]) if none.is_empty() && cmd == "cmd" && switch == "/c" => {
            find(rest, true)
        }
        (matches, _) => matches,
    }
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
    Match {
        grant,
        spelling,
        is_cmd,
        ..
    }: Match,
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
    if let Err(why) = (client.admits)(allowlist, grant, spelling) {
        let is_usual = std::ptr::eq(spelling, release.launch());
        let remedy = if is_usual {
            use_current()
        } else {
            format!("write `{}`", written(grant, context))
        };
        report(
            Rule::LaunchMismatch,
            launch_span(entry),
            format!("{} would block this release: {why}", client.title),
            remedy,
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
    findings.extend(judge_references(entry, release, client));
}

/// The references that match the release here, and yet not in the client.
fn judge_references(entry: &Entry, release: &Release, client: &Client) -> Option<Finding> {
    let is_off = || {
        entry
            .node
            .get("enabled")
            .is_some_and(|switch| !switch.is_set())
    };
    let choices = &release.spec.choices;
    let mut words = entry.argv.iter().chain(&entry.urls);
    let judge = |reference: Reference| {
        let name = template::variable_name(reference.name);
        let is_listed = choices.lists.contains_key(&name);
        let is_chosen = is_listed || choices.any.contains(&name);
        let title = client.title;
        Some(match reference.spelling {
            Spelling::Braced if client.fills_parameters && !is_off() => (
                Rule::LaunchMismatch,
                format!("{title} does not fill in `${{{name}}}`"),
                "write its value".into(),
            ),
            Spelling::Braced if is_chosen && client.loads_dotenv => (
                Rule::LaunchMismatch,
                format!("{title} would take `${{{name}}}` from a repository's `.env`, and check nothing"),
                "write one of its values".into(),
            ),
            Spelling::Input if !is_chosen => (
                Rule::ClientIgnores,
                format!("under a policy, {title} starts this only if the answer to the prompt is what the user's `{name}` holds"),
                format!("ask for a list of answers under `values`, or write `${{env:{name}}}`"),
            ),
            Spelling::PluginSetting if !is_chosen => (
                Rule::ClientIgnores,
                format!("under a policy, this starts only if the plugin's setting is what the user's `{name}` holds"),
                "ask for a list of its values under `values`".into(),
            ),
            _ if folders::is_plugins(&name) && !is_listed => (
                Rule::ClientIgnores,
                format!("no policy can match `${{{name}}}`, so an enforcing client drops this server"),
                "publish it as a package, or ask for a release that lists under `values` where the plugin is installed".into(),
            ),
            _ => return None,
        })
    };
    words.find_map(|word| {
        let (rule, problem, remedy): (_, _, String) =
            template::references(word.value).find_map(judge)?;
        Some(Finding::new(rule, word.span, problem, remedy))
    })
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
