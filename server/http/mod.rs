//! What the API and the pages share: credentials, bodies, and the log of requests.

pub mod bearer;
pub mod body;
pub mod observe;
pub mod sign_in;
