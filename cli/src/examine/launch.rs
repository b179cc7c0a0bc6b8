//! The steps of one examination, for each kind of launch.

use std::path::Path;
use std::time::Duration;

use anyhow::bail;
use mcpolicy_policy::examination::{Examination, is_examinable};
use mcpolicy_policy::release::{Launch, Transport};
use mcpolicy_policy::resolve::package::Ecosystem;
use mcpolicy_policy::resolve::{Fetcher, Resolution, Taint, Target};

use super::conversation::Offer;
use super::credentials::Credential;
use super::sandbox::Sandbox;
use super::{container, http, npm, stand_ins, stdio, uv};

pub struct Examiner {
    /// For one start of a server.
    pub patience: Duration,
    pub credentials: Vec<Credential>,
}

impl Examiner {
    /// Whatever goes wrong is part of the result.
    pub fn examine(&self, launch: &Launch) -> Examination {
        let mut found = Examination::default();
        match self.look(launch, &mut found) {
            Ok(offer) => offer.write_into(&mut found),
            Err(error) => {
                found.needs_sign_in = error.is::<http::NeedsSignIn>();
                found.problem = Some(format!("{:.2000}", format!("{error:#}")));
            }
        }
        found.flaw().map_or(found, Examination::failed)
    }

    fn look(&self, written: &Launch, found: &mut Examination) -> anyhow::Result<Offer> {
        if let Launch::Remote {
            url,
            transport,
            headers,
            ..
        } = written
        {
            return http::ask(url, *transport, headers, self);
        }
        let launch = stand_ins::fill_in(written, &mut found.notes);
        let resolution = launch.resolve();
        found.notes.extend(differences(&resolution));
        let first = resolution.packages.first().map(|it| it.ecosystem);
        if first == Some(Ecosystem::Oci) && matches!(resolution.target, Target::Package(_)) {
            return container::ask(&launch, &resolution, self.patience, found);
        }
        let mut sandbox = Sandbox::new()?;
        match (&resolution.target, first) {
            (Target::Remote(_), _) => self.look_through_bridge(&mut sandbox, written, found),
            (Target::Package(_), Some(Ecosystem::Npm)) => {
                self.look_at_npm(&mut sandbox, &launch, &resolution, found)
            }
            (Target::Package(_), Some(Ecosystem::Pypi)) => {
                let program =
                    uv::lock(&mut sandbox, &resolution, found)?.install(&sandbox, &resolution)?;
                let argv = [vec![program], resolution.server_args.clone()].concat();
                let offer = self.start(&sandbox, &argv, &launch)?;
                found.starts_without_scripts = true;
                Ok(offer)
            }
            (Target::Local, None) => {
                let argv = show_own_files(&mut sandbox, launch.argv())?;
                found.notes.push("of this machine's files it saw only those that the command names, and any `node_modules` beside them".into());
                self.start(&sandbox, &argv, &launch)
            }
            _ => bail!(
                "only one npm or PyPI package, an image, a URL or a program on this machine can be examined"
            ),
        }
    }

    fn start(&self, sandbox: &Sandbox, argv: &[String], launch: &Launch) -> anyhow::Result<Offer> {
        stdio::ask(|| sandbox.offline(argv, launch.values()), self.patience)
    }

    fn look_at_npm(
        &self,
        sandbox: &mut Sandbox,
        launch: &Launch,
        resolution: &Resolution,
        found: &mut Examination,
    ) -> anyhow::Result<Offer> {
        let lock = npm::lock(sandbox, resolution, found)?;
        let program = lock.program(resolution)?;
        lock.install(sandbox, resolution, found)?;
        let plain = self.start(sandbox, &program.argv(&resolution.server_args), launch);
        found.starts_without_scripts = plain.is_ok();
        let has_scripts = found.packages.iter().any(|it| !it.scripts.is_empty());
        if !has_scripts || resolution.cutoff.skips_scripts {
            return plain;
        }
        // The scripts run for users, and may change what the server offers.
        let scripted = self.start(
            sandbox,
            &program.argv_after_scripts(&resolution.server_args),
            launch,
        );
        found.notes.push(match (&scripted, &plain) {
            (Err(_), Ok(_)) => "it started only when its install scripts were left out".into(),
            _ => "its install scripts ran with no network, so nothing that they download was seen"
                .into(),
        });
        scripted.or(plain)
    }

    /// A bridge cannot work with no network, so its tree is recorded and its server is asked directly.
    fn look_through_bridge(
        &self,
        sandbox: &mut Sandbox,
        written: &Launch,
        found: &mut Examination,
    ) -> anyhow::Result<Offer> {
        let resolution = written.resolve();
        let (Target::Remote(endpoint), true) = (&resolution.target, is_examinable(&resolution))
        else {
            bail!("its address is not one of HTTP");
        };
        match resolution.packages.first().map(|it| it.ecosystem) {
            Some(Ecosystem::Npm) => drop(npm::lock(sandbox, &resolution, found)?),
            Some(Ecosystem::Pypi) => drop(uv::lock(sandbox, &resolution, found)?),
            _ => {}
        }
        found
            .notes
            .push("the server was asked directly, and its bridge was not started".into());
        let transport = if endpoint.url.ends_with("/sse") {
            Transport::Sse
        } else {
            Transport::Http
        };
        http::ask(&endpoint.url, transport, &Default::default(), self)
    }
}

fn differences(launch: &Resolution) -> Vec<String> {
    let mut notes = Vec::from_iter(launch.taints.iter().filter_map(|taint| match taint {
        Taint::Code { by } => Some(format!("the code that `{by}` adds is not part of its tree")),
        Taint::Index { .. } => None,
    }));
    if launch
        .fetcher
        .is_some_and(|it| !matches!(it, Fetcher::Npm | Fetcher::Uvx | Fetcher::Container))
    {
        notes.push(
            "its tree is the one that npm or uv picks, and its own launcher may pick another"
                .into(),
        );
    }
    notes
}

/// The argv as it is inside the sandbox, which is given the program and each file that it names.
fn show_own_files(sandbox: &mut Sandbox, argv: &[String]) -> anyhow::Result<Vec<String>> {
    let mut inside = vec![sandbox.show_program(&argv[0])?.display().to_string()];
    for word in &argv[1..] {
        match Path::new(word)
            .canonicalize()
            .ok()
            .filter(|it| it.is_file())
        {
            Some(file) => {
                sandbox.show(file.with_file_name("node_modules"));
                sandbox.show(file.with_file_name("package.json"));
                inside.push(file.display().to_string());
                sandbox.show(file);
            }
            None => inside.push(word.clone()),
        }
    }
    Ok(inside)
}
