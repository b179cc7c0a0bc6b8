//! How a change that was not refused has ended.

use std::fmt;
use std::sync::Arc;

use crate::delivery::Served;
use crate::error::Result;

pub struct Committed<T> {
    pub value: T,
    /// The state that includes the change.
    pub served: Arc<Served>,
    /// What was done; empty if nothing differed.
    pub summary: String,
    /// What else the use case has to tell.
    pub notes: Vec<String>,
}

impl<T> Committed<T> {
    /// What to tell whoever made the change.
    pub fn notice(&self) -> String {
        let summary = if self.summary.is_empty() {
            "nothing needed changing"
        } else {
            &self.summary
        };
        let sentences = [summary]
            .into_iter()
            .chain(self.notes.iter().map(String::as_str));
        Vec::from_iter(sentences).join("\n")
    }
}

#[must_use]
pub enum Outcome<T> {
    Done(T),
    /// The two-person rule holds it back, and none of it is in force.
    Proposed(Proposed),
}

/// A change that waits for a second admin.
pub struct Proposed {
    pub id: i64,
}

impl<T> Outcome<T> {
    pub fn map<U>(self, then: impl FnOnce(T) -> U) -> Outcome<U> {
        match self {
            Self::Done(done) => Outcome::Done(then(done)),
            Self::Proposed(proposed) => Outcome::Proposed(proposed),
        }
    }

    pub fn try_map<U>(self, then: impl FnOnce(T) -> Result<U>) -> Result<Outcome<U>> {
        match self {
            Self::Done(done) => then(done).map(Outcome::Done),
            Self::Proposed(proposed) => Ok(Outcome::Proposed(proposed)),
        }
    }
}

impl fmt::Display for Proposed {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "nothing has changed yet: this needs a second admin, and waits for one as proposal {}",
            self.id
        )
    }
}
