//! docker run, and the tools that copy its command line.

use super::flags::{Flag, Grammar, Word, after, among};
use super::package::{Package, is_plain_name};
use super::{Fetcher, Resolver, Target, local};
use crate::text::template;

const GLOBAL: Grammar = Grammar {
    takes_value: |name| {
        among(
            "-H --host -c --context --config -l --log-level --tlscacert --tlscert --tlskey --url --connection --root",
            name,
        )
    },
    clusters: true,
};

/// Every other flag of `run` takes a value.
const SWITCHES: &str = "-i -t -d -P -q --interactive --tty --detach --publish-all --quiet --rm \
    --init --privileged --read-only --no-healthcheck --sig-proxy --oom-kill-disable \
    --disable-content-trust --use-api-socket --help --replace --rmi --no-hosts --env-host \
    --http-proxy --tls-verify --read-only-tmpfs --rootfs";
const RUN: Grammar = Grammar {
    takes_value: |name| !among(SWITCHES, name),
    clusters: true,
};

pub(super) fn run(resolver: &mut Resolver, words: &[Word]) -> Target {
    let (global, rest) = GLOBAL.leading(words);
    if after(rest, "mcp").is_some() {
        resolver.pass(rest);
        return Target::Opaque("a catalogue chooses the servers when it starts");
    }
    let Some(rest) = after(after(rest, "container").unwrap_or(rest), "run") else {
        resolver.found.uses_working_directory |= after(rest, "compose").is_some();
        resolver.pass(rest);
        return Target::Local;
    };
    for Flag { name, value, .. } in global
        .iter()
        .filter(|flag| !among("-l --log-level -D --debug", &flag.name))
    {
        resolver.risk(
            format!("{name}={value}"),
            "chooses another container daemon or its settings",
        );
    }
    let (flags, rest) = RUN.leading(rest);
    flags.iter().for_each(|flag| apply(resolver, flag));
    if !flags
        .iter()
        .any(|flag| among("-i --interactive -a --attach", &flag.name))
    {
        resolver
            .found
            .mis_start
            .get_or_insert("without `-i` the container gets no input from the client");
    }
    let Some((image, args)) = rest.split_first() else {
        return Target::NOTHING;
    };
    let name_end = template::references(image.text)
        .next()
        .map_or(image.text.len(), |reference| reference.start);
    let written = &image.text[..name_end];
    let source = if name_end < image.text.len()
        && !written
            .rsplit('/')
            .next()
            .is_some_and(|last| last.contains([':', '@']))
    {
        Target::Opaque("a variable names the image")
    } else if is_plain_name(written) {
        let package = Package::image(written);
        let version = image
            .text
            .get(written.len() - package.version.as_ref().map_or(0, String::len)..);
        Target::Package(Package::new(package.ecosystem, &package.id, version))
    } else {
        Target::Opaque("its image is unreadable")
    };
    resolver.launch(Fetcher::Container, source, None, args)
}

fn apply(resolver: &mut Resolver, flag: &Flag) {
    let value = flag.value;
    let name = match &*flag.name {
        "-e" => "--env",
        "-v" => "--volume",
        "-p" => "--publish",
        "-u" => "--user",
        "-w" => "--workdir",
        "--net" => "--network",
        name => name,
    };
    let option = if value.is_empty() {
        name.to_owned()
    } else {
        format!("{name}={value}")
    };
    match name {
        "-d" | "--detach" if value != "false" => {
            resolver.found.mis_start = Some("`-d` detaches the container from the client")
        }
        "-t" | "--tty" if value != "false" => {
            resolver.found.mis_start = Some("`-t` needs a terminal, which a client does not give")
        }
        "-i" | "--interactive" | "--rm" | "--init" | "-q" | "--quiet" | "--name" | "--pull"
        | "-l" | "--label" => {}
        "--env" => {
            resolver
                .found
                .container_variables
                .push((flag.at, value.into()));
            resolver.found.options.push(option);
        }
        "--entrypoint" => resolver.risk(option, "replaces the image's program"),
        "--env-file" => resolver.risk(option, "reads variables that are not reviewed"),
        "--privileged" | "--use-api-socket" | "--cap-add" | "--device" | "--security-opt"
        | "--volumes-from" | "--env-host" => {
            resolver.risk(option, "weakens the container's isolation");
        }
        "--pid" | "--network" | "--ipc" | "--userns" | "--uts" if value == "host" => {
            resolver.risk(option, "weakens the container's isolation");
        }
        "--volume" | "--mount" => mount(resolver, flag, name == "--mount", option),
        _ => resolver.found.options.push(option),
    }
}

fn mount(resolver: &mut Resolver, flag: &Flag, has_fields: bool, option: String) {
    // References are folded first, since their spelling may hold the separator.
    let value = template::replace(flag.value, |_| Some("$".into()));
    let source = if has_fields {
        value
            .split(',')
            .find_map(|field| field.strip_prefix("source=").or(field.strip_prefix("src=")))
            .unwrap_or_default()
    } else {
        let drive = if local::is_absolute(&value) && !value.starts_with(['/', '\\', '~']) {
            2
        } else {
            0
        };
        value[drive..]
            .find(':')
            .map_or("", |colon| &value[..drive + colon])
    };
    if source.matches('$').count() == value.matches('$').count() {
        resolver.found.open.extend(flag.at);
    }
    if source.ends_with(".sock") || source.contains("docker_engine") {
        resolver.risk(option, "hands the container a daemon's socket");
    } else if matches!(source, "/" | "~" | "/home" | "/Users" | "/etc" | "/root") {
        resolver.risk(option, "shows the container much of the machine");
    } else {
        resolver.risk(
            option,
            "mounts files, which can replace the image's code if they cover it",
        );
    }
}
