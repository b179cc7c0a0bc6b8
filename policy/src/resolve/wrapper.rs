//! Programs that only start another: shells, wsl, env, op and mise.

use base64::Engine;

use super::flags::{Flag, Grammar, Word, after, among, unplaced};
use super::{Resolver, Shell, Target, local, split_line};

pub(super) fn posix_shell(resolver: &mut Resolver, words: &[Word]) -> Target {
    let grammar = Grammar {
        takes_value: |name| among("-o -O --rcfile --init-file", name),
        clusters: true,
    };
    let (flags, rest) = grammar.leading(words);
    let Some((first, args)) = rest.split_first() else {
        return Target::Opaque("the shell reads its commands from the client");
    };
    for flag in flags
        .iter()
        .filter(|flag| among("--rcfile --init-file", &flag.name))
    {
        resolver.code(&flag.name, flag.value);
    }
    if !flags.iter().any(|flag| flag.name == "-c") {
        return local::script(resolver, first.text, args);
    }
    let target = resolver.line(first.text, Shell::Posix);
    if args.is_empty() || !first.text.contains('$') {
        return target;
    }
    for start in 0..args.len().min(2) {
        resolver.side_launch(|inner| inner.run(&args[start..]));
    }
    Target::Opaque("the shell line is built from its arguments")
}

/// The line that a shell makes of these words: one word is the line, and several are joined.
fn joined(words: &[Word]) -> String {
    let quoted = |word: &Word| match word.text {
        text if words.len() > 1 && text.contains([' ', '"']) => {
            format!("\"{}\"", text.replace('"', "\"\""))
        }
        text => text.to_owned(),
    };
    words.iter().map(quoted).collect::<Vec<_>>().join(" ")
}

pub(super) fn cmd(resolver: &mut Resolver, words: &[Word]) -> Target {
    let runs = |word: &Word| {
        word.text
            .get(..2)
            .is_some_and(|switch| among("/c /k /r", &switch.to_ascii_lowercase()))
    };
    let Some(at) = words.iter().position(runs) else {
        return Target::Opaque("the shell reads its commands from the client");
    };
    let line = format!("{} {}", &words[at].text[2..], joined(&words[at + 1..]));
    let line = line.trim();
    let unquoted = line
        .strip_prefix('"')
        .and_then(|line| line.strip_suffix('"'))
        .filter(|line| !line.contains('"'));
    resolver.line(unquoted.unwrap_or(line), Shell::Cmd)
}

pub(super) fn powershell(resolver: &mut Resolver, mut words: &[Word]) -> Target {
    while let Some((first, rest)) = words.split_first() {
        let Some(name) = first
            .text
            .strip_prefix(['-', '/'])
            .map(str::to_ascii_lowercase)
        else {
            break;
        };
        // Any prefix of a parameter's name will do.
        let is = |parameter: &str| !name.is_empty() && parameter.starts_with(&name);
        let values = [
            "executionpolicy",
            "windowstyle",
            "workingdirectory",
            "inputformat",
            "outputformat",
            "configurationname",
        ];
        words = match rest.split_first() {
            _ if is("command") => return resolver.line(&joined(rest), Shell::PowerShell),
            Some((file, args)) if is("file") => return local::script(resolver, file.text, args),
            Some((encoded, _)) if is("encodedcommand") || name == "ec" => {
                let bytes = base64::engine::general_purpose::STANDARD
                    .decode(encoded.text)
                    .unwrap_or_default();
                let units: Vec<_> = bytes
                    .as_chunks()
                    .0
                    .iter()
                    .map(|pair| u16::from_le_bytes(*pair))
                    .collect();
                resolver.side_launch(|inner| {
                    inner.line(&String::from_utf16_lossy(&units), Shell::PowerShell)
                });
                return Target::Opaque("its command is encoded");
            }
            Some((_, rest)) if values.into_iter().any(is) || among("ep wd", &name) => rest,
            _ => rest,
        };
    }
    resolver.line(&joined(words), Shell::PowerShell)
}

pub(super) fn wsl(resolver: &mut Resolver, words: &[Word]) -> Target {
    let grammar = Grammar {
        takes_value: |name| among("-d --distribution -u --user --cd --shell-type", name),
        clusters: false,
    };
    let (flags, rest) = grammar.leading(after(words, "~").unwrap_or(words));
    if flags.iter().any(|flag| among("-e --exec", &flag.name)) {
        return resolver.run(rest);
    }
    // Without `--exec` the words go through the distribution's shell.
    let quoted = |word: &Word| match word.text {
        text if rest.len() > 1 && text.contains([' ', '"']) => {
            format!("'{}'", text.replace('\'', r"'\''"))
        }
        text => text.to_owned(),
    };
    resolver.line(
        &rest.iter().map(quoted).collect::<Vec<_>>().join(" "),
        Shell::Posix,
    )
}

pub(super) fn env(resolver: &mut Resolver, words: &[Word]) -> Target {
    let grammar = Grammar {
        takes_value: |name| {
            among(
                "-u --unset -C --chdir -S --split-string -P -a --argv0",
                name,
            )
        },
        clusters: true,
    };
    let (flags, rest) = grammar.leading(words);
    let mut split = Vec::new();
    for Flag { name, value, .. } in &flags {
        match &**name {
            "-S" | "--split-string" => split.extend(split_line(value, Shell::Posix).concat()),
            "-P" => resolver.env.push(("PATH".into(), (*value).to_owned())),
            _ => resolver.found.options.push(format!("env {name}={value}")),
        }
    }
    let words = [
        unplaced(&split).as_slice(),
        after(rest, "-").unwrap_or(rest),
    ]
    .concat();
    let assignments = words
        .iter()
        .take_while(|word| resolver.assign(word.text))
        .count();
    resolver.run(&words[assignments..])
}

pub(super) fn op(resolver: &mut Resolver, words: &[Word]) -> Target {
    let grammar = Grammar {
        takes_value: |name| {
            among(
                "--env-file --account --environment --config --session",
                name,
            )
        },
        clusters: false,
    };
    let Some(rest) = after(grammar.leading(words).1, "run") else {
        return local::script(resolver, "/", words);
    };
    let (flags, rest) = grammar.leading(rest);
    for flag in flags.iter().filter(|flag| flag.name == "--env-file") {
        resolver.found.uses_working_directory |= !local::is_absolute(flag.value);
        resolver.risk(
            format!("--env-file={}", flag.value),
            "reads variables that are not reviewed",
        );
    }
    resolver.run(rest)
}

pub(super) fn mise(resolver: &mut Resolver, words: &[Word]) -> Target {
    let grammar = Grammar {
        takes_value: |name| among("-C --cd -c --command -E --env -j --jobs", name),
        clusters: false,
    };
    let Some(rest) = after(grammar.leading(words).1, "x exec") else {
        return local::project(resolver, words);
    };
    let (own, command) = rest.split_at(
        rest.iter()
            .position(|word| word.text == "--")
            .unwrap_or(rest.len()),
    );
    let (flags, tools) = grammar.scattered(own);
    for tool in tools {
        let backends = [("npm:", "npx"), ("pipx:", "uvx")];
        if let Some((spec, launcher)) = backends
            .iter()
            .find_map(|(prefix, name)| Some((tool.text.strip_prefix(prefix)?, *name)))
        {
            resolver.side_launch(|inner| {
                inner.run(&[launcher, spec].map(|text| Word { text, at: None }))
            });
        }
    }
    // The repository's `mise.toml` adds tools and variables.
    resolver.found.uses_working_directory = true;
    match flags.iter().find(|flag| among("-c --command", &flag.name)) {
        Some(line) => resolver.line(line.value, Shell::Posix),
        None => resolver.run(command.get(1..).unwrap_or_default()),
    }
}
