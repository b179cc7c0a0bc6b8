//! The other systems that the service trusts or tells: the identity provider, CI and webhooks.

use std::sync::Arc;

use actix_web::web::{Json, Path};
use actix_web::{delete, get, post, put};
use utoipa_actix_web::service_config::ServiceConfig;

use super::answer::{self, Answer};
use super::extract::{Admin, Auditor, Body};
use crate::access::ci::{self, NewTrustRule};
use crate::access::sso::{self, SsoSettings};
use crate::audit::webhooks::{self, NewWebhook, WebhookView};
use crate::error::{Error, Result};
use crate::store::Catalog;
use crate::store::model::TrustRule;

pub fn routes(config: &mut ServiceConfig) {
    config.service(get_sso).service(set_sso).service(delete_sso);
    config
        .service(list_trust_rules)
        .service(create_trust_rule)
        .service(delete_trust_rule);
    config
        .service(list_webhooks)
        .service(create_webhook)
        .service(delete_webhook);
}

fn sso(catalog: &Catalog) -> Result<Json<SsoSettings>> {
    catalog
        .sso()
        .map(|sso| Json((&**sso).into()))
        .ok_or_else(|| Error::missing("single sign-on here"))
}

/// Get the single sign-on settings
#[utoipa::path(tag = "Single sign-on", responses((status = OK, body = SsoSettings)))]
#[get("/sso")]
async fn get_sso(Auditor(caller): Auditor) -> Result<Json<SsoSettings>> {
    sso(&caller.served)
}

/// Set up single sign-on
///
/// Register the service's public URL with `/sso/callback` as the redirect URI.
#[utoipa::path(tag = "Single sign-on", request_body = SsoSettings, responses((status = OK, body = SsoSettings)))]
#[put("/sso")]
async fn set_sso(Admin(caller): Admin, Body(new): Body<SsoSettings>) -> Answer {
    let configured = caller.change(|change| sso::configure(change, &new)).await?;
    configured.try_map(|done| sso(&done.served).map(answer::ok_with))
}

/// Switch single sign-on off
#[utoipa::path(tag = "Single sign-on", responses((status = NO_CONTENT)))]
#[delete("/sso")]
async fn delete_sso(Admin(caller): Admin) -> Answer {
    caller.change(sso::switch_off).await.map(answer::no_content)
}

/// List the trust rules for CI
#[utoipa::path(tag = "CI", responses((status = OK, body = Vec<TrustRule>)))]
#[get("/trust-rules")]
async fn list_trust_rules(Auditor(caller): Auditor) -> Json<Vec<Arc<TrustRule>>> {
    Json(caller.served.trust_rules.values().cloned().collect())
}

/// Let CI jobs read a team's policy with their ID token
#[utoipa::path(tag = "CI", request_body = NewTrustRule, responses((status = CREATED, body = TrustRule)))]
#[post("/trust-rules")]
async fn create_trust_rule(Admin(caller): Admin, Body(new): Body<NewTrustRule>) -> Answer {
    caller
        .change(|change| ci::trust(change, &new, &caller.app.public_url))
        .await
        .map(answer::created)
}

/// Delete a trust rule
#[utoipa::path(tag = "CI", responses((status = NO_CONTENT)))]
#[delete("/trust-rules/{id}")]
async fn delete_trust_rule(Admin(caller): Admin, id: Path<i64>) -> Answer {
    caller
        .change(|change| ci::distrust(change, *id))
        .await
        .map(answer::no_content)
}

/// List the webhooks, with how their deliveries fare
#[utoipa::path(tag = "Webhooks", responses((status = OK, body = Vec<WebhookView>)))]
#[get("/webhooks")]
async fn list_webhooks(Auditor(caller): Auditor) -> Result<Json<Vec<WebhookView>>> {
    webhooks::list(&caller.app.database.pool, &caller.served)
        .await
        .map(Json)
}

/// Create a webhook; its signing secret is shown this once
#[utoipa::path(tag = "Webhooks", request_body = NewWebhook, responses((status = CREATED, body = WebhookView)))]
#[post("/webhooks")]
async fn create_webhook(Admin(caller): Admin, Body(new): Body<NewWebhook>) -> Answer {
    caller
        .change(|change| webhooks::create(change, &new))
        .await
        .map(answer::created)
}

/// Delete a webhook
#[utoipa::path(tag = "Webhooks", responses((status = NO_CONTENT)))]
#[delete("/webhooks/{id}")]
async fn delete_webhook(Admin(caller): Admin, id: Path<i64>) -> Answer {
    caller
        .change(|change| webhooks::delete(change, *id))
        .await
        .map(answer::no_content)
}
