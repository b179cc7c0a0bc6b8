//! Picks out the lines of a package manager's settings that could change what a package runs.

use quick_xml::events::Event;

use super::{Effect, Shadow, npm};
use crate::read::document::{self, Node, Syntax};

use crate::resolve::variables;
use crate::text::{Lines, Span};

/// Reads a file with one of the names in [`super::FILES`].
pub fn read(file_name: &str, text: &str) -> Vec<Shadow> {
    let front_matter = format!("---\n{}", text.strip_prefix("---").unwrap_or(text));
    let (text, syntax, extra_lines) = match file_name {
        ".npmrc" => return npm::npmrc(text),
        "nuget.config" => return nuget(text).unwrap_or_else(|_| vec![unreadable()]),
        "package.json"
        | "package-lock.json"
        | "npm-shrinkwrap.json"
        | "deno.json"
        | "deno.jsonc" => (text, Syntax::Json, 0),
        _ if file_name.starts_with(".env") => (text, Syntax::Dotenv, 0),
        ".yarnrc.yml" | "pnpm-workspace.yaml" => (&*front_matter, Syntax::FrontMatter, 1),
        _ => (text, Syntax::Toml, 0),
    };
    // npm cannot use a manifest that does not parse, and templates of them are common.
    let Ok(root) = document::parse(text, syntax) else {
        return (file_name != "package.json" && !text.trim().is_empty())
            .then(unreadable)
            .into_iter()
            .collect();
    };
    let lines = Lines::new(text);
    let mut shadows = Vec::new();
    let mut add = |span: Span, key: &str, effect| {
        shadows.push(Shadow {
            line: lines.line(span.start) - extra_lines,
            key: key.into(),
            effect,
        })
    };
    match syntax {
        Syntax::Json if file_name == "package.json" => npm::manifest(&root, &mut add),
        Syntax::Json if file_name.starts_with("deno") => deno(&root, &mut add),
        Syntax::Json => npm::lockfile(&root, &mut add),
        Syntax::Dotenv => root.members().iter().for_each(|member| {
            add(
                member.key_span,
                &member.key,
                Effect::Variable(member.node.as_str().unwrap_or_default().into()),
            );
        }),
        Syntax::Toml | Syntax::FrontMatter => tool_settings(&root, None, &mut add),
    }
    shadows
}

/// Stands for a file that could not be read.
pub fn unreadable() -> Shadow {
    Shadow {
        line: 1,
        key: String::new(),
        effect: Effect::Unreadable,
    }
}

/// The `value` of each element inside `packageSources`.
fn nuget(text: &str) -> Result<Vec<Shadow>, quick_xml::Error> {
    let is_sources = |name: &str| name.eq_ignore_ascii_case("packageSources");
    let (mut reader, lines) = (quick_xml::Reader::from_str(text), Lines::new(text));
    let (mut shadows, mut is_inside) = (Vec::new(), false);
    loop {
        let offset = usize::try_from(reader.buffer_position()).unwrap_or(text.len());
        match reader.read_event()? {
            Event::Eof => return Ok(shadows),
            Event::Start(element) if is_sources(element.local_name().as_ref()) => is_inside = true,
            Event::End(element) if is_sources(element.local_name().as_ref()) => is_inside = false,
            Event::Start(element) | Event::Empty(element) if is_inside => {
                for attribute in element.attributes() {
                    let attribute = attribute?;
                    if attribute
                        .key
                        .local_name()
                        .as_ref()
                        .eq_ignore_ascii_case("value")
                    {
                        let effect = Effect::Index {
                            scope: None,
                            url: attribute
                                .normalized_value(quick_xml::XmlVersion::Implicit1_0)?
                                .into_owned(),
                        };
                        shadows.push(Shadow {
                            line: lines.line(offset),
                            key: "packageSources".into(),
                            effect,
                        });
                    }
                }
            }
            _ => {}
        }
    }
}

/// An import map can send `npm:name` anywhere, and a linked folder takes the place of the package
/// that it names.
fn deno(root: &Node, add: &mut impl FnMut(Span, &str, Effect)) {
    let scoped = root
        .get("scopes")
        .into_iter()
        .flat_map(Node::members)
        .map(|scope| &scope.node);
    for import in root
        .get("imports")
        .into_iter()
        .chain(scoped)
        .flat_map(Node::members)
    {
        if let Some(spec) = import.key.strip_prefix("npm:") {
            let name = crate::resolve::package::split_version(spec.trim_matches('/'))
                .0
                .into();
            add(
                import.key_span,
                &import.key,
                Effect::Replaces {
                    name,
                    version: None,
                },
            );
        }
    }
    for member in ["importMap", "links", "patch"]
        .into_iter()
        .filter_map(|key| root.member(key))
    {
        add(member.key_span, &member.key, Effect::Code);
    }
}

/// The settings of pnpm, Yarn, Bun and uv, whose keys do not clash.
fn tool_settings(node: &Node, scope: Option<&str>, add: &mut impl FnMut(Span, &str, Effect)) {
    for member in node.members() {
        let (key, value) = (&*member.key, &member.node);
        let index = |value: &Node, scope: Option<&str>| Effect::Index {
            scope: scope.map(|scope| format!("@{}", scope.trim_start_matches('@'))),
            url: value
                .get("url")
                .unwrap_or(value)
                .as_str()
                .unwrap_or_default()
                .into(),
        };
        match key {
            "npmRegistryServer" | "registry" | "index" | "index-url" | "extra-index-url"
            | "find-links" => {
                let values = if value.items().is_empty() {
                    std::slice::from_ref(value)
                } else {
                    value.items()
                };
                values
                    .iter()
                    .for_each(|value| add(member.key_span, key, index(value, scope)));
            }
            "yarnPath"
            | "plugins"
            | "preload"
            | "override-dependencies"
            | "injectEnvironmentFiles"
            | "scriptShell"
            | "pnpmfile"
            | "globalPnpmfile" => add(member.key_span, key, Effect::Code),
            "nodeOptions"
                if variables::node_options_add_code(value.as_str().unwrap_or_default()) =>
            {
                add(member.key_span, key, Effect::Code)
            }
            "cache" | "cache-dir" | "cacheDir" | "storeDir" | "globalFolder" => {
                let folder = value.get("dir").unwrap_or(value).as_str();
                folder.inspect(|folder| add(member.key_span, key, Effect::Cache((*folder).into())));
            }
            "install" => tool_settings(value, None, add),
            "npmScopes" => value
                .members()
                .iter()
                .for_each(|scope| tool_settings(&scope.node, Some(&scope.key), add)),
            "scopes" | "registries" => value.members().iter().for_each(|scope| {
                let name = Some(&*scope.key).filter(|name| key == "scopes" || *name != "default");
                add(scope.key_span, &scope.key, index(&scope.node, name));
            }),
            _ => {}
        }
    }
}
