//! A conversation with a remote server, over streamable HTTP or the older SSE.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anyhow::{Context, anyhow, ensure};
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, TryStreamExt, future, sink};
use mcpolicy_policy::examination::OUTPUT_MIB;
use mcpolicy_policy::release::{Transport, Values};
use mcpolicy_policy::text::secret::MASK;
use mcpolicy_policy::text::template;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{RequestBuilder, Response, StatusCode};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransport, StreamableHttpClientTransportConfig,
    StreamableHttpError, StreamableHttpPostResponse,
};
use sse_stream::{Error as SseError, Sse, SseStream};
use url::Url;

use super::conversation::{self, Offer, Opening};
use super::launch::Examiner;
use super::process::Stop;

const SESSION: &str = "mcp-session-id";
const EVENTS: &str = "text/event-stream";

#[derive(Debug, thiserror::Error)]
#[error("it needs sign-in")]
pub struct NeedsSignIn;

pub fn ask(
    url: &str,
    transport: Transport,
    headers: &Values,
    examiner: &Examiner,
) -> anyhow::Result<Offer> {
    let url = template::with_defaults(url);
    ensure!(
        !url.contains("${"),
        "each user fills in a part of its address, so there is no one server to ask"
    );
    let url: Url = url.parse().context("its address cannot be read")?;
    let fixed = headers
        .iter()
        .filter(|(name, value)| !template::has_reference(value) && !reroutes(name));
    let mut headers: HeaderMap = fixed
        .filter_map(|(name, value)| {
            Some((
                name.parse::<HeaderName>().ok()?,
                value.parse::<HeaderValue>().ok()?,
            ))
        })
        .collect();
    let credentials = Vec::from_iter(examiner.credentials.iter().filter(|it| it.address == url));
    for credential in &credentials {
        headers.insert(&credential.header, credential.value.clone());
    }
    let mut secrets = credentials.iter().map(|it| it.secret());
    let line = Line::new(&url, headers)?;
    match conversation::within(examiner.patience, line.converse(&url, transport)) {
        Ok(offer) => secrets.try_fold(offer, Offer::without),
        Err(_) if line.was_refused.load(Ordering::Relaxed) => Err(NeedsSignIn.into()),
        Err(error) => {
            let why = line
                .stop
                .reason()
                .map_or_else(|| format!("{error:#}"), str::to_owned);
            Err(anyhow!(
                secrets.fold(why, |text, secret| text.replace(secret, MASK))
            ))
        }
    }
}

/// Whether a header could have a proxy pass the request, with its credential, to another server.
fn reroutes(header: &str) -> bool {
    let name = header.to_ascii_lowercase();
    ["host", "forwarded", "original", "rewrite", "override"]
        .iter()
        .any(|word| name.split('-').any(|it| it == *word))
}

/// All requests to one server. The SDK's own client would neither bound their sum nor keep the tools
/// as they are given.
#[derive(Clone)]
struct Line {
    http: reqwest::Client,
    received: Arc<AtomicUsize>,
    was_refused: Arc<AtomicBool>,
    stop: Stop,
}

impl Line {
    fn new(url: &Url, headers: HeaderMap) -> anyhow::Result<Self> {
        // A redirect would take the credential to another address.
        let http = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .default_headers(headers);
        let http = if crate::service::is_loopback(url) {
            http.no_proxy()
        } else {
            http
        };
        let http = http
            .user_agent(concat!("mcpolicy/", env!("CARGO_PKG_VERSION")))
            .build()?;
        let (received, was_refused, stop) = Default::default();
        Ok(Self {
            http,
            received,
            was_refused,
            stop,
        })
    }

    async fn converse(&self, url: &Url, transport: Transport) -> anyhow::Result<Offer> {
        if transport == Transport::Sse {
            return self.over_events(url).await;
        }
        let hold = |opening| {
            let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
            conversation::hold(
                StreamableHttpClientTransport::with_client(self.clone(), config),
                opening,
            )
        };
        match hold(Opening::Probe).await {
            Err(error) if !conversation::is_final(&error) => hold(Opening::Handshake).await,
            outcome => outcome,
        }
    }

    async fn over_events(&self, url: &Url) -> anyhow::Result<Offer> {
        let opened = self
            .send(self.http.get(url.clone()).header(ACCEPT, EVENTS))
            .await?;
        let mut events = self.events(successful(opened)?);
        let named = loop {
            let event = events
                .next()
                .await
                .context("it named no address for messages")??;
            if event.event.as_deref() == Some("endpoint") {
                break event.data.unwrap_or_default();
            }
        };
        let endpoint = url.join(named.trim())?;
        ensure!(
            endpoint.origin() == url.origin(),
            "it asks for its messages at another host"
        );
        let post = async |(line, endpoint): (Self, Url), message: ClientJsonRpcMessage| {
            successful(
                line.send(line.http.post(endpoint.clone()).json(&message))
                    .await?,
            )?;
            io::Result::Ok((line, endpoint))
        };
        let messages = events
            .take_while(|it| future::ready(it.is_ok()))
            .filter_map(|it| {
                future::ready(
                    it.ok()
                        .and_then(|it| conversation::message(it.data?.as_bytes())),
                )
            });
        conversation::hold(
            (
                Box::pin(sink::unfold((self.clone(), endpoint), post)),
                messages,
            ),
            Opening::Handshake,
        )
        .await
    }

    async fn send(&self, request: RequestBuilder) -> io::Result<Response> {
        let response = request.send().await.map_err(|error| {
            let why = format!(
                "it cannot be reached: {}",
                anyhow::Error::from(error).root_cause()
            );
            self.stop.because(&why);
            io::Error::other(why)
        })?;
        if matches!(
            response.status(),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN
        ) {
            self.was_refused.store(true, Ordering::Relaxed);
            return Err(io::Error::other(NeedsSignIn));
        }
        if response.status().is_redirection() {
            self.stop
                .because("it answers with a redirect, which is not followed");
        }
        Ok(response)
    }

    fn chunks(
        &self,
        response: Response,
    ) -> impl Stream<Item = io::Result<io::Cursor<Vec<u8>>>> + Send + use<> {
        let line = self.clone();
        response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(io::Error::other)?;
            if line.received.fetch_add(chunk.len(), Ordering::Relaxed) + chunk.len()
                > OUTPUT_MIB << 20
            {
                line.stop.for_flooding();
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            Ok(io::Cursor::new(chunk.to_vec()))
        })
    }

    fn events(&self, response: Response) -> BoxStream<'static, Result<Sse, SseError>> {
        SseStream::from_bytes_stream(self.chunks(response)).boxed()
    }
}

fn successful(response: Response) -> io::Result<Response> {
    match response.status() {
        status if status.is_success() => Ok(response),
        status => Err(io::Error::other(format!("it answered {status}"))),
    }
}

type Answer<T> = Result<T, StreamableHttpError<io::Error>>;
type Headers = HashMap<HeaderName, HeaderValue>;

impl StreamableHttpClient for Line {
    type Error = io::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Answer<StreamableHttpPostResponse> {
        let mut request = self.http.post(&*uri).headers(headers.into_iter().collect());
        if let Some(session) = session {
            request = request.header(SESSION, &*session);
        }
        let response = self
            .send(
                request
                    .header(ACCEPT, format!("application/json, {EVENTS}"))
                    .json(&message),
            )
            .await?;
        if !matches!(message, ClientJsonRpcMessage::Request(_)) {
            return Ok(StreamableHttpPostResponse::Accepted);
        }
        let header = |name: &str| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let (status, session) = (response.status(), header(SESSION));
        if header(CONTENT_TYPE.as_str()).is_some_and(|it| it.starts_with(EVENTS)) {
            let events = self.events(response).map_ok(|event| Sse {
                data: event
                    .data
                    .and_then(|it| conversation::preserved(it.as_bytes()))
                    .map(|it| it.to_string()),
                ..event
            });
            return Ok(StreamableHttpPostResponse::Sse(events.boxed(), session));
        }
        let body = self
            .chunks(response)
            .map_ok(io::Cursor::into_inner)
            .try_concat()
            .await?;
        let unreadable = || {
            let why = format!("it answered {status} with no MCP message");
            // A server on the older revision may answer the probe so, and is then tried again.
            if serde_json::json!(message)["method"] != "server/discover" {
                self.stop.because(&why);
            }
            io::Error::other(why)
        };
        Ok(StreamableHttpPostResponse::Json(
            conversation::message(&body).ok_or_else(unreadable)?,
            session,
        ))
    }

    /// The server ends an idle session by itself.
    async fn delete_session(
        &self,
        _: Arc<str>,
        _: Arc<str>,
        _: Option<String>,
        _: Headers,
    ) -> Answer<()> {
        Err(StreamableHttpError::ServerDoesNotSupportDeleteSession)
    }

    /// Nothing that a server says unasked is needed.
    async fn get_stream(
        &self,
        _: Arc<str>,
        _: Option<Arc<str>>,
        _: Option<String>,
        _: Option<String>,
        _: Headers,
    ) -> Answer<BoxStream<'static, Result<Sse, SseError>>> {
        Err(StreamableHttpError::ServerDoesNotSupportSse)
    }
}
