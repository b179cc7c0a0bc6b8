//! An entry with the same keys and references, and with nothing in it that could be private.

mod pieces;
mod plain;

use serde_json::Value as Json;

pub(super) use pieces::{possible_seals, references};
pub(super) use plain::names_setting;

use super::seal::seal;
use crate::allowlist::Allowlist;
use crate::clients::vocabulary;
use crate::finding::BLANK;
use crate::read::document::{Member, Node, Value};
use crate::read::entry::{Entry, WrittenSecret};
use crate::read::{Meaning, Role};
use crate::release::locate;
use crate::resolve::{Resolution, folders, index};
use crate::text::secret;
use pieces::{Place, keys_in, pieces};

pub(super) struct Redactor<'r> {
    /// The entry's own credentials.
    own: Vec<&'r str>,
    /// The texts in it that only look like one, as an approver has said.
    public: Vec<&'r str>,
    /// Those of the whole file.
    in_file: &'r secret::Known,
    /// The words that name its program and packages.
    named: Vec<&'r str>,
    /// Whether it starts no package, image or URL, so that nothing is known of its arguments.
    is_opaque: bool,
}

impl<'r> Redactor<'r> {
    pub fn new(
        entry: &'r Entry,
        resolution: &Resolution,
        secrets: &'r [WrittenSecret],
        in_file: &'r secret::Known,
        allowlist: &Allowlist,
    ) -> Self {
        let values = secrets.iter().map(|found| found.value.as_str());
        let (public, own) = values.partition(|value| allowlist.is_public(value));
        let argv: Vec<_> = entry.argv.iter().map(|it| it.value.to_owned()).collect();
        let packages = resolution
            .packages
            .iter()
            .filter_map(|it| locate(&argv, it));
        let is_plain_name =
            |word: &&str| !word.contains(|c: char| c.is_whitespace() || "/\\=$".contains(c));
        let program = entry.argv.first().map(|it| it.value).filter(is_plain_name);
        Self {
            own,
            public,
            in_file,
            named: packages
                .map(|(at, _)| entry.argv[at].value)
                .filter(|it| !it.contains([' ', ';', '?', '\n']))
                .chain(program)
                .collect(),
            is_opaque: resolution.subject().is_none() && entry.url().is_none(),
        }
    }

    /// A name, such as a package's or a key, with any credential in it blanked.
    pub fn name(&self, text: &str) -> String {
        let own = self.own.iter().filter(|value| text.contains(**value));
        let mut found = secret::Known::new(own.copied()).in_value(text);
        found.extend(self.in_file.in_value(text));
        found.extend(secret::find("", text));
        secret::replace(text, &secret::merge(found), BLANK).into_owned()
    }

    pub fn entry(&self, node: &Node) -> Json {
        self.members(node, |member| self.member(member))
    }

    fn members(&self, node: &Node, value: impl Fn(&Member) -> Json) -> Json {
        node.members()
            .iter()
            .map(|it| (self.name(&it.key), value(it)))
            .collect()
    }

    fn member(&self, Member { key, node, .. }: &Member) -> Json {
        let all = |place| self.texts(node, key, &|_| place);
        match vocabulary().meaning(key) {
            Meaning::NestedEntry if vocabulary().is_entry(node) => self.entry(node),
            Meaning::Command if node.is_object() => self.entry(node),
            Meaning::Command | Meaning::Program | Meaning::Args if self.is_opaque => {
                all(Place::Hidden)
            }
            Meaning::Command | Meaning::Program | Meaning::Args | Meaning::Url => all(Place::Word),
            Meaning::Env | Meaning::Headers | Meaning::BearerToken => all(Place::Value),
            Meaning::Type
            | Meaning::ForwardedEnv
            | Meaning::ForwardedHeaders
            | Meaning::BearerVariable => all(Place::Name),
            Meaning::Extra(Role::OAuth) => self.texts(node, key, &place_in_oauth),
            Meaning::Extra(Role::Directory)
                if node.as_str().is_some_and(folders::is_default_directory) =>
            {
                node.to_json()
            }
            Meaning::Extra(Role::HeaderHelper | Role::SandboxRules) => all(Place::Hidden),
            Meaning::Extra(
                Role::AllowedTools
                | Role::DeniedTools
                | Role::SkipsConfirmation
                | Role::SandboxSwitch,
            ) => all(Place::Name),
            // Of the rest, the judge asks only whether it is set.
            _ if matches!(node.value, Value::Null) => Json::Null,
            Meaning::NestedEntry | Meaning::Extra(_) => node.is_set().into(),
        }
    }

    /// A value with each text in it treated as the place of its key calls for.
    fn texts(&self, node: &Node, key: &str, place_of: &dyn Fn(&str) -> Place) -> Json {
        match &node.value {
            Value::Array(items) => items
                .iter()
                .map(|it| self.texts(it, key, place_of))
                .collect(),
            Value::Object(_) => self.members(node, |it| self.texts(&it.node, &it.key, place_of)),
            Value::String(text) | Value::Number(text) => {
                match self.text(text, key, place_of(key)) {
                    same if same == **text => node.to_json(),
                    redacted => redacted.into(),
                }
            }
            Value::Null | Value::Bool(_) => node.to_json(),
        }
    }

    fn text(&self, text: &str, key: &str, place: Place) -> String {
        let is_named =
            place != Place::Value && self.named.contains(&text) && !self.own.contains(&text);
        if is_named || is_forwarded(text) {
            return self.name(text);
        }
        let places_of = |values: &[&str]| {
            let found = values.iter().flat_map(|value| text.match_indices(value));
            Vec::from_iter(found.map(|(at, value)| at..at + value.len()))
        };
        let credentials = [places_of(&self.own), self.in_file.in_value(text)].concat();
        let mut hidden = [credentials.clone(), places_of(&self.public)].concat();
        let private = pieces(text, key, place)
            .into_iter()
            .filter(|it| !plain::is_plain(text, it));
        hidden.extend(private.map(|piece| piece.range));

        let (mut redacted, mut copied) = (String::new(), 0);
        for range in secret::merge(hidden) {
            // A weak credential could be guessed from a digest.
            let has_credential = credentials.iter().any(|it| range.contains(&it.start));
            let stand_in = if has_credential {
                BLANK.into()
            } else {
                seal(&text[range.clone()])
            };
            redacted.extend([&text[copied..range.start], &stand_in]);
            copied = range.end;
        }
        redacted + &text[copied..]
    }
}

/// Copilot's cloud agent takes such a bare name for a reference.
fn is_forwarded(text: &str) -> bool {
    text.starts_with("COPILOT_MCP_") && crate::text::template::is_variable_name(text)
}

/// A client's id, scopes and port are public: they stand in the address of every sign-in.
fn place_in_oauth(key: &str) -> Place {
    match secret::words(key).last().map(String::as_str) {
        Some("id" | "scope" | "scopes" | "port") => Place::Name,
        _ => Place::Hidden,
    }
}

/// The text with a seal for each stretch that looks like a key.
pub(super) fn without_keys(text: &str) -> String {
    let mut sealed = text.to_owned();
    for key in keys_in(text).into_iter().rev() {
        sealed.replace_range(key.clone(), &seal(&text[key]));
    }
    sealed
}

/// A list of indexes that is trusted whenever this one is, with no credential or query in it.
pub(super) fn indexes(value: &str) -> String {
    let Some(listed) = index::listed(value) else {
        let name = index::index_name(value).unwrap_or_default();
        return format!("{}?", without_keys(&secret::mask(&name)));
    };
    let shown = |index: String| {
        if secret::find("", &index).is_empty() && keys_in(&index).is_empty() {
            index
        } else {
            seal(&index)
        }
    };
    Vec::from_iter(listed.into_iter().map(shown)).join(" ")
}
