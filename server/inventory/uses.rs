//! Who has something, who would break if it went, and who was exposed to it.

use std::collections::BTreeSet;

use mcpolicy_policy::allowlist::block::Coverage;
use mcpolicy_policy::inventory::{Kind, Sighting, core_digest};
use mcpolicy_policy::resolve::Target;
use serde::{Deserialize, Serialize};

use super::standing::{Standing, Standings, covers};
use super::{Inventory, Reporter, Seen};
use crate::catalogue::blocks::NewBlock;
use crate::catalogue::releases::view;
use crate::change::Actor;
use crate::error::{Error, Result};
use crate::runtime::clock::Time;
use crate::runtime::spreadsheet;
use crate::store::model::{BlockRecord, Team};

/// Exactly one of these, except that `versions` goes with `package`.
#[derive(Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Question {
    /// Who has this group of the inventory.
    pub subject: Option<String>,
    /// Who would break if this team were enforced.
    pub enforce: Option<String>,
    /// Who would break if this release were retired.
    pub retire: Option<i64>,
    /// Who would break if this release were revoked.
    pub revoke: Option<i64>,
    /// Who would break if this package URL were blocked.
    pub package: Option<String>,
    pub versions: Option<String>,
    /// Who would break if this host were blocked.
    pub host: Option<String>,
    /// Who has or had this release's code, pinned or not, in any branch.
    pub release: Option<i64>,
    /// Who has or had what this block covers, in any branch.
    pub block: Option<i64>,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Use<'i> {
    pub kind: Kind,
    /// The repository or device.
    pub name: &'i str,
    pub team: &'i str,
    pub commit: Option<&'i str>,
    pub path: &'i str,
    pub server: &'i str,
    pub subject: &'i str,
    pub version: Option<&'i str>,
    /// Absent if it has been removed, or was only in a pull request.
    pub standing: Option<Standing>,
    /// The rules that it broke when it was reported.
    pub rules: &'i [mcpolicy_policy::finding::Rule],
    /// The names of the credentials that it was given, which are to be rotated after an incident.
    pub credentials: BTreeSet<String>,
    pub first_seen: Time,
    pub last_seen: Time,
}

pub struct Uses<'i> {
    /// What was asked, such as "Who has `x`".
    pub title: String,
    found: Vec<(&'i Reporter, &'i Seen)>,
    /// The references that the releases in question mark as secret.
    secrets: BTreeSet<String>,
}

type Test<'t> = Box<dyn Fn(&Reporter, &Sighting) -> bool + 't>;

fn covered_by(coverage: Coverage) -> Test<'static> {
    Box::new(move |_, sighting| covers(&coverage, sighting))
}

impl Question {
    pub fn is_about_the_past(&self) -> bool {
        self.release.is_some() || self.block.is_some()
    }

    fn test<'t>(&'t self, standings: &'t Standings, actor: &Actor) -> Result<(String, Test<'t>)> {
        let Self { subject, enforce, retire, revoke, package, versions, host, release, block } = self;
        let texts = [subject, enforce, package, host].into_iter().flatten().count();
        if texts + [retire, revoke, release, block].into_iter().flatten().count() != 1 {
            return Err(Error::malformed(
                "give one of subject, enforce, retire, revoke, package, host, release and block",
            ));
        }
        if let Some(subject) = subject {
            return Ok((format!("Who has `{subject}`"), Box::new(move |_, it| it.subject == *subject)));
        }
        if let Some(team) = enforce {
            standings.get::<Team>(team)?;

            let test = move |reporter: &Reporter, it: &Sighting| {
                reporter.team.names(team) && standings.standing(reporter, it) == Standing::Failing
            };
            return Ok((format!("What fails while `{team}` is enforced"), Box::new(test)));
        }
        if let Some(id) = block {
            let coverage = standings.get::<BlockRecord>(*id)?.block.coverage.clone();
            return Ok((format!("Who was exposed to `{coverage}`"), covered_by(coverage)));
        }
        let Some(id) = retire.or(*revoke).or(*release) else {
            let coverage = NewBlock {
                package: package.clone(),
                versions: versions.clone(),
                host: host.clone(),
                ..NewBlock::default()
            }
            .coverage()?;
            return Ok((format!("Who breaks if `{coverage}` is blocked"), covered_by(coverage)));
        };
        let record = view::visible(standings, actor, id)?;
        let (label, core) = (record.label(), core_digest(&record));
        let is_it = move |it: &Sighting| it.digests.as_ref().is_some_and(|digests| digests.core == core);
        if retire.is_some() {
            let test = move |reporter: &Reporter, it: &Sighting| {
                is_it(it) && standings.releases_for(reporter, it).map(|it| it.id).eq([id])
            };
            return Ok((format!("Who breaks if {label} is retired"), Box::new(test)));
        }
        if revoke.is_some() {
            return Ok((format!("Who breaks if {label} is revoked"), Box::new(move |_, it| is_it(it))));
        }
        // The same code with other arguments, or unpinned, is exposure too.
        let same_code: Test = match &record.resolution().target {
            Target::Package(it) => covered_by(
                NewBlock {
                    package: Some(it.purl()),
                    versions: it.pinned_version().map(str::to_owned),
                    ..NewBlock::default()
                }
                .coverage()?,
            ),
            _ => {
                let subject = record.resolution().subject();
                Box::new(move |_, it| Some(&it.subject) == subject.as_ref())
            }
        };
        Ok((format!("Who was exposed to {label}"), Box::new(move |reporter, it| is_it(it) || same_code(reporter, it))))
    }

    pub fn answer<'i>(&self, inventory: &'i Inventory, standings: &Standings, actor: &'i Actor) -> Result<Uses<'i>> {
        let ((title, test), has_past) = (self.test(standings, actor)?, self.is_about_the_past());
        let all =
            inventory.visible_to(actor).flat_map(|reporter| reporter.servers.iter().map(move |seen| (reporter, seen)));
        let mut found: Vec<_> =
            all.filter(|(reporter, seen)| (seen.is_current || has_past) && test(reporter, &seen.sighting)).collect();
        found.sort_by_key(|(reporter, _)| reporter.kind);
        let block = self.block.and_then(|id| standings.blocks.get(&id));
        let blocked = block.into_iter().flat_map(|it| crate::catalogue::blocks::hits(standings, &it.block.coverage));
        let releases = self.release.and_then(|id| standings.releases.get(&id)).into_iter().chain(blocked);
        Ok(Uses { title, found, secrets: releases.flat_map(|record| record.spec.secrets.iter().cloned()).collect() })
    }
}

impl<'i> Uses<'i> {
    pub fn len(&self) -> usize {
        self.found.len()
    }

    /// Each repository, or each device, once.
    pub fn names(&self, kind: Kind) -> Vec<&'i str> {
        let mut names: Vec<_> =
            self.found.iter().filter(|(it, _)| it.kind == kind).map(|(it, _)| it.name.as_str()).collect();
        names.dedup();
        names
    }

    fn credentials_of<'s>(&'s self, sighting: &'s Sighting) -> impl Iterator<Item = &'s String> {
        sighting.credentials.iter().chain(sighting.variables.iter().filter(|name| self.secrets.contains(*name)))
    }

    /// The names of all the credentials that any of them was given.
    pub fn credentials(&self) -> BTreeSet<&String> {
        self.found.iter().flat_map(|(_, seen)| self.credentials_of(&seen.sighting)).collect()
    }

    pub fn rows(&self, standings: &Standings, skip: usize, take: usize) -> Vec<Use<'i>> {
        let row = |&(reporter, Seen { sighting, is_current, first_seen, last_seen }): &(&'i Reporter, &'i Seen)| Use {
            kind: reporter.kind,
            name: &reporter.name,
            team: reporter.team.as_str(),
            commit: reporter.commit.as_deref().filter(|_| *is_current),
            path: &sighting.path,
            server: &sighting.name,
            subject: &sighting.subject,
            version: sighting.version.as_deref(),
            standing: is_current.then(|| standings.standing(reporter, sighting)),
            rules: &sighting.rules,
            credentials: self.credentials_of(sighting).cloned().collect(),
            first_seen: *first_seen,
            last_seen: *last_seen,
        };
        self.found.iter().skip(skip).take(take).map(row).collect()
    }

    pub fn csv(&self, standings: &Standings) -> Result<Vec<u8>> {
        let columns = [
            "kind",
            "name",
            "team",
            "path",
            "server",
            "subject",
            "version",
            "standing",
            "credentials",
            "first_seen",
            "last_seen",
        ];
        let cells = |it: Use| {
            let (version, standing) = (it.version.unwrap_or_default(), it.standing.map_or("past", Standing::as_str));
            let texts = [it.kind.as_str(), it.name, it.team, it.path, it.server, it.subject, version, standing]
                .map(str::to_owned);
            [
                &texts[..],
                &[Vec::from_iter(it.credentials).join(" "), it.first_seen.to_string(), it.last_seen.to_string()],
            ]
            .concat()
        };
        Ok([
            spreadsheet::heading(&columns)?,
            spreadsheet::rows(self.rows(standings, 0, usize::MAX).into_iter().map(cells))?,
        ]
        .concat())
    }
}
