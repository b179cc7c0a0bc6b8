mod api;
mod browser;
mod database;
mod form;
mod indexes;
mod mock;
pub mod packages;
mod service;
mod workspace;

use std::time::{Duration, Instant};

pub use api::{Api, Reply};
pub use browser::Browser;
pub use database::Database;
pub use form::Form;
pub use indexes::Indexes;
pub use mock::{Mock, Received};
pub use serde_json::{Value, json};
pub use service::Service;
pub use workspace::{Run, Workspace};

pub const DIGEST: &str = "sha256:2e7d2c03a9507ae265ecf5b5356885a53393a2029d241394997265a1a25aefc6";

/// A made-up credential, put together here so that no scanner takes this file for a leak.
pub fn credential() -> String {
    ["ghp", "Zk3vQ8mW1xT7bN5cR2yL9dF4hJ6sA0uE1gP8"].join("_")
}

/// A command line or URL as an entry.
pub fn entry(line: &str) -> Value {
    mcpolicy_policy::snippet::read(line).unwrap().remove(0).1
}

pub fn with(mut object: Value, more: Value) -> Value {
    object
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    object
}

pub fn now() -> i64 {
    time::OffsetDateTime::now_utc().unix_timestamp()
}

/// A time as the API takes it.
pub fn in_seconds(seconds: i64) -> String {
    let time = time::OffsetDateTime::from_unix_timestamp(now() + seconds).unwrap();
    time.format(&time::format_description::well_known::Rfc3339)
        .unwrap()
}

/// A file of the MCP Registry project, from the folder in `OUTSIDE_FILES`.
pub fn outside_file(name: &str) -> String {
    std::fs::read_to_string(
        std::path::Path::new(&std::env::var("OUTSIDE_FILES").unwrap()).join(name),
    )
    .unwrap()
}

pub fn escaped(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// One field of each item of a list.
pub fn column(list: &Value, field: &str) -> Vec<String> {
    let text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    list.as_array()
        .unwrap_or_else(|| panic!("not a list: {list}"))
        .iter()
        .map(|item| text(&item[field]))
        .collect()
}

/// Waits for something that must happen. The deadline only ends a failing test.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "`{part}` is in:\n{text}");
}
