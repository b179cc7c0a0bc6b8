//! What is served: each team's files, snapshot and registry, rendered once for a revision.

mod download;
pub mod enforcement;
pub mod registry;
mod served;
mod snapshot;
mod view;

pub use served::Served;
pub use view::View;
