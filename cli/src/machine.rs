//! Where managed files are on a machine, and the receipt of what `deploy` put there.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use mcpolicy_policy::allowlist::Teams;
use mcpolicy_policy::allowlist::settings::Settings;
use mcpolicy_policy::clients::managed::{Members, PolicyFile};
use mcpolicy_policy::clients::{self, Client, Os, PerOs};
use serde::{Deserialize, Serialize};

use crate::snapshot::Version;
use crate::text_file::{self};

const RECEIPT: PerOs<&str> = PerOs {
    linux: "/var/lib/mcpolicy/deployed.json",
    macos: "/Library/Application Support/mcpolicy/deployed.json",
    windows: r"C:\Program Files\mcpolicy\deployed.json",
};

pub fn this_os() -> Os {
    match std::env::consts::OS {
        "macos" => Os::Macos,
        "windows" => Os::Windows,
        _ => Os::Linux,
    }
}

#[derive(clap::Args)]
pub struct Machine {
    /// Only these clients [default: all that the organisation uses]
    #[arg(long = "client", value_name = "ID", value_delimiter = ',', value_parser = crate::client_parser())]
    clients: Vec<&'static Client>,
    /// Take this folder for the root of the file system, as when building an image
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// The system under `--root`: linux, macos or windows [default: this one]
    #[arg(long, requires = "root", value_parser = |name: &str| Os::ALL.into_iter().find(|os| os.as_str() == name).ok_or("use linux, macos or windows"))]
    os: Option<Os>,
}

/// A managed file and its place on this machine.
pub struct Slot {
    pub file: &'static PolicyFile,
    /// As the client knows it.
    pub name: &'static str,
    pub path: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Receipt {
    /// By the path that the client knows.
    pub files: BTreeMap<String, Deployed>,
    /// Why the one on the machine could not be used, such as a power cut that left it empty.
    #[serde(skip)]
    pub damage: Option<String>,
}

impl Receipt {
    pub fn require_no_newer_than(&self, version: &Version) -> anyhow::Result<()> {
        let mut files = self.files.values();
        files.try_for_each(|deployed| version.require_at_least(&deployed.version))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Deployed {
    pub team: Teams,
    #[serde(flatten)]
    pub version: Version,
    pub document: Members,
    /// What we have put into the file. Two entries only while a run is under way, or after one was
    /// cut off.
    pub added: Vec<Members>,
}

impl Machine {
    pub fn os(&self) -> Os {
        self.os.unwrap_or_else(this_os)
    }

    pub fn is_this_one(&self) -> bool {
        self.root.is_none()
    }

    pub fn path(&self, absolute: &str) -> PathBuf {
        let inside = || {
            absolute
                .trim_start_matches("C:")
                .replace('\\', "/")
                .trim_start_matches('/')
                .to_owned()
        };
        self.root
            .as_ref()
            .map_or_else(|| absolute.into(), |root| root.join(inside()))
    }

    /// Whether `--client` has left some out.
    pub fn is_narrowed(&self) -> bool {
        !self.clients.is_empty()
    }

    /// The clients to look after.
    pub fn clients(&self, settings: Option<&Settings>) -> Vec<(&'static Client, Vec<Slot>)> {
        match self.clients.as_slice() {
            [] => self.clients_in_use(settings),
            named => self.with_slots(|client| named.iter().any(|it| it.id == client.id)),
        }
    }

    /// Those that the organisation uses, whichever were named.
    pub fn clients_in_use(&self, settings: Option<&Settings>) -> Vec<(&'static Client, Vec<Slot>)> {
        self.with_slots(|client| {
            client.has_policy() && settings.is_none_or(|it| client.is_in_use(it))
        })
    }

    pub fn every_slot(&self) -> impl Iterator<Item = Slot> {
        self.clients_in_use(None)
            .into_iter()
            .flat_map(|(_, slots)| slots)
    }

    /// Each client with its files for this system. A file that two clients share comes once.
    fn with_slots(
        &self,
        is_wanted: impl Fn(&&Client) -> bool,
    ) -> Vec<(&'static Client, Vec<Slot>)> {
        let mut seen = Vec::new();
        let mut slot = |file: &&'static PolicyFile| {
            let name = file
                .paths
                .on(self.os())
                .filter(|name| !seen.contains(name))?;
            seen.push(name);
            Some(Slot {
                file,
                name,
                path: self.path(name),
            })
        };
        clients::ALL
            .into_iter()
            .filter(is_wanted)
            .map(|client| {
                (
                    client,
                    client.policy_files.iter().filter_map(&mut slot).collect(),
                )
            })
            .collect()
    }

    pub fn receipt(&self) -> anyhow::Result<Receipt> {
        let path = self.path(RECEIPT.on(self.os()));
        let name = format!("`{}`, the record of earlier runs,", path.display());
        match std::fs::read(&path) {
            Ok(bytes) => Ok(serde_json::from_slice(&bytes).unwrap_or_else(|_| Receipt {
                damage: Some(format!("{name} is empty or damaged")),
                ..Receipt::default()
            })),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Receipt::default()),
            Err(error) => Err(error).context(format!("{name} cannot be read")),
        }
    }

    /// Keeps other runs out until the file is dropped.
    pub fn wait_for_turn(&self) -> anyhow::Result<File> {
        let path = self.path(RECEIPT.on(self.os())).with_extension("lock");
        let mut options = File::options();
        // A user who could open it could hold up every run.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut lock = || {
            path.parent().map_or(Ok(()), create_folder)?;
            let file = options.create(true).append(true).open(&path)?;
            file.lock().map(|()| file)
        };
        lock().map_err(|error| cannot_write(&path, &error))
    }

    /// Where a file goes before someone else's policy in it is replaced.
    pub fn copy_of(&self, slot: &Slot) -> PathBuf {
        self.path(RECEIPT.on(self.os()))
            .with_file_name(format!("replaced-{}-{}", slot.file.client, slot.file.name))
    }

    /// Readable only by its owner, since the original may have been.
    pub fn keep_copy(&self, slot: &Slot, text: &str) -> anyhow::Result<()> {
        let path = self.copy_of(slot);
        let written = path
            .parent()
            .map_or(Ok(()), create_folder)
            .and_then(|()| text_file::replace(&path, text.as_bytes(), |_| Ok(())));
        written.with_context(|| format!("cannot write `{}`", path.display()))
    }

    pub fn save(&self, receipt: &Receipt) -> anyhow::Result<()> {
        install(
            &self.path(RECEIPT.on(self.os())),
            &serde_json::to_vec_pretty(receipt)?,
        )
    }
}

/// Puts a file in place as clients require it, whatever the umask: a regular file, root's, that all
/// can read.
pub fn install(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let write = || {
        path.parent().map_or(Ok(()), create_folder)?;
        text_file::replace(path, bytes, |file| {
            #[cfg(unix)]
            if std::os::unix::fs::MetadataExt::uid(&file.metadata()?) == 0 {
                std::os::unix::fs::fchown(file, Some(0), Some(0))?;
            }
            text_file::readable_by_all().map_or(Ok(()), |mode| file.set_permissions(mode))
        })
    };
    write().map_err(|error| cannot_write(path, &error))
}

fn cannot_write(path: &Path, error: &io::Error) -> anyhow::Error {
    let hint = if error.kind() == io::ErrorKind::PermissionDenied {
        "; run as root or an administrator"
    } else {
        ""
    };
    anyhow::anyhow!("cannot write `{}`: {error}{hint}", path.display())
}

fn create_folder(folder: &Path) -> io::Result<()> {
    if folder.as_os_str().is_empty() || folder.is_dir() {
        return Ok(());
    }
    folder.parent().map_or(Ok(()), create_folder)?;
    std::fs::create_dir_all(folder)?;
    #[cfg(unix)]
    std::fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    Ok(())
}

/// What about a file's type, owner or mode makes a client refuse or skip it.
pub fn access_problem(path: &Path) -> Option<String> {
    let metadata = path.symlink_metadata().ok()?;
    if metadata.is_symlink() {
        return Some("it is a symbolic link".into());
    }
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let mode = metadata.mode() & 0o777;
        if metadata.uid() != 0 {
            return Some(format!("its owner is user {}, not root", metadata.uid()));
        } else if mode & 0o022 != 0 {
            return Some(format!(
                "its mode {mode:04o} lets others than root write to it"
            ));
        } else if mode & 0o004 == 0 {
            return Some(format!("its mode {mode:04o} keeps users from reading it"));
        }
    }
    None
}
