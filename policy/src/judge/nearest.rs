//! How far an entry is from a release, by what it means and not by how it is spelt.

use std::borrow::Cow;

use super::{Context, environment, launch};
use crate::allowlist::{Allowlist, Grant};
use crate::read::entry::{Entry, Pair};
use crate::release::{Draft, Launch, Release, freeze, locate, repin, thaw};
use crate::resolve::cutoff::is_cutoff;
use crate::resolve::package::Ecosystem;
use crate::resolve::variables::{self, Effect};
use crate::resolve::{self, Resolution, Taint, Target};
use crate::text::template::{self, Dialect, Reference};
use crate::text::{command_line, secret};

/// An entry, with the launch that it would be if it were approved as it stands.
pub(crate) struct Meant<'e, 'a> {
    entry: &'e Entry<'a>,
    context: Context<'e>,
    pub launch: Launch,
    resolution: Resolution,
}

/// What it takes to turn an entry into a release.
pub(crate) struct Step<'p> {
    pub grant: &'p Grant,
    /// The argv or URL as the file would have it, without any `cmd /c`.
    pub words: Vec<String>,
    /// What the entry says and the release does not.
    pub lost: Vec<String>,
    /// The variables or headers that keep their meaning in another spelling.
    pub respelt: Vec<(String, String)>,
    /// How many arguments and fixed values the release has and the entry does not.
    pub added: usize,
}

impl<'e, 'a> Meant<'e, 'a> {
    pub fn of(entry: &'e Entry<'a>, context: Context<'e>) -> Self {
        let Draft {
            spec, resolution, ..
        } = Draft::new(entry, &[]);
        Self {
            entry,
            context,
            launch: spec.launch,
            resolution,
        }
    }

    /// The step to each allowed release of the same artifact or local program, current ones first.
    pub fn steps<'p>(&self, allowlist: &'p Allowlist) -> Vec<Step<'p>> {
        let subject = self.resolution.subject();
        let is_local = subject.is_none();
        let Some(subject) = subject.or(self.launch.argv().first().cloned()) else {
            return Vec::new();
        };
        let grants = allowlist.of_subject(&subject);
        let mut steps: Vec<_> = grants.map(|grant| self.step_to(grant)).collect();
        steps.retain(|step| {
            !is_local || step.lost.is_empty() || self.is_same_program(&step.grant.release)
        });
        steps
    }

    fn is_same_program(&self, release: &Release) -> bool {
        // An interpreter's first argument is the program.
        let shared = if self.resolution.uses_working_directory {
            2
        } else {
            1
        };
        release.alias.eq_ignore_ascii_case(self.entry.name)
            && release
                .launch()
                .words()
                .take(shared)
                .eq(self.launch.words().take(shared))
    }

    /// Lower is nearer.
    pub fn distance(&self, step: &Step) -> impl Ord + use<> {
        let is_named = step
            .grant
            .release
            .alias
            .eq_ignore_ascii_case(self.entry.name);
        (
            !step.lost.is_empty(),
            !is_named,
            step.lost.len(),
            step.added,
            step.grant.sunset.is_some(),
        )
    }

    pub fn step_to<'p>(&self, grant: &'p Grant) -> Step<'p> {
        let release = &grant.release;
        let words = self.repinned_and_frozen(release);
        let canonical: Vec<_> = words
            .iter()
            .map(|word| launch::canonical(word, self.context))
            .collect();
        let (is_url, fills) = (
            self.launch.url().is_some(),
            self.context.client.fills_parameters,
        );
        let mut step = match release.spelling_for(&canonical, is_url, fills) {
            Some(_) => Step {
                grant,
                words,
                lost: Vec::new(),
                respelt: Vec::new(),
                added: 0,
            },
            None => self.step_to_nearest_spelling(grant),
        };
        let pairs = self.entry.env.iter().chain(&self.entry.headers);
        for pair in pairs {
            match self.carry(pair, release) {
                Some(Carried::Respelt(value)) => step.respelt.push((pair.name.into(), value)),
                Some(Carried::Safely) => {}
                None => step
                    .lost
                    .push(format!("its value of `{}`", secret::mask(pair.name))),
            }
        }
        if !environment::has_approved_oauth(self.entry, release.launch()) {
            step.lost.push("its OAuth settings".into());
        }
        let is_new = |name: &&String| {
            self.launch
                .values()
                .keys()
                .all(|own| !own.eq_ignore_ascii_case(name))
        };
        let fixed = release
            .launch()
            .values()
            .iter()
            .filter(|(_, value)| !template::has_reference(value));
        step.added += fixed.map(|(name, _)| name).filter(is_new).count();
        step.lost.extend(
            self.entry
                .flaws
                .first()
                .map(|(key, _)| format!("what cannot be read in `{key}`")),
        );
        step
    }

    fn repinned_and_frozen(&self, release: &Release) -> Vec<String> {
        let words = self.repinned(release);
        match release.resolution().frozen_at() {
            Some(time) => freeze(&words, time).unwrap_or(words),
            None if self.is_frozen() => thaw(&words),
            None => words,
        }
    }

    pub fn is_frozen(&self) -> bool {
        self.resolution.frozen_at().is_some()
    }

    /// The entry's own words, with the release's version of each package.
    pub fn repinned(&self, release: &Release) -> Vec<String> {
        let written = launch::written_words(self.entry);
        let bare = resolve::without_cmd(&written).unwrap_or(&written);
        let mut words: Vec<_> = bare.iter().map(|word| (*word).to_owned()).collect();
        for ours in &self.resolution.packages {
            let mut theirs = release.resolution().packages.iter();
            let theirs = theirs.find(|it| it.purl() == ours.purl());
            // Clients compare text, and Python has several spellings of one version.
            let version =
                theirs
                    .filter(|it| it.exact != ours.exact)
                    .and_then(|it| match it.ecosystem {
                        Ecosystem::Pypi => {
                            it.version.as_deref().map(|it| it.trim_start_matches('='))
                        }
                        _ => it.exact.as_deref(),
                    });
            words = version
                .and_then(|version| repin(&words, ours, version))
                .unwrap_or(words);
        }
        words
    }

    fn step_to_nearest_spelling<'p>(&self, grant: &'p Grant) -> Step<'p> {
        let ours = statements(&self.launch, &self.resolution);
        let to = |spelling: &'p Launch| {
            let mut theirs = statements(spelling, &spelling.resolve());
            let mut lost = Vec::new();
            for statement in &ours {
                match theirs
                    .iter()
                    .position(|other| self.says_the_same(statement, other))
                {
                    Some(at) => drop(theirs.remove(at)),
                    None => lost.push(format!("`{}`", secret::mask(statement))),
                }
            }
            (lost, theirs.len(), spelling)
        };
        let all = grant.release.spellings().iter().map(to);
        let nearest = all.min_by_key(|(lost, added, _)| (lost.len(), *added));
        let (mut lost, added, spelling) = nearest.unwrap_or_else(|| to(grant.release.launch()));
        let references = launch::written_words(self.entry)
            .into_iter()
            .flat_map(template::references);
        lost.extend(
            references
                .filter(has_default)
                .map(|it| format!("the default of `{}`", it.name)),
        );
        Step {
            grant,
            words: spelling.words().map(|word| self.spell(word)).collect(),
            lost,
            respelt: Vec::new(),
            added,
        }
    }

    /// A canonical word as the entry spells it, such as by a prompt, or else as its client does.
    fn spell(&self, word: &str) -> String {
        let mut own = launch::written_words(self.entry).into_iter();
        let own = own.find(|own| launch::canonical(own, self.context) == word);
        own.map_or_else(|| self.context.client.dialect.write(word), Cow::from)
            .into_owned()
    }

    /// A reference that stands in for a written-out credential or a placeholder may take any name.
    fn says_the_same(&self, ours: &str, theirs: &str) -> bool {
        ours == theirs
            || (self.has_made_up_reference(ours)
                && template::shape(ours) == template::shape(theirs))
    }

    fn has_made_up_reference(&self, text: &str) -> bool {
        let pairs = self.entry.env.iter().chain(&self.entry.headers);
        let written = launch::written_words(self.entry)
            .into_iter()
            .chain(pairs.map(|pair| &*pair.value));
        let names: Vec<_> = written
            .flat_map(template::references)
            .map(|it| template::variable_name(it.name))
            .collect();
        template::references(text)
            .any(|it| !names.contains(&template::variable_name(it.name)) && it.name != "HOME")
    }

    /// What becomes of a variable or header in the release. None if its meaning would be lost.
    fn carry(&self, pair: &Pair, release: &Release) -> Option<Carried> {
        let Some(approved) = environment::approved_value(release, pair.name) else {
            // One that loads code or names an index is better gone.
            let effect = variables::effect(pair.name, &pair.value, self.resolution.fetcher);
            return matches!(effect, Some(Effect::Code | Effect::Index)).then_some(Carried::Safely);
        };
        if environment::is_fine(release, pair, self.context) {
            return Some(Carried::Safely);
        }
        let (choices, dialect) = (&release.spec.choices, self.context.client.dialect);
        let meant = self.launch.values().get(pair.name)?;
        let is_listed =
            template::references(approved).any(|it| choices.lists.contains_key(it.name));
        if template::references(&pair.value).any(|it| has_default(&it))
            && !self.has_made_up_reference(meant)
        {
            None
        } else if self.has_made_up_reference(meant) {
            let has_its_place = template::whole(approved).is_some()
                || template::shape(approved) == template::shape(meant);
            (has_its_place && !is_listed).then_some(Carried::Safely)
        } else if dialect == Dialect::Literal {
            // Such a client can only pass on the variable of that very name.
            (meant == approved && !is_listed).then_some(Carried::Safely)
        } else {
            let is_accepted = choices.accepts(approved, meant, self.launch.url().is_some());
            is_accepted.then(|| Carried::Respelt(dialect.write(meant).into()))
        }
    }
}

enum Carried {
    /// It stays, or gives way to what the release's config has.
    Safely,
    Respelt(String),
}

fn has_default(reference: &Reference) -> bool {
    reference.default.is_some_and(|default| !default.is_empty())
}

/// What a launch says besides its version, its freeze and its launcher's spelling. Each flag with its
/// values is one statement, so that their order does not count.
fn statements(launch: &Launch, resolution: &Resolution) -> Vec<String> {
    let mut arguments = resolution.server_args.clone();
    let mut statements = Vec::new();
    if matches!(resolution.target, Target::Local | Target::Opaque(_)) {
        arguments = launch.argv().to_vec();
        for package in &resolution.packages {
            if let Some((at, name)) = locate(&arguments, package) {
                arguments[at].truncate(name.end);
            }
        }
    } else {
        let is_forbidden = |option: &str| {
            let adds_code =
                |taint: &Taint| matches!(taint, Taint::Code { by } if option.starts_with(by));
            option.starts_with("index=") || resolution.taints.iter().any(adds_code)
        };
        let is_freeze = |option: &str| resolution.frozen_at().is_some() && is_cutoff(option);
        statements.extend(
            resolution
                .options
                .iter()
                .filter(|it| !is_forbidden(it) && !is_freeze(it))
                .cloned(),
        );
    }
    if let Target::Remote(endpoint) = &resolution.target {
        statements.push(endpoint.id.clone().unwrap_or(endpoint.url.clone()));
        statements.extend(endpoint.query());
    } else {
        statements.extend(resolution.subject());
    }
    let apart = |word: &String| match word.split_once('=').filter(|_| word.starts_with("--")) {
        Some((flag, value)) => vec![flag.to_owned(), value.to_owned()],
        None => vec![word.clone()],
    };
    let arguments: Vec<_> = arguments.iter().flat_map(apart).collect();
    statements.extend(
        arguments
            .chunk_by(|_, next| !next.starts_with('-'))
            .map(command_line),
    );
    statements
}
