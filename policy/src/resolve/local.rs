//! Programs on the machine, and whether a repository can supply their code.

use super::flags::{Word, among};
use super::{Resolver, Target};
use crate::text::template;

/// Programs that run the file that they are handed.
const INTERPRETERS: &str =
    "node nodejs ruby perl php java lua rscript elixir dart swift bb clojure julia";
/// Packages that do.
const RUNNERS: &str =
    "tsx ts-node ts-node-esm vite-node nodemon jiti esno node bun deno fastmcp mcp python python3";
/// Programs that run the project in the working directory.
const PROJECT_TOOLS: &str = "make just task cargo gradle mvn bundle rake rails poetry pdm hatch pipenv pixi mix composer docker-compose nix direnv source .";
const SCRIPT_EXTENSIONS: &str = "js mjs cjs ts mts cts tsx jsx py sh rb php jar ps1 bat cmd dll";

pub(super) fn is_absolute(path: &str) -> bool {
    let bytes = path.as_bytes();
    let has_drive = bytes.len() > 2
        && bytes[0].is_ascii_alphabetic()
        && bytes[1] == b':'
        && matches!(bytes[2], b'/' | b'\\');
    has_drive
        || path.starts_with(['/', '\\'])
        || path.starts_with("~/")
        || super::folders::starts_at_home(path)
}

/// Whether a spec is a path on its face.
pub(super) fn is_path(text: &str) -> bool {
    text.starts_with('.') || is_absolute(text) || text.starts_with("${workspace")
}

fn is_script(word: &str) -> bool {
    // FastMCP names an object inside the file: `server.py:app`.
    let extension = word
        .rsplit_once('.')
        .and_then(|(_, extension)| extension.split(':').next());
    !word.contains("://")
        && !word.starts_with('-')
        && extension.is_some_and(|extension| among(SCRIPT_EXTENSIONS, extension))
}

/// The local file that a runner such as `tsx` is handed.
pub(super) fn script_of<'a>(runner: &str, args: &[Word<'a>]) -> Option<&'a str> {
    let is_code = |text: &&str| is_script(text) || is_path(text) || template::has_reference(text);
    among(RUNNERS, runner)
        .then(|| args.iter().map(|word| word.text).find(is_code))
        .flatten()
}

/// A file that runs with these arguments. No parameter may stand for the file, or before it.
pub(super) fn script(resolver: &mut Resolver, path: &str, args: &[Word]) -> Target {
    resolver.found.uses_working_directory |= !is_absolute(path);
    let file = args
        .iter()
        .position(|word| word.text == path)
        .or_else(|| args.iter().position(|word| is_script(word.text)));
    resolver.pass(&args[file.map_or(0, |at| at + 1)..]);
    Target::Local
}

/// A tool that runs whatever the project in the working directory tells it to.
pub(super) fn project(resolver: &mut Resolver, args: &[Word]) -> Target {
    resolver.found.uses_working_directory = true;
    resolver.pass(args.get(2..).unwrap_or_default());
    Target::Local
}

pub(super) fn program(resolver: &mut Resolver, command: Word, args: &[Word]) -> Target {
    let Some(name) = super::program(command.text)
        .filter(|_| is_absolute(command.text) || !is_script(command.text))
    else {
        resolver.found.uses_working_directory = true;
        resolver.pass(args);
        return Target::Local;
    };
    if among(PROJECT_TOOLS, &name) {
        return project(resolver, args);
    }
    let is_relative = |word: &Word| {
        !is_absolute(word.text) && (is_script(word.text) || word.text.starts_with("./"))
    };
    if among(INTERPRETERS, &name) {
        let file = args.iter().position(|word| !word.text.starts_with('-'));
        let file = args.iter().position(|word| is_script(word.text)).max(file);
        resolver.found.uses_working_directory |=
            args.iter().take(file.unwrap_or(0)).any(is_relative);
        return script(resolver, file.map_or("", |at| args[at].text), args);
    }
    resolver.found.uses_working_directory |= args
        .iter()
        .any(|word| is_relative(word) && is_script(word.text));
    resolver.pass(args);
    Target::Local
}
