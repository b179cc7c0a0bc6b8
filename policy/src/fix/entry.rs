//! Decides which release an entry moves to, if it can without losing what it means.

use crate::clients::files::Server;
use serde_json::Value as Json;

use super::Change;
use super::describe::describe;
use super::merge::Merge;
use crate::allowlist::{Allowlist, Grant, names_repository};
use crate::clients::{ConfigOptions, vocabulary};
use crate::judge::nearest::{Meant, Step};
use crate::judge::{Context, Verdict, launch};
use crate::read::Meaning;
use crate::read::entry::Entry;
use crate::resolve::without_cmd;
use crate::text::secret;

pub struct Mender<'m> {
    pub allowlist: &'m Allowlist,
    pub context: Context<'m>,
    pub options: ConfigOptions,
    /// For `pull`, the server that the entry is to be.
    pub wanted: Option<&'m Grant>,
}

#[derive(Default)]
pub struct Mended {
    /// The entry's name and content, if either changes.
    pub new: Option<(String, Json, Change)>,
    /// Why some of it is left to a person.
    pub left: Option<String>,
}

impl<'m> Mender<'m> {
    pub fn mend(
        &self,
        Server { entry, home, .. }: &Server,
        verdict: &Verdict<'m>,
        why_name_stays: impl Fn(&str) -> Option<&'static str>,
    ) -> Mended {
        let needs_rewrite = verdict
            .findings
            .iter()
            .any(|it| it.rule.calls_for_rewrite());
        let is_current = |grant: &Grant| {
            self.allowlist.server(&grant.release.alias)[0].release.id == grant.release.id
        };
        if self.wanted.is_none()
            && verdict
                .grant
                .is_none_or(|grant| !needs_rewrite && is_current(grant))
        {
            return Mended::default();
        }
        let meant = Meant::of(entry, self.context);
        let Some(step) = self.choose(&meant, verdict) else {
            return Mended::default();
        };
        let release = &step.grant.release;
        let is_there =
            verdict.is_match && verdict.grant.is_some_and(|it| it.release.id == release.id);
        if is_there && !needs_rewrite && self.wanted.is_none() {
            return Mended::default();
        }
        // Under a name of its own, an entry may be another use of the same package.
        let is_named = release.alias.eq_ignore_ascii_case(entry.name);
        if !step.lost.is_empty() || (step.added > 0 && !is_named) {
            return self.only_repin(entry, &meant, &step, verdict);
        }
        let leave = |why: String| Mended {
            new: None,
            left: Some(format!(
                "`{}` is left as it is, because {why}",
                secret::mask(entry.name)
            )),
        };
        let generated = match self
            .context
            .client
            .entry(self.allowlist, step.grant, self.options)
        {
            Ok(generated) => (self.context.client.respell)(home, generated),
            Err(why) => {
                return leave(format!(
                    "{} cannot run its release: {why}",
                    self.context.client.title
                ));
            }
        };
        let needs_alias =
            launch::why_alias_is_needed(entry.name, release, self.context.client).is_some();
        let obstacle = why_name_stays(&release.alias).filter(|_| needs_alias);
        let renames = needs_alias && obstacle.is_none();
        let name = if renames { &release.alias } else { entry.name };
        let merge = Merge {
            allowlist: self.allowlist,
            context: self.context,
            old: entry,
            name,
            step: &step,
            completes: self.wanted.is_some(),
        };
        let merged = merge.with(generated);
        let differs = renames || merged != entry.node.to_json();
        let change = differs.then(|| describe(entry, name, step.grant, &merged));
        Mended {
            new: change.map(|change| (name.to_owned(), merged, change)),
            left: obstacle.map(|why| {
                format!(
                    "`{}` was not renamed to `{}`, because {why}",
                    secret::mask(entry.name),
                    release.alias
                )
            }),
        }
    }

    fn choose(&self, meant: &Meant, verdict: &Verdict<'m>) -> Option<Step<'m>> {
        let is_wanted = |grant: &Grant| {
            self.wanted
                .is_none_or(|it| it.release.alias == grant.release.alias)
        };
        let own = verdict
            .grant
            .filter(|grant| verdict.is_match && is_wanted(grant));
        let mut steps = meant.steps(self.allowlist);
        steps.retain(|step| is_wanted(step.grant) && self.is_usable(step.grant));
        let Some(own) = own else {
            let nearest = steps.into_iter().min_by_key(|step| meant.distance(step));
            return nearest.or_else(|| Some(meant.step_to(self.wanted.or(verdict.grant)?)));
        };
        let must_go = own.sunset.is_some() || !self.is_usable(own);
        // Grants are in the order in which they are current.
        let before_own = steps
            .iter()
            .position(|step| step.grant.release.id == own.release.id);
        steps.truncate(before_own.filter(|_| !must_go).unwrap_or(steps.len()));
        steps.retain(|step| {
            let (old, new) = (&own.release, &step.grant.release);
            // The first approval stays current, so a later one that is ahead has been promoted.
            let is_only_another_version =
                step.added == 0 && new.resolution().packages != old.resolution().packages;
            let replaces_it =
                must_go || new.id > old.id || (self.wanted.is_some() && is_only_another_version);
            new.alias == old.alias && new.id != old.id && replaces_it && step.lost.is_empty()
        });
        let successor = steps
            .into_iter()
            .min_by_key(|step| (step.grant.sunset.is_some(), step.added));
        let current = &self.allowlist.server(&own.release.alias)[0];
        let is_variant = own.release.launch().url().is_none()
            && current.release.resolution().packages == own.release.resolution().packages;
        let is_due = must_go
            || (self.wanted.is_some() && current.release.id > own.release.id && !is_variant);
        successor.or_else(|| Some(meant.step_to(if is_due { current } else { own })))
    }

    /// Whether this client would start it, in this repository.
    fn is_usable(&self, grant: &Grant) -> bool {
        let is_here = |name: &String| {
            self.context
                .repository
                .is_none_or(|here| names_repository(name, here))
        };
        (self.context.client.admits)(self.allowlist, grant, grant.release.launch()).is_ok()
            && (grant.repositories.is_empty() || grant.repositories.iter().any(is_here))
    }

    /// An approved version is right in any case, unless the entry is allowed as it is.
    fn only_repin(&self, entry: &Entry, meant: &Meant, step: &Step, verdict: &Verdict) -> Mended {
        let written = launch::written_words(entry);
        let before = without_cmd(&written).unwrap_or(&written);
        let after = meant.repinned(&step.grant.release);
        let mut json = entry.node.to_json();
        // A newer version does not exist as of an older launch's cut-off.
        let may_move = !verdict.is_match && !meant.is_frozen();
        for (old, new) in before
            .iter()
            .zip(&after)
            .filter(|(old, new)| old != new && may_move)
        {
            replace_word(&mut json, old, new);
        }
        let differs = json != entry.node.to_json();
        let change = differs.then(|| describe(entry, entry.name, step.grant, &json));
        let (name, line) = (secret::mask(entry.name), step.grant.release.launch().line());
        let known = secret::Known::new(entry.secrets().iter().map(|it| &*it.value));
        let lost = known
            .replace(&step.lost.join(", "), secret::MASK)
            .into_owned();
        let why = match step.lost.is_empty() {
            true => format!(
                "says more; if that is what you want, name it `{}`",
                step.grant.release.alias
            ),
            false => format!("would lose {lost}"),
        };
        Mended {
            new: change.map(|change| (entry.name.to_owned(), json, change)),
            left: Some(format!("`{name}` was not moved to `{line}`, which {why}")),
        }
    }
}

/// Replaces the first argument that is this word.
fn replace_word(json: &mut Json, old: &str, new: &str) -> bool {
    let holds_words = |key: &str| {
        matches!(
            vocabulary().meaning(key),
            Meaning::Command | Meaning::Args | Meaning::NestedEntry
        )
    };
    match json {
        Json::Object(members) => members
            .iter_mut()
            .any(|(key, value)| holds_words(key) && replace_word(value, old, new)),
        Json::Array(words) => words
            .iter_mut()
            .find(|word| *word == old)
            .map(|word| *word = new.into())
            .is_some(),
        _ => false,
    }
}
