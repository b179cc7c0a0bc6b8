//! Findings as GitHub Actions annotations.

use mcpolicy_policy::text::printable;

use super::report::Report;

fn data(text: &str) -> String {
    printable(text).replace('%', "%25")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

pub fn render(report: &Report) -> String {
    let annotations = report.findings.iter().map(|found| {
        let title = found
            .server
            .as_ref()
            .map_or(found.rule.id().into(), |server| {
                format!("{} ({server})", found.rule.id())
            });
        let place = format!(
            "file={},line={},col={}",
            property(&found.path),
            found.line,
            found.column
        );
        format!(
            "::{} {place},title={}::{}\n",
            found.level.as_str(),
            property(&title),
            data(&found.message)
        )
    });
    annotations.collect::<String>() + &report.summary()
}
