//! Sends reports to the service's inventory. A failure is a warning, and never changes how a
//! command ends.

use mcpolicy_policy::allowlist::Allowlist;
use mcpolicy_policy::clients::files::{Config, Format};
use mcpolicy_policy::inventory::{Deployed, Kind, Report, Sighting};
use mcpolicy_policy::judge::{Context, judge_file};
use reqwest::Method;

use crate::find_configs::slashed;
use crate::service::{Address, Failure};
use crate::text_file::TextFile;
use crate::{count, tell};

/// Well below the service's limit for one request.
const BATCH_BYTES: usize = 4 << 20;

fn post(address: &Address, reports: &[Report]) -> Result<(), Failure> {
    let service = address.service().map_err(Failure::Refused)?;
    let mut lines = reports
        .iter()
        .map(|report| serde_json::json!(report).to_string())
        .peekable();
    while let Some(mut batch) = lines.next() {
        while let Some(line) = lines.next_if(|line| batch.len() + line.len() < BATCH_BYTES) {
            batch.extend([",", &line]);
        }
        let request = service
            .api(Method::POST, "/reports")?
            .header("content-type", "application/json");
        service.send(request.body(format!(r#"{{"reports":[{batch}]}}"#)))?;
    }
    Ok(())
}

pub fn send(address: &Address, reports: &[Report]) {
    let servers = reports
        .iter()
        .flat_map(|report| &report.servers)
        .filter(|found| found.is_server())
        .count();
    match post(address, reports) {
        Ok(()) => tell(
            "note",
            &format!(
                "sent {} with {}",
                count(reports.len(), "report"),
                count(servers, "server")
            ),
        ),
        Err(failure) => tell(
            "warning",
            &format!("nothing was reported: {:#}", anyhow::Error::from(failure)),
        ),
    }
}

#[derive(clap::Args)]
pub struct CheckIn {
    /// Tell the service this device's revision and user-level servers; needs a token with the scope
    /// `report`
    #[arg(long)]
    pub report: bool,
    /// The name to report [default: the host name]
    #[arg(long, env = "MCPOLICY_DEVICE", value_name = "NAME")]
    device: Option<String>,
}

impl CheckIn {
    /// Without `--report`, a token that may only read is no cause for a warning.
    pub fn send(&self, address: &Address, allowlist: &Allowlist, deployed: Option<Deployed>) {
        let files = crate::home::files().unwrap_or_default().into_iter();
        let files: Vec<_> = files.map(|file| (file.path, file.format)).collect();
        let home = dirs::home_dir().map(|home| slashed(&home));
        let report = Report {
            kind: Kind::Device,
            name: self
                .device
                .clone()
                .unwrap_or_else(|| gethostname::gethostname().to_string_lossy().into()),
            team: allowlist.team.clone(),
            commit: None,
            deployed,
            // Another user's servers on the same device stay.
            replaces: home
                .into_iter()
                .chain(files.iter().map(|(path, _)| slashed(path)))
                .collect(),
            servers: files
                .iter()
                .flat_map(|(path, format)| servers(path, *format, allowlist))
                .flatten()
                .collect(),
        };
        if self.report {
            send(address, &[report])
        } else {
            drop(post(address, &[report]))
        }
    }
}

fn servers(path: &std::path::Path, format: Format, allowlist: &Allowlist) -> Option<Vec<Sighting>> {
    let file = TextFile::read(path).ok()?;
    let config = Config::parse(&file.text, format).ok()?;
    let contents = config.contents();
    let context = Context::bare(format.client);
    let verdict = judge_file(allowlist, &config, &contents, context);
    Some(Sighting::all(&slashed(path), &contents, &verdict, context))
}
