//! The servers that a config file defines, and what is wrong with where they stand.

use std::collections::HashSet;

use super::Format;
use super::format::wrapper_keys;
use crate::clients::{Layout, read_entry, vocabulary};
use crate::finding::{Finding, Rule};
use crate::read::Meaning;
use crate::read::document::{EACH_ITEM, Found, Member, Node, Value, find};
use crate::read::entry::Entry;
use crate::resolve::folders;
use crate::text::{Span, template};

/// A server in a file.
pub struct Server<'a> {
    pub entry: Entry<'a>,
    /// The keys that lead to its map.
    pub home: Vec<&'a str>,
    /// The project that it is for, in a file that has a map for each.
    pub project: Option<&'a str>,
    /// Whether its map is under another client's key.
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
    pub includes: Vec<String>,
    /// The folder in which a marketplace keeps its plugins.
    plugins: &'a str,
}

fn is_entry(node: &Node) -> bool {
    vocabulary().is_entry(node)
}

fn without_plugin_folder(path: &str) -> &str {
    let folder = template::references(path).next();
    let folder = folder.filter(|it| it.start == 0 && folders::is_plugins(it.name));
    folder.map_or(path, |it| &path[it.end..])
}

/// A map of servers, with the path in the layout that led to it.
struct Home<'a> {
    path: &'static [&'static str],
    map: Found<'a>,
}

impl<'a> Home<'a> {
    fn project(&self) -> Option<&'a str> {
        let wildcard = self
            .path
            .iter()
            .position(|key| ["*", EACH_ITEM].contains(key))?;
        self.map.keys.get(wildcard).copied()
    }
}

impl<'a> Contents<'a> {
    pub(super) fn of(root: &'a Node<'a>, format: Format) -> Self {
        let homes_at = |path: &&'static [&'static str]| {
            let path = *path;
            find(root, path)
                .into_iter()
                .map(move |map| Home { path, map })
        };
        let homes: Vec<_> = format.layout.homes.iter().flat_map(homes_at).collect();

        let plugins = root.at(&["metadata", "pluginRoot"]).and_then(Node::as_str);
        let mut contents = Self {
            plugins: plugins.unwrap_or("."),
            ..Self::default()
        };
        for home in &homes {
            // One home may hold servers, and also another home.
            let is_inner_home = |member: &Member| {
                homes
                    .iter()
                    .any(|other| std::ptr::eq(other.map.node, &member.node))
            };
            contents.take(home, false, |member| !is_inner_home(member));
        }
        contents.report_repeated_homes(root, format.layout, &homes);
        contents.take_top_level(root, format);
        contents
            .servers
            .sort_by_key(|server| server.entry.span.start);
        contents
    }

    fn report_repeated_homes(&mut self, root: &Node, layout: &Layout, homes: &[Home]) {
        let mut seen = HashSet::new();
        for home in homes {
            if !seen.insert((home.path, home.project())) {
                self.repeat(&home.map.keys.join("."), home.map.key_span);
            }
        }
        for member in root.repeated() {
            let leads_to_a_home = layout
                .homes
                .iter()
                .any(|path| path.len() > 1 && path[0] == member.key);
            if (leads_to_a_home && !homes.is_empty()) || (layout.flat && is_entry(&member.node)) {
                self.repeat(&member.key, member.key_span);
            }
        }
    }

    /// Takes the servers that stand at the top level, or under another client's key there.
    fn take_top_level(&mut self, root: &'a Node<'a>, format: Format) {
        let layout = format.layout;
        let is_home = |member: &Member| layout.homes.iter().any(|path| **path == [&*member.key]);
        for member in root.members().iter().filter(|member| !is_home(member)) {
            let is_wrapper = wrapper_keys().contains(&&*member.key);
            if (layout.flat || is_wrapper) && is_entry(&member.node) {
                let entry = read_entry(&member.key, member.key_span, &member.node);
                self.servers.push(Server {
                    entry,
                    home: Vec::new(),
                    project: None,
                    misplaced: !layout.flat,
                });
            } else if is_wrapper {
                self.take_misplaced(member, format);
            }
        }
    }

    fn take_misplaced(&mut self, wrapper: &'a Member<'a>, format: Format) {
        let holds_entry = |member: &Member| is_entry(&member.node);
        if !wrapper.node.members().iter().any(holds_entry) {
            return;
        }
        let map = Found {
            keys: vec![&wrapper.key],
            key_span: wrapper.key_span,
            node: &wrapper.node,
            item: None,
        };
        self.take(&Home { path: &[], map }, true, holds_entry);

        let problem = format!(
            "{} does not read servers under `{}` in this file",
            format.client.title, wrapper.key
        );
        let remedy = match format.layout.homes.first() {
            Some(home) => format!("put them under `{}`", home.join(".")),
            None => "move them to `.mcp.json`".into(),
        };
        self.findings.push(Finding::new(
            Rule::WrongTopLevelKey,
            wrapper.key_span,
            problem,
            remedy,
        ));
    }

    /// Takes the servers of a home, which may be a map, one entry, or a list of either.
    fn take(&mut self, home: &Home<'a>, misplaced: bool, is_wanted: impl Fn(&Member) -> bool) {
        let map = &home.map;
        let mut add = |name, span, node: &'a Node<'a>| {
            let entry = read_entry(name, span, node);
            self.servers.push(Server {
                entry,
                home: map.keys.clone(),
                project: home.project(),
                misplaced,
            });
        };
        let items = match map.node.value {
            Value::Array(_) => map.node.items(),
            _ => std::slice::from_ref(map.node),
        };
        for item in items {
            let is_one_entry = is_entry(item);
            if is_one_entry {
                let name = item
                    .get("name")
                    .and_then(Node::as_str)
                    .or(map.keys.last().copied());
                add(name.unwrap_or_default(), item.span, item);
            }
            // A stray `url` must not disguise a map of servers as one entry.
            let is_server = |member: &Member| match is_one_entry {
                true => {
                    is_entry(&member.node)
                        && vocabulary().meaning(&member.key) != Meaning::NestedEntry
                }
                false => member.node.is_object(),
            };
            for member in item
                .members()
                .iter()
                .filter(|member| is_server(member) && is_wanted(member))
            {
                add(&member.key, member.key_span, &member.node);
            }
        }
        let paths = items
            .iter()
            .filter_map(Node::as_str)
            .filter(|text| text.contains(['/', '.']));
        // In a marketplace, a plugin's folder is its `source`. One from elsewhere is not here to read.
        let folder = map
            .item
            .map_or(Some("."), |plugin| plugin.get("source")?.as_str());
        let start = if folder.is_some_and(|it| it.starts_with('.')) {
            "."
        } else {
            self.plugins
        };
        let inside = |path| {
            Some(format!(
                "{start}/{}/{}",
                folder?,
                without_plugin_folder(path)
            ))
        };
        self.includes.extend(paths.filter_map(inside));
        for member in items.iter().flat_map(Node::repeated) {
            self.repeat(&member.key, member.key_span);
        }
    }

    fn repeat(&mut self, key: &str, span: Span) {
        let problem = format!(
            "`{key}` is given twice, and a reviewer may read another copy than the client does"
        );
        self.findings
            .push(Finding::new(Rule::DuplicateKey, span, problem, "keep one"));
    }

    /// The gravest thing that is wrong with the file as a whole.
    pub fn problem(&self) -> Option<Rule> {
        let flaws = self
            .servers
            .iter()
            .flat_map(|server| &server.entry.flaws)
            .map(|(_, flaw)| flaw);
        let rules = self
            .findings
            .iter()
            .chain(flaws)
            .map(|finding| finding.rule);
        rules
            .filter(|rule| matches!(rule, Rule::DuplicateKey | Rule::WrongTopLevelKey))
            .min()
    }

    /// Each name once, at its first place, with the definition that comes last, which is the one
    /// that clients keep.
    pub fn distinct(&self) -> Vec<&Entry<'a>> {
        let mut by_name = indexmap::IndexMap::new();
        for server in &self.servers {
            by_name.insert((server.project, server.entry.name), &server.entry);
        }
        by_name.into_values().collect()
    }
}
