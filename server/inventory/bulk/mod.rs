//! What can be done to many entries at once. Each step names what it leaves out.

mod approve;
mod exempt;

use std::collections::{BTreeMap, BTreeSet};

use mcpolicy_policy::inventory::{Prediction, Sighting};
use serde::Serialize;

pub use approve::{Gain, Proposed, gains, propose};
pub use exempt::{Exempted, exempt, exemptable};

use super::Reporter;
use super::forecast::{Forecast, Standing};
use crate::runtime::text;

/// An entry that fails, or may.
pub struct Target<'i> {
    reporter: &'i Reporter,
    sighting: &'i Sighting,
    prediction: Prediction,
}

/// The groups that were picked, each with its targets.
pub struct Picked<'i>(BTreeMap<String, Vec<Target<'i>>>);

impl<'i> Picked<'i> {
    pub fn among(
        reporters: impl Iterator<Item = &'i Reporter>,
        forecast: &Forecast,
        subjects: &BTreeSet<String>,
    ) -> Self {
        let mut groups: BTreeMap<_, _> =
            subjects.iter().map(|it| (it.clone(), Vec::new())).collect();
        for reporter in reporters {
            for (seen, &prediction) in forecast.judge(reporter).entries() {
                if Standing::of(&prediction) >= Standing::Unknown
                    && let Some(targets) = groups.get_mut(&seen.sighting.subject)
                {
                    targets.push(Target {
                        reporter,
                        sighting: &seen.sighting,
                        prediction,
                    });
                }
            }
        }
        Self(groups)
    }

    /// Only the entries that an exemption of this fingerprint would match.
    pub fn with_fingerprint(mut self, fingerprint: &str) -> Self {
        for targets in self.0.values_mut() {
            targets.retain(|it| it.sighting.fingerprint() == Some(fingerprint));
        }
        self
    }
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Skipped {
    pub subject: String,
    /// The repository or device; absent for the whole group.
    pub name: Option<String>,
    pub why: &'static str,
}

const NOTHING_FAILS: &str = "nothing of it fails";
const DENIED: &str = "it is blocked or revoked";

impl Skipped {
    fn group(subject: &str, why: &'static str) -> Self {
        Self {
            subject: subject.into(),
            name: None,
            why,
        }
    }

    /// One line for each reason, with every group that it holds for.
    pub fn in_words(all: &[Self]) -> Vec<String> {
        let mut reasons = BTreeMap::<_, BTreeMap<_, BTreeSet<_>>>::new();
        for it in all {
            reasons
                .entry(it.why)
                .or_default()
                .entry(&it.subject)
                .or_default()
                .extend(&it.name);
        }
        let group = |(subject, names): (&String, BTreeSet<&String>)| match names.len() {
            0 => format!("`{subject}`"),
            1..=3 => format!("`{subject}` in {}", text::list(names)),
            many => format!("`{subject}` in {many} places"),
        };
        let line = |(why, groups): (_, BTreeMap<_, _>)| {
            format!(
                "left out, since {why}: {}",
                Vec::from_iter(groups.into_iter().map(group)).join("; ")
            )
        };
        reasons.into_iter().map(line).collect()
    }
}
