//! VS Code's own MCP client, with both of the config formats that it reads.

use super::{
    Client, driver, each_choice_and_no_near_miss, our_config_starts_and_no_near_miss_does,
};
use crate::support::*;

fn run(story: fn(&Client), format: &'static str) {
    story(&Client {
        id: "vscode",
        format,
        service: &Service::start(),
    });
}

fn with_policy(service: &Service) -> Workspace {
    let folder = Workspace::new();
    folder.write(
        "policy",
        service
            .get("/teams/web/managed/vscode?file=policy.json")
            .bytes,
    );
    folder
}

#[test]
#[ignore = "needs the real clients"]
fn our_config_starts_and_no_near_miss() {
    run(our_config_starts_and_no_near_miss_does, "vscode");
}

#[test]
#[ignore = "needs the real clients"]
fn each_choice_in_both_formats() {
    for format in ["vscode", "portable"] {
        run(each_choice_and_no_near_miss, format);
    }
}

#[test]
#[ignore = "needs the real clients"]
fn a_sandboxed_server_is_confined_and_under_an_allowlist_blocked() {
    let service = Service::start();
    let rules = json!({ "filesystem": { "allowWrite": ["."], "denyRead": ["~/private"] } });
    service
        .submit(
            "web",
            "boxed",
            &with(entry("npx -y boxed@1.0.0"), json!({ "sandbox": rules })),
        )
        .is(201);
    service.add("web", "plain", "npx -y plain@1.0.0");
    let folder = with_policy(&service);
    folder.write("config", service.get("/teams/web/config/vscode").bytes);
    folder.write("no-policy", "{}");
    let ask =
        |policy: &str| Run::of(driver("vscode").args([folder.path(policy), folder.path("config")]));
    ask("no-policy")
        .exits(0, "plain@1.0.0 (free)")
        .exits(0, "boxed@1.0.0 (confined)");
    // Once this fails, VS Code has mended it, and the review and the manual must stop warning of it.
    ask("policy").exits(0, "boxed blocked");
}

#[test]
#[ignore = "needs the real clients"]
fn what_the_gallery_installs_starts_and_passes_the_scan() {
    let service = Service::start();
    service.add(
        "web",
        "notes",
        "MODE=ro npx -y @example/notes@1.0.0 --read-only",
    );
    let link = service
        .post("/teams/web/links", json!({ "name": "gallery" }))
        .is(201);
    service
        .patch("/teams/web", json!({ "gallery_url": link["url"] }))
        .is(200);
    let folder = with_policy(&service);
    let run = Run::of(
        driver("vscode-gallery")
            .arg(folder.path("policy"))
            .arg("notes"),
    )
    .exits(0, "npx -y @example/notes@1.0.0 --read-only");
    let project = service.workspace("web");
    let [path, text] = ["path", "text"].map(|key| run.json()[key].as_str().unwrap().to_owned());
    project.write(&path, text);
    assert_eq!(project.scan(), (0, String::new()), "{}", run.out);
}
