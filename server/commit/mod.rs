//! One change, from the lock to the state that is served. Every use case goes through here.

mod derived;
mod event;
pub mod invariants;
pub mod proposals;
mod replica;

pub use replica::{Committed, Replica};
