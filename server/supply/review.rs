//! What a pasted snippet would run, and what stands in the way of approving it. Nothing is stored.

use mcpolicy_policy::allowlist::Allowlist;
use mcpolicy_policy::clients::alias_problem;
use mcpolicy_policy::release::{Draft, Problem, Release, repin, suggest_alias};
use mcpolicy_policy::resolve::Resolution;
use mcpolicy_policy::snippet;
use mcpolicy_policy::text::secret;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::lookup::{Lookups, Miss, Purpose};
use super::verification;
use crate::catalogue::releases::packages::CheckedPackage;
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
    pub packages: Vec<CheckedPackage>,
    #[serde(skip)]
    pub draft: Draft,
    #[serde(skip)]
    pub is_pinned_anew: bool,
}

impl Review {
    pub fn new(catalog: &Catalog, alias: String, entry: Json) -> Self {
        let draft = submit::draft(&entry, &catalog.settings());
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
            alias,
            entry,
            problems,
            notes: draft.notes.clone(),
            packages: Vec::new(),
            draft,
            is_pinned_anew: false,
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
        .map(|(name, entry)| pasted(catalog, allowlist, name, entry))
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
    let pasted = submit::draft(given, &catalog.settings());
    let known = allowlist.and_then(|allowlist| known_alias(allowlist, &pasted.resolution));
    let mut entry = pasted.spec.to_entry();
    for (key, limit) in [("title", 200), ("description", 1000), ("name", 200)] {
        if let Some(text) = given[key].as_str().filter(|text| !text.is_empty()) {
            entry[key] = secret::mask(text)
                .replace(char::is_control, " ")
                .chars()
                .take(limit)
                .collect::<String>()
                .into();
        }
    }
    let mut review = Review::new(
        catalog,
        known.unwrap_or_else(|| suggest_alias(name, &pasted.resolution)),
        entry,
    );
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
    review.notes = mended.chain(pasted.notes).collect();
    review
}

/// The alias of the one server that already launches this artifact.
fn known_alias(allowlist: &Allowlist, launch: &Resolution) -> Option<String> {
    let mut aliases = allowlist
        .of_subject(&launch.subject()?)
        .map(|grant| &grant.release.alias);
    let first = aliases.next()?;
    aliases.all(|alias| alias == first).then(|| first.clone())
}

/// Adds what the indexes say, and writes the exact version or digest that a tag or range stands for
/// now.
pub async fn consult_indexes(outbound: &Outbound, catalog: &Catalog, reviews: &mut [&mut Review]) {
    let lookups = Lookups::of(
        outbound,
        catalog,
        reviews.iter().map(|review| &review.draft.resolution),
        Purpose::Review,
    )
    .await;
    for review in reviews {
        let (launch, written) = (
            review.draft.resolution.clone(),
            review.draft.spec.launch.argv(),
        );
        let (mut argv, mut notes, mut absent, mut packages) = (
            written.to_vec(),
            review.notes.clone(),
            Vec::new(),
            Vec::new(),
        );
        for package in &launch.packages {
            let found = lookups.get(catalog, &launch, package);
            match &found {
                Err(Miss::Absent) => absent.push(Problem {
                    field: "args".into(),
                    message: verification::absent(package),
                }),
                Ok(found) if package.exact.is_none() => {
                    if let Some(pinned) = repin(&argv, package, &found.provenance.version) {
                        notes.push(format!(
                            "`{package}` is `{}` now, so that was filled in",
                            found.provenance.version
                        ));
                        argv = pinned;
                    }
                }
                _ => {}
            }
            match found {
                Ok(found) => {
                    packages.push(CheckedPackage::verified(catalog, package, found.provenance))
                }
                Err(Miss::Unverified(why)) => {
                    packages.push(CheckedPackage::unverified(package, why))
                }
                Err(Miss::Absent) => {}
            }
        }
        if argv != written {
            let mut entry = review.entry.take();
            (entry["command"], entry["args"]) = (json!(argv[0]), json!(argv[1..]));
            **review = Review {
                is_pinned_anew: true,
                ..Review::new(catalog, review.alias.clone(), entry)
            };
        }
        review.problems.extend(absent);
        (review.notes, review.packages) = (notes, packages);
    }
}
