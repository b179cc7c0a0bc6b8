//! What every layer needs and none owns: time, input, keys, metrics and calls to other services.

pub mod cache;
pub mod clock;
pub mod input;
pub mod keys;
pub mod metrics;
pub mod outbound;
pub mod secret;
pub mod spreadsheet;
pub mod text;
