//! Where packages come from, and what their indexes and advisories say of them.

pub mod advisories;
pub mod lookup;
mod npm;
mod oci;
mod osv;
mod pypi;
pub mod review;
pub mod sources;
pub mod suggest;
pub mod upstream;
pub mod verification;
