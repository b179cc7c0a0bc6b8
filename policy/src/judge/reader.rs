//! Whose config a text is, when nothing says where it came from.

use super::{Context, environment, keys};
use crate::clients;
use crate::clients::files::{Config, Format};
use crate::read::entry::Entry;
use crate::text::template::{self, Spelling};

/// The formats in which a text has servers, first the one whose client misreads the least of it.
/// That goes by spelling alone, so the answer is the same under any policy.
pub fn likely_formats(text: &str) -> Vec<Format> {
    let misread = |format: Format| {
        let config = Config::parse(text, format).ok()?;
        let contents = config.contents();
        let servers = &contents.servers;
        let is_at_home = !servers.is_empty() && servers.iter().all(|it| !it.misplaced);
        let context = Context::bare(format.client);
        let count: usize = servers
            .iter()
            .map(|it| misread_parts(&it.entry, context))
            .sum();
        is_at_home.then_some((count, format))
    };
    let mut formats: Vec<_> = clients::ALL
        .into_iter()
        .map(Format::of)
        .filter_map(misread)
        .collect();
    formats.sort_by_key(|(count, _)| *count);
    formats.into_iter().map(|(_, format)| format).collect()
}

fn misread_parts(entry: &Entry, context: Context) -> usize {
    let mut findings = Vec::new();
    keys::judge_spelling(entry.node, context, &mut findings);
    let words = entry.argv.iter().chain(&entry.urls).map(|it| it.value);
    let values = entry
        .env
        .iter()
        .chain(&entry.headers)
        .filter(|it| !it.forwarded);
    // A bare `$NAME` may be a shell's.
    let is_misread = |text: &&str| {
        template::references(text).any(|it| it.spelling != Spelling::Bare)
            && !environment::is_expanded(text, context)
    };
    let texts = words.chain(values.map(|it| &*it.value));
    let lacks_type =
        entry.kind.is_none() && entry.url().is_some() && context.client.on_untyped_url.is_some();
    findings.len() + texts.filter(is_misread).count() + usize::from(lacks_type)
}
