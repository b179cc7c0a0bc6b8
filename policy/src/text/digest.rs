//! SHA-256 as text.

use sha2::{Digest, Sha256};

/// In lower-case hex.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The first 32 digits, for a name or a key.
pub fn short_sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}
