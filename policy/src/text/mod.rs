//! Text on its own: positions in it, the references and credentials that it holds, and how it is
//! shown.

pub mod bounds;
mod display;
mod position;
pub mod secret;
pub mod template;

pub use display::{command_line, printable};
pub use position::{Lines, Span};
