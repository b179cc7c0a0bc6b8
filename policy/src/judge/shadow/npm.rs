//! npm's own files: its settings, a manifest and a lockfile.

use super::{Effect, Shadow};
use crate::read::document::Node;
use crate::resolve::package::{Ecosystem, split_version};
use crate::resolve::variables;
use crate::text::Span;

/// The settings of npm, pnpm and Yarn that have no say in where a package comes from or what runs it.
const HARMLESS: &str = "_auth _authtoken _password access all allow-same-version always-auth audit audit-level \
    auth-type auto-install-peers before bin-links block-exotic-subdeps ca cafile cert certfile child-concurrency color \
    commit-hooks confirm-modules-purge dedupe-direct-deps dedupe-injected-deps dedupe-peer-dependents depth email \
    enable-pre-post-scripts engine-strict extend-node-path fetch-retries fetch-retry-factor fetch-retry-maxtimeout \
    fetch-retry-mintimeout fetch-timeout force foreground-scripts format-package-lock frozen-lockfile fund git-checks \
    git-tag-version hoist hoist-pattern hoist-workspace-packages ignore-dep-scripts ignore-engines ignore-scripts \
    ignore-workspace-cycles ignore-workspace-root-check include include-workspace-root inject-workspace-packages \
    install-links install-strategy json key keyfile legacy-bundling legacy-peer-deps link-workspace-packages lockfile \
    lockfile-include-tarball-url lockfile-version loglevel logs-max long manage-package-manager-versions maxsockets message \
    min-release-age minimum-release-age minimum-release-age-exclude network-concurrency network-timeout no-proxy \
    node-linker noproxy offline omit omit-lockfile-registry-resolved only-built-dependencies optional package-import-method \
    package-lock package-lock-only package-manager-strict package-manager-strict-version prefer-dedupe \
    prefer-frozen-lockfile prefer-offline prefer-online prefer-workspace-packages production progress provenance \
    public-hoist-pattern publish-branch recursive-install reporter resolution-mode resolve-peers-from-workspace-root \
    save save-dev save-exact save-prefix save-workspace-protocol scope scripts-prepend-node-path send-metrics \
    shamefully-hoist shared-workspace-lockfile shell-emulator shrinkwrap side-effects-cache sign-git-commit sign-git-tag \
    stream strict-dep-builds strict-peer-dependencies strict-peer-deps strict-ssl symlink tag tag-version-prefix timing \
    unicode unsafe-perm update-notifier use-node-version username verify-deps-before-run verify-store-integrity \
    workspace-concurrency workspaces-update yes save-peer save-optional save-prod ignore-compatibility-db \
    virtual-store-dir-max-length peers-suffix-max-length modules-cache-max-age";

/// Those that are known to have one.
const HARMFUL: &str = "prefix userconfig globalconfig node-options script-shell package call git node-gyp pnpmfile \
    global-pnpmfile proxy https-proxy";

fn is_harmless(key: &str) -> bool {
    // Those that begin with an index's address say how to sign in there.
    key.starts_with("//")
        || key.starts_with("init-")
        || key.starts_with("init.")
        || HARMLESS.split(' ').any(|known| {
            known.eq_ignore_ascii_case(&key.replace('_', "-")) || known.eq_ignore_ascii_case(key)
        })
}

/// Each package that a lockfile takes from somewhere. npx starts one that is installed, and `npm ci`
/// installs from there.
pub(super) fn lockfile(root: &Node, add: &mut impl FnMut(Span, &str, Effect)) {
    let groups = ["packages", "dependencies"]
        .into_iter()
        .filter_map(|key| root.get(key));
    for package in groups.flat_map(Node::members) {
        let text = |key| package.node.get(key).and_then(Node::as_str);
        let folder = package
            .key
            .strip_prefix("node_modules/")
            .unwrap_or(&package.key);
        let Some(source) = text("resolved").filter(|_| !folder.contains("node_modules/")) else {
            continue;
        };
        let (name, version) = (text("name").unwrap_or(folder), text("version"));
        let file = format!(
            "/{name}/-/{}-{}.tgz",
            name.rsplit('/').next().unwrap_or(name),
            version.unwrap_or_default()
        );
        let effect = match source
            .strip_suffix(&file)
            .filter(|index| index.starts_with("http"))
        {
            Some(index) => Effect::Locked {
                name: name.into(),
                version: version.unwrap_or_default().into(),
                index: index.into(),
            },
            None if package.node.get("link").is_some() => Effect::Local(source.into()),
            None => Effect::Replaces {
                name: name.into(),
                version: version.and_then(|it| Ecosystem::Npm.exact(it)),
            },
        };
        add(package.key_span, &package.key, effect);
        if name != folder {
            add(
                package.key_span,
                &package.key,
                Effect::Replaces {
                    name: folder.into(),
                    version: None,
                },
            );
        }
    }
}

pub(super) fn npmrc(text: &str) -> Vec<Shadow> {
    let unquote = |text: &str| {
        let text = text.trim();
        let text = text
            .strip_prefix('\'')
            .and_then(|text| text.strip_suffix('\''))
            .unwrap_or(text);
        serde_json::from_str(text).unwrap_or_else(|_| {
            text.split([';', '#'])
                .next()
                .unwrap_or_default()
                .trim()
                .to_owned()
        })
    };
    let lines = text
        .lines()
        .zip(1..)
        .flat_map(|(line, number)| line.split('\r').map(move |line| (line, number)));
    let settings: Vec<(usize, String, String)> = lines
        .filter(|(line, _)| !line.trim_start().starts_with([';', '#']))
        .filter_map(|(line, number)| {
            line.split_once('=')
                .map(|(key, value)| (number, unquote(key), unquote(value)))
        })
        .collect();
    let skips_tls = settings.iter().any(|(_, key, value)| {
        matches!(&**key, "ca" | "ca[]" | "cafile") || (key == "strict-ssl" && value == "false")
    });
    let shadow = |(line, key, value): (usize, String, String)| {
        let effect = match key.trim_end_matches("[]") {
            "registry" => Effect::Index {
                scope: None,
                url: value,
            },
            key if key.starts_with('@') && key.ends_with(":registry") => Effect::Index {
                scope: key.split(':').next().map(str::to_owned),
                url: value,
            },
            "node-options" if !variables::node_options_add_code(&value) => return None,
            "cache" | "cache-dir" | "store-dir" => Effect::Cache(value),
            "proxy" | "https-proxy" if !skips_tls => return None,
            key if key.is_empty() || is_harmless(key) => return None,
            // npm expands variables in keys too.
            key if key.contains("${") || key.starts_with("node-mirror:") => Effect::Code,
            key if HARMFUL.split_whitespace().any(|known| known == key) => Effect::Code,
            _ => Effect::Unknown,
        };
        Some(Shadow { line, key, effect })
    };
    settings.into_iter().filter_map(shadow).collect()
}

pub(super) fn manifest(root: &Node, add: &mut impl FnMut(Span, &str, Effect)) {
    let replaces = |name: &str| Effect::Replaces {
        name: name.into(),
        version: None,
    };
    let groups = [
        "dependencies",
        "devDependencies",
        "optionalDependencies",
        "peerDependencies",
        "overrides",
        "resolutions",
    ];
    let groups = groups
        .iter()
        .filter_map(|group| root.get(group))
        .chain(root.at(&["pnpm", "overrides"]));
    for dependency in groups.flat_map(Node::members) {
        let spec = dependency
            .node
            .as_str()
            .or_else(|| dependency.node.get(".")?.as_str())
            .unwrap_or_default();
        let name = split_version(dependency.key.trim_start_matches("**/")).0;
        let is_itself = spec
            .strip_prefix("npm:")
            .is_some_and(|target| split_version(target).0 == name);
        let is_elsewhere =
            spec.contains([':', '/']) || spec.starts_with('.') || spec.ends_with(".tgz");
        if is_elsewhere && !is_itself && !spec.starts_with("catalog:") {
            add(dependency.key_span, &dependency.key, replaces(name));
        }
        // npx goes by the name that an installed package gives itself, not by its key.
        let path = spec.trim_start_matches("file:").trim_start_matches("link:");
        if is_elsewhere && !path.contains(':') {
            add(
                dependency.key_span,
                &dependency.key,
                Effect::Local(path.into()),
            );
        }
    }
    let workspaces = root
        .get("workspaces")
        .map(|it| it.get("packages").unwrap_or(it));
    for folders in workspaces.iter().flat_map(|it| it.items()) {
        add(
            folders.span,
            "workspaces",
            Effect::Local(folders.as_str().unwrap_or_default().into()),
        );
    }
    let Some(bin) = root.member("bin") else {
        return;
    };
    for command in bin.node.members() {
        add(
            command.key_span,
            "bin",
            replaces(split_version(&command.key).0),
        );
    }
    if let Some(name) = root.get("name").and_then(Node::as_str) {
        let version = root
            .get("version")
            .and_then(Node::as_str)
            .and_then(|it| Ecosystem::Npm.exact(it));
        add(
            bin.key_span,
            "bin",
            Effect::Replaces {
                name: name.into(),
                version,
            },
        );
    }
}
