//! Writes an entry as a release, with as much as possible left as the file has it.

use serde_json::{Map, Value as Json};

use crate::allowlist::Allowlist;
use crate::clients::{self, read_entry, vocabulary};
use crate::finding::Rule;
use crate::judge::nearest::Step;
use crate::judge::{Context, environment, judge, launch};
use crate::read::document::{Member, Node};
use crate::read::entry::{Entry, Pair};
use crate::read::{Meaning, Role};
use crate::resolve::without_cmd;
use crate::text::{secret, template};

type Members = Map<String, Json>;

pub struct Merge<'m, 'a> {
    pub allowlist: &'m Allowlist,
    pub context: Context<'m>,
    pub old: &'m Entry<'a>,
    /// The name that it will have.
    pub name: &'m str,
    pub step: &'m Step<'m>,
    /// Whether it also gets the keys that it could do without, such as a timeout.
    pub completes: bool,
}

impl Merge<'_, '_> {
    /// Starts from the entry that the client's config would have, which is known to be right.
    pub fn with(&self, generated: Json) -> Json {
        let Json::Object(mut merged) = generated else {
            return generated;
        };
        self.set_words(&mut merged);
        self.keep_values(&mut merged);
        self.keep_extras(&mut merged);
        self.restore_what_does_no_harm(&mut merged);
        merged.into()
    }

    fn set_words(&self, merged: &mut Members) {
        let written = launch::written_words(self.old);
        let is_wrapped = without_cmd(&written).is_some() && without_cmd(&self.step.words).is_none();
        let wrapper = ["cmd", "/c"]
            .map(str::to_owned)
            .into_iter()
            .filter(|_| is_wrapped);
        let words: Vec<_> = wrapper.chain(self.step.words.iter().cloned()).collect();
        for (key, value) in merged.iter_mut() {
            match vocabulary().meaning(key) {
                Meaning::Command if value.is_array() => *value = words.clone().into(),
                Meaning::Command | Meaning::Url => *value = words[0].as_str().into(),
                Meaning::Args => *value = words[1..].into(),
                _ => {}
            }
        }
        // Of a client's keys for a URL, each may say something of its own.
        let is_for_url = |key: &&str| vocabulary().meaning(key) == Meaning::Url;
        let mut keys = self
            .context
            .client
            .launch_keys
            .iter()
            .copied()
            .filter(is_for_url);
        if let Some(own) = keys.find(|key| self.old.node.get(key).is_some())
            && self.step.grant.release.launch().url().is_some()
        {
            merged.retain(|key, _| !is_for_url(&key.as_str()));
            merged.insert(own.into(), words[0].as_str().into());
        }
        if words.len() == 1 && self.old.node.get("args").is_none() {
            merged.shift_remove("args");
        }
    }

    /// Each variable and header that the release accepts stays as it is, prompts too.
    fn keep_values(&self, merged: &mut Members) {
        let release = &self.step.grant.release;
        let respelt = |name: &str| self.step.respelt.iter().find(|(own, _)| own == name);
        let is_fine = |pair: &&Pair| {
            environment::is_fine(release, pair, self.context) || respelt(pair.name).is_some()
        };
        let pairs = || self.old.env.iter().chain(&self.old.headers);
        let is_read = |member: &&Member| {
            is_for_values(&member.key) && self.context.client.launch_keys.contains(&&*member.key)
        };
        for member in self.old.node.members().iter().filter(is_read) {
            let is_inside = |pair: &&Pair| {
                (member.node.span.start..=member.node.span.end).contains(&pair.span.end)
            };
            let fine: Vec<_> = pairs()
                .filter(is_inside)
                .filter(is_fine)
                .map(|pair| pair.name)
                .collect();
            fine.iter().for_each(|name| remove_value(merged, name));
            let mut kept = member.node.to_json();
            match &mut kept {
                Json::Object(values) => values.retain(|name, value| {
                    respelt(name).inspect(|(_, respelt)| *value = respelt.as_str().into());
                    fine.contains(&name.as_str())
                }),
                Json::Array(names) => names.retain(|name| fine.iter().any(|it| name == it)),
                _ if fine.is_empty() => continue,
                _ => {}
            }
            match (&mut kept, merged.get(&*member.key).cloned()) {
                (Json::Object(values), Some(Json::Object(more))) => values.extend(more),
                (Json::Array(names), Some(Json::Array(more))) => names.extend(more),
                _ => {}
            }
            merged.insert(member.key.to_string(), kept);
        }
        for (name, value) in release.launch().values() {
            let is_optional = template::whole(value).is_some_and(|it| it.default.is_some());
            if is_optional
                && !self.completes
                && !pairs().any(|it| it.name.eq_ignore_ascii_case(name))
            {
                remove_value(merged, name);
            }
        }
        merged.retain(|key, value| {
            !is_for_values(key) || Node::from(&*value).is_set() || self.old.node.get(key).is_some()
        });
    }

    /// The keys that are the entry's own business, or that a person must decide on.
    fn keep_extras(&self, merged: &mut Members) {
        for (role, member) in &self.old.extras {
            let stays = match role {
                Role::Label
                | Role::Switch
                | Role::Timeout { .. }
                | Role::DeniedTools
                | Role::Unknown => true,
                Role::Environment | Role::Directory | Role::HeaderHelper => true,
                Role::AllowedTools | Role::SkipsConfirmation => {
                    !clients::skips_confirmation(*role, member)
                }
                Role::Command | Role::SandboxRules | Role::SandboxSwitch | Role::OAuth => false,
            };
            let value = member.node.to_json();
            if stays
                && !value.is_null()
                && (*role == Role::Label
                    || secret::find(&member.key, &value.to_string()).is_empty())
            {
                merged.entry(&*member.key).or_insert(value);
            }
        }
    }

    /// Puts each key back as it was, unless the judge would then have more to say.
    fn restore_what_does_no_harm(&self, merged: &mut Members) {
        let old = self.old.node.to_json();
        let old_keys = old.as_object().into_iter().flat_map(Map::keys);
        let keys: indexmap::IndexSet<_> = merged.keys().chain(old_keys).cloned().collect();
        let mut complaints = self.complaints(merged);
        for key in keys {
            if old.get(&key) == merged.get(&key) {
                continue;
            }
            let mut tried = merged.clone();
            match (vocabulary().meaning(&key), old.get(&key)) {
                (Meaning::Type, None) => drop(tried.shift_remove(&key)),
                // A server with a parameter is written switched off only while that is not filled in.
                (Meaning::Extra(role), None) if !self.completes || role == Role::Switch => {
                    drop(tried.shift_remove(&key))
                }
                (Meaning::Extra(Role::OAuth), Some(Json::Object(own)))
                    if self.completes && merged.contains_key(&key) =>
                {
                    tried[&key]
                        .as_object_mut()
                        .into_iter()
                        .for_each(|it| it.extend(own.clone()))
                }
                (Meaning::Type | Meaning::Extra(_), Some(own)) => {
                    drop(tried.insert(key, own.clone()))
                }
                _ => continue,
            }
            let now = self.complaints(&tried);
            if now <= complaints {
                (*merged, complaints) = (tried, now);
            }
        }
    }

    fn complaints(&self, members: &Members) -> usize {
        let json = Json::from(members.clone());
        let node = Node::from(&json);
        let verdict = judge(
            self.allowlist,
            &read_entry(self.name, node.span, &node),
            self.context,
        );
        let is_other = verdict
            .grant
            .is_none_or(|it| it.release.id != self.step.grant.release.id);
        let findings = verdict
            .findings
            .iter()
            .filter(|it| it.rule != Rule::RiskySetting);
        findings.count() + usize::from(is_other)
    }
}

fn is_for_values(key: &str) -> bool {
    use Meaning::*;
    matches!(
        vocabulary().meaning(key),
        Env | Headers | ForwardedEnv | ForwardedHeaders | BearerVariable | BearerToken
    )
}

fn remove_value(merged: &mut Members, name: &str) {
    if name.eq_ignore_ascii_case("authorization") {
        merged.retain(|key, value| !(is_for_values(key) && value.is_string()));
    }
    for (_, values) in merged.iter_mut().filter(|(key, _)| is_for_values(key)) {
        match values {
            Json::Object(members) => members.retain(|own, _| !own.eq_ignore_ascii_case(name)),
            Json::Array(names) => names.retain(|own| own != name),
            _ => {}
        }
    }
}
