//! Config files: which client's a path is, and the servers that a file defines.

pub mod config;
