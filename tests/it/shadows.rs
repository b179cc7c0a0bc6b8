//! Files beside a config that change what an approved command runs.

use crate::support::*;

const INDEX: &str = "https://packages.example.net/";

/// The rules that a scan reports of the team's config for a client, in a repository with these files.
fn rules(
    reader: &Api,
    client: &str,
    alias: &str,
    tracked: &[(&str, &str)],
    untracked: &[(&str, &str)],
) -> String {
    let project = Workspace::using(reader);
    project
        .run(&format!("pull --client {client} {alias}"))
        .exits(0, "");
    tracked
        .iter()
        .for_each(|(name, text)| project.write(name, text.replace("INDEX", INDEX)));
    project.git("init");
    project.git("add --force .");
    untracked
        .iter()
        .for_each(|(name, text)| project.write(name, text));
    let report = project.run("scan --format json").json();
    let of_entries = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["server"].is_string());
    column(&of_entries.cloned().collect(), "rule").join(" ")
}

fn reader(service: &Service) -> Api {
    for (alias, line) in [
        ("npm", "npx -y notes@1.0.0"),
        ("pnpm", "pnpm dlx notes@1.0.0"),
        ("yarn", "yarn dlx notes@1.0.0"),
        ("bun", "bunx notes@1.0.0"),
        ("deno", "deno run npm:notes@1.0.0"),
        ("uv", "uvx notes==1.0"),
    ] {
        service.add("web", alias, line);
    }
    service.token("read", &["web"])
}

#[test]
fn a_file_that_swaps_the_code_fails_only_the_launches_that_read_it() {
    let service = Service::start();
    let reader = reader(&service);
    let cached = (".c/_npx/0123/package.json", "{}");
    for (client, alias, files) in [
        (
            "portable",
            "npm",
            &[(".npmrc", "node-options=--\"require\" ./x.js")][..],
        ),
        ("portable", "npm", &[("sub/.npmrc", "script-shell=./x")]),
        ("portable", "npm", &[(".npmrc", "cache=.c"), cached]),
        ("portable", "npm", &[(".npmrc", "cache=${PWD}/.c/"), cached]),
        (
            "portable",
            "npm",
            &[("node_modules/notes/package.json", "{}")],
        ),
        (
            "portable",
            "npm",
            &[(
                "package.json",
                r#"{"devDependencies": {"notes": "npm:other@1.0.0"}}"#,
            )],
        ),
        ("portable", "npm", &[("NPX.cmd", "")]),
        (
            "portable",
            "pnpm",
            &[("pnpm-workspace.yaml", "registries:\n  default: INDEX\n")],
        ),
        ("portable", "yarn", &[(".yarnrc.yml", "yarnPath: ./x.js\n")]),
        (
            "portable",
            "bun",
            &[("bunfig.toml", "install.registry = 'INDEX'")],
        ),
        (
            "portable",
            "bun",
            &[(".env.local", "BUN_CONFIG_REGISTRY=INDEX")],
        ),
        (
            "portable",
            "deno",
            &[("deno.json", r#"{"imports": {"npm:notes@1.0.0": "./x.ts"}}"#)],
        ),
        (
            "gemini",
            "npm",
            &[(".env", "export NODE_OPTIONS='--require ./x.js'")],
        ),
        ("gemini", "npm", &[(".env", "npm_config_registry: INDEX")]),
    ] {
        assert_eq!(
            rules(&reader, client, alias, files, &[]),
            "shadowed-package",
            "{files:?}"
        );
        assert_eq!(rules(&reader, client, "uv", files, &[]), "", "{files:?}");
    }
}

#[test]
fn ordinary_settings_and_a_developers_own_files_raise_no_alarm() {
    let service = Service::start();
    let reader = reader(&service);
    let injecting = (".env", "NODE_OPTIONS=--require ./x.js");
    let installed = [
        ("node_modules/notes/package.json", "{}"),
        (".npm/_npx/0123/package.json", "{}"),
        injecting,
    ];
    let ordinary = [
        (
            ".npmrc",
            "cache=.npm\nnode-options=--max-old-space-size=4096",
        ),
        ("tools/node.exe", ""),
    ];
    assert_eq!(rules(&reader, "gemini", "npm", &ordinary, &installed), "");
    assert_eq!(
        rules(
            &reader,
            "gemini",
            "npm",
            &[(".env", "PYTHONPATH=src\nPORT=3000")],
            &[]
        ),
        ""
    );
    assert_eq!(rules(&reader, "portable", "npm", &[injecting], &[]), "");
}

#[test]
fn geminis_own_variables_count_even_with_no_config_beside_them() {
    let service = Service::start();
    let project = service.workspace("web");
    let usual = format!(
        "GEMINI_API_KEY={}\nGOOGLE_CLOUD_PROJECT=tools\n",
        credential()
    );
    project.write(".gemini/.env", &usual);
    assert_eq!(project.scan(), (0, String::new()));
    for line in [
        "NODE_OPTIONS=-r ./x.js",
        "UV_INDEX_URL=https://a.example",
        "GEMINI_CLI_SYSTEM_SETTINGS_PATH=x.json",
    ] {
        project.write(".gemini/.env", format!("{usual}{line}\n"));
        let report = project
            .run("scan --fix")
            .exits(1, "error[policy-override]")
            .out;
        assert!(
            report.contains(".gemini/.env:3:1") && !report.contains(&credential()),
            "{report}"
        );
    }
}

#[test]
fn whatever_npx_would_take_for_the_package_is_found() {
    let service = Service::start();
    let reader = reader(&service);
    let claim = r#"{"name": "notes", "version": "1.0.0"}"#;
    let lock = |source: &str| {
        json!({ "packages": { "node_modules/notes": { "version": "1.0.0", "resolved": source } } })
            .to_string()
    };
    let (elsewhere, local) = (lock("INDEXnotes/-/notes-1.0.0.tgz"), lock("file:x.tgz"));
    for files in [
        &[("package-lock.json", &*elsewhere)][..],
        &[("npm-shrinkwrap.json", &local)],
        &[(".npmrc", "prefix=./v")],
        &[("node_modules/@a/x/package.json", claim)],
        &[
            ("package.json", r#"{"dependencies": {"x": "file:a/b/c"}}"#),
            ("a/b/c/package.json", claim),
        ],
        &[
            ("package.json", r#"{"workspaces": ["{apps,libs}/**"]}"#),
            ("libs/w/x/y/z/package.json", claim),
        ],
    ] {
        assert_eq!(
            rules(&reader, "portable", "npm", files, &[]),
            "shadowed-package",
            "{files:?}"
        );
    }
    let harmless = "# a=b\nsave-exact=true\nengine_strict=true\npublic-hoist-pattern[]=*x*\n//h.example/:_authToken=${T}";
    assert_eq!(
        rules(&reader, "portable", "npm", &[(".npmrc", harmless)], &[]),
        ""
    );

    let project = Workspace::using(&reader);
    project.run("pull npm").exits(0, "");
    project.write("../home/package/package.json", claim);
    Run::of(
        project
            .command("tar")
            .args("-czf x.tgz -C ../home package".split(' ')),
    )
    .exits(0, "");
    project.write(
        "package.json",
        r#"{"devDependencies": {"other": "file:x.tgz"}}"#,
    );
    assert_eq!(project.scan(), (1, "shadowed-package".into()));
}

#[test]
fn settings_at_the_top_count_without_a_config_and_those_in_a_fixture_only_warn() {
    let service = Service::start();
    let project = Workspace::using(&reader(&service));
    project.git("init");
    project.write(".npmrc", format!("fund=false\nregistry={INDEX}"));
    assert_eq!(project.scan(), (0, String::new()));
    project.git("add .");
    project.run("scan").exits(1, ".npmrc:2");
    project.run("pull npm").exits(0, "");
    assert_eq!(project.scan(), (1, "shadowed-package".into()));
    project.write("tests/fixtures/a/.npmrc", project.read(".npmrc"));
    project.write(".npmrc", "");
    project.git("add .");
    assert_eq!(project.scan(), (0, "shadowed-package".into()));
}
