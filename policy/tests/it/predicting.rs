//! What the judge makes of a report is what it makes of the file, under any later policy.

use std::sync::{Arc, LazyLock};

use mcpolicy_policy::allowlist::block::{Block, BlockTarget};
use mcpolicy_policy::allowlist::{Allowlist, Denials, Exemption, Mode, Policy, Revocation};
use mcpolicy_policy::clients::files::{Config, Format};
use mcpolicy_policy::clients::{self, Client, ConfigOptions, Selection, portable};
use mcpolicy_policy::inventory::{Difference, Doubt, Predictor, Sieve, Sighting};
use mcpolicy_policy::judge::{Context, judge_file};
use mcpolicy_policy::release::{Release, fingerprint};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::properties::seeded;
use crate::support::{catalogue, grant, line, release, with};

const REPOSITORY: &str = "code.example.com/acme/app";
const LOOKS_SECRET: &str = "pk_EXAMPLEu7kDqcRvVwpF5WhqU37";

static RELEASES: LazyLock<Vec<Arc<Release>>> = LazyLock::new(|| {
    let db = |more| with(line("npx -y db@1.0.0"), more);
    let mut all = catalogue();
    all.extend([
        ("db", db(json!({ "env": { "TENANT": "private-1", "DB_HOST": "db.example.com" } }))),
        ("db", db(json!({ "env": { "TENANT": "${TENANT}" }, "values": { "TENANT": "*" }, "optionalArgs": [["--extra"]] }))),
        ("db", db(json!({ "env": { "TENANT": "${TENANT:-}" }, "values": { "TENANT": ["private-1", "private-2"] } }))),
        ("db", db(json!({ "env": { "TENANT": "private-${N}" }, "values": { "N": "*" } }))),
        ("db", db(json!({ "env": { "DB_KEY": LOOKS_SECRET }, "public": ["DB_KEY"] }))),
        ("db", db(json!({ "env": { "DATA": "./private-1", "API": "https://api.example.com/private-1" } }))),
        ("db", line("npx -y db@2.0.0 --set=tenant=private-1 '--dir=${DIR}'")),
        ("shell", line("sh -c 'npx -y db@1.0.0 --tenant private-1'")),
        ("local", with(line("/opt/tools/run --tenant private-1 '${DIR}'"), json!({ "env": { "A": "private-1" } }))),
        ("bridge", line("npx mcp-remote@0.1.0 https://old.example.com/sse --header 'X-Tenant: private-1'")),
        ("wiki", json!({ "url": "https://wiki.example.com/mcp?space=private-1&u=${WHO}", "headers": { "X-Tenant": "private-1" } })),
        ("sites", json!({ "url": "https://${SITE}.example.com/mcp", "values": { "SITE": "*" } })),
        ("keyed", line("https://keyed.example.com/private-1-0123456789abcdef/mcp")),
        ("keys", json!({ "url": "https://keyed.example.net/${REST}", "values": { "REST": "*" } })),
        ("helped", json!({ "url": "https://helped.example.com/mcp", "headersHelper": "/opt/token private-1" })),
    ]);
    let numbered = all.iter().enumerate();
    numbered
        .map(|(at, (alias, entry))| release(at + 1, alias, entry))
        .collect()
});

/// A text, and what takes its place.
type Edit = (&'static str, &'static str);

/// What people change in a config that they were given.
const EDITS: [Edit; 24] = [
    ("private-1", "private-2"),
    ("private-1", "private-3"),
    ("private-1", "${OTHER:-private-1}"),
    ("private-1", "private$x1"),
    ("private-1", "private\\nline"),
    ("./private", "${workspaceFolder}/private"),
    ("${TENANT}", "private-4"),
    ("${DIR}", "/private"),
    ("${SITE}", "docs"),
    ("${N}", "9"),
    ("@1.0.0", "@latest"),
    ("@1.0.0", "@2.0.0"),
    ("2.4.0", "2.5.0"),
    ("\"npx\"", "\"bunx\""),
    ("\"-y\",", ""),
    ("1.0.0\"", "1.0.0\",\"--extra\""),
    ("\"ro\"", "\"rw\""),
    ("\"http\"", "\"sse\""),
    ("DOCS_TOKEN", "OTHER_TOKEN"),
    ("${NOTES_TOKEN}", "private9Secret"),
    ("example.com", "example.net"),
    ("\"now\"", "\"now\",\"more\""),
    ("\"command\"", "\"cwd\":\"/private\",\"command\""),
    (
        "\"env\":{",
        "\"env\":{\"PROXY\":\"https://proxy.example.net/private\",",
    ),
];

const BLOCKS: [[&str; 3]; 6] = [
    ["pkg:npm/db", "", ""],
    ["pkg:npm/db", ">=2", ""],
    ["pkg:docker/example/fetch", "", ""],
    ["", "", "example.net"],
    ["", "", "api.example.com"],
    ["", "", "docs.example.com"],
];

#[derive(Debug, Clone)]
struct File {
    client: Index,
    /// For each server: its release, its edits, and whether it has another name.
    servers: Vec<(Index, Vec<Edit>, bool)>,
}

fn file() -> impl Strategy<Value = File> {
    let server = (
        any::<Index>(),
        vec(select(EDITS.to_vec()), 0..6),
        prop::bool::weighted(0.1),
    );
    (any::<Index>(), vec(server, 1..3)).prop_map(|(client, servers)| File { client, servers })
}

impl File {
    fn client(&self) -> &'static Client {
        let readers =
            Vec::from_iter(clients::readers().filter(|it| !it.layouts[0].homes.is_empty()));
        readers[self.client.index(readers.len())]
    }

    fn text(&self) -> String {
        let (client, options) = (self.client(), ConfigOptions::default());
        let mut grants = Vec::new();
        for (release, edits, is_renamed) in &self.servers {
            let release = release.get(&RELEASES);
            let written = (client.write)(release, options)
                .or_else(|_| (portable::CLIENT.write)(release, options));
            let written = written
                .unwrap_or_else(|_| release.spec.to_entry())
                .to_string();
            let edited = edits
                .iter()
                .fold(written, |text, (old, new)| text.replacen(old, new, 1));
            let name = if *is_renamed { "mine" } else { &release.alias };
            let named = Release::new(0, name.into(), release.spec.clone());
            grants.push((
                grant(named.into()),
                serde_json::from_str::<Value>(&edited).unwrap(),
            ));
        }
        let entries = grants
            .iter()
            .map(|(grant, entry)| (grant, entry.clone()))
            .collect();
        client.render(&Selection {
            entries,
            left_out: Vec::new(),
            options,
        })
    }
}

#[derive(Debug, Clone)]
struct Decisions {
    /// For each release: 0 to 5 allow it, 6 revokes it, and the rest leave it out.
    fates: Vec<u8>,
    is_newest_current: bool,
    blocks: Vec<[&'static str; 3]>,
    is_monitored: bool,
    is_exempt: bool,
}

fn decisions() -> impl Strategy<Value = Decisions> {
    let (fates, blocks) = (
        vec(0..9_u8, RELEASES.len()),
        vec(select(BLOCKS.to_vec()), 0..2),
    );
    let rare = || prop::bool::weighted(0.15);
    (fates, any::<bool>(), blocks, rare(), rare()).prop_map(
        |(fates, is_newest_current, blocks, is_monitored, is_exempt)| Decisions {
            fates,
            is_newest_current,
            blocks,
            is_monitored,
            is_exempt,
        },
    )
}

impl Decisions {
    /// The same but for one thing, as after most changes.
    fn with_part_of(&self, other: &Self, part: Index) -> Self {
        let mut changed = self.clone();
        match part.index(RELEASES.len() + 3).checked_sub(3) {
            Some(at) => changed.fates[at] = other.fates[at],
            None if part.index(2) == 0 => changed.blocks.clone_from(&other.blocks),
            None => changed.is_exempt = !changed.is_exempt,
        }
        changed
    }

    fn policy(&self, config: &Config) -> Policy {
        let block = |parts: &[&str; 3]| {
            let [package, versions, host] = parts.map(|it| (!it.is_empty()).then(|| it.to_owned()));
            let coverage = BlockTarget {
                package,
                versions,
                host,
            }
            .try_into()
            .unwrap();
            Block {
                id: 1,
                coverage,
                reason: String::new(),
            }
        };
        let blocks: Vec<_> = self.blocks.iter().map(block).collect();
        let with_fate = |wanted: fn(u8) -> bool| {
            RELEASES
                .iter()
                .zip(&self.fates)
                .filter(move |(_, it)| wanted(**it))
                .map(|(it, _)| it.clone())
        };
        let revoked: Vec<_> = with_fate(|it| it == 6)
            .map(|release| Revocation {
                release,
                reason: String::new(),
            })
            .collect();
        let is_denied = |release: &Release| {
            blocks
                .iter()
                .any(|it| it.coverage.covers(release.resolution()))
                || revoked.iter().any(|it| release.includes(&it.release))
        };
        let mut grants: Vec<_> = with_fate(|it| it < 6)
            .filter(|it| !is_denied(it))
            .map(grant)
            .collect();
        if self.is_newest_current {
            grants.reverse();
        }
        let servers = config
            .contents()
            .servers
            .into_iter()
            .filter(|_| self.is_exempt);
        let exemptions = servers.map(|it| Exemption {
            repository: REPOSITORY.into(),
            fingerprint: fingerprint(&it.entry),
            until: 1,
        });
        Policy {
            mode: if self.is_monitored {
                Mode::Monitor
            } else {
                Mode::Enforce
            },
            grants,
            exemptions: Arc::new(exemptions.collect()),
            denials: Arc::new(Denials::new(blocks, revoked, Vec::new())),
            ..Policy::default()
        }
    }
}

fn context(config: &Config) -> Context<'static> {
    Context {
        repository: Some(REPOSITORY),
        ..Context::bare(config.format.client)
    }
}

/// As the service has them.
fn reported(config: &Config, policy: Policy) -> Vec<Sighting> {
    let (allowlist, contents) = (Allowlist::new(policy, 0), config.contents());
    let verdict = judge_file(&allowlist, config, &contents, context(config));
    let sent = json!(Sighting::of_config(
        config,
        &contents,
        &verdict,
        &allowlist,
        context(config)
    ));
    let mut sightings: Vec<Sighting> = serde_json::from_value(sent).unwrap();
    sightings.iter_mut().for_each(Sighting::conceal);
    sightings
}

fn scan_fails(config: &Config, policy: Policy) -> bool {
    let allowlist = Allowlist::new(policy, 0);
    let verdict = judge_file(&allowlist, config, &config.contents(), context(config));
    verdict.findings.iter().any(|it| it.is_error())
        || verdict.servers.iter().any(|it| !it.is_allowed())
}

fn predicted(sightings: &[Sighting], predictor: &Predictor) -> Result<bool, Doubt> {
    let outcomes = sightings.iter().map(|it| {
        predictor
            .predict(it, Some(REPOSITORY))
            .fails(predictor.mode)
    });
    let outcomes: Vec<_> = outcomes.collect();
    let doubt = outcomes.iter().find_map(|it| it.err());
    if outcomes.contains(&Ok(true)) {
        Ok(true)
    } else {
        doubt.map_or(Ok(false), Err)
    }
}

#[test]
fn a_prediction_is_the_verdict_or_says_why_it_cannot_be() {
    let outcomes = std::cell::RefCell::new(Vec::new());
    let cases = (file(), decisions(), decisions());
    let run = TestRunner::new(seeded(3000)).run(&cases, |(file, then, now)| {
        let text = file.text();
        let config = Config::parse(&text, Format::of(file.client())).unwrap();
        let sightings = reported(&config, then.policy(&config));
        let outcome = predicted(&sightings, &Predictor::new(now.policy(&config)));
        let fails = scan_fails(&config, now.policy(&config));
        prop_assert!(
            outcome != Ok(!fails),
            "the scan fails: {fails}\n{text}\n{}",
            json!(sightings)
        );
        prop_assert!(outcome != Err(Doubt::NoEvidence), "{text}");
        outcomes.borrow_mut().push(outcome);
        Ok(())
    });
    run.unwrap_or_else(|error| panic!("{error}"));
    let outcomes = outcomes.into_inner();
    let share = |wanted: fn(&&Result<bool, Doubt>) -> bool| {
        outcomes.iter().filter(wanted).count() * 100 / outcomes.len()
    };
    let shares = [
        share(|it| **it == Ok(true)),
        share(|it| **it == Ok(false)),
        share(|it| it.is_err()),
    ];
    assert!(
        shares[0] > 20 && shares[1] > 15 && shares[2] < 8,
        "{shares:?}"
    );
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn a_change_leaves_alone_what_it_is_said_not_to_touch(file in file(), old in decisions(), other in decisions(), part: Index) {
        let text = file.text();
        let config = Config::parse(&text, Format::of(file.client())).unwrap();
        let [old, new] = [&old, &old.with_part_of(&other, part)].map(|it| Predictor::new(it.policy(&config)));
        let difference = Difference::between(&old, &new);
        for sighting in reported(&config, other.policy(&config)) {
            let [before, after] = [&old, &new].map(|it| it.predict(&sighting, Some(REPOSITORY)));
            prop_assert!(before == after || (difference.touches(&sighting) && !difference.is_empty()), "{text}");
            prop_assert!(!difference.touches(&sighting) || difference.sieve().meets(Sieve::of_sighting(&sighting)), "{text}");
        }
    }
}

fn report_of(entry: &Value) -> Sighting {
    let text = json!({ "mcpServers": { "a": entry } }).to_string();
    let config = Config::parse(&text, Format::of(&portable::CLIENT)).unwrap();
    reported(&config, Policy::default()).remove(0)
}

#[test]
fn no_value_that_could_be_private_is_reported_however_it_is_given() {
    let lines = [
        "docker run -e HOOK=https://h.example.com/private?x=1 -e Q==private --env=B=private -eC=private tools:1",
        "env DB=postgres://app@db.example.com/private?ssl=private npx notes",
        "npx mcp-remote 'https://m.example.com/?a=private&private#k=private' --header 'Referer: https://x.example.com/private?a=b'",
        r#"bash -c "npx mcp-remote --header 'X-Tenant: private' https://m.example.com/mcp?a=b""#,
        "npx notes --set=TENANT=private --headers=X-Tenant:private '${TENANT:-private}' '{\"a\":\"private\"}'",
        "TOPIC=https://push.example.com/private PIN=private MODE=private9 WORD='a$private' node private.js --private",
    ];
    let others = [
        line("uvx --from 'git+https://h.example.com/a/b?k=private' b"),
        line("sh -c 'foo@1 private; npx foo@1'"),
        line("uvx --from git+https://private@h.example.com/a/b b -k private123456789a"),
        line("NPM_CONFIG_REGISTRY=https://h.example.com/private123456789a/ npx b"),
        line("https://h.example.com/private1-0000-0000-0000-000000000000/mcp"),
        line("A='$Zprivate15' npx db postgres://private@h/db"),
        json!({ "command": "FOO='a private' node server.js" }),
        json!({ "command": "/home/private/run", "cwd": "/private", "description": "private", "odd": { "a": "private" } }),
        json!({ "url": "https://h.example.com", "headersHelper": "echo private", "oauth": { "clientSecret": "private" } }),
    ];
    for entry in lines.map(line).iter().chain(&others) {
        let sent = report_of(entry);
        assert!(
            sent.evidence.is_some() && !json!(sent).to_string().contains("private"),
            "{sent:?}"
        );
    }
}

#[test]
fn nothing_is_derived_from_a_credential() {
    for written in [
        "DB_PASSWORD=# npx notes",
        "DATABASE_URL=postgres://app:#@db.example.com/app npx notes",
        "npx notes --password #",
        "sh -c 'npx notes --password #'",
        "https://h.example.com/mcp?token=#",
    ] {
        let [one, other] =
            ["Hunter42x", "Other77yz"].map(|it| report_of(&line(&written.replace('#', it))));
        assert_eq!(one, other);
    }
    let [one, other] = ["Hunter42x", "Other77yz"]
        .map(|it| report_of(&with(line("npx a"), json!({ "apiKey": it }))));
    assert_eq!(one, other);
}

#[test]
fn an_ordinary_launch_and_plain_settings_are_reported_as_they_are() {
    for words in [
        "uvx time-mcp==1.0 --zone=UTC",
        "docker run -i -e A -e AWS_REGION=eu-west-1 -v /srv:/data images.example.com:5000/tools:1",
    ] {
        assert_eq!(report_of(&line(words)).line(), words);
    }
    let env = json!({ "API": "https://git.example.com/api/v4", "PGHOST": "db1.internal", "READ_ONLY": "true", "AUTH": "Bearer ${PAT}" });
    let sent = json!(report_of(&with(line("npx notes"), json!({ "env": env })))).to_string();
    assert!(!sent.contains("withheld"), "{sent}");
}

#[test]
fn every_way_of_being_given_a_credential_is_named() {
    let docker = "docker run -i -e PGPASSWORD -e LOG_LEVEL --env-file /etc/db.env db:1";
    for (entry, names) in [
        (line(docker), "PGPASSWORD file:/etc/db.env"),
        (
            line("npx a --api-key '${WORK_NAME}' --dir '${PROJECT_DIR}' '${HOME}/x'"),
            "WORK_NAME",
        ),
        (
            json!({ "url": "https://h.example.com/mcp?key=${MY_NAME}&region=${REGION}" }),
            "MY_NAME",
        ),
        (
            line("DATABASE_URL='${DATABASE_URL}' REDIS='redis://u:${ROOT}@h' npx a"),
            "DATABASE_URL ROOT",
        ),
        (
            with(
                line("npx a"),
                json!({ "envFile": "${workspaceFolder}/.env" }),
            ),
            "file:${workspaceFolder}/.env",
        ),
        (
            json!({ "url": "https://h.example.com", "oauth": { "clientSecret": "${APP}" }, "headersHelper": "x" }),
            "APP output:headersHelper",
        ),
    ] {
        assert_eq!(report_of(&entry).credentials.join(" "), names, "{entry}");
    }
}
