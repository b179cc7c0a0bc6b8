//! Environment variables that change what a launcher runs.

use super::flags::among;
use super::{Fetcher, local};
use crate::text::template;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Names a package index.
    Index,
    /// Adds code, or settings that could.
    Code,
    /// Changes where programs are found or whom they trust, which a reviewer should see.
    Lookup,
}

const CODE: &str = "NPM_CONFIG_NODE_OPTIONS NPM_CONFIG_SCRIPT_SHELL PYTHONPATH PYTHONHOME DOTNET_STARTUP_HOOKS GOFLAGS";
const LOADER_CODE: &str = "LD_PRELOAD LD_AUDIT DYLD_INSERT_LIBRARIES BASH_ENV";
const FOLDERS: &str = "NODE_PATH LD_LIBRARY_PATH DYLD_LIBRARY_PATH HOME USERPROFILE XDG_CONFIG_HOME XDG_CACHE_HOME \
    DOCKER_CONFIG NPM_CONFIG_CACHE NPM_CONFIG_PREFIX UV_CACHE_DIR UV_TOOL_DIR";
const LOOKUP: &str = "PATH DOCKER_HOST DOCKER_CONTEXT CONTAINER_HOST GOSUMDB GONOSUMDB HTTPS_PROXY NODE_EXTRA_CA_CERTS \
    NODE_TLS_REJECT_UNAUTHORIZED SSL_CERT_FILE";
const NODE_LOADERS: &str = "-r --require --import --loader --experimental-loader --env-file --env-file-if-exists \
    --experimental-config-file --experimental-default-config-file --snapshot-blob --openssl-config";

/// Whether Node, given these options, loads other code first.
pub fn node_options_add_code(options: &str) -> bool {
    // Node drops quotes and escapes wherever they stand, so `--"require"` counts.
    let plain = options.replace(['"', '\\'], "").replace('_', "-");
    let loads = |word: &str| among(NODE_LOADERS, word.split('=').next().unwrap_or_default());
    template::has_reference(options) || plain.split_whitespace().any(loads)
}

/// Whether a variable makes a launcher look for code, or for its own settings, in the working
/// directory.
pub(super) fn finds_code_here(name: &str, value: &str) -> bool {
    among(FOLDERS, &name.to_ascii_uppercase()) && has_relative_directory(value)
}

/// Whether some value of this variable could make some launcher, runtime or tool run other code.
pub fn may_load_code(name: &str) -> bool {
    const STARTS: &str = "NPM_ PNPM_ YARN_ BUN_ DENO_ UV_ PIP_ PIPX_ PYTHON LD_ DYLD_ DOTNET_ COREPACK_ JAVA_ JDK_ _JAVA_ RUBY PERL \
        GIT_SSH GIT_CONFIG GIT_EXEC NUGET_ XDG_ OPENSSL_ SSL_ CARGO_ DOCKER_ CONTAINERS_ GEM_ BUNDLE_ MISE_ VIRTUAL_ENV";
    const NAMES: &str = "ENV SHELL COMSPEC CLASSPATH ZDOTDIR PREFIX DESTDIR APPDATA LOCALAPPDATA TMPDIR TEMP TMP \
        PATHEXT HTTP_PROXY ALL_PROXY GOENV GOMODCACHE GOCACHE GOPATH GOROOT GOBIN GOTOOLCHAIN GOWORK GOPRIVATE GOINSECURE";
    let upper = name.to_ascii_uppercase();
    STARTS.split(' ').any(|start| upper.starts_with(start))
        || among(NAMES, &upper)
        || (upper.starts_with("NODE_") && upper != "NODE_ENV")
        || Fetcher::ALL
            .iter()
            .any(|it| effect(name, "${X}", Some(*it)).is_some())
}

/// What a variable does to a launch by this fetcher.
pub fn effect(name: &str, value: &str, fetcher: Option<Fetcher>) -> Option<Effect> {
    use Fetcher::*;
    if value.is_empty() {
        return None;
    }
    // Windows and npm ignore the case of a name.
    let name = name.to_ascii_uppercase().replace('-', "_");
    let setting = name.strip_prefix("NPM_CONFIG_").or(name
        .strip_prefix("PNPM_CONFIG_")
        .filter(|_| fetcher == Some(Pnpm)));
    let (index, settings_file) = match fetcher {
        Some(Npm | Pnpm | Yarn | Bun | Deno) => (
            setting.is_some_and(|setting| setting == "REGISTRY" || setting.ends_with(":REGISTRY"))
                || (fetcher == Some(Yarn) && name == "YARN_NPM_REGISTRY_SERVER")
                || (fetcher == Some(Bun) && name == "BUN_CONFIG_REGISTRY"),
            setting.is_some_and(|setting| {
                among(
                    "USERCONFIG GLOBALCONFIG NODE_OPTIONS SCRIPT_SHELL PACKAGE CALL GIT NODE_GYP",
                    setting,
                )
            }),
        ),
        Some(Uvx | UvRun | Pipx) => (
            among(
                "UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL UV_FIND_LINKS",
                &name,
            ) || (fetcher == Some(Pipx)
                && among("PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_FIND_LINKS", &name)),
            among("UV_CONFIG_FILE UV_OVERRIDE UV_ENV_FILE", &name)
                || (fetcher == Some(Pipx) && name == "PIP_CONFIG_FILE"),
        ),
        Some(Go) => (name == "GOPROXY", false),
        Some(Container | Dotnet) | None => (false, false),
    };
    let adds_code = among(CODE, &name) || (name == "NODE_OPTIONS" && node_options_add_code(value));
    if index {
        Some(Effect::Index)
    } else if settings_file
        || among(LOADER_CODE, &name)
        || (adds_code && fetcher != Some(Container))
        || (name == "PATH" && has_relative_directory(value))
    {
        Some(Effect::Code)
    } else {
        (among(LOOKUP, &name) || among(FOLDERS, &name)).then_some(Effect::Lookup)
    }
}

fn has_relative_directory(path: &str) -> bool {
    let is_machine_wide = |name: &str| {
        among(
            "PATH HOME USERHOME USERPROFILE APPDATA LOCALAPPDATA",
            &name.to_ascii_uppercase(),
        )
    };
    let path = template::replace(path, |reference| {
        Some(
            if is_machine_wide(reference.name) {
                "/"
            } else {
                "."
            }
            .into(),
        )
    });
    let separator = if path.contains(';') || path.get(1..3) == Some(":\\") {
        ';'
    } else {
        ':'
    };
    path.trim_end_matches(';')
        .split(separator)
        .any(|directory| !local::is_absolute(directory) && !directory.starts_with('%'))
}
