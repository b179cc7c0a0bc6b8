//! Reads what people paste from a README: a config block or a piece of one, a `server.json`, a
//! command line, or a URL.

use serde_json::{Map, Value as Json, json};

use crate::clients::files::{Config, Format};
use crate::clients::vocabulary;
use crate::read::document::{self, Syntax};
use crate::registry::import;
use crate::resolve::{Shell, split_line};

/// The servers in a snippet, as names (empty where it gives none) and entries.
pub fn read(text: &str) -> Result<Vec<(String, Json)>, String> {
    read_with(text, &|_| false)
}

/// The same, knowing which of the indexes that a `server.json` may name need no flag.
pub fn read_with(
    text: &str,
    is_default_index: &dyn Fn(&str) -> bool,
) -> Result<Vec<(String, Json)>, String> {
    // Word processors and chat tools curl the quotes of a pasted block and bind its spaces.
    let text = if text.contains('"') {
        text.to_owned()
    } else {
        text.replace(['“', '”'], "\"")
    }
    .replace('\u{a0}', " ");
    let text = text.trim_start_matches('\u{feff}').trim();
    // A fence in an agent's file, or in a string, is not around the snippet.
    let is_whole_file = text.starts_with("---") || text.starts_with('{');
    let text = if is_whole_file {
        text
    } else {
        unfenced(text).trim()
    };
    if text.is_empty() {
        return Err("paste a config block, a command line or a URL".into());
    }
    if text.starts_with('"')
        && text
            .split('"')
            .nth(2)
            .is_some_and(|rest| rest.trim_start().starts_with(':'))
    {
        return document(
            &format!("{{{}\n}}", text.trim_end_matches(',')),
            is_default_index,
        );
    }
    if text.starts_with(['{', '['])
        || text.starts_with("//")
        || text.starts_with("---")
        || text.contains("\n[mcp")
    {
        return document(text, is_default_index);
    }
    command(text.trim_start_matches("$ ")).map(|server| vec![server])
}

/// The inside of the first Markdown code fence, if there is one.
fn unfenced(text: &str) -> &str {
    let inside = text
        .split_once("```")
        .and_then(|(_, rest)| rest.split_once('\n'))
        .map(|(_, rest)| rest);
    inside.map_or(text, |rest| rest.split("```").next().unwrap_or(rest))
}

fn document(
    text: &str,
    is_default_index: &dyn Fn(&str) -> bool,
) -> Result<Vec<(String, Json)>, String> {
    let is_toml = !text.starts_with(['{', '/', '-']);
    let format = Format::guess(if is_toml { "snippet.toml" } else { "snippet" }, text);
    let config = Config::parse(text, format).map_err(|error| error.located(text))?;
    if let Some(repeat) = config.root.first_repeat() {
        return Err(format!("`{}` is given twice; keep one", repeat.key));
    }
    if let Some(server) = import::server_of(&config.root.to_json()) {
        return import::entries(server, is_default_index);
    }
    if vocabulary().is_entry(&config.root) {
        let name = config
            .root
            .get("name")
            .and_then(document::Node::as_str)
            .unwrap_or_default();
        return Ok(vec![(name.to_owned(), config.root.to_json())]);
    }
    let contents = config.contents();
    let servers: Vec<_> = contents
        .distinct()
        .iter()
        .map(|entry| (entry.name.to_owned(), entry.node.to_json()))
        .collect();
    if servers.is_empty() {
        return Err(
            "there is no server in this snippet; an entry has a `command` or a `url`".into(),
        );
    }
    Ok(servers)
}

/// A command line or URL as a name and an entry.
fn command(line: &str) -> Result<(String, Json), String> {
    let is_url = ["https://", "http://", "unix://", "pipe://"]
        .iter()
        .any(|scheme| line.starts_with(scheme));
    if is_url && !line.contains(char::is_whitespace) {
        return Ok((String::new(), json!({ "url": line })));
    }
    let words = words(line)?;
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    match words.as_slice() {
        [_, "mcp", "add", rest @ ..] => Ok(add_command(rest)),
        [_, "mcp", "add-json", name, entry] => Ok(((*name).to_owned(), one_entry(entry)?.1)),
        [_, "--add-mcp", entry] => one_entry(entry),
        _ => Ok((String::new(), entry_of(&words))),
    }
}

/// A command's words as an entry. Leading `NAME=value` words become its variables.
pub fn entry_of<S: AsRef<str>>(words: &[S]) -> Json {
    let words: Vec<_> = words.iter().map(AsRef::as_ref).collect();
    let assignments: Vec<_> = words
        .iter()
        .map_while(|word| {
            word.split_once('=')
                .filter(|(name, _)| crate::text::template::is_variable_name(name))
        })
        .collect();
    let command = &words[assignments.len()..];
    json!({ "command": command.first(), "args": command.get(1..), "env": Json::from_iter(assignments) })
}

/// The words of one command, as a shell would split them.
pub fn words(line: &str) -> Result<Vec<String>, String> {
    let is_windows = line.contains(":\\") && !line.contains('\'');
    // `<your-key>` is a placeholder here, not a redirection.
    let (open, close) = ('\u{e000}', '\u{e001}');
    // Only a shell knows `$(pwd)`, and a client starts a server in the project.
    let is_for_a_shell = line.contains(" -c ") || line.contains(" -lc ");
    let line = if is_for_a_shell {
        line.to_owned()
    } else {
        line.replace("$(pwd)", ".")
    };
    let guarded = line
        .replace('<', &open.to_string())
        .replace('>', &close.to_string());
    match split_line(&guarded, if is_windows { Shell::Cmd } else { Shell::Posix }).as_slice() {
        [words] => Ok(words.iter().map(|word| word.replace(open, "<").replace(close, ">")).collect()),
        [] => Err("write a command".into()),
        _ => Err(
            "this is more than one command; paste the one that starts the server, and quote any `&`, `;` or `|` in it"
                .into(),
        ),
    }
}

fn one_entry(text: &str) -> Result<(String, Json), String> {
    let entry = document::parse(text, Syntax::Json)
        .map_err(|error| error.located(text))?
        .to_json();
    Ok((entry["name"].as_str().unwrap_or_default().to_owned(), entry))
}

/// `claude mcp add [FLAGS] NAME [--] COMMAND…|URL`, which Codex, Copilot and Gemini spell alike.
fn add_command(mut words: &[&str]) -> (String, Json) {
    let (mut name, mut kind, mut launch) = (None, None, Vec::new());
    let (mut env, mut headers) = (Map::new(), Map::new());
    while let Some((word, rest)) = words.split_first() {
        let (flag, value, after) = match (word.split_once('='), rest.split_first()) {
            (Some((flag, value)), _) if word.starts_with("--") => (flag, value, rest),
            (_, Some((value, after))) => (*word, *value, after),
            _ => (*word, "", rest),
        };
        let pair = |separator| {
            value
                .split_once(separator)
                .map(|(name, value): (&str, &str)| (name.trim().to_owned(), value.trim().into()))
        };
        match flag {
            "-e" | "--env" => env.extend(pair('=')),
            "-H" | "--header" => headers.extend(pair(':')),
            "-t" | "--transport" => kind = Some(value),
            "--url" => launch.push(value),
            "-s" | "--scope" => {}
            _ if name.is_none() || word.contains("://") => {
                if name.is_none() {
                    name = Some(*word)
                } else {
                    launch.push(word)
                }
                words = rest;
                continue;
            }
            _ => {
                launch.extend(if *word == "--" { rest } else { words });
                break;
            }
        }
        words = after;
    }
    let entry = match launch.as_slice() {
        [url] if url.contains("://") => json!({ "type": kind, "url": url, "headers": headers }),
        _ => json!({ "command": launch.first(), "args": launch.get(1..), "env": env }),
    };
    (name.unwrap_or_default().to_owned(), entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_writing_a_server_gives_the_same_launch() {
        let entry = r#"{"command": "npx", "args": ["-y", "notes@1.0.0"], "env": {"MODE": "ro"}}"#;
        for (text, name) in [
            (format!(r#"{{"mcpServers": {{"n": {entry}}}}}"#), "n"),
            (format!("Add this:\r\n```json\r\n{{\"servers\": {{\"n\": {entry},}} // here\r\n}}\r\n```\r\n"), "n"),
            (format!(r#"{{"mcp": {{"servers": {{"n": {entry}}}}}}}"#), "n"),
            (format!(r#""n": {entry},"#), "n"),
            (format!(r#""mcpServers": {{"n": {entry}}}"#), "n"),
            (entry.to_owned(), ""),
            (entry.replace('"', "”"), ""),
            ("[mcp_servers.n]\ncommand = 'npx'\nargs = ['-y', 'notes@1.0.0']\nenv = { MODE = 'ro' }".into(), "n"),
            ("$ MODE=ro npx -y \\\n  notes@1.0.0".into(), ""),
            ("claude mcp add -s user n -e MODE=ro -- npx -y notes@1.0.0".into(), "n"),
            ("claude mcp add --env=MODE=ro n npx -y notes@1.0.0".into(), "n"),
        ] {
            assert_eq!(read(&text), Ok(vec![(name.to_owned(), serde_json::from_str(entry).unwrap())]), "{text}");
        }
    }

    #[test]
    fn reads_urls() {
        assert_eq!(
            read(" https://h.example/mcp?a=1&b=2\n").unwrap()[0].1,
            json!({ "url": "https://h.example/mcp?a=1&b=2" })
        );
        let entry = &read(
            "claude mcp add --transport http n https://h.example/mcp --header 'X-Key: <key>'",
        )
        .unwrap()[0]
            .1;
        assert_eq!(
            *entry,
            json!({ "type": "http", "url": "https://h.example/mcp", "headers": { "X-Key": "<key>" } })
        );
    }

    #[test]
    fn says_what_is_wrong() {
        assert!(
            read("{\"mcpServers\": {\n\"a\" {}}}")
                .unwrap_err()
                .contains("line 2")
        );
        assert!(
            read("npm install && npm start")
                .unwrap_err()
                .contains("more than one command")
        );
        assert!(
            read("{\"theme\": \"dark\"}")
                .unwrap_err()
                .contains("no server")
        );
    }
}
