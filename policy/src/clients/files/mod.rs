//! Files across all clients: which client's a path is, the servers that a file defines, and a
//! team's bundle.

pub mod bundle;
mod config;
mod contents;
mod format;

pub use config::Config;
pub use contents::{Contents, Server};
pub use format::Format;
