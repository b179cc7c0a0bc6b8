//! Makes the sightings of whole files. Their paths are left to the caller.

use super::{Sighting, distinct, short};
use crate::allowlist::Allowlist;
use crate::clients::files::{Config, Contents};
use crate::clients::{Client, portable};
use crate::finding::{Finding, Rule, Unless};
use crate::inventory::evidence::{Evidence, Possible};
use crate::inventory::redact;
use crate::judge::file::possible_findings;
use crate::judge::shadow::{Modules, Shadow, Surroundings};
use crate::judge::{Context, FileVerdict};
use crate::resolve::index;
use crate::text::secret;

impl Sighting {
    /// The servers of a judged config, and what some policy would find beside them. The context is
    /// as for [`Self::of_entry`].
    pub fn of_config(
        config: &Config,
        contents: &Contents,
        verdict: &FileVerdict,
        allowlist: &Allowlist,
        context: Context,
    ) -> Vec<Self> {
        let mut sightings = Vec::new();
        for (server, own) in contents.servers.iter().zip(&verdict.servers) {
            let entry = &server.entry;
            let starts_nothing =
                entry.argv.is_empty() && entry.urls.iter().all(|it| it.value.is_empty());
            if starts_nothing && own.findings.is_empty() {
                continue;
            }
            let context = Context {
                misplaced: server.misplaced,
                ..context
            };
            sightings.push(Self {
                project: server.project.map(|path| short(&secret::mask(path))),
                ..Self::of_entry(entry, &own.findings, &verdict.secrets, allowlist, context)
            });
        }
        let mut findings = possible_findings(config, contents);
        for finding in findings
            .iter_mut()
            .filter(|it| it.rule != Rule::HardcodedSecret)
        {
            finding.conceal(&verdict.secrets);
        }
        sightings.extend(Self::of_findings(&findings, context.client, allowlist));
        sightings
    }

    /// A config that cannot be read.
    pub fn of_unreadable(finding: &Finding, allowlist: &Allowlist) -> Vec<Self> {
        Self::of_findings(std::slice::from_ref(finding), &portable::CLIENT, allowlist)
    }

    /// One for each rule.
    fn of_findings(findings: &[Finding], client: &Client, allowlist: &Allowlist) -> Vec<Self> {
        let mut errors = Possible::among(findings, allowlist);
        errors.sort_by_key(|error| error.rule);
        let of_rule = |errors: &[Possible]| {
            let index = |error: &Possible| match &error.unless {
                Some(Unless::Trusted(addresses)) => index::listed(addresses),
                _ => None,
            };
            let sighting = Self {
                indexes: distinct(errors.iter().filter_map(index).flatten()),
                ..Self::of_rule(errors[0].rule)
            };
            let evidence = Evidence::File {
                client: client.id.into(),
                errors: errors.into(),
            };
            sighting.with_evidence(evidence, allowlist)
        };
        errors
            .chunk_by(|a, b| a.rule == b.rule)
            .map(of_rule)
            .collect()
    }

    /// A file at the top of a repository that bears on any launch, if some release would fail by it.
    pub fn of_lines(
        file_name: &str,
        lines: &[Shadow],
        file: &impl Surroundings,
        allowlist: &Allowlist,
    ) -> Option<Self> {
        let mut lines: Vec<_> = lines
            .iter()
            .filter_map(|it| it.without_value(file, redact::indexes))
            .collect();
        lines.first()?;
        let texts = lines.iter_mut().flat_map(Shadow::texts);
        let indexes = distinct(texts.filter_map(|it| index::listed(it)).flatten());
        let sighting = Self {
            indexes,
            ..Self::of_rule(Rule::ShadowedPackage)
        };
        Some(sighting.with_evidence(
            Evidence::Lines {
                file_name: file_name.into(),
                lines,
            },
            allowlist,
        ))
    }

    /// The `node_modules` that a repository tracks at its top.
    pub fn of_modules(modules: &Modules, allowlist: &Allowlist) -> Self {
        Self::of_rule(Rule::ShadowedPackage)
            .with_evidence(Evidence::Modules(modules.clone()), allowlist)
    }

    fn of_rule(rule: Rule) -> Self {
        Self {
            subject: format!("file:{}", rule.id()),
            rules: vec![rule],
            ..Self::default()
        }
    }
}
