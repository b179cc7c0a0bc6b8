//! Every record at one revision, with indexes. A clone shares all that is not changed afterwards.

use mcpolicy_policy::resolve::index;
use std::fmt::Display;
use std::sync::Arc;

use imbl::OrdSet;
use mcpolicy_policy::allowlist::block::{Block, Coverage};
use mcpolicy_policy::allowlist::settings::Settings;
use mcpolicy_policy::allowlist::{self, Denials, Formerly, ORG, Revocation, Teams};
use mcpolicy_policy::release::Release;

use super::Format;
use super::lookups::Lookups;
use super::model::*;
use super::record::{Record, Table};
use crate::error::{Error, Result};
use crate::runtime::clock::Time;

records! {
    organisation: Organisation = "settings", String = |_| ORG.into();
    teams: Team = "team", String = |team| team.slug.clone();
    servers: Server = "server", String = |server| server.alias.clone();
    releases: ReleaseRecord = "release", i64 = |record| record.id;
    blocks: BlockRecord = "block", i64 = |record| record.block.id;
    exemptions: Exemption = "exemption", i64 = |exemption| exemption.id;
    proposals: Proposal = "proposal", i64 = |proposal| proposal.id;
    people: Person = "person", i64 = |person| person.id;
    tokens: Token = "token", i64 = |token| token.id;
    links: Link = "link", i64 = |link| link.id;
    trust_rules: TrustRule = "trust-rule", i64 = |rule| rule.id;
    single_sign_on: SingleSignOn = "sso", String = |_| ORG.into();
    webhooks: Webhook = "webhook", i64 = |webhook| webhook.id;
    keys: SigningKey = "key", i64 = |key| key.id;
    sources: Source = "source", i64 = |source| source.id;
    alerts: Alerts = "alerts", i64 = |alerts| alerts.release;
    listings: Listing = "listing", String = |listing| listing.alias.clone();
    freshness: Freshness = "freshness", String = |freshness| freshness.team.clone();
    footprints: Footprint = "footprint", String = |footprint| footprint.team.clone();
}

/// The kinds that verdicts and files depend on. They hold no credential, so the audit log has them
/// whole.
pub const POLICY_KINDS: [&str; 6] = [
    Organisation::KIND,
    Team::KIND,
    Server::KIND,
    ReleaseRecord::KIND,
    BlockRecord::KIND,
    Exemption::KIND,
];

/// The row of the table `instance`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Head {
    pub id: String,
    pub epoch: i64,
    pub revision: i64,
    pub last_id: i64,
    pub changed_at: Time,
    pub audit_head: String,
    pub format: Format,
}

impl Catalog {
    pub fn set<R: Record>(&mut self, key: R::Key, record: Option<R>) {
        if let Some(old) = R::table_mut(self).remove(&key) {
            old.index(self, false);
        }
        if let Some(record) = record {
            record.index(self, true);
            R::table_mut(self).insert(key, Arc::new(record));
        }
    }

    fn load_as<R: Record>(&mut self, key: &str, body: Option<&str>) -> Result<()> {
        let unreadable = |why: &dyn Display| {
            Error::internal(format!("the record {} {key} is unreadable: {why}", R::KIND))
        };
        let record = match serde_json::from_str::<Option<R>>(body.unwrap_or("null")) {
            Ok(record) => record,
            // Leaving out a person or token with a role that is unknown here allows nothing.
            Err(_) if self.head.format.is_newer() && !POLICY_KINDS.contains(&R::KIND) => None,
            Err(error) => return Err(unreadable(&error)),
        };
        self.set(
            key.parse().map_err(|_| unreadable(&"its key is wrong"))?,
            record,
        );
        Ok(())
    }

    /// A record, or a 404.
    pub fn get<R: Record>(&self, key: impl Into<R::Key>) -> Result<Arc<R>> {
        let key = key.into();
        R::table(self)
            .get(&key)
            .cloned()
            .ok_or_else(|| Error::missing(format!("{} `{key}`", R::KIND)))
    }

    /// The token or link with this hash.
    pub fn by_hash<R: Record<Key = i64>>(&self, hash: &str) -> Option<&Arc<R>> {
        R::table(self).get(self.index.credentials.get(hash)?)
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.organisation
            .get(ORG)
            .map(|organisation| organisation.0.clone())
            .unwrap_or_default()
    }

    pub fn sso(&self) -> Option<&Arc<SingleSignOn>> {
        self.single_sign_on.get(ORG)
    }

    /// The exemption of an entry that is stored under exactly this name of its repository.
    pub fn exemption(&self, repository: &str, fingerprint: &str) -> Option<&Arc<Exemption>> {
        let mut exemptions = self
            .index
            .by_repository
            .ids(repository)
            .filter_map(|id| self.exemptions.get(&id));
        exemptions.find(|exemption| exemption.fingerprint == fingerprint)
    }

    pub fn person_by_email(&self, email: &str) -> Option<&Arc<Person>> {
        self.people.values().find(|person| person.email == email)
    }

    pub fn admins(&self) -> impl Iterator<Item = &Arc<Person>> {
        self.people
            .values()
            .filter(|person| person.is_active_admin())
    }

    /// Whether the identity provider says who they are, so that no password may get round its
    /// groups.
    pub fn must_use_sso(&self, person: &Person) -> bool {
        let issuers = self.sso().zip(person.identity.as_ref());
        !person.is_recovered && issuers.is_some_and(|(sso, (issuer, _))| sso.issuer == *issuer)
    }

    /// Unlike one who has been invited and has never come.
    pub fn admins_who_can_sign_in(&self) -> impl Iterator<Item = &Arc<Person>> {
        self.admins()
            .filter(|admin| admin.secret.is_some() || self.must_use_sso(admin))
    }

    /// Refuses a list that names a team that does not exist.
    pub fn require_teams(
        &self,
        field: &str,
        teams: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<()> {
        match teams
            .into_iter()
            .find(|team| !self.teams.contains_key(team.as_ref()))
        {
            Some(team) => Err(Error::invalid(
                field,
                format!("there is no team `{}`; create it first", team.as_ref()),
            )),
            None => Ok(()),
        }
    }

    fn records(
        &self,
        ids: impl DoubleEndedIterator<Item = i64>,
    ) -> impl DoubleEndedIterator<Item = &Arc<ReleaseRecord>> {
        ids.filter_map(|id| self.releases.get(&id))
    }

    /// A server's releases, oldest first.
    pub fn releases_of(
        &self,
        alias: &str,
    ) -> impl DoubleEndedIterator<Item = &Arc<ReleaseRecord>> + use<'_> {
        self.records(self.index.by_alias.ids(alias))
    }

    /// The releases that a team has a grant of its own for.
    pub fn granted_to(&self, team: &str) -> impl Iterator<Item = &Arc<ReleaseRecord>> + use<'_> {
        self.records(self.index.by_team.ids(team))
    }

    /// The releases with a request that waits, oldest first.
    pub fn waiting(&self) -> impl Iterator<Item = &Arc<ReleaseRecord>> {
        self.records(self.index.waiting.iter().copied())
    }

    /// The releases with a grant or a sunset that runs out by this time, soonest first.
    pub fn expiring(&self, by: Time) -> impl Iterator<Item = &Arc<ReleaseRecord>> {
        self.records(
            self.index
                .by_expiry
                .range(..=(by, i64::MAX))
                .map(|(_, id)| *id),
        )
    }

    pub fn covered_by<'c>(
        &'c self,
        coverage: &Coverage,
    ) -> impl Iterator<Item = &'c Arc<ReleaseRecord>> {
        let ids = coverage
            .keys()
            .flat_map(|key| self.index.by_artifact.ids_under(&key));
        let candidates = self.records(std::collections::BTreeSet::from_iter(ids).into_iter());
        candidates.filter(|record| coverage.covers(record.resolution()))
    }

    /// The ids of the releases that a block covers.
    pub fn blocked_releases(&self) -> &OrdSet<i64> {
        &self.index.blocked
    }

    pub fn is_blocked(&self, release: i64) -> bool {
        self.index.blocked.contains(&release)
    }

    pub fn block_on(&self, release: &Release) -> Option<&Block> {
        self.blocks
            .values()
            .map(|record| &record.block)
            .find(|block| block.coverage.covers(release.resolution()))
    }

    pub fn denials(&self) -> &Arc<Denials> {
        self.index.denials.get_or_init(|| {
            let mut revoked: Vec<_> = self.records(self.index.revoked.iter().copied()).collect();
            revoked.sort_by_key(|record| std::cmp::Reverse(record.entered.revision));
            let revocation = |record: &Arc<ReleaseRecord>| Revocation {
                release: record.release.clone(),
                reason: record.entered.reason.clone(),
            };
            let was_shipped = |record: &&Arc<ReleaseRecord>| {
                record.state.is_allowed() || record.state == State::Retired
            };
            Arc::new(Denials::new(
                self.blocks
                    .values()
                    .map(|record| record.block.clone())
                    .collect(),
                revoked.into_iter().map(revocation).collect(),
                self.records(self.index.blocked.iter().copied())
                    .filter(was_shipped)
                    .map(|r| r.release.clone())
                    .collect(),
            ))
        })
    }

    /// The current release of the first of these teams that has its own, or else that of `org`.
    pub fn current(&self, alias: &str, teams: &[&str]) -> Option<i64> {
        let current = &self.servers.get(alias)?.current;
        teams
            .iter()
            .chain(&[ORG])
            .find_map(|team| current.get(*team).copied())
    }

    /// The oldest revision at which a team, or several joined by `+`, had today's policy.
    pub fn last_change_for(&self, team: &Teams) -> i64 {
        team.with_org()
            .filter_map(|team| self.freshness.get(team))
            .map(|it| it.revision)
            .max()
            .unwrap_or(0)
    }

    pub fn formerly(&self, teams: &Teams) -> Formerly {
        let mut all = Formerly::default();
        let footprints = || {
            teams
                .with_org()
                .filter_map(|team| self.footprints.get(team))
        };
        footprints().for_each(|it| all.add(&it.formerly));
        all.was_enforced = footprints()
            .any(|it| it.formerly.was_enforced && teams.slugs().any(|team| team == it.team));
        all
    }

    pub fn source(&self, kind: SourceKind) -> Option<&Arc<Source>> {
        self.sources.values().find(|source| source.kind == kind)
    }

    pub fn has_index(&self) -> bool {
        self.sources
            .values()
            .any(|source| source.kind.ecosystem().is_some())
    }

    /// The settings by which launches are judged. An index that is set as a source is trusted too.
    pub fn policy_settings(&self) -> Arc<Settings> {
        self.trusting_sources(self.settings())
    }

    pub fn trusting_sources(&self, mut settings: Arc<Settings>) -> Arc<Settings> {
        let indexes = self
            .sources
            .values()
            .filter(|it| it.kind.ecosystem().is_some());
        for address in indexes.filter_map(|source| index::canonical(&source.url)) {
            if !settings.trusted_indexes.contains(&address) {
                Arc::make_mut(&mut settings).trusted_indexes.push(address);
            }
        }
        settings
    }

    /// Whether an address is one of the organisation's own indexes.
    pub fn is_default_index(&self, url: &str) -> bool {
        let mut indexes = self
            .sources
            .values()
            .filter(|source| source.kind.ecosystem().is_some());
        indexes.any(|index| {
            index.url.trim_end_matches("/simple")
                == url.trim_end_matches('/').trim_end_matches("/simple")
        })
    }

    /// The exemptions as every team's policy carries them.
    pub fn policy_exemptions(&self) -> &Arc<Vec<allowlist::Exemption>> {
        self.index.exemptions.get_or_init(|| {
            let exemptions = self
                .exemptions
                .values()
                .map(|exemption| allowlist::Exemption {
                    repository: exemption.repository.clone(),
                    fingerprint: exemption.fingerprint.clone(),
                    until: exemption.until.0,
                });
            let mut exemptions: Vec<_> = exemptions.collect();
            exemptions.sort();
            Arc::new(exemptions)
        })
    }
}
