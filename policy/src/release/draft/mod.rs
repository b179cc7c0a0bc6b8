//! Turns an entry, as a README or a request gives it, into a spec, and says what stands in the way
//! of approving it.

mod alias;
mod blanks;
mod checks;
mod choices;
mod launch;
mod limits;
mod remote;
mod templates;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::IndexSet;
use serde::Serialize;

pub use alias::suggest_alias;

use super::Spec;
use super::limits::strings;
use crate::read::entry::Entry;
use crate::resolve::Resolution;
use crate::text::secret;

/// Something to change before an entry can be approved.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = FieldProblem))]
pub struct Problem {
    /// Such as `args[1]` or `env.API_KEY`.
    pub field: String,
    /// What is wrong, and the remedy.
    pub message: String,
}

impl Problem {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            field: field.into(),
            message: message.into(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Draft {
    /// As far as it could be read. A credential that was written out has been replaced by a
    /// reference.
    pub spec: Spec,
    pub resolution: Resolution,
    pub problems: Vec<Problem>,
    /// What was changed on the way.
    pub notes: Vec<String>,
}

impl Draft {
    /// The entry's name is the alias, for which variables are named.
    pub fn new(entry: &Entry, trusted_indexes: &[String]) -> Self {
        let mut reader = Reader {
            entry,
            problems: Vec::new(),
            notes: Vec::new(),
            secrets: BTreeSet::new(),
            public: BTreeSet::new(),
            known: secret::Known::default(),
            made_up: HashMap::new(),
            defaults: BTreeMap::new(),
            pasted_url: None,
        };
        for (key, flaw) in &entry.flaws {
            reader.problem(key, flaw.message());
        }
        reader.learn_secrets(entry);
        let launch = reader.launch();
        let limits = reader.limits(&launch);
        let spec = Spec {
            choices: reader.choices(&launch),
            header_helper: reader.header_helper(&launch),
            launch,
            limits,
            secrets: std::mem::take(&mut reader.secrets),
            public: std::mem::take(&mut reader.public),
        };
        let resolution = spec.resolve();
        reader.check(&spec, &resolution, trusted_indexes);
        let problems: IndexSet<_> = reader.problems.into_iter().collect();
        Self {
            spec,
            resolution,
            problems: problems.into_iter().collect(),
            notes: reader.notes,
        }
    }
}

struct Reader<'e, 'a> {
    entry: &'e Entry<'a>,
    problems: Vec<Problem>,
    notes: Vec<String>,
    secrets: BTreeSet<String>,
    public: BTreeSet<String>,
    /// The credentials that are written out.
    known: secret::Known,
    /// By the name of a variable that was made up, the texts that it and its numbered twins
    /// replace.
    made_up: HashMap<String, IndexSet<String>>,
    /// By name, the defaults that were taken out of references.
    defaults: BTreeMap<String, String>,
    pasted_url: Option<String>,
}

pub(super) fn argument_field(index: usize) -> String {
    index
        .checked_sub(1)
        .map_or("command".into(), |index| format!("args[{index}]"))
}

impl Reader<'_, '_> {
    fn problem(&mut self, field: &str, message: impl Into<String>) {
        self.problems.push(Problem {
            field: secret::mask(field).into_owned(),
            message: message.into(),
        });
    }

    /// Whether the entry's list under `key` names this field, in full or by its variable's or
    /// header's name.
    fn lists(&self, key: &str, field: &str) -> bool {
        let short = field.split_once('.').map_or(field, |(_, name)| name);
        self.entry
            .node
            .get(key)
            .is_some_and(|names| strings(names).any(|name| name == field || name == short))
    }
}

fn is_label(text: &str, longest: usize) -> bool {
    !text.is_empty() && text.len() <= longest && !text.contains(char::is_control)
}
