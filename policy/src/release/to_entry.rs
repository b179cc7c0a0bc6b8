//! A spec as the entry that would be submitted to get it.

use super::draft::argument_field;
use serde_json::{Map, Value as Json, json};

use super::{Launch, Spec};
use crate::read::Vocabulary;
use crate::read::document::Node;
use crate::read::entry::Entry;
use crate::text::{Span, secret};

impl Spec {
    /// The inverse of [`super::Draft::new`].
    pub fn to_entry(&self) -> Json {
        let mut entry = Map::new();
        let mut add = |key: &str, value: Json| {
            if Node::from(&value).is_set() {
                entry.insert(key.into(), value);
            }
        };
        match &self.launch {
            Launch::Stdio { argv, env } => {
                add("command", json!(argv.first()));
                add("args", json!(argv.get(1..)));
                add("env", json!(env));
            }
            Launch::Remote {
                url,
                transport,
                headers,
                oauth,
            } => {
                add("type", json!(transport));
                add(
                    "url",
                    json!(self.choices.pasted_url.as_ref().unwrap_or(url)),
                );
                add("headersHelper", json!(self.header_helper));
                add("headers", json!(headers));
                let members = [
                    ("clientId", json!(oauth.client_id)),
                    ("clientSecret", json!(oauth.client_secret)),
                    ("callbackPort", json!(oauth.callback_port)),
                    ("scopes", json!(oauth.scopes)),
                ];
                add(
                    "oauth",
                    members
                        .into_iter()
                        .filter(|(_, value)| Node::from(value).is_set())
                        .collect(),
                );
            }
        }
        let lists = self
            .choices
            .lists
            .iter()
            .map(|(name, list)| (name, json!(list)));
        let any = self.choices.any.iter().map(|name| (name, json!("*")));
        add("optionalArgs", json!(self.choices.optional_args));
        add("values", lists.chain(any).collect());
        let limits = &self.limits;
        add("deniedTools", json!(limits.denied_tools));
        add("sandbox", json!(limits.sandbox));
        add("timeout", json!(limits.timeout_ms));
        add("startupTimeout", json!(limits.startup_timeout_ms));
        add(
            "secret",
            self.secrets
                .iter()
                .filter(|name| !secret::is_secret_name(name))
                .cloned()
                .collect(),
        );
        // An empty list is a limit too: it allows no tool.
        entry.extend(
            limits
                .allowed_tools
                .as_ref()
                .map(|tools| ("tools".into(), json!(tools))),
        );
        let mut entry = Json::from(entry);
        if !self.public.is_empty() {
            entry["public"] = self.public_fields(&entry).into();
        }
        entry
    }

    fn public_fields(&self, entry: &Json) -> Vec<String> {
        let group = if self.launch.url().is_some() {
            "headers"
        } else {
            "env"
        };
        let arguments = self.launch.argv().iter().enumerate();
        let arguments = arguments.map(|(at, word)| (argument_field(at), word.as_str()));
        let values = self.launch.values().iter();
        let values = values.map(|(name, value)| (format!("{group}.{name}"), value.as_str()));
        let url = self.launch.url().map(|url| ("url".to_owned(), url));
        let mut texts: Vec<_> = arguments.chain(url).chain(values).collect();
        texts.retain(|(_, text)| self.public.iter().any(|value| text.contains(value)));
        let mut fields: Vec<_> = texts.into_iter().map(|(field, _)| field).collect();

        let node = Node::from(entry);
        for found in Entry::read("", Span::default(), &node, Vocabulary::COMMON).secrets() {
            if self.public.contains(&found.value) && !fields.contains(&found.field) {
                fields.push(found.field);
            }
        }
        fields
    }
}
