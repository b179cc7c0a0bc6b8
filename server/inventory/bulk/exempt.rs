//! Exempts what fails, where that makes it pass.

use std::collections::BTreeSet;

use mcpolicy_policy::finding::{Level, Rule};
use mcpolicy_policy::inventory::{Prediction, Sighting};
use serde::Serialize;

use super::{DENIED, NOTHING_FAILS, Picked, Skipped, Target};
use crate::catalogue::exemptions::{self, NewExemption};
use crate::change::Change;
use crate::error::{Error, Result};
use crate::inventory::Reporter;
use crate::runtime::clock::DAY;

#[derive(Serialize, utoipa::ToSchema)]
pub struct Exempted {
    pub exemptions: usize,
    pub skipped: Vec<Skipped>,
}

/// The fingerprint by which an exemption would make an entry pass, or why none would.
pub fn exemptable<'s>(
    reporter: &Reporter,
    sighting: &'s Sighting,
    prediction: &Prediction,
) -> Result<&'s str, &'static str> {
    // Without evidence, all that is known is how it stood when it was reported.
    let errors: Vec<_> = match sighting.evidence {
        Some(_) => prediction
            .errors
            .iter()
            .chain(prediction.possible.iter())
            .collect(),
        None => sighting
            .rules
            .iter()
            .copied()
            .filter(|it| it.level() == Level::Error)
            .collect(),
    };
    let stays = errors.iter().find(|rule| !rule.yields_to_exemption());
    match (reporter.repository(), stays) {
        _ if prediction.is_denied() => Err(DENIED),
        (None, _) => Err("an exemption is for a repository, and clients block it all the same"),
        (Some(name), _) if !name.contains('/') => Err("the repository's name has no owner"),
        _ if !sighting.is_server() => Err("the file itself has to change"),
        _ if sighting.is_shadowed || stays == Some(&Rule::ShadowedPackage) => {
            Err("a file beside it changes what it runs")
        }
        (_, Some(rule)) if rule.is_denial() => Err(DENIED),
        (_, Some(rule)) if rule.is_flaw() => Err("it cannot be read with certainty"),
        _ if errors.is_empty() => Err("it is not known to fail"),
        _ => sighting
            .fingerprint()
            .filter(|_| stays.is_none())
            .ok_or("a credential is written out"),
    }
}

/// For 30 days.
pub fn exempt(change: &mut Change, picked: &Picked, reason: &str) -> Result<Exempted> {
    change.actor.require_admin()?;
    let (mut made, mut skipped) = (BTreeSet::new(), Vec::new());
    for (subject, targets) in &picked.0 {
        skipped.extend(
            targets
                .is_empty()
                .then(|| Skipped::group(subject, NOTHING_FAILS)),
        );
        for target in targets {
            let name = &target.reporter.name;
            match fingerprint_of(change, target) {
                Ok(fingerprint) if made.insert((name, fingerprint)) => {
                    exempt_one(change, target, fingerprint, reason)?
                }
                Ok(_) => {}
                Err(why) => skipped.push(Skipped {
                    name: Some(name.clone()),
                    ..Skipped::group(subject, why)
                }),
            }
        }
    }
    if made.is_empty() {
        let lines = ["none of these has an entry to exempt".into()]
            .into_iter()
            .chain(Skipped::in_words(&skipped));
        return Err(Error::invalid("subjects", Vec::from_iter(lines).join("; ")));
    }
    Ok(Exempted {
        exemptions: made.len(),
        skipped,
    })
}

fn fingerprint_of<'i>(change: &Change, target: &Target<'i>) -> Result<&'i str, &'static str> {
    // A block may have come since the prediction.
    if change
        .denials()
        .blocks
        .iter()
        .any(|it| target.sighting.is_covered_by(&it.coverage))
    {
        return Err(DENIED);
    }
    exemptable(target.reporter, target.sighting, &target.prediction)
}

fn exempt_one(change: &mut Change, target: &Target, fingerprint: &str, reason: &str) -> Result<()> {
    let new = NewExemption {
        repository: target.reporter.name.clone(),
        entry: None,
        fingerprint: Some(fingerprint.into()),
        launch: Some(target.sighting.line().chars().take(1000).collect()),
        until: change.now.plus(30 * DAY),
        reason: reason.into(),
    };
    exemptions::exempt(change, &new).map(drop)
}
