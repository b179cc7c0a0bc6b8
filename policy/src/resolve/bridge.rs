//! Programs that stand between a client and the real server.

use super::flags::{Flag, Grammar, Word, among};
use super::package::{Ecosystem, Package};
use super::{Endpoint, Resolver, Shell, Target};

pub(super) type Bridge = fn(&mut Resolver, &[Word]) -> Target;

pub(super) fn by_package(package: &Package) -> Option<Bridge> {
    match (package.ecosystem, package.id.as_str()) {
        (Ecosystem::Npm, "@smithery/cli" | "smithery") => Some(smithery),
        (Ecosystem::Npm, name) | (Ecosystem::Pypi, name @ "mcp-proxy") => by_program(name),
        _ => None,
    }
}

pub(super) fn by_program(name: &str) -> Option<Bridge> {
    match name {
        "mcp-remote" => Some(mcp_remote),
        "supergateway" => Some(supergateway),
        "mcp-proxy" => Some(mcp_proxy),
        _ => None,
    }
}

/// Records the bridge's own flags. Only a credential's value is left open to a parameter.
fn keep(resolver: &mut Resolver, flags: &[Flag]) {
    for Flag { name, value, at } in flags {
        resolver.found.options.push(format!("{name}={value}"));
        if among(
            "--header --oauth2Bearer --client-secret --client-id --password --apiKey",
            name,
        ) {
            resolver.found.open.extend(*at);
        }
    }
}

fn remote(resolver: &mut Resolver, url: &str) -> Target {
    let endpoint = Endpoint::read(url);
    resolver.found.hosts.extend(endpoint.host.clone());
    Target::Remote(endpoint)
}

fn mcp_remote(resolver: &mut Resolver, words: &[Word]) -> Target {
    const VALUES: &str = "--header --header-file --header-command --resource --host --transport --ignore-tool --auth-timeout \
        --static-oauth-client-info --static-oauth-client-metadata";
    let (flags, others) = Grammar {
        takes_value: |name| among(VALUES, name),
        clusters: false,
    }
    .scattered(words);
    keep(resolver, &flags);
    for flag in flags.iter().filter(|flag| flag.name == "--header-command") {
        resolver.code(&flag.name, flag.value);
        resolver.found.uses_working_directory |= resolver
            .side_launch(|inner| inner.line(flag.value, Shell::Posix))
            .uses_working_directory;
    }
    let url = others
        .iter()
        .find(|word| word.text.contains("://"))
        .or(others.first());
    url.map_or(Target::Opaque("the bridge has no target"), |url| {
        remote(resolver, url.text)
    })
}

fn supergateway(resolver: &mut Resolver, words: &[Word]) -> Target {
    let (flags, _) = Grammar {
        takes_value: |name| !among("--cors --stateful", name),
        clusters: false,
    }
    .scattered(words);
    let (targets, own): (Vec<_>, Vec<_>) = flags
        .into_iter()
        .partition(|flag| among("--sse --streamableHttp --stdio", &flag.name));
    keep(resolver, &own);
    let follow = |resolver: &mut Resolver, flag: &Flag| match &*flag.name {
        "--stdio" => resolver.line(flag.value, Shell::Posix),
        _ => remote(resolver, flag.value),
    };
    if let [only] = targets.as_slice() {
        return follow(resolver, only);
    }
    for target in &targets {
        resolver.side_launch(|inner| follow(inner, target));
    }
    Target::Opaque("the bridge has no single target")
}

/// Two unrelated programs have this name, one on PyPI and one on npm. Their flags do not clash.
fn mcp_proxy(resolver: &mut Resolver, mut words: &[Word]) -> Target {
    const VALUES: &str = "--transport --client-secret --client-id --token-url --password --port --host --sse-port --sse-host \
        --apiKey --cwd --log-level --allow-origin --server --endpoint --sseEndpoint --streamEndpoint --named-server-config";
    let grammar = Grammar {
        takes_value: |name| among(VALUES, name),
        clusters: false,
    };
    let mut others = Vec::new();
    while let Some(first) = words.first() {
        let is_url = others
            .first()
            .is_some_and(|word: &Word| word.text.contains("://"));
        words = match words {
            [flag, name, value, rest @ ..]
                if among("-H --headers -e --env --named-server", flag.text) =>
            {
                resolver
                    .found
                    .options
                    .push(format!("{}={}", name.text, value.text));
                if flag.text == "--named-server" {
                    resolver.side_launch(|inner| inner.line(value.text, Shell::Posix));
                    resolver.code(flag.text, name.text);
                } else if among("-e --env", flag.text) {
                    resolver
                        .env
                        .push((name.text.to_owned(), value.text.to_owned()));
                } else {
                    resolver.found.open.extend(value.at);
                }
                rest
            }
            [_, rest @ ..] if first.text == "--" => {
                others.extend(rest);
                break;
            }
            _ if first.text.starts_with('-') => {
                let length = words
                    .len()
                    .min(1 + usize::from((grammar.takes_value)(first.text)));
                keep(resolver, &grammar.leading(&words[..length]).0);
                &words[length..]
            }
            [_, rest @ ..] if is_url || first.text.contains("://") => {
                others.push(*first);
                rest
            }
            _ => {
                others.extend(words.iter().filter(|word| word.text != "--"));
                break;
            }
        };
    }
    match others.first() {
        Some(url) if url.text.contains("://") || url.text.starts_with('$') => {
            remote(resolver, url.text)
        }
        _ => resolver.run(&others),
    }
}

fn smithery(resolver: &mut Resolver, words: &[Word]) -> Target {
    resolver.found.server_args = words.iter().map(|word| word.text.to_owned()).collect();
    let values = words
        .windows(2)
        .filter(|pair| among("--key --config --profile", pair[0].text));
    resolver
        .found
        .open
        .extend(values.filter_map(|pair| pair[1].at));
    Target::Opaque("a catalogue chooses the server when it starts")
}
