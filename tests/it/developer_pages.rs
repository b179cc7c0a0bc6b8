//! "Get a config" and "Would this pass?".

use crate::support::*;

fn start() -> (Service, Browser) {
    let service = Service::start();
    service.add("web", "files", "npx -y files@1.0.0 '${DIR}'");
    service.add("web", "docs", "https://docs.example.com/mcp");
    service.add("web", "time", "uvx time==1.0");
    let member = service.person("member", "member", &["web"]);
    (service, member)
}

#[test]
fn each_clients_own_config_passes_when_the_client_is_guessed_and_the_guess_is_named() {
    let (service, member) = start();
    let verdict = |text: &str| {
        member
            .submit("/try", "try", &[("team", "web"), ("file", text)])
            .text()
    };
    for client in mcpolicy_policy::clients::ALL {
        let page = verdict(
            &service
                .get(&format!("/teams/web/config/{}", client.id))
                .text(),
        );
        assert!(page.contains("It passes"), "{}: {page}", client.id);
    }
    let page = verdict(&service.get("/teams/web/config/cursor").text());
    assert_has(&page, "taken for a config of <strong>Cursor</strong>");
    assert_has(&page, "It would fail as one of");

    let link = "/try?team=web&#38;client=windsurf";
    assert_has(&member.open("/use?team=web&client=windsurf").text(), link);
    assert_eq!(
        member.form(&link.replace("#38;", ""), "try").get("client"),
        "windsurf"
    );
}

#[test]
fn a_download_has_only_the_ticked_servers() {
    let (_service, member) = start();
    let download = |ticks: &str| {
        let reply = member.open(&format!(
            "/use/download?team=web&client=zed&ticked-for=web{ticks}"
        ));
        member.open(reply.header("location")).text()
    };
    let (docs, none) = (download("&servers=docs"), download(""));
    assert!(
        docs.contains("docs.example.com") && !docs.contains("files@"),
        "{docs}"
    );
    assert_has(&none, "No server is ticked");
    // This client cannot have that server, and so gets none.
    assert_lacks(&download("&servers=files"), "docs.example.com");
}
