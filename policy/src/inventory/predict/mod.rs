//! Puts a report's evidence before the judge, under today's policy or one that is only planned.

mod doubt;
mod recalled;

use std::borrow::Cow;
use std::sync::OnceLock;

pub use doubt::Doubt;

use super::evidence::{EntryEvidence, Possible};
use super::seal::{self, Dictionary};
use super::sighting::public_seals;
use super::{Evidence, Sighting};
use crate::allowlist::{Allowlist, Mode, Policy};
use crate::clients::{self, Client, read_entry};
use crate::finding::{Finding, Level, Rule, Rules, Unless};
use crate::judge::file::holds;
use crate::judge::shadow::{self, Claim, Shadow, Surroundings};
use crate::judge::{Context, Verdict, judge_by};
use crate::read::document::{self, Syntax};
use crate::text::Span;
use recalled::Recalled;

/// The verdict on one sighting, as it is while its team is enforced.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Prediction {
    /// The errors that a scan would report.
    pub errors: Rules,
    /// Those that it may report, for all that the report tells.
    pub possible: Rules,
    /// Why there are such.
    pub doubt: Option<Doubt>,
    /// Whether an exemption has lowered an error.
    pub is_exempt: bool,
    /// The release that its command or URL is.
    pub release: Option<i64>,
}

impl Prediction {
    /// Whether it fails the scan of a team in this mode.
    pub fn fails(&self, mode: Mode) -> Result<bool, Doubt> {
        let counts = |rules: Rules| {
            rules
                .iter()
                .any(|it| mode == Mode::Enforce || !it.yields_to_monitor_mode())
        };
        match self.doubt {
            _ if counts(self.errors) => Ok(true),
            Some(doubt) if counts(self.possible) => Err(doubt),
            _ => Ok(false),
        }
    }

    pub fn is_denied(&self) -> bool {
        self.errors.iter().any(Rule::is_denial)
    }
}

/// One team's policy, ready for reports.
pub struct Predictor {
    /// Always enforced: what monitor mode leaves of a verdict follows from its rules.
    pub(super) allowlist: Allowlist,
    pub mode: Mode,
    /// Built on first use, since most entries have no seal and no credential.
    dictionary: OnceLock<Dictionary>,
    public: OnceLock<Vec<String>>,
}

/// A verdict, and the text of the entry that it is about.
struct Hearing<'p, 's> {
    verdict: Verdict<'p>,
    entry: Option<(&'static Client, Cow<'s, str>)>,
}

impl Predictor {
    /// What has expired must have been left out already.
    pub fn new(policy: Policy) -> Self {
        Self {
            mode: policy.mode,
            allowlist: Allowlist::new(
                Policy {
                    mode: Mode::Enforce,
                    ..policy
                },
                i64::MIN,
            ),
            dictionary: OnceLock::new(),
            public: OnceLock::new(),
        }
    }

    pub fn policy(&self) -> Policy {
        Policy {
            mode: self.mode,
            ..self.allowlist.clone()
        }
    }

    /// Without a repository it is a device's entry, of which only what clients compare counts.
    pub fn predict(&self, sighting: &Sighting, repository: Option<&str>) -> Prediction {
        let mut prediction = match self.hear(sighting, repository) {
            Some(hearing) => self.conclude(sighting, &hearing, repository.is_none()),
            None => self.without_evidence(sighting),
        };
        // A repeated key is lost in JSON, and no policy excuses it.
        let flaws = sighting.rules.iter().copied().filter(|it| it.is_flaw());
        prediction
            .errors
            .extend(flaws.filter(|_| repository.is_some()));
        prediction
    }

    /// What the judge says of it, for people to read.
    pub fn findings(&self, sighting: &Sighting, repository: Option<&str>) -> Vec<Finding> {
        let heard = self.hear(sighting, repository);
        let mut findings = heard.map(|it| it.verdict.findings).unwrap_or_default();
        for rule in self.predict(sighting, repository).errors.iter() {
            if findings.iter().all(|it| it.rule != rule) {
                findings.push(Finding::new(
                    rule,
                    Span::default(),
                    rule.summary(),
                    "a scan says more",
                ));
            }
        }
        for finding in &mut findings {
            finding.problem = seal::shown(&finding.problem).into();
            finding.help = None;
            if self.mode == Mode::Monitor {
                finding.soften_for_monitor_mode();
            }
        }
        findings
    }

    fn conclude(&self, sighting: &Sighting, hearing: &Hearing, is_device: bool) -> Prediction {
        let verdict = &hearing.verdict;
        let counts = |it: &&Finding| !is_device || verdict.is_seen_by_clients(it);
        let findings = || verdict.findings.iter().filter(counts);
        let errors: Rules = findings()
            .filter(|it| it.is_error())
            .map(|it| it.rule)
            .collect();
        let doubt = (!errors.is_empty())
            .then(|| self.doubt(sighting, hearing))
            .flatten();
        let (possible, errors) = errors
            .iter()
            .partition(|rule| doubt.is_some_and(|it| it.reaches(*rule)));
        Prediction {
            errors,
            possible,
            doubt,
            is_exempt: findings().any(|it| !it.is_error() && it.rule.level() == Level::Error),
            release: verdict
                .grant
                .filter(|_| verdict.is_match)
                .map(|it| it.release.id),
        }
    }

    fn without_evidence(&self, sighting: &Sighting) -> Prediction {
        let mut blocks = self.allowlist.denials.blocks.iter();
        let is_blocked = blocks.any(|block| sighting.is_covered_by(&block.coverage));
        Prediction {
            errors: Rules::from_iter(is_blocked.then_some(Rule::Blocked)),
            possible: Rule::ALL.iter().copied().collect(),
            doubt: Some(Doubt::NoEvidence),
            ..Prediction::default()
        }
    }

    fn hear<'s>(
        &self,
        sighting: &'s Sighting,
        repository: Option<&str>,
    ) -> Option<Hearing<'_, 's>> {
        let findings = match sighting.evidence.as_deref()? {
            Evidence::Entry(evidence) => return self.hear_entry(sighting, evidence, repository),
            Evidence::File { client, errors } => self.unexcused(errors, reader(client)?),
            Evidence::Lines { file_name, lines } => self.judge_lines(sighting, file_name, lines),
            Evidence::Modules(modules) => {
                let found = modules.judge_for_user_servers(&sighting.path, &self.allowlist);
                Vec::from_iter(found.map(|(_, finding)| finding))
            }
        };
        Some(Hearing {
            verdict: Verdict {
                findings,
                ..Verdict::default()
            },
            entry: None,
        })
    }

    fn hear_entry<'s>(
        &self,
        sighting: &Sighting,
        evidence: &'s EntryEvidence,
        repository: Option<&str>,
    ) -> Option<Hearing<'_, 's>> {
        let client = reader(&evidence.client)?;
        let text = match seal::has_seal(&evidence.text) {
            true => self.dictionary().open_json(&evidence.text),
            false => Cow::from(&evidence.text),
        };
        let node = document::parse(&text, Syntax::Json).ok()?;
        let entry = read_entry(&sighting.name, Span::default(), &node);
        let context = Context {
            client,
            repository,
            misplaced: evidence.misplaced,
            shadows: &|_| self.unexcused(&evidence.shadows, client),
        };
        let facts = Recalled {
            predictor: self,
            sighting,
            evidence,
            entry: &entry,
        };
        let verdict = judge_by(&self.allowlist, &entry, &facts, context);
        Some(Hearing {
            verdict,
            entry: Some((client, text)),
        })
    }

    fn unexcused(&self, errors: &[Possible], client: &Client) -> Vec<Finding> {
        let is_met = |unless: &Unless| {
            let opened = match unless {
                Unless::Trusted(text) => Unless::Trusted(self.open(text)),
                Unless::Public(text) => Unless::Public(self.open(text)),
                Unless::Defined(_) => unless.clone(),
            };
            holds(&opened, &self.allowlist, client)
        };
        let errors = errors
            .iter()
            .filter(|it| !it.unless.as_ref().is_some_and(is_met));
        errors.map(Possible::finding).collect()
    }

    fn judge_lines(&self, sighting: &Sighting, file_name: &str, lines: &[Shadow]) -> Vec<Finding> {
        let mut lines = lines.to_vec();
        for text in lines.iter_mut().flat_map(Shadow::texts) {
            *text = self.open(text);
        }
        let found = shadow::judge_for_user_servers(file_name, &lines, sighting, &self.allowlist);
        found.into_iter().map(|(_, finding)| finding).collect()
    }

    fn dictionary(&self) -> &Dictionary {
        self.dictionary
            .get_or_init(|| Dictionary::of(&self.allowlist))
    }

    fn public_seals(&self) -> &[String] {
        self.public.get_or_init(|| public_seals(&self.allowlist))
    }

    fn open(&self, text: &str) -> String {
        if seal::has_seal(text) {
            self.dictionary().open(text).into()
        } else {
            text.into()
        }
    }
}

fn reader(id: &str) -> Option<&'static Client> {
    clients::readers().find(|client| client.id == id)
}

/// What the repository around a line had to say is in the reported line already.
impl Surroundings for Sighting {
    fn path(&self) -> String {
        self.path.clone()
    }

    fn tracks(&self, _: &str) -> bool {
        false
    }

    fn packages_at(&self, _: &str) -> Vec<Claim> {
        Vec::new()
    }
}
