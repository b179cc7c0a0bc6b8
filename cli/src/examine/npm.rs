//! A tree as the real npm resolves and installs it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use mcpolicy_policy::examination::{Examination, Locked};
use mcpolicy_policy::resolve::package::Ecosystem;
use mcpolicy_policy::resolve::{Resolution, Target};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::sandbox::{HOME, Sandbox, Settings, on_path};

/// Flags beat whatever the user's own settings say.
const FLAGS: &str = "--ignore-scripts --cache=/cache --prefix=/app --no-global --no-audit --no-fund --no-update-notifier \
    --package-lock --lockfile-version=3 --omit-lockfile-registry-resolved --loglevel=error --logs-max=0";

#[derive(Deserialize)]
pub struct Lock {
    /// By their folders. The launch's own has none.
    packages: BTreeMap<String, Node>,
    #[serde(skip)]
    npm: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Node {
    /// Only where it is installed under an alias.
    name: Option<String>,
    version: Option<String>,
    /// Only where it is not from the registry.
    resolved: Option<String>,
    integrity: Option<String>,
    has_install_script: bool,
    bin: BTreeMap<String, Json>,
    dependencies: BTreeMap<String, Json>,
    optional_dependencies: BTreeMap<String, Json>,
    peer_dependencies: BTreeMap<String, Json>,
}

fn run(sandbox: &Sandbox, npm: &Path, command: &str, launch: &Resolution) -> anyhow::Result<()> {
    let own_file = ["npm_config_userconfig", "NPM_CONFIG_USERCONFIG"]
        .into_iter()
        .find_map(std::env::var_os);
    let own_file = own_file
        .map(PathBuf::from)
        .or_else(|| Some(dirs::home_dir()?.join(".npmrc")));
    let place = format!("{HOME}/.npmrc");
    let words = format!("{command} {FLAGS} --userconfig={place}");
    let settings = Settings {
        variables: &["npm_config_"],
        files: Vec::from_iter(own_file.map(|it| (it, place))),
    };
    let argv = ["node".into(), npm.display().to_string()]
        .into_iter()
        .chain(words.split_whitespace().map(str::to_owned));
    sandbox.fetch(&Vec::from_iter(argv), &settings, launch)
}

/// npm's own script, which is installed with Node.
fn show_npm(sandbox: &mut Sandbox) -> anyhow::Result<PathBuf> {
    let node = sandbox.show_program("node")?;
    let npm = Some(node.with_file_name("npm"))
        .filter(|it| it.exists())
        .or_else(|| on_path("npm"));
    let npm = npm.context("the examiner has no `npm`")?.canonicalize()?;
    let package = npm.ancestors().nth(2).filter(|it| it.ends_with("npm"));
    sandbox.show(
        package
            .context("the examiner's `npm` is not the one that comes with Node")?
            .into(),
    );
    Ok(npm)
}

/// Resolves the tree and records it.
pub fn lock(
    sandbox: &mut Sandbox,
    launch: &Resolution,
    found: &mut Examination,
) -> anyhow::Result<Lock> {
    let npm = show_npm(sandbox)?;
    let wanted = launch
        .packages
        .iter()
        .filter(|it| it.ecosystem == Ecosystem::Npm);
    let wanted: BTreeMap<_, _> = wanted
        .map(|it| (&it.id, it.version.as_deref().unwrap_or("latest")))
        .collect();
    fs::write(
        sandbox.outside("app/package.json"),
        json!({ "private": true, "dependencies": wanted }).to_string(),
    )?;
    // With a time, npm also fetches when each version was published.
    let now = OffsetDateTime::now_utc().format(&Rfc3339)?;
    let time = launch.cutoff.written.as_ref().unwrap_or(&now);
    anyhow::ensure!(
        !time.contains(char::is_whitespace),
        "its `--before` is no time"
    );
    let command = format!("install --package-lock-only --min-release-age-exclude= --before={time}");
    run(sandbox, &npm, &command, launch).context("npm could not resolve it")?;
    let lock = Lock {
        npm,
        ..serde_json::from_slice(&fs::read(sandbox.outside("app/package-lock.json"))?)?
    };
    found.packages = lock.tree(&publication_times(
        &sandbox.outside("cache/_cacache/content-v2"),
    ));
    let has_no_time =
        |it: &Locked| it.published.is_none() && it.source.is_none() && it.integrity.is_some();
    if launch.cutoff.written.is_some() && found.packages.iter().any(has_no_time) {
        found.notes.push(
            "the index gives no time for some of its packages, so the date does not hold them"
                .into(),
        );
    }
    Ok(lock)
}

/// By package URL, from the documents that npm has just fetched.
fn publication_times(cache: &Path) -> HashMap<String, i64> {
    #[derive(Deserialize)]
    struct Packument {
        name: String,
        time: HashMap<String, Json>,
    }
    let files = walkdir::WalkDir::new(cache).into_iter().flatten();
    let documents =
        files.filter_map(|it| serde_json::from_slice::<Packument>(&fs::read(it.path()).ok()?).ok());
    let mut times = HashMap::new();
    for Packument { name, time } in documents {
        for (version, time) in time {
            let time = time
                .as_str()
                .and_then(|it| OffsetDateTime::parse(it, &Rfc3339).ok());
            times.extend(time.map(|it| {
                (
                    Locked::purl_of(Ecosystem::Npm, &name, &version),
                    it.unix_timestamp(),
                )
            }));
        }
    }
    times
}

impl Lock {
    fn purl(&self, folder: &str) -> Option<String> {
        let (node, (_, name)) = (
            self.packages.get(folder)?,
            folder.rsplit_once("node_modules/")?,
        );
        Some(Locked::purl_of(
            Ecosystem::Npm,
            node.name.as_deref().unwrap_or(name),
            node.version.as_deref().unwrap_or("0.0.0"),
        ))
    }

    /// The copies that Node finds for a package's dependencies.
    fn needs_of(&self, folder: &str) -> BTreeSet<String> {
        let node = &self.packages[folder];
        let names = [
            &node.dependencies,
            &node.optional_dependencies,
            &node.peer_dependencies,
        ];
        let nearest = |name: &String| {
            let mut places = Path::new(folder)
                .ancestors()
                .map(|it| it.join("node_modules").join(name));
            places.find_map(|it| self.purl(it.to_str()?))
        };
        names
            .into_iter()
            .flat_map(BTreeMap::keys)
            .filter_map(nearest)
            .collect()
    }

    fn tree(&self, times: &HashMap<String, i64>) -> Vec<Locked> {
        let roots = self
            .packages
            .get("")
            .map(|_| self.needs_of(""))
            .unwrap_or_default();
        // Two copies of one version are one package, unless their files differ.
        let mut tree = BTreeMap::new();
        for (folder, node) in &self.packages {
            let Some(purl) = self.purl(folder) else {
                continue;
            };
            let locked = tree
                .entry((purl.clone(), &node.integrity, &node.resolved))
                .or_insert_with(|| Locked {
                    integrity: node.integrity.clone(),
                    is_root: roots.contains(&purl),
                    scripts: Vec::from_iter(node.has_install_script.then(|| "a script".into())),
                    source: node
                        .resolved
                        .as_deref()
                        .map(|it| mcpolicy_policy::text::secret::mask(it).into()),
                    published: times
                        .get(&purl)
                        .copied()
                        .filter(|_| node.resolved.is_none()),
                    purl,
                    depends_on: Vec::new(),
                });
            let mut needs = self.needs_of(folder);
            needs.extend(locked.depends_on.drain(..));
            locked.depends_on.extend(needs);
        }
        tree.into_values().collect()
    }

    /// Unpacks the tree, and reads the install scripts from the packages themselves.
    pub fn install(
        &self,
        sandbox: &Sandbox,
        launch: &Resolution,
        found: &mut Examination,
    ) -> anyhow::Result<()> {
        let from_git = found
            .packages
            .iter()
            .find(|it| it.source.as_ref().is_some_and(|it| it.starts_with("git")));
        if let Some(package) = from_git {
            bail!(
                "it was not started, because `{}` comes from git, and building that would run its code with the network",
                package.label()
            );
        }
        run(sandbox, &self.npm, "ci --allow-git=none", launch)
            .context("npm could not install it")?;
        for folder in self.packages.keys() {
            let (scripts, purl) = (
                install_scripts(&sandbox.outside("app").join(folder)),
                self.purl(folder),
            );
            if !scripts.is_empty() {
                let copies = found
                    .packages
                    .iter_mut()
                    .filter(|it| Some(&it.purl) == purl.as_ref());
                copies.for_each(|it| it.scripts.clone_from(&scripts));
            }
        }
        Ok(())
    }

    /// The command that npx would pick.
    pub fn program(&self, launch: &Resolution) -> anyhow::Result<Program> {
        let Target::Package(package) = &launch.target else {
            bail!("it names no package");
        };
        let node = self.packages.get(&format!("node_modules/{}", package.id));
        let bins = &node.context("npm did not install it")?.bin;
        let own = package.id.rsplit('/').next().unwrap_or_default();
        let named = launch.options.iter().find_map(|it| it.strip_prefix("bin="));
        let first = bins
            .first_key_value()
            .filter(|(_, file)| bins.values().all(|it| it == *file));
        let name = named
            .or(first.map(|(name, _)| name.as_str()))
            .or(bins.contains_key(own).then_some(own));
        Ok(Program {
            name: name
                .context("its package has no one command that npx would run")?
                .into(),
            npm: self.npm.display().to_string(),
        })
    }
}

fn install_scripts(package: &Path) -> Vec<String> {
    let manifest = fs::read(package.join("package.json")).unwrap_or_default();
    let manifest: Json = serde_json::from_slice(&manifest).unwrap_or_default();
    let script = |step| {
        Some(format!(
            "{step}: {:.500}",
            manifest["scripts"][step].as_str()?
        ))
    };
    let mut scripts = Vec::from_iter(
        ["preinstall", "install", "postinstall"]
            .into_iter()
            .filter_map(script),
    );
    if scripts.is_empty() && package.join("binding.gyp").exists() {
        scripts.push("install: node-gyp rebuild".into());
    }
    scripts
}

pub struct Program {
    name: String,
    npm: String,
}

impl Program {
    pub fn argv(&self, arguments: &[String]) -> Vec<String> {
        [
            &[format!("/app/node_modules/.bin/{}", self.name)],
            arguments,
        ]
        .concat()
    }

    /// Runs the install scripts on a copy of the tree first.
    pub fn argv_after_scripts(&self, arguments: &[String]) -> Vec<String> {
        const SCRIPT: &str = r#"cp -R /app /tmp/app && (cd /tmp/app && node "$1" rebuild --offline --no-ignore-scripts </dev/null >&2)
            program="/tmp/app/node_modules/.bin/$2"; shift 2; exec "$program" "$@""#;
        [
            &["sh", "-c", SCRIPT, "sh", &self.npm, &self.name].map(str::to_owned),
            arguments,
        ]
        .concat()
    }
}
