//! Requests to the service.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::{Method, StatusCode, Url};

/// More than the largest snapshot or export.
const ANSWER_BYTES: u64 = 256 << 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Service (the token comes from MCPOLICY_TOKEN)")]
pub struct Address {
    /// The address of the service
    #[arg(long, env = "MCPOLICY_URL", value_name = "URL")]
    pub url: Option<String>,
    /// Accept plain HTTP to a host other than this one, on a network that you trust
    #[arg(long, env = "MCPOLICY_ALLOW_HTTP", value_parser = clap::builder::FalseyValueParser::new())]
    allow_http: bool,
}

pub struct Service {
    pub url: String,
    pub token: String,
    http: Client,
}

pub enum Failure {
    /// No connection, or a 5xx.
    Unavailable(anyhow::Error),
    /// The service answered, and said no.
    Refused(anyhow::Error),
}

impl From<Failure> for anyhow::Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Unavailable(error) | Failure::Refused(error) => error,
        }
    }
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse::<std::net::IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}

impl Address {
    pub fn is_set(&self) -> bool {
        self.url.as_ref().is_some_and(|url| !url.trim().is_empty())
    }

    pub fn service(&self) -> anyhow::Result<Service> {
        let text = self.url.as_deref().filter(|_| self.is_set());
        let text =
            text.context("the service's address is missing; set MCPOLICY_URL and MCPOLICY_TOKEN")?;
        let url = Url::parse(text.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https") && url.password().is_none());
        let url =
            url.context("MCPOLICY_URL must be an address such as `https://mcpolicy.example.com`")?;
        let is_loopback = is_loopback(&url);
        let mut http = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(5));
        if url.scheme() == "http" {
            if !is_loopback && !self.allow_http {
                bail!(
                    "over plain HTTP, anyone on the way could read the token and swap the policy; use HTTPS, or `--allow-http`"
                );
            }
            // Loading the system's certificates would take longer than most scans.
            http = http.tls_certs_only([]);
        }
        let http = if is_loopback { http.no_proxy() } else { http };
        let http = http
            .timeout(Duration::from_secs(15))
            .user_agent(concat!("mcpolicy/", env!("CARGO_PKG_VERSION")))
            .build()?;
        let token = std::env::var("MCPOLICY_TOKEN")
            .unwrap_or_default()
            .trim()
            .to_owned();
        Ok(Service {
            url: url.as_str().trim_end_matches('/').to_owned(),
            token,
            http,
        })
    }
}

impl Service {
    /// A request under `/api/v1`, with the token.
    pub fn api(&self, method: Method, path: &str) -> Result<RequestBuilder, Failure> {
        if self.token.is_empty() || !self.token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Failure::Refused(anyhow!(
                "MCPOLICY_TOKEN does not hold a token; create one at {}/tokens",
                self.url
            )));
        }
        Ok(self
            .http
            .request(method, format!("{}/api/v1{path}", self.url))
            .bearer_auth(&self.token))
    }

    pub fn keys(&self) -> Result<String, Failure> {
        self.send(self.http.get(format!("{}/.well-known/jwks.json", self.url)))
    }

    /// The body of a successful answer.
    pub fn send(&self, request: RequestBuilder) -> Result<String, Failure> {
        let mut body = String::new();
        let read = self
            .open(request)?
            .take(ANSWER_BYTES)
            .read_to_string(&mut body);
        read.map(|_| body)
            .map_err(|error| self.unreachable(error.into()))
    }

    fn unreachable(&self, error: anyhow::Error) -> Failure {
        Failure::Unavailable(anyhow!("cannot reach {}: {}", self.url, error.root_cause()))
    }

    /// A successful answer, to be read as it comes.
    pub fn open(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let response = request
            .send()
            .map_err(|error| self.unreachable(error.into()))?;
        let status = response.status();
        // 202 means that a change only waits for a second admin.
        if status.is_success() && status != StatusCode::ACCEPTED {
            return Ok(response);
        }
        let problem: serde_json::Value =
            serde_json::from_reader(response.take(1 << 20)).unwrap_or_default();
        let detail = problem["detail"].as_str().unwrap_or(match status {
            StatusCode::NOT_FOUND => "check MCPOLICY_URL",
            status if status.is_redirection() => {
                "a redirect is not followed; set MCPOLICY_URL to the final address"
            }
            _ => "it gave no reason",
        });
        let error = anyhow!("{} answered {status}: {detail}", self.url);
        Err(if status.is_server_error() {
            Failure::Unavailable(error)
        } else {
            Failure::Refused(error)
        })
    }
}
