#![expect(clippy::unwrap_used, reason = "test helpers fail by panicking")]

mod approving;
mod choices;
mod conformance;
mod fixing;
mod judging;
mod keeping_meaning;
mod outputs;
mod predicting;
mod profiles;
mod properties;
mod resolving;
mod secrets;
mod support;
mod taking_away;
