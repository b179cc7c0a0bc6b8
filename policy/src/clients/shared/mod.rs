//! What several clients do alike.

pub mod argv_lists;
pub mod by_name;
pub mod one_identity;
pub mod project_settings;
pub mod write;
