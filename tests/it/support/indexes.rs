//! An npm index, a PyPI index and an OSV endpoint on loopback, whose contents a test changes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::{Mock, Service, Value, in_seconds, json, with};

pub struct Indexes {
    pub mock: Mock,
    /// Statuses and bodies by path, and advisories by `name@version`.
    answers: Arc<Mutex<HashMap<String, (String, Value)>>>,
}

/// One advisory to a page, as the endpoint may give them.
fn advisories(answers: &HashMap<String, (String, Value)>, query: &Value) -> Value {
    let key = format!(
        "{}@{}",
        query["package"]["name"].as_str().unwrap(),
        query["version"].as_str().unwrap()
    );
    let at = query["page_token"]
        .as_str()
        .map_or(0, |token| token.parse().unwrap());
    let Some((_, ids)) = answers.get(&key) else {
        return json!({});
    };
    json!({ "vulns": [{ "id": ids[at] }], "next_page_token": ids.get(at + 1).map(|_| (at + 1).to_string()) })
}

impl Indexes {
    /// Sets them as the service's sources.
    pub fn of(service: &Service) -> Self {
        let answers = Arc::<Mutex<HashMap<String, (String, Value)>>>::default();
        let known = answers.clone();
        let mock = Mock::start(move |request| {
            let answers = known.lock().unwrap();
            if let Some((status, body)) = answers.get(&request.path) {
                return (status.clone(), body.to_string());
            }
            let Ok(body) = serde_json::from_str::<Value>(&request.body) else {
                return ("404".into(), String::new());
            };
            let results = body["queries"]
                .as_array()
                .unwrap()
                .iter()
                .map(|query| advisories(&answers, query));
            (
                "200".into(),
                json!({ "results": Value::from_iter(results) }).to_string(),
            )
        });
        for (kind, path) in [("npm", "/npm/"), ("pypi", "/py/simple"), ("osv", "/osv")] {
            service
                .post(
                    "/sources",
                    json!({ "kind": kind, "url": format!("{}{path}", mock.url) }),
                )
                .is(201);
        }
        Self { mock, answers }
    }

    pub fn answer(&self, path: &str, status: &str, body: Value) {
        self.answers
            .lock()
            .unwrap()
            .insert(path.into(), (status.into(), body));
    }

    /// Versions with their ages in days and any other fields. The last is `latest`.
    pub fn npm(&self, name: &str, versions: &[(&str, i64, Value)]) {
        let mut document =
            json!({ "dist-tags": { "latest": versions.last().map(|it| it.0) }, "versions": {} });
        for (version, days, more) in versions {
            document["versions"][version] = with(
                json!({ "dist": { "integrity": format!("sha512-{version}") } }),
                more.clone(),
            );
            document["time"][version] = in_seconds(-days * 86_400).into();
        }
        self.answer(
            &format!("/npm/{}", name.replace('/', "%2F")),
            "200",
            document,
        );
    }

    /// File names with their `yanked`.
    pub fn pypi(&self, name: &str, files: &[(&str, Value)]) {
        let file = |(name, yanked): &(&str, Value)| json!({ "filename": name, "hashes": { "sha256": name }, "upload-time": "2026-01-02T03:04:05.678901Z", "yanked": yanked });
        self.answer(
            &format!("/py/simple/{name}/"),
            "200",
            json!({ "files": Value::from_iter(files.iter().map(file)) }),
        );
    }

    pub fn advise(&self, package: &str, ids: &[&str]) {
        self.answer(package, "", json!(ids));
    }
}
