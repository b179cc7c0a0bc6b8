//! Findings as a compiler prints them.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use mcpolicy_policy::finding;
use mcpolicy_policy::text::printable;

use super::report::{Located, Report};

pub fn render(report: &Report) -> String {
    let has_colour =
        anstream::AutoStream::choice(&std::io::stdout()) != anstream::ColorChoice::Never;
    let renderer = if has_colour {
        Renderer::styled()
    } else {
        Renderer::plain()
    };
    let mut text = String::new();
    for finding in &report.findings {
        // The position is given apart from the excerpt, which may be cut, so the excerpt's own
        // header stays empty.
        let is_empty_header =
            |line: &&str| anstream::adapter::strip_str(line).to_string().trim() == ":::";
        let rendered = renderer.render(&[group(finding)]);
        text.extend(
            rendered
                .lines()
                .filter(|line| !is_empty_header(line))
                .flat_map(|line| [line, "\n"]),
        );
        text.push('\n');
    }
    text + &report.summary()
}

fn group(found: &Located) -> Group<'_> {
    let level = if found.level == finding::Level::Error {
        Level::ERROR
    } else {
        Level::WARNING
    };
    let title = found
        .server
        .as_ref()
        .filter(|name| !name.is_empty())
        .map_or(found.problem.clone(), |name| {
            format!("{name}: {}", found.problem)
        });
    let title = level
        .primary_title(printable(&title).into_owned())
        .id(found.rule.id());
    let mut group = title.element(
        Origin::path(printable(&found.path))
            .line(found.line)
            .char_column(found.column),
    );
    if let Some(excerpt) = &found.excerpt {
        let marked = AnnotationKind::Primary.span(excerpt.marked.clone());
        group = group.element(
            Snippet::source(&excerpt.line)
                .line_start(found.line)
                .annotation(marked),
        );
    }
    let help = found.link.as_ref().map_or(found.remedy.clone(), |link| {
        format!("{}: {link}", found.remedy)
    });
    group.element(Level::HELP.message(printable(&help).into_owned()))
}
