//! A release as the part of a `server.json` from which VS Code builds exactly its argv or URL.

use serde_json::{Map, Value as Json, json};

use super::RUNTIMES;
use crate::clients::LeftOut;
use crate::release::{Launch, Release, Spec, Transport, locate};
use crate::resolve::Target;
use crate::resolve::package::Ecosystem;
use crate::text::template;

const OTHER_SPELLING: LeftOut =
    "VS Code would build another command line, which the allowlist does not have";

/// `packages` or `remotes`, with its one item.
pub fn launch(release: &Release) -> Result<(&'static str, Json), LeftOut> {
    let (spec, launch) = (&release.spec, release.launch());
    if launch.has_parameter() {
        return Err(
            "the gallery would turn its parameter into a prompt, which the allowlist does not have",
        );
    }
    if spec.header_helper.is_some() {
        return Err("the gallery would install it without its header helper");
    }
    if spec.limits.sandbox.is_some() {
        return Err("the gallery would install it without its sandbox");
    }
    match launch {
        Launch::Remote { .. } if launch.is_socket() => Err("a registry lists only HTTP addresses"),
        Launch::Remote { url, .. } if url.contains('{') => {
            Err("a registry would take the braces for a variable")
        }
        Launch::Remote {
            url,
            transport,
            headers,
            ..
        } => {
            let kind = if *transport == Transport::Sse {
                "sse"
            } else {
                "streamable-http"
            };
            let headers: Vec<_> = headers
                .iter()
                .map(|(name, value)| input(spec, name, value))
                .collect();
            Ok((
                "remotes",
                json!([{ "type": kind, "url": url, "headers": headers }]),
            ))
        }
        Launch::Stdio { .. } => package(release).map(|package| ("packages", json!([package]))),
    }
}

fn without<'w>(words: &'w [String], start: &[&str]) -> Result<&'w [String], LeftOut> {
    words
        .split_at_checked(start.len())
        .filter(|(head, _)| *head == start)
        .map(|(_, rest)| rest)
        .ok_or(OTHER_SPELLING)
}

fn package(release: &Release) -> Result<Json, LeftOut> {
    let (argv, env, resolution) = (
        release.launch().argv(),
        release.launch().values(),
        release.resolution(),
    );
    let Target::Package(package) = resolution.via.as_ref().unwrap_or(&resolution.target) else {
        return Err("a registry lists only packages, images and URLs");
    };
    let runtime = RUNTIMES
        .iter()
        .find(|runtime| runtime.ecosystem == package.ecosystem)
        .ok_or(OTHER_SPELLING)?;
    let (at, name) = locate(argv, package)
        .filter(|(_, name)| name.start == 0)
        .ok_or(OTHER_SPELLING)?;
    let mut options = without(&argv[..at], runtime.before)?;
    let arguments = match without(&argv[at + 1..], runtime.after)? {
        [] => &[],
        rest => Some(without(rest, runtime.separator.as_slice())?)
            .filter(|it| !it.is_empty())
            .ok_or(OTHER_SPELLING)?,
    };
    let mut names: Vec<_> = env.keys().collect();
    if package.ecosystem == Ecosystem::Oci {
        // VS Code writes `-e NAME` for each variable, just before the image.
        let forwarded;
        (options, forwarded) = options.split_at(
            options
                .len()
                .checked_sub(2 * env.len())
                .ok_or(OTHER_SPELLING)?,
        );
        names = forwarded
            .chunks(2)
            .filter(|pair| pair[0] == "-e")
            .map(|pair| &pair[1])
            .collect();
        if !env.keys().all(|name| names.contains(&name)) {
            return Err(OTHER_SPELLING);
        }
    }
    // VS Code joins an identifier and a version with `@`, and an image's with `:`. Any other
    // spelling must stand whole.
    let version = argv[at][name.end..]
        .strip_prefix('@')
        .filter(|_| package.ecosystem != Ecosystem::Oci);
    let positionals = |words: &[String]| -> Json {
        words
            .iter()
            .map(|word| json!({ "type": "positional", "value": word }))
            .collect()
    };
    let mut described = json!({
        "registryType": package.ecosystem.as_str(),
        "identifier": if version.is_some() { &argv[at][name] } else { &argv[at] },
        "runtimeHint": argv[0],
        "transport": { "type": "stdio" },
        "runtimeArguments": positionals(options),
        "packageArguments": positionals(arguments),
        "environmentVariables": Json::from_iter(names.iter().map(|name| input(&release.spec, name, &env[*name]))),
    });
    if let Some(version) = version {
        described["version"] = version.into();
    }
    Ok(described)
}

/// A variable or a header. What the user supplies becomes a prompt.
fn input(spec: &Spec, name: &str, value: &str) -> Json {
    let prompt = |reference: &template::Reference| {
        let (is_required, is_secret) = (
            reference.default.is_none(),
            spec.secrets.contains(reference.name),
        );
        json!({ "description": reference.name, "isRequired": is_required, "isSecret": is_secret })
    };
    let mut input = template::whole(value)
        .as_ref()
        .map(prompt)
        .unwrap_or_else(|| {
            let mut variables = Map::new();
            let value = template::replace(value, |reference| {
                variables.insert(reference.name.into(), prompt(reference));
                Some(format!("{{{}}}", reference.name))
            });
            json!({ "value": value, "variables": variables })
        });
    input["name"] = name.into();
    input
}
