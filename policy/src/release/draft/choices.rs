//! Reads an entry's `optionalArgs` and `values`, and checks that no choice picks the code.

use std::collections::BTreeSet;

use super::{Reader, argument_field};
use crate::read::document::{Member, Node, Value};
use crate::release::choices::{Blank, MOST_SPELLINGS, Piece, pieces};
use crate::release::{Choices, Launch, Pin, Spec};
use crate::resolve::{Resolution, folders, variables};
use crate::text::{bounds, template};

impl Reader<'_, '_> {
    pub(super) fn choices(&mut self, launch: &Launch) -> Choices {
        let mut choices = Choices {
            pasted_url: self.pasted_url.take(),
            ..Choices::default()
        };
        let node = self.entry.node;
        if let Some(groups) = node.get("optionalArgs").filter(|it| it.is_set()) {
            choices.optional_args = self.optional_args(groups, launch);
        }
        if let Some(values) = node.get("values").filter(|it| it.is_set()) {
            if !values.is_object() {
                self.problem(
                    "values",
                    r#"write names and what each may be, as in `{"REGION": ["eu", "us"]}`"#,
                );
            }
            for member in values.members() {
                self.read_values(member, &mut choices);
            }
        }
        self.imply_choices(launch, &mut choices);
        choices
    }

    fn optional_args(&mut self, groups: &Node, launch: &Launch) -> Vec<Vec<String>> {
        let is_group = |group: &Node| {
            (1..=bounds::ARGUMENTS).contains(&group.items().len())
                && group
                    .items()
                    .iter()
                    .all(|word| word.scalar().is_some_and(is_short))
        };
        if launch.url().is_some()
            || groups.items().is_empty()
            || !groups.items().iter().all(is_group)
        {
            let advice = r#"give a command groups of arguments, as in `[["--headless"], ["--browser", "firefox"]]`"#;
            self.problem("optionalArgs", advice);
            return Vec::new();
        }
        let mut read = Vec::new();
        for group in groups.items().iter().take(MOST_SPELLINGS) {
            let words: Vec<_> = group.items().iter().filter_map(Node::scalar).collect();
            let flags = [""].into_iter().chain(words.iter().copied());
            let word = |(word, before): (&&str, &str)| {
                self.template(
                    "optionalArgs",
                    if before.starts_with('-') { before } else { "" },
                    word,
                )
            };
            let group: Vec<_> = words.iter().zip(flags).map(word).collect();
            if !read.contains(&group) {
                read.push(group);
            }
        }
        read
    }

    fn read_values(&mut self, Member { key, node, .. }: &Member, choices: &mut Choices) {
        let field = format!("values.{key}");
        if node.as_str() == Some("*") {
            choices.any.insert(key.to_string());
            return;
        }
        // Besides fixed text, a list may leave the value to the user, or to where their home is.
        let is_fixed = |value: &&str| {
            let is_known =
                |it: &template::Reference| it.default.is_none() && folders::is_home(it.name);
            let rest = template::replace(value, |it| is_known(it).then(String::new));
            is_short(value)
                && (!rest.contains(['$', '*']) && !template::has_reference(&rest)
                    || **value == format!("${{{key}}}"))
        };
        let list: indexmap::IndexSet<_> = node.items().iter().filter_map(Node::scalar).collect();
        let is_list = matches!(node.value, Value::Array(_))
            && node.items().iter().all(|it| it.scalar().is_some());
        if !is_list || !(1..=MOST_SPELLINGS).contains(&list.len()) || !list.iter().all(is_fixed) {
            let advice = format!(r#"write `"*"`, or a list of 1 to {MOST_SPELLINGS} fixed texts"#);
            return self.problem(&field, advice);
        }
        choices.lists.insert(
            key.to_string(),
            list.into_iter().map(str::to_owned).collect(),
        );
    }

    /// The choices that a pasted entry makes without saying so: a default, and a port on loopback.
    fn imply_choices(&mut self, launch: &Launch, choices: &mut Choices) {
        let is_free = |choices: &Choices, name: &str| {
            !choices.lists.contains_key(name) && !choices.any.contains(name)
        };
        for piece in launch
            .url()
            .map(|url| pieces(url, true))
            .unwrap_or_default()
        {
            if let Piece::Blank(Blank::Port, name) = piece
                && is_free(choices, name)
                && !self.defaults.contains_key(name)
            {
                choices.any.insert(name.into());
            }
        }
        for (name, default) in std::mem::take(&mut self.defaults) {
            if is_free(choices, &name) {
                self.notes.push(format!(
                    "not every client knows defaults, so that of `{name}` became its first choice"
                ));
                let own = may_be_parameter(launch, &name).then(|| format!("${{{name}}}"));
                choices
                    .lists
                    .insert(name, [default].into_iter().chain(own).collect());
            }
        }
    }

    pub(super) fn check_choices(&mut self, spec: &Spec, spellings: &[Launch]) {
        let (launch, choices) = (&spec.launch, &spec.choices);
        let too_many = |value: &String| choices.expand(&[value]).len() > MOST_SPELLINGS;
        let counted = choices
            .templates(launch)
            .flat_map(|words| choices.expand(&words));
        if counted.take(MOST_SPELLINGS + 1).count() > MOST_SPELLINGS
            || launch.values().values().any(too_many)
        {
            let field = if choices.lists.is_empty() {
                "optionalArgs"
            } else {
                "values"
            };
            return self.problem(field, format!(
                "the choices give more than the limit of {MOST_SPELLINGS} spellings; offer fewer, or make two releases"
            ));
        }
        for name in choices.lists.keys().chain(&choices.any) {
            if let Some(why) = why_no_choice(spec, name) {
                self.problem(&format!("values.{name}"), why);
            }
        }
        if launch.url().is_none() {
            self.require_the_same_code(spec, spellings);
        }
    }

    fn require_the_same_code(&mut self, spec: &Spec, spellings: &[Launch]) {
        let argv = spec.launch.argv();
        let written = spec.launch.resolve();
        let picks_a_value = |word: &str| {
            template::references(word)
                .any(|it| spec.choices.lists.contains_key(it.name) && !folders::is_plugins(it.name))
        };
        let is_closed = |at: &usize| picks_a_value(&argv[*at]) && !written.open.contains(at);
        let closed = (0..argv.len()).find(is_closed);
        for spelling in spellings {
            let found = spelling.resolve();
            let is_same = found.packages == written.packages
                && found.taints == written.taints
                && found.floating == written.floating;
            let is_pinned = Pin::of(&found) != Pin::Command;
            if let Some(at) = closed.filter(|at| *at == 0 || !is_same || !is_pinned) {
                return self.problem(
                    &argument_field(at),
                    "a choice here would pick the code that runs; make a release for each",
                );
            }
            if !is_same || !reaches_the_server(argv.len()..spelling.argv().len(), &found) {
                let field = if spelling.argv().len() > argv.len() {
                    "optionalArgs"
                } else {
                    "values"
                };
                return self.problem(
                    field,
                    "this choice would change which code runs; make a release of its own for it",
                );
            }
        }
    }
}

fn is_short(text: &str) -> bool {
    text.len() <= bounds::STRING_BYTES && !text.contains(char::is_control)
}

fn reaches_the_server(mut positions: std::ops::Range<usize>, launch: &Resolution) -> bool {
    positions.all(|at| launch.open.contains(&at))
}

fn mentions(text: &str, name: &str) -> bool {
    template::references(text).any(|reference| reference.name == name)
}

/// How often the URL has this reference, and the blanks that it makes there.
fn blanks_of(url: &str, name: &str) -> (usize, Vec<Blank>) {
    let blank = |piece| match piece {
        Piece::Blank(blank, own) if own == name => Some(blank),
        _ => None,
    };
    let count = template::references(url)
        .filter(|it| it.name == name)
        .count();
    (
        count,
        pieces(url, true).into_iter().filter_map(blank).collect(),
    )
}

/// Whether the command or URL has this reference, and only where a parameter may stand.
fn may_be_parameter(launch: &Launch, name: &str) -> bool {
    if let Some(url) = launch.url() {
        let (count, blanks) = blanks_of(url, name);
        return count > 0 && blanks == vec![Blank::QueryValue; count];
    }
    let places: BTreeSet<_> = (0..launch.argv().len())
        .filter(|at| mentions(&launch.argv()[*at], name))
        .collect();
    !places.is_empty() && places.is_subset(&launch.resolve().open.into_iter().collect())
}

fn why_no_choice(spec: &Spec, name: &str) -> Option<&'static str> {
    let (launch, is_any) = (&spec.launch, spec.choices.any.contains(name));
    let optional = spec.choices.optional_args.iter().flatten();
    let is_in_argv = launch
        .argv()
        .iter()
        .chain(optional)
        .any(|word| mentions(word, name));
    let (in_url, blanks) = blanks_of(launch.url().unwrap_or_default(), name);
    let values: Vec<_> = launch
        .values()
        .iter()
        .filter(|(_, value)| mentions(value, name))
        .collect();
    let wildcards = blanks.iter().filter(|blank| blank.is_wildcard()).count();
    if !is_in_argv && in_url == 0 && values.is_empty() {
        Some("no reference has this name; write it as `${NAME}` where the value goes")
    } else if spec.secrets.contains(name) {
        Some("a secret is never written into a config, so it has no choices")
    } else if launch.url().is_none()
        && values
            .iter()
            .any(|(variable, _)| variables::may_load_code(variable))
    {
        Some("this variable can load code, so it has no choices; make a release for each value")
    } else if is_any && (is_in_argv || wildcards < in_url) {
        Some(
            "`\"*\"` stands only in a variable's or header's value, at the end of a URL's path, for a subdomain of a fixed domain or for a port on loopback; list the values here",
        )
    } else if is_any
        && values
            .iter()
            .any(|(_, value)| template::references(value).count() > 1)
    {
        Some("`\"*\"` must be the only reference in its value")
    } else {
        None
    }
}
