//! The indexes that keep look-ups quick in a large catalog, and how each kind of record keeps them
//! up.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use imbl::OrdSet;
use mcpolicy_policy::allowlist::{Denials, block};

use super::Catalog;
use super::model::*;
use crate::runtime::clock::Time;

pub trait Indexed {
    /// Adds the record to the catalog's indexes, or takes it out.
    fn index(&self, _: &mut Catalog, _is_added: bool) {}
}

#[derive(Clone, Default)]
pub(super) struct Lookups {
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
        self.0
            .range((key.to_owned(), i64::MIN)..=(key.to_owned(), i64::MAX))
            .map(|(_, id)| *id)
    }

    /// Those of every key that begins with this.
    pub fn ids_under(&self, start: &str) -> BTreeSet<i64> {
        let rest = self.0.range((start.to_owned(), i64::MIN)..);
        rest.take_while(|(key, _)| key.starts_with(start))
            .map(|(_, id)| *id)
            .collect()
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
        let is_blocked = if is_added {
            catalog.block_on(self).is_some()
        } else {
            catalog.is_blocked(self.id)
        };
        let index = &mut catalog.index;
        set(
            &mut index.by_alias.0,
            (self.alias.clone(), self.id),
            is_added,
        );
        block::keys(self.resolution())
            .for_each(|key| set(&mut index.by_artifact.0, (key, self.id), is_added));
        self.grants
            .keys()
            .for_each(|team| set(&mut index.by_team.0, (team.clone(), self.id), is_added));
        self.next_expiry()
            .into_iter()
            .for_each(|time| set(&mut index.by_expiry, (time, self.id), is_added));
        set(
            &mut index.waiting,
            self.id,
            is_added && self.waiting().next().is_some(),
        );
        set(
            &mut index.revoked,
            self.id,
            is_added && self.state == State::Revoked,
        );
        set(&mut index.blocked, self.id, is_added && is_blocked);
        if is_blocked || self.state == State::Revoked {
            index.denials = Arc::default();
        }
    }
}

impl Indexed for BlockRecord {
    fn index(&self, catalog: &mut Catalog, is_added: bool) {
        let covered = catalog.covered_by(&self.block.coverage);
        let covered: Vec<_> = covered
            .map(|record| (record.id, is_added || catalog.block_on(record).is_some()))
            .collect();
        covered
            .into_iter()
            .for_each(|(id, is_blocked)| set(&mut catalog.index.blocked, id, is_blocked));
        catalog.index.denials = Arc::default();
    }
}

impl Indexed for Exemption {
    fn index(&self, catalog: &mut Catalog, is_added: bool) {
        set(
            &mut catalog.index.by_repository.0,
            (self.repository.clone(), self.id),
            is_added,
        );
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
        index_credential(catalog, self.secret.expose(), self.id, is_added);
    }
}

impl Indexed for Link {
    fn index(&self, catalog: &mut Catalog, is_added: bool) {
        index_credential(catalog, self.secret.expose(), self.id, is_added);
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
impl Indexed for Footprint {}
