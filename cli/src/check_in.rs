//! What `deploy` and `doctor` report of a device.

use std::path::Path;

use mcpolicy_policy::allowlist::Allowlist;
use mcpolicy_policy::clients::files::{Config, Format};
use mcpolicy_policy::finding::{Finding, Rule};
use mcpolicy_policy::inventory::{Deployed, Kind, Report, Sighting};
use mcpolicy_policy::judge::{Context, each_definition, judge, judge_file};
use mcpolicy_policy::text::{Span, secret};

use crate::find_configs::slashed;
use crate::machine::Machine;
use crate::service::Address;
use crate::text_file::TextFile;
use crate::upload;

#[derive(clap::Args)]
pub struct CheckIn {
    /// Tell the service this device's revision and servers; needs a token with the scope `report`
    #[arg(long)]
    pub report: bool,
    /// The name to report [default: the host name]
    #[arg(long, env = "MCPOLICY_DEVICE", value_name = "NAME")]
    device: Option<String>,
}

impl CheckIn {
    /// Without `--report`, a token that may only read is no cause for a warning.
    pub fn send(
        &self,
        address: &Address,
        machine: &Machine,
        allowlist: &Allowlist,
        deployed: Option<Deployed>,
    ) {
        let host = || gethostname::gethostname().to_string_lossy().into();
        let name = self.device.clone().unwrap_or_else(host);
        let mut report = Report {
            deployed,
            ..Report::new(Kind::Device, name, allowlist.team.clone())
        };
        add_user_servers(&mut report, allowlist);
        add_managed_servers(&mut report, machine, allowlist);
        if self.report {
            upload::send(address, &[report])
        } else {
            drop(upload::post(address, &[report]))
        }
    }
}

/// Another user's servers on the same device stay.
fn add_user_servers(report: &mut Report, allowlist: &Allowlist) {
    report
        .replaces
        .extend(dirs::home_dir().map(|home| slashed(&home)));
    for file in crate::home::files().unwrap_or_default() {
        let path = slashed(&file.path);
        let found = user_servers(&file.path, file.format, allowlist)
            .unwrap_or_else(|finding| Sighting::of_unreadable(&finding, allowlist));
        report.servers.extend(found.into_iter().map(|it| Sighting {
            path: path.clone(),
            ..it
        }));
        report.replaces.push(path);
    }
}

fn user_servers(
    path: &Path,
    format: Format,
    allowlist: &Allowlist,
) -> Result<Vec<Sighting>, Box<Finding>> {
    let unreadable = |why: std::io::Error| {
        Finding::new(
            Rule::Syntax,
            Span::default(),
            why.to_string(),
            "make it readable",
        )
    };
    let file = TextFile::read(path).map_err(unreadable)?;
    let config = Config::parse(&file.text, format).map_err(Finding::from)?;
    let (contents, context) = (config.contents(), Context::bare(format.client));
    let verdict = judge_file(allowlist, &config, &contents, context);
    let mut found = Sighting::of_config(&config, &contents, &verdict, allowlist, context);
    found.retain(Sighting::is_server);
    Ok(found)
}

/// The service knows its own releases, so an id is enough for those.
fn add_managed_servers(report: &mut Report, machine: &Machine, allowlist: &Allowlist) {
    for slot in machine.every_slot() {
        report.replaces.push(slot.name.into());
        let text = TextFile::read(&slot.path).unwrap_or(TextFile::EMPTY).text;
        each_definition(slot.file, &text, |client, entry| {
            let context = Context::bare(client);
            let verdict = judge(allowlist, entry, context);
            match verdict.grant.filter(|_| verdict.is_match) {
                Some(grant) => drop(report.managed.insert(grant.release.id)),
                None => {
                    let found = Sighting::of_entry(
                        entry,
                        &verdict.findings,
                        &secret::Known::default(),
                        allowlist,
                        context,
                    );
                    report.servers.push(Sighting {
                        path: slot.name.into(),
                        ..found
                    });
                }
            }
        });
    }
}
