//! When two launches are the same one, spelt differently.

use super::{Choices, Launch, Spec};
use crate::read::Role;
use crate::read::entry::Entry;
use crate::resolve::{self, Resolution, Target, without_cmd};
use crate::text::{sha256, short_sha256, template};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    /// The artifact, its version and what the server is given; nothing of the launcher.
    pub core: String,
    /// The core with all else that changes what runs: the launcher's options, a bridge, variables
    /// and headers.
    pub full: String,
}

/// An [`Identity`] that can be compared and not read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct IdentityDigest {
    pub core: String,
    pub full: Option<String>,
}

const SEPARATOR: char = '\0';

impl Identity {
    pub fn digest(&self) -> IdentityDigest {
        IdentityDigest {
            core: short_sha256(&self.core),
            full: Some(short_sha256(&self.full)),
        }
    }

    pub(super) fn of_spec(spec: &Spec, usual: &Launch, resolution: &Resolution) -> Self {
        let mut identity = Self::of_launch(usual, resolution);
        let Choices {
            optional_args,
            lists,
            any,
            ..
        } = &spec.choices;
        if spec.choices.widen() || spec.header_helper.is_some() {
            let rest = serde_json::json!([optional_args, lists, any, spec.header_helper]);
            identity.full += &format!("{SEPARATOR}{rest}");
        }
        identity
    }

    pub(super) fn of_launch(launch: &Launch, resolution: &Resolution) -> Self {
        let argv: Vec<_> = launch.argv().iter().map(String::as_str).collect();
        let mut identity = Self::new(
            &argv,
            launch
                .values()
                .iter()
                .map(|(name, value)| (&**name, &**value)),
            resolution,
        );
        if let Launch::Remote { oauth, .. } = launch {
            identity.full.extend(
                oauth
                    .client_id
                    .iter()
                    .chain(&oauth.scopes)
                    .flat_map(|part| ["\0", part]),
            );
        }
        identity
    }

    pub fn of_entry(entry: &Entry, resolution: &Resolution) -> Self {
        let argv: Vec<_> = entry.argv.iter().map(|word| word.value).collect();
        Self::new(
            &argv,
            entry
                .env
                .iter()
                .chain(&entry.headers)
                .map(|pair| (pair.name, &*pair.value)),
            resolution,
        )
    }

    /// What an entry starts where none of its variables is set. None if it has no default.
    pub fn of_defaults(entry: &Entry) -> Option<Self> {
        let pairs = || entry.env.iter().chain(&entry.headers);
        let words = entry.argv.iter().chain(&entry.urls).map(|word| word.value);
        words
            .chain(pairs().map(|pair| &*pair.value))
            .find(|text| text.contains(":-"))?;
        let unset = |text: &str| template::with_defaults(text).into_owned();
        let argv: Vec<_> = entry.argv.iter().map(|word| unset(word.value)).collect();
        let argv: Vec<_> = argv.iter().map(String::as_str).collect();
        let values: Vec<_> = pairs()
            .map(|pair| (pair.name, unset(&pair.value)))
            .collect();
        let values = values.iter().map(|(name, value)| (*name, value.as_str()));
        let resolution = match entry.url() {
            Some(url) => resolve::url(&unset(url.value)),
            None => resolve::command(argv.iter().copied(), values.clone()),
        };
        Some(Self::new(&argv, values, &resolution))
    }

    fn new<'a>(
        argv: &[&str],
        values: impl Iterator<Item = (&'a str, &'a str)>,
        resolution: &Resolution,
    ) -> Self {
        let mut core = artifact(&resolution.target);
        let words: Vec<&str> = match &resolution.target {
            Target::Local | Target::Opaque(_) => without_cmd(argv).unwrap_or(argv).to_vec(),
            _ => resolution.server_args.iter().map(String::as_str).collect(),
        };
        for word in words {
            core.push(SEPARATOR);
            core.push_str(&template::shape(word));
        }
        let mut rest: Vec<_> = resolution
            .options
            .iter()
            .map(|option| template::shape(option).into_owned())
            .collect();
        rest.extend(resolution.via.iter().map(artifact));
        rest.extend(values.map(|(name, value)| {
            format!("{}={}", name.to_ascii_uppercase(), template::shape(value))
        }));
        // A container gets a bare `-e NAME` from the user, whether or not `env` says so.
        for (_, name) in &resolution.container_variables {
            let assignment = format!("{}=", name.to_ascii_uppercase());
            if !name.contains('=') && !rest.iter().any(|part| part.starts_with(&assignment)) {
                rest.push(assignment + "${}");
            }
        }
        rest.sort();
        let full = format!("{core}{SEPARATOR}{SEPARATOR}{}", rest.join("\0"));
        Self { core, full }
    }
}

fn artifact(target: &Target) -> String {
    match target {
        Target::Package(package) => {
            format!(
                "{}@{}",
                package.purl(),
                package
                    .exact
                    .as_ref()
                    .or(package.version.as_ref())
                    .map_or("", |v| v)
            )
        }
        Target::Remote(endpoint) => {
            format!(
                "{}?{}",
                endpoint.id.as_ref().unwrap_or(&endpoint.url),
                endpoint.query().join("&")
            )
        }
        Target::Git { source, .. } => source.clone(),
        Target::Local | Target::Opaque(_) => String::new(),
    }
}

/// A digest of everything in an entry that bears on what runs, as written. An exemption covers one
/// fingerprint.
pub fn fingerprint(entry: &Entry) -> String {
    let pairs = |pairs: &[crate::read::entry::Pair]| {
        let mut pairs: Vec<_> = pairs
            .iter()
            .map(|pair| {
                (
                    pair.name.to_owned(),
                    template::shape(&pair.value).into_owned(),
                )
            })
            .collect();
        pairs.sort();
        pairs
    };
    let words: Vec<_> = entry
        .argv
        .iter()
        .chain(&entry.urls)
        .map(|word| word.value)
        .collect();
    let matters = |role: &Role| {
        !matches!(
            role,
            Role::Label
                | Role::Switch
                | Role::Timeout { .. }
                | Role::AllowedTools
                | Role::DeniedTools
        )
    };
    let extras = entry
        .extras
        .iter()
        .filter(|(role, member)| matters(role) && member.node.is_set());
    let extras: std::collections::BTreeMap<_, _> = extras
        .map(|(_, member)| (&*member.key, member.node.to_json()))
        .collect();
    // Headers keep their references' names: another name would send another secret.
    let mut sent: Vec<_> = entry
        .headers
        .iter()
        .flat_map(|pair| template::references(&pair.value))
        .map(|r| r.name)
        .collect();
    sent.sort_unstable();
    let parts = serde_json::json!([
        words,
        pairs(&entry.env),
        pairs(&entry.headers),
        sent,
        extras
    ]);
    sha256(parts.to_string())
}
