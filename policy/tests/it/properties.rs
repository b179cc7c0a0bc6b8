use mcpolicy_policy::allowlist::Allowlist;
use mcpolicy_policy::clients::files::{Config, Format};
use mcpolicy_policy::clients::managed;
use mcpolicy_policy::clients::{self, ConfigOptions, Os};
use mcpolicy_policy::judge::{Context, shadow};
use mcpolicy_policy::resolve::package::Package;
use mcpolicy_policy::text::secret;
use mcpolicy_policy::{fix, resolve, snippet};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::{DIGEST, allowlist, catalogue, draft, findings, scan};

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Text with everything that some format or matcher treats specially.
fn awkward() -> impl Strategy<Value = String> {
    let pieces = [
        "a", "1.2", " ", "\"", "'", "\\", "\n", "\t", "#", ": ", ".*", "(x|y)", "[", "]", "{", "}",
        "^", "%", "&", "<!--", "é", "\u{2028}", "---", "'''", "true",
    ];
    vec(select(pieces.to_vec()), 0..5).prop_map(|pieces| pieces.concat())
}

fn approvable() -> impl Strategy<Value = Value> {
    let launchers = vec![
        vec!["npx", "-y", "@s/a@1.2.3"],
        vec!["npx", "-y", "@s/a@1.2.4"],
        vec!["uvx", "b==1.0"],
        vec!["docker", "run", "-i", "IMAGE"],
        vec!["/opt/c"],
    ];
    let value = prop_oneof![3 => awkward(), 1 => Just("${A_TOKEN}".to_owned()), 1 => Just("${MAYBE:-}".to_owned()), 1 => Just("x-${PART}".to_owned())];
    let argument = prop_oneof![6 => awkward(), 1 => Just("--dir=${DIR}".to_owned())];
    let local = (
        select(launchers),
        vec(argument, 0..3),
        vec(value.clone(), 0..3),
        any::<bool>(),
    )
        .prop_map(|(launcher, args, values, limited)| {
            let words = launcher[1..]
                .iter()
                .map(|word| word.replace("IMAGE", &format!("team/d@{DIGEST}")))
                .chain(args);
            let env: Value = values
                .into_iter()
                .enumerate()
                .map(|(at, value)| (format!("V{at}"), value))
                .collect();
            let mut entry =
                json!({ "command": launcher[0], "args": words.collect::<Value>(), "env": env });
            if limited {
                entry["tools"] = json!(["get.item"]);
                entry["sandbox"] = json!({ "filesystem": { "denyRead": ["~/.ssh"] } });
            }
            entry
        });
    let urls = vec![
        "https://h.example/mcp",
        "https://h.example/a+b(c)?x=1.2&y=[z]",
        "https://h.example/mcp?p=${PROJECT}",
        "pipe:///pipe/a",
    ];
    let remote = (select(urls), select(vec!["http", "sse"]), proptest::option::of(value))
        .prop_map(|(url, kind, header)| json!({ "type": kind, "url": url, "headers": header.map(|value| json!({ "X-Note": value })) }));
    prop_oneof![3 => local, 1 => remote]
        .prop_filter("approvable", |entry| draft(entry).problems.is_empty())
}

fn approved() -> impl Strategy<Value = Vec<(&'static str, Value)>> {
    vec(
        (
            select(vec!["a", "b-2", "true", "7", "command"]),
            approvable(),
        ),
        0..5,
    )
}

/// Pieces of every syntax that is parsed, in any order.
fn noise() -> impl Strategy<Value = String> {
    let pieces = r#"{ } [ ] " ' : , \ ${ $( ` env: :- @ = / // # * &a *a --- - -- -e -c -p -v -m é 😀 % ; | ( ) < > 0 1.2.3 npx uvx uv run docker sh cmd /c env pwsh dnx go op mise wsl deno npm: git+ mcp-remote mcp-proxy supergateway --stdio --with https:// pkg:npm/ mcpServers command args --token Bearer registry"#;
    let pieces: Vec<_> = pieces
        .split(' ')
        .chain([" ", " ", " ", "\n", "\r\n"])
        .collect();
    vec(select(pieces), 0..14).prop_map(|pieces| pieces.concat())
}

fn render(client: &clients::Client, allowlist: &Allowlist, inputs: bool) -> String {
    client.render(
        &client
            .select(allowlist, &[], ConfigOptions { inputs })
            .unwrap(),
    )
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn any_approved_set_renders_to_configs_that_pass_and_policies_that_parse(servers in approved(), inputs: bool) {
        let allowlist = allowlist(&servers);
        for client in clients::ALL {
            let text = render(client, &allowlist, inputs);
            prop_assert_eq!(scan(&allowlist, Format::of(client), &text), [], "{}: {}", client.id, text);
            let written = client.select(&allowlist, &[], ConfigOptions::default()).unwrap().entries.len();
            prop_assert_eq!(Config::parse(&text, Format::of(client)).unwrap().contents().servers.len(), written);
            for file in client.policy_files {
                let document = file.document(&allowlist, Os::Windows);
                let installed = file.install("", &[], &document).unwrap().text;
                prop_assert!(file.holds(&installed, &[], &document), "{}", installed);
            }
            prop_assert!(Os::ALL.iter().all(|os| managed::outputs(client, &allowlist, *os).is_ok()));
        }
    }

    #[test]
    fn fixing_twice_is_fixing_once(old in approved(), new in approved()) {
        let (old, new) = (allowlist(&old), allowlist(&new));
        for client in clients::ALL {
            let run = |text: &str| fix::fix(text, Format::of(client), &new, Context::bare(client));
            let before = render(client, &old, false);
            let once = run(&before).map_err(|error| TestCaseError::fail(format!("{error}: {before}")))?;
            let twice = run(&once.text).unwrap();
            prop_assert_eq!((&twice.text, twice.changes), (&once.text, Vec::new()));
        }
    }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn a_change_to_any_part_of_a_launch_is_noticed(entry in approvable(), part: Index, addition in "[a-z/?. ]") {
        let allowlist = allowlist(&[("a", entry)]);
        let written = (clients::vscode::CLIENT.write)(&allowlist.grants[0].release, ConfigOptions::default()).unwrap();
        let mut pointers = vec![if written.get("url").is_some() { "/url" } else { "/command" }.to_owned(), "/type".into()];
        pointers.extend((0..written["args"].as_array().map_or(0, Vec::len)).map(|at| format!("/args/{at}")));
        for group in ["env", "headers"] {
            pointers.extend(written[group].as_object().into_iter().flatten().map(|(name, _)| format!("/{group}/{name}")));
        }
        let mut changed = written.clone();
        let text = changed.pointer_mut(part.get::<String>(&pointers)).unwrap();
        *text = format!("{}{addition}", text.as_str().unwrap()).into();
        prop_assert_eq!(findings(&allowlist, "vscode", "a", &written), []);
        prop_assert!(findings(&allowlist, "vscode", "a", &changed).iter().any(|finding| finding.is_error()), "{}", changed);
    }

    #[test]
    fn a_release_written_as_an_entry_is_the_same_release(entry in approvable()) {
        let spec = draft(&entry).spec;
        let again = draft(&spec.to_entry());
        prop_assert_eq!((again.spec, again.problems), (spec, Vec::new()));
    }

    #[test]
    fn no_parser_panics(text in noise(), words in vec(noise(), 1..6)) {
        let allowlist = allowlist(&catalogue()[..1]);
        for (path, opening) in [(".mcp.json", "{\"mcpServers\":"), (".codex/config.toml", "mcp_servers."), ("a.agent.md", "---\nmcp-servers: ")] {
            let (format, text) = (Format::at(path).unwrap(), format!("{opening}{text}"));
            prop_assert!(scan(&allowlist, format, &text).iter().all(|finding| finding.span.start <= text.len()));
            let _ = fix::fix(&text, format, &allowlist, Context::bare(format.client));
        }
        let split: Vec<_> = text.split(' ').chain(words.iter().map(String::as_str)).collect();
        for entry in [json!({ "command": split[0], "args": split[1..], "env": { "PATH": text } }), json!({ "url": format!("{text}x") })] {
            prop_assert!(findings(&allowlist, "portable", "a", &entry).iter().any(|finding| finding.is_error()));
            draft(&entry);
        }
        for launcher in ["npx", "uvx", "docker run", "sh -c", "cmd /c", "pwsh", "env", "dnx", "go run", "deno", "python", "mcp-proxy"] {
            resolve::command(launcher.split(' ').chain(words.iter().map(String::as_str)), []).summary();
        }
        for (name, _) in shadow::FILES {
            shadow::read(name, &text);
        }
        let _ = (snippet::read(&text), Package::from_purl(&text), secret::mask(&text), secret::find("TOKEN", &text));
    }
}
