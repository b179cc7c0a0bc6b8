//! CI jobs that prove who they are with the ID token of GitHub Actions or GitLab, and so need no
//! stored secret.

use std::sync::Arc;

use serde::Deserialize;

use super::claims::JobClaims;
use super::issuers::Issuers;
use crate::change::{Actor, Change, CiJob};
use crate::error::{Error, Result};
use crate::runtime::outbound::{self, Outbound};
use crate::runtime::text;
use crate::store::Catalog;
use crate::store::model::{Action, TrustRule};

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTrustRule {
    /// Such as `https://token.actions.githubusercontent.com` or `https://gitlab.com`.
    pub issuer: String,
    /// The service's public URL by default, which is what the Action asks for.
    pub audience: Option<String>,
    /// The GitHub organisation, or the GitLab group with its subgroups.
    pub owner: String,
    /// The owner's numeric id. With it, the rule does not pass to whoever takes the name later.
    pub owner_id: Option<String>,
    /// A repository's path below the owner; every one by default.
    pub repository: Option<String>,
    pub team: String,
}

pub fn trust(change: &mut Change, new: &NewTrustRule, public_url: &str) -> Result<TrustRule> {
    change.actor.require_admin()?;
    change.require_teams("team", [&new.team])?;
    outbound::address("issuer", &new.issuer)?;
    let path = |field, text: &str| {
        let path = text::name(field, text.trim().trim_matches('/'))?.to_lowercase();
        let is_plain = path
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte));
        if is_plain {
            Ok(path)
        } else {
            Err(Error::invalid(
                field,
                "write a name as the forge spells it, with no wildcard",
            ))
        }
    };
    let rule = TrustRule {
        id: change.next_id(),
        issuer: new.issuer.trim().into(),
        audience: text::name("audience", new.audience.as_deref().unwrap_or(public_url))?,
        owner: path("owner", &new.owner)?,
        owner_id: new
            .owner_id
            .as_deref()
            .map(|id| text::name("owner_id", id))
            .transpose()?,
        repository: new
            .repository
            .as_deref()
            .filter(|name| *name != "*")
            .map_or(Ok("*".into()), |name| path("repository", name))?,
        team: new.team.clone(),
        made: change.stamp(),
    };
    change.log_step(
        Action::TrustRuleCreated,
        format!(
            "let CI of `{}/{}` read `{}`",
            rule.owner, rule.repository, rule.team
        ),
    );
    change.put(rule.clone());
    Ok(rule)
}

pub fn distrust(change: &mut Change, id: i64) -> Result<()> {
    change.actor.require_admin()?;
    let rule = change.remove::<TrustRule>(id)?;
    change.log_step(
        Action::TrustRuleDeleted,
        format!(
            "stopped trusting CI of `{}/{}` for `{}`",
            rule.owner, rule.repository, rule.team
        ),
    );
    Ok(())
}

pub async fn identify(
    issuers: &Issuers,
    outbound: &Outbound,
    catalog: &Catalog,
    token: &str,
) -> Result<Actor> {
    // Unverified claims only choose among the admins' rules, so a token never names an address to
    // call.
    let claimed = jsonwebtoken::dangerous::insecure_decode::<JobClaims>(token)
        .map(|data| data.claims)
        .unwrap_or_default();
    let rules: Vec<_> = catalog
        .trust_rules
        .values()
        .filter(|rule| rule.admits(&claimed))
        .collect();
    let Some(first) = rules.first() else {
        return Err(Error::unauthenticated(
            "no trust rule has this ID token's issuer, audience, owner and repository",
        ));
    };
    let claims: JobClaims = issuers
        .verify(outbound, token, &first.issuer, &first.audience)
        .await?;
    let repository = format!("{}/{}", forge_host(&first.issuer), claims.path());
    Ok(Actor::Ci(Arc::new(CiJob {
        repository,
        teams: rules.iter().map(|rule| rule.team.clone()).collect(),
        is_pull_request: claims.is_pull_request(),
    })))
}

fn forge_host(issuer: &str) -> String {
    let host = url::Url::parse(issuer)
        .ok()
        .and_then(|url| url.host_str().map(str::to_owned))
        .unwrap_or_default();
    host.trim_start_matches("token.actions.")
        .replace("githubusercontent.com", "github.com")
}

impl TrustRule {
    fn admits(&self, claims: &JobClaims) -> bool {
        let path = claims.path();
        let name = path
            .strip_prefix(&self.owner)
            .and_then(|rest| rest.strip_prefix('/'));
        claims.issuer == self.issuer
            && claims.audiences.contains(&self.audience)
            && name.is_some_and(|name| self.repository == "*" || self.repository == name)
            && self
                .owner_id
                .as_deref()
                .is_none_or(|id| Some(id) == claims.owner_id())
    }
}
