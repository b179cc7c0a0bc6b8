//! What a released version stored opens whole. `tests/fixtures/released` has one folder for each.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use mcpolicy_policy::allowlist::snapshot::Snapshot;

use crate::support::*;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures/released/327a893")
        .join(name)
}

fn text(name: &str) -> String {
    std::fs::read_to_string(fixture(name)).unwrap()
}

fn stored(name: &str) -> Value {
    serde_json::from_str(&text(name)).unwrap()
}

/// Whether a value has all that an older one had. Later versions may add fields.
fn covers(newer: &Value, older: &Value) -> bool {
    match (newer, older) {
        (Value::Object(_), Value::Object(older)) => {
            older.iter().all(|(key, old)| covers(&newer[key], old))
        }
        (Value::Array(newer), Value::Array(older)) => {
            newer.len() == older.len() && newer.iter().zip(older).all(|(new, old)| covers(new, old))
        }
        _ => newer == older,
    }
}

/// The policy file without its digest, and without the exemptions, which have a last day.
fn lasting_policy() -> Value {
    let mut file = stored("policy.json");
    file.as_object_mut()
        .unwrap()
        .retain(|key, _| key != "base" && key != "exemptions");
    file
}

#[track_caller]
fn assert_has_the_policy(admin: &Api) {
    let exported = admin.get("/policy").is(200);
    assert!(covers(&exported, &lasting_policy()), "{exported:#}");
    assert_eq!(
        admin.get("/teams/web/config/portable").is(200),
        stored("served.json")["config"]
    );
}

/// The stored credentials and reports have their last days too, so a recovered admin looks.
fn assert_is_whole(database: Database) {
    let recovered = Run::of(Service::command(&database).args(["recover", "later@example.com"]));
    let service = Service::on(Arc::new(database), &[]);
    let invitation = recovered.out.split_once("/welcome/").unwrap().1.trim();
    let browser = Browser::new(&service.url);
    browser
        .submit(
            &format!("/welcome/{invitation}"),
            "welcome",
            &[("password", Browser::PASSWORD)],
        )
        .is(303);
    let (admin, served) = (browser.token("admin", &[]), stored("served.json"));

    assert_has_the_policy(&admin);
    assert_eq!(admin.get("/audit/verify").is(200)["problem"], Value::Null);
    let link = format!("{}/.mcp.json", served["link"].as_str().unwrap());
    assert_eq!(
        Reply::of(admin.bare("GET", &link)).is(200),
        served["config"]
    );
    assert_eq!(
        Reply::of(admin.bare("GET", "/.well-known/jwks.json")).is(200),
        stored("keys.json")
    );

    let days_since_stored = (now() - snapshot_claims()["iat"].as_i64().unwrap()) / 86_400;
    for (path, count) in served["counts"].as_object().unwrap() {
        let added = match path.as_str() {
            "/people" | "/tokens" => 1,
            "/inventory" | "/devices" | "/exemptions" if days_since_stored >= 89 => continue,
            _ => 0,
        };
        let answer = admin.get(path).is(200);
        let list = answer
            .as_array()
            .or_else(|| answer.as_object()?.values().find_map(Value::as_array));
        assert_eq!(
            list.unwrap().len() as u64,
            count.as_u64().unwrap() + added,
            "{path}"
        );
    }
    for token in ["admin_token", "report_token"] {
        let reply =
            Api::new(&service.url, served[token].as_str().unwrap()).get("/teams/org/snapshot");
        assert!(
            reply.status == 200 || days_since_stored >= 89,
            "{}",
            reply.text()
        );
    }
}

fn snapshot_claims() -> Value {
    let payload = BASE64_URL_SAFE_NO_PAD.decode(text("snapshot.jws").split('.').nth(1).unwrap());
    serde_json::from_slice(&payload.unwrap()).unwrap()
}

#[test]
fn its_data_folder_opens() {
    let database = Database::embedded();
    let mut unpack = Command::new("tar");
    unpack
        .args([
            "--extract",
            "--strip-components=1",
            "--no-same-owner",
            "--file",
        ])
        .arg(fixture("data.tar.xz"));
    Run::of(unpack.current_dir(database.folder.path())).exits(0, "");
    assert_is_whole(database);
}

#[test]
fn its_backup_restores() {
    let database = Database::new();
    Run::of(
        Service::command(&database)
            .arg("restore")
            .arg(fixture("backup")),
    )
    .exits(0, "Restored");
    assert_is_whole(database);
}

#[test]
fn its_policy_file_fills_a_new_instance() {
    let service = Service::on(Arc::new(Database::new()), &[]);
    let exemption = with(
        stored("policy.json")["exemptions"][0].clone(),
        json!({ "until": in_seconds(3600) }),
    );
    let file = with(lasting_policy(), json!({ "exemptions": [exemption] }));
    service.post("/policy", file.clone()).is(200);
    assert_has_the_policy(&service);
    assert!(covers(&service.get("/policy").is(200), &file));
}

#[test]
fn its_snapshot_is_read_whole_and_verified() {
    let claims = snapshot_claims();
    let snapshot = Snapshot::read(claims.to_string().as_bytes()).unwrap();
    assert!(covers(&json!(snapshot), &claims));

    let project = Workspace::new();
    project.write(".mcp.json", stored("served.json")["config"].to_string());
    project.write("../policy.jws", text("snapshot.jws"));
    project.write("../keys.json", text("keys.json"));
    let scan = project.run("scan --policy ../policy.jws --key ../keys.json");
    // Only a snapshot that has been verified and read is looked at for its date.
    if now() < snapshot.exp {
        scan.exits(0, "")
    } else {
        scan.exits(2, "expired on")
    };
}
