//! Where packages come from, and what their indexes and advisories say of them.

pub mod lookup;
mod npm;
mod oci;
pub mod osv;
mod pypi;
pub mod review;
pub mod sources;
pub mod suggest;
pub mod upstream;
pub mod verification;
