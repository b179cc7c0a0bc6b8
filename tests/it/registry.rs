//! A team's link as an MCP registry.

use crate::support::*;

const OFFICIAL: &str = "io.modelcontextprotocol.registry/official";

struct Gallery<'s>(&'s Service, String);

impl<'s> Gallery<'s> {
    fn of(service: &'s Service) -> Self {
        Self(
            service,
            service
                .post("/teams/web/links", json!({ "name": "gallery" }))
                .is(201)["url"]
                .as_str()
                .unwrap()
                .into(),
        )
    }

    /// With no header, as VS Code sends it.
    fn get(&self, path: &str) -> Reply {
        Reply::of(self.0.bare("GET", &format!("{}{path}", self.1)))
    }

    /// Each item as its name without our namespace, its version and its status.
    fn list(&self, query: &str) -> Vec<String> {
        let line = |item: &Value| {
            let (server, status) = (&item["server"], &item["_meta"][OFFICIAL]["status"]);
            format!("{} {} {status}", server["name"], server["version"])
                .replace('"', "")
                .replace("internal.mcpolicy/", "")
        };
        self.get(&format!("/v0.1/servers{query}")).is(200)["servers"]
            .as_array()
            .unwrap()
            .iter()
            .map(line)
            .collect()
    }
}

/// The command line or URL that VS Code builds from a `server.json`.
fn vscode_launch(server: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let Some(package) = server["packages"].get(0) else {
        return vec![text(&server["remotes"][0]["url"])];
    };
    let words = |line: &str| {
        line.split_whitespace()
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let [runtime, own] =
        ["runtimeArguments", "packageArguments"].map(|key| column(&package[key], "value"));
    let id = |joint: &str| {
        vec![
            text(&package["identifier"])
                + &package
                    .get("version")
                    .map_or(String::new(), |it| format!("{joint}{}", text(it))),
        ]
    };
    let forwarded = column(&package["environmentVariables"], "name")
        .iter()
        .flat_map(|name| words(&format!("-e {name}")))
        .collect();
    match text(&package["registryType"]).as_str() {
        "npm" => [words("npx"), runtime, id("@"), own].concat(),
        "pypi" => [words("uvx"), runtime, id("@"), own].concat(),
        "oci" => [
            words("docker run -i --rm"),
            runtime,
            forwarded,
            id(":"),
            own,
        ]
        .concat(),
        _ => [
            words("dnx"),
            runtime,
            id("@"),
            words(if own.is_empty() { "--yes" } else { "--yes --" }),
            own,
        ]
        .concat(),
    }
}

/// Approves one launch of each kind. Those whose alias begins with `no` cannot be listed.
fn approve_every_kind(service: &Service) -> Value {
    let image = format!("images.example.com/acme/tools:1@{DIGEST}");
    let servers = json!({
        "npm": with(entry("A_TOKEN=${A_TOKEN} MODE={ro} npx -y @acme/notes@1.0.0 --dir 'a b'"), json!({ "description": "é".repeat(150) })),
        "pypi": entry("uvx time-mcp@1.0 --utc"),
        "equals": entry("uvx --from clock[all]==1.0 clock"),
        "image": entry(&format!("B=1 A=${{A}} docker run -i --rm --network none -e B -e A {image} stdio")),
        "nuget": entry("dnx Acme.Tools@1.2.3 --yes -- serve"),
        "bridge": entry("npx -y mcp-remote@0.1.0 https://old.example.com/sse"),
        "remote": { "url": "https://wiki.example.com/sse", "headers": { "Authorization": "Bearer ${WIKI_TOKEN}" } },
        "no-order": entry(&format!("A=1 docker run -i --rm -e A --network none {image}")),
        "no-flags": entry(&format!("docker run --rm -i {image}")),
        "no-launcher": entry("bunx notes@1.0.0"),
        "no-parameter": entry("npx -y files@1.0.0 ${DIR}"),
        "no-socket": { "url": "unix:///run/a.sock" },
    });
    service
        .post(
            "/releases",
            json!({ "teams": ["web"], "mcpServers": servers }),
        )
        .is(201);
    servers
}

#[test]
fn vscode_builds_exactly_the_allowlisted_launch_and_the_rest_is_left_out_by_name() {
    let service = Service::start();
    let (servers, gallery) = (approve_every_kind(&service), Gallery::of(&service));
    let left_out = column(
        &service.get("/teams/web/registry").is(200)["left_out"],
        "alias",
    );
    for (alias, entry) in servers.as_object().unwrap() {
        let reply = gallery.get(&format!(
            "/v0.1/servers/internal.mcpolicy%2F{alias}/versions/latest"
        ));
        assert_eq!(
            (reply.status == 404, left_out.contains(alias)),
            (alias.starts_with("no"), alias.starts_with("no")),
            "{alias}"
        );
        if reply.status == 200 {
            let words = [&entry["url"], &entry["command"]]
                .into_iter()
                .chain(entry["args"].as_array().into_iter().flatten());
            assert_eq!(
                vscode_launch(&reply.is(200)["server"]),
                words.filter_map(Value::as_str).collect::<Vec<_>>()
            );
        }
    }
    // What we list comes back as the same release.
    let listed = gallery
        .get("/v0.1/servers/internal.mcpolicy%2Fnpm/versions/1.0.0")
        .is(200);
    assert_eq!(
        listed["server"]["packages"][0]["environmentVariables"][0]["isSecret"],
        true
    );
    let remote = gallery
        .get("/v0.1/servers/internal.mcpolicy%2Fremote/versions/latest")
        .is(200);
    let revision = service.revision();
    service.submit("web", "remote", &remote).is(201);
    assert_eq!(service.revision(), revision);
}

#[test]
fn vscodes_requests_work_with_no_header() {
    let service = Service::start();
    let servers: Value = (0..7)
        .map(|at| {
            (
                format!("{}-{at}", ["db", "web"][at % 2]),
                entry(&format!("npx -y s{at}@1.0.0")),
            )
        })
        .collect();
    service
        .post(
            "/releases",
            json!({ "teams": ["org"], "mcpServers": servers }),
        )
        .is(201);
    service.add("data", "db-other", "npx -y other@1.0.0");
    let newer = service.add("web", "db-0", "npx -y s0@2.0.0");
    service.add("web", "db-0", "npx -y s0@2.0.0 --again");
    let gallery = Gallery::of(&service);
    assert_eq!(
        [
            gallery.get("").is(200)["team"].take(),
            gallery.get("/").is(200)["team"].take()
        ],
        ["web", "web"]
    );
    assert_eq!(
        gallery.get("/v0.1/servers?limit=1").is(200)["metadata"]["count"],
        1
    );
    assert_eq!(
        gallery.get("/v0/servers?limit=1").bytes,
        gallery.get("/v0.1/servers?limit=1").bytes
    );

    let first = gallery
        .get("/v0.1/servers?limit=3&version=latest&search=DB-")
        .is(200);
    let next = format!(
        "?limit=3&version=latest&cursor={}",
        first["metadata"]["nextCursor"].as_str().unwrap()
    );
    assert_eq!(gallery.list(&next), ["db-6 1.0.0 active"]);
    assert_eq!(
        gallery.get(&format!("/v0.1/servers{next}")).is(200)["metadata"],
        json!({ "count": 1 })
    );

    let latest = |name: &str| {
        gallery
            .get(&format!("/v0.1/servers/{name}/versions/latest"))
            .is(200)["server"]["version"]
            .take()
    };
    assert_eq!(latest("internal.mcpolicy%2Fdb-0"), "1.0.0");
    service.step(newer, "promote", json!({})).is(200);
    assert_eq!(latest("internal.mcpolicy/db-0"), "2.0.0");
    let suffixed = format!("2.0.0+r{}", newer + 1);
    assert_eq!(
        gallery.list("/internal.mcpolicy%2Fdb-0/versions/"),
        [&suffixed, "2.0.0", "1.0.0"].map(|it| format!("db-0 {it} active"))
    );
    gallery
        .get(&format!(
            "/v0.1/servers/internal.mcpolicy%2Fdb-0/versions/{}",
            escaped(&suffixed)
        ))
        .is(200);

    let page = gallery.get("/v0.1/servers");
    Reply::of(
        service
            .bare("GET", &format!("{}/v0.1/servers", gallery.1))
            .header("if-none-match", page.header("etag")),
    )
    .is(304);
}

#[test]
fn only_the_registry_has_cors_and_its_errors_have_it_too() {
    let service = Service::start();
    let gallery = Gallery::of(&service);
    for (method, address, status) in [
        ("GET", format!("{}/v0.1/servers", gallery.1), 200),
        (
            "OPTIONS",
            format!("{}/v0.1/servers/a%2Fb/versions/latest", gallery.1),
            204,
        ),
        (
            "GET",
            format!("{}/v0.1/servers/a%2Fb/versions", gallery.1),
            404,
        ),
        ("GET", format!("{}/v0.1/servers?cursor=%00", gallery.1), 400),
        ("GET", format!("{}/v0.1/servers?limit=-1", gallery.1), 400),
        (
            "GET",
            format!("{}/v0.1/servers?updated_since=soon", gallery.1),
            400,
        ),
        ("POST", format!("{}/v0.1/publish", gallery.1), 501),
        ("GET", "/l/wrong/v0.1/servers".into(), 404),
    ] {
        let reply = Reply::of(service.bare(method, &address));
        assert_eq!(
            (
                reply.is(status)["error"].is_string(),
                reply.header("access-control-allow-origin")
            ),
            (status >= 400, "*")
        );
    }
    for reply in [
        gallery.get("/.mcp.json"),
        service.get("/teams"),
        Reply::of(service.bare("OPTIONS", "/api/v1/teams")),
    ] {
        assert_eq!(reply.header("access-control-allow-origin"), "");
    }
}

#[test]
fn what_was_taken_away_or_renamed_leaves_a_tombstone() {
    let service = Service::start();
    let [revoked, withdrawn, _, deprecated, ..] = ["a", "b", "c", "d", "e", "still"]
        .map(|alias| service.add("web", alias, &format!("npx -y {alias}@1.0.0")));
    let others = service.add("data", "others", "npx -y others@1.0.0");
    let (gallery, start) = (Gallery::of(&service), now());
    eventually("a second passes", || now() > start);
    let since = format!("?updated_since={}", in_seconds(0).replace('Z', "+00:00"));
    assert_eq!(gallery.list(&since), [""; 0]);

    [revoked, others]
        .iter()
        .for_each(|id| drop(service.step(*id, "revoke", json!({})).is(200)));
    service
        .delete(&format!("/teams/web/grants/{withdrawn}"))
        .is(204);
    let block = service
        .post("/blocks", json!({ "package": "pkg:npm/c" }))
        .is(201);
    service
        .step(
            deprecated,
            "deprecate",
            json!({ "sunset": in_seconds(9999) }),
        )
        .is(200);
    service
        .send(
            "PUT",
            "/servers/e/details",
            json!({ "registry_name": "com.example/e" }),
        )
        .is(200);
    let changes = [
        "com.example/e 1.0.0 active",
        "a 1.0.0 deleted",
        "b 1.0.0 deleted",
        "c 1.0.0 deleted",
        "d 1.0.0 deprecated",
        "e 1.0.0 deleted",
    ];
    assert_eq!(gallery.list(&since), changes);
    assert_eq!(
        gallery.list(""),
        [changes[0], changes[4], "still 1.0.0 active"]
    );
    gallery
        .get("/v0.1/servers/internal.mcpolicy%2Fa/versions/1.0.0")
        .is(404);
    gallery
        .get("/v0.1/servers/internal.mcpolicy%2Fa/versions/1.0.0?include_deleted=true")
        .is(200);
    service
        .delete(&format!("/blocks/{}?reason=mistaken", block["id"]))
        .is(204);
    assert_eq!(gallery.list(&since)[3], "c 1.0.0 active");
}

#[test]
fn a_link_can_be_the_gallery_of_the_teams_policy_until_it_is_deleted() {
    let service = Service::start();
    let link = service
        .post(
            "/teams/web/links",
            json!({ "name": "gallery", "gallery": true }),
        )
        .is(201);
    let (url, policy) = (link["url"].as_str().unwrap(), || {
        service
            .get("/teams/web/managed/vscode?file=policy.json")
            .text()
    });
    assert_has(&policy(), url);
    assert_has(
        &service
            .person("member", "member", &["web"])
            .open("/teams/web")
            .text(),
        url,
    );
    service.delete(&format!("/links/{}", link["id"])).is(204);
    assert!(!policy().contains(url));
}

#[test]
#[ignore = "needs OUTSIDE_FILES"]
fn answers_validate_against_the_registrys_schemas() {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.enable_format_assertions();
    let mut api: Value =
        serde_saphyr::from_str(&outside_file("reference/schemas/openapi.yaml")).unwrap();
    compiler
        .add_resource("urn:api", json!({ "components": api["components"].take() }))
        .unwrap();
    compiler
        .add_resource(
            "urn:server",
            serde_json::from_str(&outside_file("reference/schemas/server.schema.json")).unwrap(),
        )
        .unwrap();
    let [list, item, server] = [
        "urn:api#/components/schemas/ServerList",
        "urn:api#/components/schemas/ServerResponse",
        "urn:server",
    ]
    .map(|name| compiler.compile(name, &mut schemas).unwrap());
    let validate = |json: &Value, schema| {
        schemas
            .validate(json, schema)
            .unwrap_or_else(|error| panic!("{error:#}\n{json:#}"))
    };
    let service = Service::start();
    approve_every_kind(&service);
    service
        .post("/blocks", json!({ "package": "pkg:pypi/clock" }))
        .is(201);
    let gallery = Gallery::of(&service);
    for path in [
        "?limit=2",
        "?include_deleted=true",
        "?search=nothing",
        "/internal.mcpolicy%2Fnpm/versions",
    ] {
        let page = gallery.get(&format!("/v0.1/servers{path}")).is(200);
        validate(&page, list);
        page["servers"]
            .as_array()
            .unwrap()
            .iter()
            .for_each(|it| validate(&it["server"], server));
    }
    validate(
        &gallery
            .get("/v0.1/servers/internal.mcpolicy%2Fnpm/versions/latest")
            .is(200),
        item,
    );
}
