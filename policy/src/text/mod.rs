//! Text on its own: positions in it, the references and credentials that it holds, and how it is
//! shown.

pub mod bounds;
mod digest;
mod display;
pub(crate) mod placeholder;
mod position;
pub mod secret;
pub mod template;

pub use digest::{sha256, short_sha256};
pub use display::{command_line, escape_json, printable};
pub use position::{Lines, Span};
