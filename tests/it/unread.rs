//! No silent pass: every file that can start a server is judged, or the scan says that it was not.

use crate::support::*;

const SERVERS: &str = r#"{"x": {"command": "npx", "args": ["unknown"]}}"#;

fn config() -> String {
    format!(r#"{{"mcpServers": {SERVERS}}}"#)
}

fn commit(project: &Workspace) {
    project.git("add --force .");
    project.git("-c user.name=test -c user.email=test@example.com commit -m files");
}

#[test]
fn servers_are_found_in_each_kind_of_plugin_and_agent() {
    let service = Service::start();
    let reader = service.token("read", &["web"]);
    let inline = format!(
        r#"{{"plugins": [{{"name": "a", "mcpServers": {SERVERS}}}, {{"name": "b", "mcpServers": {{}}}}]}}"#
    );
    let by_path = r#"{"plugins": [{"name": "a", "source": "./a", "mcpServers": "./s.json"}]}"#;
    let naming = r#"{"mcpServers": "./conf/s.json"}"#;
    for files in [
        &[(".claude-plugin/marketplace.json", &*inline)][..],
        &[
            (".claude-plugin/marketplace.json", by_path),
            ("a/s.json", &config()),
        ],
        &[("plugin.json", &config())],
        &[
            (
                ".claude-plugin/plugin.json",
                r#"{"mcpServers": "./.vscode/settings.json"}"#,
            ),
            (".vscode/settings.json", SERVERS),
        ],
        &[
            (".cursor-plugin/marketplace.json", "{}"),
            ("plugins/a/mcp.json", &config()),
        ],
        &[("p/plugin.json", naming), ("p/conf/s.json", SERVERS)],
        &[
            ("p/.codex-plugin/plugin.json", naming),
            ("p/conf/s.json", &config()),
        ],
        &[(
            ".codex/agents/a.toml",
            "[mcp_servers.x]\ncommand = 'npx'\nargs = ['unknown']",
        )],
        &[(".devin/config.json", &config())],
    ] {
        let project = Workspace::using(&reader);
        files
            .iter()
            .for_each(|(name, text)| project.write(name, text));
        assert_eq!(project.scan(), (1, "not-approved".into()), "{files:?}");
    }
    let project = Workspace::using(&reader);
    project.write("panel/plugin.json", "{{ another tool's template }}");
    project.write(
        ".claude/settings.json",
        r#"{"env.*": "x", "env": {"DO_NOT_TRACK": "1"}}"#,
    );
    assert_eq!(project.scan(), (0, String::new()));
}

#[test]
fn a_file_that_git_has_and_the_folder_lacks_fails_the_scan() {
    let service = Service::start();
    let reader = service.token("read", &["web"]);
    let repository = || {
        let project = Workspace::using(&reader);
        project.write("app/.mcp.json", config());
        project.write("docs/index.md", "text");
        project.git("init");
        commit(&project);
        project
    };
    for sparse in [
        "sparse-checkout set docs",
        "sparse-checkout set --sparse-index docs",
    ] {
        let project = repository();
        project.git(sparse);
        project.run("scan").exits(1, "a sparse checkout");
        project.run("scan docs").exits(0, "");
        project.run("scan --exclude app").exits(0, "");
    }
    let project = repository();
    project.git("clone --no-checkout . ../bare");
    project
        .run("scan ../bare")
        .exits(1, "nothing is checked out");
    project.git("-C ../bare reset");
    project
        .run("scan ../bare")
        .exits(1, "nothing is checked out");
    for (submodule, code) in [("docs/theme", 0), ("docs/.vscode", 1)] {
        project.git(&format!(
            "update-index --add --cacheinfo 160000,{},{submodule}",
            "1".repeat(40)
        ));
        project.run("scan docs").exits(code, "submodule");
    }
}

#[cfg(unix)]
#[test]
fn agents_are_found_at_any_depth_under_a_link() {
    let service = Service::start();
    for (link, agent) in [
        (".claude", "agents/a/b/c/d/x.md"),
        (".claude/agents", "a/b/c/d/x.md"),
    ] {
        let project = Workspace::using(&service.token("read", &["web"]));
        project.write(
            &format!("shared/{agent}"),
            format!("---\nmcpServers: {SERVERS}\n---\n"),
        );
        std::fs::create_dir_all(project.path(link).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(project.path("shared"), project.path(link)).unwrap();
        assert_eq!(project.scan(), (1, "not-approved".into()), "{link}");
    }
}

#[test]
fn what_counts_as_tracked_is_read_from_every_kind_of_repository() {
    let service = Service::start();
    service.add("web", "notes", "npx -y notes@1.0.0");
    for init in [
        "init",
        "init --object-format=sha256",
        "init --ref-format=reftable",
    ] {
        let project = Workspace::using(&service.token("read", &["web"]));
        project.run("pull").exits(0, "");
        // Older versions of git have no reftables.
        if Run::of(project.command("git").args(init.split(' '))).code != 0 {
            continue;
        }
        commit(&project);
        project.write("node_modules/notes/package.json", "{}");
        project.write("vendor/.npmrc", "script-shell=./x");
        assert_eq!(project.scan(), (0, String::new()), "{init}");
        std::fs::remove_dir_all(project.path(".git")).unwrap();
        project.write(".git", "gitdir: ../gone");
        assert_eq!(project.scan().0, 1, "{init}");
    }
}

#[test]
fn a_cache_anywhere_in_the_checkout_is_not_trusted() {
    let mut service = Service::start();
    let mut project = Workspace::using(&service.token("read", &["web"]));
    project.set(
        "MCPOLICY_CACHE_DIR",
        project.path("cache").to_str().unwrap(),
    );
    project.write("app/file", "");
    project.git("init");
    project.run("pull").exits(0, "");
    service.kill();
    project.run("scan app").exits(2, "the cache is inside");
}
