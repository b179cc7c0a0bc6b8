//! What a client's module fills in. Nothing here names a client.

mod client;
mod enforcement;
mod install;
mod layout;
pub mod managed;
pub(super) mod mdm;
mod os;

pub(super) use client::USUAL;
pub use client::{Client, ConfigOptions, LeftOut, PLACEHOLDER, Selection, TeamTree};
pub use enforcement::{Enforced, Enforcement};
pub use layout::{Layout, Strictness};
pub use os::{Os, PerOs};
