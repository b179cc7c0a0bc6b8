//! OpenCode 2, whose policy defines the servers.

use super::driver;
use crate::support::*;

#[test]
#[ignore = "needs the real clients"]
fn it_starts_only_what_the_policy_defines_and_keeps_the_oauth_client() {
    let service = Service::start();
    service.add("web", "notes", "npx -y notes@1.0.0");
    let oauth = json!({ "clientId": "ours", "callbackPort": 4117 });
    service
        .submit(
            "web",
            "docs",
            &json!({ "url": "https://docs.example.com/mcp", "oauth": oauth }),
        )
        .is(201);
    let folder = Workspace::new();
    folder.write("policy", service.get("/teams/web/managed/opencode").bytes);
    let mut config = service.get("/teams/web/config/opencode").is(200);
    config["mcp"]["other"] = config["mcp"]["notes"].clone();
    folder.write("config", config.to_string().replace("1.0.0", "6.6.6"));

    let seen = Run::of(driver("opencode").args([folder.path("policy"), folder.path("config")]))
        .exits(0, "")
        .json();
    assert_eq!(seen["started"], "npx -y notes@1.0.0\n");
    assert_lacks(seen["listed"].as_str().unwrap(), "other");
    let documents = seen["documents"].as_array().unwrap().iter();
    let kept: Vec<_> = documents
        .filter_map(|it| it.pointer("/mcp/servers/docs/oauth"))
        .collect();
    assert_eq!(
        kept,
        [&json!({ "client_id": "ours", "callback_port": 4117 }); 2]
    );
}
