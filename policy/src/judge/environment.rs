//! Variables, headers and OAuth settings, none of which any client compares.

use super::Context;
use crate::allowlist::Grant;
use crate::finding::{Finding, Help, Rule};
use crate::read::Role;
use crate::read::entry::{Entry, Pair};
use crate::release::{Launch, OAuth, Values};
use crate::resolve::variables::{self, Effect};
use crate::text::template::{self, Spelling};
use crate::text::{Span, secret};

const SEE_PULL: &str = "see what `mcpolicy pull` writes";

pub(super) fn judge(entry: &Entry, grant: &Grant, context: Context, findings: &mut Vec<Finding>) {
    let launch = grant.release.launch();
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
        format!("write `{}`", self.context.client.dialect.write(template))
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
        let (rule, problem, can_be_spelt) = if !accepts(template, &pair.value, self.is_headers) {
            let problem = format!("`{}` is not the approved value", self.field(pair.name));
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
        let is_fixed = |template: &str| match self.is_headers {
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
    let approved = match launch {
        Launch::Remote { oauth, .. } => oauth,
        Launch::Stdio { .. } => &OAuth::default(),
    };
    let (ours, others) = OAuth::of(entry);
    let is_other_client = ours.client_id.is_some() && ours.client_id != approved.client_id;
    let has_other_scope = ours
        .scopes
        .iter()
        .any(|scope| !approved.scopes.contains(scope));
    if is_other_client || has_other_scope {
        let problem = "the OAuth client id or a scope is not the release's";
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

/// Whether a value is the release's template. A variable may read another reference; a header may
/// not, since that would send another secret to the server.
pub(crate) fn accepts(template: &str, value: &str, is_header: bool) -> bool {
    let names =
        |text| template::references(text).map(|reference| template::variable_name(reference.name));
    template == value
        || (template::shape(template) == template::shape(value)
            && (!is_header || names(template).eq(names(value))))
}

pub(crate) fn is_expanded(value: &str, context: Context) -> bool {
    template::references(value).all(|reference| {
        (context.client.dialect.expands(&reference) && reference.spelling != Spelling::Input)
            || context.client.also_expands.contains(&reference.spelling)
    })
}
