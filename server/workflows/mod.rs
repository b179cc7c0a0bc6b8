//! Work that takes more than one use case: it calls another service, or tries a change out, before
//! it commits.

pub mod examination;
pub mod inventory;
pub mod policy_file;
pub mod sign_on;
pub mod submission;
pub mod upgrade;
pub mod watch;
pub mod webhook_delivery;
