//! A client's config file, parsed as that client would.

use super::{Contents, Format};
use crate::finding::{Finding, Rule};
use crate::read::document::{self, Node, Syntax, SyntaxError};
use crate::text::{Span, bounds};

/// A parsed config file.
pub struct Config<'t> {
    pub format: Format,
    pub root: Node<'t>,
    text: &'t str,
    /// Where the text stops being strict JSON, if its client needs that.
    lenient_at: Option<usize>,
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
        let strictly = format
            .layout
            .strict
            .map(|_| document::parse_strict_json(text));
        let (root, lenient_at) = match strictly {
            Some(Ok(root)) if text.len() <= bounds::FILE_BYTES => (root, None),
            Some(Err(error)) if !text.trim().is_empty() => {
                (parse_leniently(text, syntax)?, Some(error.offset))
            }
            _ => (parse_leniently(text, syntax)?, None),
        };
        if !root.is_object() && syntax != Syntax::FrontMatter {
            return Err(SyntaxError {
                message: "the top level is not an object".into(),
                offset: root.span.start,
            });
        }
        Ok(Self {
            format,
            root,
            text,
            lenient_at,
        })
    }

    /// The stretches that hold a comment, each with its offset. None in a file that does not speak
    /// of servers.
    pub fn comments(&self) -> Vec<(usize, &'t str)> {
        let layout = self.format.layout;
        let body = match layout.syntax {
            Syntax::Json if layout.strict.is_some() && self.lenient_at.is_none() => None,
            Syntax::FrontMatter => {
                document::front_matter(self.text).filter(|_| !self.root.members().is_empty())
            }
            _ => Some((0..self.text.len()).into()),
        };
        let has_home = || {
            layout
                .homes
                .iter()
                .filter_map(|home| home.last())
                .any(|key| self.text.contains(key))
        };
        let Some(body) = body.filter(|_| has_home()) else {
            return Vec::new();
        };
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
        let mut contents = Contents::of(&self.root, self.format);
        if let (Some(offset), Some(strict)) = (self.lenient_at, self.format.layout.strict) {
            let span = (offset..offset).into();
            contents.findings.push(Finding::new(
                Rule::ClientIgnores,
                span,
                strict.on_comment,
                "write strict JSON",
            ));
        }
        contents.findings.sort_by_key(|finding| finding.span.start);
        contents.findings.dedup();
        contents
    }
}

fn parse_leniently(text: &str, syntax: Syntax) -> Result<Node<'_>, SyntaxError> {
    match document::parse(text, syntax) {
        // Agents' front matter is often not quite YAML, which matters only if it could define a
        // server.
        Err(_) if syntax == Syntax::FrontMatter && !may_name_servers(text) => {
            document::parse("", syntax)
        }
        parsed => parsed,
    }
}

fn may_name_servers(text: &str) -> bool {
    let yaml = document::front_matter(text).map_or("", |span| &text[span.start..span.end]);
    let layouts = Format::all()
        .map(|format| format.layout)
        .filter(|layout| layout.syntax == Syntax::FrontMatter);
    let mut keys = layouts.flat_map(|layout| layout.homes).map(|home| home[0]);
    let could_hide_a_key = |line: &str| line.starts_with(['"', '?', '{']);
    keys.any(|key| yaml.contains(key)) || yaml.lines().any(could_hide_a_key)
}
