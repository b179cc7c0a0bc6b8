//! The real binary, through HTTP and its commands, on a real database: the embedded one, or the
//! server in `TEST_DATABASE_URL`. Ignored tests need that server, the real AI clients or outside
//! files; `.ci/run` includes them.

mod access;
mod accounts;
mod advisories;
mod approving;
mod audit;
mod backup;
mod blocks;
mod bulk;
mod cases;
mod choices;
#[path = "../clients/mod.rs"]
mod clients;
mod constraints;
mod deciding;
mod deploying;
mod developer_pages;
mod downloads;
mod durability;
mod examinations;
mod examining;
mod examining_remotes;
mod forms;
mod freezing;
mod growth;
mod history;
mod identity;
mod inventory;
mod layers;
mod pins;
mod policy_file;
mod predictions;
mod pulling;
mod registry;
mod released;
mod reporters;
mod requests;
mod rewriting;
mod rules;
mod scanning;
mod secrets;
mod shadows;
mod snapshots;
mod support;
mod taking_away;
mod terms;
mod unread;
mod upgrades;
mod upstream;
mod watch;
mod webhooks;
