//! The decision core of mcpolicy. It has no I/O and no clock: text and the current time are
//! arguments.
//!
//! The work flows one way. [`read`] turns text into entries, [`resolve`] says what an entry really
//! launches, and [`release`] makes that something to approve. An [`allowlist`] holds a team's
//! releases. From that one record [`clients`] writes each client's files, [`judge`] gives the
//! verdict, and [`fix`] mends a config.

pub mod allowlist;
pub mod audit;
pub mod clients;
pub mod examination;
pub mod finding;
pub mod fix;
pub mod inventory;
pub mod judge;
pub mod read;
pub mod registry;
pub mod release;
pub mod resolve;
pub mod snippet;
pub mod text;
