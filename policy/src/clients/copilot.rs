//! GitHub Copilot: the CLI, the app, JetBrains, and VS Code through the same managed file.

use serde_json::{Map, Value as Json, json};

use super::PerOs;
use super::interface::Enforced::{No, Partly, Yes};
use super::interface::managed::{Output, PolicyFile, require_types};
use super::interface::mdm::{Mdm, Values};
use super::interface::{Client, ConfigOptions, Enforcement, Layout, LeftOut, Os, TeamTree, USUAL};
use super::shared::argv_lists::{self, ALLOWED, DENIED};
use super::shared::write::{Builder, oauth};
use crate::allowlist::Allowlist;
use crate::read::Meaning::Extra;
use crate::read::Role;
use crate::release::Release;
use crate::text::template::{Dialect, Spelling};

/// Copilot CLI blocks every server when its file is larger.
pub const SIZE_LIMIT: usize = 65_536;

pub static CLIENT: Client = Client {
    id: "copilot",
    title: "GitHub Copilot",
    layouts: &[Layout {
        flat: true,
        ..Layout::json(&["mcp-config.json", ".github/mcp.json"], &[&["mcpServers"]])
    }],
    file_name: "mcp-config.json",
    // `.github/mcp.json` is ignored as soon as a `.mcp.json` stands beside it.
    project_file: Some(".mcp.json"),
    user_file: Some(PerOs::all(".copilot/mcp-config.json")),
    other_user_files: &[".copilot/agents/*.md"],
    plugin_folders: &[".copilot/installed-plugins/*/*"],
    own_keys: &[
        ("oauthClientId", Extra(Role::OAuth)),
        ("oauthPublicClient", Extra(Role::Label)),
        ("oauthGrantType", Extra(Role::Label)),
        ("oidc", Extra(Role::Label)),
        ("deferTools", Extra(Role::Label)),
        ("filterMapping", Extra(Role::Label)),
    ],
    moved_by: &[(".copilot/", "COPILOT_HOME")],
    also_expands: &[Spelling::Bare],
    write,
    policy_files: &[&MANAGED_SETTINGS],
    team_tree: Some(TeamTree {
        folder: ".github-private",
        files: github_private,
    }),
    enforcement: Enforcement {
        version: Yes,
        arguments: Yes,
        environment: No,
        tools: Partly,
        two_versions: Yes,
    },
    gaps: &[
        "It does not compare variables, headers or the working directory.",
        "Allowed tools are a default in the config, which a developer can edit; denied tools do not reach it.",
        "The CLI follows a redirect to an unlisted URL, and the cloud agent on Actions ignores the lists.",
    ],
    is_tested: true,
    ..USUAL
};

fn write(release: &Release, _: ConfigOptions) -> Result<Json, LeftOut> {
    let limits = &release.spec.limits;
    Ok(Builder::new(release, Dialect::Portable)?
        .typed(Some("stdio"))
        .target("url")
        .values("env")?
        .with("oauthClientId", oauth(release, Dialect::Portable).client_id)
        .with(
            "tools",
            limits.allowed_tools.clone().unwrap_or(vec!["*".into()]),
        )
        .with("timeout", limits.timeout_ms)
        .finish())
}

pub static MANAGED_SETTINGS: PolicyFile = PolicyFile {
    name: "managed-settings.json",
    client: "copilot",
    paths: PerOs {
        linux: Some("/etc/github-copilot/managed-settings.json"),
        macos: Some("/Library/Application Support/GitHubCopilot/managed-settings.json"),
        windows: Some(r"C:\Program Files\GitHubCopilot\managed-settings.json"),
    },
    content,
    owned: &[ALLOWED, DENIED],
    denials: &[DENIED],
    finish,
    has_room_for,
    check_size,
    is_minified: true,
    on_byte_order_mark: Some("it has a byte-order mark, for which Copilot CLI blocks everything"),
    mdm: Some(Mdm {
        domain: "com.github.copilot",
        registry_key: Some(r"SOFTWARE\Policies\GitHubCopilot"),
        values: mdm_values,
    }),
    ..PolicyFile::JSON
};

fn content(allowlist: &Allowlist, os: Os) -> Map<String, Json> {
    let mut file = argv_lists::lists(allowlist, os, true);
    file.extend(locks(allowlist));
    file
}

fn locks(allowlist: &Allowlist) -> Map<String, Json> {
    let sandbox = json!({ "enabled": true, "failIfUnavailable": true, "allowBypass": false, "sandboxMcpServers": true });
    allowlist
        .settings
        .locks
        .copilot_sandbox
        .then(|| ("sandbox".into(), sandbox))
        .into_iter()
        .collect()
}

/// The bytes of a team's file without its deny list, in the largest form, which is that for
/// Windows.
pub fn size(allowlist: &Allowlist) -> usize {
    let mut others = allowlist
        .settings
        .extra_keys
        .get(CLIENT.id)
        .cloned()
        .unwrap_or_default();
    super::interface::managed::merge(&mut others, locks(allowlist), &[]);
    others.insert(ALLOWED.into(), Json::Null);
    let list = serde_json::to_vec(&argv_lists::allowed(allowlist, Os::Windows, true))
        .map_or(0, |bytes| bytes.len());
    Json::from(others).to_string().len() - "null".len() + list
}

fn has_room_for(allowlist: &Allowlist) -> Result<(), String> {
    match size(allowlist) {
        ..=SIZE_LIMIT => Ok(()),
        size => Err(format!(
            "Copilot's managed settings for `{}` would have {size} bytes, and past {SIZE_LIMIT} Copilot CLI blocks every server; \
                retire old releases, grant to fewer teams, or take Copilot and VS Code off the clients in the settings",
            allowlist.team
        )),
    }
}

fn check_size(size: usize) -> Result<(), String> {
    if size > SIZE_LIMIT {
        return Err(format!(
            "it has {size} bytes, and Copilot CLI blocks every server past {SIZE_LIMIT}"
        ));
    }
    Ok(())
}

fn has_overridable(value: &Json) -> bool {
    value.as_object().is_some_and(|members| {
        members.contains_key("overridable") || members.values().any(has_overridable)
    })
}

/// Refuses what would make the CLI block everything, and trims the deny list to fit.
fn finish(file: &mut Json) -> Result<(), String> {
    argv_lists::check(file)?;
    if file.get("allowManagedMcpServersOnly").is_some() {
        return Err(
            "`allowManagedMcpServersOnly` makes Copilot CLI block every approved server".into(),
        );
    }
    if has_overridable(file) {
        return Err("`overridable` works only in `.github-private`; on a device Copilot CLI rejects the file".into());
    }
    require_types(
        file,
        "object: permissions features communication enabledPlugins extraKnownMarketplaces telemetry remoteControl sandbox \
         sandbox.userPolicy sandbox.userPolicy.filesystem sandbox.userPolicy.network extraKnownMarketplaces.*; \
         array: strictKnownMarketplaces permissions.deny permissions.ask permissions.allow sandbox.userPolicy.filesystem.*; \
         string: model fusionTier autoTier permissions.disableBypassPermissionsMode permissions.defaultMode; \
         boolean: forceRemoteSettingsRefresh enabledPlugins.* features.computerUse features.browserUse telemetry.enabled \
         sandbox.enabled sandbox.failIfUnavailable sandbox.allowBypass sandbox.sandboxMcpServers sandbox.sandboxLspServers \
         sandbox.userPolicy.network.allowOutbound sandbox.userPolicy.network.allowLocalNetwork",
    )?;
    fit(file)
}

fn fit(file: &mut Json) -> Result<(), String> {
    let mut size = file.to_string().len();
    while size > SIZE_LIMIT {
        let Some(denied) = file.get_mut(DENIED).and_then(Json::as_array_mut) else {
            return Err(format!(
                "the file would have {size} bytes, and Copilot CLI blocks every server past {SIZE_LIMIT}"
            ));
        };
        match denied.pop() {
            Some(last) if !denied.is_empty() => size -= last.to_string().len() + 1,
            _ => {
                file.as_object_mut()
                    .map(|members| members.shift_remove(DENIED));
                size = file.to_string().len();
            }
        }
    }
    Ok(())
}

/// Every value is a string, and nested keys are joined by dots.
fn mdm_values(file: &Json, _: &str, _: Os) -> Values {
    fn flatten(prefix: &str, members: &Map<String, Json>, values: &mut Values) {
        for (key, value) in members {
            let name = format!("{prefix}{key}");
            let is_map = [
                "enabledPlugins",
                "extraKnownMarketplaces",
                "headers",
                "resourceAttributes",
            ]
            .contains(&key.as_str());
            match value {
                Json::Object(inner) if !is_map => flatten(&format!("{name}."), inner, values),
                Json::String(_) => drop(values.insert(name, value.clone())),
                _ => drop(values.insert(name, value.to_string().into())),
            }
        }
    }
    let mut values = Values::new();
    file.as_object()
        .into_iter()
        .for_each(|members| flatten("", members, &mut values));
    values
}

/// The files for an enterprise's `.github-private` repository: the default of `org`, and a file for
/// each team, which replaces the default and so repeats it. One tree serves every OS, so it admits
/// the Windows spelling.
pub fn github_private(org: &Allowlist, teams: &[&Allowlist]) -> Result<Vec<Output>, String> {
    let output = |name: String, mut file: Json| {
        fit(&mut file).map_err(|why| format!("{name}: {why}"))?;
        Ok::<_, String>(Output {
            place: format!("`{name}` on the default branch of `.github-private`"),
            name,
            bytes: file.to_string().into_bytes(),
        })
    };
    let teams: Vec<_> = teams
        .iter()
        .copied()
        .filter(|team| !team.team.is_org())
        .collect();
    let allowed =
        |team: &Allowlist| argv_lists::to_json(&argv_lists::allowed(team, Os::Windows, true));
    let mut default = MANAGED_SETTINGS.document(org, Os::Windows);
    default.shift_remove(DENIED);
    // A team cannot lift or impose a list that the default does not mark as overridable.
    let (teams, unserved): (Vec<_>, Vec<_>) = teams.into_iter().partition(|_| org.is_enforced());
    if org.is_enforced() {
        default.insert(ALLOWED.into(), json!({ "overridable": allowed(org) }));
    }
    let denied = argv_lists::denied(&[teams.as_slice(), &[org]].concat(), Os::Windows);
    default.extend((!denied.is_empty()).then(|| (DENIED.into(), argv_lists::to_json(&denied))));
    let file_of = |team: &Allowlist| format!("{}.json", team.team);
    let mappings = teams
        .iter()
        .map(|team| (file_of(team), json!([team.team])))
        .collect();
    let mut files = vec![
        output("copilot/managed-settings.json".into(), default.into())?,
        output("copilot/team-mappings.json".into(), mappings)?,
    ];
    for team in teams {
        // A team that says nothing would get the default's list.
        let list = if team.is_enforced() {
            allowed(team)
        } else {
            "unmanaged".into()
        };
        let name = format!("copilot/teams/{}", file_of(team));
        files.push(output(name, json!({ ALLOWED: list }))?);
    }
    files.extend(note_on_unserved(&unserved));
    Ok(files)
}

fn note_on_unserved(teams: &[&Allowlist]) -> Option<Output> {
    let enforced = teams.iter().filter(|team| team.is_enforced());
    let names: Vec<_> = enforced.map(|team| team.team.as_str()).collect();
    let text = format!(
        "While `org` is in monitor mode, this tree enforces nothing, also for: {}.\nGive those teams their own file, by `mcpolicy deploy` or MDM.\n",
        names.join(", ")
    );
    (!names.is_empty()).then(|| Output {
        name: "NOT-ENFORCED.txt".into(),
        place: "nowhere; read it first".into(),
        bytes: text.into_bytes(),
    })
}
