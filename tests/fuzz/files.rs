//! Any text as a config file of each syntax, judged and fixed, and as each file that can shadow a
//! package.

#![no_main]

use std::sync::LazyLock;

use mcpolicy_policy::allowlist::{Allowlist, Policy};
use mcpolicy_policy::clients::files::{Config, Format};
use mcpolicy_policy::fix::fix;
use mcpolicy_policy::inventory::Sighting;
use mcpolicy_policy::judge::{Context, judge_file, shadow};

static ALLOWLIST: LazyLock<Allowlist> = LazyLock::new(|| {
    let launch = serde_json::json!({ "stdio": { "argv": ["npx", "-y", "notes@1.0.0"], "env": { "MODE": "ro" } } });
    let grants =
        serde_json::json!([{ "release": { "id": 1, "alias": "notes", "launch": launch } }]);
    Allowlist::new(
        Policy {
            grants: serde_json::from_value(grants).unwrap(),
            ..Policy::default()
        },
        0,
    )
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    for path in [
        ".mcp.json",
        ".vscode/settings.json",
        "opencode.json",
        ".codex/config.toml",
        "a.agent.md",
    ] {
        let format = Format::at(path).unwrap();
        let (Ok(config), context) = (Config::parse(text, format), Context::bare(format.client))
        else {
            continue;
        };
        let contents = config.contents();
        let verdict = judge_file(&ALLOWLIST, &config, &contents, context);
        Sighting::of_config(&config, &contents, &verdict, &ALLOWLIST, context);
        if let Ok(once) = fix(text, format, &ALLOWLIST, context) {
            assert_eq!(
                fix(&once.text, format, &ALLOWLIST, context).unwrap().text,
                once.text
            );
        }
    }
    for (name, _) in shadow::FILES {
        shadow::read(name, text);
    }
});
