//! An image, run by this machine's container engine in place of the sandbox.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, bail};
use mcpolicy_policy::examination::{Examination, Locked};
use mcpolicy_policy::release::Launch;
use mcpolicy_policy::resolve::{Resolution, Target};

use super::conversation::Offer;
use super::sandbox::on_path;
use super::{process, stdio};

const CONFINEMENT: &str = "--interactive --rm --pull=never --network=none --read-only --cap-drop=ALL \
    --security-opt=no-new-privileges --pids-limit=512 --memory=2g --tmpfs=/tmp:size=256m --log-driver=none";
const PULLING: Duration = Duration::from_secs(600);

/// Of the launch's own flags only its variables and entry point are kept: any other could mount or
/// open something.
pub fn ask(
    launch: &Launch,
    resolution: &Resolution,
    patience: Duration,
    found: &mut Examination,
) -> anyhow::Result<Offer> {
    let Target::Package(image) = &resolution.target else {
        bail!("it names no image");
    };
    let engine = ["podman", "docker"]
        .into_iter()
        .find_map(on_path)
        .context("the examiner has no container engine")?;
    let command = |words: &[&str]| {
        let mut command = Command::new(&engine);
        command.args(words);
        command
    };
    let reference = image.to_string();
    process::finish(command(&["pull", "--quiet", "--", &reference]), PULLING)
        .context("the image could not be pulled")?;
    found.packages = vec![Locked {
        purl: Locked::purl_of(
            image.ecosystem,
            &image.id,
            image
                .pinned_version()
                .or(image.version.as_deref())
                .unwrap_or("latest"),
        ),
        integrity: image.exact.clone(),
        is_root: true,
        ..Locked::default()
    }];
    found
        .notes
        .push("the packages inside the image are not listed, and it ran without its mounts".into());

    let mut flags = Vec::from_iter(
        resolution
            .options
            .iter()
            .filter(|it| it.starts_with("--entrypoint="))
            .cloned(),
    );
    for (_, variable) in &resolution.container_variables {
        // A bare name would hand over the examiner's own variable.
        flags.push(match variable.contains('=') {
            true => format!("--env={variable}"),
            false => format!(
                "--env={variable}={}",
                launch
                    .values()
                    .get(variable)
                    .map_or("stand-in", String::as_str)
            ),
        });
    }
    let name = format!("mcpolicy-examine-{}", std::process::id());
    // Stopping the engine's client leaves the container running.
    let remove = || {
        drop(process::finish(
            command(&["rm", "--force", &name]),
            patience,
        ))
    };
    let start = || {
        remove();
        let mut run = command(&["run", "--name", &name]);
        run.args(CONFINEMENT.split_whitespace())
            .args(&flags)
            .args(["--", &reference])
            .args(&resolution.server_args);
        run
    };
    let offer = stdio::ask(start, patience);
    remove();
    offer
}
