//! Secrets on their way through the service and the scanner.

use crate::support::*;

fn remote(host: &str, token: &str) -> Value {
    json!({ "type": "http", "url": format!("https://{host}.example/mcp"), "headers": { "Authorization": format!("Bearer {token}") } })
}

#[test]
fn two_vendors_placeholders_get_two_variables() {
    let service = Service::start();
    let servers = json!({ "tickets": remote("tickets", "<your-key>"), "search": remote("search", "YOUR_SEARCH_API_KEY") });
    let snippet = json!({ "mcpServers": servers }).to_string();
    let reviews = service
        .post("/reviews", json!({ "snippet": snippet }))
        .text();
    let answer = service
        .post(
            "/releases",
            json!({ "teams": ["web"], "mcpServers": servers }),
        )
        .text();
    let config = service.get("/teams/web/config/portable").text();
    for text in [reviews, answer, config] {
        assert_has(&text, "${TICKETS_TOKEN}");
        assert_has(&text, "${SEARCH_TOKEN}");
    }
}

#[test]
fn a_secret_that_two_servers_of_a_team_share_is_warned_of_everywhere() {
    let service = Service::start();
    let warnings = |team, alias| {
        service
            .submit(team, alias, &remote(alias, "${TOKEN}"))
            .is(201)["warnings"]
            .to_string()
    };
    assert_eq!(
        [warnings("web", "tickets"), warnings("data", "wiki")],
        ["[]", "[]"]
    );
    let snippet = remote("search", "${TOKEN}").to_string();
    assert_has(
        &service
            .post("/reviews", json!({ "snippet": snippet }))
            .text(),
        "read the same secret",
    );
    assert_has(
        &warnings("org", "search"),
        "`search` and `tickets` read the same secret",
    );

    let member = service.person("member", "member", &["web"]);
    for path in ["/", "/teams/web", "/servers/search", "/use"] {
        let page = member.open(path).text();
        assert_has(&page, "<code>tickets</code> read");
        assert_lacks(&page, "wiki");
    }
    service
        .workspace("web")
        .run("pull")
        .exits(0, "read the same secret");
}

#[test]
fn a_link_with_a_credential_is_refused_and_a_documents_id_is_not() {
    let service = Service::start();
    service.add("web", "notes", "npx -y notes@1.0.0");
    let describe =
        |link: &str| service.send("PUT", "/servers/notes/details", json!({ "links": [link] }));
    describe(&format!("https://h.example/?token={}", credential()))
        .fails(422, "holds a credential");
    describe("https://h.example/d/1BxiMVs0XRA5nFMdKvBdBZjgmUUqptlbs/edit?usp=sharing").is(200);
}

#[test]
fn a_repeated_secret_is_in_no_format_and_no_report() {
    let service = Service::start();
    let project = Workspace::using(&service.token("report", &["web"]));
    project.git("init");
    project.git("remote add origin https://code.example.com/acme/app");
    let servers = json!({
        "a": entry("DB_PASSWORD=Tr0ub4dor OTHER=Tr0ub4dor npx -y a@1.0.0"),
        "b": entry("npx -y b@1.0.0 Tr0ub4dor"),
    });
    project.write(
        ".mcp.json",
        format!("{:#}", json!({ "mcpServers": servers })),
    );
    for format in ["text", "json", "sarif", "github"] {
        let run = project.run(&format!("scan --report --format {format}"));
        assert_lacks(&run.exits(1, "/add?").out, "Tr0ub4dor");
    }
    let inventory = service.get("/inventory").text();
    assert_has(&inventory, "pkg:npm/b");
    assert_lacks(&inventory, "Tr0ub4dor");
}

#[test]
fn a_revoked_image_stays_revoked_whether_or_not_its_variable_is_declared() {
    let service = Service::start();
    let line = format!("docker run -i --rm -e NOTES_TOKEN acme/notes@{DIGEST}");
    let id = service.add("web", "notes", &line);
    assert_has(
        &service.get("/teams/web/config/portable").text(),
        "${NOTES_TOKEN}",
    );
    assert!(service.check("web", "notes", &line).0);
    service.step(id, "revoke", json!({})).is(200);
    assert_eq!(
        service.check("web", "notes", &line),
        (false, "revoked".into())
    );
}
