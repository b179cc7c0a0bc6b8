//! The use cases that decide who gets in: people, their credentials, and the keys that sign
//! snapshots.

pub mod ci;
pub mod claims;
pub mod issuers;
pub mod links;
pub mod password;
pub mod people;
pub mod signing_keys;
pub mod sso;
pub mod ticket;
pub mod tokens;
