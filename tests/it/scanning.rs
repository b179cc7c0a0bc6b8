//! What `scan` and `inspect` find, and how they report it.

use crate::support::*;

const UNKNOWN: &str = r#"{"command": "npx", "args": ["-y", "unknown@1.0.0"]}"#;

fn paths(run: &Run) -> Vec<String> {
    let mut paths = column(&run.json()["findings"], "path");
    paths.sort();
    paths.dedup();
    paths
}

/// A file that defines one unknown server, in the form that its name calls for.
fn config(name: &str) -> String {
    let under = |keys: &str| {
        keys.rsplit('.')
            .fold(format!(r#"{{"x": {UNKNOWN}}}"#), |inner, key| {
                format!(r#"{{"{key}": {inner}}}"#)
            })
    };
    match name {
        _ if name.contains("copilot-shell") => {
            "[mcp.servers.x]\ncommand = 'npx'\nargs = ['unknown@1.0.0']\n".into()
        }
        _ if name.ends_with(".toml") => {
            "[mcp_servers.x]\ncommand = 'npx'\nargs = ['-y', 'unknown@1.0.0']\n".into()
        }
        _ if name.ends_with(".agent.md") => format!("---\nmcp-servers:\n  x: {UNKNOWN}\n---\n"),
        _ if name.ends_with(".md") => format!("---\nmcpServers:\n  - x: {UNKNOWN}\n---\n"),
        _ if name.ends_with("opencode.json") => {
            r#"{"mcp": {"x": {"type": "local", "command": ["npx", "unknown@1.0.0"]}}}"#.into()
        }
        _ if name.ends_with(".code-workspace") => under("settings.mcp.servers"),
        _ if name.ends_with("devcontainer.json") => under("customizations.vscode.mcp.servers"),
        _ if name.ends_with(".vscode/settings.json") => under("mcp.servers"),
        _ if name.ends_with(".vscode/mcp.json") || name.ends_with("User/mcp.json") => {
            under("servers")
        }
        _ if name.contains("zed/") => under("context_servers"),
        _ if name.starts_with("plugins/") => format!(r#"{{"x": {UNKNOWN}}}"#),
        _ => under("mcpServers"),
    }
}

#[test]
fn every_clients_file_is_found_at_any_depth_even_if_git_ignores_it() {
    let service = Service::start();
    let project = service.workspace("web");
    let mut names: Vec<_> = "
        .mcp.json plugins/one/.mcp.json .github/mcp.json a/b/c/.vscode/mcp.json .vscode/settings.json team.code-workspace
        .devcontainer/api/devcontainer.json .github/agents/review.agent.md .claude/agents/review.md .cursor/mcp.json
        .windsurf/mcp_config.json .gemini/settings.json .codex/config.toml docs/claude_desktop_config.json .zed/settings.json
        opencode.json .kiro/settings/mcp.json .amazonq/mcp.json .roo/mcp.json .copilot-shell/config.toml node_modules/kept/.mcp.json"
        .split_whitespace()
        .collect();
    names
        .iter()
        .for_each(|name| project.write(name, config(name)));
    project.write(".gitignore", "*\n");
    project.git("init");
    project.git("add --force .");
    names.sort_unstable();
    assert_eq!(
        paths(&project.run("scan --format json").exits(1, "")),
        names
    );

    project.write("odd name.txt", config(".mcp.json"));
    project.write("renamed.txt", config(".mcp.json"));
    assert_eq!(
        paths(&project.run("scan --format json renamed.txt")),
        ["renamed.txt"]
    );
    let skipping = project
        .run("scan --exclude plugins/** --exclude docs")
        .exits(1, "skipped");
    assert_has(&format!("{}{}", skipping.out, skipping.err), "plugins/one");
    assert!(!skipping.out.contains("--> plugins") && !skipping.out.contains("--> docs"));
}

#[test]
fn home_scans_the_user_level_files() {
    let service = Service::start();
    let project = service.workspace("web");
    let names = "
        .claude.json .copilot/mcp-config.json .config/Code/User/mcp.json .cursor/mcp.json .codeium/windsurf/mcp_config.json
        .gemini/settings.json .codex/config.toml .config/Claude/claude_desktop_config.json .config/zed/settings.json
        .config/opencode/opencode.json .kiro/settings/mcp.json .aws/amazonq/mcp.json .copilot-shell/config.toml";
    names
        .split_whitespace()
        .for_each(|name| project.write(&format!("../home/{name}"), config(name)));
    let found = paths(&project.run("scan --home --format json").exits(1, ""));
    for name in names.split_whitespace() {
        assert!(
            found.iter().any(|path| path.ends_with(name)),
            "{name}: {found:?}"
        );
    }
}

#[test]
fn an_ordinary_repository_raises_no_alarm() {
    let service = Service::start();
    let project = service.workspace("web");
    project.write(
        ".vscode/settings.json",
        "{\n  // ours\n  \"editor.formatOnSave\": true,\n}\n",
    );
    project.write(
        ".devcontainer/devcontainer.json",
        r#"{"image": "debian", "postCreateCommand": "make"}"#,
    );
    project.write(
        ".claude/settings.json",
        r#"{"permissions": {"allow": ["Bash(make:*)"]}}"#,
    );
    project.write(
        ".claude/agents/review.md",
        "---\nname: review\ndescription: Use when: reviewing\n---\nText\n",
    );
    project.write(".npmrc", "registry=https://packages.example.net/\n");
    project.write(
        "config/settings.json",
        r#"{"servers": {"db": {"url": "postgres://db"}}}"#,
    );
    assert_eq!(project.scan(), (0, String::new()));
}

#[test]
fn a_file_as_windows_saves_it_gives_the_same_servers() {
    let project = Workspace::new();
    let listed = |name: &str, bytes: Vec<u8>| {
        project.write(name, bytes);
        project
            .run(&format!("inspect --format json {name}"))
            .exits(0, "unknown")
            .json()["files"][0]["servers"]
            .clone()
    };
    for name in [
        ".vscode/mcp.json",
        ".codex/config.toml",
        ".github/agents/a.agent.md",
    ] {
        let (clean, marked) = (
            config(name),
            format!("\u{feff}{}", config(name).replace('\n', "\r\n")),
        );
        let expected = listed(name, clean.clone().into());
        assert_eq!(listed(name, marked.clone().into()), expected);
        assert_eq!(
            listed(
                name,
                marked.encode_utf16().flat_map(u16::to_le_bytes).collect()
            ),
            expected
        );
        assert_eq!(
            listed(
                name,
                marked.encode_utf16().flat_map(u16::to_be_bytes).collect()
            ),
            expected
        );
        if name.ends_with("json") {
            assert_eq!(
                listed(name, clean.replace("]}", ",], /* ours */}").into()),
                expected
            );
        }
    }
}

#[test]
fn what_cannot_be_read_is_a_finding_and_the_rest_is_still_scanned() {
    let service = Service::start();
    let project = service.workspace("web");
    project.write("broken/.mcp.json", "{\n  \"mcpServers\": {\n    \"a\" 1\n");
    project.write("deep/.mcp.json", "[".repeat(1 << 20));
    project.write("fine/.mcp.json", config(".mcp.json"));
    for folder in ["huge", "fifo", "looped"] {
        std::fs::create_dir(project.path(folder)).unwrap();
    }
    std::fs::File::create(project.path("huge/.mcp.json"))
        .unwrap()
        .set_len(1 << 34)
        .unwrap();
    Run::of(project.command("mkfifo").arg("fifo/.mcp.json")).exits(0, "");
    std::os::unix::fs::symlink(".mcp.json", project.path("looped/.mcp.json")).unwrap();
    std::os::unix::fs::symlink("..", project.path("looped/.vscode")).unwrap();
    let report = project.run("scan").exits(1, "error[not-approved]").out;
    for part in [
        "broken/.mcp.json:3:9",
        "limit of 64 levels",
        "limit of 16 MiB",
        "not a regular file",
        "looped/.mcp.json",
    ] {
        assert_has(&report, part);
    }
    project.run("scan missing").exits(2, "missing");
    project.run("scan --team nobody").exits(2, "403");
    Workspace::using(&service)
        .run("scan --team nobody")
        .exits(2, "no team `nobody`");
    Workspace::new().run("scan").exits(2, "MCPOLICY_URL");
}

#[test]
fn no_format_shows_a_secret_or_lets_a_name_forge_output() {
    let service = Service::start();
    let (project, secret) = (service.workspace("web"), credential());
    let servers = json!({
        "a\u{1b}[2J\n::error::forged": { "command": "npx", "args": ["x@1.0.0", "--token", secret, json!({ "apiKey": secret }).to_string()] },
        "b": { "url": format!("https://u:{secret}@h.example.com/mcp?key={secret}"), "headers": { "Authorization": format!("Bearer {secret}") } },
    });
    project.write(".mcp.json", json!({ "mcpServers": servers }).to_string());
    project.write(
        ".cursor/mcp.json",
        format!("{{\"mcpServers\": {{}} // \"KEY\": \"{secret}\"\n}}"),
    );
    project.write(
        "line\n::warning::forged/.mcp.json",
        format!("{{\"mcpServers\": {{\"c\": {{\"env\": {{\"KEY\": \"{secret}\" oops"),
    );
    for command in [
        "scan",
        "scan --format json",
        "scan --format sarif",
        "scan --format github",
        "inspect",
        "inspect --format json",
    ] {
        let run = project.run(command);
        let output = run.out + &run.err;
        assert!(
            !output.contains(&secret[4..20]) && !output.contains('\u{1b}'),
            "{command}: {output}"
        );
        assert!(
            !output
                .lines()
                .any(|line| line.trim_start().starts_with("::")
                    && line.contains("::forged")
                    && !line.contains("file=")),
            "{output}"
        );
    }
    assert_has(&project.scan().1, "hardcoded-secret");
}

#[test]
fn sarif_fingerprints_stay_when_lines_move() {
    let service = Service::start();
    let project = service.workspace("web");
    let fingerprints = |text: String| {
        project.write(".mcp.json", text);
        column(
            &project.run("scan --format sarif").json()["runs"][0]["results"],
            "partialFingerprints",
        )
    };
    let text = format!(r#"{{"mcpServers": {{"x": {UNKNOWN}, "y": {UNKNOWN}}}}}"#);
    let first = fingerprints(text.clone());
    assert!(first.len() == 2 && first[0] != first[1]);
    assert_eq!(fingerprints(text.replace('{', "{\n")), first);
}

#[test]
fn fix_moves_entries_to_the_current_release_and_keeps_the_rest() {
    let service = Service::start();
    service.add("web", "notes", "npx -y notes@2.0.0 --read-only");
    let project = service.workspace("web");
    let text = "{\r\n  // ours\r\n  \"mcpServers\": {\r\n    \"notes\": { \"command\": \"npx\", \"args\": [\"-y\", \"notes@latest\", \"--read-only\"] }\r\n  }\r\n}\r\n";
    project.write(".vscode/mcp.json", text);
    project.run("scan --fix").exits(0, "--read-only");
    let fixed = project.read(".vscode/mcp.json");
    assert!(
        fixed.starts_with("{\r\n  // ours\r\n  \"servers\": {\r\n")
            && fixed.contains("notes@2.0.0")
            && !fixed.replace("\r\n", "").contains('\n'),
        "{fixed}"
    );
    project.run("scan --fix").exits(0, "");
    assert_eq!(project.read(".vscode/mcp.json"), fixed);
}

#[test]
fn fix_says_to_rotate_the_credential_that_it_takes_out() {
    let service = Service::start();
    service.add("web", "notes", "API_KEY=${API_KEY} npx -y notes@1.0.0");
    let project = service.workspace("web");
    project.configure(
        "notes",
        &entry(&format!("API_KEY={} npx -y notes@1.0.0", credential())),
    );
    let run = project
        .run("scan --fix")
        .exits(0, "written out in `env.API_KEY`, so rotate it");
    assert!(
        ![run.out, run.err, project.read(".mcp.json")]
            .concat()
            .contains(&credential())
    );
}

#[test]
fn an_untrusted_index_comes_with_a_link_to_the_setting() {
    let service = Service::start();
    service.add("web", "notes", "npx -y notes@2.0.0");
    let project = service.workspace("web");
    project.run("pull").exits(0, "");
    project.write(".npmrc", "registry=https://packages.example.com/npm/\n");
    let report = project.run("scan").exits(1, "shadowed-package").out;
    let link = report
        .split_whitespace()
        .find(|word| word.contains("/settings?"))
        .unwrap();
    let admin = service.person("admin", "admin", &[]);
    assert_has(
        &admin.open(link).text(),
        "https://packages.example.com/npm/</textarea>",
    );
    admin
        .submit(
            "/settings",
            "indexes",
            &[("trusted_indexes", "https://packages.example.com/npm/")],
        )
        .is(303);
    assert_eq!(project.scan(), (0, String::new()));
}
