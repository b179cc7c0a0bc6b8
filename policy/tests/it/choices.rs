//! One approval for several ways of running a server.

use mcpolicy_policy::allowlist::Allowlist;
use mcpolicy_policy::clients::{self, Os, managed};
use mcpolicy_policy::finding::Help;
use serde_json::{Value, json};

use crate::support::{DIGEST, allowlist, draft, findings, line, rules, with};

fn choosing(text: &str, values: Value) -> Value {
    with(line(text), json!({ "values": values }))
}

fn remote(url: &str) -> Value {
    json!({ "type": "http", "url": url })
}

fn browser() -> Value {
    let groups = json!({ "optionalArgs": [["--headless"], ["--browser", "${B}"]] });
    with(
        choosing(
            "npx -y web@1.0.0 --region ${R}",
            json!({ "R": ["eu", "us"], "B": ["firefox"] }),
        ),
        groups,
    )
}

fn is_allowed(allowlist: &Allowlist, client: &str, entry: &Value) -> bool {
    !findings(allowlist, client, "a", entry)
        .iter()
        .any(|it| it.is_error())
}

fn policy_file(allowlist: &Allowlist, client: &str) -> String {
    let outputs = managed::outputs(clients::by_id(client).unwrap(), allowlist, Os::Linux).unwrap();
    String::from_utf8(outputs[0].bytes.clone()).unwrap()
}

#[test]
fn each_choice_passes_and_its_near_misses_fail() {
    let web = |rest: &str| line(&format!("npx -y web@1.0.0 {rest}"));
    let profile = |value: &str| line(&format!("PROFILE={value} npx a@1.0.0"));
    let header = |value: &str| {
        with(
            remote("https://h.example/mcp"),
            json!({ "headers": { "x-ro": value } }),
        )
    };
    for (approved, allowed, refused) in [
        (
            browser(),
            [
                "--region eu",
                "--region us --headless --browser firefox",
                "--region ${R}",
                "--region ${R:-us}",
            ]
            .map(web)
            .to_vec(),
            [
                "--region cn",
                "--region ${R:-cn}",
                "--region ${X}",
                "--region eu --browser firefox --headless",
                "--region eu --browser",
                "",
            ]
            .map(web)
            .to_vec(),
        ),
        (
            choosing("npx -y web@1.0.0 ${A}", json!({ "A": ["-y"] })),
            vec![web("-y")],
            vec![line("npx ${A} web@1.0.0 -y")],
        ),
        (
            choosing("https://h.example/p/${P}", json!({ "P": "*" })),
            ["https://h.example/p/a/b-1", "https://h.example/p/${P}"]
                .map(remote)
                .to_vec(),
            [
                "/p/../admin",
                "/p/%2e%2e/x",
                "/p/a?x=1",
                "/p/",
                "/q/a",
                "/p/${Q}",
            ]
            .map(|it| remote(&format!("https://h.example{it}")))
            .to_vec(),
        ),
        (
            choosing("https://${T}.h.example/mcp", json!({ "T": "*" })),
            vec![remote("https://a.b.h.example/mcp")],
            [
                "h.example",
                "x.test/.h.example",
                "x.test#.h.example",
                "a.h.example:1",
                "a.h.example.x.test",
            ]
            .map(|it| remote(&format!("https://{it}/mcp")))
            .to_vec(),
        ),
        (
            line("http://127.0.0.1:${PORT}/mcp"),
            vec![
                remote("http://127.0.0.1:3845/mcp"),
                remote("http://127.0.0.1:${PORT:-80}/mcp"),
            ],
            vec![remote("http://127.0.0.1:1@x.test/mcp")],
        ),
        (
            choosing("PROFILE=${PROFILE} npx a@1.0.0", json!({ "PROFILE": "*" })),
            ["dev", "${OTHER}", "${PROFILE:-dev}"].map(profile).to_vec(),
            ["ghp_EXAMPLEu7kDqcRvVwpF5WhqU37", "a${TOKEN}"]
                .map(profile)
                .to_vec(),
        ),
        (
            choosing(
                "PROFILE=${PROFILE} npx a@1.0.0",
                json!({ "PROFILE": ["ro", "audit"] }),
            ),
            ["ro", "audit", "${PROFILE}"].map(profile).to_vec(),
            vec![
                profile("rw"),
                profile("${UNSET}"),
                profile("${PROFILE:-rw}"),
                line("npx a@1.0.0"),
            ],
        ),
        (
            with(header("${RO:-}"), json!({ "values": { "RO": ["true"] } })),
            vec![header("true"), remote("https://h.example/mcp")],
            vec![header("false")],
        ),
        (
            line("npx a@1.0.0 ${DIR:-/tmp}"),
            ["/tmp", "${DIR}", "${DIR:-/tmp}"]
                .map(|it| line(&format!("npx a@1.0.0 {it}")))
                .to_vec(),
            vec![line("npx a@1.0.0 /"), line("npx a@1.0.0 ${DIR:-/}")],
        ),
        (
            line("https://H.example?a=1%2C2"),
            vec![
                remote("https://H.example?a=1%2C2"),
                remote("https://h.example/?a=1,2"),
            ],
            vec![remote("https://h.example/x?a=1,2")],
        ),
    ] {
        let spec = draft(&approved).spec;
        assert_eq!(draft(&spec.to_entry()).spec, spec);
        let allowlist = allowlist(&[("a", approved)]);
        for entry in allowed {
            assert_eq!(findings(&allowlist, "portable", "a", &entry), [], "{entry}");
        }
        for entry in refused {
            assert!(!is_allowed(&allowlist, "portable", &entry), "{entry}");
        }
    }
}

#[test]
fn a_choice_never_picks_the_code_or_holds_a_secret() {
    let optional = |text: &str, groups: Value| with(line(text), json!({ "optionalArgs": groups }));
    let many = Vec::from_iter((0..7).map(|at| [format!("--{at}")]));
    for (entry, part) in [
        (
            choosing("npx a@${V}", json!({ "V": ["1.0.0", "2.0.0"] })),
            "pick the code",
        ),
        (line("npx a@${V:-1.0.0}"), "pick the code"),
        (
            choosing("${RUN} a@1.0.0", json!({ "RUN": ["npx"] })),
            "pick the code",
        ),
        (
            choosing("node ${F}", json!({ "F": ["/a.js", "/b.js"] })),
            "pick the code",
        ),
        (
            choosing("npx a@1.0.0 ${X}", json!({ "X": "*" })),
            "list the values",
        ),
        (
            choosing("https://${H}/mcp", json!({ "H": "*" })),
            "list the values",
        ),
        (
            choosing("https://${H}.com/mcp", json!({ "H": "*" })),
            "list the values",
        ),
        (
            choosing("https://h.example:${P}/mcp", json!({ "P": "*" })),
            "list the values",
        ),
        (
            choosing("https://h.example/${P}/mcp", json!({ "P": "*" })),
            "list the values",
        ),
        (
            choosing("https://h.example/${P}", json!({ "P": ["a/../b"] })),
            "clients disagree",
        ),
        (
            choosing("https://h.example/${P}", json!({ "P": ["a*"] })),
            "fixed texts",
        ),
        (
            choosing("http://${H}/mcp", json!({ "H": ["h.example"] })),
            "plain HTTP",
        ),
        (line("https://h.example/${P}"), "needs choices"),
        (
            choosing("PATH=${P} npx a@1.0.0", json!({ "P": "*" })),
            "can load code",
        ),
        (
            choosing("JAVA_TOOL_OPTIONS=${P} npx a@1.0.0", json!({ "P": "*" })),
            "can load code",
        ),
        (
            choosing("API_KEY=${API_KEY} npx a@1.0.0", json!({ "API_KEY": "*" })),
            "a secret",
        ),
        (
            choosing("npx a@1.0.0", json!({ "X": ["a"] })),
            "no reference has this name",
        ),
        (optional("npx -y", json!([["b@1.0.0"]])), "which code runs"),
        (
            optional("npx a@1.0.0", json!([["--", "npx", "b@latest"]])),
            "which code runs",
        ),
        (optional("npx a@1.0.0", json!(many)), "limit of 64"),
        (
            optional("npx a@1.0.0", json!(["--flat"])),
            "groups of arguments",
        ),
        (line("sh -c '$CMD'"), "not for a program"),
    ] {
        let problems = format!("{:?}", draft(&entry).problems);
        assert!(problems.contains(part), "{entry}: {problems}");
    }
}

#[test]
fn what_no_pin_covers_is_approved_as_a_command() {
    let helper = with(
        line("https://h.example/mcp"),
        json!({ "headersHelper": "/opt/sign --in" }),
    );
    let mounting = json!({ "command": "sh", "args": ["-c", format!("docker run -i -v \"$(pwd)\":/src a@{DIGEST}")] });
    for (entry, packages) in [
        (line("${HOME}/.nvm/bin/npx a@1.0.0"), 1),
        (mounting, 1),
        (line("sh -c 'npx a@1.0.0 --key $KEY'"), 1),
        (line("node ${CLAUDE_PLUGIN_ROOT}/server.js"), 0),
        (line("http://db:8080/mcp"), 0),
        (helper, 0),
    ] {
        let allowlist = allowlist(&[("a", entry.clone())]);
        let release = &allowlist.grants[0].release;
        assert_eq!(
            (release.pin().as_str(), release.resolution().packages.len()),
            ("command", packages),
            "{entry}"
        );
        assert!(
            !release.spec.risks(release.resolution()).is_empty(),
            "{entry}"
        );
        assert!(is_allowed(&allowlist, "portable", &entry), "{entry}");
    }
}

#[test]
fn a_policy_has_each_spelling_and_no_entry_without_a_path() {
    let allowlist = allowlist(&[
        ("a", browser()),
        ("b", line("https://h.example")),
        ("c", line("https://h.example/mcp?t=a%2Cb")),
        (
            "d",
            choosing("https://h.example/p/${P}", json!({ "P": "*" })),
        ),
    ]);
    let file: Value = serde_json::from_str(&policy_file(&allowlist, "copilot")).unwrap();
    let list = file["allowedMcpServers"].as_array().unwrap();
    let urls: Vec<_> = list
        .iter()
        .filter_map(|it| it["serverUrl"].as_str())
        .collect();
    assert_eq!(
        urls,
        [
            "https://h.example/",
            "https://h.example/mcp?t=a,b",
            "https://h.example/mcp?t=a%2Cb",
            "https://h.example/p/*"
        ]
    );
    assert_eq!(list.len() - urls.len(), 8);
    assert_eq!(
        file["deniedMcpServers"][0]["serverUrl"],
        "https://h.example/p/*..*"
    );
}

#[test]
fn a_client_that_cannot_express_a_choice_says_so_and_fails_it() {
    let allowlist = allowlist(&[("a", browser())]);
    for (client, rest, expected) in [
        ("codex", "--region us", true),
        ("codex", "--region us --headless", false),
        ("codex", "--region ${R}", false),
        ("gemini", "--region eu", true),
        ("gemini", "--region us", false),
        ("vscode", "--region ${input:r} --headless", true),
    ] {
        let entry = line(&format!("npx -y web@1.0.0 {rest}"));
        assert_eq!(
            is_allowed(&allowlist, client, &entry),
            expected,
            "{client} {rest}"
        );
    }
    let narrowed = clients::ALL
        .iter()
        .filter(|it| !it.narrowed(&allowlist).is_empty());
    assert_eq!(
        Vec::from_iter(narrowed.map(|it| it.id)),
        ["codex", "gemini", "windsurf", "opencode"]
    );
}

#[test]
fn codex_takes_text_for_a_parameter_but_no_flag() {
    let allowlist = allowlist(&[("a", line("npx a@1.0.0 ${DIR}"))]);
    let verdicts = ["/srv", "--write", "${DIR}"]
        .map(|it| is_allowed(&allowlist, "codex", &line(&format!("npx a@1.0.0 {it}"))));
    assert_eq!(verdicts, [true, false, false]);
    assert!(!is_allowed(
        &allowlist,
        "portable",
        &line("npx a@1.0.0 /srv")
    ));
}

#[test]
fn the_link_of_a_near_miss_asks_for_a_release_that_covers_both() {
    let header = json!({ "headers": { "X-MCP-Readonly": "true" } });
    for (approved, wanted) in [
        (
            line("npx a@1.0.0"),
            line("npx a@1.0.0 --headless --browser firefox"),
        ),
        (
            line("npx a@1.0.0 --region eu"),
            line("npx a@1.0.0 --region us"),
        ),
        (
            line("npx a@1.0.0 --region=eu"),
            line("npx a@1.0.0 --region=us"),
        ),
        (
            line("AWS_REGION=eu npx a@1.0.0"),
            line("AWS_REGION=us npx a@1.0.0"),
        ),
        (
            remote("https://h.example/mcp?a=1&p=x"),
            remote("https://h.example/mcp?a=1&p=y"),
        ),
        (
            remote("https://h.example/mcp"),
            with(remote("https://h.example/mcp"), header),
        ),
    ] {
        let found = findings(
            &allowlist(&[("a", approved.clone())]),
            "portable",
            "a",
            &wanted,
        );
        let Some(Help::Request { snippet, .. }) = &found[0].help else {
            panic!("{wanted}: {found:?}");
        };
        let wider = allowlist(&[("a", snippet["a"].clone())]);
        assert!(
            is_allowed(&wider, "portable", &approved) && is_allowed(&wider, "portable", &wanted),
            "{snippet}"
        );
    }
    let loading = line("NODE_OPTIONS=--require=x npx a@1.0.0");
    assert_eq!(
        findings(
            &allowlist(&[("a", line("npx a@1.0.0"))]),
            "portable",
            "a",
            &loading
        )[0]
        .help,
        None
    );
}

#[test]
fn a_config_keeps_the_tool_limits_that_its_format_has() {
    let limited = |keys: Value| with(line("npx a@1.0.0"), keys);
    let allowlist = allowlist(&[(
        "a",
        limited(json!({ "tools": ["read", "list"], "deniedTools": ["drop"] })),
    )]);
    for (client, keys, is_weakened) in [
        ("portable", json!({}), true),
        ("portable", json!({ "tools": ["*"] }), true),
        ("portable", json!({ "includeTools": ["read"] }), true),
        ("portable", json!({ "tools": ["read"] }), false),
        ("codex", json!({ "enabled_tools": ["read", "list"] }), false),
        ("windsurf", json!({}), true),
        ("windsurf", json!({ "disabledTools": ["drop"] }), false),
        ("vscode", json!({}), false),
    ] {
        let found = rules(&findings(&allowlist, client, "a", &limited(keys.clone())));
        assert_eq!(
            found.contains(&"limit-weakened"),
            is_weakened,
            "{client} {keys}"
        );
    }
}
