//! A client's config file: which one a path is, and the servers that it defines.

use std::sync::LazyLock;

use crate::clients::{self, Client};
use crate::finding::{Finding, Rule};
use crate::read::document::{self, Member, Node, Syntax, SyntaxError, Value};
use crate::read::entry::{Entry, is_entry};
use crate::text::Span;

/// Checks the settings that stand beside a file's servers.
pub type SettingsCheck = fn(&Node, &crate::allowlist::Allowlist, &mut Vec<Finding>);

/// One kind of file in which a client finds servers or settings.
#[derive(Debug, Clone, Copy)]
pub struct Layout {
    /// The ends of its paths, in lower case. `*` stands for part of a name and `**` for any folders.
    pub paths: &'static [&'static str],
    pub syntax: Syntax,
    /// The keys that lead to its maps of servers, the usual one first. `*` stands for any key.
    pub homes: &'static [&'static [&'static str]],
    /// Whether servers may also stand at the top level.
    pub flat: bool,
    /// Whether a client drops the whole file for a comment, a trailing comma or a byte-order mark.
    pub strict: bool,
    pub settings: Option<SettingsCheck>,
}

impl Layout {
    pub const fn json(paths: &'static [&'static str], homes: &'static [&'static [&'static str]]) -> Self {
        Self { paths, syntax: Syntax::Json, homes, flat: false, strict: false, settings: None }
    }
}

/// A kind of file, and the client that reads it.
#[derive(Clone, Copy)]
pub struct Format {
    pub client: &'static Client,
    pub layout: &'static Layout,
}

fn matches_end(pattern: &str, path: &str) -> bool {
    let (pattern_parents, wanted) = pattern.rsplit_once('/').unwrap_or(("", pattern));
    let (parents, name) = path.rsplit_once('/').unwrap_or(("", path));
    if wanted == "**" {
        return matches_end(pattern_parents, path) || (!parents.is_empty() && matches_end(pattern, parents));
    }
    let is_match =
        wanted.split_once('*').map_or(wanted == name, |(start, end)| name.starts_with(start) && name.ends_with(end));
    is_match && (pattern_parents.is_empty() || matches_end(pattern_parents, parents))
}

impl Format {
    fn all() -> impl Iterator<Item = Self> {
        clients::readers().flat_map(|client| client.layouts.iter().map(move |layout| Self { client, layout }))
    }

    /// The format that clients expect at a path, whose separator is `/`. Case is ignored, as macOS and Windows do.
    pub fn at(path: &str) -> Option<Self> {
        // Every file of a tree comes through here, and its ending rules nearly all of them out.
        static PATTERNS: LazyLock<Vec<(&str, &str, Format)>> = LazyLock::new(|| {
            let patterns = Format::all().flat_map(|format| format.layout.paths.iter().map(move |path| (*path, format)));
            patterns.map(|(pattern, format)| (pattern.rsplit('*').next().unwrap_or(pattern), pattern, format)).collect()
        });
        let path = path.to_ascii_lowercase();
        let is_match =
            |(ending, pattern, _): &&(&str, &str, Self)| path.ends_with(ending) && matches_end(pattern, &path);
        PATTERNS.iter().find(is_match).map(|(.., format)| *format)
    }

    /// Whether a folder of this name is one in which some client looks, such as `.vscode`.
    pub fn is_client_folder(name: &str) -> bool {
        let is_named = |path: &&str| {
            path.split_once('/')
                .is_some_and(|(first, _)| first.trim_start_matches(['*', '.']).eq_ignore_ascii_case(&name[1..]))
        };
        name.starts_with('.')
            && ([".devcontainer", ".devin", ".opencode"].contains(&name)
                || Self::all().any(|format| format.layout.paths.iter().any(is_named)))
    }

    /// The format of a file with an unknown name, from its extension and from where its servers are.
    pub fn guess(path: &str, text: &str) -> Self {
        let start = text.trim_start();
        let syntax = match path.rsplit_once('.').map(|(_, extension)| extension) {
            Some("toml") => Syntax::Toml,
            _ if start.starts_with("---") => Syntax::FrontMatter,
            Some("json" | "jsonc") => Syntax::Json,
            _ if start.starts_with(['{', '/']) || document::parse(text, Syntax::Toml).is_err() => Syntax::Json,
            _ => Syntax::Toml,
        };
        let mut formats = Self::all().filter(|format| format.layout.syntax == syntax).peekable();
        let fallback = formats.peek().copied().unwrap_or(clients::portable::CLIENT.format());
        let Ok(root) = document::parse(text, syntax) else { return fallback };
        let holds_servers = |map: &Found| map.node.members().iter().any(|member| is_entry(&member.node));
        formats
            .find(|format| format.layout.homes.iter().any(|home| find(&root, home).iter().any(holds_servers)))
            .unwrap_or(fallback)
    }
}

/// A value that a path of keys leads to.
pub struct Found<'a> {
    /// The keys as the file spells them.
    pub keys: Vec<&'a str>,
    pub key_span: Span,
    pub node: &'a Node<'a>,
}

/// Every value at a path, under each copy of a repeated key, and also where keys are joined by dots as in `"mcp.servers"`.
pub fn find<'a>(node: &'a Node<'a>, path: &[&str]) -> Vec<Found<'a>> {
    let mut found = Vec::new();
    for member in node.members() {
        let parts = if path.first() == Some(&"*") { 1 } else { member.key.split('.').count() };
        if parts > path.len() || (path[0] != "*" && !member.key.split('.').eq(path[..parts].iter().copied())) {
            continue;
        }
        if parts == path.len() {
            found.push(Found { keys: vec![&member.key], key_span: member.key_span, node: &member.node });
        } else {
            for mut inner in find(&member.node, &path[parts..]) {
                inner.keys.insert(0, &member.key);
                found.push(inner);
            }
        }
    }
    found
}

/// The keys under which one client or another lists servers.
const WRAPPER_KEYS: [&str; 6] = ["mcpServers", "servers", "mcp_servers", "mcp-servers", "context_servers", "mcp"];

/// A parsed config file.
pub struct Config<'t> {
    pub format: Format,
    pub root: Node<'t>,
    text: &'t str,
    /// Where the text stops being strict JSON, if its client needs that.
    lenient_at: Option<usize>,
}

/// A server in a file.
pub struct Server<'a> {
    pub entry: Entry<'a>,
    /// The keys that lead to its map.
    pub home: Vec<&'a str>,
    /// Whether that is another client's key.
    pub misplaced: bool,
}

/// What a file holds.
#[derive(Default)]
pub struct Contents<'a> {
    /// In file order. A repeated name is there each time.
    pub servers: Vec<Server<'a>>,
    /// What is wrong with the file's structure.
    pub findings: Vec<Finding>,
    /// Other files that a plugin's manifest names for its servers, relative to the plugin.
    pub includes: Vec<&'a str>,
}

impl From<SyntaxError> for Finding {
    fn from(error: SyntaxError) -> Self {
        Self::new(
            Rule::Syntax,
            (error.offset..error.offset).into(),
            error.message,
            "repair the file, so that it can be judged",
        )
    }
}

impl<'t> Config<'t> {
    pub fn parse(text: &'t str, format: Format) -> Result<Self, SyntaxError> {
        let syntax = format.layout.syntax;
        let (root, lenient_at) = match format.layout.strict.then(|| document::parse_strict_json(text)) {
            Some(Ok(root)) if text.len() <= crate::text::bounds::FILE_BYTES => (root, None),
            strict => match document::parse(text, syntax) {
                // Agents' front matter is often not quite YAML, which matters only if it could define a server.
                Err(_) if syntax == Syntax::FrontMatter && !may_name_servers(text) => {
                    (document::parse("", syntax)?, None)
                }
                root => {
                    (root?, strict.and_then(Result::err).map(|error| error.offset).filter(|_| !text.trim().is_empty()))
                }
            },
        };
        if !root.is_object() && syntax != Syntax::FrontMatter {
            return Err(SyntaxError { message: "the top level is not an object".into(), offset: root.span.start });
        }
        Ok(Self { format, root, text, lenient_at })
    }

    /// The stretches that hold a comment, each with its offset. None in a file that does not speak of servers.
    pub fn comments(&self) -> Vec<(usize, &'t str)> {
        let layout = self.format.layout;
        let body = match layout.syntax {
            Syntax::Json if layout.strict && self.lenient_at.is_none() => None,
            Syntax::FrontMatter => document::front_matter(self.text).filter(|_| !self.root.members().is_empty()),
            _ => Some((0..self.text.len()).into()),
        };
        let has_home = || layout.homes.iter().filter_map(|home| home.last()).any(|key| self.text.contains(key));
        let Some(body) = body.filter(|_| has_home()) else { return Vec::new() };
        let mut tokens = vec![Span::from(body.end..body.end)];
        self.root.token_spans(&mut tokens);
        tokens.sort_by_key(|span| span.start);
        let mut start = body.start;
        let gaps = tokens.iter().filter_map(|token| {
            let from = start;
            start = start.max(token.end);
            Some((from, self.text.get(from..token.start)?))
        });
        gaps.filter(|(_, gap)| gap.contains(['/', '#'])).collect()
    }

    pub fn contents(&self) -> Contents<'_> {
        let layout = self.format.layout;
        let mut contents = Contents::default();
        let homes: Vec<_> = layout.homes.iter().flat_map(|home| find(&self.root, home)).collect();
        for map in &homes {
            // OpenCode's `mcp` holds servers, and also the newer `servers` map.
            let is_inner_home = |member: &Member| homes.iter().any(|home| std::ptr::eq(home.node, &member.node));
            contents.take(map, false, |member| !is_inner_home(member));
        }
        let mut seen = std::collections::HashSet::new();
        for (home, map) in
            layout.homes.iter().flat_map(|home| find(&self.root, home).into_iter().map(move |map| (home, map)))
        {
            if !seen.insert(if home.contains(&"*") { map.keys.join(".") } else { home.join(".") }) {
                contents.repeat(&map.keys.join("."), map.key_span);
            }
        }
        for member in &self.root.repeated() {
            let leads_home = layout.homes.iter().any(|home| home.len() > 1 && home[0] == member.key);
            if (leads_home && !homes.is_empty()) || (layout.flat && is_entry(&member.node)) {
                contents.repeat(&member.key, member.key_span);
            }
        }
        for member in self.root.members() {
            let is_home = layout.homes.iter().any(|home| **home == [&*member.key]);
            if is_home {
                continue;
            }
            if is_entry(&member.node) && (layout.flat || WRAPPER_KEYS.contains(&&*member.key)) {
                let entry = Entry::read(&member.key, member.key_span, &member.node);
                contents.servers.push(Server { entry, home: Vec::new(), misplaced: !layout.flat });
            } else if WRAPPER_KEYS.contains(&&*member.key) {
                self.take_misplaced(member, &mut contents);
            }
        }
        if let Some(offset) = self.lenient_at {
            let problem =
                "a comment or trailing comma makes Copilot CLI and Claude Code load none of this file's servers";
            contents.findings.push(Finding::new(
                Rule::ClientIgnores,
                (offset..offset).into(),
                problem,
                "write strict JSON",
            ));
        }
        contents.servers.sort_by_key(|server| server.entry.span.start);
        contents.findings.sort_by_key(|finding| finding.span.start);
        contents.findings.dedup();
        contents
    }

    fn take_misplaced<'a>(&self, wrapper: &'a Member<'a>, contents: &mut Contents<'a>) {
        let before = contents.servers.len();
        let map = Found { keys: vec![&wrapper.key], key_span: wrapper.key_span, node: &wrapper.node };
        if map.node.members().iter().any(|member| is_entry(&member.node)) {
            contents.take(&map, true, |member| is_entry(&member.node));
        }
        if contents.servers.len() > before {
            let problem =
                format!("{} does not read servers under `{}` in this file", self.format.client.title, wrapper.key);
            let remedy = match self.format.layout.homes.first() {
                Some(home) => format!("put them under `{}`", home.join(".")),
                None => "move them to `.mcp.json`".into(),
            };
            contents.findings.push(Finding::new(Rule::WrongTopLevelKey, wrapper.key_span, problem, remedy));
        }
    }
}

fn may_name_servers(text: &str) -> bool {
    let yaml = document::front_matter(text).map_or("", |span| &text[span.start..span.end]);
    let could_hide_a_key = |line: &str| line.starts_with(['"', '?', '{']);
    ["mcp-servers", "mcpServers", "mcp_servers"].iter().any(|key| yaml.contains(key))
        || yaml.lines().any(could_hide_a_key)
}

impl<'a> Contents<'a> {
    fn take(&mut self, map: &Found<'a>, misplaced: bool, wanted: impl Fn(&Member) -> bool) {
        let mut add = |name, span, node: &'a Node<'a>| {
            self.servers.push(Server { entry: Entry::read(name, span, node), home: map.keys.clone(), misplaced });
        };
        let items = match map.node.value {
            Value::Array(_) => map.node.items(),
            _ => std::slice::from_ref(map.node),
        };
        for item in items {
            if is_entry(item) {
                add(
                    item.get("name").and_then(Node::as_str).or(map.keys.last().copied()).unwrap_or_default(),
                    item.span,
                    item,
                );
            }
            // A stray `url` must not disguise a map of servers as one entry.
            let is_map = !is_entry(item);
            let is_server = |member: &&Member| {
                if is_map { member.node.is_object() } else { is_entry(&member.node) && member.key != "config" }
            };
            for member in item.members().iter().filter(is_server).filter(|member| wanted(member)) {
                add(&member.key, member.key_span, &member.node);
            }
        }
        self.includes.extend(items.iter().filter_map(Node::as_str).filter(|path| path.contains(['/', '.'])));
        for member in items.iter().flat_map(Node::repeated) {
            self.repeat(&member.key, member.key_span);
        }
    }

    fn repeat(&mut self, key: &str, span: Span) {
        let problem = format!("`{key}` is given twice, and a reviewer may read another copy than the client does");
        self.findings.push(Finding::new(Rule::DuplicateKey, span, problem, "keep one"));
    }

    /// The gravest thing that is wrong with the file as a whole.
    pub fn problem(&self) -> Option<Rule> {
        let flaws = self.servers.iter().flat_map(|server| &server.entry.flaws).map(|(_, flaw)| flaw);
        let rules = self.findings.iter().chain(flaws).map(|finding| finding.rule);
        rules.filter(|rule| matches!(rule, Rule::DuplicateKey | Rule::WrongTopLevelKey)).min()
    }

    /// Each name once, at its first place, with the definition that comes last, which is the one that clients keep.
    pub fn distinct(&self) -> Vec<&Entry<'a>> {
        let by_name: indexmap::IndexMap<_, _> = self
            .servers
            .iter()
            .map(|server| {
                // `~/.claude.json` has a map for each project.
                let project = server.home.get(1).filter(|_| server.home[0] == "projects");
                ((project, server.entry.name), &server.entry)
            })
            .collect();
        by_name.into_values().collect()
    }
}
