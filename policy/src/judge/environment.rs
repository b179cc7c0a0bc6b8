//! Variables, headers and OAuth settings, none of which any client compares.

use super::Context;
use crate::allowlist::Grant;
use crate::finding::{Finding, Help, Rule};
use crate::read::Role;
use crate::read::entry::{Entry, Pair};
use crate::release::{Launch, OAuth, Values};
use crate::resolve::variables::{self, Effect};
use crate::text::template::{self, Spelling};

pub(super) fn judge(entry: &Entry, grant: &Grant, context: Context, findings: &mut Vec<Finding>) {
    let launch = grant.release.launch();
    let none = Values::new();
    let (env, headers) = if launch.url().is_some() {
        (&none, launch.values())
    } else {
        (launch.values(), &none)
    };
    for (group, pairs, approved) in [
        ("env", &entry.env, env),
        ("headers", &entry.headers, headers),
    ] {
        let is_named = |pair: &Pair, name: &str| {
            pair.name == name || (group == "headers" && pair.name.eq_ignore_ascii_case(name))
        };
        let remedy = |template: &str| format!("write `{}`", context.client.dialect.write(template));
        for pair in pairs {
            let field = || format!("{group}.{}", crate::text::secret::mask(pair.name));
            match approved.iter().find(|(name, _)| is_named(pair, name)) {
                None => {
                    let is_index = variables::effect(
                        pair.name,
                        &pair.value,
                        grant.release.resolution().fetcher,
                    ) == Some(Effect::Index);
                    let finding = Finding::new(
                        Rule::EnvNotApproved,
                        pair.span,
                        format!("`{}` is not part of the release", field()),
                        "remove it",
                    );
                    findings.push(Finding {
                        help: is_index.then(|| Help::trust_index(&pair.value)),
                        ..finding
                    });
                }
                Some((_, template)) if !accepts(template, &pair.value, group == "headers") => {
                    let problem = format!("`{}` is not the approved value", field());
                    let remedy = if pair.forwarded {
                        "see what `mcpolicy pull` writes".into()
                    } else {
                        remedy(template)
                    };
                    findings.push(Finding::new(
                        Rule::EnvNotApproved,
                        pair.span,
                        problem,
                        remedy,
                    ));
                }
                Some((_, template))
                    if !pair.forwarded
                        && !context.misplaced
                        && !is_expanded(&pair.value, context) =>
                {
                    let problem = format!(
                        "{} does not fill in the reference in `{}` as it is spelt",
                        context.client.title,
                        field()
                    );
                    let remedy = if context.client.dialect == template::Dialect::Literal {
                        "see what `mcpolicy pull` writes".into()
                    } else {
                        remedy(template)
                    };
                    findings.push(Finding::new(
                        Rule::ClientIgnores,
                        pair.span,
                        problem,
                        remedy,
                    ));
                }
                Some(_) => {}
            }
        }
        // A value that is only a reference may be left to the user's environment; fixed text may not.
        let is_fixed = |template: &str| {
            if group == "env" {
                template::whole(template).is_none()
            } else {
                !template::has_reference(template)
            }
        };
        for (name, template) in approved.iter().filter(|(name, template)| {
            is_fixed(template) && !pairs.iter().any(|pair| is_named(pair, name))
        }) {
            findings.push(Finding::new(
                Rule::EnvNotApproved,
                entry.span,
                format!("`{group}.{name}` is missing"),
                remedy(template),
            ));
        }
    }
    if let Some(first) = entry.extra(Role::OAuth).next() {
        let unset = OAuth::default();
        let approved = if let Launch::Remote { oauth, .. } = launch {
            oauth
        } else {
            &unset
        };
        let (ours, others) = OAuth::of(entry);
        let is_other_client = ours.client_id.is_some() && ours.client_id != approved.client_id;
        if is_other_client
            || ours
                .scopes
                .iter()
                .any(|scope| !approved.scopes.contains(scope))
        {
            let problem = "the OAuth client id or a scope is not the release's";
            findings.push(Finding::new(
                Rule::EnvNotApproved,
                first.key_span,
                problem,
                "see what `mcpolicy pull` writes",
            ));
        }
        for member in others {
            findings.push(Finding::new(
                Rule::EnvNotApproved,
                member.key_span,
                format!("`{}` is not part of the release", member.key),
                "remove it",
            ));
        }
    }
}

/// Whether a value is the release's template. A variable may read another reference; a header may not, since that
/// would send another secret to the server.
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
