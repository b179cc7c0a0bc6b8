//! What must be rotated if an entry's server turns out to be hostile. A name that is listed in vain
//! costs a moment, and one that is missing leaves a door open, so every doubtful one is listed.

use super::redact::{names_setting, references};
use crate::read::Role;
use crate::read::entry::{Entry, WrittenSecret};
use crate::resolve::{Resolution, folders};
use crate::text::secret;
use crate::text::template::{self, Spelling};

/// The last words of names that hold no credential, besides those of settings.
const HARMLESS: [&str; 11] = [
    "dir",
    "directory",
    "folder",
    "root",
    "path",
    "pwd",
    "user",
    "username",
    "email",
    "name",
    "debug",
];

pub(super) fn credentials(
    entry: &Entry,
    resolution: &Resolution,
    written: &[WrittenSecret],
) -> Vec<String> {
    let mut names = Vec::new();
    for (at, word) in entry.argv.iter().enumerate() {
        names.extend(referenced(entry.label_of(at), word.value));
    }
    names.extend(entry.urls.iter().flat_map(|url| referenced("", url.value)));
    for pair in entry.env.iter().chain(&entry.headers) {
        names.extend(referenced(pair.name, &pair.value));
        if secret::is_secret_name(pair.name) && !template::has_reference(&pair.value) {
            names.push(pair.name.into());
        }
    }
    for member in entry.extra(Role::OAuth).flat_map(|it| it.node.members()) {
        let text = member
            .node
            .as_str()
            .filter(|_| secret::is_secret_name(&member.key));
        names.extend(referenced(&member.key, text.unwrap_or_default()));
    }
    // A container gets a bare `-e NAME` from the user, unless the entry sets it.
    let passed_on = resolution.container_variables.iter().map(|(_, name)| name);
    let is_users =
        |name: &&String| !name.contains('=') && entry.env.iter().all(|it| it.name != **name);
    names.extend(
        passed_on
            .filter(is_users)
            .filter(|it| may_be_credential(it))
            .cloned(),
    );
    names.extend(
        written
            .iter()
            .map(|it| {
                if it.label.is_empty() {
                    &it.field
                } else {
                    &it.label
                }
            })
            .cloned(),
    );
    names.extend(files(entry).map(|path| format!("file:{path}")));
    let helpers = entry
        .extra(Role::HeaderHelper)
        .filter(|it| it.node.is_set());
    names.extend(helpers.map(|it| format!("output:{}", it.key)));
    names
}

/// The variables that a text reads. `label` is the name that the text goes by.
fn referenced<'t>(label: &'t str, text: &'t str) -> impl Iterator<Item = String> {
    references(text).filter_map(move |it| {
        // As in `--api-key=${NAME}`, `?key=${NAME}` or `app:${NAME}@db`.
        let before = text[..it.start].trim_end_matches(['=', ':', ' ']);
        let assigned = before
            .rsplit(['?', '&', ' ', '=', ';'])
            .next()
            .unwrap_or_default();
        let is_introduced = [label, assigned].into_iter().any(secret::is_secret_name)
            || text[it.end..].starts_with('@');
        match it.spelling {
            Spelling::Other if text[it.start..].starts_with("{file:") => {
                Some(format!("file:{}", it.name))
            }
            Spelling::Other | Spelling::Command => None,
            _ => (is_introduced || may_be_credential(it.name)).then(|| it.name.into()),
        }
    })
}

fn may_be_credential(name: &str) -> bool {
    let is_harmless = || {
        let last = secret::words(name).pop().unwrap_or_default();
        HARMLESS.contains(&&*last)
            || names_setting(name)
            || folders::is_home(name)
            || folders::is_plugins(name)
    };
    name != "PWD" && (secret::is_secret_name(name) || !is_harmless())
}

/// The files of variables that it is given.
fn files<'e>(entry: &'e Entry) -> impl Iterator<Item = &'e str> {
    let keys = entry
        .extra(Role::Environment)
        .filter(|it| it.key.to_lowercase().ends_with("file"));
    let flags = entry.argv.iter().enumerate().filter_map(|(at, word)| {
        let apart = (entry.label_of(at) == "--env-file").then_some(word.value);
        apart.or(word.value.strip_prefix("--env-file="))
    });
    keys.filter_map(|it| it.node.as_str()).chain(flags)
}
