//! The records, the catalog that holds them in memory, and the database that keeps them.

#[macro_use]
mod record;

mod catalog;
pub mod database;
#[cfg(feature = "embedded")]
mod embedded;
mod format;
mod lookups;
pub mod model;
pub mod tables;

pub use catalog::{Catalog, Head, POLICY_KINDS};
pub use format::Format;
pub use record::Record;
