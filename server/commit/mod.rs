//! One change, from the lock to the state that is served. Every use case goes through here.

mod constraints;
mod derived;
mod event;
pub mod invariants;
mod outcome;
pub mod proposals;
mod replica;

pub use outcome::{Committed, Outcome, Proposed};
pub use replica::{Replica, change_within};
