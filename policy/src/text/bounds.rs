//! The size limits that the manual states.

/// Bytes in a config file.
pub const FILE_BYTES: usize = 16 << 20;
/// Levels of nesting in a document.
pub const NESTING: usize = 64;
/// Arguments in a launch, and variables or headers in an entry.
pub const ARGUMENTS: usize = 256;
/// Bytes in one string of an entry.
pub const STRING_BYTES: usize = 8 << 10;
