//! Reading a file as people save it, and replacing one atomically.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use mcpolicy_policy::text::bounds;

pub struct TextFile {
    pub text: String,
    /// The encoding that a byte-order mark declared.
    pub mark: Option<&'static Encoding>,
    /// Whether some bytes were not text, so that writing `text` back would lose them.
    is_lossy: bool,
}

impl TextFile {
    pub const EMPTY: Self = Self {
        text: String::new(),
        mark: None,
        is_lossy: false,
    };

    pub fn read(path: &Path) -> io::Result<Self> {
        // Opening a FIFO would wait for a writer.
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let too_large = || io::Error::other("it is larger than the limit of 16 MiB");
        let size = usize::try_from(metadata.len())
            .ok()
            .filter(|size| *size <= bounds::FILE_BYTES)
            .ok_or_else(too_large)?;
        let mut bytes = Vec::with_capacity(size + 1);
        if File::open(path)?
            .take(bounds::FILE_BYTES as u64 + 1)
            .read_to_end(&mut bytes)?
            > bounds::FILE_BYTES
        {
            return Err(too_large());
        }
        let (text, _, is_lossy) = UTF_8.decode(&bytes);
        Ok(Self {
            text: text.into_owned(),
            mark: Encoding::for_bom(&bytes).map(|(encoding, _)| encoding),
            is_lossy,
        })
    }

    /// None if there is no such file.
    pub fn read_if_present(path: &Path) -> io::Result<Option<Self>> {
        match Self::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            other => other.map(Some),
        }
    }

    /// Replaces the file with a new text, in its own encoding and with its own permissions. A link
    /// keeps pointing at it.
    pub fn rewrite(&self, path: &Path, text: &str) -> io::Result<()> {
        if self.is_lossy {
            return Err(io::Error::other(
                "it is not valid UTF-8, and rewriting it would lose characters; save it as UTF-8",
            ));
        }
        let marked = || format!("\u{feff}{text}");
        let bytes = match self.mark {
            None => text.as_bytes().to_vec(),
            Some(encoding) if encoding == UTF_16LE => {
                marked().encode_utf16().flat_map(u16::to_le_bytes).collect()
            }
            Some(encoding) if encoding == UTF_16BE => {
                marked().encode_utf16().flat_map(u16::to_be_bytes).collect()
            }
            Some(_) => marked().into_bytes(),
        };
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let old = fs::metadata(&path).ok();
        // A new file gets what the umask leaves. An old one's content stays private until it has its mode.
        let mode = if old.is_some() { 0o600 } else { 0o666 };
        replace_from_mode(&path, &bytes, mode, |file| {
            #[cfg(unix)]
            if let Some(old) = &old {
                use std::os::unix::fs::MetadataExt;
                // Only root can give a file away, and only root needs to.
                let _ = std::os::unix::fs::fchown(file, Some(old.uid()), Some(old.gid()));
            }
            old.as_ref()
                .map_or(Ok(()), |old| file.set_permissions(old.permissions()))
        })
    }
}

/// Mode 0644, where there are modes.
pub fn readable_by_all() -> Option<Permissions> {
    permissions(0o644)
}

#[cfg_attr(not(unix), expect(unused_variables))]
fn permissions(mode: u32) -> Option<Permissions> {
    #[cfg(unix)]
    return Some(std::os::unix::fs::PermissionsExt::from_mode(mode));
    #[cfg(not(unix))]
    None
}

/// Writes a file beside the old one and renames it into place, so that a reader sees one or the
/// other, whole.
pub fn replace(
    path: &Path,
    bytes: &[u8],
    prepare: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<()> {
    replace_from_mode(path, bytes, 0o600, prepare)
}

fn replace_from_mode(
    path: &Path,
    bytes: &[u8],
    mode: u32,
    prepare: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<()> {
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut builder = tempfile::Builder::new();
    if let Some(permissions) = permissions(mode) {
        builder.permissions(permissions);
    }
    let mut file = builder.prefix(".mcpolicy-").tempfile_in(folder)?;
    file.write_all(bytes)?;
    prepare(file.as_file())?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
