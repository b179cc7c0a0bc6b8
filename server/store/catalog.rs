//! Every record at one revision, with indexes. A clone shares all that is not changed afterwards.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use imbl::{OrdMap, OrdSet};
use mcpolicy_policy::allowlist::settings::Settings;
use mcpolicy_policy::allowlist::{Denials, ORG, block};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::derived::{Freshness, Listing};
use super::model::*;
use crate::clock::Time;
use crate::error::{Error, Result};

pub type Table<R> = OrdMap<<R as Record>::Key, Arc<R>>;

pub trait Record: Clone + Serialize + DeserializeOwned + Indexed + 'static {
    /// Its name in the database, the audit log and messages.
    const KIND: &'static str;
    type Key: Ord + Clone + Display + FromStr;

    fn key(&self) -> Self::Key;
    fn table(catalog: &Catalog) -> &Table<Self>;
    fn table_mut(catalog: &mut Catalog) -> &mut Table<Self>;
}

pub trait Indexed {
    /// Adds the record to the catalog's indexes, or takes it out.
    fn index(&self, _: &mut Catalog, _is_added: bool) {}
}

macro_rules! records {
    ($($table:ident: $record:ident = $kind:literal, $key:ty = |$it:pat_param| $key_of:expr;)*) => {
        #[derive(Clone, Default)]
        pub struct Catalog {
            pub head: Head,
            $(pub $table: Table<$record>,)*
            pub(super) index: Indexes,
        }

        $(impl Record for $record {
            const KIND: &'static str = $kind;
            type Key = $key;

            fn key(&self) -> $key {
                let $it = self;
                $key_of
            }

            fn table(catalog: &Catalog) -> &Table<Self> {
                &catalog.$table
            }

            fn table_mut(catalog: &mut Catalog) -> &mut Table<Self> {
                &mut catalog.$table
            }
        })*

        impl Catalog {
            /// Stores a record that is given as JSON, or removes it.
            pub fn load(&mut self, kind: &str, key: &str, body: Option<&str>) -> Result<()> {
                match kind {
                    $($kind => self.load_as::<$record>(key, body),)*
                    _ => Err(Error::internal(format!("a record of the kind `{kind}` is from a newer version"))),
                }
            }

            /// The kind and key of every record.
            pub fn keys(&self) -> Vec<(&'static str, String)> {
                std::iter::empty()$(.chain(self.$table.keys().map(|key| ($kind, key.to_string()))))*.collect()
            }

            /// A record as JSON; `null` if there is none.
            pub fn json(&self, kind: &str, key: &str) -> Result<serde_json::Value> {
                Ok(match kind {
                    $($kind => serde_json::to_value(key.parse().ok().and_then(|key: $key| self.$table.get(&key)))?,)*
                    _ => serde_json::Value::Null,
                })
            }
        }
    };
}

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
}

/// The kinds that verdicts and files depend on. They hold no credential, so the audit log has them whole.
pub const POLICY_KINDS: [&str; 6] =
    [Organisation::KIND, Team::KIND, Server::KIND, ReleaseRecord::KIND, BlockRecord::KIND, Exemption::KIND];

/// The row of the table `instance`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Head {
    pub id: String,
    pub epoch: i64,
    pub revision: i64,
    pub last_id: i64,
    pub changed_at: Time,
    pub audit_head: String,
}

#[derive(Clone, Default)]
pub(super) struct Indexes {
    pub by_alias: Groups<String>,
    /// Releases by the teams that they are granted to.
    pub by_team: Groups<String>,
    /// Releases by their packages and hosts.
    pub by_artifact: Groups<String>,
    /// Exemptions by their repository.
    pub by_repository: Groups<String>,
    pub by_expiry: OrdSet<(Time, i64)>,
    pub waiting: OrdSet<i64>,
    pub revoked: OrdSet<i64>,
    /// The releases that a block covers.
    pub blocked: OrdSet<i64>,
    /// Tokens and links by their hash.
    pub credentials: imbl::HashMap<String, i64>,
    pub denials: Arc<OnceLock<Arc<Denials>>>,
    pub exemptions: Arc<OnceLock<Arc<Vec<mcpolicy_policy::allowlist::Exemption>>>>,
}

#[derive(Clone, Default)]
pub(super) struct Groups<K: Ord + Clone>(OrdSet<(K, i64)>);

impl Groups<String> {
    pub fn ids(&self, key: &str) -> impl DoubleEndedIterator<Item = i64> + use<'_> {
        self.0.range((key.to_owned(), i64::MIN)..=(key.to_owned(), i64::MAX)).map(|(_, id)| *id)
    }

    /// Those of every key that begins with this.
    pub fn ids_under(&self, start: &str) -> BTreeSet<i64> {
        let rest = self.0.range((start.to_owned(), i64::MIN)..);
        rest.take_while(|(key, _)| key.starts_with(start)).map(|(_, id)| *id).collect()
    }
}

fn set<T: Ord + Clone>(set: &mut OrdSet<T>, item: T, is_added: bool) {
    if is_added {
        set.insert(item)
    } else {
        set.remove(&item)
    };
}

impl Indexed for ReleaseRecord {
    fn index(&self, catalog: &mut Catalog, is_added: bool) {
        let is_blocked = if is_added { catalog.block_on(self).is_some() } else { catalog.is_blocked(self.id) };
        let index = &mut catalog.index;
        set(&mut index.by_alias.0, (self.alias.clone(), self.id), is_added);
        block::keys(self.resolution()).for_each(|key| set(&mut index.by_artifact.0, (key, self.id), is_added));
        self.grants.keys().for_each(|team| set(&mut index.by_team.0, (team.clone(), self.id), is_added));
        self.next_expiry().into_iter().for_each(|time| set(&mut index.by_expiry, (time, self.id), is_added));
        set(&mut index.waiting, self.id, is_added && self.waiting().next().is_some());
        set(&mut index.revoked, self.id, is_added && self.state == State::Revoked);
        set(&mut index.blocked, self.id, is_added && is_blocked);
        if is_blocked || self.state == State::Revoked {
            index.denials = Arc::default();
        }
    }
}

impl Indexed for BlockRecord {
    fn index(&self, catalog: &mut Catalog, is_added: bool) {
        let covered = catalog.covered_by(&self.block.coverage);
        let covered: Vec<_> =
            covered.map(|record| (record.id, is_added || catalog.block_on(record).is_some())).collect();
        covered.into_iter().for_each(|(id, is_blocked)| set(&mut catalog.index.blocked, id, is_blocked));
        catalog.index.denials = Arc::default();
    }
}

impl Indexed for Exemption {
    fn index(&self, catalog: &mut Catalog, is_added: bool) {
        set(&mut catalog.index.by_repository.0, (self.repository.clone(), self.id), is_added);
        catalog.index.exemptions = Arc::default();
    }
}

fn index_credential(catalog: &mut Catalog, hash: &str, id: i64, is_added: bool) {
    let credentials = &mut catalog.index.credentials;
    if is_added {
        credentials.insert(hash.into(), id)
    } else {
        credentials.remove(hash)
    };
}

impl Indexed for Token {
    fn index(&self, catalog: &mut Catalog, is_added: bool) {
        index_credential(catalog, &self.secret, self.id, is_added);
    }
}

impl Indexed for Link {
    fn index(&self, catalog: &mut Catalog, is_added: bool) {
        index_credential(catalog, &self.secret, self.id, is_added);
    }
}

impl Indexed for Organisation {}
impl Indexed for Team {}
impl Indexed for Server {}
impl Indexed for Proposal {}
impl Indexed for Person {}
impl Indexed for TrustRule {}
impl Indexed for SingleSignOn {}
impl Indexed for Webhook {}
impl Indexed for SigningKey {}
impl Indexed for Source {}
impl Indexed for Alerts {}
impl Indexed for Listing {}
impl Indexed for Freshness {}

impl Catalog {
    pub(super) fn set<R: Record>(&mut self, key: R::Key, record: Option<R>) {
        if let Some(old) = R::table_mut(self).remove(&key) {
            old.index(self, false);
        }
        if let Some(record) = record {
            record.index(self, true);
            R::table_mut(self).insert(key, Arc::new(record));
        }
    }

    fn load_as<R: Record>(&mut self, key: &str, body: Option<&str>) -> Result<()> {
        let unreadable =
            |why: &dyn Display| Error::internal(format!("the record {} {key} is unreadable: {why}", R::KIND));
        let record = body.map_or(Ok(None), serde_json::from_str::<Option<R>>).map_err(|error| unreadable(&error))?;
        self.set(key.parse().map_err(|_| unreadable(&"its key is wrong"))?, record);
        Ok(())
    }

    /// A record, or a 404.
    pub fn get<R: Record>(&self, key: impl Into<R::Key>) -> Result<Arc<R>> {
        let key = key.into();
        R::table(self).get(&key).cloned().ok_or_else(|| Error::missing(format!("{} `{key}`", R::KIND)))
    }

    /// The token or link with this hash.
    pub fn by_hash<R: Record<Key = i64>>(&self, hash: &str) -> Option<&Arc<R>> {
        R::table(self).get(self.index.credentials.get(hash)?)
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.organisation.get(ORG).map(|organisation| organisation.0.clone()).unwrap_or_default()
    }

    pub fn sso(&self) -> Option<&Arc<SingleSignOn>> {
        self.single_sign_on.get(ORG)
    }

    /// The exemption of an entry that is stored under exactly this name of its repository.
    pub fn exemption(&self, repository: &str, fingerprint: &str) -> Option<&Arc<Exemption>> {
        let mut exemptions = self.index.by_repository.ids(repository).filter_map(|id| self.exemptions.get(&id));
        exemptions.find(|exemption| exemption.fingerprint == fingerprint)
    }

    pub fn person_by_email(&self, email: &str) -> Option<&Arc<Person>> {
        self.people.values().find(|person| person.email == email)
    }

    pub fn admins(&self) -> impl Iterator<Item = &Arc<Person>> {
        self.people.values().filter(|person| person.is_active_admin())
    }

    /// Refuses a list that names a team that does not exist.
    pub fn require_teams(&self, field: &str, teams: impl IntoIterator<Item: AsRef<str>>) -> Result<()> {
        match teams.into_iter().find(|team| !self.teams.contains_key(team.as_ref())) {
            Some(team) => Err(Error::invalid(field, format!("there is no team `{}`; create it first", team.as_ref()))),
            None => Ok(()),
        }
    }
}
