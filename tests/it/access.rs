//! Who may do what.

use std::fmt::Write;

use crate::support::*;

/// Every operation of the API that needs a credential, as method and path.
fn operations(service: &Service) -> Vec<(String, String)> {
    let document = Reply::of(service.bare("GET", "/openapi.json")).is(200);
    let paths = document["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter_map(|(path, item)| Some((path.strip_prefix("/api/v1")?, item)));
    paths
        .flat_map(|(path, item)| {
            item.as_object()
                .unwrap()
                .keys()
                .map(move |method| (method.to_uppercase(), path.to_owned()))
        })
        .collect()
}

#[test]
fn the_openapi_file_is_up_to_date() {
    let service = Service::start();
    let (served, path) = (
        Reply::of(service.bare("GET", "/openapi.json")).text(),
        concat!(env!("CARGO_MANIFEST_DIR"), "/openapi/openapi.json"),
    );
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        std::fs::write(path, &served).unwrap();
    }
    assert!(
        served == std::fs::read_to_string(path).unwrap(),
        "run `INSTA_UPDATE=always cargo test openapi`"
    );
    let document: Value = serde_json::from_str(&served).unwrap();
    for reference in served
        .split("\"$ref\": \"#")
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap())
    {
        assert!(
            document.pointer(reference).is_some(),
            "{reference} is not defined"
        );
    }
    assert_has(
        &Reply::of(service.bare("GET", "/docs/swagger-initializer.js")).text(),
        "/openapi.json",
    );
    service
        .send("PUT", "/teams", json!({}))
        .fails(405, "GET, POST");
}

/// The snapshot is the table of rights. Each write aims at the team `web` and must not succeed by
/// accident, so its body is valid only as far as it takes to reach the check of rights.
#[test]
fn every_role_against_every_route() {
    let service = Service::start();
    let person = |name: &str, role: &str, scope: &str, team: &str| {
        service.person(name, role, &[team]).token(scope, &[team])
    };
    let callers = [
        ("nobody", Api::new(&service.url, "")),
        ("wrong", Api::new(&service.url, "mcp_pat_wrong")),
        ("read", service.token("read", &["web"])),
        ("read-other", service.token("read", &["data"])),
        ("member", person("member", "member", "report", "web")),
        (
            "member-other",
            person("outsider", "member", "report", "data"),
        ),
        ("approver", person("approver", "approver", "admin", "web")),
        (
            "approver-other",
            person("neighbour", "approver", "admin", "data"),
        ),
        (
            "auditor",
            service
                .person("auditor", "auditor", &[])
                .token("audit", &["*"]),
        ),
        ("admin", service.admin.clone()),
    ];
    let requester = service.token("report", &["web"]);
    let mut table = String::new();
    for (at, (method, route)) in operations(&service).into_iter().enumerate() {
        let mut admitted = Vec::new();
        for (turn, (name, caller)) in callers.iter().enumerate() {
            let (alias, line) = (
                format!("s{at}-{turn}"),
                format!("npx -y s{at}-{turn}@1.0.0"),
            );
            let id = match route.as_str() {
                "/releases/{id}/approve" | "/releases/{id}/reject" => {
                    requester.add("web", &alias, &line)
                }
                "/links/{id}" => service
                    .post("/teams/web/links", json!({ "name": "l" }))
                    .is(201)["id"]
                    .as_i64()
                    .unwrap(),
                route
                    if ["/releases/{", "{release}", "{alias}"]
                        .iter()
                        .any(|part| route.contains(part)) =>
                {
                    service.add("web", &alias, &line)
                }
                _ => 999_999,
            };
            let path = route
                .replace("{team}", "web")
                .replace("{client}", "copilot")
                .replace("{alias}", &alias);
            let path = path
                .replace("{id}", &id.to_string())
                .replace("{release}", &id.to_string());
            let body = match route.rsplit('/').next().unwrap() {
                "releases" => json!({ "teams": ["web"], "mcpServers": {} }),
                "deprecate" => json!({ "sunset": in_seconds(9999) }),
                "links" => json!({ "name": "l" }),
                _ => json!({}),
            };
            let before = service.revision();
            let status = caller.send(&method, &path, body).status;
            assert!(status < 500, "{method} {path} as {name}: {status}");
            assert_eq!(
                status == 401,
                turn < 2,
                "{method} {path} as {name}: {status}"
            );
            // Another team's server is answered as if it did not exist.
            if [401, 403].contains(&status) || (status == 404 && route.starts_with("/servers/")) {
                assert_eq!(service.revision(), before, "{method} {path} as {name}");
            } else {
                admitted.push(*name);
            }
        }
        writeln!(table, "{method:6} {route:34} {}", admitted.join(" ")).unwrap();
    }
    insta::assert_snapshot!(table);
}

#[test]
fn every_role_against_every_page() {
    let service = Service::start();
    let id = service
        .add("web", "notes", "npx -y notes@1.0.0")
        .to_string();
    let people = [
        ("member", "web"),
        ("member", "data"),
        ("approver", "web"),
        ("auditor", "data"),
        ("admin", "data"),
    ];
    let people = people.map(|(role, team)| {
        (
            format!("{role}-of-{team}"),
            service.person(&format!("{role}-{team}"), role, &[team]),
        )
    });
    let mut table = String::new();
    for route in mcpolicy::page_paths() {
        let path = route
            .replace("/people/{id}", &format!("/people/{}", people[0].1.id))
            .replace("{id}", &id);
        let path = path
            .replace("{team}", "web")
            .replace("{alias}", "notes")
            .replace("{revision}", "1")
            .replace("/uses", "/uses?enforce=web");
        for method in ["GET", "POST"] {
            let reply = Reply::of(service.bare(method, &path).bearer_auth(&service.token));
            assert!(
                reply.status == 303 && reply.header("location").starts_with("/login?next="),
                "{method} {path}"
            );
        }
        let mut admitted = Vec::new();
        for (name, browser) in &people {
            let reply = browser.open(&path);
            assert!(
                [200, 403, 404].contains(&reply.status),
                "{path} as {name}: {}",
                reply.status
            );
            assert_has(
                reply.header("content-security-policy"),
                "default-src 'none'",
            );
            admitted.extend((reply.status == 200).then_some(name.as_str()));
        }
        writeln!(table, "{route:20} {}", admitted.join(" ")).unwrap();
    }
    insta::assert_snapshot!(table);

    let (revision, revoke) = (service.revision(), format!("revoke:{id}"));
    let fields = [
        ("slug", "new"),
        ("email", "new@example.com"),
        ("role", "admin"),
        ("mode", "monitor"),
        ("name", "x"),
        ("scopes", "admin"),
    ];
    let fields = [
        &fields[..],
        &[
            ("kind", "npm"),
            ("previewed", "pkg:npm/x"),
            ("trusted_indexes", "https://x.example.com"),
        ],
    ]
    .concat();
    for (path, action) in [
        ("/teams", "create"),
        ("/teams/web", "mode"),
        ("/people", "add"),
        ("/tokens", "create"),
        ("/blocks", "block"),
        ("/settings", "indexes"),
        ("/integrations", "rotate"),
        ("/servers/notes", &revoke),
    ] {
        for (name, browser) in &people[..4] {
            assert!(
                [403, 404].contains(&browser.submit(path, action, &fields).status),
                "{action} at {path} as {name}"
            );
        }
    }
    assert_eq!(service.revision(), revision);
}

#[test]
fn the_set_up_link_works_once() {
    let service = Service::start();
    let link = service.set_up_link.clone().unwrap();
    let browser = Browser::new(&service.url);
    let short = browser.submit(
        &link,
        "welcome",
        &[("email", "first@example.com"), ("password", "short")],
    );
    assert_eq!(short.status, 422);
    assert_has(&short.text(), "first@example.com");
    let fields = [
        ("email", "First@Example.com"),
        ("password", Browser::PASSWORD),
    ];
    browser.submit(&link, "welcome", &fields).is(303);
    assert!(browser.is_signed_in());
    Browser::new(&service.url)
        .submit(&link, "welcome", &fields)
        .is(404);
    assert!(!service.log().contains(link.rsplit('/').next().unwrap()));
}

#[test]
fn signing_in_is_rate_limited_and_leads_only_to_our_own_pages() {
    let service = Service::start();
    service.person("ada", "member", &[]);
    let browser = Browser::new(&service.url);
    let sign_in = |next: &str, password| {
        browser.submit(
            &format!("/login?next={next}"),
            "login",
            &[("email", "ADA@example.com"), ("password", password)],
        )
    };
    assert_eq!(
        sign_in("/teams", Browser::PASSWORD).header("location"),
        "/teams"
    );
    let elsewhere = sign_in("//elsewhere.example.com", Browser::PASSWORD);
    assert_eq!(elsewhere.header("location"), "/");
    assert_has(elsewhere.header("set-cookie"), "HttpOnly; SameSite=Lax");
    browser.submit("/account", "sign-out", &[]).is(303);
    assert!(!browser.is_signed_in());
    let statuses: Vec<_> = (0..30).map(|_| sign_in("/", "wrong").status).collect();
    assert!(
        statuses[0] == 401 && statuses.contains(&429),
        "{statuses:?}"
    );
}

#[test]
fn a_cookie_changes_nothing_for_another_site() {
    let service = Service::start();
    let admin = service.person("admin", "admin", &[]);
    let token = admin.form_token();
    let post = |origin: &str, token: &str| {
        Reply::of(
            admin
                .request("POST", "/teams")
                .header("origin", origin)
                .form(&[("do", "create"), ("slug", "new"), ("form-token", token)]),
        )
        .status
    };
    assert_eq!(
        [
            post("https://elsewhere.example.com", &token),
            post("null", &token),
            post(&service.url, "guess")
        ],
        [403; 3]
    );
    Reply::of(
        admin
            .request("POST", "/api/v1/teams")
            .json(&json!({ "slug": "new" })),
    )
    .is(401);
    admin.open("/api/v1/teams/web/bundle.zip").is(200);
    assert_eq!(post(&service.url, &token), 303);
}

#[test]
fn users_text_stays_text_in_a_page() {
    let service = Service::start();
    let markup = "<script>alert(1)</script>\"'";
    let server = json!({ "command": "npx", "args": ["-y", "notes@1.0.0", markup], "title": markup, "description": markup });
    service
        .post(
            "/releases",
            json!({ "teams": ["web"], "mcpServers": { "notes": server }, "reason": markup, "owner": markup }),
        )
        .is(201);
    let admin = service.person("admin", "admin", &["web"]);
    for path in [
        "/",
        "/servers",
        "/servers/notes",
        "/teams/web",
        "/use?client=vscode",
        "/audit",
        "/audit/4",
        "/history",
        "/add?snippet=%3Cscript%3Ealert",
    ] {
        let page = admin.open(path).text();
        assert!(
            page.contains("&#60;script&#62;") && !page.contains("<script>alert"),
            "{path}"
        );
    }
}

#[test]
fn disabling_a_person_ends_their_sign_ins_and_personal_tokens_but_not_service_tokens() {
    let service = Service::start();
    let (leaver, stayer) = (
        service.person("leaver", "admin", &[]),
        service.person("stayer", "admin", &[]),
    );
    let personal = leaver.token("admin", &[]);
    let made = personal
        .post(
            "/tokens",
            json!({ "name": "ci", "scopes": ["read"], "service": true }),
        )
        .is(201);
    let service_token = Api::new(&service.url, made["token"].as_str().unwrap());

    let path = format!("/people/{}", leaver.id);
    service.patch(&path, json!({ "role": "member" })).is(200);
    personal.get("/audit").is(403);
    service.patch(&path, json!({ "disabled": true })).is(200);
    service.patch(&path, json!({ "disabled": false })).is(200);
    assert!(!leaver.is_signed_in());
    personal.get("/teams").is(401);
    service_token.get("/teams").is(200);

    for edit in [json!({ "disabled": true }), json!({ "role": "auditor" })] {
        service
            .patch(&format!("/people/{}", stayer.id), edit)
            .fails(409, "last admin");
    }
}

#[test]
fn a_command_on_the_server_recovers_access_and_is_audited() {
    let mut service = Service::start();
    service.kill();
    let run = Run::of(Service::command(&service.database).args(["recover", "rescue@example.com"]))
        .exits(0, "is an admin");
    service.restart();
    let path = &run.out.trim()[run.out.find("/welcome/").unwrap()..];
    let browser = Browser::new(&service.url);
    browser
        .submit(path, "welcome", &[("password", Browser::PASSWORD)])
        .is(303);
    assert_has(
        &browser.open("/audit?action=person.recovered").text(),
        "rescue@example.com",
    );
    Browser::new(&service.url).open(path).is(404);
}

#[test]
fn tokens_and_links_are_shown_once_and_end_when_they_should() {
    let service = Service::start();
    service.add("web", "notes", "npx -y notes@1.0.0");
    let token = service
        .post(
            "/tokens",
            json!({ "name": "t", "scopes": ["read"], "teams": ["web"] }),
        )
        .is(201);
    let link = service
        .post("/teams/web/links", json!({ "name": "editor" }))
        .is(201);
    let (key, url) = (
        token["token"].as_str().unwrap(),
        link["url"].as_str().unwrap(),
    );
    let (api, by_link) = (Api::new(&service.url, key), || {
        Reply::of(service.bare("GET", &format!("{url}/.mcp.json")))
    });
    assert_eq!(
        by_link().is(200),
        api.get("/teams/-/config/portable").is(200)
    );
    api.get("/teams/web+data/snapshot").is(403);
    let link_key = url.rsplit('/').next().unwrap();
    Api::new(&service.url, link_key).get("/teams/web").is(401);

    service.delete(&format!("/tokens/{}", token["id"])).is(204);
    service.delete(&format!("/links/{}", link["id"])).is(204);
    assert_eq!((api.get("/teams/web").status, by_link().status), (401, 404));
    let everything = [
        service.get("/audit").text(),
        service.get("/tokens").text(),
        service.log(),
    ]
    .concat();
    assert!(
        !everything.contains(key)
            && !everything.contains(link_key)
            && !everything.contains("\"secret\"")
    );

    let brief = service
        .post(
            "/tokens",
            json!({ "name": "t", "scopes": ["read"], "expires": in_seconds(3) }),
        )
        .is(201);
    let brief = Api::new(&service.url, brief["token"].as_str().unwrap());
    eventually("the token expires", || {
        brief.get("/teams").text().contains("expired")
    });
}
