//! The choices that would let a release cover a near miss.

use crate::resolve::variables;
use std::borrow::Cow;

use crate::release::{Launch, Release, Spec};
use crate::text::template;

impl Release {
    /// This release with the choices that `wanted` needs. None if no choice covers the difference.
    /// `open` has the positions of its arguments that reach the server.
    pub fn widened_for(&self, wanted: &Launch, open: &[usize]) -> Option<Spec> {
        let mut spec = self.spec.clone();
        if wanted.url().is_some() != spec.launch.url().is_some() {
            return None;
        }
        let words: Vec<_> = wanted.words().map(Cow::from).collect();
        if self
            .spelling_for(&words, wanted.url().is_some(), false)
            .is_none()
        {
            let mut usual = self.launch().words();
            let mut differing = (0..words.len()).filter(|at| usual.next() != Some(&words[*at]));
            if wanted.url().is_none() && !differing.all(|at| open.contains(&at)) {
                return None;
            }
            self.widen_words(&mut spec, &words)?;
        }
        for (name, value) in wanted.values() {
            widen_value(&mut spec, name, value)?;
        }
        (spec != self.spec).then_some(spec)
    }

    fn widen_words(&self, spec: &mut Spec, wanted: &[Cow<str>]) -> Option<()> {
        let usual: Vec<_> = self.launch().words().collect();
        let (front, appended) = wanted.split_at_checked(usual.len())?;
        let mut words: Vec<_> = spec.launch.words().map(str::to_owned).collect();
        for (at, word) in front
            .iter()
            .enumerate()
            .filter(|(at, word)| usual[*at] != **word)
        {
            let flag = at
                .checked_sub(1)
                .map(|at| usual[at])
                .filter(|it| it.starts_with("--"));
            words[at] = with_alternative(spec, &words[at], word, flag.unwrap_or("value"))?;
            // Two spellings of one address are no choice.
            if spec.launch.url().is_some() && words[at].starts_with('$') {
                return None;
            }
            spec.choices.pasted_url = None;
        }
        spec.launch = spec.launch.respelt(words, spec.launch.values().clone());
        let groups = appended.chunk_by(|_, next| !next.starts_with('-'));
        for group in groups.map(|group| Vec::from_iter(group.iter().map(|word| word.to_string()))) {
            if !spec.choices.optional_args.contains(&group) {
                spec.choices.optional_args.push(group);
            }
        }
        Some(())
    }
}

fn widen_value(spec: &mut Spec, name: &str, wanted: &str) -> Option<()> {
    let is_header = spec.launch.url().is_some();
    let mut values = spec.launch.values().clone();
    let own = values
        .iter()
        .find(|(own, _)| own.eq_ignore_ascii_case(name));
    let (name, value) = match (own, template::whole(wanted)) {
        (Some((_, approved)), _) if spec.choices.accepts(approved, wanted, is_header) => {
            return Some(());
        }
        _ if !is_header && variables::may_load_code(name) => return None,
        (Some((own, approved)), _) => {
            (own.clone(), with_alternative(spec, approved, wanted, name)?)
        }
        (None, Some(reference)) => (name.into(), format!("${{{}:-}}", reference.name)),
        (None, None) => (
            name.into(),
            format!("${{{}:-}}", new_list(spec, name, &[wanted])?),
        ),
    };
    values.insert(name, value);
    spec.launch = spec
        .launch
        .respelt(spec.launch.words().map(str::to_owned).collect(), values);
    Some(())
}

/// The template that allows `wanted` as well.
fn with_alternative(spec: &mut Spec, approved: &str, wanted: &str, label: &str) -> Option<String> {
    if template::has_reference(wanted) {
        return None;
    }
    if let Some(reference) = template::references(approved).next() {
        let value = wanted.strip_prefix(&approved[..reference.start])?;
        let value = value.strip_suffix(&approved[reference.end..])?;
        let own = || vec![format!("${{{}}}", reference.name)];
        let list = spec.choices.lists.entry(reference.name.into());
        list.or_insert_with(own).push(value.into());
        return Some(approved.into());
    }
    // Only what follows the last `=` that they share becomes a choice, so that the flag stays fixed.
    let is_shared = |at: &usize| wanted.starts_with(&approved[..=*at]);
    let equals = approved
        .match_indices('=')
        .map(|(at, _)| at)
        .rfind(is_shared);
    let (fixed, rest) = approved.split_at(equals.map_or(0, |at| at + 1));
    let key = fixed.trim_end_matches('=').rsplit(['?', '&']).next();
    let label = key.filter(|key| !key.is_empty()).unwrap_or(label);
    let name = new_list(spec, label, &[rest, &wanted[fixed.len()..]])?;
    Some(format!("{fixed}${{{name}}}"))
}

fn new_list(spec: &mut Spec, label: &str, values: &[&str]) -> Option<String> {
    let name = template::variable_name(label);
    let is_taken =
        spec.choices.lists.contains_key(&name) || spec.variables().iter().any(|it| it.name == name);
    if is_taken || values.iter().any(|value| template::has_reference(value)) {
        return None;
    }
    let values = values.iter().map(|value| (*value).to_owned());
    spec.choices.lists.insert(name.clone(), values.collect());
    Some(name)
}
