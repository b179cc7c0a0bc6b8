//! One file to read.

use mcpolicy_policy::clients::portable;
use std::path::{Path, PathBuf};

use mcpolicy_policy::clients::files::Format;

use super::{LINK_DEPTH, slashed, tidy};
use crate::text_file::TextFile;

/// A file to read.
pub struct Source {
    /// Absolute.
    pub path: PathBuf,
    /// As the user would write it.
    pub shown: String,
    /// None if the name does not tell.
    pub format: Option<Format>,
    pub is_user_level: bool,
    /// Whether it belongs to an installed plugin, which an update would put back as it was.
    pub is_installed: bool,
    /// Why it cannot be read, if that is known already.
    failure: Option<String>,
}

/// The format of a file on disk, by its path, its neighbours and, for a common name, its text.
pub fn format_of(path: &Path) -> Option<Format> {
    let format = Format::among(&slashed(path), |name| path.with_file_name(name).exists())?;
    // An escape could spell the word.
    let has = |word| {
        TextFile::read(path).map_or(true, |file| {
            file.text.contains(word) || file.text.contains("\\u00")
        })
    };
    format.layout.needs_word.is_none_or(has).then_some(format)
}

impl Source {
    pub(super) fn new(path: PathBuf, shown: String, format: Option<Format>) -> Self {
        Self {
            path,
            shown,
            format,
            is_user_level: false,
            is_installed: false,
            failure: None,
        }
    }

    pub(super) fn unreadable(path: PathBuf, shown: String, why: String) -> Self {
        Self {
            failure: Some(why),
            ..Self::new(path, shown, None)
        }
    }

    /// A file that this manifest names for its servers, relative to the plugin's folder.
    pub(super) fn included(&self, relative: &str) -> Self {
        let layout = self.format.map(|format| format.layout);
        let lower = slashed(&self.path).to_ascii_lowercase();
        let own_path = layout.and_then(|it| it.paths.iter().find(|own| lower.ends_with(*own)));
        let levels = own_path.map_or(1, |own| own.split('/').count());
        let beside = |manifest: &Path| tidy(&manifest.join("../".repeat(levels)).join(relative));
        let client = layout
            .and_then(|it| it.includes_for)
            .unwrap_or(&portable::CLIENT);
        Self {
            is_user_level: self.is_user_level,
            is_installed: self.is_installed,
            ..Self::new(
                beside(&self.path),
                slashed(&beside(Path::new(&self.shown))),
                Some(Format::of(client)),
            )
        }
    }
    /// The file and its format, or why it cannot be read.
    pub fn open(&self) -> Result<(TextFile, Format), String> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let file = TextFile::read(&self.path)
            .map_err(|error| format!("the file cannot be read: {error}"))?;
        let format = self
            .format
            .unwrap_or_else(|| Format::guess(&self.shown, &file.text));
        Ok((file, format))
    }

    /// The folder that a client is started in to load this file.
    pub fn project(&self) -> &Path {
        let is_client_folder = |folder: &&Path| {
            folder
                .file_name()
                .and_then(|name| name.to_str())
                .is_some_and(Format::is_client_folder)
        };
        let is_own = self
            .path
            .file_name()
            .is_some_and(|name| name == ".mcp.json");
        let inside = self
            .path
            .ancestors()
            .skip(1)
            .take(LINK_DEPTH)
            .find(is_client_folder)
            .filter(|_| !is_own);
        inside.unwrap_or(&self.path).parent().unwrap_or(&self.path)
    }
}
