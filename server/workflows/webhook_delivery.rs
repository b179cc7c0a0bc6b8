//! Sends the deliveries that changes have queued, and tries again those that fail.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mcpolicy_policy::audit::Event;
use serde_json::{Value as Json, json};

use crate::app::App;
use crate::audit;
use crate::error::Result;
use crate::examinations::Examined;
use crate::runtime::clock::{HOUR, Time};
use crate::runtime::outbound;
use crate::store::model::{Action, Webhook, WebhookFormat};

/// Spread over about a day.
const ATTEMPTS: i32 = 11;

/// A longer diff is left out of a delivery, which then has only its address.
const DIFF_BYTES: usize = 100_000;

struct Delivery {
    webhook: i64,
    revision: i64,
    action: String,
    attempts: i32,
}

/// Starts the deliveries that are due. Claiming one moves its time past the longest call, so no two
/// replicas send it.
pub async fn deliver_due(app: &'static App) -> Result<()> {
    let due = sqlx::query_as!(
        Delivery,
        "UPDATE deliveries SET attempts = attempts + 1, due_at = now() + interval '1 minute'
         WHERE (webhook, revision, action) IN (
             SELECT webhook, revision, action FROM deliveries WHERE due_at <= now() AND revision <= $1
             ORDER BY due_at LIMIT 32 FOR UPDATE SKIP LOCKED
         )
         RETURNING webhook, revision, action, attempts",
        app.replica.last_known().head.revision,
    );
    for delivery in due.fetch_all(&app.database.pool).await? {
        // On its own, so that a receiver that hangs holds up no other.
        actix_web::rt::spawn(async move { deliver(app, delivery).await });
    }
    Ok(())
}

async fn deliver(
    app: &App,
    Delivery {
        webhook,
        revision,
        action,
        attempts,
    }: Delivery,
) -> Result<()> {
    let served = app.replica.last_known();
    let mut failure = None;
    if let Some(webhook) = served.webhooks.get(&webhook) {
        let event = audit::event(&app.database.pool, revision, audit::Changes::Without).await?;
        let id = format!(
            "msg_{}_{}_{revision}_{}",
            served.head.epoch,
            webhook.id,
            action.replace('.', "_")
        );
        let drift = match Action::named(&action) {
            Some(Action::AlertDrift) => Some(drift(app, &event).await?),
            _ => None,
        };
        failure = send(
            app,
            webhook,
            &id,
            body(webhook.format, &action, &event, drift, &app.public_url),
        )
        .await
        .err();
    }
    let pause = 2_i64
        .saturating_mul(4_i64.saturating_pow(attempts.unsigned_abs() - 1))
        .min(6 * HOUR);
    let again = (failure.is_some() && attempts < ATTEMPTS).then(|| Time::now().plus(pause).sql());
    sqlx::query!(
        "UPDATE deliveries SET due_at = $4, failure = $5 WHERE (webhook, revision, action) = ($1, $2, $3)",
        webhook,
        revision,
        action,
        again,
        failure,
    )
    .execute(&app.database.pool)
    .await?;
    Ok(())
}

/// The releases that an event is about, each with its diff as it is now.
async fn drift(app: &App, event: &Event) -> Result<Json> {
    let served = app.replica.last_known();
    let ids = event
        .subjects
        .iter()
        .filter_map(|it| it.strip_prefix("alerts:")?.parse::<i64>().ok());
    let mut releases = Vec::new();
    for record in ids.filter_map(|id| served.releases.get(&id)) {
        let diff = Examined::of(&app.database.pool, record)
            .await?
            .and_then(|it| it.drift());
        let diff = diff
            .map(|it| json!(it))
            .filter(|it| it.to_string().len() <= DIFF_BYTES);
        let url = format!("{}/releases/{}#drift", app.public_url, record.id);
        releases
            .push(json!({ "release": record.id, "alias": record.alias, "url": url, "diff": diff }));
    }
    Ok(releases.into())
}

fn body(
    format: WebhookFormat,
    action: &str,
    event: &Event,
    drift: Option<Json>,
    public_url: &str,
) -> String {
    let Event {
        revision,
        at,
        actor,
        summary,
        reason,
        subjects,
        ..
    } = event;
    let url = if Action::named(action).is_some_and(Action::asks_for_decision) {
        format!("{public_url}/requests")
    } else if let Some(page) = drift.as_ref().and_then(|it| it[0]["url"].as_str()) {
        page.into()
    } else {
        format!("{public_url}/audit/{revision}")
    };
    let body = match format {
        WebhookFormat::Standard => {
            let mut data = json!({ "revision": revision, "actor": actor, "summary": summary, "reason": reason, "subjects": subjects, "url": url });
            if let Some(drift) = drift {
                data["drift"] = drift;
            }
            json!({ "type": action, "timestamp": at, "data": data })
        }
        WebhookFormat::Slack => {
            let because = if reason.is_empty() {
                String::new()
            } else {
                format!(": {reason}")
            };
            // Unescaped, a reason could mention the whole channel or disguise a link.
            let text = format!("{actor} {summary}{because}")
                .replace('&', "&amp;")
                .replace('<', "&lt;")
                .replace('>', "&gt;");
            json!({ "text": format!("{text}\n{url}"), "mrkdwn": false })
        }
    };
    body.to_string()
}

async fn send(app: &App, webhook: &Webhook, id: &str, body: String) -> Result<(), String> {
    let key = hmac::Key::new(
        hmac::HMAC_SHA256,
        &BASE64_STANDARD
            .decode(&webhook.secret.expose().key)
            .unwrap_or_default(),
    );
    let now = Time::now().0;
    let signature =
        BASE64_STANDARD.encode(hmac::sign(&key, format!("{id}.{now}.{body}").as_bytes()));
    let call = app
        .outbound
        .post(&webhook.secret.expose().url)
        .with(|request| {
            let request = request
                .header("content-type", "application/json")
                .header("webhook-id", id)
                .header("webhook-timestamp", now);
            request
                .header("webhook-signature", format!("v1,{signature}"))
                .body(body)
        });
    outbound::successful(call.send().await?).map(drop)
}
