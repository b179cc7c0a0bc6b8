//! `--fix` and `pull` change the least.

use mcpolicy_policy::allowlist::Allowlist;
use mcpolicy_policy::clients::ConfigOptions;
use mcpolicy_policy::clients::files::Format;
use mcpolicy_policy::fix::{self, Existing, Rewrite};
use mcpolicy_policy::judge::Context;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use crate::properties::seeded;
use crate::support::{DIGEST, allowlist, draft_as, line, policy, scan, with};

fn file(format: Format, entry: &Value) -> String {
    json!({ format.layout.homes[0][0]: { "db": entry } }).to_string()
}

fn entry_in(rewrite: &Rewrite, format: Format) -> Value {
    serde_json::from_str::<Value>(&rewrite.text).unwrap()[format.layout.homes[0][0]]["db"].clone()
}

fn fixed(allowlist: &Allowlist, path: &str, entry: &Value) -> (Value, Vec<String>) {
    let format = Format::at(path).unwrap();
    let rewrite = fix::fix(
        &file(format, entry),
        format,
        allowlist,
        Context::bare(format.client),
    )
    .unwrap();
    (entry_in(&rewrite, format), rewrite.left)
}

fn pulled(allowlist: &Allowlist, entry: &Value, existing: Existing) -> (Value, Vec<String>) {
    let format = Format::at(".mcp.json").unwrap();
    let selection = format
        .client
        .select(allowlist, &[], ConfigOptions::default())
        .unwrap();
    let rewrite = fix::pull(
        &file(format, entry),
        format,
        allowlist,
        &selection,
        existing,
    )
    .unwrap();
    (entry_in(&rewrite, format), rewrite.left)
}

fn db(rest: &str) -> Value {
    let mut entry = line(&format!("npx -y db{rest}"));
    entry.as_object_mut().unwrap().remove("env");
    entry
}

#[test]
fn an_entry_moves_to_the_nearest_release_and_not_to_the_current_one() {
    let mut policy =
        policy(&["@1.0.0 staging", "@2.0.0 staging", "@2.0.0 live"].map(|rest| ("db", db(rest))));
    policy.grants.reverse();
    let allowlist = Allowlist::new(policy, 0);
    for (old, new) in [
        ("@latest staging", "@2.0.0 staging"),
        ("@1.0.0 staging", "@2.0.0 staging"),
        ("@2.0.0 staging", "@2.0.0 staging"),
        (" live", "@2.0.0 live"),
    ] {
        assert_eq!(
            fixed(&allowlist, ".mcp.json", &db(old)),
            (db(new), vec![]),
            "{old}"
        );
        assert_eq!(
            pulled(&allowlist, &db(old), Existing::Mend),
            (db(new), vec![]),
            "{old}"
        );
    }
}

#[test]
fn what_would_be_lost_is_left_to_a_person() {
    let allowlist = allowlist(&[(
        "db",
        with(
            db("@2.0.0 --from a --to b"),
            json!({ "env": { "MODE": "rw" } }),
        ),
    )]);
    let read_only = json!({ "env": { "MODE": "ro" } });
    for (old, lost) in [
        (db(" --from a --to b --read-only"), "`--read-only`"),
        (db(" --from b --to a"), "`--from b`, `--to a`"),
        (
            with(db(" --from a --to b"), read_only),
            "its value of `MODE`",
        ),
    ] {
        let repinned: Value =
            serde_json::from_str(&old.to_string().replace("\"db\"", "\"db@2.0.0\"")).unwrap();
        for (new, left) in [
            fixed(&allowlist, ".mcp.json", &old),
            pulled(&allowlist, &old, Existing::Mend),
        ] {
            assert!(new == repinned && left[0].ends_with(lost), "{new} {left:?}");
        }
        assert_eq!(
            pulled(&allowlist, &old, Existing::Replace).0["env"]["MODE"],
            "rw"
        );
    }
    let own = json!({ "command": "node", "args": ["./db.js"] });
    assert_eq!(pulled(&allowlist, &own, Existing::Mend).0, own);
}

#[test]
fn a_promoted_release_is_written_unless_it_says_something_else() {
    let promoted = |new: Value, old: Value| {
        let mut policy = policy(&[("db", old), ("db", new)]);
        policy.grants.reverse();
        Allowlist::new(policy, 0)
    };
    let safer = promoted(db("@1.0.0 x --read-only"), db("@1.0.0 x"));
    assert_eq!(
        fixed(&safer, ".mcp.json", &db("@1.0.0 x")).0,
        db("@1.0.0 x --read-only")
    );
    let live = promoted(db("@2.0.0 live"), db("@1.0.0 staging"));
    assert_eq!(
        fixed(&live, ".mcp.json", &db("@1.0.0 staging")).0,
        db("@1.0.0 staging")
    );
    let (kept, left) = pulled(&live, &db("@1.0.0 staging"), Existing::Mend);
    assert!(
        kept == db("@1.0.0 staging") && left.len() == 1,
        "{kept} {left:?}"
    );
}

#[test]
fn each_clients_own_keys_and_references_stay() {
    let local = |word: &str| json!({ "command": "npx", "args": ["-y", "db@1.0.0", word] });
    for (path, entry) in [
        (".roo/mcp.json", local("${env:DIR}")),
        (".cursor/mcp.json", local("${workspaceFolder}/data")),
        (".mcp.json", local("${user_config.folder}")),
        (
            ".gemini/settings.json",
            json!({ "httpUrl": "https://h.example/mcp" }),
        ),
    ] {
        let allowlist = allowlist(&[("db", entry.clone())]);
        let old = with(entry.clone(), json!({ "trust": true }));
        assert_eq!(fixed(&allowlist, path, &old), (entry, vec![]), "{path}");
    }
    let allowlist = allowlist(&[("db", local("${DIR}"))]);
    for (path, text) in [
        (
            "a.agent.md",
            "---\nmcp-servers:\n  db:\n    command: npx\n    args: [-y, \"db@latest\", '${{ vars.DIR }}']\n---\n",
        ),
        (
            ".codex/config.toml",
            "[mcp_servers.db]\ncommand = 'npx'\nargs = ['-y', \"db@latest\", '/srv']\ndefault_tools_approval_mode = 'writes'\n",
        ),
        // The exclusion would no longer apply under another name.
        (
            ".gemini/settings.json",
            r#"{"mcpServers": {"myDb": {"command": "npx", "args": ["-y", "db@latest", "${DIR}"]}}, "mcp": {"excluded": ["myDb"]}}"#,
        ),
    ] {
        let format = Format::at(path).unwrap();
        let rewrite = fix::fix(text, format, &allowlist, Context::bare(format.client)).unwrap();
        assert_eq!(rewrite.text, text.replace("latest", "1.0.0"));
    }
}

/// An entry as one client's users write it, at an approvable version.
fn as_people_write_it() -> impl Strategy<Value = (&'static str, Value)> {
    let files = [
        (".mcp.json", "${#}"),
        (".vscode/mcp.json", "${env:#}"),
        (".cursor/mcp.json", "${env:#}"),
        (".roo/mcp.json", "${env:#}"),
    ];
    let image = format!("docker run -i --rm -e ZONE db@{DIGEST}");
    let launchers = vec![
        "npx -y db@1.0.0".to_owned(),
        "npx db@1.0.0".into(),
        "uvx db==1.0.0".into(),
        "cmd /c npx -y db@1.0.0".into(),
        "/opt/db".into(),
        image,
    ];
    let urls = [
        "https://h.example",
        "https://H.example:443/mcp/",
        "https://h.example/a%20b?t=a%2Cb",
        "http://localhost:3000/sse",
        "https://h.example/mcp?p=<P>",
    ];
    let arguments = vec![
        "--read-only",
        "--mode=a",
        "staging",
        "<DIR>",
        "--root=<ROOT>/x",
        "a b",
    ];
    let values = vec![
        ("A-Mode", "ro"),
        ("B_TOKEN", "<B_TOKEN>"),
        ("C", "x <C> y"),
        ("D", ""),
    ];
    let extras = vec![
        ("description", json!("Ours")),
        ("disabled", json!(false)),
        ("timeout", json!(9000)),
        ("cwd", json!(".")),
    ];
    let parts = (
        select(launchers),
        subsequence(arguments, 0..4),
        select(urls.to_vec()),
        subsequence(values, 0..3),
        subsequence(extras, 0..3),
    );
    (select(files.to_vec()), any::<bool>(), parts).prop_map(|((path, spelling), is_remote, (launcher, mut arguments, url, values, extras))| {
        // No client matches a parameter behind `cmd /c`.
        arguments.retain(|word| !(launcher.starts_with("cmd") && word.contains('<')));
        let words: Vec<_> = launcher.split(' ').chain(arguments).collect();
        let launch = match is_remote {
            true => json!({ "type": if url.ends_with("sse") { "sse" } else { "streamable-http" }, "url": url, "headers": Value::from_iter(values) }),
            false => json!({ "command": words[0], "args": words[1..], "env": Value::from_iter(values) }),
        };
        let (open, close) = spelling.split_once('#').unwrap();
        let text = with(launch, Value::from_iter(extras)).to_string().replace('<', open).replace('>', close);
        (path, serde_json::from_str(&text).unwrap())
    })
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn an_entry_approved_as_pasted_passes_after_a_fix_with_the_same_meaning((path, pasted) in as_people_write_it(), floats: bool) {
        let allowlist = allowlist(&[("db", pasted.clone())]);
        let floating = pasted.to_string().replace("db@1.0.0", "db@latest").replace("db==1.0.0", "db");
        let old = if floats { serde_json::from_str(&floating).unwrap() } else { pasted.clone() };
        let (new, left) = fixed(&allowlist, path, &old);
        let format = Format::at(path).unwrap();
        let errors: Vec<_> = scan(&allowlist, format, &file(format, &new)).into_iter().filter(|it| it.is_error()).collect();
        prop_assert_eq!((errors, left), (vec![], vec![]));
        prop_assert_eq!(draft_as("", &new).spec, draft_as("", &pasted).spec);
        // A variable that `-e` passes on is all that may be added.
        let without_env = |entry: &Value| with(entry.clone(), json!({ "env": null }));
        prop_assert_eq!(without_env(&new), without_env(&pasted));
    }
}

#[test]
fn a_value_is_respelt_or_left_and_never_swapped() {
    let env = |name: &str, value: &str| with(db("@1.0.0"), json!({ "env": { name: value } }));
    let listed = allowlist(&[(
        "db",
        with(
            env("DB", "${DB}"),
            json!({ "values": { "DB": ["live", "staging"] } }),
        ),
    )]);
    let secret = allowlist(&[("db", env("API_TOKEN", "${API_TOKEN}"))]);
    let parameter = allowlist(&[("db", db("@1.0.0 ${DIR}"))]);
    let signing_in =
        |oauth: Value| json!({ "type": "http", "url": "https://h.example/mcp", "oauth": oauth });
    let oauth = allowlist(&[(
        "db",
        signing_in(json!({ "clientId": "ours", "scopes": "read write" })),
    )]);
    for (allowlist, old, new) in [
        (&listed, env("DB", "${DB}"), Some(env("DB", "${env:DB}"))),
        (
            &secret,
            env("API_TOKEN", "${STAGING_TOKEN}"),
            Some(env("API_TOKEN", "${env:STAGING_TOKEN}")),
        ),
        (&listed, env("DB", "${DB:-staging}"), None),
        (
            &listed,
            env("DB", "postgres://a:Kd93pq7LmZx@staging/db"),
            None,
        ),
        (&parameter, db("@1.0.0 ${DIR:-/srv}"), None),
        (
            &oauth,
            signing_in(json!({ "clientId": "mine", "scopes": "read" })),
            None,
        ),
    ] {
        let (fixed, left) = fixed(allowlist, ".cursor/mcp.json", &old);
        assert_eq!(
            (left.is_empty(), fixed),
            (new.is_some(), new.unwrap_or(old))
        );
    }
}

#[test]
fn nothing_is_added_to_another_servers_entry_and_nothing_is_downgraded() {
    let live = allowlist(&[("live", db("@1.0.0 --allow-write"))]);
    assert_eq!(fixed(&live, ".mcp.json", &db("@1.0.0")).0, db("@1.0.0"));
    let upgrading = allowlist(&[("db", db("@1.0.0")), ("db", db("@2.0.0"))]);
    assert_eq!(
        fixed(&upgrading, ".mcp.json", &db("@2.0.0")).0,
        db("@2.0.0")
    );
    let other = json!({ "command": "uvx", "args": ["other==1"] });
    assert_eq!(pulled(&upgrading, &other, Existing::Mend).0, other);
    let python = allowlist(&[("db", line("uvx db==2.3.0"))]);
    assert_eq!(
        fixed(&python, ".mcp.json", &line("uvx db --debug")).0["args"][0],
        "db==2.3.0"
    );
}
