//! A tree as the real uv resolves and installs it.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};
use mcpolicy_policy::examination::{Examination, Locked};
use mcpolicy_policy::read::document::{self, Syntax};
use mcpolicy_policy::resolve::package::{Ecosystem, Package};
use mcpolicy_policy::resolve::{Resolution, Target};
use mcpolicy_policy::text::secret;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::sandbox::{HOME, Sandbox, Settings, ask_path};

/// The name of the project that stands for the launch.
const LAUNCH: &str = "mcpolicy-examined-launch";
/// Building would run a package's code while there is a network.
const FLAGS: [&str; 4] = [
    "--no-build",
    "--no-python-downloads",
    "--cache-dir=/cache",
    "--quiet",
];

/// The launch's flags that choose among versions, and name no file or program.
const PASSED_ON: [&str; 5] = [
    "--prerelease=",
    "--resolution=",
    "--index-strategy=",
    "--fork-strategy=",
    "--exclude-newer-package=",
];

pub struct Uv {
    program: PathBuf,
    python: PathBuf,
}

#[derive(Deserialize)]
struct Lock {
    package: Vec<Node>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Node {
    name: String,
    version: String,
    source: Json,
    dependencies: Vec<Edge>,
    optional_dependencies: std::collections::BTreeMap<String, Vec<Edge>>,
    sdist: Option<File>,
    wheels: Vec<File>,
}

#[derive(Deserialize)]
struct Edge {
    name: String,
    /// Only where the tree has several.
    version: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct File {
    url: String,
    hash: Option<String>,
    upload_time: Option<String>,
}

/// Resolves the tree, for every system, and records it.
pub fn lock(
    sandbox: &mut Sandbox,
    launch: &Resolution,
    found: &mut Examination,
) -> anyhow::Result<Uv> {
    let uv = Uv {
        program: super::sandbox::on_path("uv")
            .context("the examiner has no `uv`")?
            .canonicalize()?,
        python: find_python(launch, &mut found.notes)?,
    };
    sandbox.show(uv.program.clone());
    sandbox.show_runtime(&uv.python);
    let asked = std::process::Command::new(&uv.python)
        .args([
            "-I",
            "-c",
            "import sys; print(*sys.version_info[:2], sep='.')",
        ])
        .output()?;
    let python = String::from_utf8_lossy(&asked.stdout).trim().to_owned();
    let wanted = launch
        .packages
        .iter()
        .filter(|it| it.ecosystem == Ecosystem::Pypi);
    let wanted = json!(Vec::from_iter(wanted.map(|it| requirement(it, launch))));
    let project = format!(
        "[project]\nname = \"{LAUNCH}\"\nversion = \"0\"\nrequires-python = \"=={python}.*\"\ndependencies = {wanted}\n"
    );
    fs::write(sandbox.outside("app/pyproject.toml"), project)?;
    let cutoff = launch
        .cutoff
        .written
        .as_ref()
        .map(|it| format!("--exclude-newer={it}"));
    let (passed, others): (Vec<_>, Vec<_>) = launch
        .cutoff
        .steering
        .iter()
        .cloned()
        .partition(|flag| PASSED_ON.iter().any(|it| flag.starts_with(it)));
    let left_out = others.iter().filter(|it| !it.starts_with("--python="));
    found.notes.extend(
        left_out.map(|flag| format!("`{flag}` was left out, so users may get another tree")),
    );
    uv.run(
        sandbox,
        ["lock".into()].into_iter().chain(cutoff).chain(passed),
        launch,
    )
    .context("uv could not resolve it from wheels")?;
    let text = fs::read_to_string(sandbox.outside("app/uv.lock"))?;
    let lock = document::parse(&text, Syntax::Toml)
        .map_err(|_| anyhow!("uv's lock file cannot be read"))?;
    found.packages = serde_json::from_value::<Lock>(lock.to_json())?.tree();
    found
        .notes
        .push(format!("its tree is the one for Python {python}"));
    Ok(uv)
}

/// The version that the launch asks for, if the examiner has it. A path is never followed, since uv
/// would run it.
fn find_python(launch: &Resolution, notes: &mut Vec<String>) -> anyhow::Result<PathBuf> {
    let find = |wanted: &[&str]| {
        ask_path(
            "uv",
            &[&["python", "find", "--system", "--no-project"], wanted].concat(),
        )
    };
    if let Some(wanted) = launch
        .cutoff
        .steering
        .iter()
        .rev()
        .find_map(|it| it.strip_prefix("--python="))
    {
        let is_version = wanted
            .chars()
            .all(|c| c.is_ascii_digit() || ".,<>=~".contains(c));
        if is_version && let Ok(python) = find(&[wanted]) {
            return Ok(python);
        }
        notes.push(format!(
            "the examiner has no Python `{wanted}`, so users may get another tree"
        ));
    }
    find(&[])
}

fn requirement(package: &Package, launch: &Resolution) -> String {
    let is_main = matches!(&launch.target, Target::Package(main) if main == package);
    let extras = launch
        .options
        .iter()
        .find_map(|it| it.strip_prefix("extras="))
        .filter(|_| is_main);
    let name = extras.map_or(package.id.clone(), |it| format!("{}[{it}]", package.id));
    match package.version.as_deref() {
        None | Some("latest") => name,
        Some(range) if range.starts_with(['<', '>', '~', '!', '=']) => name + range,
        Some(version) => format!("{name}=={version}"),
    }
}

impl Uv {
    fn run(
        &self,
        sandbox: &Sandbox,
        command: impl Iterator<Item = String>,
        launch: &Resolution,
    ) -> anyhow::Result<()> {
        let own = dirs::config_dir()
            .map(|it| (it.join("uv/uv.toml"), format!("{HOME}/.config/uv/uv.toml")));
        let settings = Settings {
            variables: &[
                "uv_index",
                "uv_default_index",
                "uv_extra_index",
                "uv_native_tls",
                "uv_system_certs",
                "uv_http_",
            ],
            files: own
                .into_iter()
                .chain([("/etc/uv/uv.toml".into(), "/etc/uv/uv.toml".into())])
                .collect(),
        };
        let mut argv = vec![self.program.display().to_string()];
        argv.extend(command.chain(FLAGS.map(str::to_owned)));
        argv.push(format!("--python={}", self.python.display()));
        sandbox.fetch(&argv, &settings, launch)
    }

    /// Unpacks the tree, and gives the command that uvx would run.
    pub fn install(&self, sandbox: &Sandbox, launch: &Resolution) -> anyhow::Result<String> {
        // With no compiling, the new environment's Python, which a wheel can hook into, is never started.
        let command = [
            "sync",
            "--frozen",
            "--no-install-project",
            "--no-compile-bytecode",
            "--link-mode=copy",
        ];
        self.run(sandbox, command.into_iter().map(str::to_owned), launch)
            .context("uv could not install it from wheels")?;
        let Target::Package(package) = &launch.target else {
            bail!("it names no package");
        };
        let named = launch.options.iter().find_map(|it| it.strip_prefix("bin="));
        let is_own = |name: &String| Package::new(Ecosystem::Pypi, name, None).id == package.id;
        let mut commands = fs::read_dir(sandbox.outside("app/.venv/bin"))?
            .flatten()
            .filter_map(|it| it.file_name().into_string().ok());
        let name = named.map(str::to_owned).or_else(|| commands.find(is_own));
        Ok(format!(
            "/app/.venv/bin/{}",
            name.context("its package has no command of its own name")?
        ))
    }
}

impl Node {
    fn purl(&self) -> String {
        Locked::purl_of(Ecosystem::Pypi, &self.name, &self.version)
    }

    /// The file that stands for the version: the wheel for every system, if there is one.
    fn file(&self) -> Option<&File> {
        let universal = self
            .wheels
            .iter()
            .find(|it| it.url.ends_with("-none-any.whl"));
        universal.or(self.sdist.as_ref()).or(self.wheels.first())
    }
}

impl Lock {
    fn needs_of(&self, node: &Node) -> Vec<String> {
        let edges = Vec::from_iter(
            node.dependencies
                .iter()
                .chain(node.optional_dependencies.values().flatten()),
        );
        let is_needed = |other: &&Node| {
            edges
                .iter()
                .any(|it| it.name == other.name && it.version.iter().all(|it| *it == other.version))
        };
        self.package
            .iter()
            .filter(is_needed)
            .map(Node::purl)
            .collect()
    }

    fn tree(&self) -> Vec<Locked> {
        let (own, others): (Vec<_>, Vec<_>) = self.package.iter().partition(|it| it.name == LAUNCH);
        let roots = Vec::from_iter(own.into_iter().flat_map(|it| self.needs_of(it)));
        let locked = |node: &Node| {
            let time = node
                .file()
                .and_then(|it| OffsetDateTime::parse(it.upload_time.as_ref()?, &Rfc3339).ok());
            let source = ["git", "url", "path"]
                .iter()
                .find_map(|it| node.source[it].as_str());
            Locked {
                purl: node.purl(),
                integrity: node.file().and_then(|it| it.hash.clone()),
                is_root: roots.contains(&node.purl()),
                depends_on: self.needs_of(node),
                scripts: Vec::from_iter(
                    node.wheels.is_empty().then(|| "a build from source".into()),
                ),
                source: source.map(|it| secret::mask(it).into()),
                published: time.map(OffsetDateTime::unix_timestamp),
            }
        };
        others.into_iter().map(locked).collect()
    }
}
