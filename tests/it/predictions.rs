//! The pages' predictions beside real scans, over every client's files and seeded changes of policy.

use std::collections::{BTreeMap, BTreeSet};

use mcpolicy_policy::clients;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::support::*;

const INDEX: &str = "https://packages.example.com/npm";

/// What people change in a config that they have pulled.
const EDITS: [(&str, &str); 10] = [
    ("", ""),
    ("", ""),
    ("", ""),
    ("1.0.0", "2.0.0"),
    ("@1.0.0", ""),
    ("tenant-1", "tenant-2"),
    ("\"http\"", "\"sse\""),
    ("DOCS_TOKEN", "MY_TOKEN"),
    ("git.example.com", "git.example.net"),
    ("npx", "bunx"),
];

/// Files beside the config. Most repositories have none.
const BESIDE: [(&str, &str); 7] = [
    (".npmrc", "registry=https://packages.example.com/npm/\n"),
    (".npmrc", "@late:registry=https://other.example.com/\n"),
    (".env", "PYTHONPATH=./lib\n"),
    (
        "node_modules/late/package.json",
        r#"{"name": "@late/mcp", "version": "1.0.0"}"#,
    ),
    (
        "package.json",
        r#"{"dependencies": {"notes": "file:./own"}}"#,
    ),
    (
        "sub/.gemini/settings.json",
        r#"{"mcp": {"allowed": ["late"]}}"#,
    ),
    (
        "sub/.gemini/.env",
        "NPM_CONFIG_REGISTRY=https://packages.example.com/npm\n",
    ),
];

fn first_servers() -> [(&'static str, Value); 4] {
    [
        (
            "notes",
            entry("TENANT=tenant-1 GIT_URL=https://git.example.com npx -y notes@1.0.0"),
        ),
        ("files", entry("npx -y files@1.0.0 '${DIR}'")),
        ("plain", entry("npx -y plain@1.0.0")),
        (
            "docs",
            json!({ "url": "https://docs.example.com/mcp", "headers": { "Authorization": "Bearer ${DOCS_TOKEN}" } }),
        ),
    ]
}

fn later_servers() -> [(&'static str, Value); 6] {
    let any_tenant = json!({ "values": { "TENANT": "*" } });
    [
        (
            "notes",
            entry("TENANT=tenant-2 GIT_URL=https://git.example.com npx -y notes@1.0.0"),
        ),
        (
            "notes",
            with(
                entry("TENANT=${TENANT} GIT_URL=https://git.example.com npx -y notes@2.0.0"),
                any_tenant,
            ),
        ),
        ("plain", entry("npx -y plain@2.0.0")),
        (
            "docs",
            json!({ "type": "sse", "url": "https://docs.example.com/mcp", "headers": { "Authorization": "Bearer ${DOCS_TOKEN}" } }),
        ),
        ("late", entry("npx -y @late/mcp@1.0.0")),
        ("time", entry("uvx time==1.0.0")),
    ]
}

struct Trial {
    service: Service,
    admin: Browser,
    folder: Workspace,
    dice: TestRunner,
    releases: Vec<i64>,
    /// Whether each repository's scan fails now.
    fails: BTreeMap<String, bool>,
}

impl Trial {
    fn pick(&mut self, count: usize) -> usize {
        any::<Index>()
            .new_tree(&mut self.dice)
            .unwrap()
            .current()
            .index(count)
    }

    /// Three repositories for each kind of file that is written, one of them as it was pulled.
    fn start() -> Self {
        let service = Service::start();
        let releases = first_servers().map(|(alias, entry)| {
            service.submit("web", alias, &entry).is(201)["releases"][0]["id"]
                .as_i64()
                .unwrap()
        });
        let mut trial = Self {
            admin: service.person("admin", "admin", &[]),
            folder: Workspace::using(&service.token("report", &["web"])),
            service,
            dice: TestRunner::deterministic(),
            releases: releases.into(),
            fails: BTreeMap::new(),
        };
        for client in clients::ALL {
            for number in 0..3 {
                trial.add_repository(client, number);
            }
        }
        trial
            .folder
            .run("scan --report")
            .exits(1, "sent 42 reports");
        trial
    }

    fn add_repository(&mut self, client: &clients::Client, number: usize) {
        let (name, alias) = (
            format!("{}-{number}", client.id),
            first_servers()[self.pick(4)].0,
        );
        let pulled = self
            .service
            .get(&format!("/teams/web/config/{}?servers={alias}", client.id))
            .text();
        let (old, new) = EDITS[self.pick(EDITS.len()) * number.min(1)];
        let path = client.layouts[0].paths[0]
            .replace("**/", "")
            .replace('*', "a");
        self.folder
            .write(&format!("{name}/{path}"), pulled.replacen(old, new, 1));
        if number == 2 {
            let (path, text) = BESIDE[self.fails.len() / 3 % BESIDE.len()];
            self.folder.write(&format!("{name}/{path}"), text);
        }
        self.folder.commit_clone(&name);
        self.fails.insert(name, false);
    }

    /// Scans each repository, and requires the page to have said so.
    fn compare(&mut self, after: &str) {
        let page = self.admin.open("/repositories").text();
        for (name, fails) in &mut self.fails {
            let row = page
                .split("<tr>")
                .find(|row| row.contains(&format!("/{name}</a>")))
                .unwrap();
            let scan = self.folder.run(&format!("scan {name}"));
            let word = ["passes", "fails"][usize::try_from(scan.code).unwrap()];
            assert!(
                row.contains(&format!(">{word}</span>")),
                "after {after}: {row}\n{}",
                scan.out
            );
            *fails = scan.code == 1;
        }
    }

    /// Takes a step, and requires that what passed before fails now just if it was said to break.
    fn foresee(&mut self, question: &str, step: impl FnOnce(&Service)) {
        let answer = self
            .service
            .get(&format!("/inventory/uses?{question}&limit=1000"))
            .is(200);
        assert_eq!(answer["unknown_total"], 0, "{answer}");
        let names = column(&answer["uses"], "name");
        let said = BTreeSet::from_iter(names.iter().map(|it| it.rsplit('/').next().unwrap()));
        let before = self.fails.clone();
        step(&self.service);
        self.compare(question);
        for (name, _) in before.iter().filter(|(_, failed)| !**failed) {
            assert_eq!(
                self.fails[name],
                said.contains(name.as_str()),
                "{question}: {name}"
            );
        }
    }

    fn approve(&mut self, which: usize) {
        let (alias, entry) = &later_servers()[which];
        let reply = self.service.submit("web", alias, entry);
        if reply.status == 201 {
            self.releases
                .push(reply.is(201)["releases"][0]["id"].as_i64().unwrap());
        }
        self.compare(&format!("approving {entry}"));
    }

    fn act_on_release(&mut self, verb: &str) {
        let at = self.pick(self.releases.len());
        let id = self.releases[at];
        // The release may be gone already, and then nothing may change.
        let step =
            |service: &Service| drop(service.post(&format!("/releases/{id}/{verb}"), json!({})));
        if verb == "promote" {
            step(&self.service);
            self.compare("a promotion");
        } else {
            self.foresee(&format!("{verb}={id}"), step);
        }
    }

    fn block_for_a_while(&mut self, field: &str, value: &str) {
        let mut block = Value::Null;
        self.foresee(&format!("{field}={value}"), |it| {
            block = it.post("/blocks", json!({ field: value })).is(201)
        });
        self.service
            .delete(&format!("/blocks/{}?reason=over", block["id"]))
            .is(204);
        self.compare("lifting a block");
    }
}

#[test]
fn the_pages_say_what_the_next_scan_does_whatever_has_changed_since_the_report() {
    let mut trial = Trial::start();
    trial.compare("nothing");
    let failing = trial.fails.values().filter(|it| **it).count();
    assert!((8..34).contains(&failing), "{failing}");

    trial
        .service
        .patch("/teams/web", json!({ "mode": "monitor" }))
        .is(200);
    trial.block_for_a_while("host", "example.net");
    trial.foresee("enforce=web", |it| {
        drop(it.patch("/teams/web", json!({ "mode": "enforce" })).is(200))
    });
    for which in 0..later_servers().len() {
        trial.approve(which);
        trial.act_on_release("promote");
    }
    trial
        .service
        .patch("/settings", json!({ "trusted_indexes": [INDEX] }))
        .is(200);
    trial.compare("trusting an index");
    trial.block_for_a_while("package", "pkg:npm/plain");
    trial.act_on_release("retire");
    let exemption = json!({ "subjects": ["pkg:npm/notes", "pkg:npm/files", "pkg:npm/plain"], "reason": "rollout" });
    trial
        .service
        .post("/inventory/exemptions", exemption)
        .is(201);
    trial.compare("exempting");
    for verb in ["revoke", "retire", "retire", "revoke", "retire"] {
        trial.act_on_release(verb);
    }
}
