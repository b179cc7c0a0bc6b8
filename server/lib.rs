//! The mcpolicy service. Its folders are layers, listed here from the top: each uses only those
//! below it. `docs/architecture.md` says what belongs in which.
#![cfg(feature = "server")]

mod commands;

mod api;
mod ui;

mod http;

mod workflows;

mod app;

mod commit;

mod delivery;

mod audit;
mod examinations;
mod inventory;
mod supply;

mod access;

mod catalogue;

mod change;

mod store;

mod runtime;

mod error;

pub use commands::Command;
pub use ui::page_paths;
