//! Variables, headers and OAuth settings, none of which any client compares.

use super::Context;
use crate::allowlist::Grant;
use crate::finding::{Finding, Help, Rule};
use crate::read::Role;
use crate::read::entry::{Entry, Pair};
use crate::release::{Choices, Launch, OAuth, Release, Values};
use crate::resolve::folders;
use crate::resolve::variables::{self, Effect};
use crate::text::template::{self, Dialect, Spelling};
use crate::text::{Span, secret};

const SEE_PULL: &str = "see what `mcpolicy pull` writes";

pub(super) fn judge(entry: &Entry, grant: &Grant, context: Context, findings: &mut Vec<Finding>) {
    let launch = &grant.release.spec.launch;
    let none = Values::new();
    for (is_headers, pairs) in [(false, &entry.env), (true, &entry.headers)] {
        let applies = is_headers == launch.url().is_some();
        let group = Group {
            is_headers,
            approved: if applies { launch.values() } else { &none },
            grant,
            context,
        };
        findings.extend(pairs.iter().filter_map(|pair| group.judge(pair)));
        findings.extend(group.missing(pairs, entry.span));
    }
    judge_oauth(entry, launch, findings);
}

/// A release's variables, or its headers.
struct Group<'a> {
    is_headers: bool,
    approved: &'a Values,
    grant: &'a Grant,
    context: Context<'a>,
}

impl Group<'_> {
    fn field(&self, name: &str) -> String {
        let group = if self.is_headers { "headers" } else { "env" };
        format!("{group}.{}", secret::mask(name))
    }

    fn is_named(&self, pair: &Pair, name: &str) -> bool {
        pair.name == name || (self.is_headers && pair.name.eq_ignore_ascii_case(name))
    }

    fn remedy(&self, template: &str) -> String {
        let choices = &self.grant.release.spec.choices;
        let listed = template::whole(template).and_then(|it| choices.lists.get(it.name));
        let values = listed.map_or(vec![template], |list| {
            list.iter().map(String::as_str).collect()
        });
        let write = |value| format!("`{}`", self.context.client.dialect.write(value));
        format!(
            "write {}",
            Vec::from_iter(values.into_iter().map(write)).join(" or ")
        )
    }

    fn judge(&self, pair: &Pair) -> Option<Finding> {
        let Some((_, template)) = self
            .approved
            .iter()
            .find(|(name, _)| self.is_named(pair, name))
        else {
            return Some(self.undeclared(pair));
        };
        let client = self.context.client;
        let (rule, problem, can_be_spelt) =
            if !accepts(&self.grant.release, template, pair, self.context) {
                let problem = format!("`{}` is not the approved value", self.field(pair.name));
                if client.dialect == Dialect::Literal
                    && !secret::find(pair.name, &pair.value).is_empty()
                {
                    return Some(Finding::new(
                        Rule::EnvNotApproved,
                        pair.span,
                        problem,
                        client.on_written_secret,
                    ));
                }
                (Rule::EnvNotApproved, problem, !pair.forwarded)
            } else if !pair.forwarded
                && !self.context.misplaced
                && !is_expanded(&pair.value, self.context)
            {
                let problem = format!(
                    "{} does not fill in the reference in `{}` as it is spelt",
                    client.title,
                    self.field(pair.name)
                );
                (
                    Rule::ClientIgnores,
                    problem,
                    client.dialect != template::Dialect::Literal,
                )
            } else {
                return None;
            };
        let remedy = if can_be_spelt {
            self.remedy(template)
        } else {
            SEE_PULL.into()
        };
        Some(Finding::new(rule, pair.span, problem, remedy))
    }

    fn undeclared(&self, pair: &Pair) -> Finding {
        let fetcher = self.grant.release.resolution().fetcher;
        let is_index = variables::effect(pair.name, &pair.value, fetcher) == Some(Effect::Index);
        let problem = format!("`{}` is not part of the release", self.field(pair.name));
        Finding {
            help: is_index.then(|| Help::trust_index(&pair.value)),
            ..Finding::new(Rule::EnvNotApproved, pair.span, problem, "remove it")
        }
    }

    /// A value that is only a reference may be left to the user's environment; fixed text may not.
    fn missing(&self, pairs: &[Pair], span: Span) -> impl Iterator<Item = Finding> {
        let lists = &self.grant.release.spec.choices.lists;
        let must_choose = move |template: &str| {
            template::references(template)
                .any(|it| it.default.is_none() && lists.contains_key(it.name))
        };
        let is_fixed = move |template: &str| match self.is_headers {
            _ if must_choose(template) => true,
            true => !template::has_reference(template),
            false => template::whole(template).is_none(),
        };
        let is_given = move |name: &str| pairs.iter().any(|pair| self.is_named(pair, name));
        self.approved
            .iter()
            .filter(move |(name, template)| is_fixed(template) && !is_given(name))
            .map(move |(name, template)| {
                let problem = format!("`{}` is missing", self.field(name));
                Finding::new(Rule::EnvNotApproved, span, problem, self.remedy(template))
            })
    }
}

fn judge_oauth(entry: &Entry, launch: &Launch, findings: &mut Vec<Finding>) {
    let Some(first) = entry.extra(Role::OAuth).next() else {
        return;
    };
    let (ours, others) = OAuth::of(entry);
    if !is_within(&ours, launch) {
        let problem = "the OAuth client or a scope is not the release's";
        findings.push(Finding::new(
            Rule::EnvNotApproved,
            first.key_span,
            problem,
            SEE_PULL,
        ));
    }
    findings.extend(others.into_iter().map(|member| {
        let problem = format!("`{}` is not part of the release", member.key);
        Finding::new(Rule::EnvNotApproved, member.key_span, problem, "remove it")
    }));
}

fn is_within(ours: &OAuth, launch: &Launch) -> bool {
    let approved = match launch {
        Launch::Remote { oauth, .. } => oauth,
        Launch::Stdio { .. } => &OAuth::default(),
    };
    let is_theirs = |ours: &Option<String>, approved: &Option<String>| match (ours, approved) {
        (Some(ours), Some(approved)) => Choices::default().accepts(approved, ours, true),
        (ours, _) => ours.is_none(),
    };
    // A secret that is written out has a finding of its own, and gives way to the reference.
    let is_written = ours
        .client_secret
        .as_deref()
        .is_some_and(|it| !template::has_reference(it));
    is_theirs(&ours.client_id, &approved.client_id)
        && ((is_written && approved.client_secret.is_some())
            || is_theirs(&ours.client_secret, &approved.client_secret))
        && ours
            .scopes
            .iter()
            .all(|scope| approved.scopes.contains(scope))
}

pub(super) fn has_approved_oauth(entry: &Entry, launch: &Launch) -> bool {
    let (ours, others) = OAuth::of(entry);
    others.is_empty() && is_within(&ours, launch)
}

/// Whether the release accepts a variable or header, and the client fills it in as it is spelt.
pub(crate) fn is_fine(release: &Release, pair: &Pair, context: Context) -> bool {
    approved_value(release, pair.name).is_some_and(|it| accepts(release, it, pair, context))
        && (pair.forwarded || is_expanded(&pair.value, context))
}

/// The release's template for a variable or header.
pub(crate) fn approved_value<'r>(release: &'r Release, name: &str) -> Option<&'r str> {
    let launch = &release.spec.launch;
    let is_it =
        |own: &str| own == name || (launch.url().is_some() && own.eq_ignore_ascii_case(name));
    launch
        .values()
        .iter()
        .find(|(own, _)| is_it(own))
        .map(|(_, value)| value.as_str())
}

/// No client compares these values, so an editor's own names for folders may stay in them.
fn accepts(release: &Release, template: &str, pair: &Pair, context: Context) -> bool {
    let (choices, is_header) = (&release.spec.choices, release.launch().url().is_some());
    choices.accepts(template, &pair.value, is_header)
        || (context.client.dialect == Dialect::Editor
            && choices.accepts(template, &folders::translate(&pair.value), is_header))
}

pub(super) fn is_expanded(value: &str, context: Context) -> bool {
    template::references(value).all(|reference| {
        (context.client.dialect.expands(&reference) && reference.spelling != Spelling::Input)
            || context.client.also_expands.contains(&reference.spelling)
            || (context.client.dialect == Dialect::Editor && reference.spelling == Spelling::Other)
    })
}
