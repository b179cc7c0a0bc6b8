//! Looks up a reference in git's `reftable` storage, as git's `reftable` document specifies it.

use std::path::Path;

use crate::text_file::TextFile;

/// A reference as a file would hold it: a commit, or `ref: ` and another name.
pub fn find(git_dir: &Path, name: &str) -> Option<String> {
    let folder = git_dir.join("reftable");
    let list = TextFile::read(&folder.join("tables.list")).ok()?.text;
    let tables = list
        .lines()
        .map(|file| folder.join(file))
        .filter(|path| path.is_file());
    // The newest table that has the name decides, also if it says that the name is gone.
    tables
        .rev()
        .find_map(|path| in_table(&std::fs::read(path).ok()?, name))?
}

fn in_table(table: &[u8], wanted: &str) -> Option<Option<String>> {
    let (header_length, hash_length) = match table.strip_prefix(b"REFT")? {
        [1, ..] => (24, 20),
        [2, ..] if table.get(24..28)? == b"s256" => (28, 32),
        [2, ..] => (28, 20),
        _ => return None,
    };
    // The first block's length counts the header too.
    let (mut start, mut kind_at) = (0, header_length);
    while table.get(kind_at) == Some(&b'r') {
        let end = start + number(table.get(kind_at + 1..kind_at + 4)?);
        let restarts = number(table.get(end.checked_sub(2)?..end)?);
        let mut records = Records {
            rest: table.get(kind_at + 4..end.checked_sub(2 + 3 * restarts)?)?,
            name: Vec::new(),
            hash_length,
        };
        while !records.rest.is_empty() {
            let value = records.read()?;
            if records.name == wanted.as_bytes() {
                return Some(value);
            }
        }
        start = end + table[end..].iter().take_while(|byte| **byte == 0).count();
        kind_at = start;
    }
    None
}

fn number(big_endian: &[u8]) -> usize {
    big_endian
        .iter()
        .fold(0, |sum, byte| sum << 8 | usize::from(*byte))
}

struct Records<'t> {
    rest: &'t [u8],
    /// That of the last record, with which the next one shares its start.
    name: Vec<u8>,
    hash_length: usize,
}

impl<'t> Records<'t> {
    fn take(&mut self, length: usize) -> Option<&'t [u8]> {
        self.rest.split_off(..length)
    }

    fn varint(&mut self) -> Option<usize> {
        let mut value = 0_usize;
        loop {
            let byte = self.take(1)?[0];
            value |= usize::from(byte & 0x7f);
            if byte < 0x80 {
                return Some(value);
            }
            value = value.checked_add(1)?.checked_mul(0x80)?;
        }
    }

    /// The next record's value, which a deleted reference lacks.
    fn read(&mut self) -> Option<Option<String>> {
        let (shared, length_and_kind) = (self.varint()?, self.varint()?);
        let own = self.take(length_and_kind >> 3)?;
        self.name.truncate(shared);
        self.name.extend(own);
        let _update_index = self.varint()?;
        Some(match length_and_kind & 7 {
            0 => None,
            // A tag's second hash is that of its commit.
            hashes @ (1 | 2) => {
                let hash = &self.take(hashes * self.hash_length)?[..self.hash_length];
                Some(gix_hash::oid::try_from_bytes(hash).ok()?.to_string())
            }
            3 => {
                let length = self.varint()?;
                Some(format!(
                    "ref: {}",
                    String::from_utf8_lossy(self.take(length)?)
                ))
            }
            _ => return None,
        })
    }
}
