//! Sends reports to the service's inventory. A failure is a warning, and never changes how a
//! command ends.

use mcpolicy_policy::inventory::{Refusal, Report};
use reqwest::Method;
use serde::Deserialize;

use crate::service::{Address, Failure};
use crate::{count, tell};

/// Well below the service's limit for one request.
const BATCH_BYTES: usize = 4 << 20;

#[derive(Default, Deserialize)]
struct Answer {
    refused: Vec<Refusal>,
}

/// Warns of each report that the service refuses, and gives their names.
pub fn post(address: &Address, reports: &[Report]) -> Result<Vec<String>, Failure> {
    let service = address.service().map_err(Failure::Refused)?;
    let mut lines = reports
        .iter()
        .map(|report| serde_json::json!(report).to_string())
        .peekable();
    let mut refused = Vec::new();
    while let Some(mut batch) = lines.next() {
        while let Some(line) = lines.next_if(|line| batch.len() + line.len() < BATCH_BYTES) {
            batch.extend([",", &line]);
        }
        let request = service
            .api(Method::POST, "/reports")?
            .header("content-type", "application/json");
        let answer = service.send(request.body(format!(r#"{{"reports":[{batch}]}}"#)))?;
        for Refusal { name, why } in serde_json::from_str::<Answer>(&answer)
            .unwrap_or_default()
            .refused
        {
            tell("warning", &format!("`{name}` is not reported: {why}"));
            refused.push(name);
        }
    }
    Ok(refused)
}

pub fn send(address: &Address, reports: &[Report]) {
    let refused = match post(address, reports) {
        Ok(refused) => refused,
        Err(failure) => {
            let why = anyhow::Error::from(failure);
            return tell("warning", &format!("nothing was reported: {why:#}"));
        }
    };
    let is_taken = |report: &&Report| {
        !refused
            .iter()
            .any(|it| it.eq_ignore_ascii_case(&report.name))
    };
    let taken: Vec<_> = reports.iter().filter(is_taken).collect();
    let servers = taken
        .iter()
        .flat_map(|it| &it.servers)
        .filter(|it| it.is_server());
    let (reports, servers) = (
        count(taken.len(), "report"),
        count(servers.count(), "server"),
    );
    tell("note", &format!("sent {reports} with {servers}"));
    let aside = taken.iter().filter(|it| it.replaces.is_empty()).count();
    if aside > 0 {
        let aside = count(aside, "checkout");
        tell(
            "note",
            &format!(
                "what differs from the default branch of `origin` ({aside}) counts only for exposure"
            ),
        );
    }
}
