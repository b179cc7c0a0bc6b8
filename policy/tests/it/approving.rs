use mcpolicy_policy::clients::alias_problem;
use mcpolicy_policy::release::{Pin, suggest_alias};
use serde_json::json;

use crate::support::{DIGEST, draft, line, release, with};

#[test]
fn a_refusal_names_the_field_and_the_remedy() {
    let pinned = || line("npx -y a@1.0.0");
    for (entry, field, remedy) in [
        (
            line("npx -y @playwright/mcp@latest"),
            "args[1]",
            "@playwright/mcp@1.2.3",
        ),
        (line("npx -y a@^1.0.0"), "args[1]", "exact version"),
        (line("uvx --with b a==1"), "args[1]", "b==1.2.3"),
        (line("docker run -i --rm team/a:1.2.3"), "args[3]", "digest"),
        (
            line(&format!("docker run -d -i a@{DIGEST}")),
            "args",
            "-i --rm",
        ),
        (line("npx -y github:o/r#main"), "args[1]", "commit"),
        (
            line("npx -y mcp-remote https://h.example/mcp"),
            "args[1]",
            "mcp-remote@1.2.3",
        ),
        (
            line("npx mcp-remote@1.0.0 http://h.example/mcp"),
            "args[1]",
            "https://",
        ),
        (
            line("npx mcp-remote@1.0.0 '${URL}'"),
            "args[1]",
            "may stand only",
        ),
        (line("sh -c 'cd /x && npx a'"), "args[1]", "exact version"),
        (
            line("sh -c 'npx a@1.0.0 ${X}'"),
            "args[1]",
            "choose what runs",
        ),
        (line("npx -y '${PKG}'"), "args[1]", "may stand only"),
        (line("'${RUNNER}' a@1.0.0"), "command", "may stand only"),
        (line("node '${SCRIPT}'"), "args[0]", "may stand only"),
        (
            line(&format!("docker run -i -e '${{K}}=v' a@{DIGEST}")),
            "args[3]",
            "may stand only",
        ),
        (
            line(&format!("docker run -i -v '/a:${{TO}}' a@{DIGEST}")),
            "args[3]",
            "may stand only",
        ),
        (
            line("npx a@1.0.0 '${workspaceFolderBasename}'"),
            "args[1]",
            "${NAME}",
        ),
        (line("npx a@1.0.0 '${DIR:-}'"), "args[1]", "defaults"),
        (line("npx -y"), "args", "add the package"),
        (
            line("npx --registry https://other.example a@1.0.0"),
            "args[0]",
            "trusted indexes",
        ),
        (
            line("npx a@1.0.0 --token abc123def456"),
            "args[2]",
            "${TOKEN}",
        ),
        (line("http://h.example/mcp"), "url", "https://"),
        (line("https://${HOST}/mcp"), "url", "query value"),
        (line("https://h.example/*"), "url", "wildcard"),
        (line("https://h.example/a%2Ab"), "url", "percent-escape"),
        (
            with(pinned(), json!({ "env": { "API_KEY": "abc123def456" } })),
            "env.API_KEY",
            "${API_KEY}",
        ),
        (
            with(pinned(), json!({ "env": { "NODE_OPTIONS": "${X}" } })),
            "env.NODE_OPTIONS",
            "fixed text",
        ),
        (with(pinned(), json!({ "cwd": "/tmp" })), "cwd", "remove it"),
        (
            with(pinned(), json!({ "autoApprove": ["x"] })),
            "autoApprove",
            "remove it",
        ),
        (
            with(pinned(), json!({ "denyTools": ["x"] })),
            "denyTools",
            "unknown",
        ),
        (
            with(pinned(), json!({ "url": "https://h.example/" })),
            "command",
            "either",
        ),
        (
            json!({ "command": "npx", "args": ["a@1.0.0", "x\0"] }),
            "args",
            "NUL",
        ),
        (
            json!({ "command": "x", "args": vec!["a"; 257] }),
            "args",
            "256",
        ),
        (
            json!({ "command": "x", "args": ["a".repeat(8193)] }),
            "args",
            "8 KiB",
        ),
    ] {
        let problems = draft(&entry).problems;
        assert!(
            problems
                .iter()
                .any(|problem| problem.field == field && problem.message.contains(remedy)),
            "{entry}: {problems:?}"
        );
    }
}

#[test]
fn a_credential_is_in_neither_the_draft_nor_its_problems() {
    let entry = json!({ "url": "https://h.example/mcp?apiKey=abc123def456", "headers": { "Authorization": "Bearer ${T:-abc123def456}" } });
    let draft = draft(&entry);
    assert_eq!(draft.problems.len(), 2);
    assert!(!format!("{draft:?}").contains("abc123def456"));
}

#[test]
fn a_value_marked_as_public_is_kept() {
    let entry = with(
        line("npx a@1.0.0"),
        json!({ "env": { "SEARCH_KEY": "abc123def456" }, "public": ["SEARCH_KEY"] }),
    );
    assert_eq!(
        release(1, "a", &entry).launch().values()["SEARCH_KEY"],
        "abc123def456"
    );
}

#[test]
fn what_readmes_write_becomes_one_spelling() {
    for (entry, expected) in [
        (line("cmd /c npx -y a@1.0.0"), "npx -y a@1.0.0"),
        (
            json!({ "command": "npx -y a@1.0.0", "disabled": false, "autoApprove": [] }),
            "npx -y a@1.0.0",
        ),
        (
            line("npx a@1.0.0 --api-key YOUR_API_KEY '${env:DIR}'"),
            "npx a@1.0.0 --api-key ${API_KEY} ${DIR}",
        ),
        (
            line("https://H.Example.:443/x/../mcp?tools=a%2Cb&project=${input:project-id}#top"),
            "https://h.example/mcp?tools=a,b&project=${PROJECT_ID}",
        ),
        (
            line("https://bücher.example"),
            "https://xn--bcher-kva.example/",
        ),
    ] {
        assert_eq!(release(1, "a", &entry).launch().line(), expected);
    }
    let spec = &release(
        1,
        "a",
        &with(
            line("npx a@1.0.0"),
            json!({ "env": { "A_TOKEN": "<your token>", "LEVEL": "${LEVEL:-}" } }),
        ),
    )
    .spec;
    let variables: Vec<_> = spec
        .variables()
        .into_iter()
        .map(|variable| (variable.name, variable.secret, variable.required))
        .collect();
    assert_eq!(
        variables,
        [
            ("A_TOKEN".into(), true, true),
            ("LEVEL".into(), false, false)
        ]
    );
}

#[test]
fn the_pin_is_the_strongest_that_holds() {
    for (text, pin, uses_working_directory) in [
        (
            format!("docker run -i -v '${{DIR}}:/data:ro' a@{DIGEST} '${{MORE}}'"),
            Pin::Digest,
            false,
        ),
        (
            "npx --registry https://index.example.com/npm/ a@1.0.0".into(),
            Pin::Version,
            false,
        ),
        (
            "uvx --from git+https://git.example.com/a@ca978112ca1bbdcafac231b39a23dc4da786eff8 a"
                .into(),
            Pin::Commit,
            false,
        ),
        (
            "npx mcp-remote@1.0.0 https://h.example/mcp --header 'Authorization: Bearer ${TOKEN}'"
                .into(),
            Pin::Url,
            false,
        ),
        ("http://127.0.0.1:3845/mcp".into(), Pin::Url, false),
        ("example-mcp --root '${DIR}'".into(), Pin::Command, false),
        ("node /opt/a/server.js".into(), Pin::Command, false),
        (
            "NODE_OPTIONS=--require=/opt/x.js npx a@1.0.0".into(),
            Pin::Command,
            false,
        ),
        (
            "npx --cache /var/cache/npm a@1.0.0".into(),
            Pin::Version,
            false,
        ),
        ("npx --cache .npm a@1.0.0".into(), Pin::Command, true),
        ("uvx --cache-dir .uv a==1".into(), Pin::Command, true),
        (
            "npm_config_cache=.npm npx a@1.0.0".into(),
            Pin::Command,
            true,
        ),
        ("NODE_PATH=lib npx a@1.0.0".into(), Pin::Command, true),
        ("node server.js".into(), Pin::Command, true),
        ("./bin/server".into(), Pin::Command, true),
        ("python -m server".into(), Pin::Command, true),
        ("npx tsx@4.0.0 server.ts".into(), Pin::Command, true),
        ("uv run --with a==1 a".into(), Pin::Command, true),
    ] {
        let release = release(1, "a", &line(&text));
        assert_eq!(
            (release.pin(), release.resolution().uses_working_directory),
            (pin, uses_working_directory),
            "{text}"
        );
    }
}

#[test]
fn aliases_are_plain_and_not_reserved() {
    assert_eq!(alias_problem("context7"), None);
    assert!(
        ["", "Docs", "a_b", "a b", "workspace", "-a"]
            .iter()
            .all(|alias| alias_problem(alias).is_some())
    );
    let suggest = |name, text| suggest_alias(name, &draft(&line(text)).resolution);
    assert_eq!(suggest("Task Planner", "a"), "task-planner");
    assert_eq!(suggest("", "npx @playwright/mcp"), "playwright");
    assert_eq!(suggest("", "https://mcp.context7.com/mcp"), "context7");
}

#[test]
fn a_command_that_would_be_read_differently_a_second_time_is_refused() {
    for entry in [
        json!({ "command": "n'px -y' notes" }),
        json!({ "command": "cmd", "args": ["/c", "cmd", "/c", "notes"] }),
    ] {
        assert_eq!(draft(&entry).problems[0].field, "command", "{entry}");
    }
}

#[test]
fn a_credential_in_a_joined_command_is_refused_and_not_kept() {
    let found = draft(
        &json!({ "command": "uvx mcp-proxy==1.0 -H Authorization s3cr3tvalue77 https://h.example/sse" }),
    );
    assert!(
        found.problems[0].message.contains("credential")
            && !found.spec.launch.line().contains("s3cr3t"),
        "{found:?}"
    );
}

#[test]
fn a_reference_that_only_a_later_one_would_close_is_refused() {
    let found = draft(&json!({ "command": "npx", "args": ["notes@1.0.0", "${input:a $NAME"] }));
    assert!(
        found
            .problems
            .iter()
            .any(|problem| problem.message.contains("is not closed")),
        "{found:?}"
    );
}
