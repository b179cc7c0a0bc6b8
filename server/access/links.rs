//! Links: read-only URLs for one team, for clients that cannot send a credential. Each is shown
//! once and stored as a hash.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::catalogue::teams::{self, TeamEdit};
use crate::change::Change;
use crate::error::Result;
use crate::runtime::keys::{hash, random_key};
use crate::runtime::secret::Secret;
use crate::runtime::text;
use crate::store::model::{Action, Link, Stamp, Team};

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Link)]
pub struct LinkView {
    pub id: i64,
    pub name: String,
    pub team: String,
    pub made: Stamp,
    /// Only in the answer that creates it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

impl From<&Link> for LinkView {
    fn from(link: &Link) -> Self {
        Self {
            id: link.id,
            name: link.name.clone(),
            team: link.team.clone(),
            made: link.made.clone(),
            url: None,
        }
    }
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewLink {
    pub name: String,
    /// Makes it the gallery URL in the team's VS Code policy, where all who read that policy see
    /// it. Only for admins.
    #[serde(default)]
    pub gallery: bool,
}

pub fn create(
    change: &mut Change,
    team: &str,
    new: &NewLink,
    public_url: &str,
) -> Result<LinkView> {
    change.actor.require_approver(team)?;
    change.get::<Team>(team)?;
    let key = random_key()?;
    let link = Link {
        id: change.next_id(),
        name: text::name("name", &new.name)?,
        team: team.into(),
        made: change.stamp(),
        secret: Secret::new(hash(&key)),
    };
    change.log_step(
        Action::LinkCreated,
        format!("created the link `{}` for `{team}`", link.name),
    );
    let view = LinkView {
        url: Some(format!("{public_url}/l/{key}")),
        ..LinkView::from(&link)
    };
    change.put(link);
    if new.gallery {
        teams::edit(
            change,
            team,
            &TeamEdit {
                gallery_url: view.url.clone(),
                ..TeamEdit::default()
            },
        )?;
    }
    Ok(view)
}

pub fn delete(change: &mut Change, id: i64) -> Result<()> {
    let link = change.remove::<Link>(id)?;
    change.actor.require_approver(&link.team)?;
    change.log_step(
        Action::LinkDeleted,
        format!("deleted the link `{}` of `{}`", link.name, link.team),
    );
    let is_gallery = |team: &&Arc<Team>| {
        team.gallery_url
            .iter()
            .any(|url| url.rsplit('/').next().map(hash).as_ref() == Some(link.secret.expose()))
    };
    for team in change.before.teams.values().filter(is_gallery) {
        change.update::<Team>(&team.slug, |team| team.gallery_url = None)?;
    }
    Ok(())
}
