//! What is approved, and what a reviewer should know of it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::choices::Blank;
use super::{Choices, Launch, Limits, address};
use crate::resolve::{self, Resolution, Taint, Target, folders};
use crate::text::template;

/// What is approved. Stored as it is serialised here, so a change needs a migration.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Spec {
    /// With a reference wherever there is a choice.
    pub launch: Launch,
    #[serde(default, skip_serializing_if = "Limits::is_empty")]
    pub limits: Limits,
    /// The references that hold a credential.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub secrets: BTreeSet<String>,
    /// Fixed values that look like credentials or placeholders, which the approver marked as
    /// public.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub public: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Choices::is_empty")]
    pub choices: Choices,
    /// A shell command that prints a remote server's headers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub header_helper: Option<String>,
}

/// A variable that the developer supplies.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Variable {
    pub name: String,
    pub secret: bool,
    pub required: bool,
}

impl Spec {
    /// Under one alias, all but what is marked secret or public makes a release.
    pub fn is_same_release(&self, other: &Self) -> bool {
        (
            &self.launch,
            &self.limits,
            &self.choices,
            &self.header_helper,
        ) == (
            &other.launch,
            &other.limits,
            &other.choices,
            &other.header_helper,
        )
    }

    /// Whether a config may have text of its own in a variable or header.
    pub fn has_choice_of_values(&self) -> bool {
        let Choices { lists, any, .. } = &self.choices;
        let mut references = self
            .launch
            .values()
            .values()
            .flat_map(|it| template::references(it));
        self.choices.widen()
            && references.any(|it| lists.contains_key(it.name) || any.contains(it.name))
    }

    /// Each launch that it allows. The first is the one that configs are written with.
    pub fn spellings(&self) -> Cow<'_, [Launch]> {
        match self.choices.is_empty() {
            true => Cow::Borrowed(std::slice::from_ref(&self.launch)),
            false => Cow::Owned(self.choices.spellings(&self.launch)),
        }
    }

    /// What the usual launch runs, with all that blocks and reviewers must know of the others.
    pub fn resolve(&self) -> Resolution {
        let spellings = self.spellings();
        let mut found = spellings[0].resolve();
        for other in &spellings[1..] {
            found.take_in(other.resolve());
        }
        for spelling in spellings.iter() {
            let url = match (&found.target, spelling.url_with(Blank::sample)) {
                (_, Some(url)) => url,
                (Target::Remote(bridged), None) => bridged.url.clone(),
                _ => continue,
            };
            let mut sample = resolve::url(&url);
            if address::is_unprotected(&url) {
                sample.lacks_pin = true;
                sample.risks.push("plain HTTP proves nothing about who answers, and shows every header to the network".into());
            }
            found.take_in(sample);
        }
        if let Some(line) = &self.header_helper {
            let mut helper = resolve::command(["sh", "-c", line], []);
            helper.lacks_pin = true;
            helper.risks.push(format!("`{line}` runs on the user's machine to make its headers, and no client checks that command"));
            found.take_in(helper);
        }
        found
    }

    pub fn variables(&self) -> Vec<Variable> {
        let usual = &self.spellings()[0];
        let oauth = match usual {
            Launch::Remote { oauth, .. } => [&oauth.client_id, &oauth.client_secret],
            Launch::Stdio { .. } => [&None, &None],
        };
        let values = usual.values().values().chain(oauth.into_iter().flatten());
        let texts = usual.words().chain(values.map(String::as_str));
        let mut required = BTreeMap::new();
        for reference in texts.flat_map(template::references) {
            *required.entry(reference.name).or_default() |= reference.default.is_none();
        }
        let variable = |(name, required): (&str, bool)| Variable {
            name: name.into(),
            secret: self.secrets.contains(name),
            required,
        };
        required.into_iter().map(variable).collect()
    }

    /// What a reviewer should know before approving.
    pub fn risks(&self, launch: &Resolution) -> Vec<String> {
        let mut risks = launch.risks.clone();
        risks.extend(launch.taints.iter().map(|taint| match taint {
            Taint::Index { by, url } => format!("`{by}` fetches from the index `{url}`"),
            Taint::Code { by } => {
                format!("`{by}` adds code, or settings that could, which no pin covers")
            }
        }));
        if let Target::Opaque(why) = launch.target {
            risks.push(format!("what runs cannot be told, because {why}"));
        }
        if launch.uses_working_directory {
            risks.push(
                "it depends on the working directory, so any repository can supply the code".into(),
            );
        }
        let spellings = self.spellings();
        let words: BTreeSet<_> = spellings.iter().flat_map(Launch::argv).collect();
        let names = || words.iter().flat_map(|word| template::references(word));
        if let Some(folder) = names().find(|it| folders::is_plugins(it.name)) {
            risks.push(format!(
                "no client's policy can match `${{{}}}`, so an enforcing client drops this server; list under `values` where the plugin is installed",
                folder.name
            ));
        }
        let is_free =
            |word: &&&String| template::whole(word).is_some_and(|it| !folders::is_plugins(it.name));
        let whole = words.iter().filter(is_free);
        risks.extend(
            whole.map(|word| {
                format!("`{word}` is a whole argument, so a user can make it any flag")
            }),
        );
        if self.limits.sandbox.is_some() {
            risks.push("VS Code approves a sandboxed server's tool calls without asking".into());
            risks.push(
                "VS Code 1.151 blocks a sandboxed server wherever it enforces an allowlist".into(),
            );
        }
        risks
    }
}
