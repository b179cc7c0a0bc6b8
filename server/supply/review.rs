//! What a pasted snippet would run, and what stands in the way of approving it. Nothing is stored.

use super::advisories::Advisories;
use crate::catalogue::shared_secrets;
use crate::change::Actor;
use crate::runtime::clock::Time;
use crate::store::model::Alert;
use mcpolicy_policy::allowlist::Allowlist;
use mcpolicy_policy::clients::alias_problem;
use mcpolicy_policy::release::{Draft, Problem, Release, freeze, repin, suggest_alias};
use mcpolicy_policy::resolve::Resolution;
use mcpolicy_policy::snippet;
use mcpolicy_policy::text::secret;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::lookup::{Lookups, Miss, Purpose};
use super::verification;
use crate::catalogue::releases::packages::{CheckedPackage, time_to_freeze_at};
use crate::catalogue::releases::submit;
use crate::runtime::outbound::Outbound;
use crate::store::Catalog;

/// More than this is a job for `mcpolicy apply`.
pub const SERVERS: usize = 50;

#[derive(Serialize, utoipa::ToSchema)]
pub struct Review {
    pub alias: String,
    /// As `POST /releases` takes it, with references for credentials and, where an index says
    /// which, exact versions.
    #[schema(value_type = Object)]
    pub entry: Json,
    /// What must change before it can be submitted.
    pub problems: Vec<Problem>,
    /// What was changed on the way.
    pub notes: Vec<String>,
    /// What to think about first.
    pub warnings: Vec<String>,
    pub packages: Vec<CheckedPackage>,
    /// What the OSV endpoint knows against its packages.
    pub advisories: Vec<Alert>,
    /// Why a source gave no answer. An approval then needs `accept_unverified`.
    pub unanswered: Option<String>,
    #[serde(skip)]
    pub draft: Draft,
    #[serde(skip)]
    pub is_pinned_anew: bool,
    /// Whether to freeze it, if an index tells when it was published.
    #[serde(skip)]
    pub wants_freezing: bool,
}

impl Review {
    pub fn new(catalog: &Catalog, alias: String, entry: Json) -> Self {
        let draft = submit::draft(&alias, &entry, catalog);
        let mut problems = draft.problems.clone();
        problems.extend(alias_problem(&alias).map(|message| Problem {
            field: "alias".into(),
            message: message.into(),
        }));
        let refusal = crate::catalogue::releases::require_not_taken_away(
            catalog,
            &Release::new(0, alias.clone(), draft.spec.clone()),
        )
        .err();
        problems.extend(refusal.map(|error| Problem {
            field: String::new(),
            message: error.detail,
        }));
        Self {
            warnings: Vec::from_iter(submit::changes_subject(catalog, &alias, &draft.resolution)),
            advisories: Vec::new(),
            unanswered: None,
            alias,
            entry,
            problems,
            notes: draft.notes.clone(),
            packages: Vec::new(),
            draft,
            is_pinned_anew: false,
            wants_freezing: false,
        }
    }

    /// Adds the secrets that it would share with another server of the actor's teams.
    pub fn warn_of_shared_secrets(&mut self, catalog: &Catalog, actor: &Actor) {
        let release = Release::new(0, self.alias.clone(), self.draft.spec.clone());
        let teams = catalog.teams.keys().collect();
        self.warnings
            .extend(shared_secrets::of_release(catalog, actor, &release, &teams));
    }

    /// Adds what the indexes say, and writes the exact version or digest that a tag or range stands
    /// for now.
    fn take_lookups(&mut self, catalog: &Catalog, lookups: &Lookups) {
        let (launch, written) = (
            self.draft.resolution.clone(),
            self.draft.spec.launch.argv().to_vec(),
        );
        let mut argv = written.clone();
        let mut notes = std::mem::take(&mut self.notes);
        let found: Vec<_> = launch
            .packages
            .iter()
            .map(|it| (it, lookups.get(catalog, &launch, it)))
            .collect();
        for (package, found) in found.iter().filter(|(it, _)| it.exact.is_none()) {
            let Ok(found) = found else { continue };
            let version = &found.provenance.version;
            if let Some(pinned) = repin(&argv, package, version) {
                notes.push(format!(
                    "`{package}` is `{version}` now, so that was filled in"
                ));
                argv = pinned;
            }
        }
        let published = found
            .iter()
            .map(|(_, it)| it.as_ref().ok()?.provenance.published);
        if let Some(time) = self.time_to_freeze_at(published.collect())
            && let Some(frozen) = freeze(&argv, time.0)
        {
            notes.extend(
                launch
                    .frozen_at()
                    .map(|it| format!("its version did not yet exist on {}", Time(it).date())),
            );
            notes.push(format!(
                "its dependencies were frozen as of {}, when its version was new",
                time.date()
            ));
            argv = frozen;
        }
        if argv != written {
            let mut entry = self.entry.take();
            (entry["command"], entry["args"]) = (json!(argv[0]), json!(argv[1..]));
            *self = Self {
                is_pinned_anew: true,
                ..Self::new(catalog, self.alias.clone(), entry)
            };
        }
        self.notes = notes;
        for (package, found) in found {
            self.packages.push(match found {
                Ok(found) => CheckedPackage::verified(catalog, package, found.provenance),
                Err(Miss::Unasked(why)) => CheckedPackage::unverified(package, why.into()),
                Err(Miss::Failed(why)) => {
                    CheckedPackage::unverified(package, self.unanswered.insert(why).clone())
                }
                Err(Miss::NoPackage | Miss::NoVersion) => {
                    self.problems
                        .push(Problem::new("args", verification::absent(package)));
                    continue;
                }
            });
        }
    }

    /// A date that the launch has stays, unless its version is newer than that.
    fn time_to_freeze_at(&self, published: Vec<Option<Time>>) -> Option<Time> {
        let cutoff = &self.draft.resolution.cutoff;
        let is_needed = match cutoff.frozen_at {
            Some(time) => published.iter().flatten().any(|it| it.0 > time),
            None => self.wants_freezing && cutoff.written.is_none(),
        };
        time_to_freeze_at(published).filter(|_| is_needed)
    }

    fn take_advisories(&mut self, advisories: &Advisories) {
        for package in &self.draft.resolution.packages {
            match advisories.on(package) {
                Ok(found) => {
                    let malware = found.iter().filter(|alert| alert.is_malware());
                    self.problems.extend(
                        malware.map(|alert| {
                            Problem::new("args", verification::malware(package, alert))
                        }),
                    );
                    self.advisories.extend_from_slice(found);
                }
                Err(why) => self.unanswered = Some(why.into()),
            }
        }
    }
}

/// A snippet's servers. `allowlist` has the aliases that a new version should join.
pub fn read(
    catalog: &Catalog,
    allowlist: Option<&Allowlist>,
    text: &str,
) -> Result<Vec<Review>, String> {
    let servers = snippet::read_with(text, &|url| catalog.is_default_index(url))?;
    if servers.len() > SERVERS {
        return Err(format!(
            "this has more than {SERVERS} servers; paste fewer, or use `mcpolicy apply`"
        ));
    }
    Ok(servers
        .iter()
        .map(|(name, entry)| Review {
            wants_freezing: true,
            ..pasted(catalog, allowlist, name, entry)
        })
        .collect())
}

/// Whatever a release cannot carry, such as a written-out credential, is left out and named in the
/// notes.
pub fn pasted(
    catalog: &Catalog,
    allowlist: Option<&Allowlist>,
    name: &str,
    given: &Json,
) -> Review {
    let launch = submit::draft("", given, catalog).resolution;
    let suggested = suggest_alias(name, &launch);
    let joined = allowlist
        .filter(|_| !runs(catalog, &suggested, &launch))
        .and_then(|it| known_alias(it, &launch));
    let alias = joined.clone().unwrap_or(suggested);
    let pasted = submit::draft(&alias, given, catalog);
    let mut entry = pasted.spec.to_entry();
    for (key, limit) in [("title", 200), ("description", 1000), ("name", 200)] {
        // A README's words do not take the place of those that an admin has chosen.
        let is_described = key != "name"
            && catalog.servers.get(&alias).is_some_and(|it| {
                !it.details.title.is_empty() || !it.details.description.is_empty()
            });
        if let Some(text) = given[key]
            .as_str()
            .filter(|text| !text.is_empty() && !is_described)
        {
            entry[key] = secret::mask(text)
                .replace(char::is_control, " ")
                .chars()
                .take(limit)
                .collect::<String>()
                .into();
        }
    }
    let mut review = Review::new(catalog, alias, entry);
    let mended = pasted
        .problems
        .iter()
        .filter(|old| review.problems.iter().all(|new| new.message != old.message));
    let mended = mended.map(|old| {
        format!(
            "`{}` was not taken as pasted, because {}",
            old.field, old.message
        )
    });
    let renamed = joined.filter(|_| !name.is_empty()).map(|alias| {
        format!("`{}` became a release of `{alias}`, which runs the same; to keep it apart, change the alias", secret::mask(name))
    });
    review.notes = renamed
        .into_iter()
        .chain(mended)
        .chain(pasted.notes)
        .collect();
    review
}

/// Whether a server of this alias has a release of the same artifact.
fn runs(catalog: &Catalog, alias: &str, launch: &Resolution) -> bool {
    let subject = launch.subject();
    catalog
        .releases_of(alias)
        .any(|it| it.resolution().subject() == subject)
}

/// The alias of the one server that already launches this artifact.
fn known_alias(allowlist: &Allowlist, launch: &Resolution) -> Option<String> {
    let mut aliases = allowlist
        .of_subject(&launch.subject()?)
        .map(|grant| &grant.release.alias);
    let first = aliases.next()?;
    aliases.all(|alias| alias == first).then(|| first.clone())
}

/// Asks the indexes, and then for the advisories on the versions that those have settled.
pub async fn consult_sources(
    outbound: &Outbound,
    catalog: &Catalog,
    actor: &Actor,
    reviews: &mut [&mut Review],
) {
    let launches = reviews.iter().map(|review| &review.draft.resolution);
    let lookups = Lookups::of(outbound, catalog, launches, Purpose::Review).await;
    for review in reviews.iter_mut() {
        review.take_lookups(catalog, &lookups);
        review.warn_of_shared_secrets(catalog, actor);
    }
    let packages: Vec<_> = reviews
        .iter()
        .flat_map(|it| &it.draft.resolution.packages)
        .collect();
    let advisories = Advisories::of(outbound, catalog, &packages, Purpose::Review).await;
    for review in reviews {
        review.take_advisories(&advisories);
    }
}
