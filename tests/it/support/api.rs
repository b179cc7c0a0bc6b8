//! Requests with a token.

use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::HeaderMap;

use super::{Value, column, entry, json};

#[derive(Clone)]
pub struct Api {
    pub base: String,
    pub token: String,
    http: Client,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Vec<u8>,
}

impl Reply {
    pub fn of(request: RequestBuilder) -> Self {
        let response = request.send().unwrap();
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            bytes: response.bytes().unwrap().into(),
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    /// Requires a status, and gives the body as JSON; `null` if it is something else.
    #[track_caller]
    pub fn is(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text());
        serde_json::from_slice(&self.bytes).unwrap_or_default()
    }

    /// Requires a problem document that says this.
    #[track_caller]
    pub fn fails(&self, status: u16, part: &str) {
        let problem = self.is(status);
        assert_eq!(
            (self.header("content-type"), &problem["status"]),
            ("application/problem+json", &json!(status))
        );
        super::assert_has(problem["detail"].as_str().unwrap(), part);
    }
}

impl Api {
    pub fn new(base: &str, token: &str) -> Self {
        let http = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy()
            .timeout(std::time::Duration::from_secs(120))
            .tls_certs_only([])
            .build()
            .unwrap();
        Self {
            base: base.into(),
            token: token.into(),
            http,
        }
    }

    /// A request with no credential, to a path from the root or to a whole URL.
    pub fn bare(&self, method: &str, address: &str) -> RequestBuilder {
        let url = if address.starts_with("http") {
            address.into()
        } else {
            format!("{}{address}", self.base)
        };
        self.http.request(method.parse().unwrap(), url)
    }

    /// A request under `/api/v1`.
    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let request = self.bare(method, &format!("/api/v1{path}"));
        if self.token.is_empty() {
            request
        } else {
            request.bearer_auth(&self.token)
        }
    }

    pub fn send(&self, method: &str, path: &str, body: Value) -> Reply {
        Reply::of(self.request(method, path).json(&body))
    }

    pub fn get(&self, path: &str) -> Reply {
        Reply::of(self.request("GET", path))
    }

    pub fn delete(&self, path: &str) -> Reply {
        Reply::of(self.request("DELETE", path))
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.send("POST", path, body)
    }

    pub fn patch(&self, path: &str, body: Value) -> Reply {
        self.send("PATCH", path, body)
    }

    pub fn submit(&self, team: &str, alias: &str, entry: &Value) -> Reply {
        self.post(
            "/releases",
            json!({ "teams": [team], "mcpServers": { alias: entry } }),
        )
    }

    /// Submits a command line or URL, and gives the release's id.
    #[track_caller]
    pub fn add(&self, team: &str, alias: &str, line: &str) -> i64 {
        self.submit(team, alias, &entry(line)).is(201)["releases"][0]["id"]
            .as_i64()
            .unwrap()
    }

    pub fn step(&self, release: i64, step: &str, body: Value) -> Reply {
        self.post(&format!("/releases/{release}/{step}"), body)
    }

    /// Whether a command line or URL is allowed, and the rules that it breaks.
    #[track_caller]
    pub fn check(&self, team: &str, alias: &str, line: &str) -> (bool, String) {
        let entry = if line.starts_with("http") {
            json!({ "type": "http", "url": line })
        } else {
            entry(line)
        };
        let verdict = self
            .post(
                &format!("/teams/{team}/check"),
                json!({ "name": alias, "entry": entry }),
            )
            .is(200);
        (
            verdict["allowed"].as_bool().unwrap(),
            column(&verdict["findings"], "rule").join(" "),
        )
    }

    /// The last argument that a server has in a team's `.mcp.json`.
    pub fn configured(&self, team: &str, alias: &str) -> Option<String> {
        let config = self.get(&format!("/teams/{team}/config/portable")).is(200);
        Some(
            config["mcpServers"][alias]["args"]
                .as_array()?
                .last()?
                .as_str()?
                .to_owned(),
        )
    }

    pub fn release(&self, id: i64) -> Value {
        self.get(&format!("/releases/{id}")).is(200)
    }

    /// Submits a command line as `notes`, with more keys in the body, and gives the answer.
    #[track_caller]
    pub fn add_with(&self, team: &str, line: &str, more: Value) -> (i64, String) {
        let body = json!({ "teams": [team], "mcpServers": { "notes": entry(line) } });
        let answer = self.post("/releases", super::with(body, more)).is(201);
        (
            answer["releases"][0]["id"].as_i64().unwrap(),
            answer["warnings"].to_string(),
        )
    }

    pub fn revision(&self) -> i64 {
        self.get("/teams/org").is(200)["revision"].as_i64().unwrap()
    }
}
