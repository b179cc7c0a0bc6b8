//! The bubblewrap sandbox. Packages are fetched in it with the network and none of their code; then
//! their code runs in it with no network, and with nothing of the user's.

use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, ensure};
use mcpolicy_policy::release::Values;
use mcpolicy_policy::resolve::{Resolution, Taint, index};

use super::process;

pub const HOME: &str = "/home/mcp";
/// An empty git repository, in which the server starts.
pub const PROJECT: &str = "/home/mcp/project";
const PATH: &str = "/app/node_modules/.bin:/app/.venv/bin:/tools:/usr/local/bin:/usr/bin:/bin";

const ISOLATION: &str = "--unshare-all --unshare-user --disable-userns --die-with-parent --new-session \
    --cap-drop ALL --uid 65534 --gid 65534 --hostname examiner --proc /proc --dev /dev";
/// Each folder that can be written has a size, since it is memory.
const SCRATCH: &str = "--size 1073741824 --tmpfs /tmp --size 268435456 --tmpfs /home/mcp \
    --size 67108864 --tmpfs /dev/shm --dir /home/mcp/project/.git/objects --dir /home/mcp/project/.git/refs";
const LIMITS: &str = "/usr/bin/prlimit --nproc=1024 --nofile=1024 --fsize=1073741824 --core=0 --";
const SYSTEM: &str = "/usr /bin /lib /lib64 /etc/alternatives /etc/ld.so.cache /etc/ssl/certs /etc/pki/ca-trust /etc/pki/tls/certs";
const NETWORK: &str = "/etc/resolv.conf /etc/hosts /etc/nsswitch.conf";
const CERTIFICATE_VARIABLES: [&str; 3] = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR"];
const FETCHING: Duration = Duration::from_secs(600);

pub struct Sandbox {
    bubblewrap: PathBuf,
    folder: tempfile::TempDir,
    /// What it can read besides the system's programs.
    shown: Vec<PathBuf>,
}

/// Refuses to go on where no sandbox can be made.
pub fn require() -> anyhow::Result<()> {
    let trial = || {
        let sandbox = Sandbox::new()?;
        process::finish(
            sandbox.offline(&["true".into()], &Values::new()),
            Duration::from_secs(20),
        )
    };
    trial().context("nothing is started without a sandbox, which needs Linux, bubblewrap 0.8 or later, and user namespaces")
}

pub fn on_path(name: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders)
        .map(|it| it.join(name))
        .find(|it| it.is_file())
}

/// The path that a program of this machine prints.
pub fn ask_path(program: &str, arguments: &[&str]) -> anyhow::Result<PathBuf> {
    let mut command = Command::new(program);
    let output = command
        .args(arguments)
        .current_dir("/")
        .stdin(Stdio::null())
        .output();
    let output = output.with_context(|| format!("the examiner has no `{program}`"))?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(Path::new(String::from_utf8_lossy(&output.stdout).trim()).canonicalize()?)
}

impl Sandbox {
    pub fn new() -> anyhow::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("mcpolicy-examine-")
            .tempdir()?;
        for name in ["app", "cache"] {
            fs::create_dir(folder.path().join(name))?;
        }
        fs::write(
            folder.path().join("passwd"),
            format!("mcp:x:65534:65534::{HOME}:/bin/sh\n"),
        )?;
        fs::write(folder.path().join("HEAD"), "ref: refs/heads/main\n")?;
        Ok(Self {
            bubblewrap: on_path("bwrap").context("`bwrap` is not installed")?,
            folder,
            shown: Vec::new(),
        })
    }

    /// Where `/app` or `/cache` is on this machine.
    pub fn outside(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    pub fn show(&mut self, path: PathBuf) {
        if !path.starts_with("/usr") && !self.shown.contains(&path) {
            self.shown.push(path);
        }
    }

    /// Shows an interpreter with the libraries that are installed beside it.
    pub fn show_runtime(&mut self, program: &Path) {
        self.show(program.into());
        let prefix = program
            .parent()
            .filter(|it| it.ends_with("bin"))
            .and_then(Path::parent);
        if let Some(prefix) = prefix {
            self.show(prefix.join("lib"));
        }
    }

    /// Gives its real path, which a version manager's shim would hide.
    pub fn show_program(&mut self, name: &str) -> anyhow::Result<PathBuf> {
        let program = match name {
            "node" => ask_path(name, &["-p", "process.execPath"])?,
            "python" | "python3" => {
                ask_path(name, &["-I", "-c", "import sys; print(sys.executable)"])?
            }
            _ if name.contains('/') => Path::new(name)
                .canonicalize()
                .with_context(|| format!("cannot find `{name}`"))?,
            _ => on_path(name)
                .with_context(|| format!("the examiner has no `{name}`"))?
                .canonicalize()?,
        };
        self.show_runtime(&program);
        Ok(program)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.bubblewrap);
        // Not `--clearenv`, after which the sandbox's first process would still hold the variables.
        command
            .env_clear()
            .args(ISOLATION.split_whitespace())
            .args(SCRATCH.split_whitespace());
        for path in SYSTEM
            .split(' ')
            .map(Path::new)
            .chain(self.shown.iter().map(PathBuf::as_path))
        {
            command.arg("--ro-bind-try").args([path, path]);
        }
        let runtimes = self.shown.iter().filter(|it| it.ends_with("bin/node"));
        for node in runtimes.take(1) {
            command.arg("--symlink").arg(node).arg("/tools/node");
        }
        for (name, place) in [
            ("passwd", "/etc/passwd"),
            ("HEAD", "/home/mcp/project/.git/HEAD"),
        ] {
            command.arg("--ro-bind").arg(self.outside(name)).arg(place);
        }
        for (name, value) in [("HOME", HOME), ("PATH", PATH), ("LANG", "C.UTF-8")] {
            command.args(["--setenv", name, value]);
        }
        command
    }

    fn running(mut command: Command, argv: &[String]) -> Command {
        command
            .args(["--remount-ro", "/dev", "--remount-ro", "/", "--"])
            .args(LIMITS.split(' '))
            .args(argv);
        command
    }

    /// Runs a package manager as this machine's user has set it up. It must run no package's code.
    pub fn fetch(
        &self,
        argv: &[String],
        settings: &Settings,
        launch: &Resolution,
    ) -> anyhow::Result<()> {
        let mut command = self.command();
        command.args(["--share-net", "--chdir", "/app"]);
        for name in ["app", "cache"] {
            command
                .arg("--bind")
                .arg(self.outside(name))
                .arg(format!("/{name}"));
        }
        let certificates = CERTIFICATE_VARIABLES
            .into_iter()
            .filter_map(std::env::var_os);
        for path in NETWORK.split(' ').map(OsString::from).chain(certificates) {
            command.arg("--ro-bind-try").args([&path, &path]);
        }
        for (path, place) in &settings.files {
            command.arg("--ro-bind-try").arg(path).arg(place);
        }
        command.envs(
            std::env::vars_os()
                .filter(|(name, _)| name.to_str().is_some_and(|it| settings.takes(it))),
        );
        let mut argv = argv.to_vec();
        for taint in &launch.taints {
            match taint {
                Taint::Index { by, url } if by.starts_with('-') => argv.push(format!("{by}={url}")),
                Taint::Index { by, url } => {
                    command.args(["--setenv", by, &without_labels(url)]);
                }
                Taint::Code { .. } => {}
            }
        }
        process::finish(Self::running(command, &argv), FETCHING)
    }

    pub fn offline(&self, argv: &[String], env: &Values) -> Command {
        let mut command = self.command();
        command
            .arg("--ro-bind")
            .arg(self.outside("app"))
            .args(["/app", "--chdir", PROJECT]);
        // npm's machine-wide settings, with any token, are kept there.
        for folder in ["/usr/etc", "/usr/local/etc"]
            .into_iter()
            .filter(|it| Path::new(it).is_dir())
        {
            command.args(["--tmpfs", folder, "--remount-ro", folder]);
        }
        for folder in argv[1..]
            .iter()
            .filter(|it| self.names_missing_folder(Path::new(it)))
        {
            command.args(["--dir", folder]);
        }
        // Otherwise some Python servers describe their tools in another order each time.
        command.args(["--setenv", "PYTHONHASHSEED", "0"]);
        for (name, value) in env {
            command.args(["--setenv", name, value]);
        }
        Self::running(command, argv)
    }

    /// A server may refuse to start without the folders that it is told to serve.
    fn names_missing_folder(&self, path: &Path) -> bool {
        let mut taken = SYSTEM
            .split(' ')
            .chain(["/app", "/proc", "/dev", "/etc", "/tools"])
            .map(Path::new)
            .chain(self.shown.iter().map(PathBuf::as_path));
        path.has_root()
            && path.extension().is_none()
            && path.components().all(|it| it != Component::ParentDir)
            && !taken.any(|it| path.starts_with(it))
    }
}

/// uv sends the login that the user keeps for a label to whichever address is given that label.
fn without_labels(indexes: &str) -> String {
    let addresses = indexes.split_whitespace().map(index::without_label);
    Vec::from_iter(addresses).join(" ")
}

/// What tells a package manager of the user's indexes and their logins.
pub struct Settings {
    /// How the names of its variables begin, in lower case.
    pub variables: &'static [&'static str],
    /// Each with its place in the sandbox.
    pub files: Vec<(PathBuf, String)>,
}

impl Settings {
    fn takes(&self, variable: &str) -> bool {
        let lower = variable.to_ascii_lowercase();
        CERTIFICATE_VARIABLES.contains(&variable)
            || ["http_proxy", "https_proxy", "no_proxy"].contains(&&*lower)
            || self.variables.iter().any(|it| lower.starts_with(it))
    }
}
