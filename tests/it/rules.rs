//! Each rule has a manual entry, a repository that breaks it and one that does not.

use mcpolicy_policy::finding::{Level, Rule};

use crate::support::*;

fn service() -> Service {
    let service = Service::start();
    service.add("web", "notes", "npx -y notes@2.0.0");
    service
        .step(
            service.add("web", "notes", "npx -y notes@1.0.0"),
            "deprecate",
            json!({ "sunset": in_seconds(9999) }),
        )
        .is(200);
    service
        .step(
            service.add("web", "notes", "npx -y notes@0.9.0"),
            "revoke",
            json!({}),
        )
        .is(200);
    service.add("web", "mailer", "npx -y mailer@1.0.15");
    service.add("web", "wiki", "https://wiki.example.com/mcp");
    service.add(
        "web",
        "tracker",
        "TRACKER_TOKEN=${TRACKER_TOKEN} uvx tracker==1.0",
    );
    let limited = with(entry("npx -y limited@1.0.0"), json!({ "tools": ["read"] }));
    service.submit("web", "limited", &limited).is(201);
    let sandbox = json!({ "sandbox": { "filesystem": { "denyRead": ["~/.ssh"] } } });
    service
        .submit("web", "boxed", &with(entry("npx -y boxed@1.0.0"), sandbox))
        .is(201);
    service
        .post(
            "/blocks",
            json!({ "package": "pkg:npm/mailer", "versions": ">=1.0.16" }),
        )
        .is(201);
    service
}

/// Writes one side of a rule's fixture into a folder.
fn write(project: &Workspace, folder: &str, rule: Rule, side: &str) {
    let fixtures: Value = serde_json::from_str(
        &include_str!("../fixtures/rules.json").replace("CREDENTIAL", &credential()),
    )
    .unwrap();
    for (name, contents) in fixtures[rule.id()][side]
        .as_object()
        .unwrap_or_else(|| panic!("{} has no fixture", rule.id()))
    {
        project.write(
            &format!("{folder}/{name}"),
            contents
                .as_str()
                .map_or_else(|| format!("{contents:#}\n"), str::to_owned),
        );
    }
}

#[test]
fn every_rule_has_a_manual_entry_and_a_failing_and_a_passing_fixture() {
    let service = service();
    let reader = service.token("read", &["web"]);
    for rule in Rule::ALL {
        assert_has(
            include_str!("../../docs/rules.md"),
            &format!("\n## {}\n", rule.id()),
        );
        let [failing, passing] = ["fails", "passes"].map(|side| {
            let project = Workspace::using(&reader);
            write(&project, ".", *rule, side);
            project.scan()
        });
        let also = if *rule == Rule::HardcodedSecret {
            "env-not-approved "
        } else {
            ""
        };
        assert_eq!(
            failing,
            (
                i32::from(rule.level() == Level::Error),
                format!("{also}{}", rule.id())
            )
        );
        assert_eq!(passing, (0, String::new()), "{}", rule.id());
    }
}

fn monorepo(service: &Service) -> Workspace {
    let project = service.workspace("web");
    Rule::ALL
        .iter()
        .for_each(|rule| write(&project, rule.id(), *rule, "fails"));
    project
}

#[test]
fn the_messages_read_well() {
    let service = service();
    let report = monorepo(&service).run("scan").exits(1, "").out;
    insta::assert_snapshot!(
        report
            .replace(&service.url, "https://mcpolicy.example.com")
            .replace(&in_seconds(9999)[..10], "DATE")
    );
}

#[test]
#[ignore = "needs SARIF_SCHEMA, the path of the SARIF 2.1.0 schema"]
fn sarif_validates_against_its_schema() {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.enable_format_assertions();
    let schema = compiler
        .compile(&std::env::var("SARIF_SCHEMA").unwrap(), &mut schemas)
        .unwrap();
    let service = service();
    let project = monorepo(&service);
    project.write("a folder/ü#%/.mcp.json", "{");
    let log = project.run("scan --format sarif").json();
    assert_eq!(
        log["runs"][0]["results"].as_array().unwrap().len(),
        Rule::ALL.len() + 2
    );
    schemas
        .validate(&log, schema)
        .unwrap_or_else(|error| panic!("{error:#}"));
}
