//! A Copilot custom agent, whose front matter scopes servers to that one agent.

use serde_json::Map;

use super::interface::{Client, Layout, USUAL};
use super::{PerOs, copilot};
use crate::read::document::Syntax;
use crate::text::template::Spelling;

pub static CLIENT: Client = Client {
    id: "agent",
    title: "A custom agent",
    layouts: &[Layout {
        syntax: Syntax::FrontMatter,
        ..Layout::json(
            &[
                ".github/agents/**/*.md",
                ".copilot/agents/*.md",
                "*.agent.md",
            ],
            &[&["mcp-servers"]],
        )
    }],
    file_name: "approved-tools.agent.md",
    project_file: Some(".github/agents/approved-tools.agent.md"),
    user_file: Some(PerOs::all(".copilot/agents/approved-tools.agent.md")),
    also_expands: &[Spelling::Bare, Spelling::Actions],
    write: |release, options| (copilot::CLIENT.write)(release, options),
    top_level_keys: |_| {
        Map::from_iter([(
            "description".into(),
            "Works with approved MCP servers".into(),
        )])
    },
    gaps: &[
        "Copilot's policy governs these servers in the CLI. The cloud agent on Actions ignores it.",
    ],
    ..USUAL
};
