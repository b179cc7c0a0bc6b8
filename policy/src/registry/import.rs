//! A `server.json` as config entries. Real ones often fail the schema, so only what a launch needs
//! is required.

use serde_json::{Map, Value as Json, json};

use super::{RUNTIMES, Runtime};
use crate::release::{locate, naming};
use crate::resolve::package::{Ecosystem, Package};
use crate::text::{secret, template};

/// The `server.json` that this is, or that a registry's answer wraps.
pub fn server_of(json: &Json) -> Option<&Json> {
    let server = json.get("server").unwrap_or(json);
    let is_named = server["name"]
        .as_str()
        .is_some_and(|name| name.contains('/'))
        && server["version"].is_string();
    let is_entry = server.get("command").is_some() || server.get("url").is_some();
    (!is_entry && (is_named || server["packages"].is_array() || server["remotes"].is_array()))
        .then_some(server)
}

fn items<'j>(json: &'j Json, key: &str) -> impl Iterator<Item = &'j Json> + use<'j> {
    json[key].as_array().into_iter().flatten()
}

fn text<'j>(json: &'j Json, key: &str) -> Option<&'j str> {
    json[key].as_str().filter(|text| !text.is_empty())
}

/// Each way of starting the server, as a name and an entry. A `registryBaseUrl` for which
/// `is_default_index` holds is left off the command line; any other stays, or a public package of
/// the same name would run.
pub fn entries(
    server: &Json,
    is_default_index: &dyn Fn(&str) -> bool,
) -> Result<Vec<(String, Json)>, String> {
    let full_name = text(server, "name").unwrap_or_default();
    let (space, own) = full_name.rsplit_once('/').unwrap_or(("", full_name));
    let is_generic = own
        .split(['-', '_'])
        .all(|word| ["mcp", "server"].contains(&word.to_lowercase().as_str()));
    let name = if is_generic {
        space.rsplit('.').next().unwrap_or_default()
    } else {
        own
    };
    let packages = items(server, "packages")
        .map(|it| (text(it, "registryType"), package(it, is_default_index)));
    let (mut entries, mut refusals) = (Vec::<(String, Json)>::new(), Vec::new());
    for (kind, entry) in
        packages.chain(items(server, "remotes").map(|it| (Some("remote"), remote(it))))
    {
        match entry {
            Err(why) => refusals.push(why),
            Ok(mut entry) => {
                name_secrets_for(name, &mut entry);
                let mut name = name.to_owned();
                for key in ["title", "description"]
                    .into_iter()
                    .chain(entries.is_empty().then_some("name"))
                {
                    entry[key] = text(server, key).unwrap_or_default().into();
                }
                for suffix in [
                    kind.unwrap_or_default().to_owned(),
                    (entries.len() + 1).to_string(),
                ] {
                    if entries.iter().any(|(other, _)| *other == name) {
                        name = format!("{name}-{suffix}");
                    }
                }
                entries.push((name, entry));
            }
        }
    }
    refusals.dedup();
    match (entries.is_empty(), refusals.is_empty()) {
        (false, _) => Ok(entries),
        (true, true) => Err(
            "this `server.json` has no `packages` and no `remotes`, so it starts nothing".into(),
        ),
        (true, false) => Err(format!(
            "this `server.json` has nothing that a config can start: {}",
            refusals.join("; ")
        )),
    }
}

/// Publishers call their inputs `{api_key}` or `{token}`, and two servers must not share one.
fn name_secrets_for(server: &str, entry: &mut Json) {
    let mut listed: Vec<String> = items(entry, "secret")
        .filter_map(Json::as_str)
        .map(str::to_owned)
        .collect();
    let is_secret = |name: &str| secret::is_secret_name(name) || listed.iter().any(|it| it == name);
    let mut pending = vec![&mut *entry];
    while let Some(json) = pending.pop() {
        match json {
            Json::Array(items) => pending.extend(items),
            Json::Object(members) => pending.extend(members.values_mut()),
            Json::String(text) => {
                let renamed = template::replace(text, |reference| {
                    let name = naming::for_variable(server, reference.name);
                    let spelt = &text[reference.start..reference.end];
                    is_secret(reference.name).then(|| spelt.replacen(reference.name, &name, 1))
                });
                *text = renamed.into_owned();
            }
            _ => {}
        }
    }
    for name in &mut listed {
        *name = naming::for_variable(server, name);
    }
    entry["secret"] = listed.into();
}

fn remote(remote: &Json) -> Result<Json, String> {
    let url = text(remote, "url").ok_or("a remote has no `url`")?;
    let kind = if remote["type"] == "sse" {
        "sse"
    } else {
        "http"
    };
    let (headers, secrets) = values(remote, "headers");
    Ok(json!({ "type": kind, "url": filled(url, remote), "headers": headers, "secret": secrets }))
}

fn package(package: &Json, is_default_index: &dyn Fn(&str) -> bool) -> Result<Json, String> {
    let kind = text(package, "registryType").ok_or("a package has no `registryType`")?;
    let runtime = RUNTIMES
        .iter()
        .find(|runtime| runtime.ecosystem.as_str() == kind);
    let runtime =
        runtime.ok_or_else(|| format!("no launcher runs a package of the type `{kind}`"))?;
    if text(&package["transport"], "type").is_some_and(|transport| transport != "stdio") {
        return Err(format!(
            "its {kind} package has no `stdio` transport, so it must be hosted and approved by its URL"
        ));
    }
    let identifier = text(package, "identifier").ok_or("a package has no `identifier`")?;
    let index = text(package, "registryBaseUrl").map(|url| url.trim_end_matches('/'));
    let (mut env, secrets) = values(package, "environmentVariables");
    let mut argv = launcher(runtime, arguments(package, "runtimeArguments"));
    let (named, word) = match (runtime.ecosystem, text(package, "version")) {
        (Ecosystem::Oci, version) => {
            let host = index.filter(|_| Package::image(identifier).host().is_none());
            let image = host
                .and_then(|url| url.rsplit("://").next())
                .map(|host| format!("{host}/{identifier}"));
            let image = image.unwrap_or(identifier.into());
            let tag = version.filter(|_| Package::image(&image).version.is_none());
            let image = tag.map_or(image.clone(), |tag| format!("{image}:{tag}"));
            (Package::image(&image), image)
        }
        (ecosystem, version) => (
            Package::new(ecosystem, identifier, version),
            version.map_or(identifier.into(), |version| {
                format!("{identifier}@{version}")
            }),
        ),
    };
    // Some publishers list the package among the runtime arguments too.
    let bare = Package {
        exact: None,
        ..named.clone()
    };
    let repeat = locate(&argv, &named)
        .or_else(|| locate(&argv, &bare))
        .filter(|(_, name)| name.start == 0);
    let rest = repeat
        .map(|(at, _)| argv.split_off(at).split_off(1))
        .unwrap_or_default();
    let flag_of_package = argv.pop_if(|flag| ["--from", "--package"].contains(&flag.as_str()));
    let mut after: Vec<_> = runtime
        .after
        .iter()
        .map(|word| (*word).to_owned())
        .collect();
    match (
        runtime.ecosystem,
        index.filter(|url| !is_default_index(url)),
    ) {
        (Ecosystem::Oci, _) => {
            // A release takes a reference in a variable, but not among the launcher's flags.
            for at in 1..argv.len() {
                let assignment = argv[at]
                    .split_once('=')
                    .filter(|(_, value)| template::has_reference(value));
                if let Some((name, value)) =
                    assignment.filter(|_| ["-e", "--env"].contains(&argv[at - 1].as_str()))
                {
                    env.insert(name.into(), value.into());
                    argv[at] = name.into();
                }
            }
            let unnamed: Vec<_> = env.keys().filter(|name| !argv.contains(name)).collect();
            argv.extend(
                unnamed
                    .into_iter()
                    .flat_map(|name| ["-e".into(), name.clone()]),
            );
        }
        (Ecosystem::Npm, Some(url)) => argv.extend(["--registry".into(), url.into()]),
        (Ecosystem::Pypi, Some(url)) => {
            argv.extend([
                "--index-url".into(),
                format!("{}/simple", url.trim_end_matches("/simple")),
            ]);
        }
        (_, Some(url)) => after.extend(["--source".into(), url.into()]),
        (_, None) => {}
    }
    let own = [rest, arguments(package, "packageArguments")].concat();
    after.extend(
        runtime
            .separator
            .filter(|_| !own.is_empty())
            .map(str::to_owned),
    );
    argv.extend(
        flag_of_package
            .into_iter()
            .chain([word])
            .chain(after)
            .chain(own),
    );
    Ok(json!({ "command": argv[0], "args": argv[1..], "env": env, "secret": secrets }))
}

/// The launcher with the publisher's arguments, less those that it already has.
fn launcher(runtime: &Runtime, mut arguments: Vec<String>) -> Vec<String> {
    arguments.retain(|word| !runtime.before.contains(&word.as_str()));
    // Without it, npx may wait for an answer that never comes.
    if runtime.ecosystem == Ecosystem::Npm
        && !arguments.iter().any(|word| word == "-y" || word == "--yes")
    {
        arguments.insert(0, "-y".into());
    }
    runtime
        .before
        .iter()
        .map(|word| (*word).to_owned())
        .chain(arguments)
        .collect()
}

/// An input's fixed text, if it has one that is not marked as secret.
fn fixed(input: &Json) -> Option<String> {
    let default = text(input, "default").filter(|_| input["isSecret"] != true);
    let value =
        text(input, "value").filter(|value| input["isSecret"] != true || value.contains('{'));
    value
        .map(|value| filled(value, input))
        .or(default.map(str::to_owned))
}

/// A template with each `{name}` as its variable's fixed text, or else as a reference.
fn filled(template: &str, owner: &Json) -> String {
    let mut parts = template.split('{');
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let is_name = |name: &str| {
            !name.is_empty()
                && name
                    .bytes()
                    .all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b))
        };
        match part
            .split_once('}')
            .filter(|(name, _)| is_name(name) && !filled.ends_with('$'))
        {
            Some((name, rest)) => {
                filled += &fixed(&owner["variables"][name])
                    .unwrap_or_else(|| template::reference_to(name));
                filled += rest;
            }
            None => filled.extend(["{", part]),
        }
    }
    filled
}

fn arguments(package: &Json, key: &str) -> Vec<String> {
    let words = |(at, argument): (usize, &Json)| {
        let flag = text(argument, "name").filter(|_| argument["type"] == "named");
        let label = text(argument, "valueHint")
            .or(flag)
            .map_or(format!("ARGUMENT_{}", at + 1), str::to_owned);
        let is_switch = argument["format"] == "boolean";
        let is_bare = ["description", "valueHint", "format"]
            .iter()
            .all(|key| text(argument, key).is_none());
        let value = match fixed(argument)
            .filter(|_| argument["isRequired"] == true || argument["value"].is_string())
        {
            Some(value) => Some(value),
            None if argument["isRequired"] == false => return Vec::new(),
            None if flag.is_some()
                && is_bare
                && argument["default"].is_null()
                && argument["isSecret"] != true =>
            {
                None
            }
            None if argument["isRequired"] == true => {
                (flag.is_none() || !is_switch).then(|| template::reference_to(&label))
            }
            // An optional argument is the server's own default.
            None => return Vec::new(),
        };
        flag.map(str::to_owned).into_iter().chain(value).collect()
    };
    items(package, key).enumerate().flat_map(words).collect()
}

/// Variables or headers, and the references among them that hold a credential.
fn values(owner: &Json, key: &str) -> (Map<String, Json>, Vec<String>) {
    let (mut values, mut secrets) = (Map::new(), Vec::new());
    for input in items(owner, key) {
        let Some(name) = text(input, "name") else {
            continue;
        };
        let value = fixed(input).unwrap_or_else(|| {
            let is_optional = if key == "headers" {
                input["isRequired"] == false
            } else {
                input["isRequired"] != true
            };
            format!(
                "${{{}{}}}",
                template::variable_name(name),
                if is_optional { ":-" } else { "" }
            )
        });
        let variables = input["variables"].as_object().into_iter().flatten();
        if input["isSecret"] == true
            || variables
                .into_iter()
                .any(|(_, variable)| variable["isSecret"] == true)
        {
            let names = template::references(&value).map(|reference| reference.name);
            secrets.extend(
                names
                    .filter(|name| !secret::is_secret_name(name))
                    .map(str::to_owned),
            );
        }
        values.insert(name.into(), value.into());
    }
    (values, secrets)
}
