//! Exemptions.

use std::sync::Arc;

use askama::Template;
use mcpolicy_policy::snippet;

use super::form::unknown_action;
use super::parts::*;
use super::visit::{Done, Visit};
use crate::catalogue::exemptions::{self, NewExemption};
use crate::change::Change;
use crate::error::{Error, Result};
use crate::runtime::clock::{DAY, Time};
use crate::store::model::Exemption;

#[derive(Template)]
#[template(path = "exemptions.html")]
struct Page<'a> {
    v: &'a Visit,
    exemptions: Paged<&'a Arc<Exemption>>,
    in_a_month: String,
}

pub async fn show(v: &Visit) -> Result<String> {
    v.actor.require_auditor()?;
    let wanted = v.query.text("q").to_lowercase();
    let found =
        v.served.exemptions.values().rev().filter(|it| {
            it.repository.contains(&wanted) || it.launch.to_lowercase().contains(&wanted)
        });
    Ok(Page {
        v,
        exemptions: paged(&v.query, found),
        in_a_month: Time::now().plus(30 * DAY).date(),
    }
    .render()?)
}

pub async fn act(v: &Visit) -> Result<Done> {
    let form = &v.posted;
    match form.action() {
        ("exempt", _) => {
            let servers =
                snippet::read(form.raw("entry")).map_err(|why| Error::invalid("entry", why))?;
            let (repository, until, reason) = (
                form.text("repository"),
                form.required("until")?,
                form.text("reason"),
            );
            let new = NewExemption {
                repository,
                entry: None,
                fingerprint: None,
                launch: None,
                until,
                reason,
            };
            let exempt = |change: &mut Change, entry| {
                exemptions::exempt(
                    change,
                    &NewExemption {
                        entry: Some(entry),
                        ..new.clone()
                    },
                )
            };
            v.apply(|change| {
                servers
                    .into_iter()
                    .try_for_each(|(_, entry)| exempt(change, entry).map(drop))
            })
            .await
        }
        ("end", id) => v.apply(|change| exemptions::end(change, id)).await,
        _ => Err(unknown_action()),
    }
}
