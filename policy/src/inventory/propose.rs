//! The release, with choices, that covers the most of what has been reported of one server.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value as Json;

use super::{Evidence, Predictor, Sighting, seal};
use crate::allowlist::{Grant, Policy};
use crate::clients::{portable, read_entry};
use crate::judge::{Context, judge};
use crate::read::document::{self, Node, Syntax};
use crate::release::{Draft, Launch, Limits, Release, Spec, locate};
use crate::resolve::{Resolution, Target, variables};
use crate::text::{Span, template};

/// How many of the most common ways to write it are looked at, and how many are tried as the base.
const WAYS: usize = 32;
const BASES: usize = 6;

pub struct Proposal {
    /// As `POST /releases` takes it.
    pub entry: Json,
    /// The variables and headers for which it takes any text, because reports withhold their values.
    pub open: BTreeSet<String>,
    /// Whether it has a reference in place of an argument or query that reports withhold.
    pub has_gap: bool,
}

/// One way in which the server is written.
struct Way<'s> {
    sighting: &'s Sighting,
    entries: usize,
    draft: Draft,
    /// The variables and headers whose values are sealed.
    sealed: Vec<String>,
    has_sealed_word: bool,
}

/// None if no sighting has an entry that says enough.
pub fn propose(
    alias: &str,
    sightings: &[&Sighting],
    trusted_indexes: &[String],
) -> Option<Proposal> {
    let ways = ways(alias, sightings, trusted_indexes);
    let search = Search {
        alias,
        ways: &ways,
        trusted_indexes,
    };
    let bases = ways
        .iter()
        .take(BASES)
        .flat_map(|way| [(way, false), (way, true)]);
    let candidates = bases.filter_map(|(way, is_bare)| Some((way, search.grow(way, is_bare)?)));
    // The first of equals is kept, which is the most common.
    let (base, (_, spec)) = candidates.min_by_key(|(_, (score, _))| std::cmp::Reverse(*score))?;
    let is_open =
        |value: &str| template::whole(value).is_some_and(|it| spec.choices.any.contains(it.name));
    let open = spec
        .launch
        .values()
        .iter()
        .filter(|(_, value)| is_open(value));
    Some(Proposal {
        open: open.map(|(name, _)| name.clone()).collect(),
        entry: spec.to_entry(),
        has_gap: base.has_sealed_word,
    })
}

/// The most common first.
fn ways<'s>(alias: &str, sightings: &[&'s Sighting], trusted_indexes: &[String]) -> Vec<Way<'s>> {
    let mut counts = BTreeMap::new();
    for sighting in sightings {
        if let Some(Evidence::Entry(it)) = sighting.evidence.as_deref() {
            counts
                .entry((&it.text, &it.client))
                .or_insert((0, *sighting))
                .0 += 1;
        }
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, (entries, _))| std::cmp::Reverse(*entries));
    let read = |((text, _), (entries, sighting)): ((&String, _), (usize, &'s Sighting))| {
        let node = document::parse(text, Syntax::Json).ok()?;
        let entry = read_entry(alias, Span::default(), &node);
        let pairs = entry.env.iter().chain(&entry.headers);
        let sealed = pairs
            .filter(|it| seal::has_seal(&it.value))
            .map(|it| it.name.into())
            .collect();
        let has_sealed_word = entry
            .argv
            .iter()
            .chain(&entry.urls)
            .any(|it| seal::has_seal(it.value));
        // A review turns a placeholder into a reference.
        let text = seal::replace(text, |_| Some("<value>".into()));
        let node = document::parse(&text, Syntax::Json).ok()?;
        let draft = Draft::new(&read_entry(alias, Span::default(), &node), trusted_indexes);
        let is_told = draft.resolution.subject().as_ref() == Some(&sighting.subject);
        is_told.then_some(Way {
            sighting,
            entries,
            draft,
            sealed,
            has_sealed_word,
        })
    };
    let mut ways: Vec<_> = counts.into_iter().filter_map(read).take(WAYS).collect();
    // One person's folder is no choice for everyone.
    let is_shared = |way: &Way| {
        !way.draft.spec.launch.words().any(|it| {
            ["/Users/", "/home/", ":\\Users\\"]
                .iter()
                .any(|home| it.contains(home))
        })
    };
    if ways.iter().any(is_shared) {
        ways.retain(is_shared);
    }
    ways
}

/// How many entries pass as they are, and how many once `--fix` has set their version.
type Score = (usize, usize);

struct Search<'s> {
    alias: &'s str,
    ways: &'s [Way<'s>],
    trusted_indexes: &'s [String],
}

impl Search<'_> {
    /// Starts from one way, and takes in each other that a choice can cover. A bare start has none of
    /// the variables that some way lacks, so that they come back as optional.
    fn grow(&self, base: &Way, is_bare: bool) -> Option<(Score, Spec)> {
        // A repository's own limits are not the organisation's.
        let mut spec = Spec {
            limits: Limits::default(),
            ..base.draft.spec.clone()
        };
        let mut values = spec.launch.values().clone();
        let is_common = |name: &String| {
            self.ways
                .iter()
                .all(|it| it.draft.spec.launch.values().contains_key(name))
        };
        if is_bare {
            values.keys().find(|name| !is_common(name))?;
            values.retain(|name, _| is_common(name));
            spec.launch = spec.launch.respelt(words(&spec.launch), values);
        }
        let wanted: Vec<_> = self
            .ways
            .iter()
            .map(|way| at_version_of(base, way))
            .collect();
        let problems = self.draft(&spec).problems.len();
        let mut best = (self.score(&spec, base, &wanted), spec);
        for (way, launch) in self.ways.iter().zip(&wanted) {
            let wider = self.draft(&self.widened(&best.1, way, launch));
            let score = self.score(&wider.spec, base, &wanted);
            if wider.problems.len() <= problems && score > best.0 {
                best = (score, wider.spec);
            }
        }
        Some(best)
    }

    fn widened(&self, spec: &Spec, way: &Way, wanted: &Launch) -> Spec {
        let (mut spec, mut known) = (spec.clone(), wanted.values().clone());
        for name in &way.sealed {
            known.remove(name);
            allow_any_text(&mut spec, name);
        }
        let release = Release::new(0, self.alias.into(), spec);
        let wider = release.widened_for(
            &wanted.respelt(words(wanted), known),
            &way.draft.resolution.open,
        );
        wider.unwrap_or(release.spec)
    }

    fn draft(&self, spec: &Spec) -> Draft {
        let entry = spec.to_entry();
        Draft::new(
            &read_entry(self.alias, Span::default(), &Node::from(&entry)),
            self.trusted_indexes,
        )
    }

    fn score(&self, spec: &Spec, base: &Way, wanted: &[Launch]) -> Score {
        let grant = Grant {
            release: Arc::new(Release::new(0, self.alias.into(), spec.clone())),
            optional: false,
            until: None,
            sunset: None,
            repositories: Vec::new(),
        };
        let predictor = Predictor::new(Policy {
            grants: vec![grant],
            ..Policy::default()
        });
        let is_pinned = base
            .draft
            .resolution
            .packages
            .iter()
            .all(|it| it.exact.is_some());
        let mut score = (0, 0);
        for (way, launch) in self.ways.iter().zip(wanted) {
            let prediction = predictor.predict(way.sighting, Some(""));
            // No release mends what else is wrong, such as a file that swaps the code.
            let fits = prediction
                .errors
                .iter()
                .chain(prediction.possible.iter())
                .all(|it| !it.yields_to_exemption());
            score.0 += way.entries * usize::from(is_pinned && fits);
            score.1 +=
                way.entries * usize::from(fits || is_allowed(&predictor, self.alias, way, launch));
        }
        score
    }
}

/// Whether the way would pass if it were written as this launch.
fn is_allowed(predictor: &Predictor, alias: &str, way: &Way, launch: &Launch) -> bool {
    let mut values = launch.values().clone();
    values.extend(way.sealed.iter().map(|name| (name.clone(), seal::seal(""))));
    let spec = Spec {
        launch: launch.respelt(words(launch), values),
        ..way.draft.spec.clone()
    };
    let entry = Spec {
        limits: Limits::default(),
        ..spec
    }
    .to_entry();
    let node = Node::from(&entry);
    let context = Context::bare(&portable::CLIENT);
    judge(
        &predictor.allowlist,
        &read_entry(alias, Span::default(), &node),
        context,
    )
    .is_allowed()
}

fn words(launch: &Launch) -> Vec<String> {
    launch.words().map(str::to_owned).collect()
}

/// A way's launch, with the package written as the base has it.
fn at_version_of(base: &Way, way: &Way) -> Launch {
    let position = |launch: &Launch, resolution: &Resolution| match &resolution.target {
        Target::Package(package) => locate(launch.argv(), package).map(|(at, _)| at),
        _ => None,
    };
    let [theirs, ours] = [base, way].map(|it| it.draft.spec.spellings()[0].clone());
    let mut words = words(&ours);
    if let Some((from, to)) =
        position(&theirs, &base.draft.resolution).zip(position(&ours, &way.draft.resolution))
    {
        words[to].clone_from(&theirs.argv()[from]);
    }
    ours.respelt(words, ours.values().clone())
}

fn allow_any_text(spec: &mut Spec, name: &str) {
    if spec.launch.url().is_none() && variables::may_load_code(name) {
        return;
    }
    let mut values = spec.launch.values().clone();
    let old = values.get(name).map(|it| template::whole(it));
    let variable = old
        .flatten()
        .map_or_else(|| template::variable_name(name), |it| it.name.into());
    let is_optional = old.is_none_or(|old| old.is_some_and(|it| it.default.is_some()));
    values.insert(
        name.into(),
        format!("${{{variable}{}}}", if is_optional { ":-" } else { "" }),
    );
    spec.launch = spec.launch.respelt(words(&spec.launch), values);
    spec.choices.lists.remove(&variable);
    spec.choices.any.insert(variable);
}
