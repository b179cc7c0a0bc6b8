//! OpenAI Codex CLI.

use base64::Engine;
use serde_json::{Map, Value as Json, json};

use super::PerOs;
use super::interface::Enforced::{No, Partly, Yes};
use super::interface::managed::{PolicyFile, require_types};
use super::interface::mdm::Mdm;
use super::interface::{
    Client, ConfigOptions, Enforcement, Layout, LeftOut, Os, PLACEHOLDER, USUAL,
};
use super::shared::one_identity::{self, Pattern};
use super::shared::write::{Builder, NO_SSE, bearer_variable, oauth, some, transport};
use crate::allowlist::{Allowlist, Grant};
use crate::read::Meaning::{self, Extra};
use crate::read::Role;
use crate::read::document::{Member, Syntax};
use crate::release::choices::pieces;
use crate::release::{Launch, Release, Transport};
use crate::text::template::{self, Dialect};

pub static CLIENT: Client = Client {
    id: "codex",
    title: "Codex",
    layouts: &[Layout {
        syntax: Syntax::Toml,
        ..Layout::json(
            &[".codex/config.toml", ".codex/agents/**/*.toml"],
            &[&["mcp_servers"]],
        )
    }],
    file_name: "config.toml",
    project_file: Some(".codex/config.toml"),
    user_file: Some(PerOs::all(".codex/config.toml")),
    other_user_files: &[".codex/agents/*.toml"],
    plugin_folders: &[".codex/plugins/cache/*/*/*"],
    own_keys: &[
        ("env_vars", Meaning::ForwardedEnv),
        ("http_headers", Meaning::Headers),
        ("env_http_headers", Meaning::ForwardedHeaders),
        ("bearer_token_env_var", Meaning::BearerVariable),
        ("http_headers_helper", Extra(Role::HeaderHelper)),
        (
            "default_tools_approval_mode",
            Extra(Role::SkipsConfirmation),
        ),
        ("scopes", Extra(Role::OAuth)),
        ("enabled_tools", Extra(Role::AllowedTools)),
        ("disabled_tools", Extra(Role::DeniedTools)),
        (
            "tool_timeout_sec",
            Extra(Role::Timeout {
                is_for_startup: false,
                unit_ms: 1000,
            }),
        ),
        (
            "startup_timeout_sec",
            Extra(Role::Timeout {
                is_for_startup: true,
                unit_ms: 1000,
            }),
        ),
        ("startup_timeout_ms", Extra(Role::STARTUP_TIMEOUT_MS)),
        ("required", Extra(Role::Label)),
        ("oauth_resource", Extra(Role::Label)),
        ("supports_parallel_tool_calls", Extra(Role::Label)),
    ],
    moved_by: &[(".codex/", "CODEX_HOME")],
    skips_confirmation,
    dialect: Dialect::Literal,
    fills_parameters: true,
    on_written_secret: "rotate it, and name its variable in `env_vars`, `env_http_headers` or `bearer_token_env_var`",
    launch_keys: &[
        "command",
        "args",
        "env",
        "env_vars",
        "url",
        "http_headers",
        "env_http_headers",
        "bearer_token_env_var",
    ],
    matches_names: true,
    write,
    admits,
    policy_files: &[&REQUIREMENTS, &MANAGED_CONFIG],
    enforcement: Enforcement {
        version: Yes,
        arguments: Yes,
        environment: No,
        tools: Partly,
        two_versions: Partly,
    },
    gaps: &[
        "It does not compare variables, headers, `cwd` or a header helper, and it has no deny list.",
        "It holds one launch for a name: two releases are allowed together only if one argument differs.",
        "It fills in no parameter. Such a server is written switched off, for the user to put in a value.",
        "Tool limits are forced by `managed_config.toml`, which starts that server for everyone; optional servers have them only as a default.",
    ],
    is_tested: true,
    ..USUAL
};

fn can_run(release: &Release) -> bool {
    write(release, ConfigOptions::default()).is_ok()
}

fn admits(allowlist: &Allowlist, grant: &Grant, spelling: &Launch) -> Result<(), LeftOut> {
    let is_other_choice = grant.release.spec.choices.widen() && spelling != grant.release.launch();
    if allowlist.is_enforced() && is_other_choice && is_forced(grant) {
        return Err(
            "it forces tool limits with the usual spelling, which takes the place of any other",
        );
    }
    one_identity::admits(allowlist, grant, spelling, can_run)
}

/// Whether `managed_config.toml` defines this grant's server, if it is the current one.
fn is_forced(grant: &Grant) -> bool {
    let release = &grant.release;
    !grant.optional && release.spec.limits.limit_tools() && !release.launch().has_parameter()
}

fn skips_confirmation(member: &Member) -> Option<bool> {
    match &*member.key {
        "default_tools_approval_mode" => Some(!matches!(
            member.node.as_str(),
            Some("prompt" | "writes" | "auto")
        )),
        // `[mcp_servers.NAME.tools.TOOL]` tables.
        "tools" => {
            let mut modes = member
                .node
                .members()
                .iter()
                .filter_map(|tool| tool.node.get("approval_mode"));
            Some(modes.any(|mode| mode.as_str() == Some("approve")))
        }
        _ => None,
    }
}

/// Codex expands nothing: a secret travels by the name of its variable.
fn write(release: &Release, _: ConfigOptions) -> Result<Json, LeftOut> {
    let parameters = || release.spellings().iter().flat_map(Launch::parameters);
    if parameters().any(|it| release.spec.secrets.contains(it.name))
        || release.has_parameter_in_code()
    {
        return Err(
            "it fills in no variables, and this parameter is a secret or has a say in the code",
        );
    }
    let entry = Builder::over_http(release, Dialect::Literal)?
        .target("url")
        .with("enabled", release.launch().has_parameter().then_some(false))
        .with("http_headers_helper", release.spec.header_helper.clone());
    let (mut fixed, mut named, mut bearer) = (Map::new(), Map::new(), None);
    for (name, value) in release.launch().values() {
        match (
            template::whole(value),
            bearer_variable(name, value).filter(|_| release.launch().url().is_some()),
        ) {
            (_, Some(variable)) => bearer = Some(variable),
            (Some(reference), _) => drop(named.insert(name.clone(), reference.name.into())),
            _ if template::has_reference(value) => {
                return Err("it cannot put a variable inside other text");
            }
            _ => drop(fixed.insert(name.clone(), value.as_str().into())),
        }
    }
    let oauth = oauth(release, Dialect::Literal);
    let entry = match transport(release) {
        Some(Transport::Sse) => return Err(NO_SSE),
        Some(Transport::Http) => entry
            .with("bearer_token_env_var", bearer)
            .with("http_headers", fixed)
            .with("env_http_headers", named)
            .with("scopes", some(&oauth.scopes))
            .with(
                "oauth",
                json!({ "client_id": oauth.client_id, "callback_port": oauth.callback_port }),
            ),
        None => entry
            .with("env_vars", some(&named.keys().cloned().collect::<Vec<_>>()))
            .with("env", fixed),
    };
    let limits = &release.spec.limits;
    let seconds =
        |milliseconds: Option<u32>| milliseconds.map(|milliseconds| milliseconds.div_ceil(1000));
    Ok(entry
        .with("enabled_tools", limits.allowed_tools.clone())
        .with("disabled_tools", some(&limits.denied_tools))
        .with("startup_timeout_sec", seconds(limits.startup_timeout_ms))
        .with("tool_timeout_sec", seconds(limits.timeout_ms))
        .finish())
}

fn base64_value(key: &str, text: &str) -> Map<String, Json> {
    Map::from_iter([(
        key.into(),
        base64::engine::general_purpose::STANDARD
            .encode(text)
            .into(),
    )])
}

static REQUIREMENTS: PolicyFile = PolicyFile {
    name: "requirements.toml",
    client: "codex",
    paths: PerOs {
        linux: Some("/etc/codex/requirements.toml"),
        macos: Some("/etc/codex/requirements.toml"),
        windows: Some(r"C:\ProgramData\OpenAI\Codex\requirements.toml"),
    },
    syntax: Syntax::Toml,
    content: requirements,
    owned: &["mcp_servers", "plugins"],
    finish: |file| {
        require_types(
            file,
            "object: features; boolean: features.*; array: allowed_approval_policies allowed_sandbox_modes",
        )
    },
    mdm: Some(Mdm {
        domain: "com.openai.codex",
        registry_key: None,
        values: |_, text, _| base64_value("requirements_toml_base64", text),
    }),
    ..PolicyFile::JSON
};

fn matcher<'g>(pattern: &Pattern<'g>, values: &[&'g str]) -> Json {
    match values {
        [value] if pieces(value, pattern.is_url).len() == 1 => {
            json!({ "match": "exact", "value": value })
        }
        _ => {
            json!({ "match": "regex", "expression": pattern.regex(values, |blank, _| blank.regex().into()) })
        }
    }
}

/// Always the table form: `command = "npx"` would admit any package.
fn identity(pattern: &Pattern) -> Json {
    let mut matchers = pattern.words.iter().map(|values| matcher(pattern, values));
    match (pattern.is_url, matchers.next().unwrap_or_default()) {
        (true, url) if url["match"] == "exact" => json!({ "url": url["value"] }),
        (true, url) => json!({ "url": url }),
        (false, _) => {
            json!({ "command": { "executable": pattern.words[0][0], "args": matchers.collect::<Json>() } })
        }
    }
}

fn requirements(allowlist: &Allowlist, _: Os) -> Map<String, Json> {
    let mut file = Map::new();
    if allowlist.is_enforced() {
        let identities = allowlist.servers().filter_map(|grants| {
            let pattern = Pattern::of(allowlist, grants, can_run)?;
            Some((
                grants[0].release.alias.clone(),
                json!({ "identity": identity(&pattern) }),
            ))
        });
        file.insert("mcp_servers".into(), identities.collect());
        // Plugins' servers escape the list until some plugin has a list of its own.
        file.insert(
            "plugins".into(),
            json!({ format!("{PLACEHOLDER}@{PLACEHOLDER}"): { "mcp_servers": {} } }),
        );
    }
    file.extend(
        allowlist
            .settings
            .locks
            .codex_plugins_off
            .then(|| ("features".into(), json!({ "plugins": false }))),
    );
    file
}

static MANAGED_CONFIG: PolicyFile = PolicyFile {
    name: "managed_config.toml",
    client: "codex",
    takes_extra_keys: false,
    paths: PerOs {
        linux: Some("/etc/codex/managed_config.toml"),
        macos: Some("/etc/codex/managed_config.toml"),
        windows: None,
    },
    syntax: Syntax::Toml,
    content: tool_limits,
    owned: &["mcp_servers.*"],
    own_definitions: &[&["mcp_servers"]],
    is_optional: true,
    mdm: Some(Mdm {
        domain: "com.openai.codex",
        registry_key: None,
        values: |_, text, _| base64_value("config_toml_base64", text),
    }),
    ..PolicyFile::JSON
};

/// Whole entries: tool lists alone would stop Codex for each user who has not configured that
/// server.
fn tool_limits(allowlist: &Allowlist, _: Os) -> Map<String, Json> {
    let limited = allowlist
        .current()
        .filter(|grant| allowlist.is_enforced() && is_forced(grant));
    let servers: Map<_, _> = limited
        .filter_map(|grant| {
            Some((
                grant.release.alias.clone(),
                write(&grant.release, ConfigOptions::default()).ok()?,
            ))
        })
        .collect();
    (!servers.is_empty())
        .then(|| ("mcp_servers".into(), servers.into()))
        .into_iter()
        .collect()
}
