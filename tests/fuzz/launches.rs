//! Any text as a pasted snippet, a package URL and a version range.

#![no_main]

use mcpolicy_policy::allowlist::block::{BlockTarget, Coverage};
use mcpolicy_policy::clients::read_entry;
use mcpolicy_policy::read::document::Node;
use mcpolicy_policy::release::{Draft, Release, repin};
use mcpolicy_policy::resolve::package::Package;
use mcpolicy_policy::resolve::versions;
use mcpolicy_policy::text::{Span, secret};
use mcpolicy_policy::{registry, snippet};

fn draft(entry: &serde_json::Value) -> Draft {
    Draft::new(&read_entry("", Span::default(), &Node::from(entry)), &[])
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = (secret::mask(text), Package::from_purl(text));
    let scopes = ["pkg:npm/notes", "pkg:pypi/notes"].map(|purl| {
        Coverage::try_from(BlockTarget {
            package: Some(purl.into()),
            versions: Some(text.into()),
            host: None,
        })
    });
    let blocks = ["pkg:npm/notes@>=1.2.3", "pkg:pypi/notes@>=1.2"].map(|purl| {
        Coverage::try_from(BlockTarget {
            package: Some(purl.into()),
            versions: None,
            host: None,
        })
    });
    for (_, entry) in snippet::read(text).unwrap_or_default() {
        let Draft {
            spec,
            resolution,
            problems,
            ..
        } = draft(&entry);
        for package in &resolution.packages {
            repin(spec.launch.argv(), package, "2.0.0");
            versions::highest(package, ["1.0.0", "2.0.0"].into_iter());
        }
        let _ = scopes
            .iter()
            .chain(&blocks)
            .flatten()
            .all(|scope| !scope.covers(&resolution));
        if problems.is_empty() {
            assert_eq!(draft(&spec.to_entry()).spec.launch, spec.launch);
            let _ = registry::export::launch(&Release::new(1, "notes".into(), spec));
        }
    }
});
