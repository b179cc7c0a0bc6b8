//! Calls to the addresses that an admin has set. None follows a redirect to another host, so a
//! credential stays with its own.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use reqwest::{Client, Method, RequestBuilder, Response};
use serde::de::DeserializeOwned;
use url::{Host, Origin, Url};

use crate::error::{Error, Result};

pub const ANSWER_BYTES: usize = 4 << 20;

/// Built on first use: most instances never call out, and loading certificates would slow each
/// start.
#[derive(Default)]
pub struct Outbound {
    client: OnceLock<Result<Client, String>>,
    /// Until when each origin that answered 429 is left alone.
    pauses: Mutex<HashMap<Origin, Instant>>,
}

/// A request, or why none can be made.
pub struct Call(Result<RequestBuilder, String>);

impl Outbound {
    fn request(&self, method: Method, address: &str) -> Call {
        let client = self.client.get_or_init(|| {
            let builder = Client::builder()
                .user_agent(concat!("mcpolicy/", env!("CARGO_PKG_VERSION")))
                .redirect(reqwest::redirect::Policy::none())
                .connect_timeout(Duration::from_secs(4))
                .timeout(Duration::from_secs(10));
            builder.build().map_err(cause)
        });
        Call(client.clone().map(|client| client.request(method, address)))
    }

    pub fn get(&self, address: &str) -> Call {
        self.request(Method::GET, address)
    }

    pub fn post(&self, address: &str) -> Call {
        self.request(Method::POST, address)
    }

    /// A request that is safe to repeat. It follows redirects within the origin, and backs off when
    /// told to.
    pub async fn query(
        &self,
        method: Method,
        mut url: Url,
        add: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, String> {
        let (origin, pauses) = (url.origin(), || {
            self.pauses.lock().unwrap_or_else(PoisonError::into_inner)
        });
        for attempt in 0..4 {
            let pause = pauses()
                .get(&origin)
                .map(|until| until.saturating_duration_since(Instant::now()))
                .unwrap_or_default();
            if pause > Duration::from_secs(4) {
                return Err(format!(
                    "it answered 429, and is left alone for another {} seconds",
                    pause.as_secs()
                ));
            }
            tokio::time::sleep(pause).await;
            let response = self
                .request(method.clone(), url.as_str())
                .with(&add)
                .send()
                .await?;
            let header = |name| {
                response
                    .headers()
                    .get(name)
                    .and_then(|value| value.to_str().ok())
            };
            match (response.status().as_u16(), header("location")) {
                (429, _) => {
                    let seconds = header("retry-after")
                        .and_then(|seconds| seconds.parse().ok())
                        .unwrap_or(1 << attempt);
                    pauses().insert(
                        origin.clone(),
                        Instant::now()
                            + Duration::from_secs(seconds).min(Duration::from_secs(3600)),
                    );
                }
                (300..400, Some(location)) => {
                    let next = url
                        .join(location)
                        .ok()
                        .filter(|next| next.origin() == origin);
                    url = next.ok_or("it redirects to another host, which is not followed")?;
                }
                _ => return Ok(response),
            }
        }
        Err("it keeps answering 429, or redirecting".into())
    }
}

impl Call {
    pub fn with(self, add: impl FnOnce(RequestBuilder) -> RequestBuilder) -> Self {
        Self(self.0.map(add))
    }

    /// The answer, whatever its status.
    pub async fn send(self) -> Result<Response, String> {
        self.0?.send().await.map_err(cause)
    }

    /// The body of a successful answer.
    pub async fn json<T: DeserializeOwned + Send + 'static>(self) -> Result<T, String> {
        json(self.send().await?, ANSWER_BYTES).await
    }
}

/// The body of a successful answer. A large one takes a while to parse, so that happens off the
/// serving threads.
pub async fn json<T: DeserializeOwned + Send + 'static>(
    response: Response,
    limit: usize,
) -> Result<T, String> {
    let bytes = read(successful(response)?, limit).await?;
    let parsed = actix_web::web::block(move || serde_json::from_slice(&bytes).ok()).await;
    parsed
        .ok()
        .flatten()
        .ok_or_else(|| "its answer is not the JSON that was expected".into())
}

pub fn successful(response: Response) -> Result<Response, String> {
    if response.status().is_success() {
        Ok(response)
    } else {
        Err(format!("it answered {}", response.status()))
    }
}

pub async fn read(mut response: Response, limit: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(cause)? {
        if bytes.len() + chunk.len() > limit {
            return Err(format!(
                "its answer is larger than the limit of {} MiB",
                limit >> 20
            ));
        }
        bytes.extend(chunk);
    }
    Ok(bytes)
}

/// Without the address, which may be a credential.
fn cause(error: reqwest::Error) -> String {
    anyhow::Error::new(error.without_url())
        .root_cause()
        .to_string()
}

/// An address that may be called: HTTPS, or HTTP on this machine.
pub fn address(field: &str, text: &str) -> Result<Url> {
    let is_loopback = |url: &Url| match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    let is_safe =
        |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url));
    let url = Url::parse(text.trim())
        .ok()
        .filter(|url| is_safe(url) && url.password().is_none() && url.username().is_empty());
    url.ok_or_else(|| {
        Error::invalid(
            field,
            "write an `https://` address with no user or password; plain HTTP is only for loopback",
        )
    })
}

/// Whether two addresses have one scheme, host and port.
pub fn is_same_origin(a: &str, b: &str) -> bool {
    let origin = |address| url::Url::parse(address).ok().map(|url| url.origin());
    origin(a).is_some_and(|a| Some(a) == origin(b))
}
