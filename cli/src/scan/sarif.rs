//! Findings as SARIF 2.1.0.

use std::collections::HashMap;

use mcpolicy_policy::finding::Rule;
use mcpolicy_policy::text::printable;
use mcpolicy_policy::text::short_sha256;
use serde_json::{Value, json};

use super::report::Report;

fn uri(path: &str) -> String {
    let encoded = || {
        path.split('/').map(|part| {
            url::form_urlencoded::byte_serialize(part.as_bytes())
                .collect::<String>()
                .replace('+', "%20")
        })
    };
    url::Url::from_file_path(path)
        .map_or_else(|()| encoded().collect::<Vec<_>>().join("/"), String::from)
}

pub fn log(report: &Report) -> Value {
    let rule = |rule: &Rule| json!({ "id": rule.id(), "shortDescription": { "text": rule.summary() }, "defaultConfiguration": { "level": rule.level() }, "properties": { "tags": ["security"] } });
    let mut seen: HashMap<_, usize> = HashMap::new();
    let results = report.findings.iter().map(|found| {
        // No line or version goes into it, so an alert stays one alert while the file around it
        // changes.
        let identity = (found.rule, &found.path, &found.server);
        let occurrence = *seen
            .entry(identity)
            .and_modify(|count| *count += 1)
            .or_default();
        let fingerprint = short_sha256(json!([identity, occurrence]).to_string());
        // Square brackets would make a link in a viewer, and braces a placeholder.
        let text = printable(&found.message)
            .replace('[', r"\[")
            .replace(']', r"\]")
            .replace('{', "{{")
            .replace('}', "}}");
        json!({
            "ruleId": found.rule.id(),
            "ruleIndex": found.rule as usize,
            "level": found.level,
            "message": { "text": text },
            "locations": [{ "physicalLocation": {
                "artifactLocation": { "uri": uri(&found.path) },
                "region": { "startLine": found.line, "startColumn": found.column },
            } }],
            "partialFingerprints": { "mcpolicy/v1": fingerprint },
        })
    });
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "mcpolicy", "version": env!("CARGO_PKG_VERSION"), "rules": Rule::ALL.iter().map(rule).collect::<Value>() } },
            "columnKind": "unicodeCodePoints",
            "properties": { "team": report.team, "revision": report.revision },
            "results": results.collect::<Value>(),
        }],
    })
}
