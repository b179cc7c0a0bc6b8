//! The log and the metrics of requests. Both name a request by its route and never by its path,
//! which may hold a link's key.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::Method;
use actix_web::http::header::{self, HeaderName, HeaderValue};
use actix_web::middleware::Next;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use tracing::Instrument;

use crate::app::App;
use crate::error::{Error, Result};
use crate::runtime::clock::Time;
use crate::runtime::metrics::Labels;

pub fn metrics(app: &App) -> Result<String> {
    let served = app.replica.last_known();
    let mut registry = Registry::with_prefix("mcpolicy");
    registry.register(
        "request_duration_seconds",
        "Time to answer a request",
        app.metrics.durations.clone(),
    );
    registry.register(
        "revision",
        "The revision that this replica serves",
        ConstGauge::new(served.head.revision),
    );
    let age = Time::now().0 - app.replica.confirmed().0;
    registry.register(
        "state_age_seconds",
        "Time since the database last confirmed that revision",
        ConstGauge::new(age),
    );
    let waiting = i64::try_from(served.waiting().count()).unwrap_or_default();
    registry.register(
        "waiting_releases",
        "Releases with a request that waits",
        ConstGauge::new(waiting),
    );
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).map_err(Error::internal)?;
    Ok(text)
}

/// What a request is for, and whether it is one of the reads that fleets make all day.
fn kind(request: &ServiceRequest) -> (&'static str, bool) {
    let path = request.path();
    if let Some(rest) = path.strip_prefix("/api/v1/teams/") {
        let step = rest.split('/').nth(1);
        if let Some(kind) = ["check", "config", "managed", "snapshot"]
            .into_iter()
            .find(|kind| step == Some(kind))
        {
            return (kind, true);
        }
    }
    match path {
        _ if path.starts_with("/l/") => ("link", true),
        _ if path.starts_with("/api/") => ("api", false),
        "/healthz" | "/readyz" | "/metrics" | "/.well-known/jwks.json" => ("status", true),
        _ => ("page", false),
    }
}

fn next_request_id() -> u64 {
    // A random start keeps the ids of replicas apart.
    static NEXT: LazyLock<AtomicU64> = LazyLock::new(|| {
        std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ()).into()
    });
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub async fn watch(
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> Result<ServiceResponse<impl MessageBody>, actix_web::Error> {
    let (started, id, app) = (
        Instant::now(),
        next_request_id(),
        App::of(request.request())?,
    );
    let (kind, is_routine) = kind(&request);
    let span = if is_routine {
        tracing::Span::none()
    } else {
        tracing::info_span!("request", id = %id)
    };
    let mut response = next.call(request).instrument(span).await?;
    let (status, seconds) = (response.status(), started.elapsed().as_secs_f64());
    app.metrics
        .durations
        .get_or_create(&Labels {
            kind,
            status: status.as_u16(),
        })
        .observe(seconds);
    let request = response.request();
    macro_rules! log {
        ($level:ident) => {
            tracing::$level!(
                request_id = %id,
                client = %app.client_address(request),
                method = %request.method(),
                route = request.match_pattern().as_deref().unwrap_or("unknown"),
                status = status.as_u16(),
                milliseconds = (seconds * 1e6).round() / 1e3,
                "answered"
            )
        };
    }
    if status.as_u16() >= 400 || (!is_routine && request.method() != Method::GET) {
        log!(info);
    } else {
        log!(debug);
    }
    let headers = response.headers_mut();
    headers.insert(HeaderName::from_static("x-request-id"), id.into());
    headers.insert(
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    );
    Ok(response)
}
