//! What several clients do alike.

pub mod argv_lists;
pub mod defined;
pub mod one_identity;
pub mod project_settings;
pub mod write;
