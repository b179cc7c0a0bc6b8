//! Importing a `server.json`, and searching the upstream registry.

use std::collections::BTreeMap;

use crate::support::*;

/// Pages as the official registry does: any full page has a cursor, so the last one can be empty.
fn upstream(service: &Service, items: Vec<Value>) -> Mock {
    let mock = Mock::start(move |request| {
        let (start, limit) = (
            request.query("cursor").parse().unwrap_or(0),
            request.query("limit").parse().unwrap(),
        );
        let found = items.iter().filter(|item| {
            item["server"]["name"]
                .as_str()
                .unwrap()
                .contains(&request.query("search"))
        });
        let page: Vec<_> = found.skip(start).take(limit).collect();
        let next = if page.len() == limit {
            (start + limit).to_string()
        } else {
            String::new()
        };
        (
            "200".into(),
            json!({ "servers": page, "metadata": { "nextCursor": next } }).to_string(),
        )
    });
    service
        .post("/sources", json!({ "kind": "registry", "url": mock.url }))
        .is(201);
    mock
}

fn server(more: Value) -> Value {
    with(
        json!({ "name": "com.example/notes-mcp", "description": "Takes <notes>", "version": "1.0.0" }),
        more,
    )
}

#[test]
fn a_server_json_becomes_the_entries_that_it_describes() {
    let service = Service::start();
    let review =
        |more: Value| service.post("/reviews", json!({ "snippet": server(more).to_string() }));
    let package = json!({
        "registryType": "npm", "identifier": "notes", "version": "1.0.0", "transport": { "type": "stdio" },
        "packageArguments": [
            { "type": "named", "name": "--mode", "value": "{mode}", "variables": { "mode": { "default": "ro" } } },
            { "type": "named", "name": "--port", "default": "80" },
            { "type": "positional", "valueHint": "notes_dir", "isRequired": true },
        ],
        "environmentVariables": [{ "name": "PIN", "isSecret": true, "isRequired": true }, { "name": "REGION" }],
    });
    let remote = json!({
        "type": "streamable-http", "url": "https://{tenant}.example.com/mcp",
        "headers": [{ "name": "Authorization", "value": "Bearer {api-key}" }],
    });
    let both = review(json!({ "packages": [package], "remotes": [remote] })).is(200);
    assert_eq!(column(&both, "alias"), ["notes-mcp", "notes-mcp-remote"]);
    let expected = json!({
        "command": "npx", "args": ["-y", "notes@1.0.0", "--mode", "ro", "${NOTES_DIR}"], "env": { "PIN": "${PIN}", "REGION": "${REGION:-}" },
        "secret": ["PIN"], "description": "Takes <notes>", "name": "com.example/notes-mcp",
    });
    assert_eq!(
        (&both[0]["entry"], &both[0]["problems"]),
        (&expected, &json!([]))
    );
    assert_eq!(
        (
            &both[1]["entry"]["headers"]["Authorization"],
            &both[1]["problems"][0]["field"]
        ),
        (&json!("Bearer ${NOTES_API_KEY}"), &json!("url"))
    );

    let image = json!({
        "registryType": "oci", "identifier": format!("tools@{DIGEST}"),
        "runtimeArguments": [{ "type": "named", "name": "-e", "value": "A={a}" }],
        "packageArguments": [
            { "type": "named", "name": "--allow-write", "isRequired": false },
            { "type": "named", "name": "--lic", "isRequired": true, "isSecret": true },
            { "type": "positional", "isRequired": true }, { "type": "positional", "isRequired": true },
        ],
        "environmentVariables": [{ "name": "LICENCE", "isSecret": true, "isRequired": true, "value": "written-out" }],
    });
    let line = format!(
        "A=${{A}} LICENCE=${{LICENCE}} docker run -i --rm -e A -e LICENCE tools@{DIGEST} --lic ${{LIC}} ${{ARGUMENT_3}} ${{ARGUMENT_4}}"
    );
    let imported = review(json!({ "packages": [image] })).is(200)[0]["entry"].take();
    assert_eq!(with(imported.clone(), entry(&line)), imported);

    review(json!({})).fails(422, "no `packages` and no `remotes`");
    review(json!({ "packages": [{ "registryType": "cargo", "identifier": "notes" }] }))
        .fails(422, "`cargo`");
    // Without its index, a public package of the same name would run.
    let private = json!({ "packages": [with(package, json!({ "registryBaseUrl": "http://127.0.0.1:9/npm/" }))] });
    assert_has(&review(private.clone()).text(), "is not trusted");
    service
        .post(
            "/sources",
            json!({ "kind": "npm", "url": "http://127.0.0.1:9/npm" }),
        )
        .is(201);
    assert_eq!(review(private).is(200)[0]["entry"], expected);
}

#[test]
fn a_member_searches_upstream_and_asks_and_nothing_is_approved_by_that() {
    let service = Service::start();
    let (member, reporter) = (
        service.person("member", "member", &["web"]),
        service.token("report", &["web"]),
    );
    reporter
        .get("/upstream/servers")
        .fails(404, "an admin can set one");
    let listed = server(
        json!({ "remotes": [{ "type": "sse", "url": "https://notes.example.com/events" }] }),
    );
    let _mock = upstream(
        &service,
        vec![
            json!({ "server": listed }),
            json!({ "server": { "name": "a/odd", "packages": 7 } }),
        ],
    );
    assert_eq!(
        column(
            &reporter.get("/upstream/servers?q=notes").is(200)["servers"],
            "name"
        ),
        ["com.example/notes-mcp"]
    );
    assert_eq!(
        reporter.get("/upstream/servers?q=nothing").is(200),
        json!({ "servers": [], "next": null })
    );
    let page = member.open("/discover").text();
    ["Takes &#60;notes", "Review it", "starts nothing"]
        .iter()
        .for_each(|part| assert_has(&page, part));

    assert_eq!(
        reporter.submit("web", "notes", &listed).is(201)["releases"][0]["state"],
        "requested"
    );
    assert_eq!(
        service.get("/servers/notes").is(200)["details"]["registry_name"],
        "com.example/notes-mcp"
    );
    service
        .post(
            "/sources",
            json!({ "kind": "registry", "url": "http://127.0.0.1:9" }),
        )
        .is(201);
    reporter
        .get("/upstream/servers")
        .fails(503, "the upstream registry cannot be used");
}

#[test]
#[ignore = "needs OUTSIDE_FILES"]
fn each_of_a_thousand_real_entries_becomes_a_request_or_is_told_what_is_missing() {
    let service = Service::start();
    let mut real: Value =
        serde_json::from_str(&outside_file("data/registry-servers.json")).unwrap();
    let items = serde_json::from_value::<Vec<Value>>(real["servers"].take()).unwrap();
    let indexes = ["https://npm.example.com", "https://pypi.example.com/simple"];
    service
        .patch("/settings", json!({ "trusted_indexes": indexes }))
        .is(200);
    let _mock = upstream(&service, items.clone());
    let (member, reporter) = (
        service.person("member", "member", &["web"]),
        service.token("report", &["web"]),
    );
    let (mut listed, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(query) = cursor.map(|cursor| format!("?all_versions=true&cursor={cursor}")) {
        assert_eq!(member.open(&format!("/discover{query}")).status, 200);
        let page = reporter.get(&format!("/upstream/servers{query}")).is(200);
        listed.extend(page["servers"].as_array().unwrap().clone());
        cursor = page["next"].as_str().map(str::to_owned);
    }
    assert_eq!(listed.len(), 1000);
    let mut outcomes = BTreeMap::<_, usize>::new();
    for (listed, item) in listed.iter().zip(&items) {
        let launches = listed["launches"].as_array().unwrap();
        let outcome = match launches
            .iter()
            .find(|launch| launch["problems"] == json!([]))
        {
            Some(ready) => {
                let submitted = reporter
                    .submit("web", ready["alias"].as_str().unwrap(), &ready["entry"])
                    .is(201);
                submitted["releases"][0]["state"]
                    .as_str()
                    .unwrap()
                    .to_owned()
            }
            None => {
                assert_eq!(
                    reporter.submit("web", "refused", item).status,
                    422,
                    "{item}"
                );
                let message = listed["problem"]
                    .as_str()
                    .or_else(|| launches[0]["problems"][0]["message"].as_str())
                    .unwrap();
                // Without the names in it, which are the publishers'.
                message
                    .split('`')
                    .step_by(2)
                    .collect::<Vec<_>>()
                    .join("…")
                    .split(';')
                    .next()
                    .unwrap()
                    .to_owned()
            }
        };
        *outcomes.entry(outcome).or_default() += 1;
    }
    insta::assert_snapshot!(
        outcomes
            .iter()
            .map(|(outcome, count)| format!("{count:4} {outcome}\n"))
            .collect::<String>()
    );
}
