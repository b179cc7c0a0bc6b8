//! Webhooks. A delivery is queued in the change's transaction and sent later, so it never slows or
//! fails the change.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgPool};

use crate::change::Change;
use crate::error::{Error, Result};
use crate::runtime::secret::Secret;
use crate::runtime::{outbound, text};
use crate::store::Catalog;
use crate::store::model::{Action, Stamp, Webhook, WebhookFormat, WebhookSecret};

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    pub name: String,
    pub url: String,
    #[serde(default)]
    pub format: WebhookFormat,
    /// All of them by default.
    #[serde(default)]
    pub events: BTreeSet<String>,
}

pub fn event_names() -> [&'static str; Action::ANNOUNCED.len()] {
    Action::ANNOUNCED.map(Action::as_str)
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Webhook)]
pub struct WebhookView {
    pub id: i64,
    pub name: String,
    /// The scheme and host. The rest of the address is never shown again.
    pub origin: String,
    pub format: WebhookFormat,
    pub events: BTreeSet<String>,
    pub made: Stamp,
    /// Deliveries that will be tried again.
    pub waiting: i64,
    /// Why the newest delivery has not arrived.
    pub failure: Option<String>,
    /// The revisions of the last 20 deliveries that were given up, in the last 90 days.
    pub given_up: Vec<i64>,
    /// The signing secret; only in the answer that creates it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

impl From<&Webhook> for WebhookView {
    fn from(webhook: &Webhook) -> Self {
        let Webhook {
            id,
            name,
            origin,
            format,
            events,
            made,
            secret: _,
        } = webhook.clone();
        Self {
            id,
            name,
            origin,
            format,
            events,
            made,
            waiting: 0,
            failure: None,
            given_up: Vec::new(),
            secret: None,
        }
    }
}

pub async fn list(pool: &PgPool, catalog: &Catalog) -> Result<Vec<WebhookView>> {
    let health = sqlx::query!(
        r#"SELECT webhook, count(due_at) AS "waiting!", (array_agg(failure ORDER BY revision DESC))[1] AS failure,
               (array_agg(revision ORDER BY revision DESC) FILTER (WHERE due_at IS NULL AND failure IS NOT NULL))[1:20] AS given_up
           FROM deliveries GROUP BY webhook"#
    );
    let health = health.fetch_all(pool).await?;
    let view = |webhook: &Webhook| match health.iter().find(|row| row.webhook == webhook.id) {
        Some(row) => WebhookView {
            waiting: row.waiting,
            failure: row.failure.clone(),
            given_up: row.given_up.clone().unwrap_or_default(),
            ..webhook.into()
        },
        None => webhook.into(),
    };
    Ok(catalog
        .webhooks
        .values()
        .map(|webhook| view(webhook))
        .collect())
}

pub fn create(change: &mut Change, new: &NewWebhook) -> Result<WebhookView> {
    change.actor.require_admin()?;
    let url = outbound::address("url", &new.url)?;
    let known = event_names();
    if new
        .events
        .iter()
        .any(|event| !known.contains(&event.as_str()))
    {
        return Err(Error::invalid(
            "events",
            format!("choose from {}", known.join(", ")),
        ));
    }
    let key = BASE64_STANDARD.encode(crate::runtime::keys::random_bytes()?);
    let webhook = Webhook {
        id: change.next_id(),
        name: text::name("name", &new.name)?,
        origin: url.origin().ascii_serialization(),
        format: new.format,
        events: if new.events.is_empty() {
            known.map(String::from).into()
        } else {
            new.events.clone()
        },
        made: change.stamp(),
        secret: Secret::new(WebhookSecret {
            url: url.into(),
            key: key.clone(),
        }),
    };
    change.log_step(
        Action::WebhookCreated,
        format!(
            "created the webhook `{}` to `{}`",
            webhook.name, webhook.origin
        ),
    );
    let secret = (new.format == WebhookFormat::Standard).then(|| format!("whsec_{key}"));
    let view = WebhookView {
        secret,
        ..(&webhook).into()
    };
    change.put(webhook);
    Ok(view)
}

pub fn delete(change: &mut Change, id: i64) -> Result<()> {
    change.actor.require_admin()?;
    let webhook = change.remove::<Webhook>(id)?;
    change.log_step(
        Action::WebhookDeleted,
        format!("deleted the webhook `{}`", webhook.name),
    );
    Ok(())
}

/// Each webhook with each of a change's actions that it listens for.
pub fn listeners(change: &Change) -> Vec<(i64, Action)> {
    let actions: BTreeSet<_> = change.steps().iter().map(|step| step.action).collect();
    let mut listeners = Vec::new();
    for webhook in change.webhooks.values() {
        let heard = actions
            .iter()
            .filter(|action| webhook.events.contains(action.as_str()));
        listeners.extend(heard.map(|action| (webhook.id, *action)));
    }
    listeners
}

pub async fn enqueue(
    connection: &mut PgConnection,
    listeners: Vec<(i64, Action)>,
    revision: i64,
) -> Result<()> {
    if !listeners.is_empty() {
        let (webhooks, actions): (Vec<_>, Vec<_>) = listeners
            .into_iter()
            .map(|(webhook, action)| (webhook, action.as_str().to_owned()))
            .unzip();
        sqlx::query!(
            "INSERT INTO deliveries (revision, webhook, action) SELECT $1, * FROM unnest($2::bigint[], $3::text[])",
            revision,
            &webhooks,
            &actions,
        )
        .execute(connection)
        .await?;
    }
    Ok(())
}

pub async fn prune(pool: &PgPool) -> Result<()> {
    sqlx::query!(
        "DELETE FROM deliveries WHERE due_at IS NULL
         AND created_at < now() - CASE WHEN failure IS NULL THEN interval '7 days' ELSE interval '90 days' END"
    )
    .execute(pool)
    .await?;
    Ok(())
}
