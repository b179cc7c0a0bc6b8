//! The records, as they are stored and as the audit log shows them. The log is never rewritten, so
//! every shape that was once released must stay readable: add fields with defaults, and rename
//! none.
//!
//! A top-level field named `secret` is kept out of the audit log.

mod access;
mod action;
mod derived;
#[cfg(test)]
mod examples;
mod policy;
mod supply;

pub use access::*;
pub use action::Action;
pub use derived::*;
pub use policy::*;
pub use supply::*;

/// For `skip_serializing_if`.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
