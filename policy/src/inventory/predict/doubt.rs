//! When what a report withholds could turn a failure into a pass.

use super::{Hearing, Predictor};
use crate::clients::Client;
use crate::finding::{BLANK, Rule};
use crate::inventory::difference::could_be;
use crate::inventory::{Sighting, seal};
use crate::release::Release;
use crate::text::template;

/// Why a report cannot tell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    NoEvidence,
    NewPublicText,
    WithheldText,
}

impl Doubt {
    pub fn reason(self) -> &'static str {
        match self {
            Self::NoEvidence => {
                "the report does not hold the entry: it is from an older mcpolicy, or the entry is too large"
            }
            Self::NewPublicText => {
                "the report withholds what looks like a credential, and an approver has since marked such a text as public"
            }
            Self::WithheldText => {
                "the report withholds a value, and a release has a pattern that it may fit"
            }
        }
    }

    /// Whether it puts an error of this rule in question.
    pub(super) fn reaches(self, rule: Rule) -> bool {
        rule.yields_to_exemption() || (self == Self::NewPublicText && rule == Rule::HardcodedSecret)
    }
}

impl Predictor {
    pub(super) fn doubt(&self, sighting: &Sighting, hearing: &Hearing) -> Option<Doubt> {
        let has_credential = sighting.evidence.as_ref()?.has_blanked_credential();
        if has_credential
            && self
                .public_seals()
                .iter()
                .any(|it| !sighting.ruled_out.contains(it))
        {
            return Some(Doubt::NewPublicText);
        }
        let (client, text) = hearing.entry.as_ref()?;
        // Such a text has no digest, or one that another spelling of it would not have.
        let is_opaque = (text.contains(BLANK) && !has_credential) || seal::hides_reference(text);
        if !is_opaque && !seal::has_seal(text) {
            return None;
        }
        let is_other_version = |rule| matches!(rule, Rule::Unpinned | Rule::VersionNotApproved);
        if !is_opaque
            && hearing
                .verdict
                .findings
                .iter()
                .any(|it| is_other_version(it.rule))
        {
            return None;
        }
        let releases = self.allowlist.grants.iter().map(|grant| &grant.release);
        let mut related = releases.filter(|release| could_be(sighting, release));
        let may_fit = |it: &Release| {
            has_affix(it, client)
                || (seal::has_seal(&sighting.subject) && it.launch().has_wildcard())
        };
        related
            .any(|release| is_opaque || may_fit(release))
            .then_some(Doubt::WithheldText)
    }
}

/// Whether a config may write text of its own beside fixed text of the release. A seal covers both,
/// and so does not open.
fn has_affix(release: &Release, client: &Client) -> bool {
    let is_part = |text: &str| template::whole(text).is_none();
    let spec = &release.spec;
    let has_wildcard =
        |text: &str| template::references(text).any(|it| spec.choices.any.contains(it.name));
    let mut values = spec.launch.values().values();
    let mut words = release.spellings().iter().flat_map(|it| it.words());
    values.any(|value| has_wildcard(value) && is_part(value))
        || (client.fills_parameters
            && words.any(|word| template::has_reference(word) && is_part(word)))
}
