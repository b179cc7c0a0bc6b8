//! From text to entries. Nothing here knows a client: what their keys mean is given as a
//! [`Vocabulary`].

pub mod document;
pub mod entry;
mod vocabulary;

pub use vocabulary::{Key, Meaning, Role, Vocabulary};
