//! Managed policy files: how ours are merged with other keys, checked and written.

use serde_json::{Map, Value as Json};

use super::mdm::Mdm;
use super::{Client, Os, PerOs};
use crate::allowlist::{Allowlist, Policy};
use crate::read::document::{self, Syntax, edit};
use crate::text::secret;

pub type Members = Map<String, Json>;

/// A file that a client takes its policy from.
pub struct PolicyFile {
    pub name: &'static str,
    /// The id of the client that it belongs to.
    pub client: &'static str,
    pub(crate) takes_extra_keys: bool,
    /// Where it is installed; none where only MDM carries it.
    pub paths: PerOs<Option<&'static str>>,
    pub syntax: Syntax,
    pub(crate) content: fn(&Allowlist, Os) -> Members,
    /// The dotted keys that are ours alone. With a final `.*`, each member that we write is.
    pub(crate) owned: &'static [&'static str],
    /// Those of them that are lists of denials, in which an installed file's own entries stay.
    pub(crate) denials: &'static [&'static str],
    /// Refuses a final file that would lock people out or open everything.
    pub(crate) finish: fn(&mut Json) -> Result<(), String>,
    /// Refuses an allowlist that is too long for the file, before a change is made.
    pub has_room_for: fn(&Allowlist) -> Result<(), String>,
    /// Refuses an installed file for its size.
    pub(crate) check_size: fn(usize) -> Result<(), String>,
    pub(crate) is_minified: bool,
    pub(crate) allows_comments: bool,
    /// What a byte-order mark does to it, if anything.
    pub on_byte_order_mark: Option<&'static str>,
    pub hazards: &'static [Hazard],
    /// Whether it is left out while it has nothing to say.
    pub is_optional: bool,
    pub(crate) mdm: Option<Mdm>,
    pub(crate) definitions: Option<Definitions>,
    /// Without those, where the servers stand that we define in it all the same.
    pub(crate) own_definitions: &'static [&'static [&'static str]],
}

/// Where a policy file defines servers, which then start for every user.
pub(crate) struct Definitions {
    pub homes: &'static [&'static [&'static str]],
    /// Whether an enforced policy keeps those that it does not name from starting.
    pub has_allowlist: bool,
}

/// Something else on a machine that can void a policy file.
pub enum Hazard {
    /// The files that match a glob from the policy's folder. `problem` is given each one's text, if
    /// that can be read.
    Files {
        pattern: &'static str,
        problem: fn(Option<&str>) -> Option<&'static str>,
    },
    /// The policy's folder is not root's alone.
    OpenFolder { effect: &'static str },
    /// A variable is set.
    Variable {
        name: &'static str,
        effect: &'static str,
    },
}

/// A file to download.
#[derive(Debug, Clone)]
pub struct Output {
    pub name: String,
    /// Where it goes, in words.
    pub place: String,
    pub bytes: Vec<u8>,
}

impl PolicyFile {
    pub(crate) const JSON: Self = Self {
        name: "",
        client: "",
        takes_extra_keys: true,
        paths: PerOs::all(None),
        syntax: Syntax::Json,
        content: |_, _| Members::new(),
        owned: &[],
        denials: &[],
        finish: |_| Ok(()),
        has_room_for: |_| Ok(()),
        check_size: |_| Ok(()),
        is_minified: false,
        allows_comments: false,
        on_byte_order_mark: None,
        hazards: &[],
        is_optional: false,
        mdm: None,
        definitions: None,
        own_definitions: &[],
    };

    /// Our keys over the admins' extra ones.
    pub fn document(&self, allowlist: &Allowlist, os: Os) -> Members {
        let extra = allowlist
            .settings
            .extra_keys
            .get(self.client)
            .filter(|_| self.takes_extra_keys);
        let mut document = extra.cloned().unwrap_or_default();
        merge(&mut document, (self.content)(allowlist, os), self.owned);
        document
    }

    pub(crate) fn seal(&self, document: Members) -> Result<(Json, String), String> {
        let mut document = Json::from(document);
        (self.finish)(&mut document)?;
        let text = if self.is_minified {
            document.to_string()
        } else {
            edit::render(&document, self.syntax)
        };
        Ok((document, text))
    }

    /// Reads an installed file.
    pub fn read(&self, text: &str) -> Result<Members, String> {
        let root = document::parse(text, self.syntax).map_err(|error| error.located(text))?;
        root.to_json()
            .as_object()
            .cloned()
            .ok_or_else(|| "its top level is not an object".into())
    }

    /// What the client would make of an installed file as it stands.
    pub fn check(&self, text: &str) -> Result<(), String> {
        let mut document = match self.syntax {
            Syntax::Json if !self.allows_comments => document::parse_strict_json(text)
                .map_err(|error| error.located(text))?
                .to_json(),
            _ => self.read(text)?.into(),
        };
        (self.check_size)(text.len())?;
        (self.finish)(&mut document)
    }
}

/// Lays `ours` over `base`: objects merge, lists add up, and owned keys are replaced whole.
pub(crate) fn merge(base: &mut Members, ours: Members, owned: &[&str]) {
    for (key, value) in ours {
        let is_owned = owned.contains(&key.as_str()) || owned.contains(&"*");
        match (base.get_mut(&key), value) {
            (Some(Json::Object(old)), Json::Object(new)) if !is_owned => {
                let inner: Vec<_> = owned
                    .iter()
                    .filter_map(|path| path.strip_prefix(&key)?.strip_prefix('.'))
                    .collect();
                merge(old, new, &inner);
            }
            (Some(Json::Array(old)), Json::Array(new)) if !is_owned => {
                // Ours go last, since in some lists the last match wins.
                old.retain(|item| !new.contains(item));
                old.extend(new);
            }
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

/// The values at a dotted path, in which `*` is any key.
pub(crate) fn values_at<'j>(root: &'j Json, path: &str) -> Vec<&'j Json> {
    path.split('.').fold(vec![root], |parents, key| {
        let members = parents.into_iter().filter_map(Json::as_object).flatten();
        members
            .filter(|(name, _)| key == "*" || *name == key)
            .map(|(_, value)| value)
            .collect()
    })
}

/// Checks known keys against a table such as `"object: a a.b; boolean: c"`.
pub(crate) fn require_types(file: &Json, table: &str) -> Result<(), String> {
    for (kind, paths) in table
        .split(';')
        .filter_map(|row| row.trim().split_once(':'))
    {
        let fits = |value: &&Json| match kind {
            "object" => value.is_object(),
            "array" => value.is_array(),
            "string" => value.is_string(),
            _ => value.is_boolean(),
        };
        if let Some(path) = paths
            .split_whitespace()
            .find(|path| !values_at(file, path).iter().all(fits))
        {
            return Err(format!(
                "`{path}` must be a JSON {kind}, or the client rejects the whole file"
            ));
        }
    }
    Ok(())
}

fn has_null(value: &Json) -> bool {
    match value {
        Json::Array(items) => items.iter().any(has_null),
        Json::Object(members) => members.values().any(has_null),
        other => other.is_null(),
    }
}

/// Whether admins may add these keys to a client's policy.
pub(crate) fn check_extra_keys(client: &Client, keys: &Members) -> Result<(), String> {
    let file = client
        .policy_files
        .iter()
        .find(|file| file.client == client.id && file.takes_extra_keys);
    let file = file.ok_or("this client has no managed file that takes other keys")?;
    let extra = Json::from(keys.clone());
    if let Some(path) = file
        .owned
        .iter()
        .find(|path| !values_at(&extra, path).is_empty())
    {
        return Err(format!(
            "`{}` is written by mcpolicy; remove it",
            path.trim_end_matches(".*")
        ));
    }
    if has_null(&extra) {
        return Err("clients reject `null` in a policy; leave the key out".into());
    }
    if !secret::find("", &extra.to_string()).is_empty() {
        return Err(
            "a credential is written out, and every holder of a read token could see it; remove it"
                .into(),
        );
    }
    file.seal(keys.clone())?;
    let mut document = keys.clone();
    merge(
        &mut document,
        (file.content)(&Allowlist::new(Policy::default(), 0), Os::Linux),
        file.owned,
    );
    file.seal(document).map(drop)
}

/// A client's policy in each form that exists for an OS, the main file first.
pub fn outputs(client: &Client, allowlist: &Allowlist, os: Os) -> Result<Vec<Output>, String> {
    let (mut files, mut profiles) = (Vec::new(), Vec::new());
    for file in client.policy_files {
        let document = file.document(allowlist, os);
        if file.is_optional && document.is_empty() {
            continue;
        }
        let (document, text) = file
            .seal(document)
            .map_err(|why| format!("{} would reject {}: {why}", client.title, file.name))?;
        profiles.extend(
            file.mdm
                .as_ref()
                .and_then(|mdm| mdm.output(file, allowlist, &document, &text, os)),
        );
        if let Some(path) = file.paths.on(os) {
            let owner = if os == Os::Windows {
                "writable by administrators only"
            } else {
                "owned by root, mode 0644"
            };
            files.push(Output {
                name: file.name.into(),
                place: format!("`{path}`, {owner}"),
                bytes: text.into_bytes(),
            });
        }
    }
    let dashboard = client.dashboard.map(|text| Output {
        name: "dashboard.txt".into(),
        place: format!("{}'s admin dashboard", client.title),
        bytes: text(allowlist, os).into_bytes(),
    });
    Ok(files.into_iter().chain(profiles).chain(dashboard).collect())
}
