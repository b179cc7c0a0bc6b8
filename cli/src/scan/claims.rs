//! What the npm packages in a repository call themselves.

use std::io::Read;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use walkdir::{DirEntry, WalkDir};

use mcpolicy_policy::judge::shadow::Claim;
use mcpolicy_policy::text::bounds;

use crate::text_file::TextFile;

/// How much of an archive is unpacked in search of its manifest.
const ARCHIVE_BYTES: u64 = 256 << 20;

/// The folders and archives that a path or glob leads to.
pub fn at(folder: &Path, pattern: &str) -> Vec<Claim> {
    let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
    let Some(wildcard) = pattern.find(['*', '?', '[', '{']) else {
        return Vec::from_iter(of(&folder.join(pattern)));
    };
    let (start, rest) =
        pattern.split_at(pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
    let Ok(glob) = GlobBuilder::new(rest).literal_separator(true).build() else {
        return Vec::new();
    };
    let (start, glob) = (folder.join(start), glob.compile_matcher());
    let depth = if rest.contains("**") {
        usize::MAX
    } else {
        rest.split('/').count()
    };
    let walk = WalkDir::new(&start)
        .min_depth(1)
        .max_depth(depth)
        .into_iter();
    let entries =
        walk.filter_entry(|it| it.file_name() != "node_modules" && it.file_name() != ".git");
    let is_named = |path: &PathBuf| {
        path.strip_prefix(&start).is_ok_and(|it| glob.is_match(it)) && path.is_dir()
    };
    entries
        .flatten()
        .map(DirEntry::into_path)
        .filter(is_named)
        .filter_map(|path| of(&path))
        .collect()
}

pub fn of(package: &Path) -> Option<Claim> {
    let manifest = match package.is_file() {
        true => manifest_in_archive(package)?,
        false => TextFile::read(&package.join("package.json")).ok()?.text,
    };
    // Through a map, since the last of a repeated key counts.
    let manifest: serde_json::Value =
        serde_json::from_str(manifest.trim_start_matches('\u{feff}')).ok()?;
    serde_json::from_value(manifest).ok()
}

/// The last copy, which is the one that unpacking leaves.
fn manifest_in_archive(path: &Path) -> Option<String> {
    let file = std::fs::File::open(path).ok()?;
    let bytes: Box<dyn Read> = match path.extension().is_some_and(|it| it == "tar") {
        true => Box::new(file),
        false => Box::new(flate2::read::MultiGzDecoder::new(file)),
    };
    let mut archive = tar::Archive::new(bytes.take(ARCHIVE_BYTES));
    let is_manifest = |path: &Path| path.iter().count() == 2 && path.ends_with("package.json");
    let entries = archive.entries().ok()?.map_while(Result::ok);
    let manifests = entries.filter(|entry| entry.path().is_ok_and(|path| is_manifest(&path)));
    manifests
        .filter_map(|entry| std::io::read_to_string(entry.take(bounds::FILE_BYTES as u64)).ok())
        .last()
}
