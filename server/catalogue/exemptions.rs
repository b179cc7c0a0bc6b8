//! Exemptions, which let one repository keep one unapproved entry in CI until a date.

use mcpolicy_policy::allowlist::{Teams, repository_name};
use mcpolicy_policy::clients::{portable, read_entry};
use mcpolicy_policy::judge::{Context, judge};
use mcpolicy_policy::read::document::Node;
use mcpolicy_policy::release::fingerprint;
use mcpolicy_policy::resolve::package::is_hex;
use mcpolicy_policy::text::{Span, command_line};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::change::Change;
use crate::error::{Error, Result};
use crate::runtime::clock::{DAY, Time};
use crate::runtime::text;
use crate::store::model::{Action, Exemption};

#[derive(Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewExemption {
    /// `host/owner/name`, `owner/name` or a clone URL.
    pub repository: String,
    /// The entry, as the repository has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub entry: Option<Json>,
    /// In place of `entry`, its fingerprint, as an export has it.
    #[serde(default)]
    pub fingerprint: Option<String>,
    /// With `fingerprint`, what to show for it.
    #[serde(default)]
    pub launch: Option<String>,
    /// At most a year ahead.
    pub until: Time,
    pub reason: String,
}

impl From<&Exemption> for NewExemption {
    fn from(exemption: &Exemption) -> Self {
        let Exemption {
            repository,
            fingerprint,
            launch,
            until,
            made,
            ..
        } = exemption.clone();
        Self {
            repository,
            entry: None,
            fingerprint: Some(fingerprint),
            launch: Some(launch),
            until,
            reason: made.reason,
        }
    }
}

impl NewExemption {
    /// The fingerprint and the launch.
    pub fn subject(&self) -> Result<(String, String)> {
        match (&self.entry, &self.fingerprint) {
            (Some(entry), None) => {
                let node = Node::from(entry);
                let entry = read_entry("", Span::default(), &node);
                if let Some((field, flaw)) = entry.flaws.first() {
                    return Err(Error::invalid(
                        format!("entry.{field}").trim_end_matches('.'),
                        flaw.message(),
                    ));
                }
                if let Some(found) = entry.secrets().first() {
                    let message = "a credential is written out, which no exemption covers; write a reference, in the repository too";
                    return Err(Error::invalid(format!("entry.{}", found.field), message));
                }
                let words: Vec<_> = entry
                    .argv
                    .iter()
                    .chain(&entry.urls)
                    .map(|word| word.value)
                    .collect();
                if words.is_empty() {
                    return Err(Error::invalid("entry", "give either `command` or `url`"));
                }
                Ok((fingerprint(&entry), command_line(&words)))
            }
            (None, Some(digest)) if is_hex(digest, 64) => Ok((
                digest.to_lowercase(),
                self.launch.clone().unwrap_or_default(),
            )),
            _ => Err(Error::invalid(
                "entry",
                "give either `entry`, or a `fingerprint` of 64 hexadecimal digits",
            )),
        }
    }
}

/// A second exemption of the same entry replaces the first.
pub fn exempt(change: &mut Change, new: &NewExemption) -> Result<Exemption> {
    change.actor.require_admin()?;
    change.require_reason(&new.reason)?;
    let repository = text::name("repository", &repository_name(&new.repository))?;
    if !repository.contains('/') {
        return Err(Error::invalid(
            "repository",
            "write the owner too, as in `github.com/acme/app`",
        ));
    }
    if new.until <= change.now || change.now.plus(367 * DAY) < new.until {
        return Err(Error::invalid("until", "give a time within the next year"));
    }
    let (fingerprint, launch) = new.subject()?;
    new.entry
        .iter()
        .try_for_each(|entry| require_not_denied(change, entry))?;
    let id = change
        .exemption(&repository, &fingerprint)
        .map(|earlier| earlier.id)
        .unwrap_or_else(|| change.next_id());
    let exemption = Exemption {
        id,
        repository,
        fingerprint,
        launch: text::prose("launch", &launch)?,
        until: new.until,
        made: change.stamp(),
    };
    change.log_step(
        Action::ExemptionCreated,
        format!(
            "exempted `{}` in `{}` until {}",
            exemption.launch,
            exemption.repository,
            new.until.date()
        ),
    );
    change.put(exemption.clone());
    Ok(exemption)
}

/// An exemption of what has been taken away would do nothing.
fn require_not_denied(change: &Change, entry: &Json) -> Result<()> {
    let allowlist = super::allowlists::of(change, &Teams::org(), "", change.now)?;
    let node = Node::from(entry);
    let entry = read_entry("", Span::default(), &node);
    let verdict = judge(&allowlist, &entry, Context::bare(&portable::CLIENT));
    match verdict.findings.iter().find(|it| it.rule.is_denial()) {
        Some(denial) => Err(Error::conflict(format!(
            "{}, and no exemption covers that",
            denial.problem
        ))),
        None => Ok(()),
    }
}

pub fn end(change: &mut Change, id: i64) -> Result<()> {
    change.actor.require_admin()?;
    let exemption = change.remove::<Exemption>(id)?;
    let (action, verb) = if exemption.until <= change.now {
        (Action::ExemptionExpired, "expired")
    } else {
        (Action::ExemptionEnded, "was ended")
    };
    change.log_step(
        action,
        format!(
            "the exemption of `{}` in `{}` {verb}",
            exemption.launch, exemption.repository
        ),
    );
    Ok(())
}

pub fn expire(change: &mut Change) -> Result<()> {
    let due: Vec<_> = change
        .exemptions
        .values()
        .filter(|exemption| exemption.until <= change.now)
        .map(|e| e.id)
        .collect();
    due.into_iter().try_for_each(|id| end(change, id))
}
