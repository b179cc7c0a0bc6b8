//! The files that the service hands out.

use mcpolicy_policy::clients;

use crate::support::*;

fn names_in(zip: Vec<u8>) -> Vec<String> {
    let mut archive = zip::ZipArchive::new(std::io::Cursor::new(zip)).unwrap();
    (0..archive.len())
        .map(|at| String::from_utf8_lossy(archive.by_index(at).unwrap().name_raw()).into_owned())
        .collect()
}

#[test]
fn every_listed_file_downloads_with_the_same_bytes_after_a_restart() {
    let mut service = Service::start();
    service.add(
        "web",
        "notes",
        "NOTES_TOKEN=${NOTES_TOKEN} npx -y notes@1.0.0",
    );
    service.add("org", "feed", "https://feed.example.com/sse");
    service
        .patch(
            "/settings",
            json!({ "extra_keys": { "claude-code": { "model": "m", "cleanupPeriodDays": 7 } } }),
        )
        .is(200);
    let mut paths = vec![
        "/teams/web/bundle.zip".to_owned(),
        "/github-private.zip".into(),
    ];
    let mut bundled = vec![
        "README.md".to_owned(),
        "copilot/.github-private/copilot/teams/web.json".into(),
    ];
    let table = service.get("/teams/web/enforcement").is(200);
    assert_eq!(
        column(&table, "client"),
        clients::ALL.map(|client| client.id)
    );
    for client in table.as_array().unwrap() {
        let id = client["client"].as_str().unwrap();
        paths.push(format!("/teams/web/config/{id}"));
        for (os, file) in column(&client["managed"], "os")
            .iter()
            .zip(column(&client["managed"], "file"))
        {
            paths.push(format!("/teams/web/managed/{id}?os={os}&file={file}"));
            bundled.push(format!("{id}/{os}/{file}"));
        }
    }
    let names = names_in(service.get(&paths[0]).bytes);
    assert!(bundled.iter().all(|name| names.contains(name)), "{names:?}");
    assert!(names_in(service.get(&paths[1]).bytes).contains(&"copilot/teams/data.json".to_owned()));

    let first: Vec<_> = paths.iter().map(|path| service.get(path)).collect();
    service.restart();
    for (path, first) in paths.iter().zip(first) {
        assert!(
            first.status == 200 && service.get(path).bytes == first.bytes,
            "{path}"
        );
        assert_eq!(
            Reply::of(
                service
                    .request("GET", path)
                    .header("if-none-match", first.header("etag"))
            )
            .status,
            304
        );
    }
}

#[test]
fn what_a_client_cannot_express_is_named_and_what_does_not_exist_is_refused() {
    let service = Service::start();
    service.add("web", "feed", "https://feed.example.com/sse");
    assert_eq!(
        service
            .get("/teams/web/config/codex")
            .header("mcpolicy-left-out"),
        "feed"
    );
    let table = service.get("/teams/web/enforcement").is(200);
    let codex = table
        .as_array()
        .unwrap()
        .iter()
        .find(|client| client["client"] == "codex")
        .unwrap();
    assert_eq!(
        (
            column(&codex["left_out"], "alias"),
            &codex["enforces"]["version"]
        ),
        (vec!["feed".into()], &json!("yes"))
    );
    assert_has(
        service.get("/teams/web/install/feed").is(200)["link"]
            .as_str()
            .unwrap(),
        "vscode:mcp/install?",
    );

    service
        .get("/teams/nobody/config/portable")
        .fails(404, "no team `nobody`");
    service
        .get("/teams/web/config/emacs")
        .fails(404, "claude-code");
    service
        .get("/teams/web/managed/portable")
        .fails(404, "managed policy");
    service
        .get("/teams/web/managed/copilot?os=beos")
        .fails(400, "linux");
}

#[test]
fn extra_keys_are_merged_but_cannot_override_ours_or_break_the_file() {
    let service = Service::start();
    let set = |client: &str, keys: Value| {
        service.patch("/settings", json!({ "extra_keys": { client: keys } }))
    };
    set("copilot", json!({ "allowedMcpServers": [] })).fails(422, "written by mcpolicy");
    set("copilot", json!({ "allowManagedMcpServersOnly": true }))
        .fails(422, "block every approved server");
    set("copilot", json!({ "model": 5 })).fails(422, "must be a JSON string");
    set("copilot", json!({ "model": "m" })).is(200);
    service
        .patch("/settings", json!({ "locks": { "copilot_sandbox": true } }))
        .is(200);
    let managed = service.get("/teams/web/managed/copilot").is(200);
    assert_eq!(
        (
            &managed["model"],
            &managed["sandbox"]["enabled"],
            managed["allowedMcpServers"].is_array()
        ),
        (&json!("m"), &json!(true), true)
    );
}

#[test]
fn a_change_that_would_outgrow_copilots_file_is_refused_but_taking_away_is_not() {
    let service = Service::start();
    let submit = |team: &str, range: std::ops::Range<usize>| {
        let servers: Value = range
            .map(|at| {
                (
                    format!("s{at}"),
                    entry(&format!("npx -y s{at}@1.0.0 {}", "x".repeat(150))),
                )
            })
            .collect();
        service.post(
            "/releases",
            json!({ "teams": [team], "mcpServers": servers }),
        )
    };
    let id = submit("web", 0..120).is(201)["releases"][0]["id"]
        .as_i64()
        .unwrap();
    submit("org", 120..240).fails(409, "managed settings for `web`");
    submit("data", 120..240).is(201);
    service
        .get("/teams/web+data/managed/copilot?os=windows")
        .fails(409, "65536");

    service
        .patch("/settings", json!({ "clients": ["claude-code"] }))
        .is(200);
    submit("web", 120..240).is(201);
    service
        .patch("/settings", json!({ "clients": null }))
        .fails(409, "65536");
    service.step(id, "revoke", json!({})).is(200);
}
