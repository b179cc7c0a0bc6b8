//! Revocations, blocks, exemptions and expiries.
use crate::support::{catalogue, findings, line, policy, release, rules};
use mcpolicy_policy::allowlist::block::{Block, BlockTarget};
use mcpolicy_policy::allowlist::{Allowlist, Denials, Exemption, Mode, Policy, Revocation};
use mcpolicy_policy::clients::{self, read_entry};
use mcpolicy_policy::judge::{Context, judge, judge_package, judge_url};
use mcpolicy_policy::read::document::Node;
use mcpolicy_policy::release::fingerprint;
use mcpolicy_policy::resolve::package::Package;
use mcpolicy_policy::text::Span;
use serde_json::Value;
use std::sync::Arc;

fn taken_away(allowed: &[(&str, Value)], revoked: &Value) -> Policy {
    let block = BlockTarget {
        package: Some("pkg:npm/bad".into()),
        versions: Some(">=2.0.0".into()),
        host: None,
    };
    let blocks = vec![Block {
        id: 1,
        coverage: block.try_into().unwrap(),
        reason: "malware".into(),
    }];
    let revoked = vec![Revocation {
        release: release(99, "a", revoked),
        reason: "leaks".into(),
    }];
    Policy {
        denials: Arc::new(Denials::new(blocks, revoked, Vec::new())),
        ..policy(allowed)
    }
}

#[test]
fn a_revocation_holds_however_the_launcher_is_spelt_and_spares_a_corrected_launch() {
    let corrected = [("a", line("npx -y a@1.0.0 --read-only"))];
    let allowlist = Allowlist::new(
        Policy {
            mode: Mode::Monitor,
            ..taken_away(&corrected, &line("npx -y a@1.0.0"))
        },
        0,
    );
    for text in [
        "npx -y a@1.0.0",
        "bunx a@v1.0.0",
        "cmd /c npx --yes a@1.0.0",
        "X=1 pnpm dlx a@1.0.0",
        "npx -p a@1.0.0 a-bin",
    ] {
        let found = findings(&allowlist, "portable", "a", &line(text));
        assert!(
            found[0].rule.id() == "revoked" && found[0].is_error(),
            "{text}: {found:?}"
        );
    }
    assert_eq!(findings(&allowlist, "portable", "a", &corrected[0].1), []);

    let allowlist = Allowlist::new(
        taken_away(
            &[("a", line("MODE=ro npx -y a@1.0.0"))],
            &line("MODE=rw npx -y a@1.0.0"),
        ),
        0,
    );
    assert_eq!(
        findings(&allowlist, "portable", "a", &line("MODE=ro npx -y a@1.0.0")),
        []
    );
    assert!(
        rules(&findings(
            &allowlist,
            "portable",
            "a",
            &line("MODE=rw npx -y a@1.0.0")
        ))
        .contains(&"revoked")
    );
}

#[test]
fn an_exemption_covers_one_entry_in_one_repository_until_its_date_and_never_a_block() {
    let (kept, blocked) = (line("npx old-tool"), line("npx bad@2.1.0"));
    let exempt = |entry: &Value| Exemption {
        repository: "acme/app".into(),
        fingerprint: fingerprint(&read_entry("", Span::default(), &Node::from(entry))),
        until: 100,
    };
    let policy = Policy {
        exemptions: Arc::new(vec![exempt(&kept), exempt(&blocked)]),
        ..taken_away(&[], &line("npx a@1.0.0"))
    };
    let is_allowed = |entry: &Value, repository, now| {
        let context = Context {
            repository: Some(repository),
            ..Context::bare(&clients::portable::CLIENT)
        };
        judge(
            &Allowlist::new(policy.clone(), now),
            &read_entry("x", Span::default(), &Node::from(entry)),
            context,
        )
        .is_allowed()
    };
    assert!(is_allowed(&kept, "git.example.com/acme/app", 99));
    assert!(!is_allowed(&kept, "git.example.com/acme/app", 100));
    assert!(!is_allowed(&kept, "git.example.com/acme/other", 99));
    assert!(!is_allowed(
        &line("NODE_OPTIONS=-r npx old-tool"),
        "acme/app",
        99
    ));
    assert!(!is_allowed(&blocked, "acme/app", 99));
}

#[test]
fn an_expiry_holds_offline_and_the_next_release_takes_over() {
    let mut policy = policy(&[("a", line("npx a@1.0.0")), ("a", line("npx a@2.0.0"))]);
    policy.grants[0].until = Some(100);
    let current = |now| {
        Allowlist::new(policy.clone(), now).server("a")[0]
            .release
            .launch()
            .line()
    };
    assert_eq!(
        (current(99), current(100)),
        ("npx a@1.0.0".into(), "npx a@2.0.0".into())
    );
}

#[test]
fn an_artifact_is_judged_alone() {
    let allowlist = Allowlist::new(taken_away(&catalogue(), &line("npx a@1.0.0")), 0);
    for (purl, expected) in [
        ("pkg:npm/%40example/notes-mcp@2.4.0", &[][..]),
        ("pkg:pypi/Example_Time@1.2.0", &[]),
        (
            "pkg:npm/@example/notes-mcp@9.0.0",
            &["version-not-approved"],
        ),
        ("pkg:npm/@example/notes-mcp", &["unpinned"]),
        ("pkg:npm/a@1.0.0", &["revoked"]),
        ("pkg:npm/bad@2.0.0", &["blocked"]),
        ("pkg:npm/bad@1.0.0", &["not-approved"]),
    ] {
        assert_eq!(
            rules(&judge_package(&allowlist, &Package::from_purl(purl).unwrap()).findings),
            expected,
            "{purl}"
        );
    }
    assert!(judge_url(&allowlist, "https://docs.example.com/mcp").is_allowed());
    assert!(!judge_url(&allowlist, "https://docs.example.com/mcp?admin=1").is_allowed());
}
